"""End a command at once on Ctrl-C, whatever it is doing."""

import os
import signal
import socket
import sys
import threading
from contextlib import suppress

from nearkin._runtime.files import remove_drafts

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Undoes a progress bar: clear its line, and show the cursor.
_RESET_LINE = b"\r\x1b[2K\x1b[?25h"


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
    with suppress(OSError):
        remove_drafts()
        if sys.stderr is not None and sys.stderr.isatty():
            os.write(sys.stderr.fileno(), _RESET_LINE)
    os._exit(128 + number)
