"""nearkin describe"""

import nearkin as nk
from nearkin.cli._arguments import TrainingData
from nearkin.cli._options import DataArgument, FileOptions, Json, Report, TargetOptions
from nearkin.cli._output import check_output, print_answer, write_report


def describe(
    path: DataArgument,
    *,
    target: TargetOptions,
    report: Report = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Show column kinds, gaps and the class balance."""
    check_output(report, path)
    given = TrainingData.read(path, file, target, needs_target=False)
    data = given.dataset
    result = nk.describe(data.rows, data.y, task=given.task, kinds=data.kinds, target=str(data.target))
    print_answer(result.to_dict() if as_json else str(result))
    write_report(result, report, path)
