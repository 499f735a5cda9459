"""Call a table that has multireads: once without them, once with those that speak for each site, and blend the two."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from methstream.core import check, lib, pointer
from methstream.hmm.model import Chain
from methstream.impute.method import Labelled, Method
from methstream.impute.multireads.families import Families
from methstream.impute.multireads.fit import fit_families
from methstream.impute.multireads.likelihoods import Likelihoods
from methstream.impute.multireads.windows import Windows
from methstream.impute.outcome import Outcome
from methstream.impute.regional.method import RegionalMethod
from methstream.runtime import Runtime
from methstream.sites import Sites


def using_multireads(method: Method, chain: Chain, outcome: Outcome, runtime: Runtime) -> "Method | WithMultireads":
    """What calls a chain that has multireads."""
    if not isinstance(method, RegionalMethod):
        outcome.warnings.append(f"the {outcome.method} method ignores the multiread columns; only regional uses them")
        return method
    outcome.multiread_sites = 0
    return WithMultireads(method, fit_families(chain, Likelihoods(method.model), outcome.bin_size, runtime), outcome)


@dataclass(frozen=True)
class WithMultireads:
    """It calls as a `Method` does. The counts and the log-likelihoods stay those of the unique reads."""

    regional: RegionalMethod
    families: Families
    outcome: Outcome

    def call(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Sites]:
        unique = self.regional.call(chain, runtime, log_likelihoods)
        pooled = self.regional.call(self._pooled(chain, runtime), runtime, [])
        return map(self._blended, unique, pooled)

    def call_regions(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Labelled]:
        unique = self.regional.call(chain, runtime, log_likelihoods)
        pooled = self.regional.call_regions(self._pooled(chain, runtime), runtime, [])
        for sites, (with_multireads, names, types) in zip(unique, pooled, strict=True):
            yield self._blended(sites, with_multireads), names, types

    def _pooled(self, whole: Chain, runtime: Runtime) -> Chain:
        """The counts include the weighed multireads, which the blocks also carry apart."""

        def read(index: int, most: int | None) -> Sites:
            sites = whole.read(index, most).sites
            windows = Windows.of(sites, self.outcome.bin_size)
            added = self.families.weigh(windows, self.families.posterior(windows, self.families.emissions(windows)))
            methylated, total = sites.methylated + added.methylated, sites.total + added.total
            return replace(sites, methylated=methylated, total=total, multireads=added)

        return Chain(runtime.map(lambda index: whole.read(index).sites, range(len(whole))), read)

    def _blended(self, unique: Sites, pooled: Sites) -> Sites:
        """It writes over the calls of `unique`."""
        windows = Windows.of(unique, self.outcome.bin_size)
        weights, silent_calls = self.families.unique_weights(windows), self.families.likelihoods.silent_calls
        check(lib.ms_family_blend([windows.as_fields()], pointer(weights), pooled.as_struct(), pointer(silent_calls)))
        self.outcome.multiread_sites = (self.outcome.multiread_sites or 0) + int((windows.ends - windows.starts).sum())
        return unique
