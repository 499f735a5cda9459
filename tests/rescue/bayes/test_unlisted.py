"""Reads from copies that the reference lacks."""

import numpy as np
import pytest

from methstream.rescue.bayes.reads import MultireadBatch
from methstream.rescue.bayes.unlisted import FamilyDepths, UnlistedCopies
from tests.rescue.bayes.conftest import places_of

USUAL_STARTS = 60
READS = 4000


def reads_of(depths=1, is_odd=False, spread=0.1, **fields):
    """They have two known places. Their depths are in usual ones, and an odd read suits neither place."""
    starts = USUAL_STARTS * depths * np.random.default_rng(1).lognormal(0, spread, READS)
    steps = (24 * np.log(starts)).round().clip(1, 255).repeat(2)
    places = places_of(np.ones((READS, 2)), **{"patterns": -30, "depth": 5, "repeat_starts": steps} | fields)
    places["patterns"][np.broadcast_to(is_odd, READS).repeat(2), 3] = 30
    return MultireadBatch(places)


def chances_listed(reads, batches=1):
    return UnlistedCopies.fitted([reads] * batches, USUAL_STARTS).chance_listed(reads)


def one_in(number):
    return np.arange(READS) % number == 0


@pytest.mark.parametrize(
    ("fields", "expected"), [({}, 0.25), ({"depth": np.tile([5, 0.9], READS)}, 0.02), ({"repeat_starts": 0}, 0.02)]
)
def test_the_share_of_unlisted_copies_comes_from_reads_whose_places_are_known(fields, expected):
    fitted = UnlistedCopies.fitted([reads_of(is_odd=one_in(4), **fields)], USUAL_STARTS)
    assert fitted.odds / (1 + fitted.odds) == pytest.approx(expected, abs=0.005)


def test_mismatches_alone_can_show_a_diverged_copy():
    reads = reads_of(diverged=np.where(one_in(4), 20, -20).repeat(2))
    reads.places["patterns"][:, 0] = 0
    listed = chances_listed(reads)
    assert listed[one_in(4)].max() < 0.01
    # A quarter of the reads are plainly from unlisted copies, so some of the rest are too.
    assert listed[~one_in(4)].mean() == pytest.approx(1 / (1 + 0.5 / 3), abs=0.005)


def test_as_many_reads_are_unseen_as_are_odd_in_methylation_alone():
    listed = chances_listed(reads_of(is_odd=one_in(4), diverged=-20))
    assert np.median(listed[~one_in(4)]) == pytest.approx(1 / (1 + 1 / 3), abs=0.01)


def test_the_fit_finds_the_families_with_unlisted_copies_and_the_spread_of_depth():
    extra = np.select([one_in(10), one_in(2)], [6, 1], 0)
    reads = reads_of(1 + extra / 2, spread=0.08)
    fitted = FamilyDepths.fitted(reads, USUAL_STARTS)
    assert fitted.spread == pytest.approx(0.08, abs=0.01)
    assert fitted.families[[1, 2, 6]] == pytest.approx([0.5, 0.4, 0.1], abs=0.02)
    assert [np.median(fitted.excess(reads)[extra == count]) for count in (0, 1, 6)] == pytest.approx(
        [0, 0.5, 3], abs=0.02
    )


@pytest.mark.parametrize(("depth", "every"), [(0.01, 8), (0.5, 8), (500, 2)], ids=["lost", "half lost", "organelle"])
def test_families_of_other_depths_do_not_hide_an_unlisted_copy(depth, every):
    reads = reads_of(np.select([one_in(every), one_in(7)], [depth, 1.5], 1))
    fitted = FamilyDepths.fitted(reads.shallower_than(3 * USUAL_STARTS), USUAL_STARTS)
    assert fitted.spread == pytest.approx(0.1, abs=0.015)
    assert np.median(fitted.excess(reads)[one_in(7) & ~one_in(every)]) == pytest.approx(0.5, abs=0.02)


def test_a_read_that_its_mate_leaves_one_place_shares_the_doubt_of_its_family():
    reads = reads_of(np.where(one_in(10), 1.5, 1))
    anchored = MultireadBatch(reads.places[::2].copy())
    assert np.median(chances_listed(anchored)[one_in(10)]) < 0.9


def test_families_of_the_usual_depth_do_not_pay_for_the_unlisted_copies_of_others():
    listed = chances_listed(reads_of(np.where(one_in(2), 1.5, 1), is_odd=one_in(6)))
    assert np.median(listed[~one_in(2)]) > 0.99
    assert np.median(listed[one_in(2) & ~one_in(6)]) == pytest.approx(1 / (1 + 0.5), abs=0.02)


@pytest.mark.parametrize("batches", [1, 32])
def test_a_deep_family_is_doubted_though_none_of_its_reads_is_odd(batches):
    listed = chances_listed(reads_of(np.where(one_in(30), 1.5, 1)), batches)
    assert np.median(listed[one_in(30)]) < 0.9 < 0.99 < np.median(listed)


@pytest.mark.parametrize(("depth", "spread"), [(1, 0.3), (0.7, 0.3), (1e-3, 0.1)])
def test_uneven_or_shallow_repeats_are_not_taken_for_unlisted_copies(depth, spread):
    reads = reads_of(depth * np.exp(spread**2 / 2), spread=spread)  # as the reads see it
    assert np.percentile(chances_listed(reads), 10) > 0.97


@pytest.mark.parametrize(
    ("depth", "fields", "expected"),
    [
        (0.5, {}, True),
        (1, {}, False),
        (0.5, {"repeat_starts": 0}, False),
        (0.5, {"read": np.arange(2 * READS) // 4 % 2}, False),
    ],
    ids=["one of two", "both", "a cut list", "two of four"],
)
def test_depth_shows_that_the_sample_has_one_copy(depth, fields, expected):
    reads = reads_of(depth, spread=0.03, **fields)
    assert (FamilyDepths(USUAL_STARTS, spread=0.1).have_one_copy(reads) == expected).all()
