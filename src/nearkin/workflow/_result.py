"""What all results share."""

from typing import Any, ClassVar

# The one import that points up the layers: a result must print itself wherever it was made or unpickled.
# `report` loads its modules on first use, so this costs nothing and makes no cycle.
import nearkin.report as report
from nearkin._runtime import PathLike, atomic_write
from nearkin.data import to_jsonable


class Result:
    """A result prints as its command does, shows itself in a notebook, and can be saved as a page."""

    # Which of report's texts and templates show it.
    _shown_as: ClassVar[str]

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
        page = report.result_page(self, self._shown_as, title, command, target)
        with atomic_write(path) as stream:
            stream.write(page.encode())

    def __repr__(self) -> str:
        return report.result_text(self, self._shown_as)

    def _repr_html_(self) -> str | None:
        return report.notebook_html(self, self._shown_as)
