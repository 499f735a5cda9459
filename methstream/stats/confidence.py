"""How sure a methylome's calls are: by coverage class, and by distance to the nearest covered site."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES, NO_CLASS
from methstream.errors import DataError
from methstream.impute.default_calls import as_methylome
from methstream.io.colours import CONTEXT_COLOURS, COVERAGE_COLOURS, INK, MARKERS
from methstream.io.figures import mark_panel
from methstream.keys import make_keys
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import ConfidenceOptions
from methstream.stats.sums import COVERAGE_CLASSES, COVERAGE_ROWS
from methstream.summary import Summary
from methstream.tables.analysis import ResultTable, needing_contexts
from methstream.tables.plotting import Figure, add_legend, contexts_in, panels, plain_log_ticks
from methstream.tables.results import CONTEXT_ROWS, Table, ratio, stack, where, with_total

_UNITS = 10_000  # a table prints four decimals of a posterior
_BIN_UNITS = 100  # steps of 0.01
# The lower edges of the bins of distance, about even on the plot's log scale.
_DISTANCES = np.array([1, 2, 3, 5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000])
_FAR = int(_DISTANCES[-1])
_DISTANCE_BIN = np.maximum(np.searchsorted(_DISTANCES, np.arange(_FAR + 1), side="right") - 1, 0)
_NOWHERE = 1 << 62
_FEWEST_FOR_A_MEAN = 20  # the mean of fewer sites makes the line jump


def confidence(
    sites: Iterable[Sites], options: ConfidenceOptions | None = None, *, runtime: Runtime | None = None
) -> ResultTable:
    """The distribution of the posteriors, and a threshold for each context. Counts are first called."""
    max_error = (options or ConfidenceOptions()).max_error
    posteriors, summary = PosteriorCounts(max_error), Summary()
    for chunk in as_methylome(needing_contexts(sites), summary, runtime or Runtime()):
        posteriors.add(chunk)
    table = posteriors.table()
    if not table["sites"].any():
        raise DataError("the calls have no posteriors; give a methylome from one of hmmimpute's HMM methods")
    summary.lines += threshold_advice(table, max_error)
    for context in CLASS_NAMES:
        threshold = where(table, by="distance", context=context)["suggested_threshold"][0]
        summary.figures[f"suggested_threshold_{context.lower()}"] = float(threshold)
    return ResultTable(table, draw_confidence, summary, runtime)


class PosteriorCounts:
    def __init__(self, max_error: float) -> None:
        self._max_error = max_error
        self._counts = np.zeros((NO_CLASS, len(COVERAGE_CLASSES), _UNITS + 1), np.int64)
        self._by_distance = np.zeros((2, NO_CLASS, len(_DISTANCES)), np.int64)  # sites, and their summed posteriors
        self._last_covered = -_NOWHERE
        # The key, class and posterior of imputed sites to which a later covered site may yet be the nearest.
        self._waiting = np.empty((3, 0), np.int64)
        self._last_contig, self._contigs_seen = -1, 0

    def add(self, sites: Sites) -> None:
        assert sites.calls
        if not len(sites):
            return
        known = (sites.calls.posterior_max >= 0) & ~sites.is_off_target
        units = np.rint(np.where(known, sites.calls.posterior_max, 0) * _UNITS).astype(np.int64).clip(0, _UNITS)
        context = sites.context_class.astype(np.int64)
        coverage = (sites.total > 0).view(np.uint8) + (sites.total > 2).view(np.uint8)
        cell = (context * len(COVERAGE_CLASSES) + coverage) * (_UNITS + 1) + units
        self._counts += np.bincount(cell[known], minlength=self._counts.size).reshape(self._counts.shape)

        keys, covered = self._rising_keys(sites), sites.total > 0
        anchors = np.concatenate([[self._last_covered], keys[covered]])
        rows = np.flatnonzero(known & ~covered)
        imputed = np.hstack([self._waiting, [keys[rows], context[rows], units[rows]]])
        finished = np.searchsorted(imputed[0], max(anchors[-1], keys[-1] - _FAR))
        self._add_distances(imputed[:, :finished], anchors)
        self._waiting, self._last_covered = imputed[:, finished:], anchors[-1]

    def table(self) -> Table:
        """Call this once, after the last chunk."""
        self._add_distances(self._waiting, np.array([self._last_covered]))
        counts, units = with_total(with_total(self._counts), 1), np.arange(_UNITS + 1)
        # The bins start at 0.5, unless a model of three states has given a lower posterior.
        lowest = int(units[counts[-1, -1] > 0].min(initial=_UNITS // 2))
        starts = np.arange(lowest - lowest % _BIN_UNITS, _UNITS, _BIN_UNITS)
        parts = []
        for context, by_coverage in zip(CONTEXT_ROWS, counts, strict=True):
            for coverage, found in zip(COVERAGE_ROWS, by_coverage, strict=True):
                bins = np.add.reduceat([found, found * units], starts, axis=1)
                edges = starts / _UNITS, (starts + _BIN_UNITS) / _UNITS
                parts.append(_rows("posterior", context, coverage, edges, bins) | self._threshold(context, found))
        for row, bins in enumerate(with_total(self._by_distance.swapaxes(0, 1))):
            edges = _DISTANCES * 1.0, np.append(_DISTANCES[1:], np.inf)
            context = CONTEXT_ROWS[row]
            parts.append(_rows("distance", context, "missing", edges, bins) | self._threshold(context, counts[row, 0]))
        return stack(parts)

    def _rising_keys(self, sites: Sites) -> NDArray[np.int64]:
        """Contigs are numbered as they come, since a table need not follow the order of its reference."""
        contig = self._contigs_seen + np.cumsum(np.diff(sites.contig, prepend=self._last_contig) != 0)
        self._last_contig, self._contigs_seen = int(sites.contig[-1]), int(contig[-1])
        return make_keys(contig, sites.position)

    def _add_distances(self, imputed: NDArray[np.int64], anchors: NDArray[np.int64]) -> None:
        keys, context, units = imputed
        after = np.searchsorted(anchors, keys)
        distance = np.minimum(keys - anchors[after - 1], np.append(anchors, _NOWHERE)[after] - keys)
        cell = context, _DISTANCE_BIN[distance.clip(0, _FAR)]
        np.add.at(self._by_distance[0], cell, 1)
        np.add.at(self._by_distance[1], cell, units)

    def _threshold(self, context: str, counts: NDArray[np.int64]) -> dict[str, float]:
        """The lowest posterior to keep such that, by the model's own account, few enough of the calls are wrong."""
        kept = counts[::-1].cumsum()[::-1]
        wrong = (counts * np.arange(_UNITS, -1, -1))[::-1].cumsum()[::-1]
        safe = np.flatnonzero((wrong <= self._max_error * _UNITS * kept) & (counts > 0))
        # Pooled, the many sure calls in CHH would pay for wrong ones in CG.
        if context == "all" or not len(safe):
            return {"suggested_threshold": np.nan, "share_kept": np.nan}
        return {"suggested_threshold": safe[0] / _UNITS, "share_kept": kept[safe[0]] / kept[0]}


def _rows(by: str, context: str, coverage: str, edges: tuple[Any, Any], bins: NDArray[np.int64]) -> dict[str, Any]:
    sites, units = bins
    place = {"by": by, "context": context, "coverage": coverage, "from": edges[0], "to": edges[1]}
    return place | {"sites": sites, "share": ratio(sites, sites.sum()), "mean_posterior": ratio(units, sites) / _UNITS}


def draw_confidence(figure: Figure, table: Table) -> None:
    contexts = contexts_in(table)
    grid = panels(figure, 2, len(contexts), sharex="row", sharey="row")
    lowest = where(table, by="posterior")["from"].min()
    for (_, context, rows), (spread, decay) in zip(contexts, grid.T, strict=True):
        for (coverage, name), marker in zip(COVERAGE_CLASSES.items(), MARKERS, strict=False):
            bins = where(rows, by="posterior", coverage=coverage)
            shares = np.where(bins["sites"] > 0, bins["share"], np.nan)
            look = {"label": f"Sites with {name}", "color": COVERAGE_COLOURS[coverage], "marker": marker}
            spread.plot((bins["from"] + bins["to"]) / 2, shares, linewidth=1, markersize=2.5, **look)
        spread.set(title=context, xlabel="Posterior of the call", yscale="log", ylim=(1e-5, 1.5), xlim=(lowest, 1.01))
        bins = where(rows, by="distance")
        if not np.isnan(threshold := bins["suggested_threshold"][0]):
            spread.axvline(threshold, color=INK, linestyle=":", label="Suggested threshold at 0 reads")
        decay.plot(bins["from"], mean_posteriors(bins), marker=MARKERS[0], color=CONTEXT_COLOURS[context])
        decay.set(xlabel="Bases to the nearest covered site", xscale="log", xlim=(0.8, 1200), ylim=(lowest, 1.01))
        plain_log_ticks(spread.yaxis, decay.xaxis)
        mark_panel(spread, context)
    grid[0, 0].set_ylabel("Share of sites")
    grid[1, 0].set_ylabel("Mean posterior at 0 reads")
    add_legend(figure, *grid[0])


def mean_posteriors(bins: Table) -> NDArray[np.float64]:
    return np.where(bins["sites"] >= _FEWEST_FOR_A_MEAN, bins["mean_posterior"], np.nan)


def threshold_advice(table: Table, max_error: float, posterior: str = "posteriorMax") -> list[str]:
    """A sentence for each context that has imputed calls."""
    sentences, error = [], f"{100 * max_error:g}%"
    for context in CLASS_NAMES:
        rows = where(table, by="distance", context=context)
        threshold, kept = rows["suggested_threshold"][0], rows["share_kept"][0]
        if not rows["sites"].any():
            continue
        sites = f"At the {rows['sites'].sum():,} {context} sites with no reads"
        if np.isnan(threshold):
            sentences.append(f"{sites}, no threshold brings the error that the model expects down to {error}.")
        else:
            sentences.append(
                f"{sites}, keeping {posterior} of {threshold:g} or more retains {kept:.1%} of the calls, "
                f"of which the model expects at most {error} to be wrong."
            )
    return sentences or ["No call was imputed: every site with a posterior has reads."]
