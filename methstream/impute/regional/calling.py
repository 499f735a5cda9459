"""From the posterior over region types to each site's level and status."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHH, INTERMEDIATE, METHYLATED, UNMETHYLATED
from methstream.core import check, lib, pointer
from methstream.hmm.model import Decoded, Floats
from methstream.impute.regional.duplicates import true_level_chances
from methstream.impute.regional.gaps import NO_GAPS, Coverage, Gaps, as_arguments, doubt_in_gaps
from methstream.impute.regional.levels import IS_METHYLATED, LEAST_METHYLATED, LEVELS, MINUS_PATCH, PLUS_PATCH, TYPES
from methstream.impute.regional.model import WEIGHTS_SHAPE, RegionalModel
from methstream.impute.regional.units import CLASS_OF
from methstream.sites import Calls

Report = list[Any]  # the fields of ms_regional_report

_RAREST_REPEAT_TYPE = 0.005  # of the genome; a rarer type's levels are noise
# Intermediate is one allele of two. These are its bounds, as shares of the level of a context's methylated sites.
_INTERMEDIATE_FROM, _INTERMEDIATE_TO = 0.25, 0.75
_UNSEEN_SHARE = 0.3  # of unconverted molecules: about how many have too few CHH sites to be found at low depth
# Rare methylation looks like duplicates, so a methylated level that they could explain keeps this chance.
_LEAST_CREDIT = 0.4
_STATUSES = np.array([UNMETHYLATED, INTERMEDIATE, METHYLATED], np.uint8)


@dataclass(frozen=True)
class Caller:
    model: RegionalModel
    coverage: Coverage | None = None  # without it, no gap is long
    has_intermediate: bool = False

    def calls(self, decoded: Decoded) -> Calls:
        """It writes over the posterior in long gaps."""
        if decoded.posterior.shape != (len(decoded.sites), TYPES) or len(decoded.rows) != len(decoded.sites):
            raise ValueError("the posterior does not match the sites")
        gaps = self.coverage.long_gaps(decoded.sites) if self.coverage else NO_GAPS
        if len(gaps):
            posterior = pointer(decoded.posterior), len(decoded.posterior)
            repeat = self._repeat_type, self.model.allowances.repeat_chance
            check(lib.ms_favour_in_gaps(*as_arguments(gaps), *posterior, *repeat))
        by_threshold = [self._called(decoded, report, gaps) for report in self._reports]
        return _in_three_statuses(*by_threshold) if self.has_intermediate else by_threshold[0]

    def _called(self, decoded: Decoded, report: Report, gaps: Gaps) -> Calls:
        calls = Calls.empty(len(decoded.sites))
        rows = pointer(decoded.row_keys), len(decoded.row_keys), pointer(decoded.rows)
        called, posterior = replace(decoded.sites, calls=calls), pointer(decoded.posterior)
        check(lib.ms_regional_calls([self.model.tables], [report], *rows, posterior, called.as_struct()))
        if len(gaps):
            doubt_in_gaps(gaps, called, self.model.allowances)
        return calls

    @cached_property
    def _repeat_type(self) -> int:
        """The most methylated of the common types."""
        is_eligible = self.model.switching.shares > _RAREST_REPEAT_TYPE
        if self.model.has_patches:
            is_eligible[[MINUS_PATCH, PLUS_PATCH]] = False
        return int(np.argmax(self.model.mean_levels[list(self.model.classes)].sum(axis=0) * is_eligible))

    @cached_property
    def _ceilings(self) -> NDArray[np.float32]:
        """[class]: the chance that one molecule's C is methylation. CG is spared, since a molecule has few."""
        methylation = self.model.mean_levels @ self.model.switching.shares
        ceilings = methylation / (methylation + _UNSEEN_SHARE * self.model.allowances.molecule_prior)
        ceilings[CG] = 1
        return np.asarray(ceilings, np.float32)

    @cached_property
    def _reports(self) -> list[Report]:
        if not self.has_intermediate:
            return [self._report(np.full(len(CLASS_OF), LEAST_METHYLATED))]
        return list(map(self._report, intermediate_bounds(self.model)[:, CLASS_OF]))

    def _report(self, thresholds: Floats) -> Report:
        """A site counts as methylated from the level that `thresholds` gives for its context."""
        model = self.model
        levels = np.broadcast_to(LEVELS[:, None], WEIGHTS_SHAPE).copy()
        methylated = (levels >= thresholds[:, None, None]).astype(float)
        if model.allowances.same_molecule:
            is_ch = CLASS_OF != CG
            behind = true_level_chances(model, model.allowances.same_molecule)
            in_truth = np.einsum("cltg,cgt->clt", behind, methylated)
            methylated[is_ch] = in_truth.clip(_LEAST_CREDIT * methylated, methylated)[is_ch]
        converted = (1 - model.non_conversion) * (1 - model.unconverted_share)
        if model.patches_are_unconverted:
            # A few unconverted molecules can explain a low level, but hardly most of a site's reads.
            methylated[..., PLUS_PATCH] *= LEVELS
            is_artefact = model.allowances.patch_limit > LEVELS
            other_strand = model.weights[:, is_artefact, MINUS_PATCH]
            other_strand = other_strand / other_strand.sum(axis=1, keepdims=True)
            for table in (levels, methylated):
                usual = (table[:, is_artefact, MINUS_PATCH] * other_strand).sum(axis=1, keepdims=True)
                table[:, is_artefact, PLUS_PATCH] = usual
            if model.control_conversion is None:
                in_patch = model.class_weights[CHH, :, PLUS_PATCH] @ (LEVELS * is_artefact)
                converted *= 1 - in_patch * model.switching.shares[PLUS_PATCH]
        shown = 1 - converted * (1 - levels)
        tables = model.weights * shown, model.weights * methylated, 1 - converted * (1 - thresholds)
        report = [
            *map(pointer, tables),
            model.allowances.grid_error,
            model.allowances.dense_from,
            pointer(self._ceilings),
            pointer(np.empty(lib.MS_REGIONAL_SHALLOW_SUMS)),
        ]
        check(lib.ms_regional_sum_shallow([model.tables], [report]))
        return report


def intermediate_bounds(model: RegionalModel) -> Floats:
    """[lower or upper, class]: the levels between which a site is Intermediate."""
    # Weighted by level, so that many half-methylated sites do not pull it far down.
    methylated = model.class_weights @ model.switching.shares * IS_METHYLATED * LEVELS
    usual = methylated @ LEVELS / methylated.sum(axis=1)
    return np.maximum(np.outer([_INTERMEDIATE_FROM, _INTERMEDIATE_TO], usual), LEAST_METHYLATED)


def _in_three_statuses(at_least_half: Calls, whole: Calls) -> Calls:
    unmethylated, methylated = at_least_half.posterior_unmeth, whole.posterior_meth
    chances = np.stack([unmethylated, np.maximum(1 - unmethylated - methylated, 0), methylated])
    return Calls(chances.max(axis=0), methylated, unmethylated, _STATUSES[chances.argmax(axis=0)], whole.level)
