"""nearkin train"""

from typing import Annotated

from typer import Option

from nearkin.cli._options import (
    DataArgument,
    FileOptions,
    Json,
    LearnerOptions,
    SelectOptions,
    StudyOptions,
    TargetOptions,
)
from nearkin.cli._output import check_output, print_json, print_text


def train(
    path: DataArgument,
    *,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="Save the model here.")],
    learner: LearnerOptions,
    select: SelectOptions,
    unlabeled: Annotated[
        str | None, Option(metavar="FILE", help="Also learn from these rows, which need no target.")
    ] = None,
    source: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Adapt this saved model to the rows of DATA.")
    ] = None,
    target: TargetOptions,
    study: StudyOptions,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Fit a learner on all rows and save it. --learner best picks as compare does."""
    import nearkin as nk
    from nearkin.cli._data import TrainingData, learner_arguments, warn_of_empty_lasso
    from nearkin.cli._scarce import transfer_arguments, with_selection
    from nearkin.report import model_fields, model_line
    from nearkin.workflow import note_origin, read_like

    check_output(output, path, study.costs, unlabeled, source)
    if source is None:
        given = TrainingData.read(path, file, target, group=study.group)
        arguments = with_selection(given.arguments(study) | learner_arguments(learner, given.task), select)
    else:
        given, arguments = transfer_arguments(source, path, learner, select, target, study, file)
    if unlabeled is not None:
        arguments["unlabeled"] = read_like(unlabeled, given.data, given.options, labelled=False).rows
    model = nk.train(**arguments)
    warn_of_empty_lasso(model)
    note_origin(model, given.data)
    nk.save(model, output)
    if as_json:
        print_json(model_fields(model) | {"file": output})
    else:
        print_text(f"Saved {output}: {model_line(model)}")
