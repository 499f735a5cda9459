"""Output files that appear only when they are complete."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from methstream.core import Bytes
from methstream.errors import DataError, UsageError
from methstream.io import bgzf
from methstream.io.source import widen_pipe
from methstream.runtime import Runtime

BGZF_SUFFIXES = (".gz", ".bgz")
_XOPEN_SUFFIXES = (".xz", ".zst", ".bz2")
COMPRESSION_SUFFIXES = BGZF_SUFFIXES + _XOPEN_SUFFIXES
_INDEX_SUFFIXES = (".tbi", ".csi", ".bai")
DEFAULT_LEVEL = 6  # that of gzip and samtools
_WRITE_BYTES = 1 << 19  # a kernel may clear a write's new pages before it fills them, and this many stay in the cache

# Called with the paths of the finished data and of the index to write.
Indexer = Callable[[str, str], None]


class OutputFile(io.FileIO):
    """An unbuffered file whose writes are whole, and whose failures name the output."""

    def __init__(self, descriptor: int, label: str, path: str) -> None:
        super().__init__(descriptor, "w")
        self.label = label
        self.path = path  # where the unfinished file can be opened, by a library that wants a path

    def write(self, data: Any) -> int:
        rest = view = memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self.fileno(), rest[:_WRITE_BYTES]) :]
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _cannot_write(self.label, error) from error
        return len(view)


def _cannot_write(label: str, error: OSError) -> DataError:
    return DataError(f"{label}: cannot write: {error.strerror}")


def is_stream(path: str) -> bool:
    """Whether a path is stdout, a pipe or a device: written as it is, never replaced."""
    if path == "-" or path.startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[OutputFile]:
    """Open an output now, so that a bad path fails early. It takes its name only if the block ends without error."""
    path = os.fspath(path)
    if is_stream(path):
        descriptor = os.dup(sys.stdout.fileno()) if path == "-" else os.open(path, os.O_WRONLY | os.O_APPEND)
        widen_pipe(descriptor)
        with OutputFile(descriptor, "stdout" if path == "-" else path, f"/dev/fd/{descriptor}") as file:
            yield file
        return
    if not os.path.basename(path):
        raise UsageError(f"the output '{path}' lacks a file name")
    target = os.path.realpath(path)
    # Renaming over a file needs no right to write to it.
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise DataError(f"{path}: cannot write: the file is write-protected; remove it or choose another name")
    draft = os.path.join(os.path.dirname(target), f".methstream-{os.urandom(8).hex()}")
    try:
        with _open_draft(draft, path) as file:
            with suppress(FileNotFoundError, PermissionError):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
            yield file
            if file.path != draft:
                # Naming a directory descriptor makes Python call linkat, which alone follows the link in /proc.
                os.link(file.path, draft, src_dir_fd=file.fileno())
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _open_draft(draft: str, label: str) -> OutputFile:
    # A file with no name vanishes even after kill -9, but network file systems cannot make one.
    if sys.platform == "linux":
        with suppress(OSError):
            descriptor = os.open(os.path.dirname(draft), os.O_TMPFILE | os.O_RDWR, 0o666)
            return OutputFile(descriptor, label, f"/proc/self/fd/{descriptor}")
    try:
        return OutputFile(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666), label, draft)
    except OSError as error:
        raise _cannot_write(label, error) from error


def write_output(
    path: str | os.PathLike[str],
    pieces: Iterable[Bytes | bgzf.Block],
    runtime: Runtime,
    *,
    bgzf_level: int | None = None,
    indexer: Indexer | None = None,
    index_suffix: Callable[[], str] = lambda: ".csi",
) -> None:
    """Open `path`, then draw on `pieces`. The suffix picks the compression, unless `bgzf_level` is given.

    `index_suffix` is asked after the last piece, since the kind of index may depend on the data.
    """
    path = os.fspath(path)
    if bgzf_level is None and path.endswith(BGZF_SUFFIXES):
        bgzf_level = DEFAULT_LEVEL
    if indexer and (bgzf_level is None or is_stream(path)):
        raise UsageError("--write-index needs -o FILE, and for a table a name that ends in .gz")
    # The index is published last: readers distrust one that is older than its data.
    with ExitStack() as after_data, ExitStack() as stack:
        file = stack.enter_context(atomic_file(path))
        write: Callable[[Any], object] = file.write
        if bgzf_level is not None:
            pieces = bgzf.compress(pieces, bgzf_level, runtime)
        elif path.endswith(_XOPEN_SUFFIXES):
            from xopen import xopen

            write = stack.enter_context(xopen(file, "wb", threads=0, format=path.rpartition(".")[2])).write
        for piece in pieces:
            write(piece)
        if indexer:
            indexer(file.path, after_data.enter_context(atomic_file(path + index_suffix())).path)
    if indexer:
        # An index of another kind describes the file that was replaced, and readers may prefer it.
        for suffix in set(_INDEX_SUFFIXES) - {index_suffix()}:
            with suppress(FileNotFoundError):
                os.unlink(path + suffix)
