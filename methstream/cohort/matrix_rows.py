"""The rows of a matrix: sites, or sums over windows or features."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES, UNDEFINED
from methstream.errors import DataError
from methstream.keys import make_keys, split_keys
from methstream.runtime import Runtime
from methstream.sites import Calls, Sites, run_edges
from methstream.tables.features import Features, Nearby
from methstream.tables.join import SitesBySamples
from methstream.tables.results import Column, Words, contig_words, ratio
from methstream.tables.selection import cut_to_region

# Sums are by [row, context, sample, measure]. They are integers, so the edges of chunks cannot change them.
_Sums = NDArray[np.int64]
_SITES, _METHYLATED, _TOTAL, _WITH_LEVEL, _LEVEL, _CALLED = _MEASURES = range(6)
_LEVEL_UNITS = 1_000_000
_STEP_CELLS = 1 << 14  # rows times samples, whose sums take 2 MB


class MatrixRows(NamedTuple):
    place: dict[str, Column]  # the columns before the samples'
    # By [row, sample]
    methylated: NDArray[Any]
    total: NDArray[Any]
    level: NDArray[np.float64]  # a methylome's own, and otherwise that of the reads
    # Only sites have calls.
    calls: Calls | None = None
    is_methylome: NDArray[np.bool_] | None = None
    sites: NDArray[Any] | None = None  # by [row, sample], where rows are sums


def site_rows(chunks: Iterable[SitesBySamples]) -> Iterator[MatrixRows]:
    for chunk in chunks:
        place: dict[str, Column] = {
            "contig": contig_words(chunk.contigs, chunk.contig),
            "position": chunk.position,
            "strand": Words("+-*", chunk.strand),
            "context": Words(CLASS_NAMES, chunk.context_class),
        }
        level = ratio(chunk.methylated, chunk.total)
        if chunk.calls:
            np.copyto(level, chunk.calls.level, where=chunk.is_methylome)
        yield MatrixRows(place, chunk.methylated, chunk.total, level, chunk.calls, chunk.is_methylome)


def window_rows(chunks: Iterable[SitesBySamples], size: int, length_of: Callable[[str], int]) -> Iterator[MatrixRows]:
    """A row for each window and context that has sites. A window stops at the end of its contig."""

    def rows(keys: NDArray[np.int64], sums: _Sums) -> MatrixRows:
        window, context = np.nonzero(sums[..., _SITES].any(axis=2))
        contig, number = split_keys(keys[window])
        names = contig_words(chunk.contigs, contig)
        end = np.minimum((number + 1) * size, np.array(list(map(length_of, names.words)), np.int64)[names.picks])
        start, end = cut_to_region(chunk.samples[0], names, number * size, end)
        place: dict[str, Column] = {"contig": names, "start": start, "end": end}
        return _summed_rows(place, context, sums[window, context], chunk.is_methylome)

    held: tuple[NDArray[np.int64], _Sums] | None = None  # the last window so far, which the next sites may continue
    for chunk in chunks:
        if size % (width := max(info.bin_width for info in chunk.samples)):
            raise DataError(
                f"the tables' rows are bins of {width:,} bases, which windows of {size:,} would cut; "
                f"give --size a multiple, such as {-(-size // width) * width}"
            )
        site_keys = make_keys(chunk.contig, (chunk.position - 1) // size)
        edges, running, step = run_edges(site_keys), _RunningSums(chunk), _rows_at_once(len(chunk.samples))
        for start in range(0, len(edges) - 1, step):
            part = edges[start : start + step + 1]
            keys, sums = site_keys[part[:-1]], running.between(part[:-1], part[1:])
            if held and keys[0] in held[0]:
                sums[:1] += held[1]
            elif held:
                yield rows(*held)
            if len(keys) > 1:
                yield rows(keys[:-1], sums[:-1])
            held = keys[-1:], sums[-1:]
    if held:
        yield rows(*held)


class FeatureSums:
    """The sums wait on disk, in the order of the stored features."""

    def __init__(self, features: Features, samples: int, runtime: Runtime) -> None:
        self._features, self._step = features, _rows_at_once(samples)
        self._shape = len(CLASS_NAMES), samples, len(_MEASURES)
        self._feature_bytes = np.zeros(self._shape, np.int64).nbytes
        self._is_methylome = np.zeros(samples, np.bool_)
        self._file = runtime.scratch_file()
        self._file.write(features.count * self._feature_bytes, b"\0")  # all before it reads as zeros

    def add(self, chunk: SitesBySamples) -> None:
        self._is_methylome, running = chunk.is_methylome, None
        # Features.near may sort the sites, so their row numbers travel in the place of the counts.
        numbers = np.arange(len(chunk), dtype=np.uint32)
        place = chunk.contigs, chunk.contig, chunk.position, chunk.strand, chunk.context
        widest = max(chunk.samples, key=lambda info: info.bin_width)
        for near in self._features.near(Sites(*place, numbers, numbers, info=widest)):
            running = running or _RunningSums(chunk, near.sites.total)
            self._add_near(near, running)

    def rows(self, contexts: list[int]) -> Iterator[MatrixRows]:
        """A row for each feature and each of these contexts, in the annotation's order."""
        for first, records, names in self._features.batches():
            in_file_order = np.argsort(records["rank"])
            for start in range(0, len(records), self._step):
                part = in_file_order[start : start + self._step]
                sums = np.concatenate([self._read(first + serial, 1) for serial in part.tolist()])
                feature, context = np.repeat(np.arange(len(part)), len(contexts)), np.tile(contexts, len(part))
                chosen = records[part[feature]]
                contig, begin = split_keys(chosen["start"])
                place: dict[str, Column] = {
                    "contig": contig_words(self._features.contigs, contig),
                    "start": begin,
                    "end": split_keys(chosen["end"])[1],
                    "name": Words(names[start : start + self._step], feature),
                    "strand": Words("+-.", chosen["strand"]),
                }
                yield _summed_rows(place, context, sums[feature, context], self._is_methylome)

    def _add_near(self, near: Nearby, running: "_RunningSums") -> None:
        spans = np.column_stack([near.records["start"], near.records["end"]])
        first, last = (rows[:, 0] for rows in near.rows_between(spans))
        order = np.arange(len(first))
        edges = np.union1d(run_edges(near.serials - order), order[:: self._step])
        for start, end in pairwise(edges.tolist()):
            serial, sums = int(near.serials[start]), running.between(first[start:end], last[start:end])
            self._file.write(serial * self._feature_bytes, sums + self._read(serial, end - start))

    def _read(self, first: int, count: int) -> _Sums:
        sums = np.empty((count, *self._shape), np.int64)
        self._file.read_into(first * self._feature_bytes, sums)
        return sums


class _RunningSums:
    """Over a chunk's sites, in `order` if it is given. A site is visited once, however many features hold it."""

    def __init__(self, chunk: SitesBySamples, order: NDArray[Any] | None = None) -> None:
        measures: list[NDArray[Any]] = [chunk.present, chunk.methylated, chunk.total]
        if chunk.calls:
            known = ~np.isnan(chunk.calls.level)
            measures += [known, np.rint(np.where(known, chunk.calls.level, 0) * _LEVEL_UNITS).astype(np.int32)]
            measures += [chunk.calls.status != UNDEFINED]
        order = np.arange(len(chunk)) if order is None else order
        context_class = chunk.context_class[order]
        self._rows = [np.flatnonzero(context_class == context) for context in range(len(CLASS_NAMES))]
        self._running = []
        for rows in self._rows:
            running = np.zeros((len(_MEASURES), len(chunk.samples), len(rows) + 1), np.int64)
            for sums, values in zip(running, measures, strict=False):
                np.cumsum(values.T.take(order[rows], axis=1), axis=1, dtype=np.int64, out=sums[:, 1:])
            self._running.append(running.T)

    def between(self, first: NDArray[Any], last: NDArray[Any]) -> _Sums:
        """The sums of the sites from first[i] up to last[i]."""
        by_context = [
            running[rows.searchsorted(last)] - running[rows.searchsorted(first)]
            for rows, running in zip(self._rows, self._running, strict=True)
        ]
        return np.ascontiguousarray(np.stack(by_context, axis=1))


def _rows_at_once(samples: int) -> int:
    return max(_STEP_CELLS // samples, 1)


def _summed_rows(
    place: dict[str, Column], context: NDArray[Any], sums: _Sums, is_methylome: NDArray[np.bool_]
) -> MatrixRows:
    methylated, total = sums[..., _METHYLATED], sums[..., _TOTAL]
    mean_level = ratio(sums[..., _LEVEL], sums[..., _WITH_LEVEL]) / _LEVEL_UNITS
    mean_level[(sums[..., _CALLED] == 0) & (total == 0)] = np.nan
    level = np.where(is_methylome, mean_level, ratio(methylated, total))
    place = place | {"context": Words(CLASS_NAMES, context)}
    return MatrixRows(place, methylated, total, level, sites=sums[..., _SITES])
