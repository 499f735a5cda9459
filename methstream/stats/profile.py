"""Levels along features and their flanks, read from each feature's 5' end."""

import os
from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import MINUS
from methstream.errors import UsageError
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.analyses import ProfileOptions
from methstream.stats.annotation import read_annotation
from methstream.stats.features import Features
from methstream.stats.plots import draw_profile
from methstream.stats.sums import COVERAGE_ROWS, add_ranges, measures, new_sums
from methstream.summary import Summary
from methstream.tables.analysis import ResultTable, distinct_names
from methstream.tables.results import Table, by_context, stack, with_total

PARTS = ("upstream", "body", "downstream")
_EDGES_AT_ONCE = 1 << 18  # keeps each array of bin edges at 2 MB


def profile(sites: Iterable[Sites], options: ProfileOptions, *, runtime: Runtime | None = None) -> ResultTable:
    """The levels along the features of each annotation, and along their flanks."""
    if not options.annotation:
        raise UsageError("profile needs one or more --annotation")
    profiles = feature_profiles(options, runtime or Runtime())
    for chunk in sites:
        for each in profiles:
            each.add(chunk)
    return profile_result(profiles, options, runtime)


def feature_profiles(options: ProfileOptions, runtime: Runtime) -> list["FeatureProfile"]:
    """An empty profile for each annotation."""
    paths = [os.fspath(path) for path in options.annotation]
    return [
        FeatureProfile(name, read_annotation(path, options.feature_type, runtime), options.flank, options.bins)
        for name, path in zip(distinct_names(paths, _stem), paths, strict=True)
    ]


def profile_result(profiles: list["FeatureProfile"], options: ProfileOptions, runtime: Runtime | None) -> ResultTable:
    summary = sum((each.features.summary(options.feature_type) for each in profiles), Summary())
    table = stack(each.table() for each in profiles)
    return ResultTable(table, partial(draw_profile, flank=options.flank), summary, runtime)


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0]


class FeatureProfile:
    def __init__(self, name: str, features: Features, flank: int, bins: int) -> None:
        """Each flank and the body are cut into `bins` parts."""
        self.name, self.features = name, features
        self._flank, self._bins = flank, bins
        self._called = False
        self._sums = new_sums(len(PARTS) * bins, by_coverage=True)

    def add(self, sites: Sites) -> None:
        self._called |= sites.calls is not None
        step = max(_EDGES_AT_ONCE // len(self._sums), 1)
        for near in self.features.near(sites, self._flank):
            for records in np.split(near.records, range(step, len(near.records), step)):
                start, end = records["start"][:, None], records["end"][:, None]
                offsets = self._offsets(end - start)
                rows = near.rows_up_to(np.where(records["strand"][:, None] == MINUS, end - offsets, start + offsets))
                first, last = np.minimum(rows[:, :-1], rows[:, 1:]), np.maximum(rows[:, :-1], rows[:, 1:])
                add_ranges(self._sums, near.sites, first, last, np.arange(len(self._sums)))

    def _offsets(self, length: NDArray[np.int64]) -> NDArray[np.int64]:
        """The edges of the bins, in bases from the 5' end. A base belongs to the bin that holds its middle."""
        steps = np.arange(self._bins + 1)
        flank, body = ((2 * steps * size + self._bins - 1) // (2 * self._bins) for size in (self._flank, length))
        upstream = np.broadcast_to(flank[:-1] - self._flank, (len(length), self._bins))
        return np.hstack([upstream, body[:, :-1], length + flank])

    def table(self) -> Table:
        part, step = np.divmod(np.arange(len(self._sums)), self._bins)
        middle = (step + 0.5) / self._bins
        position = np.choose(part, [(middle - 1) * self._flank, middle, middle * self._flank])
        shown = (part == 1) | (self._flank > 0)
        return stack(
            {
                "annotation": self.name,
                "context": context,
                "coverage": coverage,
                "part": np.array(PARTS)[part[shown]],
                "bin": np.flatnonzero(shown) + 1,
                "position": position[shown],
                **measures(sums[shown], self._called),
            }
            for context, by_coverage in by_context(np.moveaxis(self._sums, 0, 2))
            for coverage, sums in zip(COVERAGE_ROWS, with_total(by_coverage), strict=True)
        )
