"""What a user may choose about rescue."""

from dataclasses import dataclass

from methstream.aligners.libraries import LIBRARIES
from methstream.errors import UsageError

METHODS = ("bayes", "bam-abs")
DEFAULT_MIN_POSTERIOR = 0.9


@dataclass(frozen=True)
class RescueOptions:
    method: str = "bayes"
    min_posterior: float | None = None  # None is 0.9; for bam-abs, where the cutoff decides, it is 0
    # For bam-abs
    cutoff: float = 0.2
    prior: bool = True
    snp_rate: float = 0.001
    cg_level: float = 0.85
    ch_level: float = 0.02
    # For reads that Bismark set aside
    ambiguous: tuple[str, ...] = ()
    bismark_genome: str | None = None
    library: str | None = None  # None takes it from Bismark's @PG line

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"--method must be one of {', '.join(METHODS)}")
        if self.library not in (None, *LIBRARIES):
            raise UsageError(f"--library must be one of {', '.join(LIBRARIES)}")
        if not all(0 <= share <= 1 for share in (self.min_posterior or 0, self.snp_rate, self.cg_level, self.ch_level)):
            raise UsageError("--min-posterior, --snp-rate, --cg-level and --ch-level must be from 0 to 1")
        if len(self.ambiguous) > 2 or any(str(path).endswith((".bam", ".sam", ".cram")) for path in self.ambiguous):
            raise UsageError("--ambiguous takes one FASTQ, or two for pairs; put the BAM before the option")
        if bool(self.ambiguous) != bool(self.bismark_genome):
            raise UsageError("--ambiguous and --bismark-genome need each other")
        if self.library and not self.ambiguous:
            raise UsageError("--library is for --ambiguous; the records of a BAM say which strand they are on")

    @property
    def posterior_needed(self) -> float:
        if self.min_posterior is not None:
            return self.min_posterior
        return 0 if self.method == "bam-abs" else DEFAULT_MIN_POSTERIOR
