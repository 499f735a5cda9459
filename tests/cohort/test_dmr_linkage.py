"""One sample against one, where the calls on a molecule are alike."""

import numpy as np
import pytest

from methstream import api
from methstream.cohort.dmr.linkage import UNITS, Linkage
from methstream.contexts import TRINUCLEOTIDES
from tests.cohort.test_dmr import found

# A mammal with ten islands, each at the start of 100 kb.
POSITIONS = np.array([at for at in range(10, 1_000_001, 10) if at % 100_000 <= 1500 or at % 100 == 0])
IN_ISLAND = POSITIONS % 100_000 <= 1500


def library(seed, depth, island_level, site_factors=1):
    """`island_level(rng, island)` is that of one molecule, which covers 200 bases."""
    rng, (methylated, total) = np.random.default_rng(seed), np.zeros((2, len(POSITIONS)), np.uint32)
    for start in rng.integers(0, 1_000_000, depth * 5000):
        rows = slice(*POSITIONS.searchsorted([start, start + 200]))
        levels = np.where(IN_ISLAND[rows], island_level(rng, (start + 200) // 100_000), 0.8)
        total[rows] += 1
        methylated[rows] += rng.random(len(levels)) < levels * np.broadcast_to(site_factors, total.shape)[rows]
    zeros, context = np.zeros(len(total), np.uint8), np.full(len(total), TRINUCLEOTIDES.index("CGA"), np.uint8)
    return api.Sites(api.Contigs(["chr1"]), zeros.astype(np.int32), POSITIONS, zeros, context, methylated, total)


def islands(folder):
    (folder / "islands.bed").write_text("".join(f"chr1\t{at}\t{at + 1500}\n" for at in range(0, 10**6, 100_000)))
    return folder / "islands.bed"


def imprinted(rng, _):
    return 0.95 * (rng.random() < 0.5)


@pytest.mark.parametrize("depth", [8, 20])
def test_a_lost_imprint_is_found_but_not_the_chance_of_drawing_alleles(depth, tmp_path):
    a = library(1, depth, imprinted)
    b = library(2, depth, lambda rng, island: imprinted(rng, island) * (island != 5))
    assert set(found([a], [b]).end // 100_000) == {5}
    assert found([a], [b], annotation=islands(tmp_path)).start.tolist() == [500_000]


def test_uneven_sites_do_not_hide_the_alleles_of_a_deep_library(tmp_path):
    site_factors = np.random.default_rng(3).uniform(0.5, 1, len(POSITIONS))
    a, b = (library(seed, 60, imprinted, site_factors) for seed in (1, 2))
    assert found([a], [b], annotation=islands(tmp_path), all=True).p.min() > 0.001


def test_half_methylated_molecules_are_not_taken_for_alleles():
    a, b = library(1, 4, lambda *_: 0.35), library(2, 4, lambda _, island: 0.65 if island == 5 else 0.35)
    assert set(found([a], [b]).end // 100_000) == {5}


@pytest.mark.parametrize("chunk", [1, 7, 300])
def test_the_terms_match_plain_python_in_any_chunks(chunk):
    rng = np.random.default_rng(1)
    keys, strand = np.cumsum(rng.integers(1, 40, 300)), rng.integers(0, 2, 300).astype(np.uint8)
    total = rng.choice([0, 1, 2, 9, 5000], (2, 300))
    counts = np.array([rng.binomial(total, rng.random(300)), total], np.uint32)

    def terms(site):
        last = max((row for row in range(site) if strand[row] == strand[site]), default=None)
        if last is None or keys[site] - keys[last] > 50:
            return 0, 0
        pair = counts[..., [last, site]].astype(float)
        level, reads = pair[0].sum() / max(pair[1].sum(), 1), pair[1].sum()
        both = [(m1 / n1 - m2 / n2, 1 / n1 + 1 / n2) for (m1, m2), (n1, n2) in zip(*pair, strict=True) if n1 and n2]
        if not both:
            return 0, 0
        (step, variance), (other_step, other_variance) = [*both, (0, 0)][:2]
        seen = (step - other_step) ** 2 / (variance + other_variance)
        return min(seen, 100), level * (1 - level) * reads / (reads - 1)

    linkage, parts = Linkage(), [slice(start, start + chunk) for start in range(0, 300, chunk)]
    given = np.hstack([linkage.terms(keys[part], strand[part], counts[..., part]) for part in parts])
    np.testing.assert_allclose(given.T / UNITS, [*map(terms, range(300))], atol=1 / UNITS)
