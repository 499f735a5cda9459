"""The search for unconverted molecules against a plain statement of its test."""

from dataclasses import replace
from itertools import groupby
from math import comb, factorial, lgamma, log

import numpy as np
import pytest

from methstream.contexts import CHH, MINUS, NO_STRAND, PLUS
from methstream.hmm.model import ChainBlock
from methstream.impute.regional.unconverted import chh_calls, without_unconverted
from tests.impute.regional.samples import cytosines, in_molecules, in_regions

PRIOR = 0.02


class Oracle:
    def __init__(self, sites):
        self.position, self.strand = sites.position.tolist(), sites.strand.tolist()
        self.methylated, self.total = sites.methylated.tolist(), sites.total.tolist()
        self.is_chh = (sites.context_class == CHH).tolist()

    def drop_all(self):
        """Stretches in which all sites show a C are taken in the order in which they end."""
        stretches = []
        for strand in (PLUS, MINUS):
            rows = [row for row, own in enumerate(self.strand) if own == strand and self.total[row]]
            groups = [list(group) for _, group in groupby(rows, lambda row: self.methylated[row] > 0)]
            ends = [group[0] for group in groups[1:]] + [len(self.total) + strand]
            stretches += zip(ends, groups, strict=True)
        for _, rows in sorted(stretches):
            self.search(rows, 1, 0)

    def search(self, rows, count, layer):
        runs = [[]]
        for row in (row for row in rows if self.total[row]):
            if self.methylated[row] < count or (runs[-1] and self.position[row] - self.position[runs[-1][-1]] > 50):
                runs.append([])
            if self.methylated[row] >= count:
                runs[-1].append(row)
        for run in (run for run in runs if sum(self.is_chh[row] for row in run) >= 4):
            if self.holds(run, count):
                for row in run:
                    self.methylated[row] -= count
                    self.total[row] -= count
                if layer < 7:
                    self.search(run, 1, layer + 1)
            elif count < 4:
                self.search(run, count + 1, layer)

    def calls(self, rows):
        pairs = [(self.methylated[row], self.total[row] - self.methylated[row]) for row in rows if self.is_chh[row]]
        return np.sum([(0, 0), *pairs], axis=0)

    def holds(self, run, count):
        first, last, strand = run[0], run[-1], self.strand[run[0]]
        sides = [
            [row for row in range(max(first - 60, 0), first) if self.position[first] - self.position[row] <= 60],
            [row for row in range(last + 1, len(self.total))[:60] if self.position[row] - self.position[last] <= 60],
        ]
        facing = self.calls(row for row in range(first, last) if self.strand[row] != strand)
        beside = self.calls(row for side in sides for row in side if self.strand[row] == strand)
        across = self.calls(row for side in sides for row in side if self.strand[row] != strand)

        def chance(own):
            sharings = (
                (1, [own + facing + beside + across]),
                (3e-3, [own + facing, beside + across]),
                (3e-4, [own, facing + beside + across]),
                (3e-2, [own + beside, facing, across]),
            )
            return np.logaddexp.reduce([log(odds) + sum(map(at_one_level, groups)) for odds, groups in sharings])

        own, chh = self.calls(run), [row for row in run if self.is_chh[row]]
        odds = min(PRIOR * own.sum() / len(chh), 1) ** count / factorial(count)
        odds *= 0.2 ** sum(any(self.strand[row] == strand and self.total[row] for row in side) for side in sides)
        ways = sum(log(comb(self.methylated[row], count) / comb(self.total[row], count)) for row in chh)
        return log(odds) + ways + chance(own - (count * len(chh), 0)) > chance(own)


def at_one_level(calls):
    def log_beta(a, b):
        return lgamma(a) + lgamma(b) - lgamma(a + b)

    return log_beta(calls[0] + 0.3, calls[1] + 3) - log_beta(0.3, 3)


@pytest.mark.parametrize("depth", [0.5, 5, 30])
def test_the_molecules_left_out_are_the_oracles(depth):
    sites = cytosines(20_000)
    sites = in_molecules(sites, 0.3 * in_regions(sites, 0.2), depth, 0.05)
    kept, oracle = without_unconverted(ChainBlock(sites), PRIOR).sites, Oracle(sites)
    oracle.drop_all()
    assert (kept.methylated.tolist(), kept.total.tolist()) == (oracle.methylated, oracle.total)
    assert 0.02 < 1 - kept.total.sum() / sites.total.sum() < 0.06


def test_windows_sum_the_chh_calls_but_for_pile_ups_and_none():
    whole = in_molecules(cytosines(5000), 0.1, 5, 0.05)[:1500]
    whole.methylated[256:512] = whole.total[256:512] = 0
    whole.total[512:768] = 101
    kept, wanted = without_unconverted(ChainBlock(whole), PRIOR).sites, []
    for start in 0, 768, 1024, 1280:
        rows = [row for row in range(start, min(start + 256, len(whole))) if whole.context_class[row] == CHH]
        wanted.append([column[rows].sum() for column in (whole.total, kept.total, kept.methylated)])
    assert chh_calls(whole, kept).tolist() == wanted


def test_rows_without_a_strand_are_left_alone():
    sites = in_molecules(cytosines(5000), 0, 5, 0.05)
    sites = replace(sites, strand=np.full(len(sites), NO_STRAND, np.uint8))
    assert (without_unconverted(ChainBlock(sites), PRIOR).sites.total == sites.total).all()
