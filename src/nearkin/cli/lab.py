"""nearkin lab"""

from dataclasses import dataclass

import nearkin as nk
from nearkin import workflow
from nearkin.cli._arguments import TrainingData, parse_settings
from nearkin.cli._options import DataArgument, FileOptions, Json, Report, Seed, TargetOptions, option
from nearkin.cli._output import check_output, print_answer, write_report


@dataclass(frozen=True)
class SweepOptions:
    learner: str = option(
        "NAME", "Any learner with a setting to sweep, such as tree.", "--learner", "-l", default="knn"
    )
    sweep: str | None = option(
        "NAME", "k, size, degree, C, gamma, penalty or a parameter. [default: the main one]"
    )
    values: str | None = option("LIST", "Try these: 1,3,9.")
    columns: list[str] | None = option("COLUMNS", "Learn from these alone: a,b. Repeatable.", "--columns")
    settings: list[str] | None = option("NAME=VALUE", "Another parameter. Repeatable.", "--set")


def lab(
    path: DataArgument,
    *,
    options: SweepOptions,
    report: Report = None,
    target: TargetOptions,
    seed: Seed = 0,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """See where a learner underfits and overfits."""
    check_output(report, path)
    given = TrainingData.read(path, file, target)
    data, columns = given.dataset, options.columns
    # A sparse file names no columns, so they are known as in Python: x0, x1 and so on.
    known = data.columns or [f"x{place}" for place in range(data.rows.shape[1] if columns else 0)]
    names = [name for text in columns or () for name in ([text] if text in known else text.split(","))]
    places = [given.options.find_column(name, known) for name in names]
    texts = [] if options.values is None else options.values.split(",")
    values = [workflow.parse_setting(f"values={text}")[1] for text in texts] or None
    result = nk.lab(
        options.learner,
        data.rows,
        data.y,
        sweep=options.sweep,
        values=values,
        columns=[known[p] if data.columns else p for p in places] or None,
        settings=parse_settings(options.settings),
        sample_weight=data.weights,
        task=given.task,
        kinds=data.kinds or None,
        seed=seed,
    )
    print_answer(result.to_dict() if as_json else str(result))
    write_report(result, report, path, data.target)
