"""Where repeats and their tandem arrays lie, beside plain Python."""

import math
from itertools import groupby, pairwise

import numpy as np
import pytest

from methstream.core import ffi, lib
from methstream.impute.multireads.repeats import RepeatFinder
from methstream.sites import Contigs, Multireads, Sites

ROWS, LONGEST_GAP = 3000, 300


def random_sites(seed):
    """Stretches with either kind of read, both or none. In some the spacing recurs."""
    rng = np.random.default_rng(seed)
    stretch = np.cumsum(rng.random(ROWS) < 0.025)
    unique, multi = (rng.poisson(rng.choice([0, 0, 0.1, 2], ROWS)[stretch]).astype(np.uint32) for _ in range(2))
    spacing, strand = rng.choice([1, 2, 3, 5, 9, 40], ROWS), rng.integers(2, size=ROWS, dtype=np.uint8)
    for start in range(0, ROWS, 300):
        unit = rng.integers(3, 30)
        for column in (spacing, strand):
            column[start : start + 100] = np.resize(column[start : start + unit], 100)
    contig = np.sort(rng.integers(4, size=ROWS, dtype=np.int32))
    position = np.concatenate([np.cumsum(spacing[contig == number]) for number in range(4)])
    multireads = Multireads(0 * multi, multi, rng.uniform(0, 0.6, ROWS).astype(np.float32))
    return Sites(Contigs(list("abcd")), contig, position, strand, 0 * strand, 0 * unique, unique, multireads=multireads)


def repeats_of(sites, bin_size):
    """For each repeat, the rows of its windows with multireads."""
    places = sites.position * bin_size // 32
    windows = [list(rows) for _, rows in groupby(range(ROWS), lambda row: (sites.contig[row], places[row]))]

    def grouped(numbers):
        repeats = [numbers[:1]]
        for before, number in pairwise(numbers):
            left, right, between = windows[before][0], windows[number][0], windows[before + 1 : number]
            is_unread = not any(sites.total[rows].any() for rows in between)
            is_near = len(between) <= 3 or (is_unread and (places[right] - places[left]) * 32 <= LONGEST_GAP)
            if not is_near or sites.contig[left] != sites.contig[right]:
                repeats.append([])
            repeats[-1].append(number)
        return repeats

    repeats = grouped([number for number, rows in enumerate(windows) if sites.multireads.total[rows].any()])
    if bin_size > 1:
        outer = {repeat[side] for repeat in repeats for side in (0, -1) if sites.total[windows[repeat[side]]].any()}
        repeats = grouped([number for repeat in repeats for number in repeat if number not in outer])
    return [[windows[number] for number in repeat] for repeat in repeats]


def widened(sites, outer, direction):
    beyond = [row for row in range(ROWS)[outer::direction] if sites.contig[row] == sites.contig[outer]]
    distances = {row: abs(sites.position[row] - sites.position[outer]) for row in beyond}
    to_reads = [distances[row] for row in beyond[1:] if sites.total[row] or sites.multireads.total[row]]
    return [row for row in beyond if distances[row] <= 100 and 2 * distances[row] < min(to_reads, default=999)][-1]


def is_looked_at(pattern):
    """A third of the patterns, by their hash."""
    scramble = 0x9E3779B97F4A7C15
    hashes = [step * scramble % 2**64 for step in pattern]
    while len(hashes) > 1:
        hashes = [((a ^ a >> 29) * scramble + b) % 2**64 for a, b in zip(hashes[::2], hashes[1::2], strict=True)]
    return hashes[0] < 2**64 // 3


def unit_lengths(sites, cuts):
    steps = (2 * np.diff(sites.position) + sites.strand[:-1]).tolist()
    lengths, last_seen = [math.inf] * (len(cuts) - 1), {}
    for window, (start, end) in enumerate(pairwise(cuts)):
        for row in range(start, min(end, ROWS - 8)):
            pattern = tuple(steps[row : row + 8])
            if pattern in last_seen and is_looked_at(pattern):
                earlier_window, position = last_seen[pattern]
                if (length := sites.position[row] - position) >= 64:
                    for either in (earlier_window, window):
                        lengths[either] = min(lengths[either], length)
            last_seen[pattern] = window, sites.position[row]
    return lengths


@pytest.mark.parametrize(("seed", "bin_size"), [(0, 1), (1, 1), (2, 1), (3, 4), (4, 50)])
def test_windows(seed, bin_size):
    sites, wanted = random_sites(seed), []
    multi = sites.multireads
    for repeat in repeats_of(sites, bin_size):
        rows = [row for window in repeat for row in window]
        first, last = (next(row for row in side if multi.total[row]) for side in (rows, reversed(rows)))
        if bin_size == 1:
            first, last = widened(sites, first, -1), widened(sites, last, 1)
        cuts = [first, *(window[0] for window in repeat[1:]), last + 1]
        steps = [math.inf, *np.diff([sites.position[window[0]] * bin_size // 32 for window in repeat])]
        units = unit_lengths(sites, cuts) if bin_size == 1 else [math.inf] * len(repeat)
        for window, (start, end), step, unit in zip(repeat, pairwise(cuts), steps, units, strict=True):
            chance = np.average(multi.chance[window], weights=multi.total[window])
            size = sum(chance >= bound for bound in (0.18, 0.29, 0.42))
            wanted.append((start, end, step, unit, size, multi.total[rows].sum(), sites.total[rows].sum()))

    found = RepeatFinder(bin_size, LONGEST_GAP).windows(sites)
    places = found.starts, found.ends, found.steps, found.unit_lengths
    assert list(zip(*places, found.sizes, found.multiread_calls, found.unique_calls, strict=True)) == wanted
    assert np.isfinite(found.unit_lengths).any() == (bin_size == 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_windows_near_an_edge(seed):
    sites = random_sites(seed)
    sites.total[np.arange(ROWS) % 400 > 20] = 0
    sites.multireads.chance[:] = 0.5
    found = RepeatFinder(1, LONGEST_GAP).windows(sites)
    edges = np.flatnonzero(found.is_edge)
    steps = [[found.steps[min(w, edge) + 1 : max(w, edge) + 1].sum() for edge in edges] for w in range(len(found))]
    assert found.is_near_edge.tolist() == [min(each) <= 8 for each in steps]
    assert found.is_edge.sum() < found.is_near_edge.sum() < len(found)


def test_too_little_room_for_the_windows_is_refused():
    room = ffi.new("ms_repeat_window[]", 2)
    assert lib.ms_find_repeats(random_sites(0).as_struct(), 1, LONGEST_GAP, room, 2) == lib.MS_BAD_ARGUMENT
