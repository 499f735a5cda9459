"""The C loops of the family model, beside plain Python."""

import numpy as np
import pytest

from methstream.contexts import TRINUCLEOTIDES
from methstream.core import lib, pointer
from methstream.sites import Calls, Contigs, Multireads, Sites

SIZES, CONTEXTS, COUNTS, RELATIONS, PAIRS, MEANS, LEVELS = 4, 5, 528, 12, 12, 16, 12
IS_HIGH = np.repeat([0, 1], 6)
FAMILY = np.array([0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 6])
COPY = np.array([0, 0, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7])
ROWS, CG = 120, TRINUCLEOTIDES.index("CGA")


def singles(values):
    return np.array(values, np.float32)


class Case:
    """Random sites in random windows."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        totals = (rng.choice([0, 1, 4, 20, 90], ROWS).astype(np.uint32) for _ in range(2))
        unique, multi = ((rng.integers(total + 1).astype(np.uint32), total) for total in totals)
        context = np.where(rng.random(ROWS) < 0.5, CG, rng.integers(len(TRINUCLEOTIDES), size=ROWS)).astype(np.uint8)
        place = (
            np.zeros(ROWS, np.int32),
            np.cumsum(rng.integers(1, 3, ROWS)),
            rng.integers(2, size=ROWS, dtype=np.uint8),
        )
        meth = singles(rng.random(ROWS))
        calls = Calls(np.maximum(meth, 1 - meth), meth, 1 - meth, np.zeros(ROWS, np.uint8), singles(rng.random(ROWS)))
        multireads = Multireads(*multi, np.zeros(ROWS, np.float32))
        self.sites = Sites(Contigs(["c"]), *place, context, *unique, calls, multireads=multireads)
        cuts = np.sort(rng.integers(ROWS + 1, size=11))
        self.starts, self.ends, self.sizes = (
            cuts[:-1].copy(),
            cuts[1:].copy(),
            rng.integers(SIZES, size=10, dtype=np.uint8),
        )
        self.contexts = rng.integers(CONTEXTS, size=256, dtype=np.uint8)
        self.partner_gaps = (np.arange(256) == CG).astype(np.uint8)

    def arguments(self):
        columns = map(pointer, (self.starts, self.ends, self.sizes))
        return [[self.sites.as_struct(), 10, *columns]], [[pointer(self.contexts), pointer(self.partner_gaps)]]

    def units(self, window):
        """The rows, the context, and the numbers of the unique reads' and the multireads' counts."""
        sites, row, end = self.sites, self.starts[window], self.ends[window]
        while row < end:
            rows = [row]
            is_plus_cg = sites.context[row] == CG and sites.strand[row] == 0
            if is_plus_cg and row + 1 < end and sites.strand[row + 1] and np.diff(sites.position)[row] == 1:
                rows.append(row + 1)
            own, family = (number(r.methylated[rows].sum(), r.total[rows].sum()) for r in (sites, sites.multireads))
            yield rows, self.contexts[sites.context[row]], own, family
            row += len(rows)


def number(methylated, total):
    if total > 31:
        methylated, total = int(methylated * 31 / total + 0.5), 31
    return int(total * (total + 1) // 2 + methylated)


@pytest.mark.parametrize("seed", range(3))
def test_emissions(seed):
    case = Case(seed)
    own = singles(-case.rng.random((CONTEXTS, COUNTS, 2, PAIRS)) * 5)
    family = singles(-case.rng.random((SIZES, CONTEXTS, COUNTS, 7, PAIRS)) * 5)
    emissions = np.empty((10, RELATIONS, PAIRS), np.float32)
    assert lib.ms_family_emissions(*case.arguments(), pointer(own), pointer(family), pointer(emissions)) == 0
    for window, size in enumerate(case.sizes):
        wanted = np.zeros((RELATIONS, PAIRS))
        for _, context, own_counts, family_counts in case.units(window):
            wanted += own[context, own_counts, IS_HIGH] + family[size, context, family_counts, FAMILY]
        assert np.log(emissions[window]) == pytest.approx(np.maximum(wanted - wanted.max(), -25), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_counts_and_calls(seed):
    case = Case(seed)
    rng, sites = case.rng, case.sites
    joint = singles(rng.random((SIZES, CONTEXTS, RELATIONS * PAIRS, MEANS, LEVELS)) ** 4)
    own, family = (singles(rng.random((COUNTS, width)) ** 4) for width in (LEVELS, MEANS))
    posterior = singles(rng.dirichlet(np.full(RELATIONS * PAIRS, 0.1), 10))
    outcomes = singles(rng.random((CONTEXTS, 3, LEVELS)) * [[1], [0.7], [0.7]])
    least_unique = singles(rng.random(10))
    columns = sites.calls.level, sites.calls.posterior_meth, sites.calls.posterior_unmeth
    calls, counted, is_called = np.array(columns, float), np.zeros((CONTEXTS, RELATIONS * PAIRS, LEVELS)), []
    for window in range(10):
        states = np.where(posterior[window] >= 0.0005, posterior[window], 0)
        for rows, context, own_counts, family_counts in case.units(window):
            factors = states, joint[case.sizes[window], context], family[family_counts], own[own_counts]
            chances = np.einsum("s,sml,m,l->sl", *factors)
            chances /= chances.sum()
            counted[context] += chances * (own_counts + family_counts > 0)
            unique, multi = float(sites.total[rows].sum()), float(sites.multireads.total[rows].sum())
            weight = (unique / (unique + min(multi, 12))) ** 2 if unique else 0
            is_called += rows if weight < 1 else []
            weight += (1 - weight) * least_unique[window]
            calls[:, rows] = weight * calls[:, rows] + (1 - weight) * (outcomes[context] @ chances.sum(axis=0))[:, None]

    seen = np.zeros_like(counted, np.float32)
    shallow = singles(np.einsum("nm,zcsml->zcnsl", family[:36], joint).copy())
    arguments = *case.arguments(), [[*map(pointer, (joint, own, family))]], pointer(posterior)
    assert lib.ms_family_count(*arguments, pointer(seen)) == 0
    assert lib.ms_family_call(*arguments, *map(pointer, (shallow, outcomes, least_unique))) == 0
    assert seen == pytest.approx(counted, rel=1e-3, abs=1e-7)
    assert np.array(columns) == pytest.approx(calls, rel=1e-4)
    statuses = np.array([calls[2], 1 - calls[1] - calls[2], calls[1]])[:, is_called]
    assert sites.calls.status[is_called].tolist() == statuses.argmax(axis=0).tolist()
    assert sites.calls.posterior_max[is_called] == pytest.approx(statuses.max(axis=0), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "value"), [("ends", ROWS + 1), ("starts", -1), ("sizes", SIZES), ("contexts", CONTEXTS)]
)
def test_an_index_out_of_bounds_is_refused(name, value):
    case, unread = Case(0), pointer(np.zeros(1, np.float32))
    getattr(case, name)[3] = value
    assert lib.ms_family_emissions(*case.arguments(), unread, unread, unread) == lib.MS_BAD_ARGUMENT
    assert lib.ms_family_count(*case.arguments(), [[unread] * 3], unread, unread) == lib.MS_BAD_ARGUMENT
    assert lib.ms_family_call(*case.arguments(), [[unread] * 3], *[unread] * 4) == lib.MS_BAD_ARGUMENT


def test_the_chain():
    rng, count = np.random.default_rng(8), 20
    emissions, sizes = (
        singles(rng.random((count, RELATIONS * PAIRS)) ** 4),
        rng.integers(SIZES, size=count, dtype=np.uint8),
    )
    pairs, lasts = rng.dirichlet(np.ones(PAIRS)), rng.random(count)
    relations, moves = rng.dirichlet(np.ones(RELATIONS), SIZES), rng.dirichlet(np.ones(4), count)
    moves[::2] = rng.dirichlet(np.ones(2), count // 2) @ np.eye(2, 4)  # outside tandem arrays, and away from edges
    moves[1::4] = rng.dirichlet(np.ones(3), count // 4) @ np.eye(4)[[0, 1, 3]]  # at an edge alone
    chain = [count, pointer(sizes), *(pointer(singles(v)) for v in (emissions, pairs, lasts, relations, moves))]
    posterior, changed = np.empty_like(emissions), np.empty(count, np.float32)
    assert lib.ms_family_decode([chain], pointer(posterior), pointer(changed)) == 0

    steps = np.empty((count, 4, RELATIONS * PAIRS, RELATIONS * PAIRS))
    for window in range(count):
        of_pair = lasts[window] * np.eye(PAIRS) + (1 - lasts[window]) * pairs
        for move, kept in enumerate((np.arange(RELATIONS), np.zeros(RELATIONS), FAMILY, COPY)):
            draws = (kept[:, None] == kept) * relations[sizes[window]]
            draws /= draws.sum(axis=1, keepdims=True)
            steps[window, move] = moves[window, move] * np.kron(draws, of_pair) * emissions[window]
    forward, backward = [np.ones(RELATIONS * PAIRS)], [np.ones(RELATIONS * PAIRS)]
    for step, from_end in zip(steps.sum(axis=1), steps.sum(axis=1)[::-1], strict=True):
        forward.append(forward[-1] @ step)
        backward.insert(0, from_end @ backward[0])
    likelihood = forward[-1].sum()
    assert posterior == pytest.approx(np.array(forward[1:]) * backward[1:] / likelihood, rel=1e-3, abs=1e-9)
    through_change = np.einsum("wa,wab,wb->w", forward[:-1], steps[:, lib.MS_KEEP_NOTHING], backward[1:])
    assert changed == pytest.approx(through_change / likelihood, rel=1e-3)
