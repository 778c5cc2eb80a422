"""Progress bars on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from nearkin._runtime import Advance, listening

_DELAY_SECONDS = 0.7


@contextmanager
def _bar(label: str, steps: int) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn(label, markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    advance = partial(progress.advance, progress.add_task(label, total=steps))
    # Quick work would only make the bar flicker.
    timer = threading.Timer(_DELAY_SECONDS, progress.start)
    timer.start()
    try:
        yield advance
    finally:
        timer.cancel()
        timer.join()
        if progress.live.is_started:
            progress.stop()


@contextmanager
def show_progress() -> Iterator[None]:
    """Show progress bars for the work inside a `with` block.

    The library is silent by default. Inside this block, fitting, tuning and cross-validation show a bar on
    standard error once they have run for 0.7 seconds, and remove it when they end. Nothing is shown
    unless standard error is a terminal.

    Returns
    -------
    context manager
        For use in a `with` statement.

    Examples
    --------
    >>> import nearkin as nk
    >>> with nk.show_progress():
    ...     result = nk.evaluate("knn", *nk.read("sample:iris"))
    """
    with listening(_bar if sys.stderr.isatty() else None):
        yield
