"""METHimpute with a chain for each context."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, starmap
from operator import itemgetter

import numpy as np

from methstream.hmm import passes
from methstream.hmm.chains import sub_chain
from methstream.hmm.model import Chain
from methstream.impute.groups import no_group
from methstream.impute.joint import JointMethod
from methstream.runtime import Runtime
from methstream.sites import Calls, Sites


class SeparateMethod(JointMethod):
    has_separate_chains = True

    def chains(self, whole: Chain, runtime: Runtime) -> dict[str, Chain]:
        def chain_of(group: int) -> Chain:
            return sub_chain(whole, lambda sites: self.model.groups.of(sites) == group, runtime)

        chains = list(map(chain_of, range(len(self.model.groups))))
        if sum(chain.site_count for chain in chains) < whole.site_count:
            raise no_group()
        return {name: chain for name, chain in zip(self.model.groups.names, chains, strict=True) if chain.site_count}

    def call(self, chain: Chain, runtime: Runtime, log_likelihoods: list[float]) -> Iterator[Sites]:
        def parts(name: str, own: Chain) -> Iterator[tuple[int, int, Calls]]:
            group = self.model.groups.names.index(name)
            calls = passes.decode(self.model, own, runtime, self.model.calls, log_likelihoods)
            return ((block, group, part) for block, part in zip(own.sources, calls, strict=True))

        def interleaved(block_parts: list[tuple[int, int, Calls]]) -> Sites:
            sites = chain.read(block_parts[0][0]).sites
            calls, group_of_site = Calls.empty(len(sites)), self.model.groups.of(sites)
            for _, group, part in block_parts:
                rows = np.flatnonzero(group_of_site == group)
                for name, column in calls.columns().items():
                    column[rows] = getattr(part, name)
            return replace(sites, calls=calls)

        in_order = heapq.merge(*starmap(parts, self.chains(chain, runtime).items()))
        return runtime.map(interleaved, (list(found) for _, found in groupby(in_order, itemgetter(0))))
