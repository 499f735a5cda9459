"""Sorted BAM, SAM or CRAM in, as batches of raw BAM records; and the index of a BAM."""

import io
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import Bytes, ffi, lib, pointer
from methstream.errors import DataError
from methstream.io import bam_header
from methstream.io.reference import Reference
from methstream.io.source import open_source
from methstream.runtime import Runtime

_FIXED_BYTES = 36  # of a record, up to the read's name
CRAM_MAGIC = b"CRAM"
_REMAKE = "the file is corrupt, so make it again"
_FAULTS = {
    lib.MS_BAM_BAD_LENGTH: f"its fields do not fit its length; {_REMAKE}",
    lib.MS_BAM_TOO_LONG: f"it is over the limit of {lib.MS_BAM_MAX_RECORD:,} bytes for a record; filter it out",
    lib.MS_BAM_BAD_CIGAR: f"its CIGAR is invalid or does not fit its sequence; {_REMAKE}",
    lib.MS_BAM_BAD_TAGS: f"its tags cannot be read; {_REMAKE}",
    lib.MS_BAM_BAD_POSITION: "it lies outside the contigs of the header; was the header replaced?",
    lib.MS_BAM_UNSORTED: "the input is not sorted by position; pipe it through samtools sort -u",
}


class Alignments:
    """An open alignment stream whose contigs agree with the reference."""

    def __init__(self, blocks: Iterator[bytes | bytearray], label: str, reference: Reference) -> None:
        self.label, self._reference = label, reference
        self.header, self.reference_index, beyond_header = bam_header.read_header(blocks, label, reference)
        reference.contigs.drop_lookup()
        in_reference, lengths = self.reference_index >= 0, self.header.contigs.lengths
        assert lengths is not None
        # 0 for a contig that the reference lacks, so that no read fits on it.
        self.usable_lengths = lengths if in_reference.all() else lengths * in_reference
        if len(twice := np.flatnonzero(np.bincount(self.reference_index[in_reference]) > 1)):
            name = reference.contigs.names[twice[0]]
            raise DataError(f"{label}: the header lists contig {name} twice; mend it with samtools reheader")
        self._blocks = chain([beyond_header], blocks)
        self.file: io.FileIO | None = None  # a BAM that can be read again

    def batches(self, read_again: Iterator[Bytes] | None = None) -> Iterator[memoryview]:
        """Whole records whose framing, place and order have been checked. CIGAR and tags are the reader's to check."""
        return self._checked(read_again or self._blocks, self._new_checker())

    def head_and_excerpt(self, has_enough: Callable[[], bool], excerpt: Iterator[bytes]) -> Iterator[memoryview]:
        """Like `batches` until the reader has enough, and then the records of `excerpt` that lie further on."""
        checker, last_place = self._new_checker(), None
        for batch in self._checked(self._blocks, checker):
            if last_place is None:
                yield batch
                last_place = checker.last_place if has_enough() else None
                continue
            size = lib.ms_bam_bytes_through(pointer(batch), len(batch), last_place)
            yield batch[:size]
            if size < len(batch):
                break
        else:
            return
        for batch in self._checked(excerpt, self._new_checker()):
            yield batch[lib.ms_bam_bytes_through(pointer(batch), len(batch), last_place) :]

    def fetch(self, contig: int, start: int, end: int) -> NDArray[np.uint8]:
        """Bases of the reference, on a contig as the header numbers them."""
        return self._reference.fetch(int(self.reference_index[contig]), start, end)

    def _new_checker(self) -> Any:
        lengths = pointer(self.usable_lengths)
        return ffi.new("ms_bam_checker *", {"contig_lengths": lengths, "contig_count": len(lengths)})

    def _checked(self, blocks: Iterator[Bytes], checker: Any) -> Iterator[memoryview]:
        rest = memoryview(b"")
        for inflated in blocks:
            block = memoryview(inflated)
            while block:
                # Only the record that two blocks share is copied.
                if rest:
                    missing = max(4 + int.from_bytes(rest[:4], "little") - len(rest), 1)
                    data, block = memoryview(b"".join((rest, block[:missing]))), block[missing:]
                else:
                    data, block = block, block[:0]
                status = lib.ms_bam_check(checker, pointer(data), len(data))
                batch, rest = data[: checker.checked_bytes], data[checker.checked_bytes :]
                if batch:
                    yield batch
                if status < 0:
                    raise self.fault(rest, status)
        if rest:
            raise DataError(f"{self.label}: cut short inside record {checker.records + 1:,}; make the file again")

    def fault(self, record: Bytes, cause: int | str) -> DataError:
        """The error for the record that `record` starts with. The cause is a code from c/io/bam.h, or words."""
        words = cause if isinstance(cause, str) else _FAULTS[cause]
        if len(record) < _FIXED_BYTES:
            return DataError(f"{self.label}: a record: {words}")
        contig, position, name_length = struct.unpack_from("<iiB", record, 4)
        name = os.fsdecode(bytes(record[_FIXED_BYTES : _FIXED_BYTES + name_length]).rstrip(b"\0"))
        names = self.header.contigs.names
        if cause == lib.MS_BAM_BAD_POSITION and 0 <= contig < len(names) and self.reference_index[contig] < 0:
            return self._reference.lacks(names[contig], f"{self.label}: read {name}")
        place = f" at {names[contig]}:{position + 1}" if 0 <= contig < len(names) else ""
        return DataError(f"{self.label}: read {name}{place}: {words}")


@contextmanager
def open_alignments(
    path: str | os.PathLike[str], reference: Reference, runtime: Runtime, *, with_md: bool = True
) -> Iterator[Alignments]:
    """Without `with_md`, no time is spent on the MD and NM tags that a CRAM leaves to be worked out."""
    with ExitStack() as stack:
        source = stack.enter_context(open_source(path, runtime))
        blocks = source.blocks(runtime)
        start = b""
        while len(start) < len(CRAM_MAGIC) + 1 and (block := next(blocks, None)):
            start += block
        if not start:
            raise DataError(f"{source.label}: the input is empty; did the step that writes it fail?")
        blocks = chain([start], blocks)
        if not start.startswith(bam_header.MAGIC):
            if not start.startswith((CRAM_MAGIC, b"@HD\t", b"@SQ\t", b"@RG\t", b"@PG\t", b"@CO\t")):
                raise DataError(f"{source.label}: not BAM, CRAM or SAM with a header (samtools view needs -h or -u)")
            from methstream.io.conversion import converted_to_bam

            is_cram = start.startswith(CRAM_MAGIC)
            blocks = stack.enter_context(
                converted_to_bam(is_cram, blocks, source.label, source, reference, runtime, with_md)
            )
        alignments = Alignments(blocks, source.label, reference)
        alignments.file = source.bgzf_file if start.startswith(bam_header.MAGIC) else None
        yield alignments


def index_bam(data: str, index: str) -> None:
    """Write a CSI index."""
    import pysam

    try:
        pysam.index("-c", "-o", index, data)
    except pysam.utils.SamtoolsError as error:
        raise DataError(f"cannot write the index: {error.value}") from error
