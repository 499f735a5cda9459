"""Which samples are compared, and the weighted least squares that compares them at each place."""

import random
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from methstream.hmm.model import Floats

_SHUFFLES = 400
_TINY = 1e-9

Labels = NDArray[np.bool_]


@dataclass(frozen=True)
class Design:
    in_b: Labels
    stratum: NDArray[np.intp]  # a pair or batch, from 0; samples are compared only within one

    @cached_property
    def strata(self) -> list[NDArray[np.intp]]:
        return [np.flatnonzero(self.stratum == number) for number in np.unique(self.stratum)]

    @property
    def freedom(self) -> int:
        """The residual degrees, where every sample has reads."""
        return len(self.in_b) - len(self.strata) - 1

    @property
    def has_replicates(self) -> bool:
        return self.freedom > 0

    def centred(self, values: Floats, weight: Floats) -> Floats:
        """[sample, place] less the weighted mean of each stratum."""
        result = np.empty(weight.shape)
        for members in self.strata if len(self.strata) > 1 else [slice(None)]:
            mean = (weight[members] * values[members]).sum(axis=0) / (weight[members].sum(axis=0) + _TINY)
            result[members] = values[members] - mean
        return result

    def decoys(self, most: int) -> list[Labels]:
        """Other ways to label the samples within their strata: those least like the true one."""
        shuffler, ones = random.Random(0), np.ones((len(self.in_b), 1))
        true = self.centred(self.in_b[:, None] * ones, ones)
        found: dict[bytes, tuple[float, Labels]] = {}
        for _ in range(_SHUFFLES):
            labels = self.in_b.copy()
            for members in self.strata:
                labels[members] = labels[sorted(members, key=lambda _: shuffler.random())]
            likeness = round(abs(float(true[labels].sum() / true[self.in_b].sum())), 6)
            if likeness < 1:
                found.setdefault((labels ^ labels[0]).tobytes(), (likeness, labels))
        least = min((likeness for likeness, _ in found.values()), default=0)
        return [labels for likeness, labels in found.values() if likeness == least][:most]


@dataclass(frozen=True)
class Contrast:
    """One labelling's difference at each place, and what the samples have left over."""

    difference: Floats
    information: Floats  # 1 / its variance
    squares: Floats  # the weighted sum of the squared residuals
    freedom: Floats  # their degrees of freedom


class Regression:
    """The departures, [sample, place], on the strata and the groups."""

    def __init__(self, design: Design, departure: Floats, weight: Floats) -> None:
        self._design, self._departure, self._weight = design, departure, weight
        self._group = design.centred(design.in_b[:, None].astype(np.float64), weight)
        centred = design.centred(departure, weight)
        information = (weight * self._group**2).sum(axis=0)
        difference = (weight * self._group * centred).sum(axis=0) / (information + _TINY)
        self.residual = centred - difference * self._group
        covered = weight > 0
        fitted = sum(covered[members].any(axis=0).astype(np.float64) for members in design.strata) + 1
        freedom = np.maximum(covered.sum(axis=0) - fitted, 0)
        self.groups = Contrast(difference, information, (weight * self.residual**2).sum(axis=0), freedom)

    def leverage(self) -> Floats:
        """The share of each sample's variance that the fit takes up."""
        share = self._weight * self._group**2 / (self.groups.information + _TINY)
        for members in self._design.strata:
            share[members] += self._weight[members] / (self._weight[members].sum(axis=0) + _TINY)
        return share

    def decoy(self, labels: Labels) -> Contrast:
        """The true groups stay in the model, so that no true difference shows in a decoy."""
        weight, groups = self._weight, self.groups
        label = self._design.centred(labels[:, None].astype(np.float64), weight)
        weighted = weight * label
        shared = (weighted * self._group).sum(axis=0)
        information = np.maximum((weighted * label).sum(axis=0) - shared**2 / (groups.information + _TINY), 0)
        difference = (weighted * self.residual).sum(axis=0) / (information + 1e-6)
        explained = difference**2 * information
        if self._design.freedom == 1:
            # The decoy takes the only residual. Without one of its own, it would find every sample's epialleles.
            own = Regression(replace(self._design, in_b=labels), self._departure, weight).groups.squares
            return Contrast(difference, information, np.minimum(own, np.maximum(explained, 1)), groups.freedom)
        squares = np.maximum(groups.squares - explained, 0)
        # The true contrast would be one of this labelling's residuals. It counts as such, up to an ordinary size.
        squares += np.minimum(groups.difference**2 * groups.information, 1) * (groups.freedom > 0)
        return Contrast(difference, information, squares, groups.freedom)
