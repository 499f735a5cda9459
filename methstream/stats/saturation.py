"""Thin the reads, call the sites again, and score the calls against those of the full data."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from methstream.contexts import CLASS_NAMES
from methstream.impute.agreement import CORRELATIONS, Agreement
from methstream.impute.imputation import impute
from methstream.impute.options import ImputeOptions
from methstream.io.colours import COVERAGE_COLOURS, DASHES, INK, MARKERS, METHOD_COLOURS
from methstream.io.figures import mark_panel
from methstream.runtime import Runtime
from methstream.runtime.site_store import SiteStore
from methstream.sites import POSTERIORS, Sites, in_chunks_of
from methstream.stats.analyses import SaturationOptions
from methstream.stats.totals import Totals
from methstream.tables.analysis import ResultTable, label_of, needing_contexts, tapped
from methstream.tables.plotting import Figure, add_legend, level_axis, panels
from methstream.tables.results import Table, distinct, stack, where

_BATCH = 1 << 15  # sites; fixed, so that floating-point sums do not depend on how the stream arrives
_TOTALS = ("mean_depth", "share_missing", "level", "recalibrated_level", "share_methylated", "share_undefined")


def saturation(
    sites: Iterable[Sites], options: SaturationOptions | None = None, *, runtime: Runtime | None = None
) -> ResultTable:
    """Each caller is held to its own calls on the full data, which come first as the fraction 1."""
    options, runtime, label = options or SaturationOptions(), runtime or Runtime(), label_of(sites)
    counts = _stored((replace(chunk, calls=None) for chunk in needing_contexts(sites)), runtime)
    fractions = sorted({*options.fractions} - {1}, reverse=True)
    parts = []
    with runtime.progress("calling", 2 * (len(fractions) + 1), unit="run") as advance:
        for caller in (options.method, "binomial"):
            calling = ImputeOptions(method=caller)
            truth = _stored(impute(counts, calling, runtime, label=label), runtime)
            for fraction in (1.0, *fractions):
                called = truth
                if fraction < 1:
                    thin = thinned(counts, fraction, options.seed)
                    called = _stored(impute(thin, calling, runtime, label=f"{label}, thinned to {fraction:g}"), runtime)
                totals = Totals()
                scores = _scores(truth, tapped(called, totals.add))
                figures = totals.table()
                run = {"method": caller, "fraction": fraction, "context": figures["context"]}
                parts.append(run | {name: figures[name] for name in _TOTALS} | scores)
                advance(1)
    return ResultTable(stack(parts), draw_saturation, runtime=runtime)


def _stored(chunks: Iterable[Sites], runtime: Runtime) -> SiteStore:
    store = SiteStore(runtime, unkept=POSTERIORS)
    for _ in store.storing(in_chunks_of(map(Sites.without_off_target_levels, chunks), _BATCH)):
        pass
    return store


def thinned(chunks: Iterable[Sites], fraction: float, seed: int) -> Iterator[Sites]:
    """Keep each read at each site with this chance. Numbers are drawn site by site, so chunks do not matter."""
    generator = np.random.default_rng([seed, round(fraction * 1e9)])
    for sites in chunks:
        reads = np.column_stack([sites.methylated, sites.total - sites.methylated])
        methylated, unmethylated = np.ascontiguousarray(generator.binomial(reads, fraction).T, np.uint32)
        yield replace(sites, methylated=methylated, total=methylated + unmethylated)


def _scores(truth: Iterable[Sites], called: Iterable[Sites]) -> Table:
    agreement = Agreement()
    for true_sites, called_sites in zip(truth, called, strict=True):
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
        self._limit, self._stride = max(limit, run_sites), 1
        self._parts: list[tuple[int, Sites]] = []  # each with the number of its run

    def add(self, sites: Sites) -> None:
        first, self.seen = self.seen, self.seen + len(sites)
        for run in range(first // self._run_sites, -(-self.seen // self._run_sites)):
            if run % self._stride == 0:
                rows = np.arange(max(run * self._run_sites, first), min((run + 1) * self._run_sites, self.seen)) - first
                self._parts.append((run, replace(sites, calls=None)[rows]))
                while len(self) > self._limit:
                    self._stride *= 2
                    self._parts = [part for part in self._parts if part[0] % self._stride == 0]

    def __len__(self) -> int:
        return sum(len(sites) for _, sites in self._parts)

    def chunks(self) -> list[Sites]:
        return [sites for _, sites in self._parts]


def draw_saturation(figure: Figure, table: Table) -> None:
    contexts = [name for name in CLASS_NAMES if not np.isnan(where(table, context=name)["level"]).all()]
    (overall, methylated, missing), levels = panels(figure, 2, 3)
    methods = distinct(table["method"])
    names = {"hmm": f"HMM ({methods[0]})", "binomial": "Binomial test"}
    for method, (kind, name), dashes, marker in zip(methods, names.items(), DASHES, MARKERS, strict=False):
        look = {"color": METHOD_COLOURS[kind], "linestyle": dashes, "marker": marker}
        rows = where(table, method=method, context="all")
        overall.plot(rows["mean_depth"], rows["f1"], label=name, **look)
        methylated.plot(rows["mean_depth"], rows["f1_methylated"], **look)
        for context, axes in zip(contexts, levels, strict=False):
            axes.plot(rows["mean_depth"], where(table, method=method, context=context)["share_methylated"], **look)
    for context, axes in zip(contexts, levels, strict=False):
        level = where(table, method=methods[0], context=context)["level"]
        axes.plot(rows["mean_depth"], level, label="Weighted level of the reads", color=INK, linestyle=":")
        level_axis(axes, context, np.concatenate([line.get_ydata() for line in axes.lines]))
        axes.set_ylabel(f"Share of {context} called methylated")
        mark_panel(axes, context, main_axes="x")
    missing.plot(rows["mean_depth"], rows["share_missing"], marker=MARKERS[3], color=COVERAGE_COLOURS["missing"])
    missing.set(ylabel="Share of sites with no reads", ylim=(0, 1.02))
    mark_panel(missing, main_axes="x")
    lowest = np.nan_to_num([table["f1"], table["f1_methylated"]], nan=1)[:, table["context"] == "all"].min()
    for axes, calls in ((overall, "all"), (methylated, "methylated")):
        axes.set(ylabel=f"F1 of {calls} calls", ylim=(max(min(lowest - 0.05, 0.5), 0), 1.01))
        mark_panel(axes)
    for spare in levels[len(contexts) :]:
        spare.remove()
    for axes in figure.axes:
        axes.set(xlabel="Mean reads at a site", xlim=(0, 1.05 * rows["mean_depth"].max()))
    add_legend(figure, *figure.axes)
