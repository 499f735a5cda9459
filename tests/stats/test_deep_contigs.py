"""A chloroplast must not lower the genome's weighted levels."""

from dataclasses import replace

import numpy as np
import pytest

from methstream import api
from methstream.contexts import TRINUCLEOTIDES
from methstream.sites import Contigs, Sites, in_chunks_of

CODES = np.array([TRINUCLEOTIDES.index(name) for name in ("CGA", "CAG", "CTT")], np.uint8)
# By name: sites, bases from one to the next, depth and level
GENOME = {"chr1": (60_000, 20, 5, 0.4), "chr2": (60_000, 5, 5, 0.4)}
ORGANELLES = {"Pt": (3000, 5, 400, 0.005), "Mt": (1000, 5, 70, 0.01)}
SCAFFOLDS = {f"scaffold{number}": (50, 5, 5, 0.6) for number in range(40)}
ALL = GENOME | ORGANELLES | SCAFFOLDS


def table(contigs):
    """A contig's counts depend on its name alone."""
    parts, names = [], Contigs(contigs)
    for index, (name, (count, step, depth, level)) in enumerate(contigs.items()):
        random = np.random.default_rng(list(name.encode()))
        total = random.poisson(depth, count).astype(np.uint32)
        place = np.full(count, index, np.int32), np.arange(count) * step + 1, np.zeros(count, np.uint8)
        methylated = random.binomial(total, level).astype(np.uint32)
        parts.append(Sites(names, *place, CODES[np.arange(count) % 3], methylated, total))
    return Sites.join(parts)


def plain_summary(contigs, **options):
    return api.summarize([table(contigs)], api.SummaryOptions(keep_deep_contigs=True, **options)).to_pandas()


def left_out(contigs, **options):
    return api.summarize([table(contigs)], api.SummaryOptions(**options)).summary().figures.get("deep_contigs")


@pytest.fixture
def genes(tmp_path):
    path = tmp_path / "genes.bed"
    path.write_text("".join(f"{name}\t100\t4000\n" for name in ALL))
    return (path,)


@pytest.mark.parametrize("chunk_sites", [700, 3010, 200_000])
@pytest.mark.parametrize("seed", range(3))
def test_the_summary_is_that_of_the_genome_in_any_order_and_chunks(seed, chunk_sites):
    order = np.random.default_rng(seed).permutation(list(ALL)).tolist() if seed else [*ORGANELLES, *SCAFFOLDS, *GENOME]
    found = api.summarize(in_chunks_of([table({name: ALL[name] for name in order})], chunk_sites))
    assert found.to_pandas().equals(plain_summary(GENOME | SCAFFOLDS))
    assert "left out Pt, Mt, with 68% of the reads" in found.summary().warnings[0]


def test_the_option_keeps_them():
    assert plain_summary(ALL)["reads_total"].iloc[-1] == table(ALL).total.sum()


def test_a_table_without_contexts_loses_them_too():
    sites = table(ALL)
    unknown = np.full_like(sites.context, TRINUCLEOTIDES.index("CNN"))
    sites = replace(sites, context=unknown, info=replace(sites.info, contexts_known=False))
    assert api.summarize([sites])["all"].reads_total == table(GENOME | SCAFFOLDS).total.sum()


def test_a_deep_control_still_gives_its_rate():
    options = api.SummaryOptions(control=("Pt",))
    found = api.summarize([table(ALL)], options).to_pandas()
    assert found.equals(plain_summary(GENOME | SCAFFOLDS | {"Pt": ALL["Pt"]}, control=("Pt",)))
    assert left_out(ALL, control=("Pt",)) == "Mt"


@pytest.mark.parametrize(
    "other",
    [(3000, 5, 40, 0), (3000, 400, 400, 0), (10, 5, 400, 0), (3000, 5, 400, 0.35)],
    ids=["under ten times as deep", "as long as a chromosome", "too few reads to matter", "methylated"],
)
@pytest.mark.parametrize("is_first", [False, True])
def test_other_contigs_stay(other, is_first):
    assert not left_out({"other": other} | GENOME if is_first else GENOME | {"other": other})


@pytest.mark.parametrize(("genome_level", "level"), [(0.01, 0.01), (0.13, 0.08)], ids=["an insect", "poor conversion"])
def test_an_organelle_need_not_be_far_below_the_genome_nor_near_0(genome_level, level):
    assert left_out({"chr1": (120_000, 20, 5, genome_level), "Pt": (1000, 5, 100, level)}) == "Pt"


def test_a_scaffold_with_a_target_of_a_capture_stays():
    sites = table(GENOME | {"scaffold": (3000, 5, 5, 0)})
    sites.total[-300:] = 1000
    assert not api.summarize([sites]).summary().warnings


def test_an_organelle_in_many_pieces_is_left_out_whole():
    pieces = {f"piece{number}": (200, 5, 400, 0) for number in range(15)}
    assert set(left_out(GENOME | pieces).split(",")) == set(pieces)


def test_a_deep_amplicon_of_a_panel_stays():
    assert not left_out({f"amplicon{number}": (100, 3, 100 if number else 5000, 0.01) for number in range(50)})


def test_an_organelle_is_found_where_few_sites_have_a_second_read():
    assert left_out({"chr1": (1_200_000, 3, 0.1, 0.4), "Pt": (3000, 5, 3, 0)}) == "Pt"


def test_an_organelle_is_found_among_many_scaffolds_of_as_large_a_share():
    scaffolds = {f"scaffold{number}": (6000, 5, 5, 0.4) for number in range(20)}
    assert left_out({"Pt": ALL["Pt"]} | scaffolds) == left_out(scaffolds | {"Pt": ALL["Pt"]}) == "Pt"


def test_a_profile_is_that_of_the_genome(genes):
    options = api.ProfileOptions(annotation=genes)
    found = api.profile([table(ALL)], options)
    assert found.to_pandas().equals(api.profile([table(GENOME | SCAFFOLDS)], options).to_pandas())
    assert [warning[:16] for warning in found.summary().warnings] == ["left out Pt, Mt,"]


def test_the_report_leaves_them_out_and_says_so(genes, tmp_path):
    api.report([table(ALL)], api.ReportOptions(annotation=genes, fractions=(0.5,))).write(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "leave out Pt and Mt," in page
    assert "The 122,000 sites have a mean depth of 5.0" in page
    assert "(a mean depth of 2.5)" in page
    assert "Within genes the raw level is 5" in page
