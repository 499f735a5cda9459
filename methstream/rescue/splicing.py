"""The output: the input's records without those that are dropped, and with those that are added."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from methstream.core import Bytes, ffi, lib
from methstream.io.bgzf import Block
from methstream.runtime import Runtime
from methstream.runtime.buffers import Buffer, ByteArray, OutputBuffers
from methstream.runtime.sorter import LAST_ITEM


def spliced(
    blocks: Iterable[Block],
    as_records: Callable[[Iterator[Bytes]], Iterator[Bytes]],
    dropped: Iterable[ByteArray],
    added: Iterable[ByteArray],
    runtime: Runtime,
) -> Iterator[Bytes | Block]:
    """`as_records` cuts the blocks' content into whole records. A stored block that no edit touches is passed on."""
    waiting: deque[Block] = deque()

    def contents() -> Iterator[Bytes]:
        for block in blocks:
            waiting.append(block)
            yield block.content

    content, offset, outputs = Buffer(), ffi.new("int64_t *"), OutputBuffers(1, runtime.block_bytes)
    for edits, settled in _edits(as_records(contents()), dropped, added, runtime):
        while True:
            if not content and waiting:
                end = offset[0] + len(waiting[0].content)
                next_edit = int.from_bytes(edits.rest[:8].data, "little") if edits else settled
                if waiting[0].stored and next_edit >= end:
                    yield from (block.data for block in outputs.take() if len(block))
                    yield waiting.popleft()
                    offset[0] = end
                    continue
                if waiting[0].stored and not edits:  # it may yet turn out to be untouched
                    break
                content.load(waiting.popleft().content)
            for (block,) in outputs.fill(partial(lib.ms_apply_edits, offset, settled, content.struct, edits.struct)):
                yield block.data
            if content or not waiting:
                break
    yield from (block.data for block in outputs.take())


def _edits(
    batches: Iterator[Bytes], dropped: Iterable[ByteArray], added: Iterable[ByteArray], runtime: Runtime
) -> Iterator[tuple[Buffer, int]]:
    """Each lot of edits, and the offset before which no more will come."""
    dropped_blocks, added_blocks = chain(dropped, [LAST_ITEM]), chain(added, [LAST_ITEM])
    records, old, new, offset = Buffer(), Buffer(), Buffer(), ffi.new("int64_t *")
    outputs, more = OutputBuffers(1, runtime.block_bytes), True
    while more or not new:
        old.refill(dropped_blocks)
        new.refill(added_blocks)
        more = records.refill(batches)
        step = partial(lib.ms_find_edits, offset, records.struct if more else ffi.NULL, old.struct, new.struct)
        for (edits,) in outputs.fill(step):
            yield Buffer(edits), offset[0]
        yield Buffer(*outputs.take()), offset[0]
