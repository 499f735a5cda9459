"""What the default model expects of a site's level before it sees the reads of the site's unit."""

from dataclasses import dataclass

import numpy as np

from methstream.cohort.calling.units import Singles, Units
from methstream.contexts import MINUS
from methstream.hmm.kernel import KeyedSteps
from methstream.hmm.model import ChainBlock, Decoded
from methstream.impute.regional import levels as fine
from methstream.impute.regional.model import RegionalModel
from methstream.impute.regional.units import unpack
from methstream.sites import Sites

# Half as many as the default model has. The time of a call goes with their number.
LEVELS = np.array([0, 0.025, 0.082, 0.12, 0.22, 0.35, 0.5, 0.65, 0.78, 0.88, 0.95, 0.998], np.float32)
IS_METHYLATED = np.interp(LEVELS, fine.LEVELS, fine.IS_METHYLATED) > 0.5
# [level, fine level]: each fine level is shared between its two neighbours, which keeps the mean.
_COARSENED = np.array([np.interp(fine.LEVELS, LEVELS, one) for one in np.eye(len(LEVELS))])
MOST_READS = 40  # the grid is too coarse for the likelihood of more
_LEAST_LOG = -40  # of a chance; products of two stay above the subnormal numbers
TINY = np.float32(1e-12)


def rates_of(non_conversion: float) -> Singles:
    """For each level, the chance that a read shows C."""
    return np.asarray(non_conversion + (1 - non_conversion) * LEVELS, np.float32)


def log_likelihoods(counts: Singles, non_conversion: float) -> Singles:
    """From [methylated or total, site] to [level, site], without the binomial coefficients."""
    rates = rates_of(non_conversion)
    by_read = np.stack([np.log(rates / (1 - rates)), np.log1p(-rates)], axis=1)
    return np.asarray(by_read @ (counts * (MOST_READS / np.maximum(counts[1], MOST_READS))))


def normalised(chances: Singles) -> Singles:
    """In place, along the first axis."""
    chances *= 1 / chances.sum(axis=0)
    return chances


def softmax(logs: Singles) -> Singles:
    """Along the first axis."""
    shifted = logs - logs.max(axis=0)
    np.maximum(shifted, _LEAST_LOG, out=shifted)
    return normalised(np.exp(shifted, out=shifted))


@dataclass(frozen=True)
class Expected:
    chances: Singles  # [level, site], from the other units
    counts: Singles  # [methylated or total, site]: the reads that the model goes by


def decode_block(model: RegionalModel, sites: Sites) -> Decoded:
    """As a chain of its own."""
    keyed = KeyedSteps.of(*model.keys(ChainBlock(sites)))
    return Decoded(sites, keyed.row_keys, keyed.steps.rows, keyed.tables(model).decode(keyed.steps)[0])


class Expectations:
    """Of one decoded block."""

    def __init__(self, model: RegionalModel, decoded: Decoded) -> None:
        self._model, self._decoded = model, decoded
        logs = model.log_emissions(decoded.row_keys)
        self._inverses = np.exp((logs.max(axis=1, keepdims=True) - logs).clip(max=-_LEAST_LOG)).astype(np.float32)
        self._contexts, methylated, total = unpack(decoded.row_keys)
        self._counts = np.array([methylated.ravel(), total.ravel()], np.float32)  # [2, key and strand]
        self._weights = (_COARSENED @ model.weights).astype(np.float32)

    def of_class(self, context_class: int, units: Units) -> Expected:
        sites = self._decoded.sites
        rows = np.flatnonzero(sites.context_class == context_class)
        first_rows = rows[units.first][units.of_site]
        keys, is_minus = self._decoded.rows[first_rows], sites.strand[rows] == MINUS
        # Dividing by the unit's own emission leaves what the rest of the chain says of its type.
        types = self._decoded.posterior.take(first_rows, axis=0) * self._inverses.take(keys, axis=0)
        if self._model.has_patches:
            minus, plus = types[:, fine.MINUS_PATCH].copy(), types[:, fine.PLUS_PATCH].copy()
            types[:, fine.MINUS_PATCH] = np.where(is_minus, plus, minus)
            types[:, fine.PLUS_PATCH] = np.where(is_minus, minus, plus)
        contexts, chances = self._contexts[keys], np.empty((len(rows), len(LEVELS)), np.float32)
        for context in np.flatnonzero(np.bincount(contexts)):
            chosen = np.flatnonzero(contexts == context)
            chances[chosen] = types.take(chosen, axis=0) @ self._weights[context].T
        by_level = normalised(np.ascontiguousarray(chances.T)) + TINY
        return Expected(by_level, self._counts.take(2 * keys + is_minus, axis=1))
