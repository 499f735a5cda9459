"""The analyses of each sample by itself as mstats offers them, and their options. Nothing here imports numpy."""

import os
from dataclasses import dataclass
from typing import Any

from methstream.contexts import CLASS_NAMES
from methstream.errors import UsageError
from methstream.impute.options import DEFAULT_METHOD, METHODS
from methstream.options import SAMPLE_OPERANDS, Analysis, Options, context_list, feature_type_option, name_list, option
from methstream.tables.endings import INDEX_HELP
from methstream.tables.formats import OUTPUT_FORMATS, SEGMENT_FORMATS
from methstream.tables.track_options import TrackOptions

CONVERT_FORMATS = (*OUTPUT_FORMATS, *SEGMENT_FORMATS)
GENE_CLASSES = ("unmethylated", "intermediate", "gbM", "teM", "undetermined")
_CLASSES, _MIN_SITES = "gene classes", 10
MAX_LOCUS_BASES, MAX_LOCUS_SAMPLES = 10_000_000, 48  # with more, neither features nor samples can be told apart
_ANNOTATION_HELP = "features as BED, GFF3 or GTF, plain or compressed, in any order"
_FilePath = str | os.PathLike[str]


def _fractions(text: str) -> list[float]:
    return [float(part) for part in name_list(text)]


_fractions.__name__ = "list of numbers"  # as argparse names it in an error


def _fractions_option(*default: float) -> Any:
    return option(default, "shares of reads to keep", "LIST", parse=_fractions, least=0.001, most=1, adds_up=False)


@dataclass(frozen=True, kw_only=True)
class _ConversionOptions(Options):
    conversion_rate: float | None = option(
        None,
        "the sample's conversion rate, such as 0.995: adds the level corrected for it [not known]",
        "RATE",
        parse=float,
        least=0.5,
        most=1,
    )


@dataclass(frozen=True, kw_only=True)
class _DeepContigOptions(_ConversionOptions):
    keep_deep_contigs: bool = option(
        False,
        "also count unmethylated contigs of up to 1 Mb that have over a hundredth of the reads, evenly and at over "
        "10 times the usual depth, such as a chloroplast",
    )


@dataclass(frozen=True)
class GenomeOptions(_DeepContigOptions):
    control: tuple[str, ...] = option(
        (),
        "unmethylated contigs, joined by commas: they give the conversion rate and so the corrected level, "
        "and count towards nothing else",
        "CONTIGS",
        parse=name_list,
    )


@dataclass(frozen=True)
class SummaryOptions(GenomeOptions):
    json: bool = option(False, "write JSON, with an object for each context")


@dataclass(frozen=True)
class ConfidenceOptions(Options):
    max_error: float = option(
        0.01,
        "the expected share of wrong calls among those that the suggested threshold keeps",
        "SHARE",
        least=0,
        most=1,
    )


@dataclass(frozen=True)
class CorrelationOptions(Options):
    contexts: str = option("three", "the contexts", choices=("three", "six"))
    separate: bool = option(False, "pair each site with the next of its own context, not the next of any")


@dataclass(frozen=True)
class WindowOptions(_ConversionOptions):
    size: int = option(100_000, "bases in a window", "N", least=1, most=1e12)


@dataclass(frozen=True)
class _AnnotationOptions(_ConversionOptions):
    annotation: tuple[_FilePath, ...] = option((), _ANNOTATION_HELP, "FILE")
    feature_type: tuple[str, ...] = feature_type_option()


@dataclass(frozen=True)
class RegionOptions(_AnnotationOptions):
    by_gene: bool = option(
        False, "join each gene's features: those of --feature-type or else its CDS, or a BED's lines of one name"
    )
    classes: bool = option(
        False,
        "class each gene as unmethylated, gbM (gene-body methylated) or teM (transposon-like), by its CDS if given",
        group=_CLASSES,
    )
    min_sites: int = option(
        _MIN_SITES, "test a context that has this many sites of 3 or more reads", "N", least=1, most=1e9, group=_CLASSES
    )
    background: tuple[float, ...] = option(
        (),
        "the shares of methylated sites to test against [those of all the features, within limits]",
        "CG,CHG,CHH",
        parse=_fractions,
        least=0,
        most=1,
        adds_up=False,
        group=_CLASSES,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.background) not in (0, len(CLASS_NAMES)):
            raise UsageError("--background takes three shares, for CG, CHG and CHH, such as 0.2,0.03,0.03")
        if not self.classes and (self.background or self.min_sites != _MIN_SITES):
            raise UsageError("--background and --min-sites need --classes")


@dataclass(frozen=True)
class ProfileOptions(GenomeOptions, _AnnotationOptions):
    annotation: tuple[_FilePath, ...] = option((), f"{_ANNOTATION_HELP}; may be repeated", "FILE")
    flank: int = option(2000, "bases on either side", "BP", least=0, most=1e9)
    bins: int = option(20, "bins in the body and in each flank", "N", least=1, most=1000)
    by_coverage: bool = option(
        False, "also draw the sites with 0, with 1 or 2 and with more reads; a methylome's at their recalibrated level"
    )


@dataclass(frozen=True)
class LocusOptions(Options):
    annotation: tuple[_FilePath, ...] = option((), f"{_ANNOTATION_HELP}; may be repeated", "FILE")
    feature_type: tuple[str, ...] = feature_type_option()
    dmrs: tuple[_FilePath, ...] = option((), "the TSV or BED of mstats dmr; may be repeated", "FILE")
    size: int | None = option(
        None, "bases in a bin [each site of a short region, else up to 500 bins]", "N", parse=int, least=1, most=1e7
    )


@dataclass(frozen=True)
class SaturationOptions(Options):
    method: str = option(
        DEFAULT_METHOD, "the HMM to test", choices=[name for name in METHODS if METHODS[name].can_be_saved]
    )
    fractions: tuple[float, ...] = _fractions_option(0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
    seed: int = option(1, "seed of the thinning", "N", least=0)


@dataclass(frozen=True)
class ReportOptions(SaturationOptions, ConfidenceOptions, ProfileOptions):
    fractions: tuple[float, ...] = _fractions_option(0.9, 0.7, 0.5, 0.3, 0.1)
    model: str | None = option(None, "also show this model, from hmmimpute --save-model", "FILE")
    include: tuple[_FilePath, ...] = option(
        (),
        "also show the --report of bamrescue or cgcount, or those in a folder, by their sample names; may be "
        "repeated. A sheet may list them in the columns bamrescue_report and cgcount_report",
        "JSON",
    )
    no_saturation: bool = option(False, "leave out the saturation analysis")
    sample: str = "sample"  # for the title; the command has --sample among its common options


@dataclass(frozen=True)
class ConvertOptions(TrackOptions):
    output_format: str | None = option(
        None, f"{', '.join(CONVERT_FORMATS)} [by the ending of -o]", "FORMAT", choices=CONVERT_FORMATS, short="-O"
    )
    contexts: tuple[str, ...] = option(
        (),
        "any of CG, CHG and CHH, joined by commas [all; CG for bedgraph and bigwig, which hold one]",
        "LIST",
        flag="--context",
        parse=context_list,
        choices=CLASS_NAMES,
    )
    write_index: bool = option(False, INDEX_HELP)
    merge_cg: bool = option(False, "add up the two strands of each CG, in one row at its C; calls are dropped")


ANALYSES = {
    "summary": Analysis(
        "methstream.stats.totals:summarize",
        SummaryOptions,
        """
        Summarise a table by context: sites, depth, the shares with no reads, with 1 or 2 and with
        more, and the weighted level. For a methylome, also the share methylated, the recalibrated
        level, and the share of calls with a posterior of 0.9 or more in each coverage class.
        """,
        """
        cgcount --multireads -T ref.fa aln.bam | hmmimpute | tee methylome.tsv | mstats
        mstats summary --control chrC,lambda --json counts.CX.gz
        mstats summary --plot summary.png wt.CX.gz met1.CX.gz
        """,
        drawn="the coverage classes and levels",
        operands=SAMPLE_OPERANDS,
    ),
    "coverage": Analysis(
        "methstream.tables.depths:coverage",
        None,
        "Count the sites at each read depth, by context.",
        "mstats coverage --plot depth.png counts.CX.gz",
        drawn="the depths",
        operands=SAMPLE_OPERANDS,
    ),
    "confidence": Analysis(
        "methstream.stats.confidence:confidence",
        ConfidenceOptions,
        """
        Show how sure the calls are, and suggest a threshold for each context.
        Gives the distribution of posteriorMax by coverage class, and its mean at sites with no reads
        by distance to the nearest covered site. A count table is first called as hmmimpute would.
        """,
        "mstats confidence --plot confidence.png methylome.tsv.gz",
        drawn="both distributions",
    ),
    "correlation": Analysis(
        "methstream.stats.fitted:correlation",
        CorrelationOptions,
        """
        Show how the correlation of neighbouring sites decays.
        Gives it for each pair of contexts and each distance, with the curve that hmmimpute fits.
        """,
        "mstats correlation --plot decay.png counts.CX.gz",
        drawn="the correlations and their curves",
    ),
    "profile": Analysis(
        "methstream.stats.profile:profile",
        ProfileOptions,
        """
        Give the levels along features and their flanks.
        Each feature is read from its 5' end and scaled to one length. Rows are by context, coverage
        class and bin.
        """,
        """
        mstats profile --annotation genes.gff3 --annotation TEs.bed --plot profile.png methylome.tsv.gz
        mstats profile --annotation genes.gtf.gz --feature-type exon --flank 200 counts.CX.gz
        """,
        drawn="the profiles",
        operands=SAMPLE_OPERANDS,
    ),
    "windows": Analysis(
        "methstream.stats.windows:windows",
        WindowOptions,
        """
        Sum the counts in windows of one size.
        Writes a row for each window and context that has sites. Starts count from 0, as in BED.
        """,
        """
        mstats windows --size 100 -o windows.tsv.gz methylome.tsv.gz
        mstats windows --samples sheet.tsv --plot genome.pdf > windows.tsv
        """,
        drawn="the levels along the genome",
        operands=SAMPLE_OPERANDS,
        streams=True,
    ),
    "regions": Analysis(
        "methstream.stats.regions:regions",
        RegionOptions,
        """
        Sum the counts over each feature of an annotation.
        Writes a row for each feature and context, in the annotation's order. Features may overlap.
        Sites of both strands count. Starts count from 0, as in BED.
        """,
        """
        mstats regions --annotation genes.gff3 methylome.tsv.gz > genes.tsv
        mstats regions --annotation genes.gff3 --classes --plot classes.png wt.CX.gz met1.CX.gz
        """,
        drawn="the distribution of the features' levels or classes",
        operands=SAMPLE_OPERANDS,
        streams=True,
    ),
    "locus": Analysis(
        "methstream.stats.locus.table:locus",
        LocusOptions,
        f"""
        Show samples at one locus, as a genome browser does.
        Draws each context, the depth, features and DMRs, with imputed sites set apart, and writes the
        table behind the picture. It needs --region, and takes up to {MAX_LOCUS_BASES:,} bases
        and {MAX_LOCUS_SAMPLES} samples.
        """,
        """
        mstats locus --region Chr3:510000-530000 --plot locus.png wt.tsv.gz met1.tsv.gz > locus.tsv
        mstats locus --region 5:2.1M-2.2M --samples sheet.tsv --annotation genes.gff3 --dmrs dmr.tsv --plot locus.pdf
        """,
        drawn="the locus",
        operands=SAMPLE_OPERANDS,
    ),
    "saturation": Analysis(
        "methstream.stats.saturation:saturation",
        SaturationOptions,
        """
        Find out whether the library was sequenced deeply enough.
        Thins the reads, calls the sites again with the HMM and with the binomial test, and scores each
        against its own calls on the full data.
        """,
        "cgcount -T ref.fa aln.bam | mstats saturation --plot saturation.png",
        drawn="F1, the missing share and the levels against depth",
    ),
    "model": Analysis(
        "methstream.stats.fitted:model",
        None,
        """
        Show a saved model: its convergence, emissions and transitions.
        The emissions stand beside the reads that the model was fitted to.
        """,
        """
        hmmimpute --save-model model.json -o methylome.tsv.gz counts.CX.gz
        mstats model --plot model.png model.json
        """,
        drawn="all three",
        operands="[FILE.json]",
    ),
    "report": Analysis(
        "methstream.stats.report:report",
        ReportOptions,
        """
        Write one HTML page with the tables and plots of one sample or several.
        It opens with the numbers that decide whether a library is good. Reads each table once. The page
        needs no other file and no network. Its saturation analysis runs on stretches of the genome.
        """,
        """
        mstats report --annotation genes.gff3 --control chrC -o report.html methylome.tsv.gz
        cgcount --multireads -T ref.fa aln.bam | hmmimpute | mstats report --sample leaf > leaf.html
        mstats report --samples sheet.tsv --include results/reports -o report.html
        """,
        drawn=None,
        operands=SAMPLE_OPERANDS,
    ),
    "convert": Analysis(
        "methstream.stats.convert:convert",
        ConvertOptions,
        """
        Write a table in another format, without calling it again.
        Any table gives the formats of counts, and tracks. A methylome also gives the formats of calls,
        and segments of one status; its tracks hold the recalibrated level.
        """,
        """
        mstats convert --context CHG -o leaf.CHG.bw methylome.tsv.gz
        mstats convert --max-distance 100 --min-posterior 0.9 -o leaf.CG.bw methylome.tsv.gz
        mstats convert -O methylkit --context CG -T ref.fa leaf.cov.gz > leaf.txt
        """,
        drawn=None,
        streams=True,
    ),
}
