"""Call a table that has multireads: first from its unique reads, and then in its repeats from the families too."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.core import check, lib, pointer
from methstream.hmm.model import Chain
from methstream.impute.method import Labelled, Method
from methstream.impute.multireads.deletions import deleted_repeats
from methstream.impute.multireads.families import Families, by_type
from methstream.impute.multireads.fit import fit_families
from methstream.impute.multireads.levels import CLASS_OF, LEVELS, Singles, singles
from methstream.impute.multireads.relations import IS_IN_MINORITY
from methstream.impute.multireads.repeats import RepeatFinder
from methstream.impute.multireads.reported_levels import reported_levels
from methstream.impute.multireads.windows import Windows
from methstream.impute.outcome import Outcome
from methstream.impute.regional import levels as regional_levels
from methstream.impute.regional.calling import intermediate_bounds
from methstream.impute.regional.gaps import doubt_in_gaps
from methstream.impute.regional.method import RegionalMethod
from methstream.runtime import Runtime
from methstream.sites import Sites

# Only the regional model sees a repeat's flanks. They say as much as multireads with this many calls in all.
_TELLING_CALLS = 50
_BLOCKS_BETWEEN_TRIMS = 64  # the arrays of windows differ in size from block to block, and leave holes in the heap


def using_multireads(method: Method, chain: Chain, outcome: Outcome, runtime: Runtime) -> "Method | WithMultireads":
    """What calls a chain that has multireads."""
    if not isinstance(method, RegionalMethod):
        outcome.warnings.append(f"the {outcome.method} method ignores the multiread columns; only regional uses them")
        return method
    outcome.multiread_sites = 0
    finder = RepeatFinder.of(chain, outcome.bin_size)
    return WithMultireads(method, finder, fit_families(chain, method.model, finder, runtime), outcome)


@dataclass(frozen=True)
class WithMultireads:
    """It calls as a `Method` does. The counts and the log-likelihoods stay those of the unique reads."""

    regional: RegionalMethod
    finder: RepeatFinder
    families: Families
    outcome: Outcome

    def call(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Sites]:
        blocks = self.regional.call_then(lambda sites: self._call_repeats(sites)[0], chain, runtime, log_likelihoods)
        for number, windows in enumerate(blocks):
            if number % _BLOCKS_BETWEEN_TRIMS == 0:
                lib.ms_trim_heap()
            self._count(windows)
            yield windows.sites

    def call_regions(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Labelled]:
        """Beyond the reach of unique reads, a copy gets the regional type that is most like its own."""
        for sites, names, types in self.regional.call_regions(chain, runtime, log_likelihoods):
            windows, posterior = self._call_repeats(sites)
            self._count(windows)
            nearest = self._nearest_regional_types[by_type(posterior).argmax(axis=1)]
            lengths = windows.ends - windows.starts
            is_inner = np.repeat(~windows.is_edge & (windows.multiread_calls > _TELLING_CALLS), lengths)
            types[windows.rows()[is_inner]] = np.repeat(nearest, lengths)[is_inner]
            yield sites, names, types

    def _call_repeats(self, sites: Sites) -> tuple[Windows, Singles]:
        """It writes over the calls of `sites`, and returns the posterior of its windows."""
        windows = self.finder.windows(sites)
        posterior = self.families.decode(windows)
        model = [self.families.sites.reads.reading], [self.families.sites.fields]
        tables = posterior, self.families.sites.shallow, self._outcomes, _least_unique(windows, posterior)
        check(lib.ms_family_call([windows.as_fields()], *model, *map(pointer, tables)))
        doubt_in_gaps(deleted_repeats(windows, self.finder), sites, self.regional.model.allowances)
        return windows, posterior

    def _count(self, windows: Windows) -> None:
        in_repeats = windows.ends - windows.starts
        self.outcome.multiread_sites = (self.outcome.multiread_sites or 0) + int(in_repeats.sum())

    @cached_property
    def _outcomes(self) -> Singles:
        """Those of ms_family_call."""
        bounds = np.full((2, len(CLASS_NAMES)), regional_levels.LEAST_METHYLATED)
        if self.regional.has_intermediate:
            bounds = intermediate_bounds(self.regional.model)
        lower, upper = bounds[:, CLASS_OF, None]
        rates = self.families.sites.reads.rates(reported_levels(self.regional.model))
        return singles(np.stack([rates, upper <= LEVELS, lower > LEVELS], axis=1))

    @cached_property
    def _nearest_regional_types(self) -> NDArray[np.intp]:
        """[type of a copy]."""
        model, classes = self.regional.model, list(self.regional.model.classes)
        means = self.families.sites.weights[classes] @ LEVELS
        distances = np.square(means[:, :, None] - model.mean_levels[classes, None]).sum(axis=0)
        if model.has_patches:
            distances[:, [regional_levels.MINUS_PATCH, regional_levels.PLUS_PATCH]] = np.inf
        return np.asarray(distances.argmin(axis=1))


def _least_unique(windows: Windows, posterior: Singles) -> Singles:
    """That of ms_family_call. Reads that are too deep say nothing of a copy unlike them, such as a plastid's insert."""
    parts = _TELLING_CALLS / (_TELLING_CALLS + windows.multiread_calls)
    unlike_most = posterior[windows.is_too_deep][:, IS_IN_MINORITY].sum(axis=(1, 2))
    parts[windows.is_too_deep] += (1 - parts[windows.is_too_deep]) * unlike_most.clip(max=1)
    return singles(parts)
