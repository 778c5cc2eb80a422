set -e
nearkin check model.nk "$1" --fail-on-drift --report "check-$(date +%F).html"
nearkin predict model.nk "$1" --keep all -o "scores-$(date +%F).csv"
