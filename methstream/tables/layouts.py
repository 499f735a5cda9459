"""Every layout of table, as data for the one parser in c/tables/parse.c."""

from dataclasses import dataclass, replace

from methstream.contexts import NO_STRAND, PLUS

UNKNOWN_CONTEXT = "CNN"
# As trinucleotides, for a table that gives a class and no bases.
CLASS_CONTEXTS = {"cg": "CGN", "cpg": "CGN", "chg": "CHG", "chh": "CHH"}


@dataclass(frozen=True)
class Layout:
    name: str  # for --input-format
    # What each column holds: the end of a name in c/tables/parse.h, in lower case. `-` is a column that is not read.
    columns: str
    # Names by which a header gives these columns in any order. A name that ends in `?` may be missing.
    header: str = ""
    needs_header: bool = False
    spare_columns: tuple[int, ...] = (0,)  # how many unread columns may follow
    ragged: bool = False  # their number may differ from row to row
    mark: tuple[int, str] = (0, "")  # a column and a pattern for it, where types alone do not tell layouts apart
    zero_based: bool = False
    widths: tuple[int, int] = (1, 1)  # the least and the most by which the end exceeds the position
    upstream: int = 0  # the bases that come before the cytosine in the `bases` column
    strand: int = NO_STRAND  # where no column gives it
    context: str = UNKNOWN_CONTEXT  # likewise
    merged: bool = False  # a row sums both strands
    needs_evidence: bool = False  # never taken on the look of its rows alone

    @property
    def fields(self) -> list[str]:
        return self.columns.split()

    @property
    def gives_context(self) -> bool:
        return self.context != UNKNOWN_CONTEXT or not {"context", "bases", "forward_bases"}.isdisjoint(self.fields)


_CX = Layout(
    "cx", "contig position strand methylated unmethylated context bases", spare_columns=(0, 1, 2, 3), ragged=True
)
_ALLC = Layout(
    "allc",
    "contig position strand bases methylated total",
    "chrom pos strand mc_class methylated_bases total_bases",
    spare_columns=(0, 1, 3),
    mark=(3, "(?!CpG|CXG|...x)[A-Z]+"),
)
_METHRATIO = Layout(
    "methratio",
    "contig position strand context - - methylated total",
    "chr pos strand context ratio? eff_CT_count? C_count CT_count",
    spare_columns=(4,),
    mark=(3, ".{2,3}"),
)
_COVERAGE = Layout("coverage", "contig position end percent methylated unmethylated", widths=(0, 0))
_BEDGRAPH = replace(_COVERAGE, name="methyldackel", zero_based=True, widths=(1, 1))
_BED = "contig position end - - strand - - -"
_BISCUIT = Layout("biscuit", "contig position end fraction total", zero_based=True)
_BISCUIT_CONTEXT = "contig position end base context - bases"
_CALLED = "contig position strand context methylated total posterior_max"
_CALLED_HEADER = "seqnames start strand context counts.methylated counts.total"

# Where two read the same rows in the same way, the first names the table.
LAYOUTS = (
    _CX,
    replace(_CX, name="cx-zero", zero_based=True, needs_evidence=True),
    Layout("cgmap", "contig base position context dinucleotide fraction methylated total"),
    Layout(
        "atcgmap",
        "contig base position context dinucleotide - unmethylated methylated - - "
        "minus_unmethylated - - minus_methylated - -",
    ),
    _ALLC,
    _METHRATIO,
    replace(_METHRATIO, columns=_METHRATIO.columns.replace("context", "forward_bases"), mark=(3, ".{5}")),
    _COVERAGE,
    replace(_COVERAGE, name="coverage-merged", widths=(1, 1), strand=PLUS, context="CGN", merged=True),
    replace(_BEDGRAPH, name="coverage-zero"),
    replace(_BEDGRAPH, name="coverage-zero", widths=(2, 2), strand=PLUS, context="CGN", merged=True),
    _BEDGRAPH,
    replace(_BEDGRAPH, widths=(2, 2), strand=PLUS, context="CGN", merged=True),
    replace(_BEDGRAPH, widths=(3, 3), strand=PLUS, context="CHG", merged=True),
    Layout("methylkit", "- contig position strand total percent -", "chrBase? chr base strand coverage freqC freqT?"),
    # modkit, modbam2bed, ENCODE with and without the context
    Layout(
        "bedmethyl",
        "contig position end modification - strand - - - total percent methylated - - - - - -",
        zero_based=True,
        widths=(1, 2),
    ),
    Layout(
        "bedmethyl",
        "contig position end modification - strand - - - - - unmethylated methylated",
        spare_columns=(1, 2, 3),
        mark=(3, r"\d\w+"),
        zero_based=True,
        widths=(1, 2),
    ),
    Layout("bedmethyl", f"{_BED} total percent context - -", zero_based=True, widths=(1, 2)),
    Layout("bedmethyl", f"{_BED} total percent", zero_based=True, widths=(1, 2)),
    Layout(
        "dnmtools", "contig position strand context fraction total", mark=(3, "(CpG|CHH|CXG|CCG)x?"), zero_based=True
    ),
    _BISCUIT,
    # From `biscuit mergecg`, which adds a column for the two strands.
    replace(_BISCUIT, widths=(1, 2), spare_columns=(0, 1), mark=(5, "(C:.*)?"), merged=True),
    replace(_BEDGRAPH, name="biscuit"),
    replace(_BISCUIT, columns=f"{_BISCUIT_CONTEXT} fraction total", upstream=2),
    replace(_BISCUIT, columns=f"{_BISCUIT_CONTEXT} percent methylated unmethylated", upstream=2),
    Layout(
        "gembs",
        "contig position end methylated unmethylated",
        "Contig Pos0 Pos1 non_conv conv",
        needs_header=True,
        zero_based=True,
        widths=(1, 2),
    ),
    Layout("dss", "contig position total methylated", "chr pos N X", needs_header=True),
    Layout(
        "methylstar",
        f"{_CALLED} status level bases",
        f"{_CALLED_HEADER} posteriorMax status rc.meth.lvl context.trinucleotide",
    ),
    Layout(
        "methimpute",
        f"{_CALLED} posterior_meth posterior_unmeth status level",
        f"{_CALLED_HEADER} posteriorMax? posteriorMeth? posteriorUnmeth? status? rc.meth.lvl?",
    ),
)
