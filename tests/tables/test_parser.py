"""The quick paths of the C parser against plain Python, and against its own tolerant path."""

import random

import numpy as np
import pytest

from methstream.contexts import STATUS_NAMES
from methstream.core import lib
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.formats import LAYOUTS
from methstream.tables.parser import TableParser
from methstream.tables.reader import read_table
from tests.tables.samples import CYTOSINES, DIALECTS, Row, as_rows, by_class, called, table


def random_rows(seed, count):
    """Names, positions and counts of every length."""
    rng = random.Random(seed)
    rows = []
    for length in (1, 7, 8, 15, 16, 17, 33, 50, 300):
        position = rng.choice([0, 9_990, 99_999_900, 2**32 - 100, 10**14])
        for _ in range(count):
            position += rng.choice([1, 1, 2, 3, 9, 5000])
            n = rng.randrange(1, 10 ** rng.choice([1, 1, 1, 2, 2, 3, 4, 5, 9]))
            rows.append(Row("c" * length, position, *rng.choice(CYTOSINES)[2:4], rng.randint(0, n), n))
    return rows


def random_calls(rng):
    posteriors = [f"{rng.choice([0, 1, rng.random(), rng.random()]):.4f}" for _ in range(3)]
    return [*posteriors, rng.choice(STATUS_NAMES), f"{rng.choice([0, 1, rng.random()]):.6f}"]


def methylome(rows, calls):
    return "".join(f"{called(row)} {' '.join(call)}\n" for row, call in zip(rows, calls, strict=True)).replace(
        " ", "\t"
    )


@pytest.mark.parametrize("dialect", ["cx", "allc", "methylstar"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_counts_match_plain_python(dialect, line_end, read, runtime):
    rows = random_rows(0, 120)
    assert read(table(dialect, rows).replace("\n", line_end), runtime) == rows


def test_calls_match_plain_python(save, runtime):
    rng, rows = random.Random(1), random_rows(1, 120)
    calls = [random_calls(rng) for _ in rows]
    chunks = list(read_table(save(table("methimpute", []) + methylome(rows, calls)), runtime))
    assert max(map(len, chunks)) <= runtime.chunk_sites
    assert by_class(as_rows(chunks)) == by_class(rows)
    for found, written in zip(Sites.join(chunks).calls.columns().values(), zip(*calls, strict=True), strict=True):
        expected = [STATUS_NAMES.index(word) if word in STATUS_NAMES else float(word) for word in written]
        np.testing.assert_array_equal(found, np.array(expected, found.dtype))


@pytest.mark.parametrize("dialect", ["cx", "cx with multireads", "methimpute", "cgmap"])
def test_quick_paths_take_a_spoiled_line_as_the_tolerant_one_does(dialect):
    dialect, _, multireads = dialect.partition(" with ")
    name = DIALECTS[dialect][0]
    layout = next(layout for layout in LAYOUTS if (layout.name, layout.has_multireads) == (name, bool(multireads)))
    parser = TableParser(layout, "\t", len(layout.fields))
    rng = random.Random(2)
    rows = [
        row._replace(contig="chr1", position=12_340 + n, m=n % 3, n=3 + 4 * n) for n, row in enumerate(CYTOSINES[:4])
    ]
    text = methylome(rows, [random_calls(rng) for _ in rows]) if dialect == "methimpute" else table(dialect, rows)
    if multireads:
        endings = "0\t0\t0.00", "3\t12\t0.57", "0\t0\t0.00", "104\t7\t1.00"
        text = "".join(f"{line}\t{ending}\n" for line, ending in zip(text.splitlines(), endings, strict=True))
    clean = text.encode()
    for start in range(clean.index(b"\n"), len(clean) - 1):
        for letter in b"\t\n\r ,.-/:019CGHNMI\xb0":
            spoiled = clean[:start] + bytes([letter]) + clean[start + rng.choice([0, 1, 1]) :]
            # The quick paths keep away from the end of the text.
            slow, quick = (parser.parse(spoiled + tail) for tail in (b"", b"#" * 2000 + b"\n"))
            assert (quick.fault, quick.contig_names()) == (slow.fault, slow.contig_names()), spoiled
            for name, column in quick.sites.columns().items():
                assert name == "contig" or column.tobytes() == slow.sites.columns()[name].tobytes(), spoiled


@pytest.mark.parametrize("has_multireads", [False, True])
@pytest.mark.parametrize("start", [0, 9_000, 10**9 - 500])
def test_batches_of_a_report_are_read_as_each_line_alone_is(start, has_multireads, on_both_paths):
    layout = next(layout for layout in LAYOUTS if (layout.name, layout.has_multireads) == ("cx", has_multireads))
    parser, rng, lines = TableParser(layout, "\t", len(layout.fields)), random.Random(start), []
    for position in range(start + 1, start + 2500, 2):
        counts = [str(rng.randrange(10 ** rng.choice([1] * 40 + [2] * 10 + [3, 3, 4, 5]))) for _ in range(4)]
        bases = "".join(rng.choices("ACGTHN", [20, 20, 20, 20, 3, 1], k=2))
        context = "CG" if bases[0] == "G" else "CHG" if bases[1] == "G" else "CHH"
        multireads = rng.choice([["0", "0", "0.00"], [*counts[2:], f"{rng.random():.2f}"]]) * has_multireads
        line = "\t".join(["c", str(position), rng.choice("+-"), *counts[:2], context, f"C{bases}", *multireads])
        lines.append(rng.choice([line] * 300 + [line.lower(), f"{line}\r", f"\n\n\n\n{line}"]).encode() + b"\n")

    def columns(sites):
        return {name: column.tolist() for name, column in sites.columns().items() if name != "contig"}

    alone = columns(Sites.join([parser.parse(line).sites for line in lines]))
    assert on_both_paths(lambda: columns(parser.parse(b"".join(lines)).sites)) == (alone, alone)
    for repeated in rng.sample(range(len(lines)), 60):
        parsed = parser.parse(b"".join(lines[: repeated + 1] + lines[repeated:]))
        assert (parsed.fault, len(parsed.sites)) == (lib.MS_TABLE_UNSORTED, repeated + 1)


def test_chunks_span_many_scaffolds(save):
    rows = [Row(f"s{n // 2}", 1 + n % 2, "+", "CGA", 1, 2) for n in range(4000)]
    chunks = list(read_table(save(table("cx", rows)), Runtime()))
    assert len(chunks) <= 3
    assert as_rows(chunks) == rows


def test_portable_path_reads_the_same(read, on_both_paths):
    rows = random_rows(3, 120)
    assert on_both_paths(lambda: read(table("cx", rows), Runtime())) == (rows, rows)
