"""The command line: parse arguments, call the library, print. One module a command.

The commands import the library when they run, so that `--help` answers at once.
"""

from nearkin.cli._app import main

__all__ = ["main"]
