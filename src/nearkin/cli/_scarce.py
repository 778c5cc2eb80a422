"""From --select and --from to the arguments that the library takes."""

from dataclasses import replace
from typing import Any

import nearkin as nk
from nearkin._runtime import NearkinError, unknown
from nearkin.cli._data import TrainingData
from nearkin.cli._options import FileOptions, LearnerOptions, SelectOptions, StudyOptions, TargetOptions
from nearkin.readers import ReadOptions
from nearkin.workflow import as_estimator, options_for, parse_setting, task_of

_TRANSFER_SETTINGS = ("trust", "cv")


def with_selection(arguments: dict[str, Any], options: SelectOptions) -> dict[str, Any]:
    if not options.select and options.select_by is None:
        return arguments
    from nearkin.workflow import selecting

    learner, task, seed = (arguments[name] for name in ("learner", "task", "seed"))
    if str(learner).lower() == "best":
        raise NearkinError("--select needs one learner; name it in place of best")
    method, estimator = (options.select_by or "forward").lower(), as_estimator(learner, task, None, seed)
    return arguments | {
        "learner": selecting(estimator, method, task, arguments["metric"], arguments["costs"], seed),
        "keep": [f"learner__{name}" for name in arguments["keep"]],
    }


def transfer_arguments(
    source_path: str,
    path: str,
    learner: LearnerOptions,
    select: SelectOptions,
    target: TargetOptions,
    study: StudyOptions,
    file: FileOptions,
) -> tuple[TrainingData, dict[str, Any]]:
    """The new rows, and the arguments of `train`."""
    if select != SelectOptions() or replace(learner, settings=None) != LearnerOptions():
        raise NearkinError(
            "--from keeps the saved model's learner and columns, and tunes itself; "
            "leave out --learner, --tune and --select"
        )
    settings = dict(map(parse_setting, learner.settings or ()))
    for name in settings.keys() - _TRANSFER_SETTINGS:
        raise unknown("parameter of a transfer:", name, _TRANSFER_SETTINGS)
    source = nk.load(source_path)
    options_for(source, ReadOptions())  # refuses a model that does not predict rows
    task = task_of(source, target.task and target.task.lower())
    given = TrainingData.read(path, file, replace(target, task=task), source=source, group=study.group)
    transfer = nk.Transfer(source, random_state=study.seed, **settings)
    return given, given.arguments(study) | {"learner": transfer}
