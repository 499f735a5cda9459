from dataclasses import replace

import numpy as np
import pytest

from methstream.hmm.chains import sample, sub_chain
from methstream.hmm.model import NO_LOCUS, Locus
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import Calls, Contigs, Multireads, Sites


def random_sites(count, *, gap=3, depth=5, contigs=1, contexts=36):
    rng = np.random.default_rng(count)
    total = rng.poisson(depth, count).astype(np.uint32)
    return Sites(
        Contigs(map(str, range(contigs))),
        np.sort(rng.integers(contigs, size=count, dtype=np.int32)),
        np.cumsum(rng.geometric(1 / gap, count)),
        rng.integers(2, size=count, dtype=np.uint8),
        rng.integers(contexts, size=count, dtype=np.uint8),
        rng.binomial(total, rng.random(count)).astype(np.uint32),
        total,
    )


def in_chunks(sites, size):
    return (sites[start : start + size] for start in range(0, len(sites), size))


def assert_same(found, wanted):
    for name, column in wanted.columns().items():
        np.testing.assert_array_equal(getattr(found, name), column, name)


@pytest.mark.parametrize("block_sites", [1, 50, 65536])
@pytest.mark.parametrize(("gap", "depth"), [(1, 0), (3, 5), (40_000, 60_000), (10**12, 10**9)])
def test_gives_back_what_it_was_given(runtime, block_sites, gap, depth):
    sites = random_sites(300, gap=gap, depth=depth, contigs=9)
    sites.contig[:] = 8 - sites.contig
    sites.strand[5] = 2
    sites.total[[7, 8]] = sites.methylated[8] = 2**32 - 1
    sites.position[-1] = 2**63 - 1
    stored = StoredChain(in_chunks(sites, runtime.chunk_sites), runtime, block_sites)
    blocks = [stored.read(index) for index in range(len(stored))]
    assert_same(Sites.join([block.sites for block in blocks]), sites)
    lasts = [Locus(block.sites.contig[-1], block.sites.position[-1], block.sites.context[-1]) for block in blocks]
    assert [block.before for block in blocks] == [NO_LOCUS, *lasts[:-1]]
    assert (stored.site_count, stored.covered_count) == (300, np.count_nonzero(sites.total))
    assert_same(stored.read(0, 1).sites, sites[:1])


@pytest.mark.parametrize(
    "shape", [{"depth": 5}, {"depth": 100}, {"gap": 100, "depth": 100, "contexts": 4}, {"contigs": 2000}], ids=str
)
def test_takes_at_most_four_bytes_a_site(shape):
    assert StoredChain([random_sites(100_000, **shape)], Runtime()).size <= 400_000


def test_sites_are_packed_alike_on_every_processor(on_both_paths):
    sites = random_sites(3000, contigs=9)
    sites.total[::97] += 1000

    def stored_bytes():
        store = SiteStore(Runtime())
        list(store.storing([sites]))
        return store.file.read(0, store.file.size)

    portable, with_vectors = on_both_paths(stored_bytes)
    assert portable == with_vectors


@pytest.mark.parametrize("size", [1, 63, 64, 300])
def test_parts_are_stored_as_their_whole_is(size):
    sites, others = random_sites(1000, contigs=9), random_sites(1001, depth=0.5)[:1000]
    sites.total[::97] += 1000
    multireads = Multireads(others.methylated, others.total, np.float32(others.total > 0) / 2)
    calls = Calls(*np.float32([sites.total + column for column in range(3)]), sites.strand, multireads.chance)
    sites = replace(sites, multireads=multireads, calls=calls)

    def stored_bytes(parts):
        store = SiteStore(Runtime())
        list(store.storing_joined([parts]))
        return store.file.read(0, store.file.size)

    assert stored_bytes([*in_chunks(sites[:500], size), sites[:0], sites[500:]]) == stored_bytes([sites])


def test_columns_need_not_be_contiguous():
    sites = random_sites(50)
    counts = np.stack([sites.methylated, sites.total], axis=1)
    strided = replace(sites, methylated=counts[:, 0], total=counts[:, 1])
    assert_same(StoredChain([strided], Runtime()).read(0).sites, sites)


@pytest.mark.parametrize("order", [1, -1])
def test_chunks_with_and_without_multireads_are_refused(order):
    sites = random_sites(50)
    with_multireads = replace(sites, multireads=Multireads(sites.methylated, sites.total, np.ones(50, np.float32)))
    with pytest.raises(ValueError, match="multireads"):
        StoredChain([sites, with_multireads][::order], Runtime())


@pytest.mark.parametrize("block_sites", [64, 100])
def test_blocks_spare_close_sites_and_do_not_depend_on_chunks(block_sites):
    sites = random_sites(2000)
    lengths = set()
    for size in 1, 64, 2000:
        stored = StoredChain(in_chunks(sites, size), Runtime(), block_sites)
        blocks = [stored.read(index) for index in range(len(stored))]
        assert all(block.sites.position[0] - block.before.position > 2 for block in blocks[1:])
        lengths.add(tuple(len(block.sites) for block in blocks))
    assert len(lengths) == 1


def test_a_selection_measures_gaps_across_blocks_that_it_skips(runtime):
    sites = random_sites(500)
    chosen = sub_chain(StoredChain([sites], runtime, 8), lambda sites: sites.context == 3, runtime)
    blocks = [chosen.read(index) for index in range(len(chosen))]
    gaps = np.concatenate([np.diff(block.sites.position, prepend=block.before.position) for block in blocks])
    assert gaps.tolist() == np.diff(sites.position[sites.context == 3], prepend=0).tolist()
    assert blocks[0].before == NO_LOCUS
    assert chosen.site_count == len(gaps)


def test_a_sample_is_spread_over_the_chain(runtime):
    sites = random_sites(10_000, gap=1)
    runs = sample(StoredChain([sites], runtime, 100), 200, runtime, run_sites=20)
    assert [(stretch.sites.position[0], len(stretch.sites)) for stretch in runs] == [
        (start, 20) for start in range(501, 10_000, 1000)
    ]


def test_a_sample_finds_a_selection_that_is_a_small_part_of_the_whole(runtime):
    stored = StoredChain([random_sites(10_000, gap=1)], runtime, 100)
    runs = sample(sub_chain(stored, lambda sites: sites.position <= 400, runtime), 40, runtime, run_sites=20)
    assert [stretch.sites.position[0] for stretch in runs] == [101, 301]


def test_deep_blocks_are_half_as_long():
    shallow, deep = (StoredChain([random_sites(1000, gap=1, depth=depth)], Runtime(), 100) for depth in (5, 30))
    assert (len(shallow.read(0).sites), len(deep.read(0).sites)) == (100, 50)
