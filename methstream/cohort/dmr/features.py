"""What dmr takes from an annotation: the counts of each feature, or the feature nearest to a region."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.dmr.bins import COUNTS, Bins, bin_type
from methstream.cohort.dmr.levels import run_sums
from methstream.contexts import CLASS_NAMES
from methstream.keys import MAX_POSITION, make_keys, split_keys
from methstream.runtime.scratch import ScratchFile
from methstream.sites import Contigs, Sites, run_edges
from methstream.tables.features import Features
from methstream.tables.join import SitesBySamples
from methstream.tables.results import NO_INTEGER, Columns, Words


def row_numbers(chunk: SitesBySamples) -> Sites:
    """The chunk's sites with their rows for counts, which follow them if `Features.near` sorts them."""
    rows = np.arange(len(chunk), dtype=np.uint32)
    place = chunk.contigs, chunk.contig, chunk.position, chunk.strand, chunk.context
    return Sites(*place, rows, rows, info=chunk.samples[0])


class FeatureCounts:
    """A bin for each feature and context. They wait on disk, in the order of the stored features."""

    def __init__(self, features: Features, samples: int, file: ScratchFile) -> None:
        self._features, self._type, self._file = features, bin_type(samples), file
        self._feature_bytes = len(CLASS_NAMES) * self._type.itemsize
        self._offset = file.size
        file.write(self._offset + features.count * self._feature_bytes, b"\0")  # all before it reads as zeros

    def add(self, chunk: SitesBySamples, samples: NDArray[np.intp], usable: NDArray[np.bool_]) -> None:
        for near in self._features.near(row_numbers(chunk)):
            spans = np.column_stack([near.records["start"], near.records["end"]])
            first, last = (rows[:, 0] for rows in near.rows_between(spans))
            added = np.zeros((len(spans), len(CLASS_NAMES)), self._type)
            for context in range(len(CLASS_NAMES)):
                kept = np.flatnonzero(usable[near.sites.total] & (near.sites.context_class == context))
                starts, ends = kept.searchsorted(first), kept.searchsorted(last)
                added["sites"][:, context] = ends - starts
                for name in COUNTS:
                    counts = getattr(chunk, name).T[samples].take(near.sites.total[kept], axis=1)
                    added[name][:, context] = run_sums(counts.astype(np.float64), starts, ends).T
            for start, end in pairwise(run_edges(near.serials - np.arange(len(spans))).tolist()):
                serial = int(near.serials[start])
                sums = self._read(serial, end - start)
                for name in ("sites", *COUNTS):
                    sums[name] += added[name][start:end]
                self._file.write(self._offset + serial * self._feature_bytes, sums.view(np.uint8))

    def batches(self, order: NDArray[np.intp]) -> Iterator[tuple[Bins, list[str]]]:
        """[feature, context] in the annotation's order, with the samples in `order`, and the features' names."""
        for first, records, names in self._features.batches():
            sums = self._read(first, len(records))
            sums["first"], sums["last"] = records["start"][:, None] + 1, records["end"][:, None]
            for name in COUNTS:
                sums[name] = sums[name].take(order, axis=2)
            yield sums[np.argsort(records["rank"])], names

    def _read(self, first: int, count: int) -> Bins:
        sums = np.empty((count, len(CLASS_NAMES)), self._type)
        self._file.read_into(self._offset + first * self._feature_bytes, sums.view(np.uint8))
        return sums


def nearest(features: Features, contigs: Contigs, start: NDArray[np.int64], end: NDArray[np.int64]) -> Columns:
    """For regions given by keys. The distance is 0 if they overlap and 1 if they abut; NA if the contig has none."""
    contig, begin = split_keys(start)
    used, picks = np.unique(contig, return_inverse=True)
    numbers = [features.contigs.find(contigs.names[index]) for index in used.tolist()]
    theirs = np.array([len(features.contigs) if number is None else number for number in numbers], np.int64)[picks]
    start, end = make_keys(theirs, begin), make_keys(theirs, begin) + (end - start)
    distance, names = np.full(len(start), MAX_POSITION + 1), np.full(len(start), "NA", object)
    for _, records, batch_names in features.batches():
        reach = np.maximum.accumulate(records["end"])
        reaching = np.maximum.accumulate(np.where(records["end"] == reach, np.arange(len(records)), 0))
        after = records["start"].searchsorted(end)
        for index in (reaching[np.maximum(after - 1, 0)], np.minimum(after, len(records) - 1)):
            found = records[index]
            gap = (np.maximum(found["start"] - end, start - found["end"]) + 1).clip(min=0)
            closer = gap < distance
            distance[closer], names[closer] = gap[closer], np.array(batch_names, object)[found["rank"][closer]]
    distance[distance > MAX_POSITION] = NO_INTEGER
    return {"nearest": Words(names.tolist(), np.arange(len(names))), "distance": distance}
