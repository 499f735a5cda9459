"""What a count read, kept and dropped, and whether that can be believed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CLASS_NAMES
from methstream.core import ffi, lib
from methstream.sites import Sites
from methstream.summary import Summary

# Even a sound library has a few reads of the wrong kind.
MAX_OPPOSING_SHARE = 0.05
# Most cytosines of any genome are unmethylated. chemistry.py refuses the reads that no methylome explains.
_MIN_CONVERTED_SHARE = 0.1
_MAX_UNCONVERTED_SHARE = 0.1  # beyond it, unconverted molecules begin to vouch for each other
_MIN_BASES_TO_WARN = 10_000  # a few reads may all come from a methylated region

# For each reason to drop a record: its name in the JSON report, its words and the option that governs it.
DROP_REASONS = {
    lib.MS_DROP_UNMAPPED: ("unmapped", "unmapped", ""),
    lib.MS_DROP_SECONDARY: ("secondary", "secondary", "--keep-secondary"),
    lib.MS_DROP_SUPPLEMENTARY: ("supplementary", "supplementary", "--keep-supplementary"),
    lib.MS_DROP_DUPLICATE: ("duplicate", "duplicate", "--keep-duplicates"),
    lib.MS_DROP_QC_FAIL: ("qc_fail", "QC-fail", "--keep-qc-fail"),
    lib.MS_DROP_IMPROPER: ("improper_pair", "in an improper pair", "--keep-improper"),
    lib.MS_DROP_RESCUED: ("rescued", "rescued", "--no-rescued"),
    lib.MS_DROP_MULTIMAPPED: ("multimapped", "with NH above 1", "--keep-multimapped"),
    lib.MS_DROP_LOW_MAPQ: ("low_mapq", "with low MAPQ", "--min-mapq"),
    lib.MS_DROP_DOUBTFUL_MAPQ: ("doubtful_mapq", "that match only in part and nearly tie elsewhere", "--min-mapq"),
    lib.MS_DROP_NO_BASES: ("no_bases", "with no SEQ or no aligned base", ""),
    lib.MS_DROP_NO_STRAND: ("unknown_strand", "of unknown strand", "--library"),
    lib.MS_DROP_OTHER_STRAND: ("other_strand", "converted on the other strand", "--library"),
    lib.MS_DROP_UNCONVERTED: ("unconverted", "unconverted", "--keep-unconverted, --min-conversion"),
}


def opposing_share(check: Any) -> float:
    """Of the reads whose conversions show a strand, the share that were taken for the other."""
    return check.opposing / max(check.agreeing + check.opposing, 1)


class CountTally:
    """Filled as the rows are drawn. With `mbias`, it also counts the calls at each position in the reads."""

    def __init__(self, *, mbias: bool = False) -> None:
        self.wants_mbias = mbias
        self.counts = ffi.new("ms_count_tally *")
        self.input_warnings: list[str] = []
        self.index: str | None = None  # if one was used, the figures are of the records that it led to
        self.sites = self.covered_sites = self.reads_methylated = self.reads_total = 0

    @property
    def dropped(self) -> dict[str, int]:
        return {name: self.counts.dropped[code] for code, (name, _, _) in DROP_REASONS.items()}

    @property
    def records(self) -> int:
        return self.counts.counted + sum(self.counts.dropped)

    @property
    def unconverted_share(self) -> float:
        """Of the reads that passed every other filter."""
        unconverted = self.counts.dropped[lib.MS_DROP_UNCONVERTED]
        return unconverted / max(unconverted + self.counts.counted, 1)

    @property
    def mbias(self) -> NDArray[np.int64]:
        """Calls by read (1, 2), context class and position from the 5' end: methylated, then unmethylated."""
        return np.frombuffer(ffi.buffer(self.counts.mbias), np.int64).reshape(2, len(CLASS_NAMES), -1, 2).copy()

    def add_rows(self, sites: Sites) -> None:
        self.sites += len(sites)
        sums = lib.ms_count_sum_rows(sites.as_struct())
        self.covered_sites += sums.covered
        self.reads_methylated += sums.methylated
        self.reads_total += sums.total

    def summary(self) -> Summary:
        return Summary(self._lines(), self._figures(), self._warnings())

    def _describe_dropped(self) -> str:
        return ", ".join(
            f"{self.counts.dropped[code]:,} {words}" + (f" ({switch})" if switch else "")
            for code, (_, words, switch) in DROP_REASONS.items()
            if self.counts.dropped[code]
        )

    def _lines(self) -> list[str]:
        counts = self.counts
        share = counts.counted / max(self.records, 1)
        lines = [f"read {self.records:,} records and counted {counts.counted:,} ({share:.1%})"]
        if counts.rescued:
            lines[0] += f", {counts.rescued:,} of them rescued"
        if self.index:
            lines.append(f"these are the first records and those near the regions, found by {self.index}")
        if self.records > counts.counted:
            lines.append(f"dropped {self._describe_dropped()}")
        if self.unconverted_share:
            lines.append(f"{self.unconverted_share:.2%} of the usable reads escaped conversion and were left out")
        if counts.with_adapter:
            lines.append(f"{counts.with_adapter:,} reads ran on into the adapter, whose bases were left out")
        if counts.multireads:
            lines.append(f"counted {counts.multireads:,} of the dropped records as multireads, in their own columns")
        lines.append(
            f"of {counts.bases + counts.low_quality_bases:,} bases at cytosines, {counts.low_quality_bases:,} had low "
            f"quality (--min-base-quality), {counts.mismatched_bases:,} were neither C nor T, and "
            f"{counts.overlap_bases:,} overlapped a mate ({counts.disputed_bases:,} differed from it)"
        )
        if counts.variant_sites:
            lines.append(f"cleared the counts of {counts.variant_sites:,} C>T variant sites (--max-variant-share)")
        lines.append(
            f"{self.sites:,} sites, {self.covered_sites:,} covered; "
            f"{self.reads_methylated:,} of {self.reads_total:,} calls methylated"
        )
        return lines

    def _warnings(self) -> list[str]:
        counts, warnings = self.counts, list(self.input_warnings)
        # Secondary records are other places of reads that are there already, and may rightly outnumber them.
        used = counts.counted + counts.multireads
        if not used or 2 * used < self.records - counts.dropped[lib.MS_DROP_SECONDARY]:
            warnings.append(f"most of the {self.records:,} records were dropped: {self._describe_dropped()}")
        if counts.low_quality_bases > counts.bases:
            warnings.append("most bases at cytosines were dropped for their quality (--min-base-quality)")
        if counts.bases >= _MIN_BASES_TO_WARN and counts.converted_bases < _MIN_CONVERTED_SHARE * counts.bases:
            warnings.append(
                f"only {counts.converted_bases / counts.bases:.0%} of cytosines are converted; unless the reads "
                "are from a densely methylated stretch, check the conversion with an unmethylated control"
            )
        if counts.bases >= _MIN_BASES_TO_WARN and self.unconverted_share > _MAX_UNCONVERTED_SHARE:
            warnings.append(
                f"{self.unconverted_share:.0%} of the reads escaped conversion; with so many, others go unseen and "
                "pass for methylation"
            )
        if not self.covered_sites:
            warnings.append("none of the sites that were asked for is covered")
        if self.wants_mbias and counts.unknown_mates:
            warnings.append("the M-bias mixes reads 1 and 2 of Bismark's non-directional pairs; align with --strandID")
        if (share := opposing_share(counts.tagged)) > MAX_OPPOSING_SHARE:
            warnings.append(
                f"{share:.0%} of the reads are converted on the other strand than their tags say; "
                "was a PBAT or non-directional library aligned as a directional one?"
            )
        return warnings

    def _figures(self) -> dict[str, int | float | str | None]:
        counts = self.counts
        return {
            "records": self.records,
            "counted": counts.counted,
            "rescued": counts.rescued,
            **{f"dropped_{name}": number for name, number in self.dropped.items()},
            "unconverted_share": round(self.unconverted_share, 6),
            "reads_with_adapter": counts.with_adapter,
            "multireads": counts.multireads,
            "low_quality_bases": counts.low_quality_bases,
            "mismatched_bases": counts.mismatched_bases,
            "overlap_bases": counts.overlap_bases,
            "disputed_bases": counts.disputed_bases,
            "variant_sites": counts.variant_sites,
            "sites": self.sites,
            "covered_sites": self.covered_sites,
            "reads_methylated": self.reads_methylated,
            "reads_total": self.reads_total,
        }
