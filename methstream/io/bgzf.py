"""BGZF, the blocked gzip of BAM and bgzip (SAM specification, section 4.1), on the run's threads."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, pairwise, starmap
from typing import NamedTuple

import deflate
import numpy as np
from isal import igzip, isal_zlib

from methstream.core import Bytes
from methstream.errors import DataError
from methstream.runtime import Runtime

FIXED_BYTES = 12  # of a header, up to its extra subfields
_HEADER_BYTES = 18  # of ours, whose one subfield gives the block's size
_HEADER_START = b"\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff\x06\x00BC\x02\x00"
_HEADER = struct.Struct("<16sH")
_FOOTER = struct.Struct("<II")
END_OF_FILE = _HEADER_START + b"\x1b\x00\x03\x00" + bytes(_FOOTER.size)
_MAX_BLOCK_BYTES = 1 << 16
_PAYLOAD_BYTES = 0xFF00  # fits a block even if it does not compress
_BLOCKS_PER_TASK = 8  # half a megabyte: long work beside the cost of passing it to a thread


def extra_bytes(data: Bytes) -> int:
    """The size of the subfields that follow the fixed bytes."""
    return int.from_bytes(data[10:FIXED_BYTES], "little") if data[:4] == _HEADER_START[:4] else 0


def block_size(data: Bytes) -> int:
    """Of the block whose whole header `data` starts with, or 0 if that is not BGZF."""
    at, end = FIXED_BYTES, FIXED_BYTES + extra_bytes(data)
    while at + 6 <= end:
        if data[at : at + 4] == b"BC\x02\x00":
            return int.from_bytes(data[at + 4 : at + 6], "little") + 1
        at += 4 + int.from_bytes(data[at + 2 : at + 4], "little")
    return 0


class _Group(NamedTuple):
    """Blocks that lie end to end."""

    offset: int  # in the file
    data: memoryview
    edges: list[int]  # where each block starts in `data`, and where the last one ends
    content_edges: list[int]  # the same in their content

    @property
    def block_count(self) -> int:
        return len(self.edges) - 1

    def stored(self, first: int, end: int) -> memoryview:
        return self.data[self.edges[first] : self.edges[end]]

    def content_bytes(self, first: int, end: int) -> int:
        return self.content_edges[end] - self.content_edges[first]


class Block(NamedTuple):
    """Some content, with the BGZF block that holds just it, if that is worth writing again."""

    content: Bytes
    stored: Bytes | None = None


def inflate(
    file: io.RawIOBase,
    label: str,
    runtime: Runtime,
    is_needed: Callable[[int, int], bool] | None = None,
    spare: int = 0,
) -> Iterator[bytes]:
    """Yield the content. A stream without its end-of-file block is an error.

    `is_needed` is asked in turn of each block's range of the content. One that is not needed comes out as zeros.
    `spare` is that of Runtime.map.
    """

    def with_needs() -> Iterator[tuple[_Group, list[bool]]]:
        passed = 0
        for group in _groups(file, label, runtime.block_bytes):
            ranges = pairwise(passed + edge for edge in group.content_edges)
            yield group, list(starmap(is_needed, ranges)) if is_needed else [True] * group.block_count
            passed += group.content_edges[-1]

    def content_of(job: tuple[_Group, list[bool]]) -> bytes:
        (group, needs), parts, end = job, [], 0
        for needed, run in groupby(needs):
            first, end = end, end + len(list(run))
            parts.append(_content(group, first, end, label) if needed else bytes(group.content_bytes(first, end)))
        return b"".join(parts)

    return filter(None, runtime.map(content_of, with_needs(), spare=spare))


def stored_blocks(file: io.RawIOBase, label: str, runtime: Runtime) -> Iterator[Block]:
    """The content block by block. One that is compressed, and has the header that htslib asks for, keeps that form."""

    def blocks_of(group: _Group) -> list[Block]:
        whole, blocks = memoryview(_content(group, 0, group.block_count, label)), []
        for number, (start, end) in enumerate(pairwise(group.content_edges)):
            stored = group.stored(number, number + 1)
            is_kept = len(stored) < end - start and stored[:16] == _HEADER_START
            blocks.append(Block(whole[start:end], stored if is_kept else None))
        return blocks

    return chain.from_iterable(runtime.map(blocks_of, _groups(file, label, runtime.block_bytes)))


def _content(group: _Group, first: int, end: int, label: str) -> bytes:
    """ISA-L takes many blocks in one call. With a call for each, threads would wait on each other for the GIL."""
    with suppress(OSError, EOFError, isal_zlib.error):
        content = igzip.decompress(group.stored(first, end))
        if len(content) == group.content_bytes(first, end):
            return content
    if end - first == 1:
        raise _corrupt(label, group.offset + group.edges[first])
    # One at a time, to find the corrupt one.
    return b"".join(_content(group, number, number + 1, label) for number in range(first, end))


def _groups(file: io.RawIOBase, label: str, group_bytes: int) -> Iterator[_Group]:
    """A group is full at `group_bytes` of content, or half as many stored bytes: ISA-L reserves four times those."""
    offset, rest, ended = 0, memoryview(b""), False
    while True:
        group, is_full = _first_group(offset, rest, group_bytes, label)
        if not is_full and (longer := _read_after(rest, file, max(group_bytes // 2, 1))):
            rest = longer
            continue
        offset, rest = offset + group.edges[-1], rest[group.edges[-1] :]
        if group.block_count:
            last = group.stored(group.block_count - 1, group.block_count)
            ended = last[FIXED_BYTES + extra_bytes(last) :] == END_OF_FILE[_HEADER_BYTES:]
        if not is_full:
            break
        yield group
    if rest or not ended:
        where = "inside a block" if rest else "with no end-of-file block"
        raise DataError(f"{label}: cut short at byte {offset + len(rest)}, {where}; did the step that wrote it finish?")
    if group.block_count:
        yield group


def _first_group(offset: int, data: memoryview, most_bytes: int, label: str) -> tuple[_Group, bool]:
    """The whole blocks that `data` starts with, up to a full group, and whether it is full."""
    edges, content_edges, at, content, size = [0], [0], 0, 0, len(data)
    while not (is_full := max(content, 2 * at) >= most_bytes) and size - at >= _HEADER_BYTES:
        start, last = _HEADER.unpack_from(data, at)
        header_bytes, block_bytes = _HEADER_BYTES, last + 1
        if start != _HEADER_START:  # nearly every writer starts its blocks as we do
            header_bytes, block_bytes = FIXED_BYTES + extra_bytes(data[at:]), block_size(data[at:])
        if header_bytes > size - at:
            break
        if block_bytes < header_bytes + len(END_OF_FILE) - _HEADER_BYTES:
            raise _corrupt(label, offset + at)
        if block_bytes > size - at:
            break
        _, content_bytes = _FOOTER.unpack_from(data, at + block_bytes - _FOOTER.size)
        if content_bytes > _MAX_BLOCK_BYTES:
            raise _corrupt(label, offset + at)
        edges.append(at := at + block_bytes)
        content_edges.append(content := content + content_bytes)
    return _Group(offset, data, edges, content_edges), is_full


def _read_after(rest: memoryview, file: io.RawIOBase, size: int) -> memoryview | None:
    """`rest` and up to `size` more bytes, or None at the end. The buffer is new, since threads hold earlier ones."""
    buffer = np.empty(len(rest) + size, np.uint8).data
    buffer[: len(rest)] = rest
    filled = len(rest)
    while filled < len(buffer) and (count := file.readinto(buffer[filled:])):
        filled += count
    return buffer[:filled] if filled > len(rest) else None


def _corrupt(label: str, offset: int) -> DataError:
    return DataError(f"{label}: the compressed block at byte {offset} is corrupt; make or copy the file again")


def compress(pieces: Iterable[Bytes | Block], level: int, runtime: Runtime) -> Iterator[bytes]:
    """Yield a whole BGZF stream, the same however the bytes are cut. Level 0 stores without compressing."""

    def compress_span(span: list[Block]) -> bytes:
        return b"".join(part for block in span for part in _parts(block, level))

    if level:  # on copies, so that the producer may reuse its buffers
        spans = ([block._replace(content=bytes(block.content)) for block in span] for span in _spans(pieces))
        yield from runtime.map(compress_span, spans)
    else:
        yield from map(compress_span, _spans(pieces))
    yield END_OF_FILE


def _parts(block: Block, level: int) -> list[Bytes]:
    payload, stored = block
    if stored:
        return [stored]
    size = len(payload)
    body = (
        [deflate.deflate_compress(payload, level)] if level else [struct.pack("<BHH", 1, size, size ^ 0xFFFF), payload]
    )
    header = _HEADER.pack(_HEADER_START, _HEADER_BYTES + sum(map(len, body)) + _FOOTER.size - 1)
    return [header, *body, _FOOTER.pack(deflate.crc32(payload), size)]


def _spans(pieces: Iterable[Bytes | Block]) -> Iterator[list[Block]]:
    """A few blocks at a time. Their content is valid until the next are asked for."""
    span: list[Block] = []
    held = bytearray()
    for piece in pieces:
        if isinstance(piece, Block):
            yield [Block(held), piece] if held else [piece]
            held = bytearray()
            continue
        rest = memoryview(piece)
        while len(held) + len(rest) >= _PAYLOAD_BYTES:
            cut = _PAYLOAD_BYTES - len(held)
            span.append(Block(held + rest[:cut] if held else rest[:cut]))
            held, rest = bytearray(), rest[cut:]
            if len(span) == _BLOCKS_PER_TASK or len(rest) < _PAYLOAD_BYTES:
                yield span
                span = []
        held += rest
    if held:
        yield [Block(held)]
