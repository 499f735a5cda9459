"""Join the hits of all searches with the original reads, as BAM records."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.aligners.bismark import BismarkSettings
from methstream.core import Bytes, check, ffi, lib, pointer
from methstream.errors import DataError
from methstream.io.alignments import Alignments
from methstream.io.reference import LETTERS, Reference
from methstream.rescue.bismark.bowtie2 import MAX_PLACES, Bowtie2, StrandSearch
from methstream.runtime.buffers import struct_dtype

_HIT = struct_dtype("ms_bismark_hit")
# The fields of _LINE in a line of SAM. No number has more digits than its type can hold.
_ALIGNED = re.compile(
    rb"\n(\d{1,18})\t(\d{1,4})\t([^\t\n]+)_(?:CT|GA)_converted\t([1-9]\d{0,9})\t\d+\t"
    rb"((?:[1-9]\d{0,3}[MIDS]){1,512})\t.*\tAS:i:(-?\d{1,9})\b.*\tNM:i:(\d{1,4})\b"
)
_LINE = np.dtype(
    [("read", int), ("flag", int), ("contig", "O"), ("position", int), ("cigar", "O"), ("score", int), ("edits", int)]
)
_UNALIGNED = re.compile(rb"\n(\d{1,18})\t\d+\t\*\t")
_REVERSE, _READ2 = 0x10, 0x80
_MAX_SPAN = 4 * lib.MS_BISMARK_MAX_READ  # bounds the bases fetched for a hit
_FETCHES = 1024  # at a time, since each base fetched needs some 30 bytes
_BAD_SAM = "bowtie2 wrote lines that do not fit the reads that it was given; check that it runs on its own"


def _strings(items: Sequence[bytes]) -> dict[str, Any]:
    """The fields of ms_bismark_strings, which must outlive the struct."""
    starts = np.cumsum([0, *map(len, items)], dtype=np.int64)
    return {"bytes": pointer(b"".join(items)), "starts": pointer(starts), "count": len(items)}


def _aligned_lines(text: bytes, first: int, count: int) -> NDArray[Any]:
    """The lines with a place, their reads numbered from 0. Each of the `count` reads must have been answered."""
    lines = np.array(_ALIGNED.findall(b"\n" + text), _LINE)
    answered = [*lines["read"].tolist(), *map(int, _UNALIGNED.findall(b"\n" + text))]
    if len(answered) != text.count(b"\n") or set(answered) != set(range(first, first + count)):
        raise DataError(_BAD_SAM)
    lines["read"] -= first
    return lines


def _has_best_score(lines: NDArray[Any], mates: int) -> NDArray[np.bool_]:
    """For each line, whether no other place of its read or pair scores higher. Converted reads hide methylation."""
    if len(lines) % mates:
        raise DataError(_BAD_SAM)
    reads, scores = lines["read"][::mates], lines["score"].reshape(-1, mates).sum(axis=1)
    best = np.full(reads.max(initial=0) + 1, scores.min(initial=0))
    np.maximum.at(best, reads, scores)
    return np.repeat(scores == best[reads], mates)


def _bam_cigar(text: bytes) -> tuple[bytes, int]:
    """A CIGAR as BAM holds it, and the reference bases that it spans."""
    operations = [(int(length), letter) for length, letter in re.findall(rb"(\d+)(\D)", text)]
    entries = np.array([length << 4 | b"MIDNS".index(letter) for length, letter in operations], np.uint32)
    return entries.tobytes(), sum(length for length, letter in operations if letter in b"MD")


class BismarkRecordMaker:
    def __init__(
        self,
        searches: Sequence[StrandSearch],
        mates: int,
        settings: BismarkSettings,
        bowtie2: Bowtie2,
        alignments: Alignments,
        reference: Reference,
    ) -> None:
        self._searches, self._mates, self._settings, self._bowtie2 = searches, mates, settings, bowtie2
        self._alignments, self._reference = alignments, reference

    def records(self, first: int, reads: bytes, texts: Sequence[bytes]) -> Bytes:
        """Every place of a batch of reads numbered from `first` on, given the SAM lines of each search."""
        lines = reads.split(b"\n")
        count = len(lines) // (lib.MS_BISMARK_LINES * self._mates)
        by_search = [_aligned_lines(text, first, count) for text in texts]
        hits, cigars = self._hits(by_search)
        hits = self._by_read(hits, by_search, count)
        letters = b"".join(self._letters(hits[start : start + _FETCHES]) for start in range(0, len(hits), _FETCHES))
        fields = {
            "mates": self._mates,
            "names_strand": self._settings.names_strand,
            "reads": _strings(lines),
            "cigars": _strings(cigars),
            "reference": pointer(letters),
            "reference_size": len(letters),
            "last_tags": pointer(self._settings.last_tags),
            "last_tags_size": len(self._settings.last_tags),
        }
        batch = ffi.new("ms_bismark_batch *", fields)
        structs = ffi.from_buffer("ms_bismark_hit[]", hits.view(np.uint8))
        size, capacity = lib.MS_BUFFER_FULL, 300 * len(hits)  # doubled once, it holds records of 150 bases
        while size == lib.MS_BUFFER_FULL:
            capacity *= 2
            out = np.empty(capacity, np.uint8)
            size = lib.ms_bismark_records(batch, structs, len(hits), pointer(out), capacity)
        if size == lib.MS_BISMARK_OTHER_GENOME:
            hit = hits[batch.failed_hit]
            place = f"{self._alignments.header.contigs.names[hit['contig']]}:{hit['position'] + 1}"
            raise self._bowtie2.other_genome(f"its bases near {place} are not those of {self._reference.label}")
        if size == lib.MS_BISMARK_BAD_SAM:
            raise DataError(_BAD_SAM)
        return out.data[: check(size)]

    def _letters(self, hits: NDArray[Any]) -> bytes:
        placed = hits[hits["contig"] >= 0]
        starts = placed["position"].astype(np.int64) - lib.MS_BISMARK_FLANK
        ends = starts + placed["span"] + 2 * lib.MS_BISMARK_FLANK
        contigs = self._alignments.reference_index[placed["contig"]]
        if (contigs < 0).any():
            name = self._alignments.header.contigs.names[placed["contig"][contigs.argmin()]]
            raise self._reference.lacks(name, "a place of an --ambiguous read")
        return self._reference.fetch_many(contigs, starts, ends, LETTERS).tobytes()

    def _hits(self, by_search: list[NDArray[Any]]) -> tuple[NDArray[Any], list[bytes]]:
        """A hit for each line, and the CIGARs that they refer to. The first is empty, for reads with no place."""
        lines = np.concatenate(by_search)
        names, name_index = np.unique(lines["contig"], return_inverse=True)
        contigs = [self._alignments.header.contigs.find(os.fsdecode(name)) for name in names]
        texts, text_index = np.unique(lines["cigar"], return_inverse=True)
        cigars, spans = zip(*map(_bam_cigar, [b"", *texts]), strict=True)
        if None in contigs or max(spans) > _MAX_SPAN or 0 in spans[1:]:
            raise DataError(_BAD_SAM)
        hits = np.zeros(len(lines), _HIT)
        hits["read"], hits["position"], hits["edits"] = lines["read"], lines["position"] - 1, lines["edits"]
        hits["reverse"], hits["second"] = lines["flag"] & _REVERSE > 0, lines["flag"] & _READ2 > 0
        hits["contig"], hits["cigar"] = np.array(contigs, int)[name_index], text_index + 1
        hits["is_best"] = _has_best_score(lines, self._mates)
        hits["span"] = np.take(spans, hits["cigar"])
        if (lines["position"] + hits["span"] >= 2**31).any():
            raise DataError(_BAD_SAM)
        strands = [(search.bottom, search.complementary) for search in self._searches]
        hits["bottom"], hits["complementary"] = np.repeat(strands, [*map(len, by_search)], axis=0).T
        return hits, list(cigars)

    def _by_read(self, hits: NDArray[Any], by_search: list[NDArray[Any]], count: int) -> NDArray[Any]:
        """The hits in the order of the reads. A read that no search placed gets one unaligned hit for each mate."""
        found = np.array([np.bincount(lines["read"], minlength=count) for lines in by_search]) // self._mates
        places, cut = found.sum(axis=0), found.max(axis=0) >= MAX_PLACES
        # How many places a cut list lacks is not known. Taking it for half keeps any posterior at 0.5 or below.
        hits["places"] = (2 * places * cut)[hits["read"]]
        unaligned = np.zeros((count, self._mates), _HIT)
        unaligned["read"], unaligned["second"] = np.indices(unaligned.shape)
        unaligned["contig"] = unaligned["position"] = -1
        hits = np.concatenate((hits, unaligned[places == 0].ravel()))
        return hits[np.argsort(hits["read"], kind="stable")]
