"""What a rescue saw and did."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from methstream.aligners.table import Aligner
from methstream.core import lib
from methstream.summary import Summary

# For each reason to leave a multiread: its code, its name in the JSON report and its words.
REASONS = (
    (lib.MS_LEFT_UNCERTAIN, "uncertain", "with no place far enough ahead"),
    (lib.MS_LEFT_NO_EVIDENCE, "no_evidence", "with no evidence for any place"),
    (lib.MS_LEFT_NO_LIST, "no_list", "with no list of places"),
    (lib.MS_LEFT_CUT_LIST, "cut_list", "with a list that may have been cut short, or a copy cut by a contig's end"),
    (lib.MS_LEFT_MATES_APART, "mates_apart", "with no place that suits both mates"),
    (lib.MS_LEFT_MATE_ABSENT, "mate_absent", "whose mate is not in the input"),
    (lib.MS_LEFT_CHIMERIC, "chimeric", "of chimeric fragments, or clipped improper pairs"),
    (lib.MS_LEFT_ADAPTER, "adapter", "that run on into the adapter; trim it before aligning"),
    (lib.MS_LEFT_FAILED_QC, "failed_qc", "that are flagged as failing QC"),
    (lib.MS_LEFT_NO_BASES, "no_bases", "whose bases are not in the input"),
    (lib.MS_LEFT_NAME_SHARED, "name_shared", "with the name of another read"),
    (lib.MS_LEFT_TOO_LARGE, "too_large", "too long or with too many pairings"),
    (lib.MS_LEFT_UNALIGNED, "unaligned", "that Bowtie 2 did not align again"),
    (lib.MS_LEFT_EARLIER, "earlier", "of Bismark's that an earlier run left"),
)


@dataclass
class RescueTally:
    """Each mate counts as a read. It is complete once the first records come out."""

    aligner: Aligner = field(default_factory=Aligner)
    reads: int = 0  # unmapped ones too
    unique_reads: int = 0
    unaligned_reads: int = 0
    lacks_unaligned: bool = False  # an aligner of the input leaves such reads out
    repeated_reads: int = 0  # of --ambiguous, which the input has already; they count nowhere else
    doubted: int = 0  # multireads that the aligner took for unique
    candidates: int = 0
    placed: int = 0
    moved: int = 0  # placed elsewhere than the aligner's primary record was
    left: dict[str, int] = field(default_factory=dict)  # by the names in REASONS

    @property
    def multireads(self) -> int:
        return self.placed + sum(self.left.values())

    @property
    def _has_all_reads(self) -> bool:
        """A real library has unaligned reads, so an input with none has been filtered."""
        return self.unaligned_reads > 0 and not self.lacks_unaligned

    def _figures(self) -> dict[str, int | float | str | None]:
        return {
            "reads": self.reads,
            "unique_reads": self.unique_reads,
            "multireads": self.multireads,
            "unaligned_reads": self.unaligned_reads,
            "repeated_reads": self.repeated_reads,
            "doubted": self.doubted,
            "candidates": self.candidates,
            "placed": self.placed,
            "moved": self.moved,
            "left": self.multireads - self.placed,
            **{f"left_{name}": count for name, count in self.left.items()},
            "mapping_efficiency_before": self._share(self.unique_reads),
            "mapping_efficiency_after": self._share(self.unique_reads + self.placed),
            "mapping_efficiency_gain": self._share(self.placed),
        }

    def summary(self) -> Summary:
        lines = [f"{self.reads:,} reads: {self.unique_reads:,} with one place, {self.multireads:,} multireads"]
        if self.unaligned_reads:
            lines[0] += f", {self.unaligned_reads:,} unaligned"
        if self.doubted:
            lines.append(f"{self.doubted:,} of the multireads owed their MAPQ to bases that the sample may lack")
        if self.multireads:
            moved = f", {self.moved:,} of them away from the aligner's pick" if self.moved else ""
            lines.append(f"placed {self.placed:,} ({self.placed / self.multireads:.1%} of the multireads){moved}")
            lines += [f"left {self.left[name]:,} {words}" for _, name, words in REASONS if self.left[name]]
        if self.multireads and self._has_all_reads:
            before, gain = self.unique_reads / self.reads, self.placed / self.reads
            lines.append(f"mapping efficiency {before:.2%} -> {before + gain:.2%} (+{100 * gain:.2f} points)")
        return Summary(lines, self._figures(), list(self._warnings()))

    def _warnings(self) -> Iterator[str]:
        if not self.multireads and not self.repeated_reads and self.aligner.sets_multireads_aside:
            yield f"{self.aligner.name}'s BAM holds no multireads; to rescue them, {self.aligner.recipe}"
        if count := self.left.get("no_list"):
            yield f"{count:,} multireads list no other places and pass through; {self.aligner.recipe}"
        if count := self.left.get("name_shared"):
            yield (
                f"{count:,} reads were left because the input has another read of the same name; give merged runs "
                "their own read groups, and the reads of --ambiguous their own names"
            )
        if self.repeated_reads:
            yield (
                f"{self.repeated_reads:,} --ambiguous reads were ignored because the input has their names; give only "
                "the reads that Bismark set aside, or any that were removed as duplicates come back"
            )
        if 2 * self.left.get("unaligned", 0) > self.multireads:
            yield "Bowtie 2 found no place for most of the --ambiguous reads; are --library and --bismark-genome right?"

    def _share(self, count: int) -> float | None:
        return round(count / self.reads, 6) if self._has_all_reads else None
