"""Every table format, as data for the one parser and the one writer in c/tables. It is light enough for --help.

Columns are named as in c/tables/columns.h, in lower case, and joined by spaces.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from methstream.contexts import NO_STRAND, PLUS

UNKNOWN_CONTEXT = "CNN"
ROUGH_LEVELS = {"rough_fraction": 1, "rough_percent": 100}  # levels that are near M / N, with their scales
MULTIREAD_FIELDS = "multi_methylated multi_unmethylated multi_chance"


@dataclass(frozen=True)
class TableLayout:
    """One arrangement of columns in which a format is read."""

    columns: str  # `-` is a column that is not read, and ROUGH_LEVELS are read only in the first rows
    header: str = ""  # names by which a header gives the columns in any order; one that ends in `?` may be missing
    needs_header: bool = False
    spare_columns: tuple[int, ...] = (0,)  # how many unread columns may follow
    ragged: bool = False  # their number may differ from row to row
    pattern: tuple[str, str] | None = None  # columns and a regex for them, where types do not tell layouts apart
    zero_based: bool = False
    zero_based_format: str = ""  # the format to suggest for a position of 0
    widths: tuple[int, int] = (1, 1)  # the least and the most by which the end exceeds the position
    upstream: int = 0  # the bases that come before the cytosine in the `bases` column
    strand: int = NO_STRAND  # where no column gives it
    context: str = UNKNOWN_CONTEXT  # likewise
    merged: bool = False  # a row sums both strands
    sites_from_reads: bool = False  # so read errors and variants give rows where the reference has no such site
    repeats_sites: bool = False  # a position may have a row for each strand and motif
    needs_evidence: bool = False  # never taken on the look of its rows alone
    name: str = field(default="", compare=False)  # of its format; LAYOUTS fills it in

    @property
    def fields(self) -> list[str]:
        return self.columns.split()

    @property
    def may_hold_bins(self) -> bool:
        return "strand" in self.fields and "end" not in self.fields

    @property
    def has_multireads(self) -> bool:
        return MULTIREAD_FIELDS in self.columns


class OutputFormat(NamedTuple):
    """How a format is written."""

    columns: str  # `=TEXT` is constant; with tabs it fills several columns in one step
    header: str = ""
    holds: Literal["counts", "methylome", "track"] = "counts"  # a track has only levels, and so one context
    keeps_uncovered: bool = False
    zero_based: bool = False
    strands: str = "+-*"  # the letters for plus, minus and unknown
    needs_strands: bool = False  # it has no way to say that one is unknown
    merged_on_plus: bool = True  # a row that sums both strands takes the strand of its C
    holds_bins: bool = False  # so that they are read back as bins
    binary: bool = False
    keeps_multireads: bool = False  # in three more columns, if the sites have them


class TableFormat(NamedTuple):
    layouts: Sequence[TableLayout] = ()
    output: OutputFormat | None = None
    title: str = ""  # a regex for a line above the rows that proves the format; its group `context` gives theirs


_CX = TableLayout(
    "contig position strand methylated unmethylated context bases", spare_columns=(0, 1, 2, 3), ragged=True
)
_MULTIREAD_CX = TableLayout(
    f"{_CX.columns} {MULTIREAD_FIELDS}", pattern=(MULTIREAD_FIELDS, r"\d+ \d+ [01]([.,]\d\d?)?")
)
_CGMAP = "contig base position context dinucleotide fraction methylated total"
_ATCGMAP = (
    "contig base position context dinucleotide - unmethylated methylated - - "
    "minus_unmethylated - - minus_methylated - fraction"
)
_ALLC = TableLayout(
    "contig position strand bases methylated total",
    "chrom pos strand mc_class methylated_bases total_bases",
    spare_columns=(0, 1, 3),
    pattern=("bases", "(?!CpG|CXG|...x)[A-Z]+"),  # not the words of dnmtools
)
_METHRATIO = TableLayout(
    "contig position strand context rough_fraction - methylated total",
    "chr pos strand context ratio? eff_CT_count? C_count CT_count",
    spare_columns=(4,),
    pattern=("context", ".{2,3}"),
)
_METHRATIO_FIVE_BASES = replace(
    _METHRATIO,
    columns="contig position strand forward_bases rough_fraction - methylated total",
    pattern=("forward_bases", ".{5}"),
)
_COVERAGE = TableLayout("contig position end percent methylated unmethylated", widths=(0, 0))
_BEDGRAPH = replace(_COVERAGE, zero_based=True, widths=(1, 1))
_MERGED_CG = replace(_BEDGRAPH, widths=(2, 2), strand=PLUS, context="CGN", merged=True)
_BISCUIT = "contig position end fraction total"
_BISCUIT_CONTEXT = "contig position end base context - bases"
_CALLED = "contig position strand context methylated total"
_CALLED_HEADER = "seqnames start strand context counts.methylated counts.total"
_METHYLSTAR_HEADER = f"{_CALLED_HEADER} posteriorMax status rc.meth.lvl context.trinucleotide"
_METHIMPUTE = f"{_CALLED} posterior_max posterior_meth posterior_unmeth status level"
_METHIMPUTE_HEADER = f"{_CALLED_HEADER} posteriorMax? posteriorMeth? posteriorUnmeth? status? rc.meth.lvl?"
_BED = TableLayout("", zero_based=True, widths=(1, 2))
_MODKIT = replace(
    _BED,
    columns="contig position end modification - strand - - - total percent methylated - - - - - -",
    sites_from_reads=True,
    repeats_sites=True,
)
_MODBAM2BED_SCORE = r"\d[a-z]+ (0 \d+ (nan|0\.00)|1000 .*|([1-9]\d\d?) (?!\3 ).*)"
_PACBIO = replace(_MERGED_CG, widths=(1, 1), sites_from_reads=True)
_METHYLOME = OutputFormat("", holds="methylome", keeps_uncovered=True, merged_on_plus=False, holds_bins=True)
_TRACK = OutputFormat("contig position end level", holds="track", zero_based=True, holds_bins=True)

# Where two layouts read the same rows, the first is taken.
FORMATS = {
    "cx": TableFormat(
        [replace(layout, zero_based_format="cx-zero") for layout in (_CX, _MULTIREAD_CX)],
        OutputFormat(_CX.columns, keeps_uncovered=True, holds_bins=True, keeps_multireads=True),
    ),
    "cx-zero": TableFormat([replace(layout, zero_based=True, needs_evidence=True) for layout in (_CX, _MULTIREAD_CX)]),
    "cgmap": TableFormat([TableLayout(_CGMAP)], OutputFormat(_CGMAP, needs_strands=True)),
    "atcgmap": TableFormat([TableLayout(_ATCGMAP)]),
    # methylpy can start the context before the cytosine, as for NOMe-seq.
    "allc": TableFormat(
        [replace(_ALLC, upstream=bases) for bases in range(5)], OutputFormat(f"{_ALLC.columns} =1", needs_strands=True)
    ),
    "methratio": TableFormat([_METHRATIO, _METHRATIO_FIVE_BASES]),
    "coverage": TableFormat([_COVERAGE], OutputFormat(_COVERAGE.columns)),
    "coverage-merged": TableFormat([replace(_MERGED_CG, zero_based=False, widths=(1, 1))]),
    "coverage-zero": TableFormat([_BEDGRAPH, _MERGED_CG]),
    "methyldackel": TableFormat(
        [_BEDGRAPH, _MERGED_CG, replace(_MERGED_CG, widths=(3, 3), context="CHG")],
        title=r"track.*bedGraph.* (?P<context>CpG|CHG|CHH)( merged)? methylation levels",
    ),
    "methylkit": TableFormat(
        [
            # From getData()
            TableLayout(
                "contig position end strand total methylated unmethylated",
                "chr start end strand coverage numCs numTs",
                pattern=("strand", "[-+*.]"),
                widths=(0, 0),
            ),
            TableLayout("- contig position strand total percent -", "chrBase? chr base strand coverage freqC freqT?"),
        ],
        OutputFormat(
            "site_name contig position strand total percent percent_unmethylated",
            "chrBase chr base strand coverage freqC freqT",
            strands="FR*",
        ),
    ),
    "bedmethyl": TableFormat(
        [
            # modkit, modbam2bed with and without -e, and ENCODE with and without the context
            _MODKIT,
            replace(
                _BED,
                columns="contig position end modification - strand - - - - rough_percent unmethylated methylated",
                spare_columns=(1, 2, 3),
                pattern=("modification", r"\d\w+"),
            ),
            # Without -e, modbam2bed counts reads with no call too. Its score, unlike ENCODE's, is not the coverage.
            replace(
                _BED,
                columns="contig position end modification called_per_mille strand - - - total percent",
                pattern=("modification called_per_mille total percent", _MODBAM2BED_SCORE),
            ),
            replace(_BED, columns="contig position end - - strand - - - total percent context - -"),
            replace(_BED, columns="contig position end - - strand - - - total percent"),
        ],
        OutputFormat(
            "contig position end modification total strand position end =255,0,0 "
            "total percent methylated unmethylated =0\t0\t0\t0\t0",
            zero_based=True,
            strands="+-.",
            merged_on_plus=False,
        ),
    ),
    "dnmtools": TableFormat(
        [
            TableLayout(
                "contig position strand context fraction total",
                pattern=("context", "(CpG|CHH|CXG|CCG)x?"),
                zero_based=True,
            )
        ],
        title="^#DNMTOOLS",
    ),
    "biscuit": TableFormat(
        [
            TableLayout(_BISCUIT, zero_based=True),
            # From `biscuit mergecg`, which may add a column for the two strands.
            replace(_BED, columns=_BISCUIT, merged=True),
            replace(_BED, columns=f"{_BISCUIT} -", pattern=("-", "C:.*"), merged=True),
            replace(_BED, columns=f"{_COVERAGE.columns} -", pattern=("-", "C:.*"), merged=True),
            _BEDGRAPH,
            TableLayout(f"{_BISCUIT_CONTEXT} fraction total", zero_based=True, upstream=2),
            TableLayout(f"{_BISCUIT_CONTEXT} percent methylated unmethylated", zero_based=True, upstream=2),
        ]
    ),
    "pb-cpg-tools": TableFormat(
        [
            # The model's own score, in column 4, is not the ratio of the counts that it estimates.
            replace(
                _PACBIO,
                columns="contig position end - - total methylated unmethylated percent",
                pattern=("-", r"Total|hap\d"),
            ),
            replace(_PACBIO, columns="contig position end percent - total methylated unmethylated - -"),
        ]
    ),
    "gembs": TableFormat(
        [
            replace(
                _BED,
                columns="contig position end rough_fraction methylated unmethylated",
                header="Contig Pos0 Pos1 Meth? non_conv conv",
                sites_from_reads=True,  # it calls the sample's genotype, and lists the CGs that variants make
                needs_header=True,
            )
        ]
    ),
    "dss": TableFormat(
        [TableLayout("contig position total methylated", "chr pos N X", needs_header=True)],
        OutputFormat("contig position total methylated", "chr pos N X"),
    ),
    "methylstar": TableFormat(
        [TableLayout(f"{_CALLED} posterior_max status level bases", _METHYLSTAR_HEADER)],
        # AlphaBeta keeps sites at 0.99 or more, so this posterior is never rounded up.
        _METHYLOME._replace(
            columns=f"{_CALLED} posterior_max_cut status_letter level bases", header=_METHYLSTAR_HEADER
        ),
    ),
    "methimpute": TableFormat(
        [TableLayout(_METHIMPUTE, _METHIMPUTE_HEADER)],
        _METHYLOME._replace(columns=_METHIMPUTE, header=_METHIMPUTE_HEADER.replace("?", "")),
    ),
    "bedgraph": TableFormat(output=_TRACK),
    "bigwig": TableFormat(output=_TRACK._replace(binary=True)),
}

LAYOUTS = [replace(layout, name=name) for name, entry in FORMATS.items() for layout in entry.layouts]
INPUT_FORMATS = tuple(name for name, entry in FORMATS.items() if entry.layouts)
OUTPUT_FORMATS = {name: entry.output for name, entry in FORMATS.items() if entry.output}
COUNT_FORMATS = {name: output for name, output in OUTPUT_FORMATS.items() if output.holds == "counts"}
METHYLOME_FORMATS = {name: output for name, output in OUTPUT_FORMATS.items() if output.holds == "methylome"}
TRACK_FORMATS = {name: output for name, output in OUTPUT_FORMATS.items() if output.holds == "track"}
FULL_LISTINGS = ("cx", "cx-zero", "dnmtools", "methimpute", "methylstar")  # they have rows for sites with no reads
SEGMENT_FORMATS = ("segments", "segment-counts")  # their rows are runs of sites, which tables/segments.py writes
