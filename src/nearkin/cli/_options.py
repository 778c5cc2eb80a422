"""The options that commands share, in groups."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from nearkin.catalogue import NAMES

DataArgument = Annotated[
    str,
    Argument(
        metavar="DATA", help="CSV, TSV, ARFF, LIBSVM, Parquet, xlsx, .ts, a TUDataset folder, or sample:wine."
    ),
]
ModelArgument = Annotated[str, Argument(metavar="MODEL", help="A file written by train or compare.")]
NewArgument = Annotated[str, Argument(metavar="NEW", help="Rows with the training columns, in any order.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Report = Annotated[str | None, Option("--report", metavar="FILE.html", help="Also write a page to send.")]
Seed = Annotated[
    int, Option("--seed", "-s", min=0, max=2**32 - 1, metavar="N", help="Seeds every random choice.")
]
Folds = Annotated[
    str | None, Option("--folds", "-x", metavar="N", help="How many, or loo for leave-one-out. [default: 10]")
]
Multiline = Annotated[
    bool | None,
    Option("--multiline/--no-multiline", help="Whether a quoted value may run over several lines."),
]


@dataclass(frozen=True)
class FileOptions:
    """What a file leaves open."""

    format: Annotated[
        str | None, Option("--format", metavar="NAME", help="The format, if the name hides it.")
    ] = None
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="Between cells: a character, tab or space.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="If not UTF-8: cp1252, utf-16, ...")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    multiline: Multiline = None
    gaps: Annotated[
        list[str] | None,
        Option(metavar="MARKS", help="What marks a missing value, in place of ?, NA and the like: '?,-999'."),
    ] = None
    zero_based: Annotated[
        bool | None, Option("--zero-based/--no-zero-based", help="Whether LIBSVM features count from 0.")
    ] = None
    kind: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=KIND",
            help="number, category, date, text, identifier, series, set or tree. Repeatable.",
        ),
    ] = None


@dataclass(frozen=True)
class TargetOptions:
    target: Annotated[
        str | None,
        Option("--target", "-c", metavar="COLUMN", help="Name, or number from 1. [default: the last]"),
    ] = None
    task: Annotated[str | None, Option(metavar="NAME", help="classification or regression.")] = None
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Leave these out: a,b. Repeatable.")
    ] = None


@dataclass(frozen=True)
class LearnerOptions:
    learner: Annotated[
        str,
        Option(
            "--learner",
            "-l",
            metavar="NAME",
            help=f"{', '.join(NAMES[:-1])} or {NAMES[-1]}.",
        ),
    ] = "knn"
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter of the learner. Repeatable."),
    ] = None
    tune: Annotated[bool, Option("--tune", help="Search the parameters that are not set.")] = False


@dataclass(frozen=True)
class SelectOptions:
    select: Annotated[bool, Option("--select", help="Learn from only the columns that help.")] = False
    select_by: Annotated[
        str | None, Option(metavar="METHOD", help="The same, by forward (the default), backward or gain.")
    ] = None


@dataclass(frozen=True)
class StudyOptions:
    """How learners are judged."""

    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="accuracy, balanced_accuracy, kappa, f1_macro, auc, log_loss; rmse, mse, mae, r2.",
        ),
    ] = None
    costs: Annotated[
        str | None,
        Option("--costs", "-m", metavar="FILE", help="Decide by cost: a CSV matrix or Weka's cost file."),
    ] = None
    group: Annotated[str | None, Option(metavar="COLUMN", help="Rows with one value stay in one fold.")] = (
        None
    )
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Test only on rows later than the training rows.")
    ] = None
    time_ordered: Annotated[bool, Option("--time-ordered", help="The same, by the order of the rows.")] = (
        False
    )
    seed: Seed = 0
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or local.")] = None


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option of its own."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()  # type: ignore[arg-type]
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**options: Any) -> None:
        from nearkin.report import show_progress

        built = {
            name: group(**{field.name: options.pop(field.name) for field in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        with show_progress():
            command(**options, **built)

    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
