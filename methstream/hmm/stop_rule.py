"""When EM stops. Option parsers read this, so it imports no numpy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StopRule:
    tolerance: float | None = None  # the gain in log-likelihood at which EM stops; None scales with the input
    max_iter: int = 500  # only a guard against a fit that never meets the tolerance
