"""Which limit held for a read's list of places, in a file that may be merged from several runs."""

from collections.abc import Sequence
from typing import NamedTuple

from methstream.aligners.table import ALIGNERS, AlignerRun


class ReadLimit(NamedTuple):
    """For the reads that have a tag, with this value if one is given. With no tag it is for all reads."""

    tag: str
    value: str
    places: int  # of a single read; 0 for no limit
    pairs: int


def read_limits(runs: list[AlignerRun], read_groups: list[dict[str, str]]) -> list[ReadLimit]:
    """The first that a read matches holds. Where its run cannot be told, that is the lowest that it may have had."""
    listing = [run for run in runs if run.aligner.list_limits]
    limits = []
    if len({_lowest([run]) for run in listing}) > 1:
        by_identifier = {run.identifier: _lowest([run]) for run in listing}
        limits += [ReadLimit("PG", identifier, *limit) for identifier, limit in by_identifier.items()]
        for group in read_groups:
            if "ID" in group and group.get("PG") in by_identifier:
                limits.append(ReadLimit("RG", group["ID"], *by_identifier[group["PG"]]))
    for tag, aligner in {aligner.strand_tag: aligner for aligner in ALIGNERS if aligner.strand_tag}.items():
        own_runs = [run for run in listing if run.aligner.strand_tag == tag]
        limits.append(ReadLimit(tag, "", *_lowest(own_runs or [AlignerRun(aligner)])))
    return [*limits, ReadLimit("", "", *_lowest(listing))]


def _lowest(runs: Sequence[AlignerRun]) -> tuple[int, int]:
    places = [run.list_limit for run in runs]
    pairs = places + [run.aligner.pair_limit for run in runs]
    return min(filter(None, places), default=0), min(filter(None, pairs), default=0)
