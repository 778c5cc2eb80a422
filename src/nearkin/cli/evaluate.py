"""nearkin evaluate"""

from dataclasses import replace
from typing import Annotated

from typer import Option

import nearkin as nk
from nearkin import workflow
from nearkin.cli._arguments import (
    TrainingData,
    compiling_for,
    fold_count,
    learner_arguments,
    warn_of_empty_lasso,
)
from nearkin.cli._options import (
    DataArgument,
    DecisionOptions,
    FileOptions,
    Folds,
    Json,
    LearnerOptions,
    Report,
    TargetOptions,
    ValidationOptions,
)
from nearkin.cli._output import check_output, print_answer, write_report


def evaluate(
    path: DataArgument,
    *,
    learner: LearnerOptions,
    folds: Folds = None,
    holdout: Annotated[float | None, Option(metavar="SHARE", help="Test on this share of the rows.")] = None,
    test: Annotated[str | None, Option("--test", "-T", metavar="FILE", help="Test on this file.")] = None,
    target: TargetOptions,
    validation: ValidationOptions,
    decision: DecisionOptions,
    report: Report = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Test one learner on rows that it has not seen."""
    check_output(report, path, test, validation.costs)
    with compiling_for([learner.learner]):
        given = TrainingData.read(path, file, target, group=validation.group)
        arguments = learner_arguments(given, learner, validation, decision)
        held = workflow.read_like(test, given.dataset, given.options) if test else None
        test_rows = (held.rows, held.y, held.weights) if held else test
        result = nk.evaluate(
            **arguments, **vars(decision), folds=fold_count(folds), holdout=holdout, test=test_rows
        )
    result = replace(result, learner=" ".join([learner.learner.lower(), *(learner.settings or ())]))
    warn_of_empty_lasso(result.model)
    print_answer(result.to_dict() if as_json else str(result))
    write_report(result, report, path, given.dataset.target)
