"""The bridge to the C core. Calls into it release the GIL."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream._core import ffi, lib

__all__ = ["Bytes", "check", "ffi", "lib", "pointer"]

Bytes = bytes | bytearray | memoryview

_C_TYPES = {
    np.dtype(name): ffi.typeof(f"{name}_t[]")
    for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
} | {np.dtype("float32"): ffi.typeof("float[]"), np.dtype("float64"): ffi.typeof("double[]")}


def pointer(buffer: NDArray[Any] | Bytes) -> Any:
    """A typed pointer to a contiguous array, or to bytes as uint8_t. It keeps the buffer alive; a struct does not."""
    return ffi.from_buffer(_C_TYPES[buffer.dtype] if isinstance(buffer, np.ndarray) else "uint8_t[]", buffer)


def check(code: int) -> int:
    """Pass a count through. Codes that bad input can cause are the caller's to explain before this."""
    if code == lib.MS_NO_MEMORY:
        raise MemoryError
    if code < 0:
        raise RuntimeError(f"the C core failed with code {code}")
    return code
