"""What an imputation found."""

import math
from dataclasses import dataclass, field

from methstream.impute.method import Fits
from methstream.summary import Summary


@dataclass
class Outcome:
    """Complete once the methylome has been read to its end. A rate is None if the data cannot give it."""

    method: str = ""
    bin_size: int = 1
    sites: int = 0  # or bins
    covered: int = 0
    methylated: int = 0
    off_target: int = 0  # in a targeted library, far from any read
    multiread_sites: int | None = None  # that multireads informed; None unless they were used
    spool_bytes: int = 0
    fits: Fits = field(default_factory=dict)  # empty if the model was loaded
    block_log_likelihoods: list[float] = field(default_factory=list)
    conversion_rate: float | None = None
    over_conversion_rate: float | None = None
    control_conversion_rate: float | None = None
    control_reads: int = 0
    is_rate_given: bool = False  # by --conversion-rate
    warnings: list[str] = field(default_factory=list)

    @property
    def log_likelihood(self) -> float | None:
        """Of all sites, under the model that called them."""
        return math.fsum(self.block_log_likelihoods) if self.block_log_likelihoods else None

    @property
    def iterations(self) -> int:
        return sum(len(fit.history) - 1 for fit in self.fits.values())

    @property
    def converged(self) -> bool | None:
        """None if nothing was fitted."""
        return all(fit.converged for fit in self.fits.values()) if self.fits else None

    def summary(self) -> Summary:
        unit = "cytosines" if self.bin_size == 1 else f"rows of {self.bin_size:,} bp bins"
        lines = [
            f"spooled {self.sites:,} {unit} in {self.spool_bytes:,} bytes ({self.spool_bytes / self.sites:.2f} each)"
        ]
        if self.multiread_sites is not None:
            lines.append(f"multireads informed {self.multiread_sites:,} of them")
        if self.log_likelihood is not None:
            lines.append(f"{self.method} model {self._origin()}; log-likelihood {self.log_likelihood:.2f}")
        lines.append(self._conversion())
        if self.control_conversion_rate is not None:
            lines.append(
                f"the controls give {self.control_conversion_rate:.5f} conversion in {self.control_reads:,} calls"
            )
        share = self.methylated / (self.sites - self.off_target)
        called = f"called {self.methylated:,} Methylated, {share:.1%} of all contexts together"
        lines.append(f"{called}; {self.sites - self.covered:,} had no reads")
        figures: dict[str, int | float | str | None] = {
            "method": self.method,
            "sites": self.sites,
            "sites_covered": self.covered,
            "sites_methylated": self.methylated,
            "sites_off_target": self.off_target,
            **({} if self.multiread_sites is None else {"sites_with_multireads": self.multiread_sites}),
            "conversion_rate": self.conversion_rate,
            "over_conversion_rate": self.over_conversion_rate,
            "control_conversion_rate": self.control_conversion_rate,
            "log_likelihood": self.log_likelihood,
            "iterations": self.iterations,
            "converged": None if self.converged is None else int(self.converged),
            "spool_bytes": self.spool_bytes,
        }
        return Summary(lines, figures, self.warnings)

    def warn_of_off_target(self) -> None:
        if self.off_target > self.covered:
            self.warnings.append(
                f"{self.off_target:,} sites are far from any read, so they are Undefined and their levels are guesses; "
                "if they are repeats, and not off the targets of RRBS, capture or amplicons, use cgcount --multireads"
            )

    def _origin(self) -> str:
        if not self.fits:
            return "loaded"
        if self.converged:
            return f"converged in {self.iterations} iterations"
        if all(fit.converged or fit.on_budget for fit in self.fits.values()):
            return f"fitted for its usual budget of {self.iterations} iterations, short of full convergence"
        return f"stopped unconverged after {self.iterations} iterations"

    def _conversion(self) -> str:
        if self.conversion_rate is None:
            return "no conversion rate: the model cannot tell it from methylation here"
        if self.is_rate_given:
            source = "as given"
        elif self.conversion_rate == self.control_conversion_rate:
            source = "set by the controls"
        elif self.block_log_likelihoods and not self.fits:
            source = "of the sample that the model was fitted on"
        elif self.method == "regional":
            source = "estimated for the calls in this table"
        else:
            source = "of the Unmethylated state, which may miss unconverted molecules"
        return f"conversion rate {self.conversion_rate:.4f}, {source}"
