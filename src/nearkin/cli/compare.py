"""nearkin compare"""

from typing import Annotated

from typer import Option

from nearkin.cli._options import DataArgument, FileOptions, Folds, Json, Report, StudyOptions, TargetOptions
from nearkin.cli._output import check_output, print_result, say, write_report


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
    target: TargetOptions,
    study: StudyOptions,
    report: Report = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Tune and rank the learners honestly, and say which to use."""
    import nearkin as nk
    from nearkin.cli._data import TrainingData, fold_count, warn_of_empty_lasso
    from nearkin.workflow import note_origin

    check_output(output, path, study.costs)
    check_output(report, path, study.costs, output)
    given = TrainingData.read(path, file, target, group=study.group)
    names = [*dict.fromkeys(name.strip() for text in learners or () for name in text.split(","))]
    result = nk.compare(**given.arguments(study), learners=names or None, folds=fold_count(folds))
    warn_of_empty_lasso(result.best_estimator_)
    print_result(result, as_json)
    if output is not None:
        note_origin(result.best_estimator_, given.data)
        nk.save(result.best_estimator_, output)
        say(f"Saved {result.winner} as {output}")
    write_report(result, report, path, given.data.target)
