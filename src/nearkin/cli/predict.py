"""nearkin predict"""

import json
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, BinaryIO

from typer import Option

import nearkin as nk
from nearkin import report, workflow
from nearkin._runtime import atomic_write
from nearkin.cli._arguments import read_options
from nearkin.cli._options import FileOptions, Json, ModelArgument, NewArgument
from nearkin.cli._output import check_output

if TYPE_CHECKING:
    import polars as pl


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
    check_output(output, model, new)
    frames = workflow.predict_file(nk.load(model), new, read_options(file))
    write = _write_json if as_json else report.write_csv
    with nullcontext(sys.stdout.buffer) if output is None else atomic_write(output) as stream:
        write(frames, stream)


def _write_json(frames: Iterable["pl.DataFrame"], stream: BinaryIO) -> None:
    """A list with an object for each row."""
    for index, frame in enumerate(frames):
        stream.write(b",\n" if index else b"[\n")
        stream.write(",\n".join(map(json.dumps, frame.to_dicts())).encode())
    stream.write(b"\n]\n")
