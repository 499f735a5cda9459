"""The sequence that RRBS, capture or amplicons leave out.

The model is fitted to the targets, which were chosen for being unlike the rest. So it knows neither which types of
region the rest has, nor how soon a target's own type ends.
"""

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import UNDEFINED
from methstream.keys import make_keys
from methstream.sites import Sites

_REACH = 400  # the bases from a read over which doubt grows, so that confident calls end at 100
FAR_POSTERIOR = 0.6  # the most from there on
_LONGEST_GAP = 1000  # on target, however shallow the library; the next target may be no further
_NOWHERE = 1 << 61
_GAIN_OF_METHYLATED = np.array([1, 0.5, -1], np.float32)  # [status]; that of Unmethylated is the reverse


def doubt_off_target(sites: Sites, gap_on_target: float) -> int:
    """In longer gaps than that, cap the posteriors by the distance to a read. Returns the sites left Undefined."""
    assert sites.calls
    calls, (back, ahead) = sites.calls, _distances_to_reads(sites)
    distances = np.minimum(back, ahead).clip(max=_REACH) * (back + ahead > min(gap_on_target, _LONGEST_GAP))
    surest = (1 - (1 - FAR_POSTERIOR) / _REACH * distances).astype(np.float32)
    excess = (calls.posterior_max - surest).clip(min=0)
    np.minimum(calls.posterior_max, surest, out=calls.posterior_max)
    calls.posterior_meth[:] += excess * _GAIN_OF_METHYLATED[calls.status]
    calls.posterior_unmeth[:] += excess * _GAIN_OF_METHYLATED[::-1][calls.status]
    # Duplicates make a skimmed genome look targeted, but its gaps are no longer than chance allows.
    is_beyond = (distances == _REACH) & (back + ahead > gap_on_target)
    calls.status[is_beyond] = UNDEFINED
    return int(np.count_nonzero(is_beyond))


def _distances_to_reads(sites: Sites) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Back and ahead, to a unique read or a multiread."""
    is_read = (sites.total > 0) | (sites.multireads.total > 0) if sites.multireads else sites.total > 0
    # Contigs are numbered as they come, since a table need not follow the order of its reference.
    keys = make_keys(np.cumsum(np.diff(sites.contig, prepend=0) != 0), sites.position)
    before = np.maximum.accumulate(np.where(is_read, keys, -_NOWHERE))
    after = np.minimum.accumulate(np.where(is_read, keys, _NOWHERE)[::-1])[::-1]
    return keys - before, after - keys
