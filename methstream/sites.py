"""The one chunk type that every stage takes and yields."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES, NO_CLASS, STATUS_NAMES, TRINUCLEOTIDES, UNDEFINED, class_of
from methstream.core import ffi, pointer

if TYPE_CHECKING:
    from pandas import DataFrame

CLASS_OF_CONTEXT = np.array([class_of(name) for name in TRINUCLEOTIDES], np.uint8)


class Contigs:
    """The contig names of one stream. Its chunks share this list, which may grow as the stream is read."""

    def __init__(self, names: Iterable[str] = (), lengths: NDArray[np.int64] | None = None) -> None:
        self.names = list(names)
        self.lengths = lengths  # known when the names come from a reference or a BAM header

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _indexes(self) -> dict[str, int]:
        """Takes as much memory as the names, and many streams never look one up."""
        return {name: index for index, name in enumerate(self.names)}

    def drop_lookup(self) -> None:
        """Free the memory that finding a name took, until the next one is sought."""
        vars(self).pop("_indexes", None)

    def copy(self) -> "Contigs":
        twin = Contigs(self.names, self.lengths)
        twin._indexes = self._indexes.copy()
        return twin

    def spellings(self) -> str:
        """A few names, for a message about names that do not match."""
        return ", ".join(self.names[:5]) + (", ..." if len(self) > 5 else "")

    def find(self, name: str) -> int | None:
        return self._indexes.get(name)

    def add(self, name: str) -> int:
        """The index of a name, which is appended if it is new."""
        index = self._indexes.setdefault(name, len(self.names))
        if index == len(self.names):
            self.names.append(name)
        return index


MAX_POSITION = 250 * 10**9  # the most that a key (methstream.keys) holds


class Region(NamedTuple):
    """A stretch of one contig, in the coordinates of BED. An end that is not known is MAX_POSITION."""

    contig: str
    start: int
    end: int

    def __str__(self) -> str:
        """As samtools writes it."""
        if self.end < MAX_POSITION:
            return f"{self.contig}:{self.start + 1}-{self.end}"
        return f"{self.contig}:{self.start + 1}" if self.start else self.contig


@dataclass(frozen=True, slots=True)
class StreamInfo:
    """What a stream of sites is. Its source sets this on every chunk, and each later stage passes it on."""

    sample: str | None = None
    contexts: tuple[str, ...] | None = None  # those whose cytosines it lists; None where the source cannot tell
    bin_width: int = 1  # the bases that a row covers from its position on
    merged: tuple[str, ...] = ()  # the contexts whose rows sum both strands; a merged CG lies at its C
    strands_known: bool = True  # if not, a row with NO_STRAND is a bin, or a cytosine that may be on either strand
    contexts_known: bool = True  # if not, the rows of NO_CLASS are cytosines of any context
    region: Region | None = None  # the part of its table that it holds, if not all
    control: tuple[str, ...] = ()  # the contigs that it holds whole besides that region


_UNDESCRIBED = StreamInfo()


@dataclass(frozen=True, slots=True)
class Calls:
    """What a methylome adds to a count table. NaN marks a value that is not known."""

    posterior_max: NDArray[np.float32]
    posterior_meth: NDArray[np.float32]
    posterior_unmeth: NDArray[np.float32]
    status: NDArray[np.uint8]
    level: NDArray[np.float32]

    @staticmethod
    def empty(count: int) -> "Calls":
        return Calls(*(np.empty(count, dtype) for dtype in _CALL_COLUMNS.values()))

    def columns(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in _CALL_COLUMNS}


@dataclass(frozen=True, slots=True)
class Multireads:
    """The calls of reads that lie here but may come from another copy of the sequence."""

    methylated: NDArray[np.uint32]
    total: NDArray[np.uint32]
    chance: NDArray[np.float32]  # that such a read is from here, on average; 0 where there is none

    @staticmethod
    def empty(count: int) -> "Multireads":
        return Multireads(*(np.empty(count, dtype) for dtype in MULTIREAD_COLUMNS.values()))

    @staticmethod
    def of_sums(methylated: NDArray[Any], total: NDArray[Any], from_here: NDArray[Any]) -> "Multireads":
        """`from_here` is the sum of the reads' chances."""
        chance = from_here / np.maximum(total, 1)
        return Multireads(methylated.astype(np.uint32), total.astype(np.uint32), chance.astype(np.float32))

    def columns(self) -> dict[str, NDArray[Any]]:
        return dict(zip(MULTIREAD_COLUMNS, (self.methylated, self.total, self.chance), strict=True))


@dataclass(frozen=True, slots=True)
class Sites:
    """Cytosines as parallel arrays. A chunk may span contigs.

    In a stream each contig is one run of rising positions. The codes are those of methstream.contexts.
    """

    contigs: Contigs
    contig: NDArray[np.int32]
    position: NDArray[np.int64]  # 1-based; a minus-strand site is at the reference G
    strand: NDArray[np.uint8]
    context: NDArray[np.uint8]
    methylated: NDArray[np.uint32]
    total: NDArray[np.uint32]
    calls: Calls | None = None
    info: StreamInfo = _UNDESCRIBED
    multireads: Multireads | None = None  # they are not among `methylated` and `total`

    @staticmethod
    def empty(
        contigs: Contigs, count: int, *, called: bool = False, multireads: bool = False, info: StreamInfo = _UNDESCRIBED
    ) -> "Sites":
        """Room for `count` sites, not yet filled."""
        columns: dict[str, Any] = {name: np.empty(count, dtype) for name, dtype in _COUNT_COLUMNS.items()}
        columns["calls"] = Calls.empty(count) if called else None
        columns["multireads"] = Multireads.empty(count) if multireads else None
        return Sites(contigs, **columns, info=info)

    @staticmethod
    def join(chunks: Sequence["Sites"]) -> "Sites":
        """One chunk from one or more of the same stream."""
        parts = zip(*(chunk._arrays() for chunk in chunks), strict=True)
        return chunks[0]._with_arrays(list(map(np.concatenate, parts)))

    def __len__(self) -> int:
        return len(self.position)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Sites":
        # A slice with a step gives views that C cannot read.
        return self._with_arrays([np.ascontiguousarray(column[rows]) for column in self._arrays()])

    @property
    def context_class(self) -> NDArray[np.uint8]:
        """CG, CHG, CHH or NO_CLASS for each site."""
        # Four times as fast as indexing, which widens each code first.
        return np.frombuffer(bytearray(self.context.data).translate(_CLASS_TABLE), np.uint8)

    def columns(self) -> dict[str, NDArray[Any]]:
        counts = {name: getattr(self, name) for name in _COUNT_COLUMNS}
        if self.multireads:
            counts |= self.multireads.columns()
        return counts | self.calls.columns() if self.calls else counts

    def contig_runs(self) -> NDArray[np.int64]:
        """The row at which each contig's run starts, and last the number of rows."""
        return run_edges(self.contig)

    def ends(self) -> NDArray[np.int64]:
        """The last base of each row. A bin stops at the end of its contig, if that is known."""
        if self.info.bin_width == 1:
            return self.position
        ends, lengths = self.position + (self.info.bin_width - 1), self.contigs.lengths
        return ends if lengths is None else np.clip(lengths[self.contig], self.position, ends)

    @property
    def is_off_target(self) -> NDArray[np.bool_]:
        """Such a site has posteriors, but neither reads nor a status. Its level only repeats that of the targets."""
        assert self.calls
        return np.asarray((self.calls.status == UNDEFINED) & (self.calls.posterior_max >= 0) & (self.total == 0))

    def without_off_target_levels(self) -> "Sites":
        if not self.calls or not (is_off_target := self.is_off_target).any():
            return self
        level = np.where(is_off_target, np.float32("nan"), self.calls.level)
        return replace(self, calls=replace(self.calls, level=level))

    def to_pandas(self) -> "DataFrame":
        """A row for each site, with words in place of the codes. It needs pandas."""
        import pandas as pd

        columns: dict[str, Any] = self.columns() | {"trinucleotide": self.context, "context": self.context_class}
        words = {"contig": self.contigs.names, "strand": "+-*", "context": (*CLASS_NAMES, "unknown")}
        words |= {"trinucleotide": TRINUCLEOTIDES, "status": STATUS_NAMES}
        for name in words.keys() & columns.keys():
            columns[name] = pd.Categorical.from_codes(columns[name], list(words[name]))
        return pd.DataFrame(columns)

    def as_struct(self) -> Any:
        """An `ms_sites *` over these arrays, valid while this chunk lives."""
        columns = self._arrays()
        if len(set(map(len, columns))) > 1:
            raise ValueError("the columns of a chunk differ in length")
        pointers = list(map(pointer, columns))
        no_calls = [] if self.calls else [ffi.NULL] * len(_CALL_COLUMNS)
        counts, rest = pointers[: len(_COUNT_COLUMNS)], pointers[len(_COUNT_COLUMNS) :]
        return ffi.new("ms_sites *", [len(self), *counts, *no_calls, *rest])

    def _arrays(self) -> tuple[NDArray[Any], ...]:
        """The columns, which must keep the order of the fields of ms_sites."""
        arrays: tuple[NDArray[Any], ...] = _count_arrays(self)
        if self.calls:
            arrays += _call_arrays(self.calls)
        return arrays + _multiread_arrays(self.multireads) if self.multireads else arrays

    def _with_arrays(self, arrays: list[NDArray[Any]]) -> "Sites":
        contig, position, strand, context, methylated, total, *rest = arrays
        calls = Calls(*rest[: len(_CALL_COLUMNS)]) if self.calls else None
        multireads = Multireads(*rest[-len(MULTIREAD_COLUMNS) :]) if self.multireads else None
        return Sites(self.contigs, contig, position, strand, context, methylated, total, calls, self.info, multireads)


Parts = Sequence[Sites]  # a chunk in consecutive pieces, which spares the copy that would join them


def run_edges(values: NDArray[Any]) -> NDArray[np.int64]:
    """Where each run of equal values starts, and last the number of values."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return np.concatenate(([0], changes, [len(values)])) if len(values) else np.zeros(1, np.int64)


def in_chunks_of(chunks: Iterable[Sites], size: int) -> Iterator[Sites]:
    """The same sites, `size` at a time, however they arrive."""
    held: list[Sites] = []
    count = 0
    for chunk in chunks:
        held.append(chunk)
        count += len(chunk)
        if count >= size:
            sites, whole = Sites.join(held), count - count % size
            held, count = [sites[whole:]], count - whole
            yield from (sites[start : start + size] for start in range(0, whole, size))
    if count:
        yield Sites.join(held)


POSTERIORS = ("posterior_max", "posterior_meth", "posterior_unmeth")
_CLASS_TABLE = CLASS_OF_CONTEXT.tobytes().ljust(256, bytes([NO_CLASS]))
_COUNT_COLUMNS = {
    "contig": np.int32,
    "position": np.int64,
    "strand": np.uint8,
    "context": np.uint8,
    "methylated": np.uint32,
    "total": np.uint32,
}
MULTIREAD_COLUMNS = {"multi_methylated": np.uint32, "multi_total": np.uint32, "multi_chance": np.float32}
_CALL_COLUMNS = {
    "posterior_max": np.float32,
    "posterior_meth": np.float32,
    "posterior_unmeth": np.float32,
    "status": np.uint8,
    "level": np.float32,
}
_count_arrays, _call_arrays = attrgetter(*_COUNT_COLUMNS), attrgetter(*_CALL_COLUMNS)
_multiread_arrays = attrgetter("methylated", "total", "chance")
