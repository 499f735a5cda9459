"""Which units the fit sees, and in which stage."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from methstream.contexts import CHH
from methstream.impute.regional.sample import draw_sample, sample_size
from methstream.impute.regional.units import unpack
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime
from tests.impute.regional.samples import cytosines

SITES = cytosines(1_000_000)
SITES = SITES[SITES.context_class == CHH]
WINDOW = 10_000


def units_by_window(unread_bases, shift=0):
    """[shard, window]. A site's depth tells which window it is from."""
    total = ((1 + SITES.position // WINDOW) * (SITES.position > unread_bases)).astype(np.uint32)
    with closing(StoredChain([replace(SITES, total=total, position=SITES.position + shift)], Runtime())) as chain:
        shards = draw_sample(chain, sample_size(chain), 0, Runtime()).shards
    depths = [unpack(shard.row_keys)[2].sum(axis=1)[shard.steps.rows] for shard in shards]
    return np.array([np.bincount(depth - 1, minlength=101) for depth in depths])


def test_the_shards_share_out_all_units_and_each_spans_the_genome():
    shards = units_by_window(0)
    assert len(shards) > 2
    assert shards.sum(axis=0).tolist() == np.bincount(SITES.position // WINDOW, minlength=101).tolist()
    by_half = np.add.reduceat(shards, [0, 50], axis=1)
    assert by_half == pytest.approx(by_half.mean(), rel=0.35)


def test_the_first_shard_stays_when_a_few_reads_are_missing():
    whole, fewer = units_by_window(0)[0, 2:], units_by_window(15_000)[0, 2:]
    assert np.minimum(whole, fewer).sum() > 0.85 * whole.sum()


def test_a_shift_of_all_positions_changes_no_shard():
    assert units_by_window(0, shift=5_000_000_000).tolist() == units_by_window(0).tolist()
