"""A plain FASTA, read where it lies through the .fai that samtools faidx wrote."""

import io
import os
import re
import weakref
from array import array
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import lib, pointer
from methstream.errors import DataError
from methstream.io.fasta import LETTER_CODES, MAX_HEADER_BYTES
from methstream.sites import Contigs

_BASES_AT_ONCE = 1 << 18  # with the text of a whole 1 Mb window in memory at once, a fetch took three times as long
_LINE_ENDS = (b"\n", b"\r\n")
# From the last base of one contig, or the start of the file, to the first base of the next.
_BETWEEN_CONTIGS = re.compile(rb"(?:\S\s*\n)?>(\S+)[^\n]*\n")


class IndexedFasta:
    """Raises ValueError, OverflowError or OSError unless the index is there and describes this very file."""

    def __init__(self, path: str) -> None:
        if not os.path.isfile(path) or os.path.getmtime(f"{path}.fai") < os.path.getmtime(path):
            raise ValueError("the index is older than the FASTA")
        self.path, self.contigs = path, Contigs()
        self._file = io.FileIO(path)
        self.close = weakref.finalize(self, self._file.close)
        rows, last_base = array("q"), 0
        with open(f"{path}.fai", "rb") as index:
            for line in index:
                name, *numbers = line.split(b"\t")
                length, offset, line_bases, line_bytes = map(int, numbers)
                if self._name_between(last_base, offset) != name or self.contigs.find(os.fsdecode(name)) is not None:
                    raise ValueError("a header line is not where the index says")
                last_base = self._checked_last_base(length, offset, line_bases, line_bytes)
                self.contigs.add(os.fsdecode(name))
                rows.extend((length, offset, line_bases, line_bytes))
        if not rows or not re.fullmatch(rb"\S\s{0,99}", self._read(last_base, last_base + 101)):
            raise ValueError("the FASTA does not end where the index says")
        columns = np.array(rows, np.int64).reshape(-1, 4).T.copy()
        self.contigs.lengths, self._offsets, self._line_bases, self._line_bytes = columns

    def _read(self, start: int, end: int) -> bytes:
        return os.pread(self._file.fileno(), end - start, start)

    def _name_between(self, start: int, end: int) -> bytes | None:
        found = end - start < MAX_HEADER_BYTES and _BETWEEN_CONTIGS.fullmatch(self._read(start, end))
        return found[1] if found else None

    def _checked_last_base(self, length: int, offset: int, line_bases: int, line_bytes: int) -> int:
        """The offset of a contig's last base, if its first and last whole lines end where they should."""
        if min(length, line_bases) < 1 or line_bytes - line_bases not in map(len, _LINE_ENDS):
            raise ValueError("an empty contig, or padded lines")
        whole_lines, column = divmod(length - 1, line_bases)
        last_line = offset + whole_lines * line_bytes
        for next_line in (offset + line_bytes, last_line) if whole_lines else ():
            if self._read(next_line - line_bytes + line_bases, next_line) not in _LINE_ENDS:
                raise ValueError("the lines are not as long as the index says")
        return last_line + column

    def _offset_of(self, contig: Any, position: Any) -> Any:
        line_bases = self._line_bases[contig]
        return self._offsets[contig] + position // line_bases * self._line_bytes[contig] + position % line_bases

    def read_into(self, bases: NDArray[np.uint8], contig: int, start: int, alphabet: bytes) -> None:
        name = self.contigs.names[contig]
        for done in range(0, len(bases), _BASES_AT_ONCE):
            piece = bases[done : done + _BASES_AT_ONCE]
            first, end = start + done, start + done + len(piece)
            text = self._read(self._offset_of(contig, first), self._offset_of(contig, end - 1) + 1)
            self._translate(text, alphabet, piece, f"{name}:{first + 1}-{end}")

    def read_many(
        self, contigs: NDArray[np.int32], starts: NDArray[np.int64], ends: NDArray[np.int64], alphabet: bytes
    ) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """The bases of all the intervals, and where among them each interval starts."""
        widths = ends - starts
        firsts = self._offset_of(contigs, starts)
        lasts = np.where(widths > 0, self._offset_of(contigs, ends - 1) + 1, firsts)
        bases = np.empty(widths.sum(), np.uint8)
        self._translate(b"".join(map(self._read, firsts.tolist(), lasts.tolist())), alphabet, bases, "near a read")
        return bases, np.cumsum(widths) - widths

    def _translate(self, text: bytes, alphabet: bytes, bases: NDArray[np.uint8], place: str) -> None:
        table = pointer(_pair_table(alphabet))
        if lib.ms_fasta_translate(table, pointer(text), len(text), pointer(bases), len(bases)) == lib.MS_OK:
            return
        if (bad := text.translate(LETTER_CODES).find(lib.MS_FASTA_BAD)) >= 0:
            raise DataError(f"{self.path}: {place}: {chr(text[bad])!r} is not a base; mend the FASTA")
        raise DataError(f"{self.path}: {place}: the lines are not as {self.path}.fai says; remove that index")


@cache
def _pair_table(alphabet: bytes) -> bytes:
    """Every pair of bytes, in the order of their value as a 16-bit number, translated to the alphabet."""
    table = LETTER_CODES.translate(bytes.maketrans(bytes(range(len(alphabet))), alphabet))
    return np.arange(1 << 16, dtype=np.uint16).tobytes().translate(table)
