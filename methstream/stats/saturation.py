"""Thin the reads, call the sites again, and score the calls against those of the full data."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from methstream.impute.agreement import CORRELATIONS, Agreement
from methstream.impute.imputation import impute
from methstream.impute.options import ImputeOptions
from methstream.keys import renumbered
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import POSTERIORS, Contigs, Sites, in_chunks_of
from methstream.stats.analyses import SaturationOptions
from methstream.stats.plots import draw_saturation
from methstream.stats.totals import Totals
from methstream.tables.analysis import ResultTable, label_of, tapped
from methstream.tables.results import Table, stack, where

_BATCH = 1 << 15  # sites; fixed, so that floating-point sums do not depend on how the stream arrives
_TOTALS = ("mean_depth", "share_missing", "level", "recalibrated_level", "share_methylated", "share_undefined")


def saturation(
    sites: Iterable[Sites], options: SaturationOptions | None = None, *, runtime: Runtime | None = None
) -> ResultTable:
    """Each caller is held to its own calls on the full data, which come first as the fraction 1."""
    options, runtime, label = options or SaturationOptions(), runtime or Runtime(), label_of(sites)
    store = SiteStore(runtime, unkept=POSTERIORS)
    counts = store.add_linked(_counts_in_own_order(sites), _BATCH)
    fractions = sorted({*options.fractions} - {1}, reverse=True)
    parts = []
    with runtime.progress("calling", 2 * (len(fractions) + 1), unit="run") as advance:
        for caller in (options.method, "binomial"):
            calling, totals = ImputeOptions(method=caller), Totals()
            calls = impute(store.pages(counts), calling, runtime, label=label)
            truth = store.add_linked(tapped(calls, totals.add), _BATCH)
            for fraction in (1.0, *fractions):
                called = store.pages(truth)
                if fraction < 1:
                    totals = Totals()
                    thin = thinned(store.pages(counts), fraction, options.seed)
                    calls = impute(thin, calling, runtime, label=f"{label}, thinned to {fraction:g}")
                    called = tapped(calls, totals.add)
                scores = _scores(store.pages(truth), called)
                figures = totals.table()
                run = {"method": caller, "fraction": fraction, "context": figures["context"]}
                parts.append(run | {name: figures[name] for name in _TOTALS} | scores)
                advance(1)
    return ResultTable(stack(parts), draw_saturation, runtime=runtime)


def _counts_in_own_order(chunks: Iterable[Sites]) -> Iterator[Sites]:
    """Contigs are numbered as they come, so that the store keeps the table's order and not its reference's."""
    contigs = Contigs()
    for sites in chunks:
        yield replace(sites, contigs=contigs, contig=renumbered(sites, contigs.add), calls=None)


def thinned(chunks: Iterable[Sites], fraction: float, seed: int) -> Iterator[Sites]:
    """Keep each read at each site with this chance. Numbers are drawn site by site, so chunks do not matter."""
    generator = np.random.default_rng([seed, round(fraction * 1e9)])
    for sites in chunks:
        reads = np.column_stack([sites.methylated, sites.total - sites.methylated])
        methylated, unmethylated = np.ascontiguousarray(generator.binomial(reads, fraction).T, np.uint32)
        yield replace(sites, methylated=methylated, total=methylated + unmethylated)


def _scores(truth: Iterable[Sites], called: Iterable[Sites]) -> Table:
    agreement = Agreement()
    for true_sites, called_sites in zip(in_chunks_of(truth, _BATCH), in_chunks_of(called, _BATCH), strict=True):
        agreement.add(true_sites, called_sites)
    table = agreement.table()
    overall, methylated = where(table, state="all"), where(table, state="Methylated")
    return {
        "f1": overall["f1"],
        "f1_unmethylated": where(table, state="Unmethylated")["f1"],
        **{f"{name}_methylated": methylated[name] for name in ("f1", "precision", "recall")},
        **{name: overall[name] for name in CORRELATIONS},
    }


class SpacedSample:
    """Evenly spaced runs of neighbouring sites from a stream of unknown length, with at most `limit` sites in all."""

    def __init__(self, limit: int, run_sites: int) -> None:
        self._run_sites = run_sites
        self.seen = 0
        self._limit, self._stride, self._count = max(limit, self._run_sites), 1, 0
        self._parts: list[tuple[int, Sites]] = []  # each with the number of its run

    def add(self, sites: Sites) -> None:
        first, self.seen = self.seen, self.seen + len(sites)
        for run in range(first // self._run_sites, -(-self.seen // self._run_sites)):
            if run % self._stride == 0:
                rows = np.arange(max(run * self._run_sites, first), min((run + 1) * self._run_sites, self.seen)) - first
                self._parts.append((run, replace(sites, calls=None)[rows]))
                self._count += len(rows)
            while self._count > self._limit:
                self._stride *= 2
                self._parts = [part for part in self._parts if part[0] % self._stride == 0]
                self._count = sum(len(part) for _, part in self._parts)

    def __len__(self) -> int:
        return self._count

    def chunks(self) -> list[Sites]:
        return [sites for _, sites in self._parts]
