"""nearkin predict"""

import json
import sys
from collections.abc import Iterable
from typing import Annotated, Any, BinaryIO

from typer import Option

from nearkin._runtime import atomic_write
from nearkin.cli._options import FileOptions, Json, ModelArgument, NewArgument
from nearkin.cli._output import check_output


def predict(
    model: ModelArgument,
    new: NewArgument,
    *,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write here, and print nothing.")
    ] = None,
    as_json: Json = False,
    file: FileOptions,
) -> None:
    """Predict new rows, as CSV with probabilities."""
    import nearkin as nk
    from nearkin.cli._data import read_options
    from nearkin.report import write_csv
    from nearkin.workflow import predict_file

    check_output(output, model, new)
    frames, write = (
        predict_file(nk.load(model), new, read_options(file)),
        _write_json if as_json else write_csv,
    )
    if output is None:
        write(frames, sys.stdout.buffer)
    else:
        with atomic_write(output) as stream:
            write(frames, stream)


def _write_json(frames: Iterable[Any], stream: BinaryIO) -> None:
    """A list with an object for each row."""
    for index, frame in enumerate(frames):
        stream.write(
            (",\n" if index else "[\n").encode() + ",\n".join(map(json.dumps, frame.to_dicts())).encode()
        )
    stream.write(b"\n]\n")
