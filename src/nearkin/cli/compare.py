"""nearkin compare"""

from typing import Annotated

from typer import Option

import nearkin as nk
from nearkin import workflow
from nearkin.cli._arguments import TrainingData, compiling_for, fold_count, remaining, warn_of_empty_lasso
from nearkin.cli._options import (
    Budget,
    DataArgument,
    DecisionOptions,
    FileOptions,
    Folds,
    Json,
    Report,
    TargetOptions,
    ValidationOptions,
)
from nearkin.cli._output import check_output, print_answer, print_notice, write_report


def compare(
    path: DataArgument,
    *,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Save the winner here.")
    ] = None,
    learners: Annotated[
        list[str] | None,
        Option(
            "--learners",
            "--learner",
            "-l",
            metavar="NAMES",
            help="Only these: knn,tree. [default: all that suit]",
        ),
    ] = None,
    folds: Folds = None,
    budget: Budget = None,
    nested: Annotated[
        bool,
        Option("--nested", help="Test the whole procedure on outer folds, which is several times slower."),
    ] = False,
    target: TargetOptions,
    validation: ValidationOptions,
    decision: DecisionOptions,
    report: Report = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Tune, blend and rank the learners honestly, and say which to use."""
    check_output(output, path, validation.costs)
    check_output(report, path, validation.costs, output)
    names = [*dict.fromkeys(name.strip() for text in learners or () for name in text.split(","))]
    with compiling_for(names):
        given = TrainingData.read(path, file, target, group=validation.group)
        result = nk.compare(
            **given.arguments(validation),
            **vars(decision),
            learners=names or None,
            folds=fold_count(folds),
            budget=remaining(budget),
            nested=nested,
        )
    warn_of_empty_lasso(result.best_estimator_)
    print_answer(result.to_dict() if as_json else str(result))
    if output is not None:
        workflow.note_origin(result.best_estimator_, given.dataset)
        nk.save(result.best_estimator_, output)
        print_notice(f"Saved {result.winner} as {output}")
    write_report(result, report, path, given.dataset.target)
