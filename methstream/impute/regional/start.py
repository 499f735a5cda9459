"""A first model, scaled to the sample. It is also the prior, so it is what a tiny input falls back on."""

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG
from methstream.hmm.kernel import KeyedSteps
from methstream.hmm.model import Floats
from methstream.impute.regional.levels import IS_FAINT, LEVELS, MINUS_PATCH, PLUS_PATCH, TYPES, UNMETHYLATED_TYPE
from methstream.impute.regional.model import LEAST_WEIGHT, RegionalModel
from methstream.impute.regional.switching import Switching
from methstream.impute.regional.units import CLASS_OF, unpack

# Round figures for a usual library and genome. EM moves all three.
TYPICAL_NON_CONVERSION = 0.005
TYPICAL_LENGTH = 300  # of a region, in bases
TYPICAL_TIE = 0.8

# Each type's mean in CG, CHG and CHH, as a multiple of the level that the sample has where it is methylated.
_LADDER = np.array(
    [
        [0, 0, 0],
        [0.3, 0.005, 0.01],
        [0.95, 0.005, 0.01],
        [0.6, 0.15, 0.1],
        [0.85, 0.75, 0.35],
        [1.1, 1, 1],
        [0.05, 0.05, 0.05],
        [1.03, 0.05, 0.05],
    ]
)
_PATCH_LEVEL = 0.1  # a molecule or two among a site's reads
# A higher non-conversion rate than this is methylation, unless the table shows otherwise.
USUAL_MAX_NON_CONVERSION = 0.05
_MAX_NON_CONVERSION = 0.3  # leaves room above a conversion rate of 0.75
# A class of CH with a lower mean than this may have unmethylated sites that are poorly converted.
_MAX_MEAN_IF_UNCONVERTED = 0.5
FEWEST_WIDE_UNITS = 2000  # a table with fewer may be a few amplicons, and have no unmethylated site
_WINDOW_READS = 200  # enough to tell a rate of 0.25 from one of 0.4
_QUIET_SHARE = 0.01  # of the windows of any genome, at least this many are unmethylated
_IS_ALLOWED = 1.0 - (CLASS_OF == CG)[:, None, None] * np.outer(IS_FAINT, np.arange(TYPES) == UNMETHYLATED_TYPE)


def start_from(shard: KeyedSteps, known_non_conversion: float | None) -> tuple[RegionalModel, float]:
    """The model, and the highest non-conversion rate that the fit may give it."""
    contexts, methylated_by_strand, total_by_strand = unpack(shard.row_keys)
    copies = np.bincount(shard.steps.rows, minlength=len(shard.row_keys))
    methylated, total = methylated_by_strand.sum(axis=1), total_by_strand.sum(axis=1)

    def by_class(values: Floats) -> Floats:
        return np.bincount(CLASS_OF[contexts], copies * values, 3).astype(float)

    counted = by_class(np.ones(len(copies)))
    classes = tuple(np.flatnonzero(counted).tolist())
    means = (by_class(methylated / total) + TYPICAL_NON_CONVERSION) / (counted + 1)
    # The chance that a read shows C, given that another read of the same site does.
    both = by_class(methylated * (methylated - 1) / np.maximum(total * (total - 1), 1))
    where_methylated = (both + means) / (by_class(methylated / total * (total > 1)) + 1)

    # EM comes down to the non-conversion rate quickly from above. From below, faint levels would take its place.
    lowest = float(means[counted > 0].min())
    if classes == (CG,):
        non_conversion = _from_cg_alone(methylated[shard.steps.rows], total[shard.steps.rows], lowest)
    else:
        non_conversion = lowest if lowest < _MAX_MEAN_IF_UNCONVERTED else TYPICAL_NON_CONVERSION
    non_conversion = known_non_conversion or min(non_conversion, _MAX_NON_CONVERSION)
    has_patches = classes != (CG,) and bool(total_by_strand.any(axis=0).all())
    type_means = _LADDER * (where_methylated - non_conversion) / (1 - non_conversion)
    if has_patches:
        type_means[MINUS_PATCH], type_means[PLUS_PATCH] = 0, _PATCH_LEVEL

    weights = _mixtures(type_means.T)[CLASS_OF].transpose(0, 2, 1).copy()
    switching = Switching(np.full(TYPES, 1 / TYPES), (1 - np.eye(TYPES)) / (TYPES**2 * TYPICAL_LENGTH))
    ties = np.full(2, TYPICAL_TIE)
    model = RegionalModel(as_weights(weights), ties, non_conversion, switching, has_patches, classes)
    return model, float(np.clip(1.5 * non_conversion, USUAL_MAX_NON_CONVERSION, _MAX_NON_CONVERSION))


def _from_cg_alone(methylated: NDArray[np.int64], total: NDArray[np.int64], mean: float) -> float:
    """A first non-conversion rate: that of the quietest stretches of these units, if it can be one."""
    if mean < USUAL_MAX_NON_CONVERSION:
        return mean
    if len(total) < FEWEST_WIDE_UNITS:
        return TYPICAL_NON_CONVERSION
    windows = np.unique(np.cumsum(total) // _WINDOW_READS, return_inverse=True)[1]
    quietest = float(np.quantile(np.bincount(windows, methylated) / np.bincount(windows, total), _QUIET_SHARE))
    is_poor = USUAL_MAX_NON_CONVERSION < quietest < _MAX_NON_CONVERSION
    return min(mean, 1.5 * quietest) if is_poor else TYPICAL_NON_CONVERSION


def as_weights(counts: Floats) -> Floats:
    """From amounts by [context, level, type] to valid weights."""
    allowed = counts * _IS_ALLOWED
    return np.maximum(allowed / allowed.sum(axis=1, keepdims=True), LEAST_WEIGHT)


def _mixtures(means: Floats) -> Floats:
    """For each mean, the broadest mixture of levels with about that mean, along a new last axis."""
    flat = np.gradient(np.arcsin(np.sqrt(LEVELS)))
    # Shallow reads cannot tell many faint sites from a few methylated ones. Leaning to the former keeps calls modest.
    flat[0] *= 4
    flat[IS_FAINT] *= 2
    tilts = np.sinh(np.linspace(-6.2, 4.2, 200))  # gives means from nearly 0 to nearly 1
    mixtures = flat * np.exp(np.outer(tilts, LEVELS))
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    nearest = np.searchsorted(mixtures @ LEVELS, means).clip(0, len(tilts) - 1)
    # EM multiplies weights, so every level needs some.
    return 0.995 * mixtures[nearest] + 0.005 * flat / flat.sum()
