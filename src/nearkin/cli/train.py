"""nearkin train"""

from contextlib import nullcontext
from typing import Annotated

from typer import Option

import nearkin as nk
from nearkin import report, workflow
from nearkin.cli._arguments import (
    TrainingData,
    compiling_for,
    learner_arguments,
    remaining,
    transfer_arguments,
    warn_of_empty_lasso,
)
from nearkin.cli._options import (
    Budget,
    DataArgument,
    DecisionOptions,
    FileOptions,
    Json,
    LearnerOptions,
    TargetOptions,
    ValidationOptions,
)
from nearkin.cli._output import check_output, print_answer


def train(
    path: DataArgument,
    *,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="Save the model here.")],
    learner: LearnerOptions,
    unlabeled: Annotated[
        str | None, Option(metavar="FILE", help="Also learn from these rows, which need no target.")
    ] = None,
    source: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Adapt this saved model to the rows of DATA.")
    ] = None,
    budget: Budget = None,
    target: TargetOptions,
    validation: ValidationOptions,
    decision: DecisionOptions,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Fit a learner on all rows and save it. --learner best picks as compare does."""
    check_output(output, path, validation.costs, unlabeled, source)
    # A saved model brings its own learner.
    with compiling_for([learner.learner]) if source is None else nullcontext():
        if source is None:
            given = TrainingData.read(path, file, target, group=validation.group)
            arguments = learner_arguments(given, learner, validation, decision)
        else:
            given, arguments = transfer_arguments(source, path, learner, target, validation, file)
        if unlabeled is not None:
            extra = workflow.read_like(unlabeled, given.dataset, given.options, labelled=False)
            arguments["unlabeled"] = extra.rows
        model = nk.train(**arguments, **vars(decision), budget=remaining(budget))
    warn_of_empty_lasso(model)
    workflow.note_origin(model, given.dataset)
    nk.save(model, output)
    if as_json:
        print_answer(report.model_fields(model) | {"file": output})
    else:
        lines = f"Saved {output}: {report.model_line(model)}", report.promise_text(model)
        print_answer("\n".join(filter(None, lines)))
