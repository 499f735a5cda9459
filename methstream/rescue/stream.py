"""The input, kept on disk in its order, and the passes over it."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import numpy as np

from methstream.aligners.table import BISMARK, AlignerRun, governing_run
from methstream.core import Bytes, ffi, lib
from methstream.errors import DataError
from methstream.io.alignments import Alignments
from methstream.rescue.library import checked_library, refuse_unconverted
from methstream.runtime import Runtime
from methstream.runtime.block_file import BlockFile
from methstream.runtime.buffers import Buffer, ByteArray, OutputBuffers, transform
from methstream.runtime.sorter import Sorter

KEY_RUN_BLOCKS = 2  # for a sort of bare keys, whose order takes more memory than they do
_LEVEL = 1  # most of the temporary space goes here, and this shrinks it to a third
LAST_ITEM = np.frombuffer(ffi.buffer(ffi.new("ms_item *", (2**64 - 1, ffi.sizeof("ms_item")))), np.uint8)


class StoredAlignments:
    def __init__(self, alignments: Alignments, runs: list[AlignerRun], runtime: Runtime) -> None:
        self._alignments, self._runtime = alignments, runtime
        self.records = BlockFile(runtime, _LEVEL)
        self.scanner = ffi.new("ms_scanner *")
        self.fragment_lengths = np.frombuffer(ffi.buffer(self.scanner.fragment_lengths), np.int64)
        self.scanner.unique_mapq = governing_run(runs).aligner.unique_mapq
        self.scanner.has_bismark = any(run.aligner is BISMARK for run in runs)

    def read(self, realigned: Iterable[Bytes] | None, library: str | None) -> Sorter:
        """Read all the input. Returns the records of the multireads, with their mates and `realigned`, by name."""
        by_name, mate_places = Sorter(self._runtime), Sorter(self._runtime, KEY_RUN_BLOCKS)
        self.scanner.list_names = realigned is not None
        self.records.extend(self._scanned(by_name, mate_places))
        refuse_unconverted(self.scanner, self._alignments.label)
        self.scanner.library = checked_library(self.scanner, library, self._alignments.label)
        if mate_places:
            self._add_mates(by_name, mate_places)
        mate_places.close()
        step = partial(lib.ms_scan_realigned, self.scanner)
        for (items,) in transform(step, realigned or (), self._outputs(1), self._fault):
            by_name.add(items)
        return by_name

    def unique_reads(self, anchors: Sorter) -> Iterator[ByteArray]:
        """Without `anchors`, which would be evidence for the candidates that they are part of."""
        blocks = self.spliced(anchors, ()) if anchors else self.records
        found = transform(partial(lib.ms_scan_unique, self.scanner), blocks, self._outputs(1))
        return (records for (records,) in found if len(records))

    def spliced(self, dropped: Iterable[ByteArray], added: Iterable[ByteArray]) -> Iterator[ByteArray]:
        """The records without those `dropped`, and with those `added`."""
        record_blocks = iter(self.records)
        dropped_blocks, added_blocks = chain(dropped, [LAST_ITEM]), chain(added, [LAST_ITEM])
        records, old, new, serial = Buffer(), Buffer(), Buffer(), ffi.new("int64_t *")
        outputs, more = self._outputs(1), True
        while more or not new:
            old.refill(dropped_blocks)
            new.refill(added_blocks)
            more = records.refill(record_blocks)
            step = partial(lib.ms_splice_records, serial, records.struct if more else ffi.NULL, old.struct, new.struct)
            for (block,) in outputs.fill(step):
                yield block
        yield from filter(len, outputs.take())

    def _scanned(self, by_name: Sorter, mate_places: Sorter) -> Iterator[memoryview]:
        records, outputs = Buffer(), self._outputs(2)
        step = partial(lib.ms_scan_records, self.scanner, records.struct)
        for batch in self._alignments.batches():
            records.load(batch)
            for items, places in [*outputs.fill(step, lambda code: self._fault(records.rest, code)), outputs.take()]:
                by_name.add(items)
                mate_places.add(places)
            yield batch

    def _add_mates(self, by_name: Sorter, mate_places: Sorter) -> None:
        record_blocks, place_blocks = iter(self.records), iter(mate_places)
        records, places, outputs = Buffer(), Buffer(), self._outputs(1)
        step = partial(lib.ms_scan_mates, self.scanner, ffi.new("int64_t *"), records.struct, places.struct)
        while places.refill(place_blocks) and records.refill(record_blocks):
            for (items,) in outputs.fill(step):
                by_name.add(items)
        by_name.add(*outputs.take())

    def _outputs(self, count: int) -> OutputBuffers:
        return OutputBuffers(count, self._runtime.block_bytes)

    def _fault(self, record: ByteArray, code: int) -> DataError:
        if code == lib.MS_RESCUE_CONVERTED_READS:
            return DataError(
                f"{self._alignments.label}: this is Bismark's --ambig_bam file, whose reads are fully converted and "
                f"have one place each; {BISMARK.recipe}"
            )
        return self._alignments.fault(record.data, code)
