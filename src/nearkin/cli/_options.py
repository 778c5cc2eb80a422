"""The options that commands share, in groups."""

import functools
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, is_dataclass
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Argument, Option

from nearkin import report
from nearkin._runtime import announcing
from nearkin.catalogue import NAMES
from nearkin.cli._output import print_notice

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
TableOutput = Annotated[
    str | None, Option("--output", "-o", metavar="FILE", help="Write a .csv, .xlsx or .parquet file.")
]
Seed = Annotated[
    int, Option("--seed", "-s", min=0, max=2**32 - 1, metavar="N", help="Seeds every random choice.")
]
Folds = Annotated[
    str | None, Option("--folds", "-x", metavar="N", help="How many, or loo for leave-one-out. [default: 10]")
]
Budget = Annotated[
    float | None, Option("--budget", metavar="SECONDS", help="Finish within this time, compiling aside.")
]
Positive = Annotated[str | None, Option(metavar="CLASS", help="The class to find. [default: the rarest]")]
NewTarget = Annotated[
    str | None,
    Option("--target", "-c", metavar="COLUMN", help="Name, or number from 1. [default: the model's]"),
]


def option(
    metavar: str, help: str, *names: str, default: str | int | None = None, min: int | None = None
) -> Any:
    """A field of an option group. Without `names`, the option is called as the field is."""
    return field(default=default, metadata={"option": Option(*names, metavar=metavar, help=help, min=min)})


def flag(help: str, *names: str) -> Any:
    """A field that is False unless it is given. Without `names` it is None, or `--field` or `--no-field`."""
    return field(default=False if names else None, metadata={"option": Option(*names, help=help)})


@dataclass(frozen=True)
class FileOptions:
    """How to read a data file, where the file itself does not tell."""

    format: str | None = option("NAME", "The format, if the name hides it.")
    separator: str | None = option("CHAR", "Between cells: a character, tab or space.")
    decimal: str | None = option("CHAR", "The decimal mark: . or ,")
    encoding: str | None = option("NAME", "If not UTF-8: cp1252, utf-16, ...")
    header: bool | None = flag("Whether a row names the columns.")
    sheet: str | None = option("NAME", "The sheet of a workbook.")
    multiline: bool | None = flag("Whether a quoted value may run over several lines.")
    gaps: list[str] | None = option(
        "MARKS", "What marks a missing value, in place of ?, NA and the like: '?,-999'; or add one: age=0."
    )
    zero_based: bool | None = flag("Whether LIBSVM features count from 0.")
    kind: list[str] | None = option(
        "COLUMN=KIND", "number, category, date, text, identifier, series, set or tree. Repeatable."
    )


@dataclass(frozen=True)
class TargetOptions:
    target: str | None = option("COLUMN", "Name, or number from 1. [default: the last]", "--target", "-c")
    task: str | None = option("NAME", "classification or regression.")
    ignore: list[str] | None = option("COLUMNS", "Leave these out: a,b. Repeatable.")
    drop_duplicates: bool = flag("Leave out rows that repeat an earlier one.", "--drop-duplicates")


@dataclass(frozen=True)
class LearnerOptions:
    learner: str = option(
        "NAME", f"{', '.join(NAMES[:-1])} or {NAMES[-1]}.", "--learner", "-l", default="knn"
    )
    settings: list[str] | None = option("NAME=VALUE", "A parameter of the learner. Repeatable.", "--set")
    tune: bool = flag("Search the parameters that are not set.", "--tune")
    select: bool = flag("Learn from only the columns that help.", "--select")
    select_by: str | None = option("METHOD", "The same, by forward (the default), backward or gain.")


@dataclass(frozen=True)
class ValidationOptions:
    """How the rows are split into folds, and how learners are scored on them."""

    metric: str | None = option(
        "NAME",
        "accuracy, balanced_accuracy, kappa, f1_macro, auc, average_precision, log_loss; rmse, mse, mae, r2.",
    )
    costs: str | None = option("FILE", "Decide by cost: a CSV matrix or Weka's cost file.", "--costs", "-m")
    group: str | None = option("COLUMN", "Rows with one value stay in one fold.")
    time: str | None = option("COLUMN", "Test only on rows later than the training rows.")
    time_ordered: bool = flag("The same, by the order of the rows.", "--time-ordered")
    seed: Seed = 0
    cluster: str | None = option("ADDRESS", "A Dask scheduler, or local.")


@dataclass(frozen=True)
class DecisionOptions:
    """What is wanted beyond the likeliest class or a single number."""

    recall: float | None = option("SHARE", "Set a cut-off that finds this share of the positive class.")
    precision: float | None = option("SHARE", "Set a cut-off at which this share of the flags is right.")
    share: float | None = option("SHARE", "Set a cut-off that flags this share of the rows.")
    positive: Positive = None
    interval: float | None = option("SHARE", "Add a range that holds the true value for this share of rows.")


def _as_parameter(member: Field) -> Parameter:
    annotation = Annotated[member.type, member.metadata["option"]] if member.metadata else member.type
    return Parameter(member.name, Parameter.KEYWORD_ONLY, default=member.default, annotation=annotation)


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option of its own."""
    own = signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    parameters: list[Parameter] = []
    for name, each in own.items():
        parameters += map(_as_parameter, fields(groups[name])) if name in groups else [each]

    @functools.wraps(command)
    def run(**options: object) -> None:
        built = {
            name: group(**{member.name: options.pop(member.name) for member in fields(group)})
            for name, group in groups.items()
        }
        with report.show_progress(), announcing(print_notice):
            command(**options, **built)

    run.__signature__ = Signature([p.replace(kind=Parameter.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
