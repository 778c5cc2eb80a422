"""What the command line says of a model, around the model's own text."""

from nearkin._runtime import quoted
from nearkin.data import Learner, to_jsonable


def model_line(model: Learner) -> str:
    count, unit = model.model_size()
    return f"{' '.join(repr(model).split())}; {unit}: {count:,}"


def model_text(model: Learner) -> str:
    target = (model.origin_ or {}).get("target")
    return str(model) if target is None else f"Predicts {quoted(target)}\n{model}"


def model_fields(model: Learner) -> dict[str, object]:
    from nearkin.selection import unwrapped  # which a printed model does not need

    (count, unit), inner = model.model_size(), unwrapped(model)
    fields = {
        "learner": type(inner).__name__,
        "params": inner.get_params(deep=False),
        "wrapper": None if inner is model else type(model).__name__,
        "size": count,
        "size_unit": unit,
        "target": (model.origin_ or {}).get("target"),
        "classes": getattr(model, "classes_", None),
        "columns": getattr(model, "feature_names_in_", None),
    }
    return to_jsonable(fields)
