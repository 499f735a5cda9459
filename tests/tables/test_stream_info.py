from dataclasses import replace

import pytest

from methstream.runtime import Runtime
from methstream.sites import StreamInfo
from methstream.stats.totals import summarize
from methstream.tables.formats import COUNT_FORMATS
from methstream.tables.reader import read_table
from methstream.tables.writer import write_table
from tests.tables.samples import (
    CG_ROWS,
    DIALECTS,
    ROWS,
    WITHOUT_CONTEXT,
    Row,
    bed,
    cytosines,
    percent_and_counts,
    random_genome,
    table,
    with_reads,
)

EVERY_CONTEXT = ("CG", "CHG", "CHH")
LEAF = StreamInfo("leaf", EVERY_CONTEXT)
PLUS_CG = [row for row in CG_ROWS if row.strand == "+"]


@pytest.fixture
def info_of(save):
    """The one description that all the chunks of a table carry."""

    def info_of(text, **options):
        chunks = list(read_table(save(text, "leaf.CX.txt"), Runtime(chunk_sites=7, block_bytes=300), **options))
        assert len(chunks) > 1
        (info,) = {chunk.info for chunk in chunks}
        return info

    return info_of


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_layout(dialect, info_of, reference):
    assert info_of(table(dialect), reference=reference) == LEAF
    assert info_of(table(dialect), reference=reference, complete=True) == LEAF
    if dialect not in WITHOUT_CONTEXT:
        assert info_of(table(dialect), input_format=DIALECTS[dialect][0]) == LEAF
    else:
        found = info_of(table(dialect), input_format=DIALECTS[dialect][0], needs_contexts=False)
        assert (found.contexts, found.contexts_known) == (None, False)


@pytest.mark.parametrize(("word", "context"), [("CpG", "CG"), ("CHG", "CHG"), ("CHH", "CHH")])
def test_a_title_gives_the_context_and_only_the_reference_the_strands(word, context, info_of, reference):
    text = f'track type="bedGraph" description="x {word} methylation levels"\n'
    text += table("coverage, zero", [row for row in ROWS if row.context == context])
    assert info_of(text) == replace(LEAF, contexts=(context,), strands_known=False)
    assert info_of(text, reference=reference) == replace(LEAF, contexts=(context,))


@pytest.mark.parametrize(
    ("name", "write", "contexts"),
    [
        ("coverage-merged", lambda r: f"{r.contig} {r.position} {r.position + 1} {percent_and_counts(r)}", ("CG",)),
        (None, lambda r: f"{bed(r, 2)} {percent_and_counts(r)}", ("CG",)),
        (None, lambda r: f"{bed(r, 2)} 0.500 4", ("CG",)),
        (None, lambda r: f"{bed(r, 2)} 0.500 4 C:0.500:2,G:0.500:2", ("CG",)),
    ],
    ids=["Bismark", "Bismark from 0", "BISCUIT", "BISCUIT with strands"],
)
def test_merged_layouts(name, write, contexts, info_of, reference):
    text = "".join(write(row).replace(" ", "\t") + "\n" for row in PLUS_CG)
    assert info_of(text, input_format=name, reference=reference) == replace(LEAF, contexts=contexts, merged=("CG",))


def test_merged_chg(info_of):
    text = 'track type="bedGraph" description="x CHG merged methylation levels"\n'
    text += "".join(f"c\t{start}\t{start + 3}\t50\t1\t1\n" for start in range(0, 90, 3))
    assert info_of(text) == replace(LEAF, contexts=("CHG",), merged=("CHG",))


def test_completion_finds_merged_strands(info_of, reference_of):
    rows = [PLUS_CG[0]._replace(contig="c", position=3 * n + 1, bases="CGA") for n in range(30)]
    found = info_of(table("cx", rows), reference=reference_of({"c": "CGA" * 40}), complete=True)
    assert found == replace(LEAF, contexts=("CG",), merged=("CG",))


def bins(count, contig="chr1"):
    rows = [Row(contig, 1 + 10 * n, "*", bases, 1, 2) for n in range(count) for bases in ("CGN", "CHH")]
    return table("methimpute", rows)


@pytest.mark.parametrize("count", [4, 30])
def test_bins_give_their_width(count, info_of, reference):
    found = info_of(bins(count), reference=reference)
    assert found == replace(LEAF, bin_width=10, merged=EVERY_CONTEXT, strands_known=False)


@pytest.mark.parametrize(("positions", "width"), [((1, 101), 100), ((201, 301, 501), 100), ((5, 9, 33), 1), ((7,), 1)])
def test_a_few_bins_of_one_context_are_told_from_cytosines(positions, width, save):
    (sites,) = read_table(save(table("methimpute", [Row("c", n, "*", "CGN", 1, 2) for n in positions])), Runtime())
    assert sites.info.bin_width == width


def test_stranded_sites_on_a_grid_are_not_bins(info_of):
    assert info_of(table("methimpute", [Row("c", 1 + 10 * n, "+", "CGA", 1, 2) for n in range(40)])).bin_width == 1


@pytest.mark.parametrize("name", [*COUNT_FORMATS])
@pytest.mark.parametrize("contexts", [EVERY_CONTEXT, ("CG",), ("CG", "CHG"), ("CHH",)], ids="+".join)
@pytest.mark.parametrize("merges", [False, True])
def test_what_cgcount_writes_reads_back_as_it_was(name, contexts, merges, save, reference_of, tmp_path):
    genome = random_genome(5, {"c": 3000})
    rows = [row for row in with_reads(cytosines(genome)) if row.context in contexts]
    if merges:
        rows = [
            row._replace(strand="*") if row.context == "CG" else row
            for row in rows
            if row.strand + row.context != "-CG"
        ]
    info = replace(LEAF, contexts=contexts, merged=("CG",) * (merges and "CG" in contexts))
    sites = [replace(chunk, info=info) for chunk in read_table(save(table("cx", rows)), Runtime())]
    write_table(tmp_path / "leaf.txt", sites, name, Runtime())
    for reference in [reference_of(genome), *[None] * (name not in ("coverage", "methylkit", "dss"))]:
        assert {chunk.info for chunk in read_table(tmp_path / "leaf.txt", Runtime(), reference=reference)} == {info}


def test_unknown_strands_are_not_taken_for_merged_ones(info_of, read, reference):
    text = table("cx", [row._replace(strand=".") for row in CG_ROWS])
    assert info_of(text) == replace(LEAF, contexts=("CG",), strands_known=False)
    assert read(text, reference=reference) == CG_ROWS


def test_a_context_that_starts_late_is_kept_without_a_reference(save):
    rows = [Row("c", n + 1, "+-"[n % 2], "CGA", 1, 2) for n in range(12_000)] + [Row("d", 1, "+", "CAG", 1, 2)]
    chunks = list(read_table(save(table("cx", rows)), Runtime(block_bytes=9999)))
    assert (sum(map(len, chunks)), chunks[0].info.contexts, chunks[-1].info.contexts) == (
        12_001,
        ("CG",),
        ("CG", "CHG"),
    )


def test_a_table_with_no_contexts_has_a_total(save):
    summaries = summarize(read_table(save(table("coverage")), Runtime(), needs_contexts=False))
    expected = len(ROWS), sum(row.m for row in ROWS), sum(row.n for row in ROWS)
    found = {name: (row.sites, row.reads_methylated, row.reads_total) for name, row in summaries.items()}
    assert found == {"unknown": expected, "all": expected}


def test_bins_that_were_read_keep_their_width_in_a_track(save, reference, tmp_path):
    chunks = read_table(save(bins(30)), Runtime(), reference=reference)
    write_table(tmp_path / "out", chunks, "bedgraph", Runtime())
    assert (tmp_path / "out").read_text().splitlines()[-1] == "chr1\t290\t300\t0.625000"


def test_bins_are_held_to_the_reference_s_contigs(refusal, reference):
    assert "contig Chr1 is not in" in refusal(bins(30, "Chr1"), reference=reference)
    assert "past its end, first at chr1:501" in refusal(bins(60), reference=reference)


def test_merged_chg_shows_in_a_report(info_of):
    rows = with_reads(cytosines(random_genome(2, {"c": 3000})))
    rows = [row for row in rows if row.strand == "+" or row.bases not in ("CAG", "CTG")]
    assert info_of(table("cx", rows)) == replace(LEAF, merged=("CHG",))


def test_an_amplicon_of_one_strand_is_not_merged(info_of):
    rows = with_reads(cytosines(random_genome(2, {"c": 3000})))
    assert info_of(table("cgmap", [row for row in rows if row.strand == "+"])) == LEAF
