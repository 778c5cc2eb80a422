"""A process that compiles into the cache. It reads a job from each line of input, and answers with a line."""

import gc
import os
import queue
import sys
import threading
from importlib import import_module


def _listen(requests: queue.SimpleQueue[bytes]) -> None:
    """Input ends when the parent has no more jobs or has died, however it died."""
    for line in sys.stdin.buffer:
        requests.put(line)
    import_module("nearkin._runtime.files").remove_drafts()
    os._exit(0)


def main() -> None:
    # Nearly all that the compiler makes stays in use, so searching for garbage only costs time.
    gc.disable()
    requests = queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    # Numba prints to standard output when it is asked to debug.
    answers, sys.stdout = sys.stdout, sys.stderr
    try:
        while True:
            module, name, number = requests.get().decode().split()
            loop = getattr(import_module(module), name)
            loop.machine_code(loop.declared[int(number)])
            print(file=answers, flush=True)
    finally:
        os._exit(1)  # an orderly exit would abort, as the other thread holds the lock of the input


if __name__ == "__main__":
    main()
