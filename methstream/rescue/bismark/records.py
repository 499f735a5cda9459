"""Join the hits of all searches with the original reads, as BAM records."""

import os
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
from methstream.rescue.bismark.reads import AmbiguousReads
from methstream.runtime.buffers import struct_dtype

_HIT = struct_dtype("ms_bismark_hit")
_FETCHES = 1024  # at a time, since each base fetched needs some 30 bytes
_BAD_SAM = "bowtie2 wrote lines that do not fit the reads that it was given; check that it runs on its own"


def _strings(items: Sequence[bytes]) -> dict[str, Any]:
    """The fields of ms_bismark_strings, which must outlive the struct."""
    starts = np.cumsum([0, *map(len, items)], dtype=np.int64)
    return {"bytes": pointer(b"".join(items)), "starts": pointer(starts), "count": len(items)}


def _hit_pointer(hits: NDArray[Any]) -> Any:
    return ffi.from_buffer("ms_bismark_hit[]", hits.view(np.uint8))


class BismarkRecordMaker:
    def __init__(
        self,
        searches: Sequence[StrandSearch],
        settings: BismarkSettings,
        bowtie2: Bowtie2,
        alignments: Alignments,
        reference: Reference,
    ) -> None:
        self._searches, self._settings, self._bowtie2 = searches, settings, bowtie2
        self._alignments, self._reference = alignments, reference
        names = [*map(os.fsencode, alignments.header.contigs.names)]
        self._header_index = np.array([*sorted(range(len(names)), key=names.__getitem__), -1], np.int32)
        self._sorted_names = _strings(sorted(names))

    def records(self, first: int, reads: AmbiguousReads, texts: Sequence[bytes]) -> Bytes:
        """Every place of the reads numbered from `first` on, given the SAM lines of each search."""
        text = b"".join(texts)
        hits = self._merged_hits(first, reads, texts)
        letters = b"".join(self._letters(hits[start : start + _FETCHES]) for start in range(0, len(hits), _FETCHES))
        fields = {
            "mates": len(reads.bases),
            "names_strand": self._settings.names_strand,
            "names": _strings(reads.names),
            "bases": [*map(_strings, reads.bases)],
            "qualities": [*map(_strings, reads.qualities)],
            "text": pointer(text),
            "text_size": len(text),
            "reference": pointer(letters),
            "reference_size": len(letters),
            "last_tags": pointer(self._settings.last_tags),
            "last_tags_size": len(self._settings.last_tags),
        }
        batch = ffi.new("ms_bismark_batch *", fields)
        size, capacity = lib.MS_BUFFER_FULL, 300 * len(hits)  # doubled once, it holds records of 150 bases
        while size == lib.MS_BUFFER_FULL:
            capacity *= 2
            out = np.empty(capacity, np.uint8)
            size = lib.ms_bismark_records(batch, _hit_pointer(hits), len(hits), pointer(out), capacity)
        if size == lib.MS_BISMARK_OTHER_GENOME:
            hit = hits[batch.failed_hit]
            place = f"{self._alignments.header.contigs.names[hit['contig']]}:{hit['position'] + 1}"
            raise self._bowtie2.other_genome(f"its bases near {place} are not those of {self._reference.label}")
        return out.data[: _checked(size)]

    def _letters(self, hits: NDArray[Any]) -> bytes:
        placed = hits[hits["contig"] >= 0]
        starts = placed["position"].astype(np.int64) - lib.MS_BISMARK_FLANK
        ends = starts + placed["span"] + 2 * lib.MS_BISMARK_FLANK
        contigs = self._alignments.reference_index[placed["contig"]]
        return self._reference.fetch_many(contigs, starts, ends, LETTERS).tobytes()

    def _merged_hits(self, first: int, reads: AmbiguousReads, texts: Sequence[bytes]) -> NDArray[Any]:
        """The hits in the order of the reads. A read that no search placed keeps one unaligned hit for each mate."""
        count, mates = len(reads.names), len(reads.bases)
        parts, places, cut, offset = [], np.zeros(count, np.int64), np.zeros(count, bool), 0
        for search, text in zip(self._searches, texts, strict=True):
            hits = self._parse(text)
            hits["read"] -= first
            if not np.array_equal(np.unique(hits["read"]), np.arange(count)):
                raise DataError(_BAD_SAM)
            hits["cigar"] += offset
            hits["bottom"], hits["complementary"] = search.bottom, search.complementary
            found = np.bincount(hits["read"][hits["contig"] >= 0], minlength=count) // mates
            places += found
            cut |= found >= MAX_PLACES
            offset += len(text)
            parts.append(hits)
        unplaced = parts[0][places[parts[0]["read"]] == 0]
        hits = np.concatenate([unplaced, *(part[part["contig"] >= 0] for part in parts)])
        # How many places a cut list lacks is not known. Taking it for half keeps any posterior at 0.5 or below.
        hits["places"] = (2 * places * cut)[hits["read"]]
        return hits[np.argsort(hits["read"], kind="stable")]

    def _parse(self, text: bytes) -> NDArray[Any]:
        hits = np.empty(text.count(b"\n") + 1, _HIT)
        contigs = ffi.new("ms_bismark_strings *", self._sorted_names)
        hits = hits[: _checked(lib.ms_bismark_parse(pointer(text), len(text), contigs, _hit_pointer(hits), len(hits)))]
        hits["contig"] = self._header_index[hits["contig"]]
        return hits


def _checked(code: int) -> int:
    if code == lib.MS_BISMARK_BAD_SAM:
        raise DataError(_BAD_SAM)
    return check(code)
