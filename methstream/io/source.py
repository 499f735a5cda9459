"""An input file or pipe, read once from start to end."""

import fcntl
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from methstream.errors import DataError
from methstream.io import bgzf
from methstream.runtime import Runtime

_COMPRESSED_MAGIC = (b"\x1f\x8b", b"\xfd7zXZ\x00", b"\x28\xb5\x2f\xfd", b"BZh")
_USUAL_LINE_BYTES = 256


class Source(io.RawIOBase):
    """Raw bytes whose start can be looked at first, even on a pipe. Reads are short only at the end."""

    def __init__(self, file: io.FileIO, label: str, advance: Callable[[int], object]) -> None:
        self.label = label  # how messages name it
        self._file = file
        self._advance = advance
        self._ahead = b""
        self._bytes_read = 0
        self._is_compressed = False
        self.bgzf_file: io.FileIO | None = None  # after `blocks`: the file, if it can be inflated again from its start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        filled = min(len(self._ahead), len(view))
        view[:filled], self._ahead = self._ahead[:filled], self._ahead[filled:]
        try:
            while filled < len(view) and (count := self._file.readinto(view[filled:])):
                filled += count
                self._count(count)
        except OSError as error:
            raise self._cannot_read(error) from error
        return filled

    def blocks(self, runtime: Runtime) -> Iterator[bytes | bytearray]:
        """The content, decompressed if need be, in non-empty blocks that are cut anywhere."""
        start = self.read(bgzf.FIXED_BYTES)
        start = self._ahead = start + self.read(bgzf.extra_bytes(start))
        self._is_compressed = start.startswith(_COMPRESSED_MAGIC)
        if bgzf.block_size(start):
            if self._file.seekable() and self._file.tell() == self._bytes_read:
                self.bgzf_file = self._file
            return bgzf.inflate(self, self.label, runtime)
        if self._is_compressed:
            return runtime.prefetch(self._decompressed(runtime.block_bytes))
        if self._file.seekable():
            return self._from_file(runtime.block_bytes * 3 // 2)  # the rows of a report then nearly fill a chunk
        return self._from_pipe(runtime.block_bytes)

    @property
    def is_plain_pipe(self) -> bool:
        """After `blocks`: whether the content comes as it is, from another program."""
        return not self._is_compressed and not self._file.seekable()

    def hand_over(self) -> io.FileIO | None:
        """After `blocks`: the file back at its start, for a child process, unless it is a pipe or compressed."""
        if self._is_compressed or not self._file.seekable() or self._file.tell() != self._bytes_read:
            return None
        self._file.seek(0)
        return self._file

    def follow_child(self) -> None:
        """Move the progress bar to where the child has read: it shares the file's offset."""
        if self._file.seekable() and (gain := self._file.tell() - self._bytes_read) > 0:
            self._count(gain)

    def _count(self, size: int) -> None:
        self._bytes_read += size
        self._advance(size)

    def _cannot_read(self, error: OSError) -> DataError:
        return DataError(f"{self.label}: cannot read: {error.strerror}")

    def _from_file(self, size: int) -> Iterator[bytes]:
        """Blocks that usually end with a line. Looking ahead for that spares the clearing of a bytearray."""
        while True:
            try:
                beyond = os.pread(self._file.fileno(), _USUAL_LINE_BYTES, self._file.tell() + size)
                block = self._file.read(size + beyond.find(b"\n") + 1)
            except OSError as error:
                raise self._cannot_read(error) from error
            self._count(len(block))
            block, self._ahead = self._ahead + block, b""
            if not block:
                return
            yield block

    def _from_pipe(self, size: int) -> Iterator[bytearray]:
        while count := self.readinto(block := bytearray(size)):
            # A block that ends with a line spares its reader a copy.
            cut = block.rfind(b"\n", 0, count) + 1 or count
            self._ahead = bytes(block[cut:count]) + self._ahead
            del block[cut:]
            yield block

    def _decompressed(self, size: int) -> Iterator[bytes]:
        from xopen import xopen

        try:
            with xopen(io.BufferedReader(self), "rb", threads=0) as file:
                yield from iter(lambda: file.read(size), b"")
        except (DataError, MemoryError):
            raise
        except EOFError as error:
            raise DataError(f"{self.label}: the compressed data is cut short; make or copy the file again") from error
        except Exception as error:  # each codec has an exception of its own
            raise DataError(f"{self.label}: the compressed data is corrupt ({error}); copy the file again") from error


@contextmanager
def open_source(path: str | os.PathLike[str], runtime: Runtime) -> Iterator[Source]:
    """Open a path, or stdin for "-", with a progress bar."""
    path = os.fspath(path)
    label = "stdin" if path == "-" else path
    with io.FileIO(sys.stdin.fileno(), closefd=False) if path == "-" else io.FileIO(path) as file:
        widen_pipe(file.fileno())
        size = os.fstat(file.fileno()).st_size if file.seekable() else None
        with runtime.progress(os.path.basename(label), size) as advance:
            yield Source(file, label, advance)


def widen_pipe(descriptor: int) -> None:
    """A pipe of 1 MB, not 64 kB, lets neighbouring filters run without waiting on each other."""
    if sys.platform == "linux":
        with suppress(OSError):  # not a pipe, or over the user's allowance
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)
