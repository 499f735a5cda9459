"""Learn from the sample what the copies of its repeats are like, and how alike they are."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, lib, pointer
from methstream.hmm.chains import evenly_spread
from methstream.hmm.model import Chain, Floats
from methstream.impute.multireads.families import Families, by_type
from methstream.impute.multireads.levels import CLASS_OF, LEVELS, Reads, Singles, SiteModel
from methstream.impute.multireads.relations import ALIKE_AND_LOW, LOW_TYPES, RELATIONS, RELATIONS_BY_KIND
from methstream.impute.multireads.repeats import RepeatFinder
from methstream.impute.multireads.windows import COPIES, Windows, sum_over_repeat
from methstream.impute.regional.levels import IS_METHYLATED
from methstream.impute.regional.model import RegionalModel
from methstream.runtime import Runtime

_SAMPLE_BLOCKS = 64
# With the fewest, the fit's noise makes replicates differ up to a tenth more. The most would slow a small table.
_FEWEST_WINDOWS, _MOST_WINDOWS, _SITES_PER_WINDOW = 8192, 32_768, 200
_LEAST_MULTIREADS = 0.25  # for each unique read of a repeat; with fewer, they are stray reads in unique sequence
_ROUNDS = 12
_DOUBLED_ROUNDS = range(2, _ROUNDS - 1)  # EM is slow to narrow a type's levels, so these step twice as far
_INNER_TYPES = 0.2  # the part of the types' chances that is fitted to all windows, since edges may lack some types

# The start is also a prior, which is worth so many sites, windows or steps.
_PRIOR_SITES, _PRIOR_TYPE_WINDOWS, _PRIOR_KIND_WINDOWS, _PRIOR_STEPS = 10, 20, 40, 100
# For CG, CHG and CHH: the share of sites that are methylated at all, and their median level.
_START_TYPES = (
    ((0.02, 0.6), (0.01, 0.2), (0.01, 0.08)),  # low: unmethylated
    ((0.3, 0.7), (0.15, 0.3), (0.1, 0.1)),  # low: patchy
    ((0.95, 0.45), (0.8, 0.25), (0.3, 0.06)),  # low: in some cells or on one allele
    ((0.97, 0.9), (0.03, 0.2), (0.02, 0.05)),  # high: in CG alone
    ((0.95, 0.6), (0.8, 0.35), (0.35, 0.07)),  # high: three densities in every context
    ((0.97, 0.9), (0.9, 0.6), (0.7, 0.15)),
    ((0.99, 0.93), (0.97, 0.75), (0.85, 0.25)),
)
# Copies that are all half methylated should be taken for high, unless the sample has higher ones too.
_START_TYPE_ODDS = np.array([1, 1, 0.3, 1, 1, 1, 1])
_START_SPREAD = 1.1  # of the logits of methylated sites
# The start holds in full for a class if unique reads show this share of its sites methylated.
_SURELY_PRESENT, _LEAST_PRESENCE = 0.02, 0.02
_START_KINDS = np.array([0.04, 0.1, 0.2, 0.1, 0.06, 0.19, 0.29, 0.02])
_START_CHANGES = np.array([0.003, 0.03])


class _Seen(NamedTuple):
    """The expected counts in some windows."""

    levels: Floats  # [context, type, level]
    states: Floats  # [low or high, share, pair]
    edge_states: Floats  # the same for each size of family
    changes: Floats  # of the relation, inside a repeat and at an edge
    steps: Floats  # likewise


def fit_families(chain: Chain, regional: RegionalModel, finder: RepeatFinder, runtime: Runtime) -> Families:
    families = start = _start(regional)
    sample = _sample(chain, finder, runtime)
    # More windows are to steady the fit, and not to weaken the prior.
    discount = _FEWEST_WINDOWS / max(sum(map(len, sample)), _FEWEST_WINDOWS)
    for number in range(_ROUNDS if sample else 0):
        by_block = runtime.map(partial(_seen_in, families), sample)
        seen = _Seen(*(discount * np.sum(counts, axis=0, dtype=float) for counts in zip(*by_block, strict=True)))
        weights = _normalised(seen.levels + _PRIOR_SITES * start.sites.weights)
        if number in _DOUBLED_ROUNDS:
            weights = _normalised(weights**2 / families.sites.weights)
        # Further in, half-methylated copies look like a mixture of low and high ones. Those many windows would only
        # count the fit's own guess again.
        at_edges, anywhere = _fitted_types(seen.edge_states.sum(axis=0), start), _fitted_types(seen.states, start)
        types = (1 - _INNER_TYPES) * at_edges + _INNER_TYPES * anywhere
        kinds = _normalised(_seen_kinds(families, seen.edge_states) + _PRIOR_KIND_WINDOWS * start.kinds)
        changes = (seen.changes + _PRIOR_STEPS * _START_CHANGES) / (seen.steps + _PRIOR_STEPS)
        families = Families(SiteModel(start.sites.reads, weights), types, kinds, changes)
    return families


def _seen_in(families: Families, windows: Windows) -> _Seen:
    changed = np.empty(len(windows), np.float32)
    posterior = families.decode(windows, changed)
    edge_states = [posterior[windows.is_edge & (windows.sizes == size)].sum(axis=0) for size in range(len(COPIES))]
    goes_on = np.isfinite(windows.steps)
    by_edge = (np.bincount(windows.is_edge[goes_on], values[goes_on], 2) for values in (changed, windows.steps))
    changes, steps = np.array([*by_edge], float)
    levels = _seen_levels(families.sites, windows, posterior)
    return _Seen(levels, posterior.sum(axis=0), np.array(edge_states), changes, steps)


def _start(regional: RegionalModel) -> Families:
    """A mutant or a mammal starts with little of the methylation that its unique reads lack."""
    in_genome = regional.class_weights @ regional.switching.shares @ IS_METHYLATED
    by_class = np.clip(in_genome / _SURELY_PRESENT, _LEAST_PRESENCE, 1)
    presence = by_class[list(regional.classes)].max(initial=_LEAST_PRESENCE)
    sites = SiteModel(Reads(regional), _start_weights(np.minimum(by_class / presence, 1)))
    types, kinds = presence * _START_TYPE_ODDS, presence * _START_KINDS
    types[0] = 1
    kinds[ALIKE_AND_LOW] += 1 - presence
    return Families(sites, _among_low_and_high(types), kinds, _START_CHANGES)


def _start_weights(presence: Floats) -> Floats:
    """[context, type, level], from the part of the usual methylation that each class has."""
    methylated, medians = np.array(_START_TYPES).T[:, CLASS_OF, :, None]
    methylated = methylated * presence[CLASS_OF, None, None]
    logits = _logit(LEVELS[1:])
    bell = np.exp(-0.5 * ((logits - _logit(medians)) / _START_SPREAD) ** 2) * np.gradient(logits)
    return np.concatenate([1 - methylated, methylated * _normalised(bell)], axis=-1)


def _seen_levels(sites: SiteModel, windows: Windows, posterior: Singles) -> Floats:
    """[context, type, level]. Each copy is counted at its own place, so the others need not be."""
    seen = np.zeros((len(CLASS_OF), *RELATIONS, lib.MS_FAMILY_PAIRS, len(LEVELS)), np.float32)
    model = [sites.reads.reading], [sites.fields]
    check(lib.ms_family_count([windows.as_fields()], *model, pointer(posterior), pointer(seen)))
    return np.moveaxis(by_type(np.moveaxis(seen, -1, 0)), 0, -1)


def _fitted_types(states: Floats, start: Families) -> Floats:
    return _among_low_and_high(by_type(states) + _PRIOR_TYPE_WINDOWS * start.types)


def _seen_kinds(families: Families, by_size: Floats) -> Floats:
    relations = by_size.sum(axis=-1).reshape(len(COPIES), -1)
    seen: Floats = families.kinds * np.einsum("sr,skr->k", relations / families.relations, RELATIONS_BY_KIND)
    return seen


def _logit(levels: Floats) -> Floats:
    return np.log(levels / (1 - levels))


def _normalised(counts: Floats) -> Floats:
    chances: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return chances


def _among_low_and_high(counts: Floats) -> Floats:
    return np.concatenate([_normalised(counts[:LOW_TYPES]), _normalised(counts[LOW_TYPES:])])


def _sample(chain: Chain, finder: RepeatFinder, runtime: Runtime) -> list[Windows]:
    """The first windows of repeats, in evenly spread blocks. Only those that unique reads enter can test a fit."""
    blocks = evenly_spread(_SAMPLE_BLOCKS, len(chain))
    wanted = min(max(chain.site_count // _SITES_PER_WINDOW, _FEWEST_WINDOWS), _MOST_WINDOWS)

    def first_windows(index: int) -> Windows:
        windows = finder.windows(chain.read(index).sites)
        in_family = windows.multiread_calls >= _LEAST_MULTIREADS * windows.unique_calls
        return windows.only(np.flatnonzero(in_family & _is_entered(windows))[: wanted // len(blocks)])

    return list(filter(len, runtime.map(first_windows, blocks)))


def _is_entered(windows: Windows) -> NDArray[np.bool_]:
    """Whether some site of the window's repeat has both unique reads and multireads."""
    sites = windows.sites
    assert sites.multireads
    with_both = np.flatnonzero((sites.total > 0) & (sites.multireads.total > 0))
    in_window = with_both.searchsorted(windows.ends) - with_both.searchsorted(windows.starts)
    return sum_over_repeat(in_window, windows.steps) > 0
