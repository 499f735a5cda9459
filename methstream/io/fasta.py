"""The letters of a FASTA, and a copy of the bases of one that cannot be read where it lies."""

import codecs
import os
from array import array
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from methstream.core import Bytes, lib, pointer
from methstream.errors import DataError
from methstream.runtime.scratch import ScratchFile
from methstream.sites import Contigs

MAX_HEADER_BYTES = 1 << 20  # far beyond any description; a FASTA whose lines end in CR alone is one such line
LETTERS = b"NACMGRSVTWYHKDBN"  # what each of BAM's 4-bit codes stands for


def _letter_code(letter: bytes, alphabet: bytes) -> int:
    if letter in b" \t\r\n":
        return lib.MS_FASTA_SPACE
    if letter.isalpha() or letter in b"-*.":
        return alphabet[LETTERS.rindex(letter.upper() if letter.upper() in LETTERS else b"N")]
    return lib.MS_FASTA_BAD


@cache
def _pair_table(alphabet: bytes) -> object:
    """Every pair of bytes, in the order of their value as a 16-bit number, translated to the alphabet."""
    table = bytes(_letter_code(bytes([byte]), alphabet) for byte in range(256))
    return pointer(np.arange(1 << 16, dtype=np.uint16).tobytes().translate(table))


def translate(text: Bytes, alphabet: bytes, bases: NDArray[np.uint8]) -> int:
    """Write the bases of `text`, and return their number: below 0 if they do not fit or a letter is bad."""
    return lib.ms_fasta_translate(_pair_table(alphabet), pointer(text), len(text), pointer(bases), len(bases))


def bad_letter(text: Bytes) -> str | None:
    return next((chr(byte) for byte in text if _letter_code(bytes([byte]), LETTERS) == lib.MS_FASTA_BAD), None)


def copy_fasta(blocks: Iterable[bytes | bytearray], label: str, copy: ScratchFile) -> tuple[Contigs, NDArray[np.int64]]:
    """Write the bases end to end. Returns the names, and the four columns of numbers that a .fai would hold."""
    contigs, lengths, offsets = Contigs(), array("q"), array("q")
    line = 1
    for is_header, text in _headers_and_sequence(blocks, label):
        if is_header:
            name = os.fsdecode(b"".join(bytes(text).split(maxsplit=1)[:1]))
            if not name:
                raise DataError(f"{label}: line {line}: a sequence has no name after its '>'")
            if contigs.add(name) != len(lengths):
                raise DataError(f"{label}: line {line}: a second sequence is named {name}; rename or remove one")
            lengths.append(0)
            offsets.append(copy.size)
            continue
        if lengths:
            bases = np.empty(len(text), np.uint8)
            count = translate(text, LETTERS, bases)
            if count < 0 and (letter := bad_letter(text)):
                line += bytes(text).partition(letter.encode("latin-1"))[0].count(b"\n")
                raise DataError(f"{label}: line {line}: {letter!r} is not a base; mend the FASTA")
            copy.append(bases[:count])
            lengths[-1] += count
        elif bytes(text).strip(codecs.BOM_UTF8 + b" \t\r\n"):
            raise DataError(f"{label}: not a FASTA file: it does not start with '>'")
        line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    if not any(lengths):
        raise DataError(f"{label}: the FASTA file holds no sequence")
    line_bases = np.maximum(lengths, 1)
    return contigs, np.array([lengths, offsets, line_bases, line_bases + 1])


def _headers_and_sequence(blocks: Iterable[bytes | bytearray], label: str) -> Iterator[tuple[bool, memoryview]]:
    """Whole header lines without their '>' and line end, and the text between them in pieces."""
    header: bytearray | None = None
    for block in chain(blocks, [b"\n"]):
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
