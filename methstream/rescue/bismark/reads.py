"""Bismark's ambiguous reads, from FASTQ or FASTA, in batches."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat, zip_longest
from operator import itemgetter

import numpy as np

from methstream.aligners.bismark import BismarkSettings
from methstream.core import lib
from methstream.errors import DataError
from methstream.io.source import open_source
from methstream.runtime import Runtime

_TO_BASES = bytes(ord(chr(code).upper()) if code in b"ACGTacgt\n" else ord("N") for code in range(256))
_FROM_PHRED64 = bytes(max(code - 31, ord("!")) if code > ord("\n") else code for code in range(256))
_FASTA_QUALITY = b"I"  # as in Bismark's records
_CONVERSIONS = (bytes.maketrans(b"C", b"T"), bytes.maketrans(b"G", b"A"))
# A read can come back with a hundred places, so a batch has few.
_BYTES_FOR_A_READ = 16384
_LONGEST_LINE = 1 << 16
_MEND = "give --ambiguous the FASTQ or FASTA files that bismark --ambiguous wrote"


@dataclass(frozen=True)
class Reads:
    names: list[bytes]
    bases: list[list[bytes]]  # for each mate
    qualities: list[list[bytes]]

    def pack(self) -> bytes:
        return b"\n".join(chain(self.names, *self.bases, *self.qualities))

    @staticmethod
    def unpack(block: bytes, mates: int) -> "Reads":
        lines = block.split(b"\n")
        count = len(lines) // (1 + 2 * mates)
        columns = [lines[start : start + count] for start in range(0, len(lines), count)]
        return Reads(columns[0], columns[1 : 1 + mates], columns[1 + mates :])

    def converted_fastq(self, first: int, complementary: bool) -> bytes:
        """Fully converted, with mates in turn, and named by their numbers from `first` on."""
        numbers = range(first, first + len(self.names))
        mates = []
        for mate, (bases, qualities) in enumerate(zip(self.bases, self.qualities, strict=True)):
            converted = _translated(bases, _CONVERSIONS[mate ^ complementary])
            mates.append(map(b"@%d\n%b\n+\n%b\n".__mod__, zip(numbers, converted, qualities, strict=True)))
        return b"".join(chain.from_iterable(zip(*mates, strict=True)))


def batch_size(runtime: Runtime) -> int:
    return max(runtime.block_bytes // _BYTES_FOR_A_READ, 2)


def read_batches(paths: Sequence[str], settings: BismarkSettings, runtime: Runtime) -> Iterator[Reads]:
    """All but the last have `batch_size` reads. A pair takes the name of read 1."""
    for mates in zip_longest(*(_file_batches(path, settings, runtime) for path in paths), fillvalue=([], [], [])):
        names, bases, qualities = map(list, zip(*mates, strict=True))
        if len(names[0]) != len(names[-1]):
            raise DataError(f"{paths[0]} and {paths[1]} hold different numbers of reads; {_MEND} in one run")
        yield Reads(names[0], bases, qualities)


def _translated(lines: list[bytes], table: bytes) -> list[bytes]:
    return b"\n".join(lines).translate(table).split(b"\n")


def _line_blocks(path: str, runtime: Runtime) -> Iterator[list[bytes]]:
    """Lines without their ends. Blank lines are left out."""
    rest = b""
    with open_source(path, runtime) as source:
        for block in source.blocks(runtime):
            *lines, rest = (rest + block).replace(b"\r", b"").split(b"\n")
            if len(rest) > _LONGEST_LINE:
                raise DataError(f"{path}: a line is too long to be part of a read; {_MEND}")
            yield [*filter(None, lines)]
    yield [rest] if rest else []


def _file_batches(
    path: str, settings: BismarkSettings, runtime: Runtime
) -> Iterator[tuple[list[bytes], list[bytes], list[bytes]]]:
    lines = chain.from_iterable(_line_blocks(path, runtime))
    start = list(islice(lines, 1))
    fasta = bool(start) and start[0].startswith(b">")
    height, done = 2 if fasta else 4, 0
    lines = chain(start, lines)
    while batch := list(islice(lines, height * batch_size(runtime))):
        columns = [batch[row::height] for row in range(height)]
        gap = rb"[ \t].*" if settings.names_end_at_space else rb"[ \t]+"
        text = b"\n".join(map(itemgetter(slice(1, None)), columns[0]))
        names = re.sub(gap, b"" if settings.names_end_at_space else b"_", text).split(b"\n")
        if fault := _first_fault(columns, names):
            raise DataError(f"{path}: read {done + fault[0] + 1:,} {fault[1]}; {_MEND}")
        qualities = list(map(_FASTA_QUALITY.__mul__, map(len, columns[1]))) if fasta else columns[3]
        if settings.phred64 and not fasta:
            qualities = _translated(qualities, _FROM_PHRED64)
        yield names, _translated(columns[1], _TO_BASES), qualities
        done += len(names)


def _first_fault(columns: list[list[bytes]], names: list[bytes]) -> tuple[int, str] | None:
    """The earliest read that is not sound, and what is wrong with it."""

    def fits(pattern: bytes, lines: list[bytes]) -> list[bool]:
        return list(map(bool, map(re.compile(pattern).fullmatch, lines)))

    mark = b">" if len(columns) == 2 else b"@"
    checks = {
        f"does not start with {mark.decode()}": list(map(bytes.startswith, columns[0], repeat(mark))),
        "has a name that BAM cannot hold": fits(b"[!-~]{1,%d}" % lib.MS_BISMARK_MAX_NAME, names),
        "has no line of bases": fits(rb"[A-Za-z.]+", columns[1]),
        f"has over {lib.MS_BISMARK_MAX_READ:,} bases": fits(b".{,%d}" % lib.MS_BISMARK_MAX_READ, columns[1]),
        "is cut short": [True] * len(columns[-1]) + [False] * (len(names) - len(columns[-1])),
    }
    if len(columns) == 4:
        checks["has no line that starts with +"] = fits(rb"\+.*", columns[2])
        checks["has a quality outside ! to ~"] = fits(rb"[!-~]+", columns[3])
        checks["has not one quality for each base"] = list(map(int.__eq__, map(len, columns[1]), map(len, columns[3])))
    faults = [(int(np.argmin(passed)), cause) for cause, passed in checks.items() if not all(passed)]
    return min(faults, key=itemgetter(0), default=None)
