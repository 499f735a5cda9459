"""What to count, and which rows to give."""

import os
from dataclasses import dataclass
from typing import Any

from methstream.aligners.libraries import LIBRARIES
from methstream.aligners.table import UNIQUE_MAPQ
from methstream.contexts import CLASS_NAMES
from methstream.errors import UsageError
from methstream.options import Options, context_list, option

READS, ROWS, BIAS = "reads", "rows", "bias along the reads"  # the headings of --help
_COUNT: dict[str, Any] = {"metavar": "N", "least": 0, "most": 10**9}  # more than any read length or depth
_QUALITY: dict[str, Any] = {"metavar": "N", "least": 0, "most": 255}
_SHARE: dict[str, Any] = {"metavar": "SHARE", "least": 0, "most": 1}


def _keep(records: str) -> Any:
    return option(False, f"count {records}", group=READS)


def _trim(end: int, reads: str) -> Any:
    return option(0, f"ignore N bases at the {end}' end of {reads}, as sequenced", group=BIAS, **_COUNT)


@dataclass(frozen=True)
class CountOptions(Options):
    """Each field is the cgcount option of the same name."""

    min_mapq: int | None = option(
        None,
        f"drop reads of lower mapping quality [{UNIQUE_MAPQ}; 0 for Bismark's reads and rescued reads]",
        group=READS,
        parse=int,
        **_QUALITY,
    )
    min_base_quality: int = option(5, "drop bases of lower quality", group=READS, **_QUALITY)  # as in MethylDackel
    keep_unmapped: bool = _keep("reads flagged unmapped (0x4) that still have a place and a CIGAR")
    keep_secondary: bool = _keep("secondary records (flag 0x100)")
    keep_supplementary: bool = _keep("supplementary records (flag 0x800)")
    keep_duplicates: bool = _keep("duplicates (flag 0x400), as RRBS and amplicons need")
    keep_qc_fail: bool = _keep("reads that failed quality checks (flag 0x200)")
    keep_improper: bool = _keep("paired reads that are not in a proper pair (no flag 0x2)")
    keep_multimapped: bool = _keep("reads whose NH tag is above 1")
    no_rescued: bool = option(False, "drop the reads that bamrescue placed", group=READS)
    min_conversion: float = option(
        0.0,
        "drop a read with 3 or more unconverted CHH, if less than SHARE of its CHH are converted [0: off]",
        group=READS,
        **_SHARE,
    )
    library: str | None = option(
        None,
        "directional, pbat or non-directional: gives the strand of reads with no strand tag [directional]",
        "KIND",
        group=READS,
        choices=LIBRARIES,
    )
    trim_r1_5prime: int = _trim(5, "read 1 and single reads")
    trim_r1_3prime: int = _trim(3, "read 1 and single reads")
    trim_r2_5prime: int = _trim(5, "read 2")
    trim_r2_3prime: int = _trim(3, "read 2")
    contexts: tuple[str, ...] = option(
        CLASS_NAMES,
        "any of CG, CHG and CHH, joined by commas [all; CG for bedgraph and bigwig, which hold one]",
        "LIST",
        group=ROWS,
        flag="--context",
        parse=context_list,
        choices=CLASS_NAMES,
    )
    regions: tuple[str, ...] = option(
        (),
        "only sites in CONTIG or CONTIG:START-END (1-based); may be repeated [the whole genome]",
        "REGION",
        group=ROWS,
        flag="--region",
    )
    bed: str | os.PathLike[str] | None = option(  # noqa: RUF009 (it returns a field)
        None, "only sites in the regions of a BED file, or in a --region", "FILE", group=ROWS, once=True
    )
    min_depth: int = option(0, "only sites with N reads or more", group=ROWS, **_COUNT)
    merge_cg: bool = option(False, "add up the two strands of each CG, in one row at its C", group=ROWS)
    max_variant_share: float = option(
        1.0,
        "clear the counts of a site where more than SHARE of the other strand's reads show a C>T variant [1: off]",
        group=ROWS,
        **_SHARE,
    )
    # With fewer reads, one sequencing error is over a quarter of them.
    min_opposite_depth: int = option(
        4, "reads of the other strand that it takes to call a variant", group=ROWS, **_COUNT
    )
    keep_unconverted: bool = _keep("molecules that plainly escaped conversion, and adapters")
    multireads: bool = option(
        False, "count the reads that stay ambiguous too, in three more columns for hmmimpute (-O cx only)", group=READS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.contexts:
            raise UsageError(f"the contexts must be among {', '.join(CLASS_NAMES)}, not {self.contexts!r}")
