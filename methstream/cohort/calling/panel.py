"""A cohort's counts on one list of sites, on disk, so that any block of any sample can be read alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.calling.units import CLASSES, units_by_class
from methstream.contexts import NO_CLASS
from methstream.errors import DataError
from methstream.hmm.model import Chain
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore, Stored
from methstream.sites import Multireads, Sites, StreamInfo
from methstream.tables.analysis import label_of, under_same_name
from methstream.tables.binning import is_binned
from methstream.tables.join import SampleJoin, SitesBySamples

MAX_SAMPLES = 2000  # beyond this, a block that fits the memory is too short to show a region
_BLOCK_SITES, _BLOCK_CELLS = 1 << 14, 1 << 21  # the most that a block has of each
_JOIN_CELLS = 1 << 17
_CUT_SEARCH_SITES = 256  # real sequence has a gap of over 2 bases well within this
MOST_UNIT_READS = 255  # as other samples see it; deeper counts are scaled down
_OFFSET_BYTES = 8

_Piece = tuple[SitesBySamples, slice]


class Panel:
    """It reads all the tables at once. A sample has every site of the cohort in the contexts that its table lists."""

    def __init__(self, tables: Sequence[Iterable[Sites]], runtime: Runtime) -> None:
        self.size = len(tables)
        self.lists = np.zeros((self.size, NO_CLASS + 1), np.bool_)  # [sample, class]
        self._has_multireads = [False] * self.size
        self._pool, self._samples, self._file = SiteStore(runtime), SiteStore(runtime), runtime.scratch_file()
        self._templates: dict[int, Stored] = {}  # of each sample: all but the offset of a block
        self._blocks: list[tuple[int, list[int]]] = []  # where each lies in the file, and its units in each class
        streams = [under_same_name(table, self._watched(table, sample)) for sample, table in enumerate(tables)]
        join = SampleJoin(streams, multireads=True, may_be_parts=False, max_cells=_JOIN_CELLS, runtime=runtime)
        blocks = _blocks(join, min(_BLOCK_SITES, _BLOCK_CELLS // self.size))
        self.pool = Chain(self._pool.storing(map(self._store, blocks)), self._pool.read)  # all reads added up
        self.summary = join.summary()

    def close(self) -> None:
        for file in (self._pool.file, self._samples.file, self._file):
            file.close()

    def sites(self, sample: int, block: int, most: int | None = None) -> Sites:
        place = self._file.read(self._blocks[block][0] + sample * _OFFSET_BYTES, _OFFSET_BYTES)
        template = self._templates[sample]
        pages = list(self._samples.pages(template._replace(offset=int(np.frombuffer(place, np.int64)[0]))))
        if not pages:
            return Sites.empty(template.contigs, 0, info=template.info)
        return (pages[0] if len(pages) == 1 else Sites.join(pages))[:most]

    def chain(self, sample: int) -> Chain:
        """Its `sources` are the panel's blocks."""
        read = partial(self.sites, sample)
        return Chain(map(read, range(len(self.pool))), read)

    def unit_counts(self, samples: Iterable[int], block: int, context_class: int) -> NDArray[np.uint8]:
        """[methylated or total, sample, unit]."""
        start, units = self._blocks[block]
        start += self.size * _OFFSET_BYTES + 2 * sum(units[:context_class])
        size = units[context_class]
        rows = [self._file.read(start + sample * 2 * sum(units), 2 * size) for sample in samples]
        return np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), 2, size).transpose(1, 0, 2)

    def _watched(self, table: Iterable[Sites], sample: int) -> Iterator[Sites]:
        for sites in table:
            if not sites.info.contexts_known:
                raise DataError(f"{label_of(table)}: the table gives no contexts; give its reference with -T")
            if is_binned(sites.info):
                raise DataError(f"{label_of(table)}: a cohort is called by cytosine, and this table holds bins")
            self.lists[sample] |= np.bincount(sites.context_class, minlength=NO_CLASS + 1) > 0
            self._has_multireads[sample] |= bool(sites.multireads)
            yield replace(sites, calls=None)
        if not self.lists[sample].any():
            raise DataError(f"{label_of(table)}: the table has no sites; leave it out of the cohort")

    def _store(self, pieces: list[_Piece]) -> Sites:
        """Store each sample's part of a block, and give their sum."""
        chunk = pieces[0][0]
        place = [_joined(pieces, name) for name in ("contig", "position", "strand", "context")]
        zeros = np.zeros(len(place[0]), np.uint32)
        contig, position, strand, context = place
        blank = Sites(chunk.contigs, contig, position, strand, context, zeros, zeros, info=StreamInfo())
        units, classes = units_by_class(blank), blank.context_class
        offsets, pooled = np.empty(self.size, np.int64), np.zeros((2, len(blank)), np.int64)
        start = self._file.append(offsets)
        for sample in range(self.size):
            methylated, total, present = (_joined(pieces, name, sample) for name in ("methylated", "total", "present"))
            sites = replace(blank, methylated=methylated, total=total, info=chunk.samples[sample])
            if self._has_multireads[sample]:
                sites = replace(sites, multireads=_joined_multireads(pieces, sample))
            kept = self.lists[sample].take(classes) | present
            stored = self._samples.add_linked([sites if kept.all() else sites[kept]], len(sites))
            offsets[sample] = stored.offset
            if kept.any() or sample not in self._templates:
                self._templates[sample] = stored
            counts = np.array([methylated, total], np.int64)
            pooled += counts
            by_class = [_capped(each.summed(counts.take(each.rows, axis=1)), MOST_UNIT_READS) for each in units]
            self._file.append(np.concatenate(by_class, axis=None).astype(np.uint8))
        self._file.write(start, offsets)
        self._blocks.append((start, [len(units[code]) for code in CLASSES]))
        methylated, total = _capped(pooled, np.iinfo(np.int32).max).astype(np.uint32)
        return replace(blank, methylated=methylated, total=total)


def _capped(counts: NDArray[np.int64], most: int) -> NDArray[Any]:
    if counts[1].max(initial=0) <= most:
        return counts
    return np.asarray(np.rint(counts * (most / np.maximum(counts[1], most))))


def _joined(pieces: list[_Piece], name: str, sample: int | None = None) -> NDArray[Any]:
    return np.concatenate([getattr(chunk, name)[rows if sample is None else (rows, sample)] for chunk, rows in pieces])


def _joined_multireads(pieces: list[_Piece], sample: int) -> Multireads:
    parts = [
        [column[rows, sample] for column in chunk.multireads.columns().values()]
        for chunk, rows in pieces
        if chunk.multireads
    ]
    return Multireads(*map(np.concatenate, zip(*parts, strict=True)))


def _blocks(chunks: Iterable[SitesBySamples], most: int) -> Iterator[list[_Piece]]:
    """Each ends, if it can, at a gap too wide to part two strands. Its length depends on the sites alone."""
    pieces: list[_Piece] = []
    held = 0
    for chunk in chunks:
        pieces.append((chunk, slice(0, len(chunk))))
        held += len(chunk)
        while held > most:
            near = slice(most - _CUT_SEARCH_SITES, most + 1)
            steps, new_contigs = (np.diff(_joined(pieces, name)[near]) for name in ("position", "contig"))
            apart = np.flatnonzero((steps > 2) | (new_contigs != 0))
            cut = near.start + 1 + int(apart[-1]) if len(apart) else most
            yield _take(pieces, cut)
            held -= cut
    if pieces:
        yield pieces


def _take(pieces: list[_Piece], count: int) -> list[_Piece]:
    """Remove the first `count` sites from the pieces."""
    taken = []
    while count:
        chunk, rows = pieces.pop(0)
        end = min(rows.start + count, rows.stop)
        taken.append((chunk, slice(rows.start, end)))
        count -= end - rows.start
        if end < rows.stop:
            pieces.insert(0, (chunk, slice(end, rows.stop)))
    return taken
