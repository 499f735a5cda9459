"""One group against the control: from the joined counts to regions with their p and q."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.dmr.bins import BinStore
from methstream.cohort.dmr.conversion import NonConversion, non_conversion
from methstream.cohort.dmr.design import Design
from methstream.cohort.dmr.features import FeatureCounts
from methstream.cohort.dmr.groups import Comparison
from methstream.cohort.dmr.linkage import TERMS, Linkage
from methstream.cohort.dmr.options import DmrOptions
from methstream.cohort.dmr.scoring import Regions, Scorer, region_type
from methstream.contexts import CG, CLASS_NAMES
from methstream.errors import DataError
from methstream.hmm.model import Floats
from methstream.keys import make_keys
from methstream.runtime import Runtime
from methstream.runtime.block_file import BlockFile
from methstream.summary import Summary
from methstream.tables.join import SitesBySamples

_BATCH_ROWS = 1 << 13


class Tested(NamedTuple):
    regions: Regions
    context: NDArray[Any]
    p: Floats
    q: Floats
    names: list[str] | None  # of the features, if those were tested


class Caller:
    def __init__(
        self, comparison: Comparison, options: DmrOptions, file: BlockFile, features: FeatureCounts | None
    ) -> None:
        self.comparison, self._options, self._file, self._features = comparison, options, file, features
        self._stores = [BinStore(len(comparison.samples), file) for _ in CLASS_NAMES]
        self._scorers: dict[int, Scorer] = {}
        self._type = region_type(len(comparison.samples))
        self._sites = 0
        self._linkage = None if self._design(np.arange(len(comparison.samples))).has_replicates else Linkage()
        self._has_reads = np.zeros(len(comparison.samples), bool)

    @property
    def contexts(self) -> list[int]:
        """Those that are tested, after `fit`."""
        return list(self._scorers)

    def add(self, chunk: SitesBySamples) -> None:
        """Only the sites where both groups have reads count."""
        samples, in_b = self.comparison.samples, self.comparison.in_b
        methylated, total = chunk.methylated.T[samples], chunk.total.T[samples]
        usable = np.logical_and(total[in_b].any(axis=0), total[~in_b].any(axis=0))
        if not self._has_reads.all():
            self._has_reads |= total[:, usable].any(axis=1)
        keys, classes = make_keys(chunk.contig, chunk.position), chunk.context_class
        linkage = np.zeros((len(TERMS), len(chunk)), np.uint32)
        for context, store in enumerate(self._stores):
            rows = np.flatnonzero(usable & (classes == context))
            counts, terms = (methylated.take(rows, axis=1), total.take(rows, axis=1)), None
            if self._linkage and context == CG:
                terms = linkage[:, rows] = self._linkage.terms(keys[rows], chunk.strand[rows], np.array(counts))
            store.add(keys[rows], *counts, terms)
            self._sites += len(rows)
        if self._features:
            self._features.add(chunk, usable, linkage)

    def fit(self) -> Summary:
        """After the last chunk."""
        comparison = self.comparison
        for store in self._stores:
            store.finish()
        asked = [index for index, name in enumerate(CLASS_NAMES) if name in (self._options.context or CLASS_NAMES)]
        contexts = [context for context in asked if len(self._stores[context])]
        if not contexts:
            raise DataError(
                f"no {' or '.join(CLASS_NAMES[context] for context in asked)} site has reads in both "
                f"{comparison.control} and {comparison.group}; give tables of those contexts and of one reference"
            )
        if not self._has_reads.all():
            raise DataError(
                f"{comparison.names[self._has_reads.argmin()]} has no reads at the sites that both "
                f"{comparison.control} and {comparison.group} cover, so it is no replicate; leave it out"
            )
        self._order_samples()
        design = self._design(self._order)
        rates, is_poor = non_conversion(self._stores, len(self._order))
        for context in contexts:
            self._scorers[context] = Scorer(self._stores[context], design, rates, self._options.min_difference)
        as_given = np.argsort(self._order)
        return self._fit_summary(design, NonConversion(rates[as_given], is_poor[as_given]))

    def tested(self, runtime: Runtime) -> Iterator[Tested]:
        """Every candidate or feature, with the samples' levels in the comparison's order."""
        batches = self._feature_batches(self._features) if self._features else self._searched(runtime)
        for regions, context, names in batches:
            p, q = np.empty((2, len(regions)))
            for index, scorer in self._scorers.items():
                rows = context == index
                p[rows], q[rows] = scorer.calibration.p_and_q(regions["score"][rows])
            regions["levels"] = regions["levels"][:, np.argsort(self._order)]
            yield Tested(regions, context, p, q, names)

    def _design(self, order: NDArray[np.intp]) -> Design:
        batches = [self.comparison.batches[sample] for sample in order]
        return Design(self.comparison.in_b[order], np.array([batches.index(batch) for batch in batches]))

    def _order_samples(self) -> None:
        """By their content, so that neither the rounding nor the decoys depend on the order of the files."""
        comparison = self.comparison
        contents = list(zip(*(store.checksums for store in self._stores), strict=True))
        seen: dict[object, str] = {}
        for content, name in zip(contents, comparison.names, strict=True):
            # One against one, equal counts give the right answer: no difference.
            if content in seen and len(contents) > 2:
                raise DataError(
                    f"{seen[content]} and {name} have the same counts, so they are not two samples; give each once"
                )
            seen[content] = name
        self._order = np.array(sorted(range(len(contents)), key=lambda i: (comparison.in_b[i], contents[i])))
        for store in self._stores:
            store.order = self._order

    def _searched(self, runtime: Runtime) -> Iterator[tuple[Regions, NDArray[Any], None]]:
        """In genome order. They wait on disk, since q needs all the scores."""
        streams = []
        for context, scorer in self._scorers.items():
            start = self._file.size
            with runtime.progress(f"searching {CLASS_NAMES[context]}", len(self._stores[context]), "block") as advance:
                for regions in scorer.search():
                    self._file.extend([regions.tobytes()])
                    advance(1)
            streams.append(self._stored_rows(context, start, self._file.size))
        merged = heapq.merge(*streams)
        while rows := list(islice(merged, _BATCH_ROWS)):
            _, contexts, records = zip(*rows, strict=True)
            yield np.frombuffer(bytearray().join(records), self._type), np.array(contexts), None

    def _stored_rows(self, context: int, start: int, end: int) -> Iterator[tuple[int, int, bytes]]:
        size = self._type.itemsize
        for block in self._file.between(start, end):
            for row, key in enumerate(np.frombuffer(block, self._type)["start"].tolist()):
                yield key, context, block[row * size : (row + 1) * size]

    def _feature_batches(self, features: FeatureCounts) -> Iterator[tuple[Regions, NDArray[Any], list[str]]]:
        """In the annotation's order. The first pass scores them, and the second adds their names."""
        first = self._file.size
        row_type = np.dtype([("feature", np.int64), ("context", np.int64), ("region", self._type)])
        for sums, _ in features.batches(self._order):
            parts = [np.empty(0, row_type)]
            for context, scorer in self._scorers.items():
                covered = np.flatnonzero(sums["sites"][:, context])
                regions, kept = scorer.test(sums[covered, context])
                part = np.empty(len(regions), row_type)
                part["feature"], part["context"], part["region"] = covered[kept], context, regions
                parts.append(part)
            rows = np.concatenate(parts)
            # The file drops an empty block, so each starts with a spare byte.
            self._file.extend([b"\0" + rows[np.argsort(rows["feature"], kind="stable")].tobytes()])
        blocks = self._file.between(first, self._file.size)
        for block, (_, names) in zip(blocks, features.batches(self._order), strict=True):
            rows = np.frombuffer(block[1:], row_type)
            yield rows["region"].copy(), rows["context"], [names[feature] for feature in rows["feature"].tolist()]

    def _fit_summary(self, design: Design, failed: NonConversion) -> Summary:
        comparison, in_b, rates = self.comparison, self.comparison.in_b, failed.rates
        title = f"{comparison.group} ({in_b.sum()}) against {comparison.control} ({(~in_b).sum()})"
        shared = comparison.shared_batches
        batches = f", within {len(shared)} pairs or batches" if len(shared) > 1 else ""
        summary = Summary([f"compared {title}{batches}, at the {self._sites:,} sites with reads in both"])
        if rates.any():
            listed = ", ".join(f"{name} {1 - rate:.4f}" for name, rate in zip(comparison.names, rates, strict=True))
            summary.lines.append(f"allowed for these conversion rates: {listed}")
        else:
            summary.lines.append("too few places are unmethylated to measure conversion, so none is allowed for")
        summary.warnings += failed.warnings(comparison.names)
        alone = [name for name, batch in zip(comparison.names, comparison.batches, strict=True) if batch not in shared]
        if alone:
            summary.warnings.append(
                f"{title} takes no difference from {', '.join(alone)}, whose pair or batch lacks the other group"
            )
        if not design.has_replicates:
            summary.warnings.append(
                f"{title} has no replicates, so p and q speak of these two samples only, and not of their groups"
            )
        return summary
