"""Record linkage: which rows of one or two tables are the same thing."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.linkage._by_columns import ColumnScorer
    from nearkin.linkage._by_distance import DistanceScorer
    from nearkin.linkage._candidates import Candidates, Scorer
    from nearkin.linkage._fields import Field
    from nearkin.linkage._groups import chosen_places, duplicate_groups
    from nearkin.linkage._thresholds import duplicate_threshold, match_threshold
else:
    __getattr__, __all__ = lazy_exports(__name__)
