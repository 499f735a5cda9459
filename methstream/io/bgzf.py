"""BGZF, the blocked gzip of BAM and bgzip (SAM specification, section 4.1), on libdeflate and the run's threads."""

import io
import struct
from collections.abc import Iterable, Iterator

import deflate

from methstream.core import Bytes
from methstream.errors import DataError
from methstream.runtime import Runtime

HEADER_BYTES = 18
_HEADER_START = b"\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff\x06\x00BC\x02\x00"
_FOOTER = struct.Struct("<II")
END_OF_FILE = _HEADER_START + b"\x1b\x00\x03\x00" + bytes(_FOOTER.size)
_MAX_BLOCK_BYTES = 1 << 16
_PAYLOAD_BYTES = 0xFF00  # fits a block even if it does not compress
_BLOCKS_PER_TASK = 8  # half a megabyte: long work beside the cost of passing it to a thread


def is_header(data: Bytes) -> bool:
    return data[:4] == _HEADER_START[:4] and data[10:16] == _HEADER_START[10:]


def inflate(file: io.RawIOBase, label: str, runtime: Runtime) -> Iterator[bytes]:
    """Yield the content. A stream without its end-of-file block is an error."""

    def inflate_group(group: list[tuple[int, memoryview]]) -> bytes:
        parts = []
        for offset, block in group:
            try:
                parts.append(deflate.gzip_decompress(block))
            except (deflate.DeflateError, ValueError):
                raise _corrupt(label, offset) from None
        return b"".join(parts)

    return filter(None, runtime.map(inflate_group, _groups(file, label, runtime.block_bytes)))


def _groups(file: io.RawIOBase, label: str, group_bytes: int) -> Iterator[list[tuple[int, memoryview]]]:
    """Blocks with their offsets, grouped by inflated size, which is what memory depends on."""
    group: list[tuple[int, memoryview]] = []
    rest = memoryview(b"")
    offset = inflated = 0
    ended = False
    while data := file.read(max(group_bytes // 2, 1)):
        rest = memoryview(b"".join((rest, data)))
        while len(rest) >= HEADER_BYTES:
            size = int.from_bytes(rest[16:18], "little") + 1
            if not is_header(rest) or size < len(END_OF_FILE):
                raise _corrupt(label, offset)
            if size > len(rest):
                break
            block, rest = rest[:size], rest[size:]
            content = int.from_bytes(block[-4:], "little")
            ended = block[HEADER_BYTES:] == END_OF_FILE[HEADER_BYTES:]
            if content > _MAX_BLOCK_BYTES:
                raise _corrupt(label, offset)
            if not ended:
                group.append((offset, block))
            offset, inflated = offset + size, inflated + max(content, size)
            if inflated >= group_bytes:
                yield group
                group, inflated = [], 0
    if rest or not ended:
        where = "inside a block" if rest else "with no end-of-file block"
        raise DataError(f"{label}: cut short at byte {offset + len(rest)}, {where}; did the step that wrote it finish?")
    yield group


def _corrupt(label: str, offset: int) -> DataError:
    return DataError(f"{label}: the compressed block at byte {offset} is corrupt; make or copy the file again")


def compress(pieces: Iterable[Bytes], level: int, runtime: Runtime) -> Iterator[bytes]:
    """Yield a whole BGZF stream, the same however `pieces` is cut. Level 0 stores without compressing."""

    def compress_span(span: bytes) -> bytes:
        view = memoryview(span)
        parts: list[Bytes] = []
        for start in range(0, len(view), _PAYLOAD_BYTES):
            payload = view[start : start + _PAYLOAD_BYTES]
            if level:
                body: tuple[Bytes, ...] = (deflate.deflate_compress(payload, level),)
            else:
                body = (struct.pack("<BHH", 1, len(payload), len(payload) ^ 0xFFFF), payload)
            size = HEADER_BYTES + sum(map(len, body)) + _FOOTER.size
            parts += (_HEADER_START, struct.pack("<H", size - 1), *body)
            parts.append(_FOOTER.pack(deflate.crc32(payload), len(payload)))
        return b"".join(parts)

    yield from runtime.map(compress_span, _spans(pieces, _PAYLOAD_BYTES * _BLOCKS_PER_TASK))
    yield END_OF_FILE


def _spans(pieces: Iterable[Bytes], size: int) -> Iterator[bytes]:
    """Copies, so that the producer may reuse its buffers."""
    held = bytearray()
    for piece in pieces:
        rest = memoryview(piece)
        while len(held) + len(rest) >= size:
            cut = size - len(held)
            yield b"".join((held, rest[:cut]))
            held, rest = bytearray(), rest[cut:]
        held += rest
    if held:
        yield bytes(held)
