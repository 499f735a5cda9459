"""Methylomes of different organisms, as settings of the C model."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

from methstream.contexts import TRINUCLEOTIDES
from methstream.simulate.design import Design

ByContext = tuple[float, float, float]  # CG, CHG, CHH


@dataclass(frozen=True)
class SegmentKind:
    methylated: ByContext  # the share of sites that are methylated at all
    level: ByContext  # the median level of those
    gc: float = 0.4
    cg_loss: float = 0.0


@dataclass(frozen=True)
class MethylomeProfile:
    # As in c/simulate/simulate.h: spacer, promoter, gene, methylated gene, silent and active repeat.
    kinds: tuple[SegmentKind, ...]
    # The shares of a site's variance that are due to its segment, neighbourhood, ancestral site, CG pair and strand.
    variance: tuple[float, float, float, float, float] = (0, 0, 0, 0, 1)
    spread: float = 0.0  # of the logit among methylated sites
    linkage: float = 0.0  # the chance that a molecule treats a cytosine as it did the last
    context_shifts: dict[str, float] = field(default_factory=dict)

    def as_fields(self) -> dict[str, Any]:
        """The fields of ms_sim that describe methylation and base composition."""
        sources = ("by_segment", "by_neighbourhood", "by_ancestor", "by_pair", "by_strand")
        kinds = [
            (kind.gc, kind.cg_loss, [*map(_probit, kind.methylated)], [*map(_logit, kind.level)]) for kind in self.kinds
        ]
        return dict(zip(sources, map(math.sqrt, self.variance), strict=True)) | {
            "kinds": kinds,
            "spread": self.spread,
            "linkage": self.linkage,
            "context_shift": [self.context_shifts.get(name, 0.0) for name in TRINUCLEOTIDES],
        }


# Both profiles are set by hand to show the patterns that docs/simulator.md lists. Neither is fitted to a sample.
_PLANT = MethylomeProfile(
    kinds=(
        SegmentKind((0.12, 0.09, 0.07), (0.80, 0.45, 0.15), gc=0.36, cg_loss=0.2),
        SegmentKind((0.01, 0.005, 0.005), (0.50, 0.25, 0.10), gc=0.44),
        SegmentKind((0.02, 0.003, 0.003), (0.60, 0.15, 0.08), gc=0.45, cg_loss=0.2),
        SegmentKind((0.55, 0.01, 0.005), (0.85, 0.15, 0.08), gc=0.43, cg_loss=0.3),
        SegmentKind((0.97, 0.88, 0.55), (0.90, 0.60, 0.10), gc=0.42, cg_loss=0.2),
        SegmentKind((0.25, 0.12, 0.08), (0.70, 0.30, 0.10), gc=0.42, cg_loss=0.2),
    ),
    variance=(0.15, 0.35, 0.2, 0.25, 0.05),
    spread=1.0,
    linkage=0.3,
    context_shifts={"CCG": -1.0, "CAA": 0.7, "CTA": 0.7, "CCC": -0.7, "CCT": -0.5},
)

_MAMMAL = MethylomeProfile(
    kinds=(
        SegmentKind((0.97, 0.02, 0.02), (0.80, 0.05, 0.05), gc=0.42, cg_loss=0.78),
        SegmentKind((0.35, 0.0, 0.0), (0.06, 0.05, 0.05), gc=0.62, cg_loss=0.2),
        SegmentKind((0.97, 0.02, 0.02), (0.78, 0.05, 0.05), gc=0.46, cg_loss=0.75),
        SegmentKind((0.99, 0.02, 0.02), (0.90, 0.05, 0.05), gc=0.46, cg_loss=0.75),
        SegmentKind((0.99, 0.02, 0.02), (0.88, 0.05, 0.05), gc=0.5, cg_loss=0.6),
        SegmentKind((0.85, 0.02, 0.02), (0.45, 0.05, 0.05), gc=0.5, cg_loss=0.6),
    ),
    variance=(0.2, 0.4, 0.15, 0.23, 0.02),
    spread=1.3,
    linkage=0.7,
)


def profile_of(design: Design) -> MethylomeProfile:
    levels, ones = (design.cg_level, design.ch_level, design.ch_level), (1.0, 1.0, 1.0)
    uniform = {
        "unmethylated": SegmentKind((0, 0, 0), ones),
        "flat": SegmentKind(ones, levels),
        "tran": SegmentKind(levels, ones),
    }
    if design.profile in uniform:
        return MethylomeProfile((uniform[design.profile],) * len(_PLANT.kinds))
    return {"plant": _PLANT, "mammal": _MAMMAL}[design.profile]


def _probit(share: float) -> float:
    return NormalDist().inv_cdf(share) if 0 < share < 1 else math.copysign(math.inf, share - 0.5)


def _logit(level: float) -> float:
    return math.log(level / (1 - level)) if 0 < level < 1 else math.copysign(math.inf, level - 0.5)
