"""Blocks of bytes, cut anywhere, as whole lines."""

from collections.abc import Iterable, Iterator


def whole_lines(blocks: Iterable[bytes | bytearray], size: int, longest: int) -> Iterator[bytes]:
    """Pieces of about `size` bytes that end in LF.

    A last line that has none comes alone. So does the start of one over `longest` bytes, and nothing follows it.
    """
    rest = b""
    for block in blocks:
        view = memoryview(block)
        # A block somewhat over the size stays whole.
        pieces = max(len(block) // size, 1)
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
