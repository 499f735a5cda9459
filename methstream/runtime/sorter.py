"""A stable external sort of items (c/runtime/sort.h), in one temporary file."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from methstream.core import check, ffi, lib, pointer
from methstream.runtime import Runtime
from methstream.runtime.block_file import BlockFile
from methstream.runtime.buffers import Buffer, ByteArray, OutputBuffers

# A merge holds a piece of each run, so the pieces are small.
_PIECES_PER_BLOCK = 32


class Sorter:
    def __init__(self, runtime: Runtime, run_blocks: int = 8) -> None:
        """It holds `run_blocks` times Runtime.block_bytes, and about 30 bytes for each item in them while it sorts."""
        self._runtime, self._run_bytes = runtime, run_blocks * runtime.block_bytes
        self._piece_bytes = runtime.block_bytes // _PIECES_PER_BLOCK + 1
        self._file = BlockFile(runtime)
        self._runs: list[tuple[int, int]] = []
        self._held = bytearray()

    def add(self, items: ByteArray) -> None:
        self._held += items.data
        if len(self._held) >= self._run_bytes:
            self._write_held()

    def __bool__(self) -> bool:
        return bool(self._held or self._runs)

    def __iter__(self) -> Iterator[ByteArray]:
        """Blocks of whole items, in order of key. It can be read again."""
        self._write_held()
        most = lib.MS_MAX_MERGED_RUNS
        while len(self._runs) > most:
            file, runs = self._file, self._runs
            self._file, self._runs = BlockFile(self._runtime), []
            for first in range(0, len(runs), most):
                self._write_run(_merge(file, runs[first : first + most], self._piece_bytes))
            file.close()
        return _merge(self._file, self._runs, self._runtime.block_bytes)

    def close(self) -> None:
        self._file.close()

    def _write_held(self) -> None:
        if self._held:
            items, self._held = self._held, bytearray()
            self._write_run(_in_order(items, self._piece_bytes))

    def _write_run(self, pieces: Iterable[ByteArray]) -> None:
        start = self._file.size
        self._file.extend(pieces)
        self._runs.append((start, self._file.size))


def _in_order(items: bytearray, piece_bytes: int) -> Iterator[ByteArray]:
    offsets = np.empty(len(items) // ffi.sizeof("ms_item"), np.uint32)
    offsets = offsets[: check(lib.ms_items_list(pointer(items), len(items), pointer(offsets), len(offsets)))]
    keys = np.frombuffer(items, np.uint64)[offsets // 8]
    rest = offsets[np.argsort(keys, kind="stable")]

    def gather(out: object) -> int:
        nonlocal rest
        rest = rest[lib.ms_items_gather(pointer(items), pointer(rest), len(rest), out) :]
        return lib.MS_BUFFER_FULL if len(rest) else lib.MS_OK

    return _blocks(gather, piece_bytes)


def _merge(file: BlockFile, runs: list[tuple[int, int]], block_bytes: int) -> Iterator[ByteArray]:
    sources = [file.between(start, end) for start, end in runs]
    structs = ffi.new("ms_buffer[]", len(runs))
    buffers = [Buffer(next(source), structs + number) for number, source in enumerate(sources)]

    def merge(out: object) -> int:
        while 0 <= (spent := lib.ms_items_merge(structs, len(runs), out)) < len(runs):
            buffers[spent].refill(sources[spent])
        return min(spent, lib.MS_OK)

    return _blocks(merge, block_bytes)


def _blocks(step: Callable[[object], int], size: int) -> Iterator[ByteArray]:
    outputs = OutputBuffers(1, size)
    for (block,) in outputs.fill(step):
        yield block
    yield from filter(len, outputs.take())
