"""How far one methylome agrees with another that is taken as the truth: in its calls, and in its levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import INTERMEDIATE, NO_CLASS, STATUS_NAMES, UNDEFINED
from methstream.keys import make_keys
from methstream.sites import Sites
from methstream.tables.results import CONTEXT_ROWS, Table, ratio, stack, with_total

WINDOW = 100  # bases: the usual bin in which plant methylomes are compared
CORRELATIONS = (
    "site_correlation",
    "window_correlation",
    "site_recalibrated_correlation",
    "window_recalibrated_correlation",
)

_STATUSES = len(STATUS_NAMES)


class Agreement:
    """Its sums are floating point, so the caller cuts the batches in a way that depends on the data alone."""

    def __init__(self) -> None:
        self._confusion = np.zeros((NO_CLASS, _STATUSES, _STATUSES), np.int64)
        # The sums behind each correlation, by raw or recalibrated level and by context. Windows have a row for "all".
        self._by_site, self._by_window = np.zeros((2, NO_CLASS, 6)), np.zeros((2, len(CONTEXT_ROWS), 6))
        self._open_window = -1
        self._open_sums: NDArray[np.float64] = np.zeros((8, 1, NO_CLASS))

    def add(self, truth: Sites, other: Sites) -> None:
        """Two methylomes' chunks of the same sites."""
        assert truth.calls and other.calls
        if not len(truth):
            return
        context = truth.context_class
        pairs = (context * _STATUSES + truth.calls.status) * _STATUSES + other.calls.status
        self._confusion += np.bincount(pairs, minlength=self._confusion.size).reshape(self._confusion.shape)
        terms = [*_level_terms(truth), *_level_terms(other)]
        levels = _levels(terms)
        for row in range(NO_CLASS):
            sites = np.flatnonzero(context == row)
            self._by_site[:, row] += [_moments(x[sites], y[sites]) for x, y in levels]
        self._add_to_windows(truth, context, terms)

    def table(self) -> Table:
        """Call this once, after the last batch."""
        self._close_windows(self._open_sums)
        by_site, by_window = with_total(self._by_site, 1), self._by_window
        correlations = np.array([_pearson(sums) for sums in (by_site[0], by_window[0], by_site[1], by_window[1])])
        parts = []
        # Where the truth has no call there is nothing to get right. Where only the other has none, it missed one.
        for row, confusion in enumerate(with_total(self._confusion[:, :UNDEFINED])):
            true = with_total(confusion.sum(1))
            called = with_total(confusion.sum(0)[:UNDEFINED])
            right = with_total(confusion.diagonal())
            scores = {"sites_a": true, "sites_b": called, "sites_agreeing": right}
            scores |= {
                "precision": ratio(right, called),
                "recall": ratio(right, true),
                "f1": ratio(2 * right, true + called),
            }
            names = {"context": CONTEXT_ROWS[row], "state": [*STATUS_NAMES[:UNDEFINED], "all"]}
            parts.append(names | scores | dict(zip(CORRELATIONS, correlations[:, row], strict=True)))
        table = stack(parts)
        has_intermediate = self._confusion[:, INTERMEDIATE].any() or self._confusion[:, :, INTERMEDIATE].any()
        in_use = (table["state"] != "Intermediate") | has_intermediate
        return {name: column[in_use] for name, column in table.items()}

    def _add_to_windows(self, sites: Sites, context: NDArray[np.uint8], terms: list[NDArray[Any]]) -> None:
        window = make_keys(sites.contig, (sites.position - 1) // WINDOW * WINDOW)
        slot = np.cumsum(np.diff(window, prepend=self._open_window) != 0)
        cell, cells = slot * NO_CLASS + context, (slot[-1] + 1) * NO_CLASS
        sums = np.array([np.bincount(cell, term, cells) for term in terms], np.float64)
        sums = sums.reshape(len(terms), -1, NO_CLASS)
        sums[:, :1] += self._open_sums
        self._close_windows(sums[:, :-1])
        self._open_window, self._open_sums = window[-1], sums[:, -1:]

    def _close_windows(self, sums: NDArray[np.float64]) -> None:
        for row, terms in enumerate(with_total(np.moveaxis(sums, 2, 0))):
            self._by_window[:, row] += [_moments(x, y) for x, y in _levels(terms)]


def _level_terms(sites: Sites) -> list[NDArray[Any]]:
    """The numerator and denominator of the raw level, then those of the recalibrated level."""
    assert sites.calls
    known = ~np.isnan(sites.calls.level)
    terms = sites.methylated, sites.total, np.where(known, sites.calls.level, 0), known
    return [term.astype(np.float64) for term in terms]


def _levels(terms: Any) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """Both tables' raw levels, and both tables' recalibrated levels."""
    raw, recalibrated, other_raw, other_recalibrated = (ratio(*terms[at : at + 2]) for at in range(0, 8, 2))
    return [(raw, other_raw), (recalibrated, other_recalibrated)]


def _moments(x: NDArray[np.float64], y: NDArray[np.float64]) -> list[float]:
    known = np.flatnonzero(~np.isnan(x + y))
    x, y = x[known], y[known]
    return [len(x), x.sum(), y.sum(), (x * x).sum(), (y * y).sum(), (x * y).sum()]


def _pearson(moments: NDArray[np.float64]) -> NDArray[np.float64]:
    n, x, y, xx, yy, xy = moments.T
    # Of a constant level, rounding alone is left.
    spread_x, spread_y = (np.where(s > 1e-12 * n * n, s, 0) for s in (n * xx - x * x, n * yy - y * y))
    return ratio(n * xy - x * y, np.sqrt(spread_x * spread_y))
