"""The number of sites at each read depth."""

from collections.abc import Iterable

from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.tables.analysis import ResultTable
from methstream.tables.depths import DepthCounts, draw_coverage


def coverage(sites: Iterable[Sites], *, runtime: Runtime | None = None) -> ResultTable:
    """Count the sites at each read depth, by context."""
    depths = DepthCounts()
    for chunk in sites:
        depths.add(chunk)
    return ResultTable(depths.table(), draw_coverage, runtime=runtime)
