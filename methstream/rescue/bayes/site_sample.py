"""The sites that the region types are fitted to."""

import numpy as np

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.kernel import Steps
from methstream.rescue.bayes.pileup import Pileup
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
    pileup, strands = Pileup(inputs.differences(), inputs.fetch), ffi.new("ms_bayes_strands *")
    parts = [np.array([[0], [lib.MS_BAYES_RESTART]], np.uint32)]  # a site with no reads, for spans with no cytosine
    for span in inputs.sample_spans(_SAMPLE_BASES):
        window = pileup.window(*span)
        columns = np.empty((2, window.end - window.start), np.uint32)
        count = check(lib.ms_bayes_list_sites(window.struct, tied, *map(pointer, columns), strands))
        parts.append(columns[:, :count].copy())
    strands_differ = strands.discordance > _MOST_DISCORDANCE * (strands.compared + _PRIOR_CONCORDANT_SITES)
    return Steps(*np.concatenate(parts, axis=1)), strands_differ
