"""Counts without the molecules that escaped conversion, and the share of those molecules."""

from dataclasses import replace

import numpy as np

from methstream.core import check, ffi, lib
from methstream.hmm.model import ChainBlock, Floats
from methstream.sites import Sites

_QUIET_MARGIN = 0.03  # above the CHH level of the quieter windows, up to which a window counts as unmethylated
_DEEPEST_WINDOW = 100  # in reads for each site. No molecule stands out in a pile-up, whose calls would swamp the share.
_PRIOR_CALLS = 100  # of converted molecules, so that a tiny table cannot be all unconverted


def without_unconverted(block: ChainBlock, prior: float) -> ChainBlock:
    """`prior` is the share of molecules that is expected to be unconverted."""
    if not prior:
        return block
    sites = replace(block.sites, methylated=block.sites.methylated.copy(), total=block.sites.total.copy())
    check(lib.ms_drop_unconverted(sites.as_struct(), prior))
    return ChainBlock(sites, block.before)


def chh_calls(whole: Sites, kept: Sites) -> Floats:
    """For each window that has any: all its CHH calls, those that were kept, and those of them that show C."""
    sums = np.empty((-(-len(whole) // lib.MS_CHH_WINDOW_ROWS), 4), np.int64)
    windows = ffi.from_buffer("ms_chh_window[]", sums)
    check(lib.ms_sum_chh_windows(whole.as_struct(), kept.as_struct(), windows, len(sums)))
    sites, calls = sums[:, 0], sums[:, 1]
    return sums[(calls > 0) & (calls <= _DEEPEST_WINDOW * sites), 1:].astype(float)


def unconverted_share(windows: Floats) -> float:
    """From `chh_calls`, in the windows without methylation, which would hide some of the molecules."""
    if not len(windows):
        return 0
    calls, kept, methylated = windows.T
    levels = methylated / np.maximum(kept, 1)
    is_quiet = levels <= np.sort(levels)[len(levels) // 4] + _QUIET_MARGIN
    return float((calls - kept)[is_quiet].sum() / (calls[is_quiet].sum() + _PRIOR_CALLS))
