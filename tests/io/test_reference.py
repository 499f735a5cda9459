import gzip
import lzma
import os
import random

import numpy as np
import pysam
import pytest

from methstream.errors import DataError
from methstream.io import bgzf
from methstream.io.reference import LETTERS, Reference
from methstream.runtime import Runtime


def genome(seed=1, empty=0):
    rng = random.Random(seed)
    lengths = {"chr1": 701, "2": 1, "empty": empty, "scaffold|3": 250}
    return {name: "".join(rng.choices("ACGTNR", [8, 8, 8, 8, 1, 1], k=size)) for name, size in lengths.items()}


def fasta(sequences, width=60):
    lines = (
        line
        for name, bases in sequences.items()
        for line in (f">{name}", *(bases[i : i + width] for i in range(0, len(bases), width)))
    )
    return "".join(f"{line}\n" for line in lines).encode()


AS_SAVED = {
    "clean": fasta,
    "one line": lambda sequences: fasta(sequences, 10_000),
    "odd width": lambda sequences: fasta(sequences, 7),
    "soft-masked": lambda sequences: fasta({name: bases.lower() for name, bases in sequences.items()}),
    "described": lambda sequences: fasta({f"{name} a > b\tc": bases for name, bases in sequences.items()}),
    "CRLF and BOM": lambda sequences: b"\xef\xbb\xbf" + fasta(sequences).replace(b"\n", b"\r\n"),
    "CRLF": lambda sequences: fasta(sequences).replace(b"\n", b"\r\n"),
    "blank lines": lambda sequences: fasta(sequences).replace(b">", b"\n>").rstrip(),
    "gzip": lambda sequences: gzip.compress(fasta(sequences)),
    "bgzip": lambda sequences: b"".join(bgzf.compress([fasta(sequences)], 6, Runtime())),
    "xz": lambda sequences: lzma.compress(fasta(sequences)),
}


def opened(tmp_path, content, runtime=None):
    (tmp_path / "ref").write_bytes(content)
    return Reference(tmp_path / "ref", runtime or Runtime())


@pytest.mark.parametrize("form", AS_SAVED)
def test_any_saved_form_gives_the_same_bases(tmp_path, runtime, form):
    sequences, rng = genome(), random.Random(2)
    reference = opened(tmp_path, AS_SAVED[form](sequences), runtime)
    assert reference.contigs.names == list(sequences)
    assert reference.lengths.tolist() == [len(bases) for bases in sequences.values()]
    for contig, bases in enumerate(sequences.values()):
        for _ in range(30):
            start, end = sorted(rng.randint(-5, len(bases) + 5) for _ in range(2))
            expected = ("N" * 5 + bases + "N" * 5)[start + 5 : end + 5]
            assert reference.fetch(contig, start, end, LETTERS).tobytes().decode() == expected


def indexed(tmp_path, content):
    (path := tmp_path / "ref.fa").write_bytes(content)
    pysam.faidx(str(path))
    return path


def letters(reference):
    return {
        name: reference.fetch(contig, 0, reference.lengths[contig], LETTERS).tobytes().decode()
        for contig, name in enumerate(reference.contigs.names)
    }


@pytest.mark.parametrize("form", ["clean", "one line", "odd width", "soft-masked", "described", "CRLF", "blank lines"])
def test_an_indexed_fasta_is_read_where_it_lies(tmp_path, form):
    sequences, rng = genome(empty=120), random.Random(2)
    content = AS_SAVED[form](sequences).lstrip()
    reference = Reference(indexed(tmp_path, content), Runtime(tmp_dir=str(tmp_path / "no temporary files")))
    assert letters(reference) == sequences
    for contig, bases in enumerate(sequences.values()):
        for _ in range(100):
            start, end = sorted(rng.randint(-5, len(bases) + 5) for _ in range(2))
            expected = ("N" * 5 + bases + "N" * 5)[start + 5 : end + 5]
            assert reference.fetch(contig, start, end).tolist() == ["ACGT".find(base) % 5 for base in expected]


def bgzipped(tmp_path, sequences):
    return indexed(tmp_path, b"".join(bgzf.compress([fasta(sequences)], 1, Runtime())))


def long_genome(seed):
    letters = np.random.default_rng(seed).choice(np.frombuffer(b"ACGT", np.uint8), 1_500_000).tobytes().decode()
    return {"long": letters, "short": letters[:70]}


def test_one_pass_over_an_indexed_bgzip_fasta_takes_no_temporary_space(tmp_path):
    sequences = long_genome(1)
    reference = Reference(bgzipped(tmp_path, sequences), Runtime(tmp_dir=str(tmp_path / "no temporary files")))
    assert letters(reference) == sequences


def test_an_indexed_bgzip_fasta_may_be_read_in_any_order(tmp_path):
    sequences, rng = long_genome(1), random.Random(2)
    reference = Reference(bgzipped(tmp_path, sequences), Runtime())
    for _ in range(200):
        start = rng.randrange(1_400_000)
        end = start + rng.choice((0, 1, 100, 100_000))
        assert reference.fetch(0, start, end, LETTERS).tobytes().decode() == sequences["long"][start:end]


@pytest.mark.parametrize("fault", ["missing", "empty", "cut", "foreign"])
def test_a_bad_gzi_is_not_used(tmp_path, fault):
    index, sequences = tmp_path / "ref.fa.gzi", long_genome(1)
    bgzipped(tmp_path, long_genome(2))
    foreign = index.read_bytes()
    path = bgzipped(tmp_path, sequences)
    if fault == "missing":
        index.unlink()
    else:
        index.write_bytes({"empty": b"", "cut": index.read_bytes()[:-16], "foreign": foreign}[fault])
    assert letters(Reference(path, Runtime())) == sequences


def test_a_cut_bgzip_fasta_is_an_error_in_spite_of_its_indexes(tmp_path):
    path = bgzipped(tmp_path, genome(empty=5))
    path.write_bytes(path.read_bytes()[: -len(bgzf.END_OF_FILE)])
    os.utime(path, (0, 0))
    with pytest.raises(DataError, match="cut short"):
        Reference(path, Runtime())


def test_a_long_window_of_an_indexed_fasta_is_whole(tmp_path):
    sequences = {"long": "".join(random.Random(5).choices("ACGT", k=600_001))}
    assert letters(Reference(indexed(tmp_path, fasta(sequences)), Runtime())) == sequences


INDEXED = b">a\nACGT\nACGT\nACGT\nAC\n>b\nGGCC\nTT\n"


@pytest.mark.parametrize(
    "edited",
    [
        INDEXED + b">c\nAC\n",
        INDEXED + b"\n" * 200 + b">c\nAC\n",
        INDEXED[:-2] + b"\n",
        INDEXED[:-1] + b"A\n",
        INDEXED.replace(b">b", b">c"),
        INDEXED + b"GG",
        INDEXED.replace(b"AC\n>", b"A\n\n>"),
        INDEXED.replace(b"a\nACGT\n", b"a\nACGTA"),
        INDEXED.replace(b"ACGT\nAC\n", b"ACGTAAC\n"),
        INDEXED.replace(b"\n", b"\r\n"),
        gzip.compress(INDEXED, mtime=0),
    ],
    ids=range(11),
)
def test_the_index_of_another_file_is_not_used(tmp_path, edited):
    path = indexed(tmp_path, INDEXED)
    path.write_bytes(edited)
    os.utime(path, (0, 0))
    assert letters(Reference(path, Runtime())) == letters(opened(tmp_path, edited))


@pytest.mark.parametrize("index", ["", "words\n", "a\t14\t3\t0\t1\n", f"a\t{10**30}\t3\t4\t5\n", "a\t14\t-3\t4\t5\n"])
def test_a_damaged_index_is_not_used(tmp_path, index):
    path = indexed(tmp_path, INDEXED)
    (tmp_path / "ref.fa.fai").write_text(index)
    assert letters(Reference(path, Runtime())) == {"a": "ACGTACGTACGTAC", "b": "GGCCTT"}


def test_an_edit_that_only_the_bases_show_is_never_misread(tmp_path):
    path = indexed(tmp_path, INDEXED)
    path.write_bytes(INDEXED.replace(b"ACGT\nACGT\nACGT", b"ACGT\nACGTAACGT"))
    os.utime(tmp_path / "ref.fa.fai", (0, 0))
    assert letters(Reference(path, Runtime()))["a"] == "ACGTACGTAACGTAC"
    os.utime(path, (0, 0))
    with pytest.raises(DataError, match="a:1-14: the lines are not as"):
        letters(Reference(path, Runtime()))


def test_an_index_does_not_excuse_two_contigs_of_one_name(tmp_path):
    path = indexed(tmp_path, INDEXED)
    path.write_bytes(INDEXED.replace(b">b", b">a"))
    index = tmp_path / "ref.fa.fai"
    index.write_text(index.read_text().replace("b", "a"))
    with pytest.raises(DataError, match="a second sequence is named a"):
        Reference(path, Runtime())


def test_gaps_and_other_letters_are_n(tmp_path):
    content = b">a\nA-*.xUyC\n"
    for reference in (opened(tmp_path, content), Reference(indexed(tmp_path, content), Runtime())):
        assert letters(reference) == {"a": "ANNNNNYC"}


def test_a_fasta_whose_lines_end_in_cr_is_refused_at_1_mib(tmp_path):
    with pytest.raises(DataError, match="do its lines end in LF"):
        opened(tmp_path, b">a\r" + b"ACG\r" * 2**18)


def test_a_bad_letter_in_an_indexed_fasta_is_named(tmp_path):
    with pytest.raises(DataError, match="b:1-6: '7' is not a base"):
        letters(Reference(indexed(tmp_path, INDEXED.replace(b"GGCC", b"G7CC")), Runtime()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no sequence"),
        (b"chr1\t5\t+\n", "not a FASTA"),
        (b">a\nACGT\nAC7T\n", "line 3: '7' is not a base"),
        (b">a\nAC\n\n>a two\nAC\n", "line 4: a second sequence is named a"),
        (b">\nAC\n", "line 1: a sequence has no name"),
        (gzip.compress(fasta(genome()), mtime=0)[:-9], "cut short"),
    ],
)
def test_a_bad_fasta_names_its_fault(tmp_path, runtime, content, message):
    with pytest.raises(DataError, match=message):
        opened(tmp_path, content, runtime)


@pytest.mark.parametrize("has_index", [False, True])
def test_many_intervals_are_fetched_as_each_is_alone(tmp_path, has_index):
    (tmp_path / "ref.fa").write_bytes(fasta(genome(empty=120 if has_index else 0)))
    if has_index:
        pysam.faidx(str(tmp_path / "ref.fa"))
    rng = np.random.default_rng(1)
    with Reference(tmp_path / "ref.fa", Runtime()) as reference:
        contigs = rng.integers(4, size=500, dtype=np.int32)
        starts = rng.integers(-5, reference.lengths[contigs] + 5)
        ends = starts + rng.integers(12, size=500)
        alone = [reference.fetch(*interval, LETTERS) for interval in zip(contigs, starts, ends, strict=True)]
        assert np.array_equal(reference.fetch_many(contigs, starts, ends, LETTERS), np.concatenate(alone))
