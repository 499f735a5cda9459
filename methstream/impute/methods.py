"""The hidden Markov methods behind one face: fit a chain, and call its sites."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, starmap
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.hmm import em, passes
from methstream.hmm.chains import SubChain
from methstream.hmm.model import Chain, Decoded
from methstream.impute.decay import fit_decays
from methstream.impute.groups import GROUPS, ContextGroups, no_group
from methstream.impute.methimpute import MethimputeModel
from methstream.impute.options import ImputeOptions
from methstream.impute.regional import RegionalModel, fit_regional
from methstream.runtime import Runtime
from methstream.sites import Calls, Sites

WHOLE_CHAIN = "all"


@dataclass(frozen=True)
class Method:
    name: str
    model: MethimputeModel | RegionalModel

    @property
    def groups(self) -> ContextGroups:
        return self.model.groups if isinstance(self.model, MethimputeModel) else GROUPS["three"]

    @property
    def state_names(self) -> tuple[str, ...]:
        return self.model.state_names if isinstance(self.model, MethimputeModel) else tuple(self.model.region_names)

    def chains(self, whole: Chain, runtime: Runtime) -> dict[str, Chain]:
        """The chains that the model runs along, by name."""
        if self.name != "separate":
            return {WHOLE_CHAIN: whole}
        return {self.groups.names[group]: chain for group, chain in self._by_group(whole, runtime).items()}

    def call(self, whole: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Sites]:
        if self.name != "separate":
            return passes.decode(self.model, whole, runtime, self.called, log_likelihoods)

        def parts(group: int, chain: SubChain) -> Iterator[tuple[int, int, Calls]]:
            calls = passes.decode(self.model, chain, runtime, self.model.calls, log_likelihoods)
            return ((source, group, part) for source, part in zip(chain.sources, calls, strict=True))

        def interleaved(block_parts: list[tuple[int, int, Calls]]) -> Sites:
            sites = whole.read(block_parts[0][0]).sites
            calls, group_of_site = Calls.empty(len(sites)), self.groups.of(sites)
            for _, group, part in block_parts:
                rows = np.flatnonzero(group_of_site == group)
                for name, column in calls.columns().items():
                    column[rows] = getattr(part, name)
            return replace(sites, calls=calls)

        in_order = heapq.merge(*starmap(parts, self._by_group(whole, runtime).items()))
        return runtime.map(interleaved, (list(found) for _, found in groupby(in_order, itemgetter(0))))

    def called(self, decoded: Decoded) -> Sites:
        return replace(decoded.sites, calls=self.model.calls(decoded))

    def _by_group(self, whole: Chain, runtime: Runtime) -> dict[int, SubChain]:
        chains = [SubChain(whole, partial(_in_group, self.groups, group), runtime) for group in range(len(self.groups))]
        if sum(chain.site_count for chain in chains) < whole.site_count:
            raise no_group()
        return {group: chain for group, chain in enumerate(chains) if chain.site_count}


def fit_method(chain: Chain, options: ImputeOptions, runtime: Runtime) -> tuple[Method, dict[str, em.Fit[object]]]:
    """The method, and the fit on each of its chains."""
    name = options.method_to_fit
    if name == "regional":
        fit = fit_regional(chain, options.stop_rule, runtime)
        return Method(name, fit.model), {WHOLE_CHAIN: fit}
    if options.decay is None:
        decays = fit_decays(chain, options.contexts, runtime, separate=name == "separate")
    else:
        decays = np.full((len(GROUPS[options.contexts]),) * 2, options.decay / options.bin_size)
    model = MethimputeModel.starting(options.contexts, options.states, options.update, decays)
    fits: dict[str, em.Fit[object]] = {}
    # Separate chains share no parameter, so each fit leaves the work of the others as it is.
    for label, part in Method(name, model).chains(chain, runtime).items():
        if part.covered_count:
            fits[label] = result = em.fit(model, part, options.stop_rule, runtime)
            model = result.model
    return Method(name, model), fits


def method_from_json(name: str, parameters: dict[str, Any]) -> Method:
    classes: dict[str, Callable[[dict[str, Any]], MethimputeModel | RegionalModel]] = {
        "regional": RegionalModel.from_json,
        "joint": MethimputeModel.from_json,
        "separate": MethimputeModel.from_json,
    }
    return Method(name, classes[name](parameters))


def _in_group(groups: ContextGroups, group: int, sites: Sites) -> NDArray[np.bool_]:
    return groups.of(sites) == group
