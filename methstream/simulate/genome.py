"""Cut the genome into repeat copies, genes and the spacers between them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import lib
from methstream.runtime.buffers import struct_dtype
from methstream.simulate.design import Design

SEGMENT = struct_dtype("ms_sim_segment")

# The figures below are round choices, not fits to a genome. Small families are the ones that rescue can resolve.
_FAMILY_SIZES = {2: 0.62, 3: 0.22, 4: 0.09, 5: 0.04, 8: 0.03}  # copies: share of families
_SILENT_SHARE = 0.8  # most transposons of a plant are methylated
# For each kind: its share of the segments outside repeats, and its median length.
_SINGLE_KINDS = {
    lib.MS_SIM_SPACER: (0.5, 2000),
    lib.MS_SIM_PROMOTER: (0.1, 800),
    lib.MS_SIM_GENE: (0.25, 2200),
    lib.MS_SIM_METHYLATED_GENE: (0.15, 3200),
}
_REPEAT_LENGTH = 1500  # the median: several fragments long, so that reads lie wholly inside a copy
_LENGTH_SPREAD = 0.6  # of the logarithm: most lengths are within threefold of the median


def draw_segments(design: Design, random: np.random.Generator) -> NDArray[Any]:
    """The segments in order, and one more that marks the end. Contigs are cut from them with no regard to them."""
    size = sum(design.contigs)
    copies, family_lengths = _families(int(size * design.repeat_share), random)
    single_kinds, single_lengths = _singles(size - int(copies @ family_lengths), random)
    repeats = int(copies.sum())
    count = repeats + len(single_kinds)

    # Row `slots[i]` holds the i-th segment drawn. The copies of a family take their rows in rising order.
    slots = random.permutation(count).astype(np.int32)
    family = np.repeat(np.arange(len(copies), dtype=np.int32), copies)
    slots[:repeats] = slots[np.lexsort((slots[:repeats], family))]
    repeat_slots, single_slots = slots[:repeats], slots[repeats:]
    family_ends = np.cumsum(copies)

    segments = np.zeros(count + 1, SEGMENT)
    segments["start"][slots + 1] = np.concatenate((family_lengths[family], single_lengths))
    np.cumsum(segments["start"], out=segments["start"])
    segments["kind"][single_slots] = single_kinds
    silent = random.random(repeats) < _SILENT_SHARE
    segments["kind"][repeat_slots] = np.where(silent, lib.MS_SIM_SILENT_REPEAT, lib.MS_SIM_ACTIVE_REPEAT)
    segments["reverse"] = random.integers(2, size=count + 1, dtype=np.uint8)
    segments["first_copy"][single_slots] = single_slots
    segments["first_copy"][repeat_slots] = repeat_slots[family_ends - copies][family]
    segments["next_copy"] = -1
    segments["next_copy"][repeat_slots[:-1]] = np.where(family[1:] == family[:-1], repeat_slots[1:], -1)
    ages = random.exponential(design.divergence / 2, len(copies))
    ages[random.random(len(copies)) < design.identical_share] = 0
    segments["divergence"][repeat_slots] = np.minimum(ages[family] * random.uniform(0.5, 1.5, repeats), 0.3)
    return segments


def _lengths(medians: NDArray[Any], random: np.random.Generator) -> NDArray[np.int64]:
    return (medians * np.exp(_LENGTH_SPREAD * random.standard_normal(len(medians)).clip(-3, 3))).astype(np.int64)


def _families(bases: int, random: np.random.Generator) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The copy numbers and lengths of families that take up no more than `bases`."""
    count = bases // (2 * _REPEAT_LENGTH) + 50
    copies = random.choice(list(_FAMILY_SIZES), count, p=list(_FAMILY_SIZES.values()))
    lengths = _lengths(np.full(count, _REPEAT_LENGTH), random)
    fits = np.cumsum(copies * lengths) <= bases
    return copies[fits], lengths[fits]


def _singles(bases: int, random: np.random.Generator) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The kinds and lengths of segments that take up exactly `bases`."""
    shares, medians = np.array(list(_SINGLE_KINDS.values())).T
    picks = random.choice(len(shares), int(bases / (shares @ medians)) + 50, p=shares)
    ends = np.minimum(np.cumsum(_lengths(medians[picks], random)), bases)
    ends[-1] = bases
    lengths = np.diff(ends, prepend=0)
    return np.array(list(_SINGLE_KINDS), np.uint8)[picks][lengths > 0], lengths[lengths > 0]
