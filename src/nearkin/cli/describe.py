"""nearkin describe"""

from nearkin.cli._options import DataArgument, FileOptions, Json, Report, TargetOptions
from nearkin.cli._output import check_output, print_result, write_report


def describe(
    path: DataArgument,
    *,
    target: TargetOptions,
    report: Report = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Show column kinds, gaps and the class balance."""
    import nearkin as nk
    from nearkin.cli._data import TrainingData

    check_output(report, path)
    given = TrainingData.read(path, file, target, must_suit=False)
    data = given.data
    result = nk.describe(data.rows, data.y, task=given.task, kinds=data.kinds, target=str(data.target))
    print_result(result, as_json)
    write_report(result, report, path)
