"""What the calling of a cohort found of each sample."""

from dataclasses import dataclass, field

from methstream.impute.outcome import Outcome
from methstream.summary import Figures, Summary


@dataclass
class SampleOutcome:
    alone: Outcome = field(default_factory=Outcome)  # of its own fit; `methylated` counts its calls in the cohort
    reads: int = 0
    # The nearest first, each with the root mean square of its difference in level.
    relatives: list[tuple[str, float]] = field(default_factory=list)
    sharing_reads: list[str] = field(default_factory=list)  # the samples that have some of the same reads
    # The posterior variances of its levels, summed over the contexts that it shares.
    variance_alone: float = 0
    variance: float = 0
    is_called: bool = False  # a run may only fit the cohort, or only call a part of a saved one

    @property
    def borrowed(self) -> float:
        """The share of the uncertainty in its levels that the cohort took away."""
        return max(1 - self.variance / self.variance_alone, 0.0) if self.variance_alone else 0.0

    def line(self) -> str:
        borrowed = f"borrowed {self.borrowed:.0%}"
        if not self.alone.sites:
            return borrowed
        rate = self.alone.conversion_rate
        conversion = "" if rate is None else f", conversion {rate:.4f}"
        nearest = ", ".join(f"{name} ({distance:.3f})" for name, distance in self.relatives) or "none"
        library = f"{self.reads / self.alone.sites:.2f}x{conversion}"
        return f"{library}; {borrowed}; nearest {nearest}" if self.is_called else f"{library}; nearest {nearest}"

    def figures(self) -> Figures:
        alone = self.alone
        figures: Figures = {}
        if alone.sites:
            figures |= {"sites": alone.sites, "sites_covered": alone.covered}
            figures |= {"depth": self.reads / alone.sites, "conversion_rate": alone.conversion_rate}
        if self.is_called:
            figures |= {"sites_methylated": alone.methylated, "sites_off_target": alone.off_target}
            figures |= {"borrowed": self.borrowed}
        for rank, (name, distance) in enumerate(self.relatives, 1):
            figures |= {f"relative_{rank}": name, f"distance_{rank}": distance}
        return figures


@dataclass
class CohortOutcome:
    """Complete once every methylome has been read to its end."""

    samples: dict[str, SampleOutcome] = field(default_factory=dict)
    join: Summary = field(default_factory=Summary)

    def summary(self) -> Summary:
        summary = Summary(list(self.join.lines), dict(self.join.figures), list(self.join.warnings))
        for name, sample in self.samples.items():
            summary.lines.append(f"{name}: {sample.line()}")
            summary.warnings += [f"{name}: {warning}" for warning in sample.alone.warnings]
            if sample.sharing_reads:
                summary.warnings.append(
                    f"{name}: it has reads in common with {sample.sharing_reads[0]}, as a copy or a merger would, "
                    "so it is called alone; give each library once"
                )
            summary.by_sample[name] = sample.figures()
        return summary
