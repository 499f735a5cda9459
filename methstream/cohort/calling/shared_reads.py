"""Finds the samples that hold another's reads: a copy, a merger beside its parts, or a table beside a draw from it.

Such a sample would meet its own reads again among the others', and take their noise for confirmed.
"""

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.calling.panel import MOST_UNIT_READS, Panel
from methstream.hmm.chains import evenly_spread

_SAMPLED_BLOCKS = 16
_UNITS_AT_ONCE = 512  # enough to rule out nearly every pair, which is then compared no further
# With less, one library could lie within another by chance.
_FEWEST_COVERED, _FEWEST_OF_EACH_STATE = 2000, 20
_LEAST_SHARE = 0.05  # of the larger sample's reads; a smaller part is lost among the rest and does no harm


def find_shared_reads(panel: Panel, context_class: int) -> NDArray[np.bool_]:
    """[sample, sample]: whether one has at least the other's methylated and unmethylated reads at every unit."""
    is_within = ~np.eye(panel.size, dtype=np.bool_)  # [part, whole]
    reads, covered = np.zeros((2, panel.size), np.int64)
    units_by_state = np.zeros((2, panel.size), np.int64)
    for block in evenly_spread(_SAMPLED_BLOCKS, len(panel.blocks)):
        counts = panel.unit_counts(range(panel.size), block, context_class)
        # Deeper counts were scaled down, so they cannot be compared.
        methylated, total = counts.compress((counts[1] < MOST_UNIT_READS).all(axis=0), axis=2)
        states = np.stack([methylated, total - methylated])
        reads += total.sum(axis=1, dtype=np.int64)
        covered += np.count_nonzero(total, axis=1)
        units_by_state += np.count_nonzero(states, axis=2)
        for start in range(0, states.shape[2], _UNITS_AT_ONCE):
            some = states[:, :, start : start + _UNITS_AT_ONCE]
            for part in np.flatnonzero(is_within.any(axis=1)):
                wholes = np.flatnonzero(is_within[part])
                is_within[part, wholes] = (some[:, [part]] <= some[:, wholes]).all(axis=(0, 2))
    is_telling = (covered >= _FEWEST_COVERED) & (units_by_state.min(axis=0) >= _FEWEST_OF_EACH_STATE)
    is_within &= is_telling[:, None] & (reads[:, None] >= _LEAST_SHARE * reads)
    return is_within | is_within.T
