"""Write a fitted model as an ONNX graph or an SQL query, and check that against the model."""

from typing import TYPE_CHECKING

from nearkin._runtime import lazy_exports

if TYPE_CHECKING:
    from nearkin.exporting._description import Description
    from nearkin.exporting._dialects import DIALECTS
    from nearkin.exporting._formats import Contents, as_onnx, as_sql
else:
    __getattr__, __all__ = lazy_exports(__name__)
