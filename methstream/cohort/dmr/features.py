"""What dmr takes from an annotation: the counts of each feature, or the feature nearest to a region."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.dmr.bins import COUNTS, Bins, bin_type
from methstream.cohort.dmr.linkage import TERMS
from methstream.cohort.matrix_rows import FeatureSums
from methstream.contexts import CLASS_NAMES
from methstream.keys import MAX_POSITION, make_keys, split_keys
from methstream.runtime import Runtime
from methstream.sites import Contigs
from methstream.tables.features import Features
from methstream.tables.join import SitesBySamples
from methstream.tables.results import NO_INTEGER, Columns, Words


class FeatureCounts:
    """A bin for each feature and context, from some of the samples. The terms of linkage are summed as one more."""

    def __init__(self, features: Features, samples: NDArray[np.intp], runtime: Runtime) -> None:
        self._contigs, self._samples = features.contigs, samples
        self._sums = FeatureSums(features, len(samples) + 1, runtime)

    def add(self, chunk: SitesBySamples, usable: NDArray[np.bool_], linkage: NDArray[np.uint32]) -> None:
        samples = np.append(self._samples, self._samples[0])
        present = np.broadcast_to(usable[:, None], (len(chunk), len(samples)))
        counts = {name: getattr(chunk, name)[:, samples] * present for name in COUNTS}
        counts["methylated"][:, -1], counts["total"][:, -1] = linkage
        infos = tuple(chunk.samples[sample] for sample in samples)
        self._sums.add(
            replace(chunk, samples=infos, is_methylome=chunk.is_methylome[samples], present=present, **counts)
        )

    def batches(self, order: NDArray[np.intp]) -> Iterator[tuple[Bins, Sequence[str]]]:
        """[feature, context] in the annotation's order, with the samples in `order`, and the features' names."""
        for rows in self._sums.rows(list(range(len(CLASS_NAMES)))):
            contigs, names = rows.place["contig"], rows.place["name"]
            assert isinstance(contigs, Words) and isinstance(names, Words) and rows.sites is not None
            contig = np.array(list(map(self._contigs.find, contigs.words)))[contigs.picks]
            start, end = (make_keys(contig, np.asarray(rows.place[name])) for name in ("start", "end"))
            bins = np.zeros(len(contig), bin_type(len(order)))
            bins["first"], bins["last"], bins["sites"] = start + 1, end, rows.sites[:, 0]
            bins["methylated"], bins["total"] = rows.methylated[:, order], rows.total[:, order]
            bins[TERMS[0]], bins[TERMS[1]] = rows.methylated[:, -1], rows.total[:, -1]
            yield bins.reshape(-1, len(CLASS_NAMES)), names.words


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
