"""What a user may choose about rescue."""

from dataclasses import dataclass

from methstream.aligners.libraries import LIBRARIES
from methstream.errors import UsageError
from methstream.options import Options, option

BAM_ABS_GROUP = "with --method bam-abs"
BISMARK_GROUP = "reads that Bismark set aside"
DEFAULT_MIN_POSTERIOR = 0.9  # the same as MAPQ 10, the usual threshold for counting a read


@dataclass(frozen=True)
class RescueOptions(Options):
    method: str = option(
        "bayes",
        "bayes learns the sample's methylation; bam-abs is the method of Tran et al. 2016",
        choices=("bayes", "bam-abs"),
    )
    min_posterior: float | None = option(
        None,
        "place a read if its best place is this likely; 0 places all that have candidates "
        f"[{DEFAULT_MIN_POSTERIOR}; 0 for bam-abs]",
        "P",
        parse=float,
        least=0,
        most=1,
    )
    check_near_ties: bool = option(
        True,
        "keep bwa's MAPQ for a pair that it placed by a base or two, even if the sample speaks against those bases",
        flag="--trust-mapq",
    )
    cutoff: float = option(
        0.2, "place a read if its best log10 score leads the second by S", "S", group=BAM_ABS_GROUP, least=0
    )
    prior: bool = option(True, "take all bases as equally likely", flag="--no-prior", group=BAM_ABS_GROUP)
    snp_rate: float = option(0.001, "chance that a base is mutated", "P", group=BAM_ABS_GROUP, least=0, most=1)
    cg_level: float = option(0.85, "chance that a C before G is methylated", "P", group=BAM_ABS_GROUP, least=0, most=1)
    ch_level: float = option(0.02, "chance that any other C is methylated", "P", group=BAM_ABS_GROUP, least=0, most=1)
    ambiguous: tuple[str, ...] = option(
        (),
        "the file that bismark --ambiguous wrote, or both files for pairs; needs bowtie2 on PATH",
        "FASTQ",
        nargs="+",
        group=BISMARK_GROUP,
    )
    bismark_genome: str | None = option(None, "the genome folder that Bismark aligned to", "DIR", group=BISMARK_GROUP)
    library: str | None = option(
        None,
        "directional, pbat or non-directional: gives the strand of reads with no strand tag, and the strands to search "
        "for --ambiguous [directional, or as Bismark was run]",
        "KIND",
        choices=LIBRARIES,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.ambiguous) > 2 or any(str(path).endswith((".bam", ".sam", ".cram")) for path in self.ambiguous):
            raise UsageError("--ambiguous takes one FASTQ, or two for pairs; put the BAM before the option")
        if bool(self.ambiguous) != bool(self.bismark_genome):
            raise UsageError("--ambiguous and --bismark-genome need each other")
