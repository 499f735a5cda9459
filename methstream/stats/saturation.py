"""Thin the reads, call the sites again, and score the calls against those of the full data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from methstream.cohort.agreement import CORRELATIONS, Agreement
from methstream.cohort.shelf import Rows, Shelf, as_rows, fields, recut
from methstream.impute.imputation import impute
from methstream.impute.options import ImputeOptions
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.sums import tapped
from methstream.stats.totals import Totals
from methstream.tables.results import Table, stack, where

_BATCH = 1 << 15  # rows
_STRETCH = 4096  # sites
_TOTALS = ("mean_depth", "share_missing", "level", "recalibrated_level", "share_methylated", "share_undefined")


def saturate(
    chunks: Iterable[Sites],
    method: str,
    fractions: Sequence[float],
    seed: int,
    runtime: Runtime,
    label: str = "the table",
) -> Table:
    """Each caller is held to its own calls on the full data, which come first as the fraction 1."""
    shelf = Shelf(_BATCH, runtime)
    counts = shelf.add(replace(sites, calls=None) for sites in chunks)
    fractions = sorted({*fractions} - {1}, reverse=True)
    parts = []
    with runtime.progress("calling", 2 * (len(fractions) + 1), unit="run") as advance:
        for caller in (method, "binomial"):
            options, totals = ImputeOptions(method=caller), Totals()
            truth = shelf.add(tapped(impute(shelf.counts(counts), options, runtime, label=label), totals.add))
            for fraction in (1.0, *fractions):
                called = shelf.pages(truth)
                if fraction < 1:
                    totals = Totals()
                    thin = thinned(shelf.counts(counts), fraction, seed)
                    calls = impute(thin, options, runtime, label=f"{label}, thinned to {fraction:g}")
                    called = map(as_rows, tapped(calls, totals.add))
                scores = _scores(shelf.pages(truth), called)
                figures = totals.table()
                run = {"method": caller, "fraction": fraction, "context": figures["context"]}
                parts.append(run | {name: figures[name] for name in _TOTALS} | scores)
                advance(1)
    return stack(parts)


def thinned(chunks: Iterable[Sites], fraction: float, seed: int) -> Iterator[Sites]:
    """Keep each read at each site with this chance. Numbers are drawn site by site, so chunks do not matter."""
    generator = np.random.default_rng([seed, round(fraction * 1e9)])
    for sites in chunks:
        reads = np.column_stack([sites.methylated, sites.total - sites.methylated])
        methylated, unmethylated = np.ascontiguousarray(generator.binomial(reads, fraction).T, np.uint32)
        yield replace(sites, methylated=methylated, total=methylated + unmethylated)


def _scores(truth: Iterable[Rows], called: Iterable[Rows]) -> Table:
    agreement = Agreement()
    for true_rows, called_rows in zip(recut(truth, _BATCH), recut(called, _BATCH), strict=True):
        agreement.add(fields(true_rows), fields(called_rows))
    table = agreement.table()
    overall, methylated = where(table, state="all"), where(table, state="Methylated")
    return {
        "f1": overall["f1"],
        "f1_unmethylated": where(table, state="Unmethylated")["f1"],
        **{f"{name}_methylated": methylated[name] for name in ("f1", "precision", "recall")},
        **{name: overall[name] for name in CORRELATIONS},
    }


class StretchSample:
    """Evenly spaced stretches of a stream of unknown length, with at most `limit` sites in all."""

    def __init__(self, limit: int) -> None:
        self.seen = 0
        self._limit, self._stride, self._count = max(limit, _STRETCH), 1, 0
        self._parts: list[tuple[int, Sites]] = []  # each with the number of its stretch

    def add(self, sites: Sites) -> None:
        first, self.seen = self.seen, self.seen + len(sites)
        for stretch in range(first // _STRETCH, -(-self.seen // _STRETCH)):
            if stretch % self._stride == 0:
                rows = np.arange(max(stretch * _STRETCH, first), min((stretch + 1) * _STRETCH, self.seen)) - first
                self._parts.append((stretch, replace(sites, calls=None)[rows]))
                self._count += len(rows)
            while self._count > self._limit:
                self._stride *= 2
                self._parts = [part for part in self._parts if part[0] % self._stride == 0]
                self._count = sum(len(part) for _, part in self._parts)

    def __len__(self) -> int:
        return self._count

    def chunks(self) -> list[Sites]:
        return [sites for _, sites in self._parts]
