"""Bismark's ambiguous reads, from FASTQ or FASTA, in batches."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

from methstream.aligners.bismark import BismarkSettings
from methstream.core import lib
from methstream.errors import DataError
from methstream.io.lines import split_lines
from methstream.io.source import open_source
from methstream.runtime import Runtime

if TYPE_CHECKING:
    from dnaio import SequenceRecord

_GAP = re.compile(r"[ \t]+")
_PRINTABLE = re.compile(r"[!-~]+")
_BASES = re.compile(r"[A-Za-z.]+")
_TO_BASES = bytes(ord(chr(code).upper()) if code in b"ACGTacgt" else ord("N") for code in range(256))
_FROM_PHRED64 = bytes(max(code - (64 - 33), ord("!")) for code in range(256))
_FASTA_QUALITY = b"I"  # as in Bismark's records
_CONVERSIONS = (bytes.maketrans(b"C", b"T"), bytes.maketrans(b"G", b"A"))
# A read can come back with a hundred places, so a batch has few.
_BYTES_FOR_A_READ = 16384
_LONGEST_LINE = 1 << 16  # far beyond any read, and it bounds the memory that a wrong file takes
_MEND = "give --ambiguous the FASTQ or FASTA files that bismark --ambiguous wrote"


def batch_size(runtime: Runtime) -> int:
    return max(runtime.block_bytes // _BYTES_FOR_A_READ, 2)


def read_batches(paths: Sequence[str], settings: BismarkSettings, runtime: Runtime) -> Iterator[bytes]:
    """Lines of name, bases and qualities, with mates in turn. All batches but the last have `batch_size` reads."""
    for mates in zip_longest(*(_file_batches(path, settings, runtime) for path in paths), fillvalue=()):
        if len(mates[0]) != len(mates[-1]):
            raise DataError(f"{paths[0]} and {paths[1]} hold different numbers of reads; {_MEND} in one run")
        yield b"\n".join(chain.from_iterable(zip(*mates, strict=True)))


def converted_fastq(batch: bytes, mates: int, first: int, complementary: bool) -> bytes:
    """The reads fully converted, and named by their numbers from `first` on."""
    lines, entries = batch.split(b"\n"), []
    for index, (bases, qualities) in enumerate(zip(lines[1::3], lines[2::3], strict=True)):
        read, mate = divmod(index, mates)
        converted = bases.translate(_CONVERSIONS[mate ^ complementary])
        entries.append(b"@%d\n%b\n+\n%b\n" % (first + read, converted, qualities))
    return b"".join(entries)


def _file_batches(path: str, settings: BismarkSettings, runtime: Runtime) -> Iterator[list[bytes]]:
    with open_source(path, runtime) as source:
        too_long = DataError(f"{path}: a line is too long to be part of a read; {_MEND}")
        lines = filter(None, split_lines(source.blocks(runtime), _LONGEST_LINE, too_long))
        start = list(islice(lines, 1))
        is_fasta = bool(start) and start[0].startswith(b">")
        lines_per_read = 2 if is_fasta else 4
        all_lines, done = chain(start, lines), 0
        while batch := list(islice(all_lines, lines_per_read * batch_size(runtime))):
            reads: list[bytes] = []
            try:
                for record in _records(batch, is_fasta):
                    reads.append(_checked_read(record, settings))
                if len(reads) * lines_per_read != len(batch):  # dnaio skips them, and the batch would be short
                    raise ValueError("there are comment lines before it")
            except ValueError as error:
                raise DataError(f"{path}: read {done + len(reads) + 1:,}: {error}; {_MEND}") from error
            yield reads
            done += len(reads)


def _records(lines: list[bytes], is_fasta: bool) -> Iterator["SequenceRecord"]:
    import dnaio

    if not is_fasta:
        # Bismark edits a read's name but not its copy after the +, and dnaio refuses two that differ.
        lines[2::4] = [line[:1] for line in lines[2::4]]
    text = io.BytesIO(b"\n".join(lines))
    try:
        yield from dnaio.FastaReader(text, keep_linebreaks=True) if is_fasta else dnaio.FastqReader(text)
    except dnaio.FileFormatError as error:
        raise ValueError(error.message.partition(". ")[0].rstrip(".")) from error


def _checked_read(record: "SequenceRecord", settings: BismarkSettings) -> bytes:
    """Three lines: the name as Bismark writes it, the bases as ACGTN, and the qualities as Phred+33."""
    words = _GAP.split(record.name)
    name = words[0] if settings.names_end_at_space else "_".join(words)
    if not _PRINTABLE.fullmatch(name) or len(name) > lib.MS_BISMARK_MAX_NAME:
        raise ValueError("BAM cannot hold its name")
    if not _BASES.fullmatch(record.sequence):
        raise ValueError("it needs one line of bases")
    if len(record) > lib.MS_BISMARK_MAX_READ:
        raise ValueError(f"it has over {lib.MS_BISMARK_MAX_READ:,} bases")
    if record.qualities is None:
        qualities = _FASTA_QUALITY * len(record)
    elif _PRINTABLE.fullmatch(record.qualities):
        qualities = record.qualities.encode().translate(_FROM_PHRED64 if settings.phred64 else None)
    else:
        raise ValueError("it has a quality outside ! to ~")
    return b"\n".join((name.encode(), record.sequence.encode().translate(_TO_BASES), qualities))
