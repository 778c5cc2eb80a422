"""What the command line says of a model, around the model's own text."""

from typing import Any

from nearkin._runtime import quoted
from nearkin.data import plain


def model_line(model: Any) -> str:
    count, unit = model.model_size()
    return f"{' '.join(repr(model).split())}; {unit}: {count:,}"


def model_text(model: Any) -> str:
    target = (model.origin_ or {}).get("target")
    return str(model) if target is None else f"Predicts {quoted(target)}\n{model}"


def model_fields(model: Any) -> dict[str, Any]:
    count, unit = model.model_size()
    fields = {
        "learner": type(model).__name__,
        "params": model.get_params(deep=False),
        "size": count,
        "size_unit": unit,
    }
    fields |= {"target": (model.origin_ or {}).get("target"), "classes": getattr(model, "classes_", None)}
    return plain(fields | {"columns": getattr(model, "feature_names_in_", None)})
