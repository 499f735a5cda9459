import numpy as np
import pytest

from methstream.impute.decay import DISTANCES, NeighbourCorrelation, fit_decays
from methstream.impute.stored_chain import StoredChain
from methstream.runtime import Runtime
from methstream.tables.reader import read_table


@pytest.mark.parametrize("separate", [False, True])
def test_correlations_are_those_of_covered_neighbours(counts, runtime, separate):
    sites, found = counts(3000, depth=2), NeighbourCorrelation(separate=separate)
    for start in range(0, len(sites), runtime.chunk_sites):
        found.add(sites[start : start + runtime.chunk_sites])
    names, last, pairs = np.array(["CG", "CHG", "CHH"])[sites.context_class].tolist(), {}, {}
    for row, name in enumerate(names):
        other, last[separate and name] = last.get(separate and name), row
        if other is not None and sites.contig[other] == sites.contig[row] and sites.total[[other, row]].all():
            both = sorted([other, row], key=names.__getitem__)
            key = names[both[0]], names[both[1]], sites.position[row] - sites.position[other] - 1
            pairs.setdefault(key, []).append(sites.methylated[both] / sites.total[both])

    curves = found.curves()
    assert len(curves) == (3 if separate else 6)
    for curve in curves:
        assert np.isfinite(curve.correlation).any()
        for distance, count, correlation in zip(DISTANCES, curve.pairs, curve.correlation, strict=True):
            levels = np.array(pairs.get((curve.first, curve.second, distance), []))
            assert count == len(levels)
            assert np.isfinite(correlation) == (count >= 5 and levels.std(axis=0).min() > 1e-4)
            if np.isfinite(correlation):
                assert correlation == pytest.approx(np.corrcoef(levels.T)[0, 1], abs=1e-9)


@pytest.mark.parametrize("decay", [15, 200])
def test_finds_the_decay_that_made_the_data(counts, decay):
    sites, rng = counts(200_000, contigs=["chr1"], mean_gap=12), np.random.default_rng(1)
    afresh = rng.random(len(sites)) > np.exp(-(np.diff(sites.position, prepend=0) - 1) / decay)
    methylated = (rng.random(len(sites) + 1) < 0.5)[np.cumsum(afresh)]
    sites.methylated[:] = rng.binomial(sites.total, np.where(methylated, 0.9, 0.01))
    found = fit_decays(StoredChain([sites], Runtime()), "three", Runtime(), separate=False)
    np.testing.assert_allclose(found, decay, rtol=0.25)


@pytest.mark.parametrize(("count", "depth"), [(1, 4), (60, 4), (5000, 0.2)])
def test_scarce_data_gives_ordinary_decays(counts, count, depth):
    found = fit_decays(StoredChain([counts(count, depth=depth)], Runtime()), "six", Runtime(), separate=False)
    assert 30 < found.min() <= found.max() < 300


def test_is_stable_on_a_real_shallow_table(shared):
    stored = StoredChain(read_table(shared / "arabidopsis/shallow.CGmap.gz", Runtime()), Runtime())
    found = fit_decays(stored, "three", Runtime(), separate=False)
    assert 20 < found.min() <= found.max() < 500
