from dataclasses import replace

import pytest

from methstream.runtime import Runtime
from methstream.sites import StreamInfo
from methstream.tables.reader import read_table
from methstream.tables.writer import write_table
from tests.tables.samples import CG_ROWS, DIALECTS, ROWS, WITHOUT_CONTEXT, Row, bed, percent_and_counts, table

LEAF = StreamInfo("leaf")
EVERY_CONTEXT = ("CG", "CHG", "CHH")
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
    assert info_of(table(dialect), reference=reference, complete=True) == replace(LEAF, contexts=EVERY_CONTEXT)
    if dialect not in WITHOUT_CONTEXT:
        assert info_of(table(dialect), input_format=DIALECTS[dialect][0]) == LEAF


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
        (None, lambda r: f"{bed(r, 2)} 0.500 4", None),
        (None, lambda r: f"{bed(r, 2)} 0.500 4 C:0.500:2,G:0.500:2", None),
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


@pytest.mark.parametrize(("count", "width"), [(29, 1), (30, 10)])
def test_enough_bins_give_their_width(count, width, info_of, reference):
    assert info_of(bins(count), reference=reference) == replace(
        LEAF, bin_width=width, merged=EVERY_CONTEXT, strands_known=False
    )


def test_stranded_sites_on_a_grid_are_not_bins(info_of):
    assert info_of(table("methimpute", [Row("c", 1 + 10 * n, "+", "CGA", 1, 2) for n in range(40)])) == LEAF


@pytest.mark.parametrize("contig", ["chr1", "not_in_the_reference"])
def test_bins_that_were_read_keep_their_width_in_a_track(contig, save, reference, tmp_path):
    write_table(
        tmp_path / "out", read_table(save(bins(30, contig)), Runtime(), reference=reference), "bedgraph", Runtime()
    )
    assert (tmp_path / "out").read_text().splitlines()[-1] == f"{contig}\t290\t300\t0.625000"
