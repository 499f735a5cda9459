"""The analyses of several samples as mstats offers them, and their options. Nothing here imports numpy."""

from dataclasses import dataclass

from methstream.cohort.dmr.options import DmrOptions
from methstream.contexts import CLASS_NAMES
from methstream.options import SAMPLE_OPERANDS, Analysis, Options, feature_type_option, name_list, option
from methstream.tables.endings import INDEX_HELP
from methstream.tables.formats import COUNT_FORMATS

SURE_STATUS = 0.9
MAX_PCA_SAMPLES = 500  # memory holds some twenty tables of samples by samples


@dataclass(frozen=True)
class MergeOptions(Options):
    output_format: str | None = option(
        None, f"{', '.join(COUNT_FORMATS)} [by the ending of -o, else cx]", "FORMAT", choices=COUNT_FORMATS, short="-O"
    )
    write_index: bool = option(False, INDEX_HELP)


@dataclass(frozen=True)
class MatrixOptions(Options):
    value: str = option(
        "level",
        "level (recalibrated, in a methylome), status (U, I or M) or counts (two columns a sample)",
        "VALUE",
        choices=("level", "status", "counts"),
    )
    names: tuple[str, ...] = option(
        (), "the samples' names, joined by commas [from the file names]", "NAMES", parse=name_list, adds_up=False
    )
    context: str | None = option(None, "keep one context [all]", choices=CLASS_NAMES, once=True)
    min_depth: int = option(0, "with fewer reads, level and status are NA", "N", least=0, most=1e9)
    min_posterior: float | None = option(
        None,
        f"likewise for less sure calls [{SURE_STATUS} for a status, 0 for a methylome's level]",
        "P",
        parse=float,
        least=0,
        most=1,
    )
    min_level: float = option(0.5, "the level at which counts are called methylated", "L", least=0, most=1)
    min_samples: int = option(0, "leave out rows with a call in fewer samples", "N", least=0, most=1e9)
    spectrum: str | None = option(None, "write the methylation site frequency spectrum to FILE", "FILE")
    size: int | None = option(None, "a row for each window of N bases [each site]", "N", parse=int, least=1, most=1e12)
    annotation: str | None = option(None, "a row for each feature of a BED, GFF3 or GTF [each site]", "FILE", once=True)
    feature_type: tuple[str, ...] = feature_type_option()


@dataclass(frozen=True)
class PcaOptions(Options):
    context: str = option("CG", "the context whose levels are compared", choices=CLASS_NAMES, once=True)
    components: int = option(5, "the most components in the table", "N", least=1, most=MAX_PCA_SAMPLES)
    correlations: str | None = option(None, "write the correlation of each two samples to FILE", "FILE")
    distances: str | None = option(None, "write their root mean square differences in level to FILE", "FILE")
    tree: str | None = option(None, "write the tree to FILE, in Newick format", "FILE")


ANALYSES = {
    "pca": Analysis(
        "methstream.cohort.pca.table:pca",
        PcaOptions,
        f"""
        Show how samples relate: principal components, correlations and a tree.
        Compares each two samples by their own reads, at the sites that both cover, and takes off the
        noise of sampling and failed conversion. Writes a row for each of up to {MAX_PCA_SAMPLES} samples.
        """,
        """
        mstats pca --plot pca.png lines/*.CX.gz > pca.tsv
        mstats pca --samples sheet.tsv --context CHG --correlations r.tsv --tree samples.nwk
        """,
        drawn="the components, the tree and the correlations",
        operands=SAMPLE_OPERANDS,
    ),
    "dmr": Analysis(
        "methstream.cohort.dmr.table:dmr",
        DmrOptions,
        """
        Find differentially methylated regions.
        Compares the counts of two groups in each context, and allows for the variation between
        replicates, each library's conversion and the search itself. The difference is b less a.
        Starts count from 0, as in BED.
        """,
        """
        mstats dmr -a wt1.CX.gz wt2.CX.gz -b mut1.CX.gz mut2.CX.gz --plot dmr.png -o dmr.tsv
        mstats dmr --samples sheet.tsv --groups control,heat,cold --nearest genes.gff3 -o dmr.bed
        mstats dmr --samples sheet.tsv --annotation TEs.bed --all > TEs.tsv
        """,
        drawn="the regions' counts and sizes, and a heat map,",
        operands="-a A1 A2 ... -b B1 B2 ...",
        streams=True,
    ),
    "compare": Analysis(
        "methstream.cohort.compare:compare",
        None,
        """
        Score one methylome against another.
        Gives precision, recall and F1 of B's calls with A as the truth, by state and context, and the
        correlation of levels by site and by 100 bp window, over the sites that both have. A count
        table is first called as hmmimpute would.
        """,
        "mstats compare deep.tsv.gz shallow.tsv.gz",
        drawn="the scores",
        operands="A B",
    ),
    "merge": Analysis(
        "methstream.cohort.merge:merge",
        MergeOptions,
        """
        Add up the counts of replicates.
        Writes a count table with every site that any table has. The tables may differ in format, in
        their rows and in the order of their contigs.
        """,
        "mstats merge rep1.CX.gz rep2.CX.gz | hmmimpute -o both.tsv.gz",
        drawn="the depths of the sum",
        operands="A B ...",
        streams=True,
    ),
    "matrix": Analysis(
        "methstream.cohort.matrix:matrix",
        MatrixOptions,
        """
        Tabulate sites, windows or features by samples, and give the frequency spectrum.
        Writes a row for each site that any table has and a column for each table. The spectrum gives the
        sites by the number of samples in which they are methylated. It is estimated from each sample's
        own reads, and allows for thin coverage.
        """,
        """
        mstats matrix --context CG --spectrum spectrum.tsv -o levels.tsv.gz lines/*.tsv.gz
        mstats matrix --value status --min-posterior 0.99 --names parent,child p.tsv.gz c.tsv.gz
        mstats matrix --annotation genes.gff3 --context CG --samples sheet.tsv > genes.tsv
        """,
        drawn="the spectrum",
        operands="A B ...",
        streams=True,
    ),
}
