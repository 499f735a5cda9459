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
    multiread_sites: int | None = None  # that multireads informed; None unless they were used
    spool_bytes: int = 0
    fits: Fits = field(default_factory=dict)  # empty if the model was loaded
    block_log_likelihoods: list[float] = field(default_factory=list)
    conversion_rate: float | None = None
    over_conversion_rate: float | None = None
    control_conversion_rate: float | None = None
    control_reads: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def log_likelihood(self) -> float | None:
        """Of all sites, under the model that called them."""
        return math.fsum(self.block_log_likelihoods) if self.block_log_likelihoods else None

    @property
    def iterations(self) -> int:
        return sum(len(fit.history) - 1 for fit in self.fits.values())

    def summary(self) -> Summary:
        unit = "cytosines" if self.bin_size == 1 else f"rows of {self.bin_size:,} bp bins"
        lines = [
            f"spooled {self.sites:,} {unit} in {self.spool_bytes:,} bytes ({self.spool_bytes / self.sites:.2f} each)"
        ]
        if self.multiread_sites is not None:
            lines.append(f"multireads informed {self.multiread_sites:,} of them")
        if self.log_likelihood is not None:
            source = f"fitted in {self.iterations} iterations" if self.fits else "loaded"
            lines.append(f"{self.method} model {source}; log-likelihood {self.log_likelihood:.2f}")
        if self.conversion_rate is not None:
            over = self.over_conversion_rate
            bound = "" if over is None else f", over-conversion at most {over:.5f}"
            lines.append(f"conversion rate {self.conversion_rate:.5f}{bound}")
        if self.control_conversion_rate is not None:
            lines.append(
                f"the controls give {self.control_conversion_rate:.5f} conversion in {self.control_reads:,} reads"
            )
        imputed = self.sites - self.covered
        share = self.methylated / self.sites
        lines.append(f"called {self.methylated:,} ({share:.1%}) methylated; {imputed:,} had no reads and were imputed")
        figures: dict[str, int | float | str | None] = {
            "method": self.method,
            "sites": self.sites,
            "sites_covered": self.covered,
            "sites_methylated": self.methylated,
            **({} if self.multiread_sites is None else {"sites_with_multireads": self.multiread_sites}),
            "conversion_rate": self.conversion_rate,
            "over_conversion_rate": self.over_conversion_rate,
            "control_conversion_rate": self.control_conversion_rate,
            "log_likelihood": self.log_likelihood,
            "iterations": self.iterations,
            "spool_bytes": self.spool_bytes,
        }
        return Summary(lines, figures, self.warnings)
