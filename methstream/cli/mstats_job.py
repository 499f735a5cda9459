"""What the subcommands of mstats share: their inputs, their figure and their closing summary."""

import argparse
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from methstream.cohort.join import Join
from methstream.contexts import CLASS_NAMES
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from methstream.sites import Sites
from methstream.stats.annotation import read_annotation
from methstream.stats.features import Features
from methstream.stats.profile import Profile
from methstream.stats.totals import Totals
from methstream.summary import Summary
from methstream.tables.reader import read_table
from methstream.tables.results import Table, as_field, stack
from methstream.tables.tally import TableTally

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Job:
    options: argparse.Namespace
    runtime: Runtime
    figure: "Figure | None"
    summary: Summary = field(default_factory=Summary)
    tally: TableTally = field(default_factory=TableTally)

    @cached_property
    def reference(self) -> Reference | None:
        return Reference(self.options.reference, self.runtime) if self.options.reference else None

    def read(self, path: str | None = None, *, complete: bool = True) -> Iterator[Sites]:
        return read_table(
            self.options.input if path is None else path,
            self.runtime,
            reference=self.reference,
            input_format=self.options.input_format,
            complete=complete,
            tally=self.tally,
        )

    def called(self, chunks: Iterator[Sites], path: str) -> Iterator[Sites]:
        """A methylome as it is, and a count table as hmmimpute would call it."""
        first = next(chunks)
        chunks = chain([first], chunks)
        if first.calls:
            return chunks
        from methstream.impute.imputation import impute
        from methstream.impute.options import ImputeOptions

        self.summary.lines.append(f"{label_of(path)} has only counts, so it was called with hmmimpute's defaults")
        return impute(chunks, ImputeOptions(), self.runtime, label=label_of(path))

    def feed(self, *consumers: Callable[[Sites], None]) -> None:
        for sites in self.read():
            for consume in consumers:
                consume(sites)

    def draw(self, drawing: Callable[..., None], *data: Any) -> None:
        if self.figure is not None:
            drawing(self.figure, *data)

    def close_totals(self, totals: Totals) -> Table:
        summaries = totals.summaries()
        overall, figures = summaries["all"], self.summary.figures
        figures |= {"sites": overall.sites, "mean_depth": overall.mean_depth, "share_missing": overall.share_missing}
        for name in ("level", "share_methylated") if totals.called else ("level",):
            figures |= {f"{name}_{context.lower()}": getattr(summaries[context], name) for context in CLASS_NAMES}
        if overall.control_reads_total:
            figures["conversion_rate"] = overall.conversion_rate
            self.summary.lines.append(
                f"conversion rate {overall.conversion_rate:.2%}, from {overall.control_reads_total:,} reads at "
                f"{overall.control_sites:,} control sites, which the genome's totals leave out"
            )
        elif self.options.control:
            self.summary.warnings.append("the control contigs have no reads, so there is no conversion rate")
        return totals.table()

    def new_join(self) -> Join:
        for path in self.options.inputs:
            if path != "-":
                os.stat(path)  # a slip in the last of a thousand names should not show after hours
        return Join(len(self.options.inputs), self.runtime)

    def close_join(self, join: Join) -> None:
        self.summary.lines.append(f"joined {len(join.shelf):,} tables at {join.sites:,} sites")
        self.summary.figures |= {"tables": len(join.shelf), "sites": join.sites}
        if len(join.shelf) > 1 and not join.shared:
            self.summary.warnings.append("no site is in more than one table; do they name their contigs alike?")
        if join.conflicts:
            self.summary.warnings.append(f"{join.conflicts:,} rows differ from another table's in strand or context")

    def features(self, path: str) -> Features:
        features = read_annotation(path, self.options.feature_type, self.runtime)
        types = f" ({', '.join(features.types)})" if features.types else ""
        self.summary.lines.append(f"read {features.count:,} features{types} from {features.label}")
        if self.options.feature_type and not features.types:
            self.summary.warnings.append(f"{features.label}: a BED has no feature types, so all its lines count")
        return features

    def close_features(self, features: Features) -> None:
        if unplaced := features.count_unplaced():
            self.summary.warnings.append(
                f"{features.label}: {unplaced:,} of {features.count:,} features are on contigs that the table lacks"
            )

    def profiles(self) -> list[Profile]:
        paths = self.options.annotation
        names = distinct_names(paths, lambda path: os.path.splitext(os.path.basename(path).removesuffix(".gz"))[0])
        return [
            Profile(name, self.features(path), self.options.flank, self.options.bins)
            for name, path in zip(names, paths, strict=True)
        ]

    def close_profiles(self, profiles: list[Profile]) -> Table:
        for profile in profiles:
            self.close_features(profile.features)
        return stack(profile.table() for profile in profiles)


def read_model(path: str) -> Table:
    from methstream.impute.saved import load_model
    from methstream.stats.fitted import model_table

    return model_table(load_model("/dev/stdin" if path == "-" else path))


def label_of(path: str) -> str:
    return "stdin" if path == "-" else path


def distinct_names(paths: list[str], shorten: Callable[[str], str]) -> list[str]:
    """The short names if they differ, else the paths, else the paths with numbers."""
    choices = (list(map(shorten, paths)), paths, [f"{path}.{number}" for number, path in enumerate(paths, 1)])
    return next(names for choice in choices if len(set(names := list(map(as_field, choice)))) == len(paths))
