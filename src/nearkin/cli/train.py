"""nearkin train"""

from typing import Annotated

from typer import Option

from nearkin.cli._options import DataArgument, FileOptions, Json, LearnerOptions, StudyOptions, TargetOptions
from nearkin.cli._output import check_output, print_json, print_text


def train(
    path: DataArgument,
    *,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="Save the model here.")],
    learner: LearnerOptions,
    target: TargetOptions,
    study: StudyOptions,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Fit a learner on all rows and save it. --learner best picks as compare does."""
    import nearkin as nk
    from nearkin.cli._data import TrainingData, learner_arguments
    from nearkin.report._models import model_fields, model_line
    from nearkin.workflow._predict import note_origin

    check_output(output, path, study.costs)
    given = TrainingData.read(path, file, target)
    model = nk.train(**given.arguments(study), **learner_arguments(learner, given.task))
    note_origin(model, given.data)
    nk.save(model, output)
    if as_json:
        print_json(model_fields(model) | {"file": output})
    else:
        print_text(f"Saved {output}: {model_line(model)}")
