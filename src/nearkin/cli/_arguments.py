"""From the options to the arguments that the library takes."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import nearkin as nk
from nearkin import _runtime, data, readers, workflow
from nearkin._runtime import NearkinError, notify, quoted, unknown
from nearkin.catalogue import packages_of
from nearkin.cli._options import (
    DecisionOptions,
    FileOptions,
    LearnerOptions,
    TargetOptions,
    ValidationOptions,
)
from nearkin.cli._output import command_start, print_notice

_TRANSFER_SETTINGS = ("trust", "cv")

# The keyword arguments of `evaluate`, `compare` or `train`.
Arguments = dict[str, Any]


def compiling_for(names: list[str]) -> AbstractContextManager[None]:
    """Other processes compile what these learners lack, while this one imports and reads."""
    is_choice = not names or "best" in map(str.lower, names)
    return _runtime.compiling_ahead(packages_of(None if is_choice else names))


def remaining(budget: float | None) -> float | None:
    """What reading the file has left of a budget. The library refuses one that is not valid."""
    if budget is None or not budget > 0:
        return budget
    return max(budget - (time.perf_counter() - command_start.get()), budget / 10)


def parse_settings(texts: list[str] | None) -> data.Params:
    return dict(map(workflow.parse_setting, texts or ()))


def read_options(file: FileOptions) -> readers.ReadOptions:
    kinds = {}
    for text in file.kind or ():
        column, equals, kind = text.rpartition("=")
        if not equals:
            raise NearkinError(f"--kind takes COLUMN=KIND, as in --kind zip=category, not {quoted(text)}")
        kinds[column] = kind
    marks = [mark.strip() for text in file.gaps or () for mark in text.split(",")]
    same = ("format", "separator", "decimal", "encoding", "header", "sheet", "multiline", "zero_based")
    given = {name: getattr(file, name) for name in same}
    options = readers.ReadOptions(kinds, weka_columns=True, **given)
    return options.with_gaps(marks) if marks else options


def load_for_file(path: str, options: readers.ReadOptions) -> data.Learner:
    """A model to apply to a new file, whose own marks of missing values replace the training file's."""
    model = nk.load(path)
    if options.gaps is not None and (origin := getattr(model, "origin_", None)):
        data.set_origin(model, origin | {"gaps": list(options.gaps)})
    return model


@dataclass(frozen=True)
class TrainingData:
    dataset: readers.Dataset
    task: str
    options: readers.ReadOptions

    @classmethod
    def read(
        cls,
        path: str,
        file: FileOptions,
        target: TargetOptions,
        needs_target: bool = True,
        source: data.Learner | None = None,
        group: str | None = None,
        wants_copies: bool = False,
    ) -> TrainingData:
        """`source` is a model whose columns the file has."""
        given_task = None if target.task is None else data.check_task(target.task.lower())
        options = replace(
            read_options(file),
            ignore=target.ignore or (),
            task=given_task or "auto",
            group=group,
            wants_copies=wants_copies,
            drop_duplicates=target.drop_duplicates,
        )
        options = options if source is None else workflow.options_to_adapt(source, options)
        try:
            dataset = readers.read_dataset(path, target.target, options)
        except NearkinError as error:
            # A name with a comma in it comes first; only if there is none is "a,b" two names.
            listed = [name for text in options.ignore for name in str(text).split(",")]
            if len(listed) == len(options.ignore) or "unknown column" not in str(error):
                raise
            options = replace(options, ignore=listed)
            dataset = readers.read_dataset(path, target.target, options)
        if not needs_target and not dataset.has_usable_target:
            return cls(readers.read_dataset(path, False, options), data.CLASSIFICATION, options)
        task, reason = dataset.task()
        if given_task is not None:
            return cls(dataset, given_task, options)
        if needs_target and dataset.y is not None:
            workflow.check_are_classes(dataset.y, task, dataset.target or "")
            print_notice(f"Target {quoted(dataset.target)}: {task}, as {reason}")
        return cls(dataset, task, options)

    def arguments(self, validation: ValidationOptions) -> Arguments:
        dataset = self.dataset
        if validation.time and validation.time_ordered:
            raise NearkinError("give --time COLUMN or --time-ordered, not both")
        group, moment = (name and self._feature(name) for name in (validation.group, validation.time))
        return {
            "X": dataset.rows,
            "y": dataset.y,
            "sample_weight": dataset.weights,
            "task": self.task,
            "kinds": {name: kind for name, kind in dataset.kinds.items() if name != group} or None,
            "metric": validation.metric,
            "costs": validation.costs and self._costs(validation.costs),
            "groups": group,
            "time": moment or validation.time_ordered,
            "seed": validation.seed,
            "cluster": validation.cluster,
        }

    def _feature(self, column: str) -> str:
        name = self.dataset.columns[self.options.find_column(column, self.dataset.columns)]
        if name not in self.dataset.features:
            raise NearkinError(
                f"rows cannot be split by {quoted(name)}, which is the target or ignored; choose another"
            )
        return name

    def _costs(self, path: str) -> readers.CostTable:
        if self.task != data.CLASSIFICATION or self.dataset.y is None:
            raise NearkinError(
                "costs weigh wrong classes, so they do not apply to regression; leave them out"
            )
        present = dict.fromkeys(self.dataset.y[~data.missing_targets(self.dataset.y)].tolist())
        classes = self.dataset.declared_classes or list(present)
        costs = readers.read_costs(path, classes, self.options.encoding)
        return {pair: cost for pair, cost in costs.items() if pair[0] in present and pair[1] in present}


def fold_count(text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() else text and text.lower()


def warn_of_empty_lasso(model: data.Learner) -> None:
    """In Python such a model is an ordinary point of a path; in a command, its alpha was likely not tuned."""
    while hasattr(model, "learner_"):
        model = model.learner_
    # The size comes first, so that other learners do not import the linear models.
    if model.model_size() == (0, "coefficients") and isinstance(model, nk.ElasticNet) and model.alpha > 0:
        notify(f"alpha={model.alpha:g} sets every coefficient to zero; try --tune, or a smaller alpha")


def learner_arguments(
    given: TrainingData, learner: LearnerOptions, validation: ValidationOptions, decision: DecisionOptions
) -> Arguments:
    """For `evaluate` and `train`."""
    arguments, settings, task = given.arguments(validation), parse_settings(learner.settings), given.task
    is_best = learner.learner.lower() == "best"
    if is_best and settings:
        raise NearkinError("--set needs one learner; name it in place of best")
    chosen = nk.learner(learner.learner, task, **settings) if settings else learner.learner
    # A wrapper's tuning names the learner's parameters with a prefix.
    keep = [*settings, *(f"learner__{name}" for name in settings if settings.get("log_target"))]
    if learner.select or learner.select_by is not None:
        if is_best:
            raise NearkinError("--select needs one learner; name it in place of best")
        method = (learner.select_by or "forward").lower()
        estimator = workflow.as_estimator(chosen, task, None, validation.seed)
        metric = workflow.Decision.of(**vars(decision)).checked_metric(
            task, validation.metric, bool(validation.costs)
        )
        chosen = workflow.with_feature_selection(
            estimator, method, task, metric, arguments["costs"], validation.seed
        )
        keep = [f"learner__{name}" for name in keep]
    return arguments | {"learner": chosen, "tune": learner.tune, "keep": keep}


def transfer_arguments(
    source_path: str,
    path: str,
    learner: LearnerOptions,
    target: TargetOptions,
    validation: ValidationOptions,
    file: FileOptions,
) -> tuple[TrainingData, Arguments]:
    """The new rows, and the arguments of `train`."""
    if replace(learner, settings=None) != LearnerOptions():
        raise NearkinError(
            "--from keeps the saved model's learner and columns, and tunes itself; "
            "leave out --learner, --tune and --select"
        )
    settings = parse_settings(learner.settings)
    for name in settings.keys() - _TRANSFER_SETTINGS:
        raise unknown("parameter of a transfer:", name, _TRANSFER_SETTINGS)
    source = nk.load(source_path)
    workflow.options_for(source, readers.ReadOptions())  # refuses a model that does not predict rows
    task = workflow.task_of(source, target.task and target.task.lower())
    given = TrainingData.read(path, file, replace(target, task=task), source=source, group=validation.group)
    transfer = nk.Transfer(source, random_state=validation.seed, **settings)
    return given, given.arguments(validation) | {"learner": transfer}
