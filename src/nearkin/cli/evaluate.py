"""nearkin evaluate"""

from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from nearkin.cli._options import (
    DataArgument,
    FileOptions,
    Folds,
    Json,
    LearnerOptions,
    Report,
    SelectOptions,
    StudyOptions,
    TargetOptions,
)
from nearkin.cli._output import check_output, print_result, write_report


def evaluate(
    path: DataArgument,
    *,
    learner: LearnerOptions,
    select: SelectOptions,
    folds: Folds = None,
    holdout: Annotated[float | None, Option(metavar="SHARE", help="Test on this share of the rows.")] = None,
    test: Annotated[str | None, Option("--test", "-T", metavar="FILE", help="Test on this file.")] = None,
    target: TargetOptions,
    study: StudyOptions,
    report: Report = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Test one learner on rows that it has not seen."""
    import nearkin as nk
    from nearkin.cli._data import TrainingData, fold_count, learner_arguments, warn_of_empty_lasso
    from nearkin.cli._scarce import with_selection

    check_output(report, path, test, study.costs)
    given = TrainingData.read(path, file, target, group=study.group)
    arguments = with_selection(given.arguments(study) | learner_arguments(learner, given.task), select)
    test_rows = test and _test_rows(test, given)
    result = nk.evaluate(**arguments, folds=fold_count(folds), holdout=holdout, test=test_rows)
    result = replace(result, learner=" ".join([learner.learner.lower(), *(learner.settings or ())]))
    warn_of_empty_lasso(result.model)
    print_result(result, as_json)
    write_report(result, report, path, given.data.target)


def _test_rows(path: str, given: Any) -> tuple[Any, ...]:
    from nearkin.workflow import read_like

    data = read_like(path, given.data, given.options)
    return data.rows, data.y, data.weights
