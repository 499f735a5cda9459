"""BGZF, the blocked gzip of BAM and bgzip (SAM specification, section 4.1), on libdeflate and the run's threads."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import deflate
import numpy as np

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
_ZEROS = memoryview(bytes(_MAX_BLOCK_BYTES))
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
    blocks: list[memoryview]
    content_bytes: list[int]
    unneeded: set[int]  # by their number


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
    groups = _groups(file, label, runtime.block_bytes)
    groups = _marked(groups, is_needed) if is_needed else groups
    return filter(None, runtime.map(lambda group: b"".join(_contents(group, label)), groups, spare=spare))


def stored_blocks(file: io.RawIOBase, label: str, runtime: Runtime) -> Iterator[Block]:
    """The content block by block. One that is compressed, and has the header that htslib asks for, keeps that form."""

    def blocks_of(group: _Group) -> list[Block]:
        return [
            Block(content, stored if len(stored) < len(content) and stored[:16] == _HEADER_START else None)
            for content, stored in zip(_contents(group, label), group.blocks, strict=True)
        ]

    return chain.from_iterable(runtime.map(blocks_of, _groups(file, label, runtime.block_bytes)))


def _contents(group: _Group, label: str) -> list[Bytes]:
    parts: list[Bytes] = []
    try:
        for number, block in enumerate(group.blocks):
            is_skipped = number in group.unneeded
            parts.append(_ZEROS[: group.content_bytes[number]] if is_skipped else deflate.gzip_decompress(block))
    except (deflate.DeflateError, ValueError):
        raise _corrupt(label, group.offset + sum(map(len, group.blocks[: len(parts)]))) from None
    return parts


def _marked(groups: Iterable[_Group], is_needed: Callable[[int, int], bool]) -> Iterator[_Group]:
    end = 0
    for group in groups:
        for number, size in enumerate(group.content_bytes):
            start, end = end, end + size
            if not is_needed(start, end):
                group.unneeded.add(number)
        yield group


def _groups(file: io.RawIOBase, label: str, group_bytes: int) -> Iterator[_Group]:
    """They are grouped by inflated size, which is what memory depends on."""
    group, rest = _Group(0, [], [], set()), memoryview(b"")
    offset = inflated = 0
    ended = False
    while longer := _read_after(rest, file, max(group_bytes // 2, 1)):
        rest = longer
        while len(rest) >= _HEADER_BYTES:
            header_bytes, size = _sizes(rest)
            if header_bytes > len(rest):
                break
            if size < header_bytes + len(END_OF_FILE) - _HEADER_BYTES:
                raise _corrupt(label, offset)
            if size > len(rest):
                break
            block, rest = rest[:size], rest[size:]
            _, content = _FOOTER.unpack_from(block, size - _FOOTER.size)
            if content > _MAX_BLOCK_BYTES:
                raise _corrupt(label, offset)
            ended = not content and block[header_bytes:] == END_OF_FILE[_HEADER_BYTES:]
            if ended:
                group.unneeded.add(len(group.blocks))
            group.blocks.append(block)
            group.content_bytes.append(content)
            offset += size
            inflated += max(content, size)
            if inflated >= group_bytes:
                yield group
                group, inflated = _Group(offset, [], [], set()), 0
    if rest or not ended:
        where = "inside a block" if rest else "with no end-of-file block"
        raise DataError(f"{label}: cut short at byte {offset + len(rest)}, {where}; did the step that wrote it finish?")
    yield group


def _sizes(data: memoryview) -> tuple[int, int]:
    """Of a block's header, and of all of it. Nearly every writer starts its blocks as we do."""
    start, last = _HEADER.unpack_from(data)
    return (_HEADER_BYTES, last + 1) if start == _HEADER_START else (FIXED_BYTES + extra_bytes(data), block_size(data))


def _read_after(rest: memoryview, file: io.RawIOBase, size: int) -> memoryview | None:
    """`rest` and up to `size` more bytes, or None at the end. The buffer is new, since threads hold earlier ones."""
    buffer = np.empty(len(rest) + size, np.uint8).data
    buffer[: len(rest)] = rest
    count = file.readinto(buffer[len(rest) :])
    return buffer[: len(rest) + count] if count else None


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
