"""The table formats that the filters write. This module is light enough for --help."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OutputFormat:
    header: str = ""  # column names, joined by spaces
    keeps_uncovered: bool = False
    # The 0-based columns that tabix reads. Where start and end differ, the start counts from 0.
    index_columns: tuple[int, int, int] = (0, 1, 1)


_CALLED = "seqnames start strand context counts.methylated counts.total posteriorMax"

COUNT_FORMATS = {
    "cx": OutputFormat(keeps_uncovered=True),
    "cgmap": OutputFormat(index_columns=(0, 2, 2)),
    "allc": OutputFormat(),
    "coverage": OutputFormat(),
    "methylkit": OutputFormat("chrBase chr base strand coverage freqC freqT", index_columns=(1, 2, 2)),
    "dss": OutputFormat("chr pos N X"),
    "bedmethyl": OutputFormat(index_columns=(0, 1, 2)),
}
METHYLOME_FORMATS = {
    "methimpute": OutputFormat(f"{_CALLED} posteriorMeth posteriorUnmeth status rc.meth.lvl", keeps_uncovered=True),
    "methylstar": OutputFormat(f"{_CALLED} status rc.meth.lvl context.trinucleotide", keeps_uncovered=True),
}
# A level for each site and nothing else, so a track holds one context.
TRACK_FORMATS = {"bedgraph": OutputFormat(index_columns=(0, 1, 2)), "bigwig": OutputFormat()}

OUTPUT_FORMATS = COUNT_FORMATS | METHYLOME_FORMATS | TRACK_FORMATS
