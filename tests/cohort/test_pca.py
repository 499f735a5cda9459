"""mstats pca against the true levels, whatever the depth, the conversion and the format."""

import re
from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.contexts import MINUS, PLUS, TRINUCLEOTIDES
from methstream.io.figures import styled_figure
from methstream.tables.merged_cg import with_merged_cg

CGS = 20_000


def true_levels(seed=0):
    """Two families of three, in blocks of methylated and unmethylated CG sites."""
    random = np.random.default_rng(seed)
    state = np.repeat(random.random(CGS // 100) < 0.5, 100)
    families = [state ^ (random.random(CGS) < 0.03) for _ in range(2)]
    states = np.array([family ^ (random.random(CGS) < 0.01) for family in families for _ in range(3)])
    return states * random.beta(6, 2, CGS)


def library(levels, depth, seed, failed=0.0, duplicated=0.0):
    random = np.random.default_rng(seed)
    total = random.poisson(depth, 2 * CGS)
    methylated = random.binomial(total, np.repeat(failed + (1 - failed) * levels, 2))
    counts = [reads + random.binomial(reads, duplicated) for reads in (methylated, total - methylated)]
    position = np.repeat(np.arange(CGS) * 20 + 1, 2) + np.tile([0, 1], CGS)
    strand, context = np.tile(np.uint8([PLUS, MINUS]), CGS), np.full(2 * CGS, TRINUCLEOTIDES.index("CGA"), np.uint8)
    place = api.Contigs(["1"]), np.zeros(2 * CGS, np.int32), position, strand, context
    return [api.Sites(*place, counts[0].astype(np.uint32), sum(counts).astype(np.uint32))]


def squared_distances(levels):
    return ((levels[:, None] - levels) ** 2).mean(axis=2)


def clades(newick):
    found, open_clades = [], []
    for token in re.findall(r"[()]|[A-Za-z]\w*", newick):
        if token == "(":
            open_clades.append(set())
        elif token == ")":
            found.append(open_clades.pop())
        else:
            for clade in open_clades:
                clade.add(token)
    return found


def test_deep_samples_give_the_components_of_their_true_levels():
    levels = true_levels()
    found = api.pca([library(row, 200, seed) for seed, row in enumerate(levels)])
    axes, sizes, _ = np.linalg.svd((levels - levels.mean(axis=0)) / np.sqrt(CGS), full_matrices=False)
    np.testing.assert_allclose(found.shares, (sizes**2 / (sizes**2).sum())[:5], atol=0.002)
    np.testing.assert_allclose(np.abs(found.columns["PC1"]), np.abs(axes[:, 0] * sizes[0]), atol=0.001)
    np.testing.assert_allclose(found.correlations, np.corrcoef(levels), atol=0.002)


@pytest.mark.parametrize(
    "fault", [{"depth": 1}, {"depth": 0.3}, {"depth": 10, "failed": 0.035}, {"depth": 1, "duplicated": 0.3}], ids=str
)
def test_a_poor_library_keeps_its_place(fault):
    levels = true_levels()
    tables = [library(row, seed=n, **(fault if n in (0, 3) else {"depth": 15})) for n, row in enumerate(levels)]
    found = api.pca(tables)
    # Left in, the noise of one read would add 0.08.
    np.testing.assert_allclose(found.distances**2, squared_distances(levels), atol=0.008)
    np.testing.assert_allclose(found.correlations, np.corrcoef(levels), atol=0.03)
    assert {"sample1", "sample2", "sample3"} in clades(found.newick)
    assert len(set(np.sign(found.columns["PC1"]) * [1, 1, 1, -1, -1, -1])) == 1


def test_failed_conversion_is_measured_or_given_and_taken_off():
    levels = true_levels()[0]
    clean, poor = library(levels, 30, 1), library(levels, 30, 2, failed=0.03)
    found = api.pca([clean, poor])
    np.testing.assert_allclose(found.columns["conversion_rate"], [1, 0.97], atol=0.004)
    uncorrected = api.pca([clean, api.Sample(poor, conversion_rate=1)])
    assert found.distances[0, 1] < 0.012 < 0.018 < uncorrected.distances[0, 1]


def test_faint_chh_throughout_is_not_taken_for_failed_conversion():
    tables = []
    for seed, chh_level in enumerate([0.03, 0.03, 0, 0]):
        (sites,) = library(true_levels()[0], 20, seed, failed=0.004)
        is_chh = np.arange(len(sites)) % 4 > 1
        sites.context[is_chh] = TRINUCLEOTIDES.index("CAC")
        sites.methylated[is_chh] = np.random.default_rng(seed).binomial(sites.total[is_chh], chh_level + 0.004)
        tables.append([sites] if seed else [*with_merged_cg([sites], "merged")])
    found = api.pca(tables, api.PcaOptions(context="CHH"))
    np.testing.assert_allclose(found.columns["conversion_rate"], 0.996, atol=0.002)
    np.testing.assert_allclose(found.distances[0, 2], 0.03, atol=0.005)
    assert found.columns["covered"].tolist() == [CGS] * 4


def test_a_thin_sample_that_does_differ_stays_apart():
    levels = true_levels()
    levels[0, ::10] = 0.9 - levels[0, ::10].round() * 0.9
    found = api.pca([library(row, 15 if n else 1, n) for n, row in enumerate(levels)])
    np.testing.assert_allclose(found.distances[0] ** 2, squared_distances(levels)[0], rtol=0.15)


def test_strands_that_differ_in_every_sample_do_not_hide_a_lone_mutant():
    wild = true_levels()[0]
    mutant = wild * np.where(np.arange(CGS) % 100, 1, 0)
    tables = []
    for seed, levels in enumerate([wild, wild, wild, mutant]):
        ((plus,), (minus,)) = library(levels, 20, seed), library(0.7 * levels, 20, 10 + seed)
        plus.methylated[1::2], plus.total[1::2] = minus.methylated[1::2], minus.total[1::2]
        tables.append([plus])
    expected = 0.85 * np.sqrt(np.mean((wild - mutant) ** 2))
    np.testing.assert_allclose(api.pca(tables).distances[3, :3], expected, rtol=0.1)


@pytest.mark.parametrize("depth", [1, 0.3])
def test_the_arabidopsis_pairs_hold_when_one_of_each_is_thinned(shared, depth):
    random, tables = np.random.default_rng(0), {}
    for name in ("AT31", "AT33", "AT35", "AT37"):
        sites = api.Sites.join(list(api.read_table(shared / f"cohorts/arabidopsis/{name}.CX.gz")))
        share = depth / sites.total.mean() if name < "AT35" else 1
        kept = random.binomial([sites.methylated, sites.total - sites.methylated], share).astype(np.uint32)
        tables[name] = [replace(sites, methylated=kept[0], total=kept[0] + kept[1])]
    assert clades(api.pca(tables).newick)[:2] == [{"AT31", "AT35"}, {"AT33", "AT37"}]


@pytest.mark.parametrize("is_targeted", [False, True])
def test_a_targeted_library_among_whole_genomes_is_named(is_targeted):
    depths = [10, 10, 10 * (np.arange(2 * CGS) % 1000 < 200) if is_targeted else 0.1]
    tables = {f"s{n}": library(true_levels()[n], depth, n) for n, depth in enumerate(depths)}
    warnings = [warning for warning in api.pca(tables).summary().warnings if "RRBS" in warning]
    assert [warning[:3] for warning in warnings] == ["s2:"] * is_targeted


def test_the_format_the_calls_and_the_chunks_change_nothing(bench, runtime):
    samples = [bench.sites(seed) for seed in range(3)]
    words = "pca", "--context", "CHH", "--names", "a,b,c"
    covered = bench.counts([site for site in samples[1] if site.total])
    expected = bench.text(*words, *map(bench.counts, samples))
    assert bench.use(runtime).text(*words, bench.methylome(samples[0]), covered, bench.counts(samples[2])) == expected


def test_merged_and_separate_strands_may_be_mixed_and_cut_anywhere():
    tables = [library(row, 5, seed) for seed, row in enumerate(true_levels()[2:5])]
    whole = api.pca(tables)
    cut = [[sites[start : start + 999] for start in range(0, len(sites), 999)] for (sites,) in tables]
    assert np.array_equal(api.pca(cut).distances, whole.distances)
    mixed = api.pca([list(api.convert(tables[0], api.ConvertOptions(merge_cg=True))), *tables[1:]])
    np.testing.assert_allclose(mixed.distances, whole.distances, atol=0.005)


def test_the_files_and_the_plot_hold_the_result(bench):
    paths = [bench.counts(bench.sites(seed, length=2000)) for seed in range(3)]
    names, files = ["a b", "it's", "c_1"], {name: bench.folder / name for name in ("correlations", "distances", "tree")}
    sheet = bench.lines([("sample", "file", "group"), *zip("abc", paths, "xxy", strict=True)])
    options = [word for name, path in files.items() for word in (f"--{name}", path)]
    text = bench.text("pca", "--samples", sheet, "--names", ",".join(names), "--context", "CHG", *options)
    samples = [replace(sample, name=name) for sample, name in zip(api.read_samples(sheet), names, strict=True)]
    found = api.pca(samples, api.PcaOptions(context="CHG"))
    bench.check_frame(found.to_pandas(), text)
    assert [(row["sample"], row["group"]) for row in bench.parse(text)] == list(zip(names, "xxy", strict=True))
    for name in ("correlations", "distances"):
        written = [[row[other] for other in names] for row in bench.parse(files[name].read_text())]
        np.testing.assert_allclose(np.array(written, float), getattr(found, name), atol=1e-6)
    assert files["tree"].read_text() == found.newick
    assert all(f"{name}:" in found.newick for name in ("'a b'", "'it''s'", "c_1"))
    with styled_figure() as figure:
        list(found.text(figure))
    points = np.concatenate([each.get_offsets() for each in figure.axes[0].collections])
    np.testing.assert_allclose(points.T, [found.columns["PC1"], found.columns["PC2"]])
    assert [note.get_text() for note in figure.axes[0].texts] == names


def test_samples_that_cannot_be_compared_are_refused(bench):
    sites = bench.sites()
    table, words = bench.counts(sites), ["pca", "--context", "CHH"]
    assert "from 2 to 500 samples" in bench.error(*words, table, status=2)
    assert "from 2 to 500 samples" in bench.error(*words, *[table] * 501, status=2)
    assert "leave out few" in bench.error(*words, table, bench.counts(sites[::15], "few"), bench.counts(sites))
    unread = bench.counts([site._replace(methylated=0, total=0) for site in sites], "unread")
    assert "unread: no CHH site has reads" in bench.error(*words, table, unread)
    bins = bench.lines([("1", start, "*", 1, 1, "CG", "CGN") for start in range(1, 2000, 100)])
    assert "its rows are bins" in bench.error("pca", bins, bins)
    assert "cannot write" in bench.error(*words, bins, bins, "--tree", bench.folder / "absent" / "tree")


def test_letters_that_the_fonts_lack_raise_no_warning_of_matplotlib(recwarn):
    levels = true_levels()
    found = api.pca({"\N{LINEAR B SYLLABLE B008 A}": library(levels[0], 2, 0), "b": library(levels[3], 2, 1)})
    with styled_figure() as figure:
        list(found.text(figure))
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
