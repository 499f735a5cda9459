"""Learn from the sample what the copies of its repeats are like, and how alike they are."""

from functools import partial
from typing import NamedTuple

import numpy as np

from methstream.core import check, lib, pointer
from methstream.hmm.chains import evenly_spread
from methstream.hmm.model import Chain, Floats
from methstream.impute.multireads.families import Families, among_low_and_high, by_type, normalised
from methstream.impute.multireads.levels import CLASS_OF, LEVELS, Singles, SiteModel
from methstream.impute.multireads.relations import RELATIONS, RELATIONS_BY_KIND
from methstream.impute.multireads.repeats import RepeatFinder
from methstream.impute.multireads.start import start_from
from methstream.impute.multireads.windows import COPIES, Windows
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


class _Seen(NamedTuple):
    """The expected counts in some windows."""

    levels: Floats  # [context, type, level]
    states: Floats  # [low or high, share, pair]
    edge_states: Floats  # the same for each size of family
    changes: Floats  # of the relation, inside a repeat and at an edge
    steps: Floats  # likewise


def fit_families(chain: Chain, regional: RegionalModel, finder: RepeatFinder, runtime: Runtime) -> Families:
    sample = _sample(chain, finder, runtime)
    families = start = start_from(regional, [windows.sites for windows in sample])
    # More windows are to steady the fit, and not to weaken the prior.
    discount = _FEWEST_WINDOWS / max(sum(map(len, sample)), _FEWEST_WINDOWS)
    for number in range(_ROUNDS if sample else 0):
        by_block = runtime.map(partial(_seen_in, families), sample)
        seen = _Seen(*(discount * np.sum(counts, axis=0, dtype=float) for counts in zip(*by_block, strict=True)))
        weights = normalised(seen.levels + _PRIOR_SITES * start.sites.weights)
        if number in _DOUBLED_ROUNDS:
            weights = normalised(weights**2 / families.sites.weights)
        # Further in, half-methylated copies look like a mixture of low and high ones. Those many windows would only
        # count the fit's own guess again.
        at_edges, anywhere = _fitted_types(seen.edge_states.sum(axis=0), start), _fitted_types(seen.states, start)
        types = (1 - _INNER_TYPES) * at_edges + _INNER_TYPES * anywhere
        kinds = normalised(_seen_kinds(families, seen.edge_states) + _PRIOR_KIND_WINDOWS * start.kinds)
        changes = (seen.changes + _PRIOR_STEPS * start.changes) / (seen.steps + _PRIOR_STEPS)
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


def _seen_levels(sites: SiteModel, windows: Windows, posterior: Singles) -> Floats:
    """[context, type, level]. Each copy is counted at its own place, so the others need not be."""
    seen = np.zeros((len(CLASS_OF), *RELATIONS, lib.MS_FAMILY_PAIRS, len(LEVELS)), np.float32)
    model = [sites.reads.reading], [sites.fields]
    check(lib.ms_family_count([windows.as_fields()], *model, pointer(posterior), pointer(seen)))
    return np.moveaxis(by_type(np.moveaxis(seen, -1, 0)), 0, -1)


def _fitted_types(states: Floats, start: Families) -> Floats:
    return among_low_and_high(by_type(states) + _PRIOR_TYPE_WINDOWS * start.types)


def _seen_kinds(families: Families, by_size: Floats) -> Floats:
    relations = by_size.sum(axis=-1).reshape(len(COPIES), -1)
    seen: Floats = families.kinds * np.einsum("sr,skr->k", relations / families.relations, RELATIONS_BY_KIND)
    return seen


def _sample(chain: Chain, finder: RepeatFinder, runtime: Runtime) -> list[Windows]:
    """The first windows of repeats, in evenly spread blocks. Only those that unique reads enter can test a fit."""
    blocks = evenly_spread(_SAMPLE_BLOCKS, len(chain))
    wanted = min(max(chain.site_count // _SITES_PER_WINDOW, _FEWEST_WINDOWS), _MOST_WINDOWS)

    def first_windows(index: int) -> Windows:
        windows = finder.windows(chain.read(index).sites)
        in_family = windows.multiread_calls >= _LEAST_MULTIREADS * windows.unique_calls
        is_usable = in_family & ~windows.is_too_deep & (windows.sites_with_both() > 0)
        return windows.only(np.flatnonzero(is_usable)[: wanted // len(blocks)])

    return list(filter(len, runtime.map(first_windows, blocks)))
