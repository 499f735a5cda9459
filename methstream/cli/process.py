"""What belongs to the process and not to a call of main(): signals, the environment and the way out."""

import ctypes
import gc
import importlib
import os
import signal
import sys
from typing import NoReturn


class Terminated(BaseException):
    """SIGTERM or SIGHUP, raised so that the run unwinds and cleans up."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


def _terminate(number: int, _frame: object) -> NoReturn:
    raise Terminated(number)


def _reuse_freed_memory() -> None:
    """Left alone, glibc hands each freed chunk back to the kernel, and the next one pays for its page faults."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        mallopt(trim_threshold, 24 << 20)  # keep the chunks in flight on the heap once they are freed
        mallopt(mmap_threshold, 4 << 20)  # above a block or a chunk's column, so that only rare buffers are mapped
        mallopt(arena_max, 1)  # else every thread keeps a reserve of its own


def _spare_the_imports_from_collection() -> None:
    """They make many objects and no garbage, so the first collection waits until a run has made more."""
    gc.set_threshold(80_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(20_000))


def _hold_closed_streams() -> None:
    """A file of ours would take a closed stream's number. Using stdin or stdout still fails, as it should."""
    for name, access in (("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), "r" if name == "stdin" else "w"))


def run_script(module: str) -> NoReturn:
    _hold_closed_streams()
    _reuse_freed_memory()
    _spare_the_imports_from_collection()
    # numpy's BLAS would start a thread for each CPU, beyond what --threads allows.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _terminate)
    try:
        status = importlib.import_module(module).main(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except Terminated as stop:
        status = 128 + stop.signal
    except BrokenPipeError:
        status = 128 + signal.SIGPIPE
    if status == 128 + signal.SIGPIPE:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)
    # A normal exit would wait for a worker that may be blocked on a silent pipe.
    os._exit(status)
