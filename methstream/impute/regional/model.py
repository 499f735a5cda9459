"""Hidden region types, in each of which a site draws its own level from a learned mixture."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from methstream.contexts import CG, CHH, CLASS_NAMES
from methstream.core import check, lib, pointer
from methstream.hmm.model import ChainBlock, Decoded, Floats, Keys
from methstream.impute.groups import GROUPS
from methstream.impute.regional.levels import IS_METHYLATED, LEVELS, MINUS_PATCH, PLUS_PATCH, TYPES, mirror
from methstream.impute.regional.switching import Switching
from methstream.impute.regional.units import CLASS_OF, CONTEXT_NAMES, RESTART_BIN, site_keys
from methstream.sites import Calls

WEIGHTS_SHAPE = (len(CONTEXT_NAMES), len(LEVELS), TYPES)
# Keeps every emission well above the smallest double.
LEAST_WEIGHT = 1e-12
# Shallow reads cannot tell levels below this from failed conversion.
_LIKE_UNCONVERTED = 0.04

STATISTICS = np.dtype(
    [
        ("draws", float, WEIGHTS_SHAPE),
        ("zero_reads", float, 2),  # C or T
        ("pairs", float, (len(CONTEXT_NAMES), 2, TYPES)),  # tied or apart
        ("moves", float, (RESTART_BIN + 1, TYPES, TYPES)),
    ]
)


@dataclass(frozen=True, eq=False)
class RegionalModel:
    weights: Floats  # [context, level, type], on the plus strand
    ties: Floats  # [CG or CWG]: the chance that the two strands share one level
    non_conversion: float  # the chance that a read shows C at a site of level zero
    switching: Switching
    has_patches: bool
    classes: tuple[int, ...]  # those that had reads in the fit
    sees_non_conversion: bool = True  # False if the fit met no unmethylated sites

    groups = GROUPS["three"]

    def keys(self, block: ChainBlock) -> tuple[Keys, Keys]:
        return site_keys(block)

    def log_emissions(self, row_keys: Keys) -> Floats:
        emissions = np.empty((len(row_keys), TYPES))
        check(lib.ms_regional_emissions([self._tables], pointer(row_keys), len(row_keys), pointer(emissions)))
        return np.log(emissions, out=emissions)

    def transitions(self, entry_keys: Keys) -> Floats:
        return self.switching.transitions[entry_keys]

    def statistics(self, row_keys: Keys, visits: Floats, entry_keys: Keys, moves: Floats) -> Floats:
        """One record of STATISTICS, as a flat array."""
        if visits.shape != (len(row_keys), TYPES):
            raise ValueError("the visits do not match the rows")
        record = np.zeros(1, STATISTICS)
        record["moves"][0, entry_keys] = moves
        arrays = visits, record["draws"], record["zero_reads"], record["pairs"]
        check(lib.ms_regional_count([self._tables], pointer(row_keys), len(row_keys), [list(map(pointer, arrays))]))
        return record.view(np.float64)

    def calls(self, decoded: Decoded) -> Calls:
        if decoded.posterior.shape != (len(decoded.sites), TYPES) or len(decoded.rows) != len(decoded.sites):
            raise ValueError("the posterior does not match the sites")
        calls = Calls.empty(len(decoded.sites))
        rows = pointer(decoded.row_keys), len(decoded.row_keys), pointer(decoded.rows)
        called = replace(decoded.sites, calls=calls).as_struct()
        check(lib.ms_regional_calls([self._tables], *rows, pointer(decoded.posterior), called))
        return calls

    @property
    def conversion(self) -> float | None:
        """One less the share of reads that show C at unmethylated sites, in the class where it is least."""
        if not self.sees_non_conversion:
            return None
        if self.classes == (CG,):  # faint levels are common in CG islands, and no other class can correct for them
            return 1 - self.non_conversion
        unconverted = np.outer(LEVELS < _LIKE_UNCONVERTED, np.ones(TYPES))
        if self._patches_are_unconverted:
            unconverted[:, PLUS_PATCH] = LEVELS < 0.5
        by_level = (self._class_weights[list(self.classes)] * unconverted) @ self.switching.shares
        return float(1 - (by_level @ self._rates / by_level.sum(axis=1)).min())

    @property
    def over_conversion(self) -> float | None:
        """An upper bound: the share of reads that show T at the methylated CG sites of the type where it is least."""
        methylated = self._class_weights[CG] * IS_METHYLATED[:, None]
        common = methylated.sum(axis=0) * self.switching.shares > 0.005  # of the genome; a rarer type's rate is noise
        highest = (self._rates @ methylated / methylated.sum(axis=0))[common].max(initial=0)
        return float(1 - highest) if highest > 0.5 else None

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        """Such as type3_CG85_CHG1_CHH0, with the type's mean levels in percent."""
        percent = 100 * self._mean_levels
        names = []
        for index in range(TYPES):
            levels = [f"{CLASS_NAMES[code]}{percent[code, index]:.0f}" for code in self.classes]
            names.append("_".join([f"type{index + 1}", *levels]))
        if self.has_patches:
            kind = "unconverted" if self._patches_are_unconverted else "one_strand"
            names[PLUS_PATCH], names[MINUS_PATCH] = f"{kind}_plus", f"{kind}_minus"
        return tuple(names)

    def read_distribution(self, context_class: int, total: int) -> Floats:
        """[type, methylated reads] at a site of `total` reads, on either strand."""
        methylated = np.arange(total + 1)
        log_factorials = np.array([math.lgamma(count + 1) for count in range(total + 1)])
        log_ways = log_factorials[-1] - log_factorials - log_factorials[::-1]
        rates = self._rates[:, None]
        by_level = np.exp(log_ways + methylated * np.log(rates) + (total - methylated) * np.log1p(-rates))
        plus = self._class_weights[context_class].T @ by_level
        return (plus + plus[mirror(self.has_patches)]) / 2

    def as_json(self) -> dict[str, Any]:
        return {
            "floor": self.non_conversion,
            "floor_is_seen": self.sees_non_conversion,
            "classes": [CLASS_NAMES[context_class] for context_class in self.classes],
            "has_patches": self.has_patches,
            "ties": dict(zip(("CG", "CWG"), self.ties.tolist(), strict=True)),
            "shares": self.switching.shares.tolist(),
            "borders": self.switching.borders.tolist(),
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
        valid = {
            "levels": saved["levels"] == LEVELS.tolist(),
            "weights": (weights >= LEAST_WEIGHT / 2).all() and np.allclose(weights.sum(axis=1), 1),
            "ties": ((ties >= 0) & (ties <= 1)).all(),
            "floor": 0 < non_conversion < 0.5,
            "shares or borders": switching.is_valid(),
            "classes": len(saved["classes"]) > 0,
            "flags": all(isinstance(saved[flag], bool) for flag in ("has_patches", "floor_is_seen")),
        }
        if invalid := [name for name, is_valid in valid.items() if not is_valid]:
            raise ValueError(f"its {invalid[0]} cannot be right")
        classes = tuple(map(CLASS_NAMES.index, saved["classes"]))
        return cls(weights, ties, non_conversion, switching, saved["has_patches"], classes, saved["floor_is_seen"])

    @cached_property
    def _rates(self) -> Floats:
        return self.non_conversion + (1 - self.non_conversion) * LEVELS

    @cached_property
    def _class_weights(self) -> Floats:
        """[class, level, type]."""
        first_contexts = np.searchsorted(CLASS_OF, range(len(CLASS_NAMES)))
        return np.add.reduceat(self.weights, first_contexts) / np.bincount(CLASS_OF)[:, None, None]

    @cached_property
    def _mean_levels(self) -> Floats:
        """[class, type]."""
        return LEVELS @ self._class_weights

    @cached_property
    def _patches_are_unconverted(self) -> bool:
        """Failed conversion is blind to context, whereas methylation of one strand favours CG."""
        excess = self._mean_levels[:, PLUS_PATCH] - self._mean_levels[:, MINUS_PATCH]
        return self.has_patches and bool(excess[CHH] > abs(excess[CG]) / 2)

    @cached_property
    def _methylated(self) -> Floats:
        """[level, type] on the plus strand: the chance that such a site counts as methylated."""
        chances = np.outer(IS_METHYLATED, np.ones(TYPES))
        if self._patches_are_unconverted:
            # A few unconverted molecules can explain a low level, but hardly most of a site's reads.
            chances[:, PLUS_PATCH] *= LEVELS
        return chances

    @cached_property
    def _tables(self) -> list[Any]:
        """The fields of ms_regional_model. The pointers keep their arrays alive."""
        is_own_mirror = mirror(self.has_patches) == np.arange(TYPES)
        ties = np.outer(np.append(self.ties, 0)[CLASS_OF], is_own_mirror)  # CHH and patches are never tied
        return [self.has_patches, *map(pointer, (self._rates, self.weights, ties, self._methylated))]
