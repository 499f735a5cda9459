"""The features of an annotation file, stored for the analyses."""

from collections.abc import Iterator, Sequence
from functools import partial

from methstream.contexts import MINUS, NO_STRAND, PLUS
from methstream.errors import DataError
from methstream.io.intervals import Interval, read_intervals
from methstream.runtime import Runtime
from methstream.tables.features import Features

_STRANDS = {"+": PLUS, "-": MINUS, ".": NO_STRAND, "*": NO_STRAND, "?": NO_STRAND, "": NO_STRAND}
HOW_TO_CHOOSE = "give --feature-type all, or some of"


def read_annotation(path: str, feature_types: Sequence[str], runtime: Runtime) -> Features:
    """`feature_types` picks lines of a GFF or GTF. With none, it gives its genes, or else its only type."""
    store = partial(store_features, feature_types=feature_types, runtime=runtime)
    return read_intervals(path, feature_types, runtime, store, HOW_TO_CHOOSE)


def store_features(
    intervals: Iterator[Interval], label: str, feature_types: Sequence[str], runtime: Runtime
) -> Features:
    features = Features(label, runtime)
    for interval in intervals:
        features.add(interval.contig, interval.start, interval.end, strand_of(interval), interval.name)
    features.finish(types_read(interval, feature_types))
    return features


def strand_of(interval: Interval) -> int:
    if interval.strand not in _STRANDS:
        column = 7 if interval.type else interval.fields.index(interval.strand, 3) + 1
        found = f"column {column} holds {interval.strand[:40]!r}"
        raise DataError(f"{interval.where}: {found}, where the strand (+, - or .) belongs")
    return _STRANDS[interval.strand]


def types_read(interval: Interval, feature_types: Sequence[str]) -> list[str]:
    """Those of a file that gave this interval. A BED has none."""
    return sorted(set(feature_types or [interval.type])) if interval.type else []
