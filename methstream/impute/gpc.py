"""Notice the GpC methylation of NOMe-seq. No model's contexts take in the base before a cytosine."""

import numpy as np

from methstream.contexts import CHG, CHH, MINUS, PLUS
from methstream.hmm.chains import first_sites_of_blocks
from methstream.hmm.model import Chain

_SAMPLED_BLOCKS, _SAMPLED_SITES = 4, 8192
_FEWEST_READS = 500
# Native methylation prefers some neighbours too, but far less.
_LEAST_RATIO, _LEAST_EXCESS = 3, 0.05


def gpc_warnings(chain: Chain) -> list[str]:
    sites = first_sites_of_blocks(chain, _SAMPLED_BLOCKS, _SAMPLED_SITES)
    # A GC has a cytosine on the minus strand, and at the next base one on the plus strand.
    starts_gc = (np.diff(sites.position) == 1) & (sites.strand[:-1] == MINUS) & (sites.strand[1:] == PLUS)
    is_gpc = np.append(starts_gc, False) | np.append(False, starts_gc)
    is_ch = np.isin(sites.context_class, (CHG, CHH))
    methylated, total = (np.bincount(is_gpc, reads * is_ch, 2) for reads in (sites.methylated, sites.total))
    if total.min() < _FEWEST_READS:
        return []
    elsewhere, at_gpc = methylated / total
    if at_gpc < _LEAST_RATIO * elsewhere + _LEAST_EXCESS:
        return []
    return [
        f"CHG and CHH are {at_gpc:.0%} methylated after a G and {elsewhere:.0%} elsewhere, as in NOMe-seq; "
        "the calls mix the two, so remove the GpC rows first"
    ]
