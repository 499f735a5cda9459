"""The passes over the input. A record is known by its offset among the bytes of all records."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from methstream.aligners.table import BISMARK, AlignerRun, governing_run
from methstream.core import Bytes, ffi, lib, pointer
from methstream.errors import DataError
from methstream.io.alignments import Alignments
from methstream.io.bgzf import Block
from methstream.rescue.differences import Differences
from methstream.rescue.library import checked_library, library_code, refuse_unconverted
from methstream.rescue.replay import Replay
from methstream.rescue.scorer import ScoringMethod
from methstream.rescue.splicing import spliced
from methstream.runtime import Runtime
from methstream.runtime.block_file import QUICK, TIGHT, BlockFile
from methstream.runtime.buffers import Buffer, ByteArray, OutputBuffers, transform
from methstream.runtime.sorter import LAST_ITEM, Sorter

SHORT_RUN_BLOCKS = 2  # for the sorts of placed reads, which are few
_PLAIN_SHARE, _QUICK_SHARE = 0.85, 0.9


class RecordStream:
    def __init__(self, alignments: Alignments, runs: list[AlignerRun], runtime: Runtime) -> None:
        self._alignments, self._runtime = alignments, runtime
        self._replay, self._realigned = Replay(alignments, runtime), BlockFile(runtime)
        has_bismark = any(run.aligner is BISMARK for run in runs)
        unique_mapq = governing_run(runs).aligner.unique_mapq
        self.scanner = ffi.new("ms_scanner *", {"unique_mapq": unique_mapq, "has_bismark": has_bismark})
        self.has_records = np.zeros(len(alignments.header.contigs), np.uint8)
        self.scanner.contig_count, self.scanner.has_records = len(self.has_records), pointer(self.has_records)
        self.fragment_lengths = np.frombuffer(ffi.buffer(self.scanner.fragment_lengths), np.int64)
        self.differences = Differences(self.scanner, alignments.fetch, runtime)

    def read(self, realigned: Iterable[Bytes] | None, library: str | None, method: ScoringMethod) -> Sorter:
        """Read all the input. Returns the records of the multireads, with their mates and `realigned`, by name."""
        by_name, scanner = Sorter(self._runtime), self.scanner
        scanner.list_names, scanner.checks_near_ties = realigned is not None, method.checks_near_ties
        scanner.library = assumed = library_code(library)
        batches = self._replay.kept(self._scanned(by_name, self._alignments.batches()))
        if method.needs_differences:
            self.differences.gather(batches)
        deque(batches, maxlen=0)
        by_name.file.level = self.level_for(by_name.size)  # for its last run, now that all differences are written
        refuse_unconverted(scanner, self._alignments.label)
        scanner.library = checked_library(scanner, library, self._alignments.label)
        tagged_reads = scanner.tags_against_flags.agreeing + scanner.tags_against_flags.opposing
        if method.needs_differences and scanner.library != assumed and tagged_reads < scanner.unique_reads:
            self.differences.gather(self._replay.batches())
        self._realigned.extend(self._keyed_by_name(lib.ms_scan_realigned, realigned or ()))
        return self._with_realigned(by_name)

    def picked(self, wanted: Sorter) -> Sorter:
        """The records whose extents are `wanted`, and all realigned ones, by name."""
        by_name = Sorter(self._runtime, SHORT_RUN_BLOCKS)
        if wanted:
            for items in self._keyed_by_name(lib.ms_scan_picked, self._alignments.batches(self._picked_bytes(wanted))):
                by_name.add(items)
                by_name.file.level = self.level_for(2 * by_name.size)  # half is left for the placed records
        return self._with_realigned(by_name)

    def unique_reads(self, anchors: Sorter) -> Iterator[ByteArray]:
        """Without `anchors`, which would be evidence for the candidates that they are part of."""
        step = partial(lib.ms_scan_unique, self.scanner)
        return self._beside_extents(step, self._replay.batches(), anchors)

    def spliced(self, dropped: Sorter, added: Sorter, *, keeps_blocks: bool) -> Iterator[Bytes | Block]:
        """With `keeps_blocks`, the compressed blocks of a file that nothing changes are passed on as they are."""
        blocks = self._replay.stored_blocks() if keeps_blocks else map(Block, self._replay.blocks())
        return spliced(blocks, self._alignments.batches, dropped, added, self._runtime)

    def level_for(self, other_bytes: float) -> int | None:
        """Compress only as hard as it takes for these and the differences to stay under the size of the input."""
        share = (other_bytes + self.differences.file.size) / max(self._replay.compressed_bytes, 1)
        return None if share < _PLAIN_SHARE else QUICK if share < _QUICK_SHARE else TIGHT

    def close(self) -> None:
        self._replay.close()
        self._realigned.close()

    def _scanned(self, by_name: Sorter, batches: Iterable[Bytes]) -> Iterator[Bytes]:
        scanner, records, outputs = self.scanner, Buffer(), self._output()
        step = partial(lib.ms_scan_records, scanner, records.struct)
        recent: deque[tuple[int, Bytes]] = deque()  # the batches that waiting mates point into, and where each ends
        for batch in batches:
            records.load(batch)
            for (items,) in outputs.fill(step, lambda code: self._fault(records.rest, code)):
                by_name.add(items)
            by_name.file.level = self.level_for(by_name.size)
            self.differences.file.level = by_name.file.level or QUICK  # they come too late to count in the level
            recent.append((scanner.offset, batch))
            while recent[0][0] < scanner.offset - lib.MS_WAITING_BYTES:
                recent.popleft()
            yield batch
        for (items,) in outputs.fill(partial(lib.ms_scan_finish, scanner)):
            by_name.add(items)
        by_name.add(*outputs.take())

    def _keyed_by_name(self, scan: Any, batches: Iterable[Bytes]) -> Iterator[ByteArray]:
        return (items for (items,) in transform(partial(scan, self.scanner), batches, self._output(), self._fault))

    def _with_realigned(self, by_name: Sorter) -> Sorter:
        for items in self._realigned:
            by_name.add(np.frombuffer(items, np.uint8))
        return by_name

    def _picked_bytes(self, wanted: Sorter) -> Iterator[Bytes]:
        ahead, ahead_blocks = Buffer(), chain(wanted, [LAST_ITEM])

        def is_needed(start: int, end: int) -> bool:
            while ahead.refill(ahead_blocks) and (offset := lib.ms_next_wanted(ahead.struct, start)) < 0:
                continue
            return bool(offset < end)

        blocks = self._beside_extents(lib.ms_pick_bytes, self._replay.blocks(is_needed), wanted)
        return (block.data for block in blocks)

    def _beside_extents(self, step: Any, blocks: Iterator[Bytes], extents: Sorter) -> Iterator[ByteArray]:
        """Run a pass that takes the records and the sorted extents of some."""
        records, some, extent_blocks = Buffer(), Buffer(), chain(extents, [LAST_ITEM])
        step, outputs = partial(step, ffi.new("int64_t *"), records.struct, some.struct), self._output()
        while records.refill(blocks) and some.refill(extent_blocks):
            for (block,) in outputs.fill(step, lambda code: self._fault(records.rest, code)):
                yield block
        yield from filter(len, outputs.take())

    def _output(self) -> OutputBuffers:
        return OutputBuffers(1, self._runtime.block_bytes)

    def _fault(self, record: ByteArray, code: int) -> DataError:
        if code == lib.MS_RESCUE_CONVERTED_READS:
            return DataError(
                f"{self._alignments.label}: this is Bismark's --ambig_bam file, whose reads are fully converted and "
                f"have one place each; {BISMARK.recipe}"
            )
        return self._alignments.fault(record.data, code)
