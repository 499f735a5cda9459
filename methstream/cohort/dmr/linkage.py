"""How alike neighbouring CG sites are on one molecule, from their counts alone.

Where one allele or cell type is methylated, neighbours agree better than chance allows, and many calls say no more than
one. Replicates show this as noise. Two lone samples do not, and would seem to differ.
"""

import numpy as np
from numpy.typing import NDArray

TERMS = ("discord", "unlinked_discord")  # between neighbours: as seen, and as it would be if calls were independent
UNITS = 1 << 12  # the terms are whole numbers, so that chunks cannot change their sums
_NEAR = 50  # in bases; such sites share most of their molecules
_MOST_DISCORD = 100  # of one site, so that a deep variant neither overflows nor hides a whole region's linkage


class Linkage:
    def __init__(self) -> None:
        self._last: dict[int, NDArray[np.int64]] = {}  # by strand, the key and counts of the last site

    def terms(
        self, keys: NDArray[np.int64], strand: NDArray[np.uint8], counts: NDArray[np.uint32]
    ) -> NDArray[np.uint32]:
        """[term, site], of each site and the last on its strand. `counts` is [methylated or total, sample, site]."""
        terms = np.zeros((len(TERMS), len(keys)), np.uint32)
        for code in np.unique(strand).tolist():
            rows = np.flatnonzero(strand == code)
            sites = np.vstack([keys[rows], *counts[..., rows]])
            sites = np.hstack([self._last.get(code, sites[:, :1]), sites])
            self._last[code] = sites[:, -1:].copy()
            steps = np.diff(sites[0])
            found = _discords(*np.split(sites[1:].astype(np.float64), 2)).clip(max=_MOST_DISCORD)
            terms[:, rows] = np.rint(found * UNITS) * ((steps > 0) & (steps <= _NEAR))
        return terms


def _discords(methylated: NDArray[np.float64], total: NDArray[np.float64]) -> NDArray[np.float64]:
    """The unlinked term is at the level of all samples together, since the test asks whether they are alike."""
    sums = total[:, 1:] + total[:, :-1]
    weights, steps = total[:, 1:] * total[:, :-1] / np.maximum(sums, 1), np.diff(methylated / np.maximum(total, 1))
    # A step that the samples share lies in the sites' true levels, and in deep tables would outweigh chance.
    samples = np.count_nonzero(weights, axis=0)
    shared = np.divide((weights * steps).sum(axis=0), weights.sum(axis=0), np.zeros(len(samples)), where=samples > 1)
    seen = (weights * (steps - shared) ** 2).sum(axis=0)
    reads, calls = sums.sum(axis=0), (methylated[:, 1:] + methylated[:, :-1]).sum(axis=0)
    spread = calls * (reads - calls) / np.maximum(reads * (reads - 1), 1)
    return np.array([seen, spread * (samples - (samples > 1))])
