"""The buffers that the C passes read from and fill."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import Bytes, ffi, lib, pointer

ByteArray = NDArray[np.uint8]


def struct_dtype(name: str) -> np.dtype[np.void]:
    """The dtype of a C struct whose fields are floats and fixed-width integers, or arrays of them."""
    return np.dtype([(name, _dtype_of(field.type)) for name, field in ffi.typeof(name).fields], align=True)


def _dtype_of(c_type: Any) -> np.dtype[Any]:
    if c_type.kind == "array":
        return np.dtype((_dtype_of(c_type.item), (c_type.length,)))
    return np.dtype(c_type.cname.replace("float", "float32").removesuffix("_t"))


class Buffer:
    """An ms_buffer, and the bytes that it points to."""

    def __init__(self, data: Bytes | ByteArray = b"", struct: Any = None) -> None:
        self.struct = ffi.new("ms_buffer *") if struct is None else struct
        self.load(data)

    def load(self, data: Bytes | ByteArray) -> None:
        self._data = np.frombuffer(data, np.uint8)
        self.struct.data, self.struct.size, self.struct.used = pointer(self._data), len(self._data), 0

    @property
    def whole(self) -> ByteArray:
        return self._data

    @property
    def passed(self) -> ByteArray:
        return self._data[: self.struct.used]

    @property
    def rest(self) -> ByteArray:
        return self._data[self.struct.used :]

    def __bool__(self) -> bool:
        return bool(self.struct.used < self.struct.size)

    def refill(self, blocks: Iterator[Bytes | ByteArray]) -> bool:
        """Load the next block if this one is used up. Returns whether there is anything left to read."""
        while not self and (block := next(blocks, None)) is not None:
            self.load(block)
        return bool(self)


class OutputBuffers:
    """The buffers that one pass fills. Each block that it yields is new, so the taker may keep it."""

    def __init__(self, count: int, size: int) -> None:
        self._size = size
        self._buffers = [Buffer(np.empty(size, np.uint8)) for _ in range(count)]

    def fill(
        self, step: Callable[..., int], fail: Callable[[int], Exception] | None = None
    ) -> Iterator[list[ByteArray]]:
        """Call `step` with the buffers until it ends or fails, and yield them whenever one is full."""
        size = self._size
        while (status := step(*(buffer.struct for buffer in self._buffers))) == lib.MS_BUFFER_FULL:
            if any(buffer.struct.used for buffer in self._buffers):
                yield self.take()
                size = self._size
            else:
                size *= 2  # one record is larger than a buffer
                self._renew(size)
        if status < 0:
            raise fail(status) if fail else RuntimeError(f"the C core failed with code {status}")

    def take(self) -> list[ByteArray]:
        blocks = [buffer.passed for buffer in self._buffers]
        self._renew(self._size)
        return blocks

    def _renew(self, size: int) -> None:
        for buffer in self._buffers:
            buffer.load(np.empty(size, np.uint8))


def transform(
    step: Callable[..., int],
    blocks: Iterable[Bytes | ByteArray],
    outputs: OutputBuffers,
    fail: Callable[[ByteArray, int], Exception] | None = None,
) -> Iterator[list[ByteArray]]:
    """Run a pass that takes one input over all of `blocks`. `fail` gets the unread input and the fault."""
    source = Buffer()
    for block in blocks:
        source.load(block)
        yield from outputs.fill(partial(step, source.struct), fail and (lambda code: fail(source.rest, code)))
    yield outputs.take()
