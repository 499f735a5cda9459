"""What follows from comparing the places of a read."""

import numpy as np
import pytest

from methstream.rescue.bayes.reads import LISTED_PLACE, MultireadBatch


def batch_of(odds, weights=1, apart=10):
    """A read for each row of odds, whose places have five sites each and lie `apart`."""
    odds = np.array(odds, float)
    places = np.zeros(odds.size, LISTED_PLACE)
    places["number"] = np.arange(odds.size)
    places["first_site"], places["site_count"], places["weight"] = apart * places["number"], 5, weights
    return MultireadBatch(places, np.arange(0, odds.size, odds.shape[1]), np.log(odds).ravel())


def voters(batch, cutoff):
    return batch.contributions(cutoff)["voting"].reshape(-1, 2)


def test_a_check_draws_one_place_of_each_read_by_flattened_odds():
    drawn = voters(batch_of([[32, 1]] * 10_000), None)
    assert (drawn.sum(axis=1) == 1).all()
    assert drawn.mean(axis=0) == pytest.approx([0.8, 0.2], abs=0.02)


def test_a_read_votes_in_a_check_only_if_nearly_all_its_places_are_listed():
    assert voters(batch_of([[1, 1]] * 2, [0.96, 0.96, 0.94, 0.94]), None).sum(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(("apart", "expected"), [(5, [[1, 0], [0, 0]]), (4, [[0, 0], [0, 0]])])
def test_a_sure_read_votes_unless_its_places_share_sites(apart, expected):
    assert voters(batch_of([[96, 4], [94, 6]], apart=apart), 0.95).tolist() == expected


def test_a_check_goes_half_way_and_only_towards_doubt():
    checked = np.exp(batch_of([[9, 1], [9, 1]]).checked_scores(batch_of([[1, 1], [99, 1]]))).reshape(-1, 2)
    assert checked[:, 0] / checked.sum(axis=1) == pytest.approx([0.7, 0.9])


def test_places_within_odds_of_four_share_their_mean():
    pooled = np.exp(batch_of([[100, 26, 24]]).pooled_scores())
    assert pooled == pytest.approx([0.63, 0.63, 0.24])
