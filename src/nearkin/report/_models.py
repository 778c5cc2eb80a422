"""What the command line says of a model, around the model's own text."""

from typing import Any

from nearkin._runtime.errors import quoted
from nearkin.data._explanation import plain


def model_line(model: Any) -> str:
    count, unit = model._size()
    return f"{' '.join(repr(model).split())}; {unit}: {count:,}"


def model_text(model: Any) -> str:
    target = (model._origin or {}).get("target")
    return str(model) if target is None else f"Predicts {quoted(target)}\n{model}"


def model_fields(model: Any) -> dict[str, Any]:
    count, unit = model._size()
    fields = {
        "learner": type(model).__name__,
        "params": model.get_params(deep=False),
        "size": count,
        "size_unit": unit,
    }
    fields |= {"target": (model._origin or {}).get("target"), "classes": getattr(model, "classes_", None)}
    return plain(fields | {"columns": getattr(model, "feature_names_in_", None)})
