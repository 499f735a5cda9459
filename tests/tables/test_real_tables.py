"""Files that other tools wrote, against a plain reading of their columns."""

import gzip
import re

import numpy as np
import pytest

from methstream.contexts import BASES
from methstream.errors import DataError
from methstream.io.reference import LETTERS, Reference
from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.tables.reader import read_table
from methstream.tables.tally import TableTally
from tests.tables.samples import read_path


def share_of(share, total):
    return int(float(share) * int(total) + 0.5), total


# For each file: its format, and a row's contig, position, methylated reads and total.
FILES = {
    "allc-with-header.tsv": ("allc", lambda f: (f[0], f[1], f[4], f[5])),
    "allc.tsv": ("allc", lambda f: (f[0], f[1], f[4], f[5])),
    "biscuit.bed": ("biscuit", lambda f: (f[0], f[2], *share_of(f[3], f[4]))),
    "bismark.cov.gz": ("coverage", lambda f: (f[0], f[1], f[4], int(f[4]) + int(f[5]))),
    "encode-bedmethyl.bed": ("bedmethyl", lambda f: (f[0], f[2], (int(f[10]) * int(f[9]) + 50) // 100, f[9])),
    "methratio-five-base.txt": ("methratio", lambda f: (f[0], f[1], f[6], f[7])),
    "methyldackel_CpG.bedGraph": ("methyldackel", lambda f: (f[0], f[2], f[4], int(f[4]) + int(f[5]))),
    "methylkit-unsorted.txt": ("methylkit", lambda f: (f[1], f[2], *share_of(float(f[5]) / 100, f[4]))),
    "methylstar-comma.txt": ("methylstar", lambda f: (f[0], f[1], f[4], f[5])),
    "modkit-bedmethyl.bed": ("bedmethyl", lambda f: (f[0], f[2], f[11], f[9])),
}
WITHOUT_CONTEXT = ("biscuit.bed", "bismark.cov.gz", "modkit-bedmethyl.bed")


class AllCytosines:
    """Stands in for a genome that is too large to keep: every base is a C."""

    def __init__(self, names):
        self.contigs = Contigs(dict.fromkeys(names))
        self.lengths = np.full(len(self.contigs), 2**31)

    def fetch(self, _contig, start, end):
        return np.full(end - start, BASES.index("C"), np.uint8)


def plain_reading(path, name):
    text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()
    rows = [line.split("," if "comma" in name else "\t") for line in text.splitlines()]
    values = [FILES[name][1](row) for row in rows if len(row) > 4 and row[1 + ("methylkit" in name)].isdigit()]
    return [(contig, *map(int, numbers)) for contig, *numbers in values]


def test_every_file_is_listed(shared):
    assert {path.name for path in (shared / "tables").iterdir()} == set(FILES)


@pytest.mark.parametrize("name", [name for name in FILES if "unsorted" not in name])
def test_file_is_read_right(name, shared):
    path, tally, reference = shared / "tables" / name, TableTally(), None
    expected = plain_reading(path, name)
    if name in WITHOUT_CONTEXT:
        with pytest.raises(DataError, match="gives no contexts; give its reference with -T"):
            read_path(path)
        reference = AllCytosines(row[0] for row in expected)
    found = read_path(path, Runtime(block_bytes=4096), reference=reference, tally=tally)
    assert [(row.contig, row.position, row.m, row.n) for row in found] == expected
    assert tally.layout == FILES[name][0]


def test_unsorted_methylkit_is_refused_and_then_read(shared, read):
    path = shared / "tables" / "methylkit-unsorted.txt"
    with pytest.raises(DataError, match=r"line 3: the table is not sorted.* sort -k2,2 -k3,3n"):
        read_path(path)
    header, *lines = path.read_text().splitlines(keepends=True)
    lines = sorted((line for line in lines if "\tF\t" in line), key=lambda line: int(line.split()[2]))
    found = read(header + "".join(lines), Runtime(block_bytes=4096), reference=AllCytosines(["chr21"]))
    assert len(found) == len(lines)
    assert {(row.contig, row.position, row.m, row.n) for row in found} <= set(plain_reading(path, path.name))


def test_five_bases_on_the_minus_strand_match_the_reference(shared):
    path = shared / "tables" / "methratio-five-base.txt"
    with Reference(shared / "arabidopsis" / "reference.fa.gz", Runtime()) as reference:
        assert read_path(path) == read_path(path, reference=reference)


def test_the_methimpute_tutorial_is_completed(shared):
    folder, runtime, tally = shared / "arabidopsis", Runtime(2), TableTally()
    with Reference(folder / "reference.fa.gz", runtime) as reference:
        chunks = read_table(folder / "shallow.CGmap.gz", runtime, reference=reference, complete=True, tally=tally)
        sites = Sites.join(list(chunks))
        bases = "NN" + reference.fetch(0, 0, int(reference.lengths[0]), LETTERS).tobytes().decode() + "NN"
    assert (tally.rows, tally.disagreeing, np.count_nonzero(sites.total)) == (110_927, 3, 110_927)
    plus = re.finditer("(?=CG|C[ACT][ACGT])", bases)
    minus = re.finditer("(?<=C)G|(?<=[ACGT][AGT])G", bases)
    listed = sorted([(found.start() - 1, 0) for found in plus] + [(found.start() - 1, 1) for found in minus])
    assert list(zip(sites.position.tolist(), sites.strand.tolist(), strict=True))[:-3] == listed
