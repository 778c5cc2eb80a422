import sys

from nearkin.cli import main, run_as_program

if __name__ == "__main__":
    # Another program may run this module through runpy, and then go on.
    raise SystemExit(run_as_program() if sys.orig_argv[1:3] == ["-m", "nearkin"] else main())
