"""Leaks of our own C, where the suite runs under AddressSanitizer. Python and its libraries leak by design."""

import ctypes
import gc
import os
import re
from pathlib import Path

# The first frame is the sanitizer's malloc, and the second its caller. `make sanitize` keeps no more frames, since
# deeper ones would split Python's leaks into more reports than the 5,000 that LeakSanitizer prints.
OURS = re.compile(r"^ +#1 .* (\S*/)?c/\S+\.[ch]:\d+", re.MULTILINE)
# It is left behind only if the check itself dies, and `make sanitize` then prints it.
LOG = Path("leaks.log").absolute()


def leaks_of_the_core():
    """LeakSanitizer's reports of the blocks that c/ allocated and lost. Without the sanitizer there are none."""
    check = getattr(ctypes.CDLL(None), "__lsan_do_recoverable_leak_check", None)
    if check is None:
        return []
    gc.collect()
    stderr = os.dup(2)
    with LOG.open("w") as log:
        os.dup2(log.fileno(), 2)
        check()
        os.dup2(stderr, 2)
        os.close(stderr)
    reports = LOG.read_text()
    LOG.unlink()
    assert "Too many leaks" not in reports, "LeakSanitizer cut its report short"
    return [report for report in reports.split("\n\n") if OURS.search(report)]
