"""What all results share."""

from collections.abc import Callable
from typing import Any, ClassVar


class Result:
    # Filled by `nearkin.report`, which lies above this layer: for "text" and "html", how to show a result.
    renderers: ClassVar[dict[str, Callable[[Any], str | None]]] = {}

    def to_dict(self) -> dict[str, Any]:
        """The result in the types of JSON, as `--json` prints it."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.renderers.get("text", lambda _: None)(self) or f"{type(self).__name__}({self.to_dict()})"

    def _repr_html_(self) -> str | None:
        return self.renderers.get("html", lambda _: None)(self)
