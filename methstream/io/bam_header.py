"""The header of a BAM stream."""

import os
import re
import struct
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.errors import DataError
from methstream.io.reference import Reference
from methstream.sites import Contigs

MAGIC = b"BAM\1"


class BamHeader(NamedTuple):
    text: bytes  # the SAM header lines
    contigs: Contigs  # with lengths
    stored_bytes: int = 0  # that it took in the inflated stream that it was read from

    def programs(self) -> list[dict[str, str]]:
        """The fields of each @PG line, in order."""
        return self._lines(b"@PG\t")

    def read_groups(self) -> list[dict[str, str]]:
        return self._lines(b"@RG\t")

    def _lines(self, start: bytes) -> list[dict[str, str]]:
        lines = (os.fsdecode(found[1]) for found in re.finditer(rb"%b(?<![^\n]%b)(.*)" % (start, start), self.text))
        return [{field[:2]: field[3:] for field in line.split("\t")} for line in lines]

    def pieces(self) -> Iterator[bytes]:
        """The header as BAM stores it."""
        assert self.contigs.lengths is not None
        yield from (MAGIC, struct.pack("<I", len(self.text)), self.text, struct.pack("<I", len(self.contigs)))
        for name, length in zip(map(os.fsencode, self.contigs.names), self.contigs.lengths, strict=True):
            yield struct.pack(f"<I{len(name) + 1}sI", len(name) + 1, name, length)


def read_header(
    blocks: Iterator[bytes | bytearray], label: str, reference: Reference
) -> tuple[BamHeader, NDArray[np.int32], bytes]:
    """The header of inflated BAM blocks, the reference's index of each of its contigs, and what was read beyond it.

    The index is -1 for a contig that the reference lacks, which does no harm until a read lies on it.
    """
    held, stored_bytes = bytearray(), 0

    def take(size: int) -> bytes:
        nonlocal stored_bytes
        stored_bytes += size
        while len(held) < size:
            block = next(blocks, None)
            if block is None:
                raise DataError(f"{label}: cut short inside the BAM header; did the step that wrote it finish?")
            held.extend(block)
        taken = bytes(memoryview(held)[:size])
        del held[:size]
        return taken

    def take_number() -> int:
        return int.from_bytes(take(4), "little")

    take(len(MAGIC))
    text = take(take_number()).rstrip(b"\0")
    names, lengths, indexes = [], array("q"), array("i")
    for _ in range(take_number()):
        name = os.fsdecode(take(take_number()).rstrip(b"\0"))
        index, length = reference.contigs.find(name), take_number()
        if index is not None and length != reference.lengths[index]:
            raise DataError(
                f"{label}: contig {name} has {length:,} bases, but {reference.lengths[index]:,} in "
                f"{reference.label}; give -T the FASTA that the reads were aligned to"
            )
        # The reference's own strings, so that a genome of many scaffolds keeps each name once.
        names.append(name if index is None else reference.contigs.names[index])
        lengths.append(length)
        indexes.append(-1 if index is None else index)
    if names and max(indexes) < 0:
        raise reference.lacks(names[0], label)
    contigs = Contigs(names, np.frombuffer(lengths, np.int64))
    return BamHeader(text, contigs, stored_bytes), np.array(indexes, np.int32), bytes(held)
