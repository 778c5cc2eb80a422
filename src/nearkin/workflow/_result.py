"""What all results share."""

from collections.abc import Callable
from typing import Any, ClassVar

from nearkin._runtime import PathLike, atomic_write


class Result:
    # Filled by `nearkin.report`, a layer above: how to show a result as "text", "html" or a "page".
    renderers: ClassVar[dict[str, Callable[..., Any]]] = {}

    def to_dict(self) -> dict[str, Any]:
        """The result in the types of JSON, as `--json` prints it."""
        raise NotImplementedError

    def save_report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        target: str | None = None,
        command: str | None = None,
    ) -> None:
        """Write one self-contained HTML page. It names the data (`title`), the `target` and the `command`."""
        page = self.renderers["page"](self, title, command, target)
        with atomic_write(path) as stream:
            stream.write(page.encode())

    def __repr__(self) -> str:
        return self.renderers.get("text", lambda _: None)(self) or f"{type(self).__name__}({self.to_dict()})"

    def _repr_html_(self) -> str | None:
        return self.renderers.get("html", lambda _: None)(self)
