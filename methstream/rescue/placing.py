"""From records grouped by name to candidates, and from their scores to placed records."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.aligners.limits import ReadLimit
from methstream.core import ffi, lib, pointer
from methstream.errors import DataError
from methstream.io.alignments import Alignments
from methstream.rescue.scorer import CandidateBatch, ScoringMethod, candidate_batches
from methstream.rescue.stream import KEY_RUN_BLOCKS, LAST_ITEM, StoredAlignments
from methstream.runtime import Runtime
from methstream.runtime.block_file import BlockFile
from methstream.runtime.buffers import Buffer, ByteArray, OutputBuffers
from methstream.runtime.sorter import Sorter

_LEAST_FRAGMENT_LIMIT = 1000  # above the inserts of usual libraries, for input with few unique pairs
_FAULTS = {
    lib.MS_RESCUE_BAD_LIST: "its XA tag is not a list of places as bwa-meth, BISCUIT, BSBolt or gemBS write it; "
    "align again, or remove the tag with samtools view -x XA",
    lib.MS_RESCUE_TOO_MANY_PLACES: f"it is over the limit for one read of {lib.MS_MAX_PLACES:,} places or "
    f"{lib.MS_MAX_GROUP_BYTES >> 20} MiB of records; have the aligner list fewer, and give each read its own name",
}


class Placer:
    def __init__(
        self,
        alignments: Alignments,
        limits: list[ReadLimit],
        stream: StoredAlignments,
        method: ScoringMethod,
        runtime: Runtime,
    ) -> None:
        self._alignments, self._runtime = alignments, runtime
        contigs = alignments.header.contigs
        self._limits = [(_c_text(limit.tag), _c_text(limit.value), limit.places, limit.pairs) for limit in limits]
        self._arrays = {
            "contig_lengths": pointer(alignments.usable_lengths),
            "list_limits": ffi.new("ms_list_limit[]", self._limits),
            "crowded": pointer(np.zeros(lib.MS_CROWDED_BYTES, np.uint8)),
            **_name_index(contigs.names),
        }
        rules = {
            "contig_count": len(contigs),
            "longest_fragment": _longest_fragment(stream.fragment_lengths),
            "library": stream.scanner.library,
            "min_posterior": method.min_posterior,
            "min_lead": method.min_lead,
        }
        self._rules = ffi.new("ms_placing_rules *", rules | self._arrays)
        self._fragment = ffi.gc(lib.ms_fragment_new(), lib.ms_fragment_free)
        if not self._fragment:
            raise MemoryError
        self.tally = ffi.new("ms_placing_tally *")
        self._groups = BlockFile(runtime)
        self._candidates = Sorter(runtime)
        self.anchors = Sorter(runtime, KEY_RUN_BLOCKS)  # the serials of unique mates that are part of candidates

    def list_candidates(self, by_name: Iterable[ByteArray]) -> None:
        self._groups.extend(self._listed(by_name))

    def candidates(self) -> Iterator[CandidateBatch]:
        return candidate_batches(self._candidates, self._runtime)

    def place(self, scores: Iterable[NDArray[np.float32]]) -> tuple[Sorter, Sorter]:
        """Take the candidates' scores in order of serial. Returns the records to drop, and those to add."""
        self._candidates.close()
        dropped, added = Sorter(self._runtime, KEY_RUN_BLOCKS), Sorter(self._runtime)
        kept, kept_blocks, pending, score_chunks = Buffer(), iter(self._groups), Buffer(), iter(scores)
        outputs = OutputBuffers(2, self._runtime.block_bytes)
        step = partial(lib.ms_place_fragments, self._rules, self.tally, self._fragment, pending.struct, kept.struct)
        while kept.refill(kept_blocks):
            for records, serials in [*outputs.fill(step), outputs.take()]:
                added.add(records)
                dropped.add(serials)
            if kept:  # the scores ran out first
                pending.load(np.concatenate((pending.rest, next(score_chunks).view(np.uint8))))
        self._groups.close()
        return dropped, added

    def _listed(self, by_name: Iterable[ByteArray]) -> Iterator[ByteArray]:
        groups, outputs = Buffer(), OutputBuffers(3, self._runtime.block_bytes)
        step = partial(lib.ms_list_candidates, self._rules, self.tally, self._fragment, groups.struct)

        def filled() -> Iterator[list[ByteArray]]:
            for block in chain(by_name, [LAST_ITEM]):  # which completes the last group
                groups.load(np.concatenate((groups.rest, block)))
                yield from outputs.fill(step, self._fault)
            yield outputs.take()

        for candidates, kept, anchors in filled():
            self.anchors.add(anchors)
            self._candidates.add(candidates)
            yield kept

    def _fault(self, code: int) -> DataError:
        start = self.tally.faulty_record
        record = ffi.buffer(start, 4 + int.from_bytes(ffi.buffer(start, 4), "little"))[:] if start else b""
        return self._alignments.fault(record, _FAULTS.get(code, code))


def _c_text(text: str) -> Any:
    return ffi.new("char[]", os.fsencode(text))


def _name_index(names: list[str]) -> dict[str, Any]:
    text = np.frombuffer(os.fsencode("\0".join(["", *names, ""])), np.uint8)
    starts = np.flatnonzero(text == 0) + 1
    order = np.argsort(np.array(names, object)).astype(np.int32)
    return {"names": pointer(text), "name_starts": pointer(starts[order]), "name_contigs": pointer(order)}


def _longest_fragment(lengths: NDArray[np.int64]) -> int:
    """Twice what nearly all unique pairs stay under."""
    usual = int(np.searchsorted(np.cumsum(lengths), 0.99 * lengths.sum()))
    return max(2 * usual, _LEAST_FRAGMENT_LIMIT)
