"""The fragments that start around a place, and what the sample makes of their number."""

import numpy as np
import pytest

from methstream.rescue.bayes.coverage import AROUND, Coverage, surroundings
from methstream.rescue.bayes.pileup import Window
from methstream.rescue.bayes.tiles import TilePart


def tile_of(starts, is_unique=1):
    sample = np.zeros(len(starts), AROUND)
    sample["starts"], sample["is_unique"] = starts, is_unique
    return sample


def coverage_of(starts, is_unique=1):
    coverage = Coverage()
    coverage.add(tile_of(starts, is_unique))
    return coverage


def test_coverage_counts_only_as_far_as_it_is_uneven():
    def gain_from_20_to_40(starts):
        scores = coverage_of(starts, starts < 30).fitted_scores()
        return np.diff(scores[np.array([20, 40], np.float16).view(np.uint16)])

    generator = np.random.default_rng(1)
    assert gain_from_20_to_40(generator.poisson(30, 50_000)) < 0.1
    uneven = generator.poisson(generator.exponential(30, 50_000))
    assert gain_from_20_to_40(uneven) == pytest.approx(np.log(41 / 21), abs=0.1)


@pytest.mark.parametrize(
    ("starts", "windows", "is_unique"),
    [(0, 3000, 1), (5000, 40, 1), (1, 100_000, 1), (45, 50_000, 0)],
    ids=["deletions", "organelle", "off target", "repeats"],
)
def test_the_usual_depth_is_that_of_ordinary_unique_sequence(starts, windows, is_unique):
    ordinary = np.random.default_rng(1).poisson(30, 10_000)
    coverage = coverage_of(np.append(ordinary, [starts] * windows), [1] * len(ordinary) + [is_unique] * windows)
    assert coverage.usual_starts() == pytest.approx(30, rel=0.01)


@pytest.mark.parametrize("usual", [6, 60, 600])
def test_an_organelle_with_most_of_the_reads_does_not_set_the_usual_depth(usual):
    coverage = coverage_of(np.random.default_rng(1).poisson(usual, 2000))
    coverage.add(tile_of([200 * usual] * 100))
    assert coverage.usual_starts() == pytest.approx(usual, rel=0.03)


def test_the_few_targets_of_a_capture_panel_set_the_usual_depth():
    generator, coverage = np.random.default_rng(1), Coverage()
    for targets in [10] * 4 + [0] * 96:
        coverage.add(tile_of(generator.poisson([600] * targets + [1.5] * (50 - targets))))
    assert coverage.usual_starts() == pytest.approx(600, rel=0.03)


def test_without_unique_sequence_no_depth_is_above_the_usual():
    assert coverage_of([0, 30_000], [1, 0]).usual_starts() > 30_000


def window_of(bases, generator):
    window = Window(0, 100, 20_100, lambda _, start, end: bases[start:end])
    window.starts[:], window.reached[:] = generator.poisson(3, len(window.starts)), np.arange(len(window.starts)) > 500
    return window


def sums_around(values, reach):
    return np.array([values[max(at - reach, 0) : at + reach + 1].sum() for at in range(len(values))])


def test_the_surroundings_of_a_bin_are_the_starts_within_150_bases_and_the_anchors_within_2_kb():
    bases, shared = np.zeros(30_000, np.uint8), np.zeros(1000)
    bases[9000:9900], shared[[3, 420, 499, 700]] = 4, 0.5
    window = window_of(bases, np.random.default_rng(1))
    around, sample = surroundings(TilePart(None, window, None, shared, slice(2, 2000)))
    starts = sums_around(window.starts[:1000] + shared, 7)
    assert around["starts"].tolist() == starts.tolist()
    assert np.flatnonzero(around["is_anchored"]).tolist() == [*range(601, 802)]
    near = [at for at in range(18, 1000, 16) if shared[max(at - 100, 0) : at + 101].any()]
    assert sample["starts"].tolist() == [starts[at] for at in near if not 9000 - 160 < 100 + 20 * at < 9900 + 140]


def test_a_bin_is_masked_if_a_fragment_over_an_n_could_overlap_its_own():
    bases = np.zeros(30_000, np.uint8)
    bases[5107] = bases[15_050:15_120] = bases[18_005:] = 4  # the last pad the contig's end
    around, _ = surroundings(TilePart(None, window_of(bases, np.random.default_rng(1)), None, np.zeros(1000), slice(0)))
    assert np.flatnonzero(around["is_masked"]).tolist() == [*range(250 - 24, 250 + 13), *range(750 - 24, 750 + 13)]


def test_a_copy_gives_its_share_of_the_multireads_only_as_far_as_its_flanks_are_deep():
    bases, shared = np.zeros(30_000, np.uint8), np.zeros(1000)
    shared[100:130], shared[300:330], shared[500:800] = 3, 60, 60
    window = window_of(bases, np.random.default_rng(1))
    window.starts[:1000] = 3 * (shared == 0)
    around, _ = surroundings(TilePart(None, window, None, shared, slice(0)))
    # As deep as its flanks, twenty times as deep, and too far from them to tell.
    assert around["fair_share"][[115, 315, 650]] == pytest.approx([1, 1.5 / 20, 1], abs=0.02)


def test_the_depth_of_a_repeat_is_taken_as_far_as_its_multireads_run():
    generator, shared = np.random.default_rng(2), np.zeros(1000)
    for start, end in (0, 30), (100, 102), (200, 520), (530, 560), (700, 701), (980, 1000):
        shared[start:end] = generator.poisson(8, end - start) / 2
    bases = np.zeros(30_000, np.uint8)
    bases[6010:6200] = bases[20_000:] = 4  # a gap, and the contig's end
    has_room = np.array([bases[start] != 4 and bases[start + 100] != 4 for start in range(100, 20_100, 20)])
    window = window_of(bases, generator)
    around, _ = surroundings(TilePart(None, window, None, shared, slice(0)))
    starts = window.starts[:1000] + shared
    assert around["is_unique"].tolist() == (5 * sums_around(shared, 7) <= sums_around(starts, 7)).tolist()
    in_repeat = 5 * sums_around(shared, 3) > sums_around(starts, 3)

    def counts_for(at, other):
        distance = abs(other - at)
        return distance <= 7 or (distance <= 100 and in_repeat[min(at, other) : max(at, other) + 1].all())

    counted = np.array([[counts_for(at, other) for other in range(1000)] for at in range(1000)])
    assert around["repeat_starts"] == pytest.approx(
        15 * counted @ starts / (counted & has_room).sum(axis=1).clip(min=1)
    )
