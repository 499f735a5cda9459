"""Read a FASTA once, and pack its sequence into a temporary file."""

import codecs
import os
from array import array
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.errors import DataError
from methstream.io.source import Source
from methstream.runtime import Runtime
from methstream.runtime.scratch import ScratchFile
from methstream.sites import Contigs

MAX_HEADER_BYTES = 1 << 20  # far beyond any description; a FASTA whose lines end in CR alone is one such line
LETTERS = b"NACMGRSVTWYHKDBN"  # what each of BAM's 4-bit codes stands for


def _letter_code(letter: bytes) -> int:
    if letter in b" \t\r\n":
        return lib.MS_FASTA_SPACE
    if letter.isalpha() or letter in b"-*.":
        return LETTERS.rindex(letter.upper() if letter.upper() in LETTERS else b"N")
    return lib.MS_FASTA_BAD


LETTER_CODES = bytes(_letter_code(bytes([byte])) for byte in range(256))


class PackedFasta:
    """Takes half a byte of temporary disk for each base."""

    def __init__(self, source: Source, runtime: Runtime) -> None:
        self._packed = runtime.scratch_file()
        self.close = self._packed.close
        self.contigs = _pack(source.blocks(runtime), source.label, self._packed)
        assert self.contigs.lengths is not None
        self._offsets = np.concatenate(([0], np.cumsum((self.contigs.lengths + 1) // 2)))

    def read_into(self, bases: NDArray[np.uint8], contig: int, start: int, alphabet: bytes) -> None:
        packed = self._packed.read(int(self._offsets[contig]) + start // 2, (start % 2 + len(bases) + 1) // 2)
        check(
            lib.ms_fasta_unpack(pointer(packed), len(packed), start % 2, pointer(alphabet), pointer(bases), len(bases))
        )

    def read_many(
        self, contigs: NDArray[np.int32], starts: NDArray[np.int64], ends: NDArray[np.int64], alphabet: bytes
    ) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Bases that hold all the intervals, and where among them each interval starts."""
        sizes = (ends + 1) // 2 - starts // 2
        packed = b"".join(map(self._packed.read, (self._offsets[contigs] + starts // 2).tolist(), sizes.tolist()))
        bases = np.empty(2 * len(packed), np.uint8)
        check(lib.ms_fasta_unpack(pointer(packed), len(packed), 0, pointer(alphabet), pointer(bases), len(bases)))
        return bases, 2 * (np.cumsum(sizes) - sizes) + starts % 2


def _pack(blocks: Iterable[bytes | bytearray], label: str, packed: ScratchFile) -> Contigs:
    """Append each contig to `packed`, starting on a whole byte, and return their names and lengths."""
    contigs = Contigs()
    lengths = array("q")
    packer = ffi.new("ms_fasta_packer *")
    lines_before = 1

    def close_contig() -> None:
        if packer.bases % 2:
            packed.append(bytes([packer.half_byte]))
        if len(contigs):
            lengths.append(packer.bases)

    for is_header, text in _headers_and_sequence(blocks, label):
        if is_header:
            close_contig()
            line = lines_before + packer.lines
            name = os.fsdecode(b"".join(bytes(text).split(maxsplit=1)[:1]))
            if not name:
                raise DataError(f"{label}: line {line}: a sequence has no name after its '>'")
            if contigs.add(name) != len(lengths):
                raise DataError(f"{label}: line {line}: a second sequence is named {name}; rename or remove one")
            packer, lines_before = ffi.new("ms_fasta_packer *"), line
        elif len(contigs):
            out = np.empty(len(text) // 2 + 1, np.uint8)
            written = lib.ms_fasta_pack(packer, pointer(LETTER_CODES), pointer(text), len(text), pointer(out), len(out))
            if written == lib.MS_FASTA_BAD_LETTER:
                letter = chr(packer.bad_letter)
                raise DataError(
                    f"{label}: line {lines_before + packer.lines}: {letter!r} is not a base; mend the FASTA"
                )
            packed.append(out[: check(written)])
        elif bytes(text).strip(codecs.BOM_UTF8 + b" \t\r\n"):
            raise DataError(f"{label}: not a FASTA file: it does not start with '>'")
        else:
            lines_before += bytes(text).count(b"\n")
    close_contig()
    if not any(lengths):
        raise DataError(f"{label}: the FASTA file holds no sequence")
    contigs.lengths = np.array(lengths, np.int64)
    return contigs


def _headers_and_sequence(blocks: Iterable[bytes | bytearray], label: str) -> Iterator[tuple[bool, memoryview]]:
    """Whole header lines without their '>' and line end, and the text between them in pieces."""
    header: bytearray | None = None
    for block in blocks:
        view, start = memoryview(block), 0
        while start < len(block):
            found = block.find(b">" if header is None else b"\n", start)
            end = len(block) if found < 0 else found
            if header is None:
                yield False, view[start:end]
                header, start = (None, end) if found < 0 else (bytearray(), end + 1)
                continue
            header += view[start:end]
            if len(header) > MAX_HEADER_BYTES:
                raise DataError(f"{label}: a '>' line is over {MAX_HEADER_BYTES:,} bytes; do its lines end in LF?")
            if found >= 0:
                yield True, memoryview(header)
                header = None
            start = end
    if header is not None:
        yield True, memoryview(header)
