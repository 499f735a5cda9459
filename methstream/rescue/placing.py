"""From records grouped by name to candidates, and from their scores to placed records."""

import math
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.aligners.limits import ReadLimit
from methstream.core import check, ffi, lib, pointer
from methstream.errors import DataError
from methstream.io.alignments import Alignments
from methstream.rescue.scorer import Scores, ScoringMethod, Span
from methstream.rescue.stream import SHORT_RUN_BLOCKS, RecordStream
from methstream.runtime import Runtime
from methstream.runtime.block_file import QUICK, BlockFile
from methstream.runtime.buffers import Buffer, ByteArray, OutputBuffers
from methstream.runtime.sorter import SMALL_RUN_BLOCKS, Sorter

_LEAST_FRAGMENT_LIMIT = 1000  # above the inserts of usual libraries, for input with few unique pairs
_GROUP_BLOCKS = 2  # to a block, so that the candidates of one mostly fit a block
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
        stream: RecordStream,
        method: ScoringMethod,
        runtime: Runtime,
    ) -> None:
        self._alignments, self._stream, self._runtime = alignments, stream, runtime
        contigs = alignments.header.contigs
        self._limits = [(_c_text(limit.tag), _c_text(limit.value), limit.places, limit.pairs) for limit in limits]
        self._first_spans = np.append(0, np.cumsum(-(-alignments.usable_lengths // lib.MS_SPAN_BASES)))
        self._listed_spans = np.zeros(self._first_spans[-1], np.uint8)
        self._arrays = {
            "first_spans": pointer(self._first_spans),
            "listed_spans": pointer(self._listed_spans),
            "contig_lengths": pointer(alignments.usable_lengths),
            "list_limits": ffi.new("ms_list_limit[]", self._limits),
            "crowded": pointer(np.zeros(lib.MS_STRETCH_SET_BYTES, np.uint8)),
            "covered": stream.scanner.covered,
            **_name_index(contigs.names),
        }
        usual_fragment = _usual_fragment(stream.fragment_lengths)
        rules = {
            "contig_count": len(contigs),
            "longest_fragment": max(2 * usual_fragment, _LEAST_FRAGMENT_LIMIT),
            "usual_fragment": usual_fragment,
            "library": stream.scanner.library,
            "min_posterior": method.min_posterior,
            "min_lead": method.min_lead,
            "scores_are_posteriors": method.gives_posteriors,
            "bins_qualities": method.bins_qualities,
            "skips_hopeless": method.skips_hopeless,
        }
        self._rules = ffi.new("ms_placing_rules *", rules | self._arrays)
        self._spare_fragments: list[Any] = []
        self.tally = ffi.new("ms_placing_tally *")
        self._listed = BlockFile(runtime)
        self.anchors = Sorter(runtime, SMALL_RUN_BLOCKS)  # the extents of unique mates that are part of candidates

    def list_candidates(self, by_name: Sorter) -> Iterator[ByteArray]:
        """Returns them in order of position. They give up their space as they are read."""
        by_name.finish()
        lib.ms_trim_heap()
        by_position = Sorter(self._runtime, head_bytes=ffi.sizeof("ms_candidate"))

        def listed_blocks() -> Iterator[ByteArray]:
            for (candidates, listed, anchors), progress in self._listing(by_name):
                by_position.add(candidates)
                self.anchors.add(anchors)
                by_position.file.level = self._stream.level_for((by_position.size + self._listed.size) / progress)
                self._listed.level = by_position.file.level or QUICK
                yield listed

        self._listed.extend_joined(listed_blocks())
        by_position.file.level = self._stream.level_for(by_position.size + self._listed.size)  # for its last run
        self._spare_fragments.clear()
        by_position.finish()
        self.anchors.finish()
        return self._runtime.prefetch(by_position.drain())

    def sample_spans(self, bases: int) -> list[Span]:
        listed = np.flatnonzero(self._listed_spans)
        contigs = self._first_spans.searchsorted(listed, "right") - 1
        starts = (listed - self._first_spans[contigs]) * lib.MS_SPAN_BASES
        lengths = np.minimum(self._alignments.usable_lengths[contigs] - starts, lib.MS_SPAN_BASES)
        count = min(math.ceil(bases / lengths.mean()), len(listed))
        chosen = np.arange(count) * len(listed) // count
        return list(zip(*(column[chosen].tolist() for column in (contigs, starts, starts + lengths)), strict=True))

    def place(self, scores: Scores) -> tuple[Sorter, Sorter]:
        """Take the candidates' scores in order of serial. Returns the records to drop, and those to add."""
        choices, dropped = self._choose(scores)
        lib.ms_trim_heap()
        added, outputs = Sorter(self._runtime, SHORT_RUN_BLOCKS), OutputBuffers(1, self._runtime.block_bytes)
        chosen, choice_blocks, fragment = Buffer(), choices.between(0, choices.size), _new_fragment()
        picked = self._stream.picked(dropped)
        added.file.level = picked.file.level  # they take about as much space
        for groups in _whole_groups(picked, self._runtime):
            step = partial(lib.ms_place_fragments, self._rules, self.tally, fragment, chosen.struct, groups.struct)
            while groups and chosen.refill(choice_blocks):
                for (records,) in outputs.fill(step):
                    added.add(records)
        assert not chosen.refill(choice_blocks), "the records of a placed read were not found again"
        added.add(*outputs.take())
        added.finish()
        lib.ms_trim_heap()
        return dropped, added

    def _choose(self, scores: Scores) -> tuple[BlockFile, Sorter]:
        choices, dropped = BlockFile(self._runtime), Sorter(self._runtime, SMALL_RUN_BLOCKS)
        listed, listed_blocks, pending = Buffer(), self._listed.between(0, self._listed.size, release=True), Buffer()
        outputs = OutputBuffers(2, self._runtime.block_bytes)
        step = partial(lib.ms_choose_places, self._rules, self.tally, pending.struct, listed.struct)
        while listed.refill(listed_blocks):
            for chosen, extents in [*outputs.fill(step), outputs.take()]:
                choices.append(chosen)
                dropped.add(extents)
            if listed:  # the scores ran out first
                pending.load(np.concatenate((pending.rest, next(scores).view(np.uint8))))
        return choices, dropped

    def _listing(self, by_name: Sorter) -> Iterator[tuple[list[ByteArray], float]]:
        """The outputs, with the share of the reads that is done. That shows in their keys, which are hashes."""

        def begin(groups: Buffer) -> tuple[Buffer, Any, tuple[list[ByteArray], float]]:
            tally = ffi.new("ms_placing_tally *")
            return groups, tally, self._list_some(groups, tally)

        # A task stops at a block of output, however many places its reads have.
        for groups, tally, (outputs, progress) in self._runtime.map(begin, _whole_groups(by_name, self._runtime)):
            candidates = Buffer(outputs[0])
            check(lib.ms_join_listing(self.tally, tally, candidates.struct))
            yield outputs, progress
            while groups:
                yield self._list_some(groups, self.tally)

    def _list_some(self, groups: Buffer, tally: Any) -> tuple[list[ByteArray], float]:
        try:
            fragment = self._spare_fragments.pop()
        except IndexError:  # asking first would race with other threads
            fragment = _new_fragment()
        progress = (int(groups.rest[:8].view(np.uint64)[0]) + 1) / 2**64
        outputs = OutputBuffers(3, self._runtime.block_bytes)
        step = partial(lib.ms_list_candidates, self._rules, tally, fragment, groups.struct)
        blocks = next(outputs.fill(step, partial(self._fault, tally)), None) or outputs.take()
        self._spare_fragments.append(fragment)
        return blocks, progress

    def _fault(self, tally: Any, code: int) -> DataError:
        start = tally.faulty_record
        record = ffi.buffer(start, 4 + int.from_bytes(ffi.buffer(start, 4), "little"))[:] if start else b""
        return self._alignments.fault(record, _FAULTS.get(code, code))


def _new_fragment() -> Any:
    if not (fragment := ffi.gc(lib.ms_fragment_new(), lib.ms_fragment_free)):
        raise MemoryError
    return fragment


def _whole_groups(by_name: Sorter, runtime: Runtime) -> Iterator[Buffer]:
    """Blocks that hold all the records of each of their names."""

    def blocks() -> Iterator[Buffer]:
        rest = np.empty(0, np.uint8)
        for block in by_name.drain(runtime.block_bytes // _GROUP_BLOCKS + 1):
            groups = Buffer(np.concatenate((rest, block)))
            end = lib.ms_whole_groups(groups.struct)
            rest = groups.whole[end:]
            if end:
                yield Buffer(groups.whole[:end])
        if len(rest):
            yield Buffer(rest)

    return runtime.prefetch(blocks())


def _c_text(text: str) -> Any:
    return ffi.new("char[]", os.fsencode(text))


def _name_index(names: list[str]) -> dict[str, Any]:
    text = np.frombuffer(os.fsencode("\0".join(["", *names, ""])), np.uint8)
    starts = np.flatnonzero(text == 0) + 1
    order = np.argsort(np.array(names, object)).astype(np.int32)
    return {"names": pointer(text), "name_starts": pointer(starts[order]), "name_contigs": pointer(order)}


def _usual_fragment(lengths: NDArray[np.int64]) -> int:
    """What nearly all unique pairs stay under."""
    return int(np.searchsorted(np.cumsum(lengths), 0.99 * lengths.sum()))
