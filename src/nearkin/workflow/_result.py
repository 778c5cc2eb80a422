"""What all results share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, ParamSpec, TypeVar

# The one import that points up the layers: a result must print itself wherever it was made or unpickled.
# `report` loads its modules on first use, so this costs nothing and makes no cycle.
import nearkin.report as report
from nearkin._runtime import PathLike, atomic_write, keeping_notices
from nearkin.data import to_jsonable


class Result:
    """A result prints as its command does, shows itself in a notebook, and can be saved as a page."""

    # Which of report's texts and templates show it.
    _shown_as: ClassVar[str]
    # Those of the run that made it, for its page.
    _notices: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the result in the types of JSON, as the command prints it with `--json`."""
        return to_jsonable({name: value for name, value in vars(self).items() if not name.startswith("_")})

    def save_report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        target: str | None = None,
        command: str | None = None,
    ) -> None:
        """Write the result as one self-contained HTML page.

        The results of `describe`, `evaluate`, `compare`, `lab`, `importance` and `check` have a page.

        Parameters
        ----------
        path : str or path
            The file to write. An existing file is replaced.
        title : str, optional
            The name of the data set, shown at the top of the page.
        target : str, optional
            The name of the column that is predicted.
        command : str, optional
            The command that reproduces the result, shown at the foot of the page.
        """
        with keeping_notices() as of_command:
            notices = [*dict.fromkeys([*of_command, *self._notices])]
        page = report.result_page(self, self._shown_as, title, command, target, notices)
        with atomic_write(path) as stream:
            stream.write(page.encode())

    def __repr__(self) -> str:
        return report.result_text(self, self._shown_as)

    def _repr_html_(self) -> str | None:
        return report.notebook_html(self, self._shown_as)


Arguments = ParamSpec("Arguments")
ResultT = TypeVar("ResultT", bound=Result)


def with_notices(function: Callable[Arguments, ResultT]) -> Callable[Arguments, ResultT]:
    """Makes a function's result keep the notices that were given on the way."""

    @functools.wraps(function)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> ResultT:
        with keeping_notices() as notices:
            result = function(*arguments, **options)
        object.__setattr__(result, "_notices", tuple(notices))
        return result

    return run
