"""Leaks of our own C, where the suite runs under AddressSanitizer. Python and its libraries leak by design."""

import ctypes
import gc
import os
import re
import tempfile

# The first frame is the sanitizer's malloc, and the second its caller.
OURS = re.compile(r"^ +#1 .* (\S*/)?c/\S+\.[ch]:\d+", re.MULTILINE)


def leaks_of_the_core():
    """LeakSanitizer's reports of the blocks that c/ allocated and lost. Without the sanitizer there are none."""
    check = getattr(ctypes.CDLL(None), "__lsan_do_recoverable_leak_check", None)
    if check is None:
        return []
    gc.collect()
    stderr = os.dup(2)
    with tempfile.TemporaryFile("w+") as log:
        os.dup2(log.fileno(), 2)
        check()
        os.dup2(stderr, 2)
        os.close(stderr)
        log.seek(0)
        return [report for report in log.read().split("\n\n") if OURS.search(report)]
