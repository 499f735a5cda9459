"""A stable external sort of items (c/runtime/sort.h), in one temporary file."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, takewhile

import numpy as np

from methstream.core import check, ffi, lib, pointer
from methstream.runtime import Runtime
from methstream.runtime.block_file import QUICK, BlockFile
from methstream.runtime.buffers import Buffer, ByteArray, OutputBuffers

# A merge holds a piece of each run, so the pieces are small. Those of the first runs can be larger, and cost less time.
_PIECES_PER_BLOCK = 60
_FIRST_RUNS, _FIRST_PIECES_PER_BLOCK = 16, 10
# For bare keys and other small items, whose order takes more memory than they do.
SMALL_RUN_BLOCKS = 1
# It follows all others, and tells a pass that no more are to come.
LAST_ITEM = np.frombuffer(ffi.buffer(ffi.new("ms_item *", (2**64 - 1, ffi.sizeof("ms_item")))), np.uint8)


class Sorter:
    def __init__(
        self, runtime: Runtime, run_blocks: int = 8, level: int = QUICK, head_bytes: int = ffi.sizeof("ms_item")
    ) -> None:
        """It holds `run_blocks` times Runtime.block_bytes, and as much again while another thread writes a run.

        Every item starts with `head_bytes` of fixed fields.
        """
        self._runtime, self._run_bytes, self._head_bytes = runtime, run_blocks * runtime.block_bytes, head_bytes
        self.file = BlockFile(runtime, level)
        self._runs: list[tuple[int, int]] = []
        self._held, self._spare = Buffer(bytearray()), Buffer(bytearray())
        self._writing: Callable[[], tuple[int, int]] | None = None

    def add(self, items: ByteArray) -> None:
        if len(items) > len(self._held.rest):
            self._write_held()
            if len(items) > len(self._held.rest):
                self._held.load(np.empty(max(self._run_bytes, len(items)), np.uint8))
        self._held.rest[: len(items)] = items
        self._held.struct.used += len(items)

    @property
    def size(self) -> int:
        """The bytes in its file, and those that are on their way there as they are."""
        return self.file.size + int(self._held.struct.used)

    def __bool__(self) -> bool:
        return bool(self._held.struct.used or self._writing or self._runs)

    def __iter__(self) -> Iterator[ByteArray]:
        """Blocks of whole items, in order of key. It can be read again."""
        self.finish()
        return self._merged(self._runs, release=False)

    def drain(self, block_bytes: int | None = None) -> Iterator[ByteArray]:
        """The same for the last time: its space is let go as it is read."""
        self.finish()
        runs, self._runs = self._runs, []
        yield from self._merged(runs, block_bytes, release=True)
        self.close()

    def finish(self) -> None:
        """Write what is in memory, and merge runs until one merge can take them all."""
        self._write_held()
        self._wait()
        self._held, self._spare = Buffer(bytearray()), Buffer(bytearray())
        first, most = 0, lib.MS_MAX_MERGED_RUNS
        while (excess := len(self._runs) - most) > 0:
            some = slice(first, first + min(excess + 1, most))
            blocks = self._merged(self._runs[some], release=True)
            self._runs[some] = [self._write_run(self._runtime.prefetch(blocks), _PIECES_PER_BLOCK)]
            first = (first + 1) % (len(self._runs) - 1)

    def close(self) -> None:
        self._wait()
        self.file.close()

    def _write_held(self) -> None:
        """Filling a buffer again costs less than the page faults of a new one."""
        if len(items := self._held.passed):
            self._wait()
            pieces_per_block = _FIRST_PIECES_PER_BLOCK if len(self._runs) < _FIRST_RUNS else _PIECES_PER_BLOCK
            self._writing = self._runtime.start(self._write_run, [items], pieces_per_block)
            if self._runtime.threads > 1:
                self._held, self._spare = self._spare, self._held
            self._held.struct.used = 0

    def _wait(self) -> None:
        if writing := self._writing:
            self._writing = None
            self._runs.append(writing())

    def _write_run(self, blocks: Iterable[ByteArray], pieces_per_block: int) -> tuple[int, int]:
        """The items of each block are sorted here, and must not precede those of the block before."""
        start = self.file.size
        for items in blocks:
            for pieces in self._pieces(items, pieces_per_block):
                self.file.append(*pieces)
        return start, self.file.size

    def _pieces(self, items: ByteArray, per_block: int) -> Iterator[list[ByteArray]]:
        """About a block of them at a time, in one buffer."""
        offsets = np.empty(len(items) // self._head_bytes, np.uint32)
        rest = offsets[: check(lib.ms_items_order(pointer(items), len(items), pointer(offsets), len(offsets)))]
        sizes = self._head_bytes, self._runtime.block_bytes // per_block
        out, ends = Buffer(np.empty(self._runtime.block_bytes, np.uint8)), ffi.new("uint32_t[]", per_block + 1)
        while len(rest):
            taken = lib.ms_items_to_pieces(
                pointer(items), pointer(rest), len(rest), *sizes, out.struct, ends, len(ends)
            )
            if not check(taken):  # one item is larger than the buffer
                out.load(np.empty(2 * len(out.whole), np.uint8))
                continue
            yield [out.whole[start:end] for start, end in pairwise([0, *takewhile(bool, ends)])]
            rest, out.struct.used = rest[taken:], 0

    def _merged(
        self, runs: list[tuple[int, int]], block_bytes: int | None = None, *, release: bool
    ) -> Iterator[ByteArray]:
        sources = [self.file.between(start, end, release=release) for start, end in runs]
        merge = ffi.gc(lib.ms_merge_new(len(runs), self._head_bytes), lib.ms_merge_free)
        if not merge:
            raise MemoryError

        def step(out: object) -> int:
            while 0 <= (wanted := lib.ms_merge_items(merge, out)) < len(runs):
                piece = next(sources[wanted], b"")
                check(lib.ms_merge_take_piece(merge, piece, len(piece)))
            return min(wanted, lib.MS_OK)

        outputs = OutputBuffers(1, block_bytes or self._runtime.block_bytes)
        for (block,) in outputs.fill(step):
            yield block
        yield from filter(len, outputs.take())
