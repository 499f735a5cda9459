"""Sums over ranges of sites, as in c/stats/sums.h, and the measures that follow from them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.core import check, lib, pointer
from methstream.sites import Sites
from methstream.tables.results import Table, ratio

Sums = NDArray[np.int64]  # the last axis is indexed by the MS_STATS_ constants of sums.h

COVERAGE_CLASSES = {"missing": "0 reads", "uninformative": "1 or 2 reads", "informative": "3 or more reads"}
COVERAGE_ROWS = (*COVERAGE_CLASSES, "all")


def new_sums(slots: int, *, by_coverage: bool = False) -> Sums:
    """Zeros by slot, context class, and coverage class if asked for."""
    coverage = [len(COVERAGE_CLASSES)] if by_coverage else []
    return np.zeros((slots, len(CLASS_NAMES), *coverage, lib.MS_STATS_SUMS), np.int64)


def add_ranges(sums: Sums, sites: Sites, first: Any, last: Any, slot: Any) -> None:
    """Add the rows from first[i] up to last[i] to sums[slot[i]]."""
    ranges = [pointer(np.ascontiguousarray(a, np.int64).ravel()) for a in np.broadcast_arrays(first, last, slot)]
    classes = sums.shape[2] if sums.ndim == 4 else 1
    check(lib.ms_stats_add_ranges(sites.as_struct(), *ranges, len(ranges[0]), pointer(sums), len(sums), classes))


def sums_between(sites: Sites, edges: NDArray[Any]) -> Sums:
    """The sums of the rows from each edge up to the next."""
    sums = new_sums(len(edges) - 1)
    add_ranges(sums, sites, edges[:-1], edges[1:], np.arange(len(sums)))
    return sums


def corrected(level: Any, conversion_rate: Any) -> Any:
    """The level without the unmethylated cytosines that escaped conversion. Chance may not take it under 0."""
    return np.maximum(1 - ratio(1 - level, conversion_rate), 0)


def measures(sums: Sums, called: bool, conversion_rate: float | None = None) -> Table:
    """The columns that every table of levels has."""
    table: Table = {
        "sites": sums[..., lib.MS_STATS_SITES],
        "covered": sums[..., lib.MS_STATS_COVERED],
        "reads_methylated": sums[..., lib.MS_STATS_READS_METHYLATED],
        "reads_total": sums[..., lib.MS_STATS_READS_TOTAL],
        "level": ratio(sums[..., lib.MS_STATS_READS_METHYLATED], sums[..., lib.MS_STATS_READS_TOTAL]),
    }
    if called:
        table["share_methylated"] = ratio(sums[..., lib.MS_STATS_METHYLATED], sums[..., lib.MS_STATS_CALLED])
        units = ratio(sums[..., lib.MS_STATS_LEVEL], sums[..., lib.MS_STATS_WITH_LEVEL])
        table["mean_recalibrated_level"] = units / lib.MS_STATS_LEVEL_UNITS
    if conversion_rate is not None:
        table["corrected_level"] = corrected(table["level"], conversion_rate)
    return table
