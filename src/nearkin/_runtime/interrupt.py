"""End a command at once on Ctrl-C, whatever it is doing."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from nearkin._runtime.files import remove_drafts
from nearkin._runtime.terminal import harmless

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Undoes a progress bar: clear its line, and show the cursor.
_RESET_LINE = b"\r\x1b[2K\x1b[?25h"
_PATIENCE_SECONDS = 3
_partial_results: list[Callable[[], str]] = []
_exiting = threading.Lock()


@contextmanager
def printed_on_interrupt(text: Callable[[], str]) -> Iterator[None]:
    """If Ctrl-C ends a command on a terminal, it prints this text first. Another thread makes the text."""
    _partial_results.append(text)
    try:
        yield
    finally:
        _partial_results.remove(text)


def exit_on_signal() -> None:
    """For a process that runs one command.

    Python would raise KeyboardInterrupt only after BLAS, LLVM or a parser has returned, and some libraries
    swallow it or turn it into another error. So a thread of our own waits for the signal, and nothing is
    unwound.
    """
    heard = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    listener, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    for number in heard:
        signal.signal(number, _exit)

    def wait() -> None:
        while (number := listener.recv(1)[0]) not in heard:
            pass
        _exit(number)

    threading.Thread(target=wait, daemon=True).start()


def _exit(number: int, _: object = None) -> None:
    # Both the handler and the waiting thread come here.
    if not _exiting.acquire(blocking=False):
        time.sleep(_PATIENCE_SECONDS + 1)
    with suppress(OSError):
        remove_drafts()
        terminals = [stream for stream in (sys.stdout, sys.stderr) if stream is not None and stream.isatty()]
        text = _partial_result() if terminals and number == signal.SIGINT else ""
        if sys.stderr in terminals:
            os.write(sys.stderr.fileno(), _RESET_LINE)
        if text:
            os.write(terminals[0].fileno(), f"{harmless(text)}\n".encode(terminals[0].encoding, "replace"))
    os._exit(128 + number)


def _partial_result() -> str:
    """The interrupted thread may hold a lock that this needs, so it is given only so long."""
    texts: list[str] = []
    maker = threading.Thread(
        target=lambda: texts.extend(text() for text in _partial_results[:1]), daemon=True
    )
    maker.start()
    maker.join(_PATIENCE_SECONDS)
    return "".join(texts)
