"""The command line: parse arguments, call the library, print. One module a command.

The commands import the library's packages and not their names (`workflow.train`). A package loads a name
on its first use, so `--help` answers at once.
"""

from nearkin.cli._app import main, run_as_program

__all__ = ["main"]
