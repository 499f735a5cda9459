"""Read a FASTA once, and pack its sequence into a temporary file."""

import codecs
import os
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from methstream.core import check, ffi, lib, pointer
from methstream.errors import DataError
from methstream.runtime.scratch import ScratchFile
from methstream.sites import Contigs

MAX_HEADER_BYTES = 1 << 20


def pack_fasta(blocks: Iterable[bytes | bytearray], label: str, packed: ScratchFile) -> Contigs:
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
            written = lib.ms_fasta_pack(packer, pointer(text), len(text), pointer(out), len(out))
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
