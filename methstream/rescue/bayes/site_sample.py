"""The sites that the region types are fitted to."""

from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.kernel import Steps
from methstream.rescue.bayes.pileup import Pileup, Window
from methstream.rescue.scorer import ScoringInput

_SAMPLE_BASES = 1_280_000  # about half a million sites, as in hmmimpute's first fit
# The mean squared difference in level between the strands of a CG, past chance, that unties them. Levels would differ
# by a quarter, far more than where CG methylation is maintained.
_MOST_DISCORDANCE = 0.06
_PRIOR_CONCORDANT_SITES = 50  # so that a few discordant sites in a small sample do not untie them


def sampled_sites(inputs: ScoringInput) -> tuple[Steps, bool]:
    """And whether the two strands of a CG are one site. Nature ties them, unless the sample shows that they differ."""
    sites, strands_differ = _listed(inputs, tied=True)
    return (_listed(inputs, tied=False)[0], False) if strands_differ else (sites, True)


def _listed(inputs: ScoringInput, *, tied: bool) -> tuple[Steps, bool]:
    def sites_in(window: Window) -> tuple[NDArray[np.uint32], int, float]:
        columns, strands = np.empty((2, window.end - window.start), np.uint32), ffi.new("ms_bayes_strands *")
        count = check(lib.ms_bayes_list_sites(window.struct, tied, *map(pointer, columns), strands))
        return columns[:, :count].copy(), strands.compared, strands.discordance

    windows = starmap(Pileup(inputs.differences(), inputs.fetch).window, inputs.sample_spans(_SAMPLE_BASES))
    parts, compared, discordances = zip(*inputs.runtime.map(sites_in, windows), strict=True)
    strands_differ = sum(discordances) > _MOST_DISCORDANCE * (sum(compared) + _PRIOR_CONCORDANT_SITES)
    no_reads = np.array([[0], [lib.MS_BAYES_RESTART]], np.uint32)  # a site, for spans with no cytosine
    return Steps(*np.concatenate([no_reads, *parts], axis=1)), strands_differ
