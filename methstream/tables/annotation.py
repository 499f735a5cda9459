"""The features of an annotation file, stored for the analyses."""

from collections.abc import Iterator, Sequence

from methstream.contexts import MINUS, NO_STRAND, PLUS
from methstream.errors import DataError
from methstream.io.intervals import Interval, read_intervals
from methstream.runtime import Runtime
from methstream.tables.features import Features

_STRANDS = {"+": PLUS, "-": MINUS, ".": NO_STRAND, "*": NO_STRAND, "?": NO_STRAND, "": NO_STRAND}


def read_annotation(path: str, feature_types: Sequence[str], runtime: Runtime) -> Features:
    """`feature_types` picks lines of a GFF or GTF. With none, it gives its genes, or else its only type."""

    def store(intervals: Iterator[Interval], label: str) -> Features:
        features = Features(label, runtime)
        for interval in intervals:
            if interval.strand not in _STRANDS:
                found = f"column {7 if interval.type else 6} holds {interval.strand[:40]!r}"
                raise DataError(f"{interval.where}: {found}, where the strand (+, - or .) belongs")
            strand = _STRANDS[interval.strand]
            features.add(interval.contig, interval.start, interval.end, strand, interval.name)
        is_gff = bool(interval.type)
        features.finish(sorted(set(feature_types or [interval.type])) if is_gff else [])
        return features

    return read_intervals(path, feature_types, runtime, store, "give --feature-type all, or some of")
