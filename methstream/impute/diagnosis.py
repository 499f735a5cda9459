"""A fitted model beside the data, in terms that hold for every method."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from methstream.contexts import NO_STRAND
from methstream.hmm.chains import sample
from methstream.hmm.kernel import KeyedSteps
from methstream.hmm.model import Chain, ChainBlock, Floats
from methstream.impute.method import HmmMethod, MethylationModel
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites

_SAMPLE_SITES = 1 << 18  # enough for a smooth histogram
_DEEPEST = 100  # reads at a site; the histogram grows with its square
_DISTANCES = (0, 10, 100, 1000)  # from adjacent sites to well past the usual decay


@dataclass(frozen=True)
class Emissions:
    """The sites of one context that have `total` reads, by their methylated reads."""

    context: str
    total: int
    observed: Floats  # [methylated reads]
    expected: Floats  # [state, methylated reads]


@dataclass(frozen=True)
class Transitions:
    """From a site to the next, with `distance` bases (or bins) between them."""

    contexts: str  # such as CG-CHH, or "all" for a model that has one matrix for all
    distance: int
    matrix: Floats  # [from, to]


def emissions(method: HmmMethod[MethylationModel], whole: Chain, runtime: Runtime) -> list[Emissions]:
    """On an evenly spread sample, for each context at the depth that holds most of its reads."""
    groups, states = method.model.groups, len(method.model.state_names)
    observed = np.zeros((len(groups), _DEEPEST + 1, _DEEPEST + 1))
    visits = np.zeros((len(groups), _DEEPEST + 1, states))
    for chain in method.chains(whole, runtime).values():
        for block in sample(chain, _SAMPLE_SITES, runtime):
            keyed = KeyedSteps.of(*method.model.keys(block))
            posterior, _ = keyed.tables(method.model).decode(keyed.steps)
            kept = np.flatnonzero(block.sites.total <= _DEEPEST)
            sites = block.sites[kept]
            cells = groups.of(sites), sites.total
            np.add.at(observed, (*cells, sites.methylated), 1)
            np.add.at(visits, cells, posterior[kept, :states])
    found = []
    for group, name in enumerate(groups.names):
        if total := int(np.argmax(observed[group].sum(axis=1) * np.arange(_DEEPEST + 1))):
            expected = visits[group, total, :, None] * method.model.read_distribution(group, total)
            found.append(Emissions(name, total, observed[group, total, : total + 1], expected))
    return found


def transitions(method: HmmMethod[MethylationModel]) -> list[Transitions]:
    found = []
    for (name, pair), distance in product(method.context_pairs().items(), _DISTANCES):
        none, one = np.zeros(2, np.uint32), np.ones(2, np.uint32)
        places = np.zeros(2, np.int32), np.array([1, distance + 2]), np.full(2, NO_STRAND, np.uint8)
        sites = Sites(Contigs([""]), *places, method.model.groups.examples[pair], none, one)
        _, entry_keys = method.model.keys(ChainBlock(sites))
        found.append(Transitions(name, distance, method.model.transitions(entry_keys)[1]))
    return found
