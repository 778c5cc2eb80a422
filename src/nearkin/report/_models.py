"""What the command line says of a model, around the model's own text."""

from nearkin import workflow
from nearkin._runtime import quoted
from nearkin.data import Learner, to_jsonable
from nearkin.report import _decision_words as decision_words
from nearkin.report._terminal import paragraphs
from nearkin.report._text import brief_importance


def model_line(model: Learner) -> str:
    count, unit = model.model_size()
    return f"{' '.join(repr(model).split())}; {unit}: {count:,}"


def promise_text(model: Learner) -> str:
    """What is to be expected of it, if it has been tested."""
    if model.record_ is None or not (promised := dict(model.record_.promised)):
        return ""
    fields = workflow.decision_fields(model, promised)
    lines = decision_words.decision_lines(fields.get("cutoff"), fields.get("interval"))
    return paragraphs([decision_words.promise_line(promised, model.record_.std_error), *lines])


def model_text(model: Learner) -> str:
    target, record = (model.origin_ or {}).get("target"), model.record_
    text = str(model) if target is None else f"Predicts {quoted(target)}\n{model}"
    if record is None or not record.promised:
        return text
    return paragraphs(
        text,
        decision_words.promise_line(record.promised, record.std_error),
        brief_importance(record.importance),
    )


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
    if (record := model.record_) is not None and record.promised:
        found = workflow.Importance.of(record.importance)
        fields |= {"promised": dict(record.promised), "importance": found and found.to_dict()}
    return to_jsonable(fields)
