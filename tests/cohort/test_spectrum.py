"""The site frequency spectrum."""

import gzip
from itertools import combinations
from math import lgamma, prod
from statistics import mean

import numpy as np
import pytest

from methstream import api
from methstream.cohort.site_conversion import non_conversion_rates
from methstream.cohort.site_likelihoods import likelihoods_by_count
from methstream.cohort.spectrum_clades import find_clades
from methstream.sites import Contigs, Sites


def spectrum(methylated, total, step=1 << 20):
    """Of CG sites, from counts by site and sample."""
    streams = []
    for sample in range(total.shape[1]):
        sites = Sites.empty(Contigs(["c"]), len(total))
        sites.contig[:], sites.strand[:], sites.context[:] = 0, 0, 0
        sites.position[:] = np.arange(len(total)) + 1
        sites.methylated[:], sites.total[:] = methylated[:, sample], total[:, sample]
        streams.append([sites[start : start + step] for start in range(0, len(sites), step)])
    columns = api.matrix(streams).spectrum().columns
    return columns["sites"][columns["context"] == "all"]


def test_the_likelihood_of_a_count_is_the_mean_over_its_choices_of_samples():
    unmethylated, methylated = np.random.default_rng(1).random((2, 5, 10)) ** 20
    by_count, log_scale = likelihoods_by_count(unmethylated, methylated)
    for site, count in np.ndindex(by_count.shape):
        expected = mean(
            prod((methylated if sample in chosen else unmethylated)[site, sample] for sample in range(10))
            for chosen in combinations(range(10), count)
        )
        assert by_count[site, count] * np.exp(log_scale[site]) == pytest.approx(expected, rel=1e-9, abs=0)


def test_thousands_of_samples_do_not_underflow():
    methylated = np.repeat([[1e-3, 1e-40]], 2000, axis=1)
    by_count, log_scale = likelihoods_by_count(methylated[:, ::-1].copy(), methylated)
    assert by_count.argmax() == 2000
    assert log_scale[0] == pytest.approx(4000 * np.log(1e-3) - lgamma(4001) + 2 * lgamma(2001))


@pytest.mark.parametrize("samples", [1, 2, 12, 24])
def test_a_known_spectrum_is_found_from_thin_and_uneven_libraries(samples):
    random, sites = np.random.default_rng(samples), 8000
    counts = random.binomial(samples, random.beta(0.3, 0.5, sites))
    is_methylated = random.random((sites, samples)).argsort(axis=1) < counts[:, None]
    level = is_methylated * random.beta(8, 2, (sites, samples))
    total = random.poisson(random.uniform(1.5, 4.5, samples), level.shape)
    found = spectrum(random.binomial(total, level + (1 - level) * random.uniform(0, 0.03, samples)), total)
    assert found.sum() == total.any(axis=1).sum()
    assert np.abs(found / found.sum() - np.bincount(counts) / sites).sum() / 2 < 0.05


def error(level, depth, random):
    """Of the spectrum from reads of these levels, by site and sample."""
    total = random.poisson(depth, level.shape)
    found = spectrum(random.binomial(total, level + (1 - level) * 0.005), total)
    truth = np.bincount((level >= 0.1).sum(axis=1), minlength=len(found)) / len(level)
    return np.abs(found / found.sum() - truth).sum() / 2


def test_a_sharp_peak_stays_sharp():
    random = np.random.default_rng(1)
    counts = random.choice([0, 20, 40], (6000, 1))
    assert error(0.7 * (random.random((6000, 40)).argsort(axis=1) < counts), 3, random) < 0.05


def test_a_family_of_thin_libraries_keeps_its_epialleles():
    patterns = np.array([[0] * 8, [1] * 8, [1] * 3 + [0] * 5, [0] * 3 + [1] * 5, [0] * 7 + [1]])
    random = np.random.default_rng(1)
    assert error(0.85 * random.choice(patterns, 4000), np.repeat([1, 5], [3, 5]), random) < 0.03


def test_a_family_that_is_less_methylated_has_no_epialleles():
    levels = np.array([[0] * 6, [0.9] * 6, [0.9] * 3 + [0.35] * 3])
    random = np.random.default_rng(1)
    assert error(random.choice(levels, 6000), 3, random) < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_cohort_with_no_site_methylated_in_all(seed):
    levels = np.array([[0, 0], [0.85, 0]])
    random = np.random.default_rng(seed)
    assert error(random.choice(levels, 20_000, p=[0.75, 0.25]), 4, random) < 0.02


def test_faint_epialleles_do_not_pass_for_failed_conversion():
    random, shape = np.random.default_rng(1), (20_000, 12)
    is_methylated = random.random(shape).argsort(axis=1) < random.integers(13, size=(shape[0], 1))
    level = is_methylated * random.choice([0.12, 0.8], (shape[0], 1), p=[0.2, 0.8])
    failed = np.linspace(0.005, 0.05, 12)
    total = random.poisson(3 * random.gamma(3, 1 / 3, (shape[0], 1)), shape) + 1
    total = total.clip(max=24)
    methylated = random.binomial(total, level + (1 - level) * failed)
    assert non_conversion_rates(methylated.astype(np.uint8), total.astype(np.uint8)) == pytest.approx(failed, abs=0.006)


def test_low_levels_do_not_pass_for_failed_conversion_where_all_sites_are_methylated():
    random = np.random.default_rng(1)
    level = np.hstack([random.beta(12, 1.5, (8000, 1)).repeat(2, 1), random.uniform(0.15, 1, (8000, 1)).repeat(2, 1)])
    assert error(level, 3, random) < 0.05


def test_families_are_found_whatever_the_duplicates_of_their_libraries():
    random, families = np.random.default_rng(1), np.arange(40) // 10 == np.arange(4)[:, None]
    patterns = np.vstack([families, np.zeros(40), np.ones(40)])
    level = 0.02 + 0.7 * random.choice(patterns, 8000, p=[0.02] * 4 + [0.46] * 2)
    molecules = random.poisson(2, level.shape).clip(max=12)
    showing_c, duplicates = random.binomial(molecules, level), np.tile([0, 0.4], 20)
    methylated, others = (each + random.binomial(each, duplicates) for each in (showing_c, molecules - showing_c))
    clades = find_clades(methylated.astype(np.uint8), (methylated + others).astype(np.uint8))
    assert all((clades == family).all(axis=1).any() or (clades != family).all(axis=1).any() for family in families)


def test_libraries_of_one_real_methylome_have_no_epialleles(shared):
    with gzip.open(shared / "arabidopsis" / "col0.CX.gz", "rt") as table:
        reads = np.array([row[3:5] for row in map(str.split, table) if row[5] == "CG"], int)
    reads, random = reads[reads.any(axis=1)], np.random.default_rng(1)
    total = random.poisson(3, (len(reads), 12))
    found = spectrum(random.binomial(total, reads[:, :1] / reads.sum(axis=1, keepdims=True)), total)
    assert found[1:-1].sum() < 0.01 * found.sum()


def test_a_sample_of_the_sites_stands_for_all_whatever_the_chunks():
    sites = 170_000
    total = np.full((sites, 2), 1000)
    methylated = np.zeros_like(total)
    methylated[-sites // 4 :, 0] = 900
    found = spectrum(methylated, total)
    assert found / sites == pytest.approx([0.75, 0.25, 0], abs=0.005)
    assert spectrum(methylated, total, step=7001).tolist() == found.tolist()


def test_only_the_reads_count(bench, runtime):
    samples = [bench.sites(seed) for seed in range(3)]
    path = bench.folder / "spectrum.tsv"

    def text(tables, *options):
        bench.text("matrix", "--spectrum", path, *options, *tables)
        return path.read_text()

    expected = text(map(bench.counts, samples))
    assert expected.split()[:5] == ["context", "samples_methylated", "frequency", "sites", "share"]
    bench.use(runtime)
    assert text(map(bench.methylome, samples), "--value", "status", "--size", 100) == expected
    assert text(bench.counts([site for site in sample if site.total]) for sample in samples) == expected
    assert {row["sites"] for row in bench.parse(text(map(bench.counts, samples), "--min-depth", 31))} == {0}
