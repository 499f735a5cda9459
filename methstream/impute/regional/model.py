"""Hidden region types, in each of which a site draws its own level from a learned mixture."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from methstream.contexts import CG, CHH, CLASS_NAMES
from methstream.core import check, lib, pointer
from methstream.hmm.model import ChainBlock, Floats, Keys
from methstream.impute.groups import GROUPS
from methstream.impute.regional.allowances import NO_ALLOWANCES, Allowances
from methstream.impute.regional.levels import IS_METHYLATED, LEVELS, MINUS_PATCH, PLUS_PATCH, TYPES, mirror
from methstream.impute.regional.switching import Switching
from methstream.impute.regional.unconverted import without_unconverted
from methstream.impute.regional.units import CLASS_OF, CONTEXT_NAMES, RESTART_BIN, site_keys

WEIGHTS_SHAPE = (len(CONTEXT_NAMES), len(LEVELS), TYPES)
# Keeps every emission well above the smallest double.
LEAST_WEIGHT = 1e-12
# Shallow reads cannot tell levels below this from failed conversion.
_LIKE_UNCONVERTED = 0.04
_FLAGS = ("has_patches", "floor_is_seen", "needs_trinucleotides")
_LEAST_NON_CONVERSION = 1e-4  # sequencing errors alone give more

STATISTICS = np.dtype(
    [
        ("draws", float, WEIGHTS_SHAPE),
        ("zero_reads", float, 2),  # C or T
        ("pairs", float, (len(CONTEXT_NAMES), 2, TYPES)),  # tied or apart
        ("moves", float, (RESTART_BIN + 1, TYPES, TYPES)),
    ]
)


def non_conversion_given(control_conversion: float, unconverted_share: float) -> float:
    """A control's failures include its unconverted molecules, which the model's rate does not."""
    rate = 1 - control_conversion / (1 - unconverted_share)
    return min(max(rate, (1 - control_conversion) / 10, _LEAST_NON_CONVERSION), 0.499)


@dataclass(frozen=True, eq=False)
class RegionalModel:
    weights: Floats  # [context, level, type], on the plus strand
    ties: Floats  # [CG or CWG]: the chance that the two strands share one level
    non_conversion: float  # the chance that a read shows C at a site of level zero
    switching: Switching
    has_patches: bool
    classes: tuple[int, ...]  # those that had reads in the fit
    sees_non_conversion: bool = True  # False if the table of the fit could not show it
    allowances: Allowances = NO_ALLOWANCES
    unconverted_share: float = 0  # of calls, those in the molecules that were left out
    control_conversion: float | None = None  # if that set `non_conversion`
    needs_trinucleotides: bool = False  # the table of the fit had them
    context_shares: Floats = field(default_factory=lambda: 1 / np.bincount(CLASS_OF)[CLASS_OF])  # of their classes

    groups = GROUPS["three"]

    def keys(self, block: ChainBlock) -> tuple[Keys, Keys]:
        return site_keys(without_unconverted(block, self.allowances.molecule_prior))

    def log_emissions(self, row_keys: Keys) -> Floats:
        emissions = np.empty((len(row_keys), TYPES))
        check(lib.ms_regional_emissions([self.tables], pointer(row_keys), len(row_keys), pointer(emissions)))
        return emissions

    def transitions(self, entry_keys: Keys) -> Floats:
        return self.switching.transitions[entry_keys]

    def statistics(self, row_keys: Keys, visits: Floats, entry_keys: Keys, moves: Floats) -> Floats:
        """One record of STATISTICS, as a flat array."""
        if visits.shape != (len(row_keys), TYPES):
            raise ValueError("the visits do not match the rows")
        record = np.zeros(1, STATISTICS)
        record["moves"][0, entry_keys] = moves
        arrays = visits, record["draws"], record["zero_reads"], record["pairs"]
        check(lib.ms_regional_count([self.tables], pointer(row_keys), len(row_keys), [list(map(pointer, arrays))]))
        return record.view(np.float64)

    @property
    def conversion(self) -> float | None:
        """One less the share of reads that show C at unmethylated sites, in the class where it is least."""
        if self.control_conversion is not None or not self.sees_non_conversion:
            return self.control_conversion
        if self.classes == (CG,):  # only a model of format 1 reports this
            return 1 - self.non_conversion
        unconverted = np.outer(LEVELS < _LIKE_UNCONVERTED, np.ones(TYPES))
        if self.patches_are_unconverted:
            unconverted[:, PLUS_PATCH] = LEVELS < 0.5
        by_level = (self.class_weights[list(self.classes)] * unconverted) @ self.switching.shares
        return (1 - self.unconverted_share) * float(1 - (by_level @ self._rates / by_level.sum(axis=1)).min())

    @property
    def over_conversion(self) -> float | None:
        """An upper bound: the share of reads that show T at the methylated CG sites of the type where it is least."""
        methylated = self.class_weights[CG] * IS_METHYLATED[:, None]
        common = methylated.sum(axis=0) * self.switching.shares > 0.005  # of the genome; a rarer type's rate is noise
        highest = (self._rates @ methylated / methylated.sum(axis=0))[common].max(initial=0)
        return float(1 - highest) if highest > 0.5 else None

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """Such as type3_CG85_CHG1_CHH0, with the type's mean levels in percent."""
        percent = 100 * self.mean_levels
        names = []
        for index in range(TYPES):
            levels = [f"{CLASS_NAMES[code]}{percent[code, index]:.0f}" for code in self.classes]
            names.append("_".join([f"type{index + 1}", *levels]))
        if self.has_patches:
            kind = "unconverted" if self.patches_are_unconverted else "one_strand"
            names[PLUS_PATCH], names[MINUS_PATCH] = f"{kind}_plus", f"{kind}_minus"
        return tuple(names)

    def read_distribution(self, context_class: int, total: int) -> Floats:
        """[type, methylated reads] at a site of `total` reads, on either strand."""
        methylated = np.arange(total + 1)
        log_factorials = np.array([math.lgamma(count + 1) for count in range(total + 1)])
        log_ways = log_factorials[-1] - log_factorials - log_factorials[::-1]
        rates = self._rates[:, None]
        by_level = np.exp(log_ways + methylated * np.log(rates) + (total - methylated) * np.log1p(-rates))
        plus = self.class_weights[context_class].T @ by_level
        return (plus + plus[mirror(self.has_patches)]) / 2

    def as_json(self) -> dict[str, Any]:
        return {
            "floor": self.non_conversion,
            "floor_is_seen": self.sees_non_conversion,
            "unconverted_share": self.unconverted_share,
            "control_conversion": self.control_conversion,
            "needs_trinucleotides": self.needs_trinucleotides,
            "allowances": self.allowances.as_json(),
            "classes": [CLASS_NAMES[context_class] for context_class in self.classes],
            "has_patches": self.has_patches,
            "ties": dict(zip(("CG", "CWG"), self.ties.tolist(), strict=True)),
            "shares": self.switching.shares.tolist(),
            "borders": self.switching.borders.tolist(),
            "context_shares": dict(zip(CONTEXT_NAMES, self.context_shares.tolist(), strict=True)),
            "levels": LEVELS.tolist(),
            "weights": dict(zip(CONTEXT_NAMES, self.weights.transpose(0, 2, 1).tolist(), strict=True)),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        weights = np.array([saved["weights"][name] for name in CONTEXT_NAMES], float).transpose(0, 2, 1).copy()
        ties = np.array([float(saved["ties"][name]) for name in ("CG", "CWG")])
        non_conversion = float(saved["floor"])
        shares, borders = np.array(saved["shares"], float), np.array(saved["borders"], float)
        if (weights.shape, shares.shape, borders.shape) != (WEIGHTS_SHAPE, (TYPES,), (TYPES, TYPES)):
            raise ValueError(f"it must have {TYPES} region types and {len(LEVELS)} levels")
        switching = Switching(shares, borders)
        unconverted_share, control = float(saved["unconverted_share"]), saved["control_conversion"]
        context_shares = np.array([saved["context_shares"][name] for name in CONTEXT_NAMES], float)
        valid = {
            "context shares": (context_shares >= 0).all() and np.allclose(np.bincount(CLASS_OF, context_shares), 1),
            "unconverted share": 0 <= unconverted_share < 1,
            "control conversion": control is None or 0.5 <= control <= 1,
            "levels": saved["levels"] == LEVELS.tolist(),
            "weights": (weights >= LEAST_WEIGHT / 2).all() and np.allclose(weights.sum(axis=1), 1),
            "ties": ((ties >= 0) & (ties <= 1)).all(),
            "floor": 0 < non_conversion < 0.5,
            "shares or borders": switching.is_valid(),
            "classes": len(saved["classes"]) > 0,
            "flags": all(isinstance(saved[flag], bool) for flag in _FLAGS),
        }
        if invalid := [name for name, is_valid in valid.items() if not is_valid]:
            raise ValueError(f"its {invalid[0]} cannot be right")
        classes = tuple(map(CLASS_NAMES.index, saved["classes"]))
        return cls(
            weights,
            ties,
            non_conversion,
            switching,
            saved["has_patches"],
            classes,
            sees_non_conversion=saved["floor_is_seen"],
            allowances=Allowances.from_json(saved["allowances"]),
            unconverted_share=unconverted_share,
            control_conversion=control,
            needs_trinucleotides=saved["needs_trinucleotides"],
            context_shares=context_shares,
        )

    def with_control(self, conversion: float) -> Self:
        rate = non_conversion_given(conversion, self.unconverted_share)
        return replace(self, non_conversion=rate, control_conversion=conversion)

    @cached_property
    def _rates(self) -> Floats:
        return self.non_conversion + (1 - self.non_conversion) * LEVELS

    @cached_property
    def class_weights(self) -> Floats:
        """[class, level, type]."""
        first_contexts = np.searchsorted(CLASS_OF, range(len(CLASS_NAMES)))
        return np.add.reduceat(self.weights * self.context_shares[:, None, None], first_contexts)

    @cached_property
    def mean_levels(self) -> Floats:
        """[class, type]."""
        return LEVELS @ self.class_weights

    @cached_property
    def patches_are_unconverted(self) -> bool:
        """Failed conversion is blind to context, whereas methylation of one strand favours CG."""
        excess = self.mean_levels[:, PLUS_PATCH] - self.mean_levels[:, MINUS_PATCH]
        return self.has_patches and bool(excess[CHH] > abs(excess[CG]) / 2)

    @cached_property
    def tables(self) -> list[Any]:
        """The fields of ms_regional_model. The pointers keep their arrays alive."""
        is_own_mirror = mirror(self.has_patches) == np.arange(TYPES)
        ties = np.outer(np.append(self.ties, 0)[CLASS_OF], is_own_mirror)  # CHH and patches are never tied
        return [self.has_patches, *map(pointer, (self._rates, self.weights, ties)), self.allowances.shared_evidence]
