"""nearkin lab"""

from typing import Annotated

from typer import Option

from nearkin.cli._options import DataArgument, FileOptions, Json, Report, Seed, TargetOptions
from nearkin.cli._output import check_output, print_result, write_report


def lab(
    path: DataArgument,
    *,
    learner: Annotated[
        str,
        Option(
            "--learner", "-l", metavar="NAME", help="knn, tree, rules, logistic, svm, linear, ridge or lasso."
        ),
    ] = "knn",
    sweep: Annotated[
        str | None,
        Option(
            metavar="NAME", help="k, size, degree, C, gamma, penalty or a parameter. [default: the main one]"
        ),
    ] = None,
    values: Annotated[str | None, Option(metavar="LIST", help="Try these: 1,3,9.")] = None,
    columns: Annotated[
        list[str] | None,
        Option("--columns", metavar="COLUMNS", help="Learn from these alone: a,b. Repeatable."),
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Another parameter. Repeatable.")
    ] = None,
    report: Report = None,
    target: TargetOptions,
    seed: Seed = 0,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """See where a learner underfits and overfits."""
    import nearkin as nk
    from nearkin.cli._data import TrainingData
    from nearkin.workflow import parse_setting

    check_output(report, path)
    given = TrainingData.read(path, file, target)
    data = given.data
    # A sparse file names no columns, so they are known as in Python: x0, x1 and so on.
    layout = data.layout or [f"x{place}" for place in range(data.rows.shape[1] if columns else 0)]
    names = [name for text in columns or () for name in ([text] if text in layout else text.split(","))]
    places = [given.options.find_column(name, layout) for name in names]
    result = nk.lab(
        learner,
        data.rows,
        data.y,
        sweep=sweep,
        values=None if values is None else [parse_setting(f"values={v}")[1] for v in values.split(",")],
        columns=[layout[p] if data.layout else p for p in places] or None,
        settings=dict(map(parse_setting, settings or ())),
        sample_weight=data.weights,
        task=given.task,
        kinds=data.kinds or None,
        seed=seed,
    )
    print_result(result, as_json)
    write_report(result, report, path, data.target)
