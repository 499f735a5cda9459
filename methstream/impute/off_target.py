"""The sequence that RRBS, capture or amplicons leave out.

The model is fitted to the targets, which were chosen for being unlike the rest. So it knows neither which types of
region the rest has, nor how soon a target's own type ends.
"""

import numpy as np
from numpy.typing import NDArray

from methstream.keys import make_keys
from methstream.sites import Sites

_REACH = 400  # the bases from a read over which doubt grows, so that confident calls end at 100
_MOST_DOUBT = 0.4
_NOWHERE = 1 << 62
_GAIN_OF_METHYLATED = np.array([1, 0.5, -1], np.float32)  # [status]; that of Unmethylated is the reverse


def has_reads(sites: Sites) -> NDArray[np.bool_]:
    """Of either kind."""
    return (sites.total > 0) | (sites.multireads.total > 0) if sites.multireads else sites.total > 0


def doubt_off_target(sites: Sites, is_read: NDArray[np.bool_]) -> int:
    """Cap the posteriors in place, by the distance to a site that was read. Returns the sites beyond its reach."""
    assert sites.calls
    calls, distances = sites.calls, _distances(sites, is_read).clip(max=_REACH)
    surest = 1 - np.float32(_MOST_DOUBT / _REACH) * distances.astype(np.float32)
    excess = (calls.posterior_max - surest).clip(min=0)
    calls.posterior_max[:] -= excess
    calls.posterior_meth[:] += excess * _GAIN_OF_METHYLATED[calls.status]
    calls.posterior_unmeth[:] += excess * _GAIN_OF_METHYLATED[::-1][calls.status]
    return int(np.count_nonzero(distances == _REACH))


def _distances(sites: Sites, is_read: NDArray[np.bool_]) -> NDArray[np.int64]:
    # Contigs are numbered as they come, since a table need not follow the order of its reference.
    keys = make_keys(np.cumsum(np.diff(sites.contig, prepend=0) != 0), sites.position)
    before = np.maximum.accumulate(np.where(is_read, keys, -_NOWHERE))
    after = np.minimum.accumulate(np.where(is_read, keys, _NOWHERE)[::-1])[::-1]
    return np.minimum(keys - before, after - keys)
