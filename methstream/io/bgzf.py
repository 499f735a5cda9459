"""BGZF, the blocked gzip of BAM and bgzip (SAM specification, section 4.1), on the run's threads.

ISA-L could take many blocks in a call, but is a quarter slower on them than libdeflate.
"""

import io
import struct
import zlib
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
_MAGIC = _HEADER_START[:4]
_FIXED = struct.Struct("<4s6xH")
_HEADER = struct.Struct("<16sH")
_FOOTER = struct.Struct("<II")
END_OF_FILE = _HEADER_START + b"\x1b\x00\x03\x00" + bytes(_FOOTER.size)
_EMPTY_BODY_BYTES = len(END_OF_FILE) - _HEADER_BYTES  # with the footer
_MAX_BLOCK_BYTES = 1 << 16
_LEAST_HELD_BYTES = 512  # that Python's objects for a block take
_PAYLOAD_BYTES = 0xFF00  # fits a block even if it does not compress
_ZEROS = memoryview(bytes(_MAX_BLOCK_BYTES))
_BLOCKS_PER_TASK = 8  # half a megabyte: long work beside the cost of passing it to a thread


def extra_bytes(data: Bytes) -> int:
    """The size of the subfields that follow the fixed bytes."""
    if len(data) < FIXED_BYTES:
        return 0
    magic, size = _FIXED.unpack_from(data)
    return size if magic == _MAGIC else 0


def block_size(data: Bytes) -> int:
    """Of the block whose whole header `data` starts with, or 0 if that is not BGZF."""
    at, end = FIXED_BYTES, FIXED_BYTES + extra_bytes(data)
    while at + 6 <= end:
        if data[at : at + 4] == b"BC\x02\x00":
            return int.from_bytes(data[at + 4 : at + 6], "little") + 1
        at += 4 + int.from_bytes(data[at + 2 : at + 4], "little")
    return 0


def block_content(block: Bytes) -> Bytes:
    """Raises ValueError if the block is corrupt."""
    # A gzip reader checks the first footer that it meets, so a corrupt block size could hide the next block.
    crc, size = _FOOTER.unpack_from(block, len(block) - _FOOTER.size)
    body = block[FIXED_BYTES + extra_bytes(block) : -_FOOTER.size]
    try:
        content = deflate.deflate_decompress(body, size) if size else _no_content(body)
    except (deflate.DeflateError, zlib.error) as error:
        raise ValueError(error) from None
    if len(content) != size or deflate.crc32(content) != crc:
        raise ValueError("the content is not what the footer states")
    return content


def _no_content(body: Bytes) -> bytes:
    """The binding of libdeflate believes a size of 0 without reading the body."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    if inflater.decompress(body, 1) or not inflater.eof or inflater.unused_data:
        raise ValueError("the block is not empty")
    return b""


class _Stored(NamedTuple):
    offset: int  # in the file
    data: memoryview
    content_bytes: int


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

    def with_needs() -> Iterator[list[tuple[_Stored, bool]]]:
        end = 0
        for group in _groups(file, label, runtime.block_bytes):
            job = []
            for block in group:
                start, end = end, end + block.content_bytes
                job.append((block, not is_needed or is_needed(start, end)))
            yield job

    def content_of(job: list[tuple[_Stored, bool]]) -> bytes:
        return b"".join([_content(block, label) if needed else _ZEROS[: block.content_bytes] for block, needed in job])

    return filter(None, runtime.map(content_of, with_needs(), spare=spare))


def stored_blocks(file: io.RawIOBase, label: str, runtime: Runtime) -> Iterator[Block]:
    """The content block by block. One that is compressed, and has the header that htslib asks for, keeps that form."""

    def inflated(block: _Stored) -> Block:
        is_kept = len(block.data) < block.content_bytes and block.data[:16] == _HEADER_START
        return Block(_content(block, label), block.data if is_kept else None)

    groups = _groups(file, label, runtime.block_bytes)
    return chain.from_iterable(runtime.map(lambda group: list(map(inflated, group)), groups))


def _content(block: _Stored, label: str) -> Bytes:
    try:
        return block_content(block.data)
    except ValueError:
        raise _corrupt(label, block.offset) from None


def _groups(file: io.RawIOBase, label: str, group_bytes: int) -> Iterator[list[_Stored]]:
    """A group is full at `group_bytes`, stored or inflated, which is what memory depends on."""
    group: list[_Stored] = []
    held = 0
    for block in _blocks(file, label, max(group_bytes // 2, 1)):
        group.append(block)
        held += max(block.content_bytes, len(block.data), _LEAST_HELD_BYTES)
        if held >= group_bytes:
            yield group
            group, held = [], 0
    if group:
        yield group


def _blocks(file: io.RawIOBase, label: str, read_bytes: int) -> Iterator[_Stored]:
    offset, rest, ended = 0, memoryview(b""), False
    while data := _read_after(rest, file, read_bytes):
        at, held = 0, len(data)
        while at + _HEADER_BYTES <= held:
            start, last = _HEADER.unpack_from(data, at)
            header_bytes, size = _HEADER_BYTES, last + 1
            if start != _HEADER_START:  # nearly every writer starts its blocks as we do
                header_bytes, size = FIXED_BYTES + extra_bytes(data[at:]), block_size(data[at:])
            if at + header_bytes > held:
                break
            if size < header_bytes + _EMPTY_BODY_BYTES:
                raise _corrupt(label, offset)
            if (end := at + size) > held:
                break
            _, content_bytes = _FOOTER.unpack_from(data, end - _FOOTER.size)
            if content_bytes > _MAX_BLOCK_BYTES:
                raise _corrupt(label, offset)
            ended = not content_bytes and data[at + header_bytes : end] == END_OF_FILE[_HEADER_BYTES:]
            yield _Stored(offset, data[at:end], content_bytes)
            at, offset = end, offset + size
        rest = data[at:]
    if rest or not ended:
        where = "inside a block" if rest else "with no end-of-file block"
        raise DataError(f"{label}: cut short at byte {offset + len(rest)}, {where}; did the step that wrote it finish?")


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
