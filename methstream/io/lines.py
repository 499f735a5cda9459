"""Blocks of bytes, cut anywhere, as whole lines."""

from collections.abc import Iterable, Iterator

from methstream.errors import DataError

_SPLIT_BYTES = 1 << 16  # split at a time, since short lines take several times their size as objects


def whole_lines(blocks: Iterable[bytes | bytearray], size: int, longest: int) -> Iterator[bytes | bytearray]:
    """Pieces of about `size` bytes that end in LF.

    A last line that has none comes alone. So does the start of one over `longest` bytes, and nothing follows it.
    """
    rest = b""
    for block in blocks:
        # A block somewhat over the size stays whole.
        pieces = max(len(block) // size, 1)
        if pieces == 1 and not rest and block.endswith(b"\n"):
            yield block
            continue
        view = memoryview(block)
        step = -(-len(block) // pieces) or 1
        for start in range(0, len(block), step):
            cut = block.rfind(b"\n", start, start + step) + 1
            if cut:
                yield b"".join((rest, view[start:cut]))
                rest = b""
            rest += view[cut or start : start + step]
            if len(rest) > longest:
                yield rest
                return
    if rest:
        yield rest


def split_lines(blocks: Iterable[bytes | bytearray], longest: int, too_long: DataError) -> Iterator[bytes]:
    """Each line without its end, which may be LF, CRLF or CR."""
    for piece in whole_lines(_with_lf_line_ends(blocks), _SPLIT_BYTES, longest):
        if len(piece) > longest and not piece.endswith(b"\n"):
            raise too_long
        yield from bytes(piece).splitlines()


def _with_lf_line_ends(blocks: Iterable[bytes | bytearray]) -> Iterator[bytes | bytearray]:
    after_cr = False
    for block in blocks:
        text = block.removeprefix(b"\n") if after_cr else block
        after_cr = block.endswith(b"\r")
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
