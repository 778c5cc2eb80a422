"""From the options to the arguments that the library takes."""

from dataclasses import dataclass, replace
from typing import Any

import nearkin as nk
from nearkin._runtime import NearkinError, notify, quoted
from nearkin.catalogue import learner
from nearkin.cli._options import FileOptions, LearnerOptions, StudyOptions, TargetOptions
from nearkin.cli._output import say
from nearkin.data import CLASSIFICATION, Learner, check_task, missing_targets
from nearkin.readers import Dataset, ReadOptions, read_costs, read_dataset
from nearkin.workflow import check_are_classes, options_to_adapt, parse_setting


def read_options(file: FileOptions) -> ReadOptions:
    kinds = {}
    for text in file.kind or ():
        column, equals, kind = text.rpartition("=")
        if not equals:
            raise NearkinError(f"--kind takes COLUMN=KIND, as in --kind zip=category, not {quoted(text)}")
        kinds[column] = kind
    marks = [mark.strip() for text in file.gaps or () for mark in text.split(",")]
    same = ("format", "separator", "decimal", "encoding", "header", "sheet", "multiline", "zero_based")
    return ReadOptions(
        kinds,
        weka_columns=True,
        gaps=marks if file.gaps else None,
        **{name: getattr(file, name) for name in same},
    )


@dataclass(frozen=True)
class TrainingData:
    data: Dataset
    task: str
    options: ReadOptions

    @classmethod
    def read(
        cls,
        path: str,
        file: FileOptions,
        target: TargetOptions,
        must_suit: bool = True,
        source: Any = None,
        group: str | None = None,
    ) -> "TrainingData":
        """`source` is a model whose columns the file has."""
        given_task = None if target.task is None else check_task(target.task.lower())
        options = replace(
            read_options(file), ignore=target.ignore or (), task=given_task or "auto", group=group
        )
        options = options if source is None else options_to_adapt(source, options)
        try:
            data = read_dataset(path, target.target, options)
        except NearkinError as error:
            # A name with a comma in it comes first; only if there is none is "a,b" two names.
            listed = [name for text in options.ignore for name in str(text).split(",")]
            if len(listed) == len(options.ignore) or "unknown column" not in str(error):
                raise
            options = replace(options, ignore=listed)
            data = read_dataset(path, target.target, options)
        if not must_suit and not data.has_usable_target:
            return cls(read_dataset(path, False, options), CLASSIFICATION, options)
        task, reason = data.task()
        if given_task is not None:
            return cls(data, given_task, options)
        if must_suit and data.y is not None:
            check_are_classes(data.y, task, data.target or "")
            say(f"Target {quoted(data.target)}: {task}, as {reason}")
        return cls(data, task, options)

    def arguments(self, study: StudyOptions) -> dict[str, Any]:
        """For `evaluate`, `compare` and `train`."""
        data = self.data
        if study.time and study.time_ordered:
            raise NearkinError("give --time COLUMN or --time-ordered, not both")
        group, time = (name and self._feature(name) for name in (study.group, study.time))
        return {
            "X": data.rows,
            "y": data.y,
            "sample_weight": data.weights,
            "task": self.task,
            "kinds": {name: kind for name, kind in data.kinds.items() if name != group} or None,
            "metric": study.metric,
            "costs": study.costs and self._costs(study.costs),
            "groups": group,
            "time": time or study.time_ordered,
            "seed": study.seed,
            "cluster": study.cluster,
        }

    def _feature(self, column: str) -> str:
        name = self.data.layout[self.options.find_column(column, self.data.layout)]
        if name not in self.data.features:
            raise NearkinError(
                f"rows cannot be split by {quoted(name)}, which is the target or ignored; choose another"
            )
        return name

    def _costs(self, path: str) -> Any:
        if self.task != CLASSIFICATION or self.data.y is None:
            raise NearkinError(
                "costs weigh wrong classes, so they do not apply to regression; leave them out"
            )
        present = dict.fromkeys(self.data.y[~missing_targets(self.data.y)].tolist())
        costs = read_costs(path, self.data.declared_classes or list(present), self.options.encoding)
        return {pair: cost for pair, cost in costs.items() if pair[0] in present and pair[1] in present}


def learner_arguments(options: LearnerOptions, task: str) -> dict[str, Any]:
    settings = dict(map(parse_setting, options.settings or ()))
    if options.learner.lower() == "best" and settings:
        raise NearkinError("--set needs one learner; name it in place of best")
    chosen = learner(options.learner, task, **settings) if settings else options.learner
    return {"learner": chosen, "tune": options.tune, "keep": list(settings)}


def fold_count(text: str | None) -> Any:
    return int(text) if text and text.isdecimal() else text and text.lower()


def warn_of_empty_lasso(model: Learner) -> None:
    """In Python such a model is an ordinary point of a path; in a command, its alpha was likely not tuned."""
    while hasattr(model, "learner_"):
        model = model.learner_
    # The size comes first, so that other learners do not import the linear models.
    if model.model_size() == (0, "coefficients") and isinstance(model, nk.ElasticNet) and model.alpha > 0:
        notify(f"alpha={model.alpha:g} sets every coefficient to zero; try --tune, or a smaller alpha")
