"""nearkin describe"""

from nearkin.cli._options import DataArgument, FileOptions, Json, TargetOptions
from nearkin.cli._output import print_result


def describe(path: DataArgument, *, target: TargetOptions, as_json: Json = False, file: FileOptions) -> None:
    """Show column kinds, gaps and the class balance."""
    import nearkin as nk
    from nearkin.cli._data import TrainingData

    given = TrainingData.read(path, file, target, must_suit=False)
    data = given.data
    print_result(
        nk.describe(data.rows, data.y, task=given.task, kinds=data.kinds, target=str(data.target)), as_json
    )
