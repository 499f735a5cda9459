"""Genes as unmethylated, gene-body methylated or transposon-like, by the binomial test of Takuno and Gaut (2012).

As in Niederhuth et al. (2016), each context is tested by itself, corrected for the number of genes, and methylation
outside CG comes first. Only reads are evidence: a methylome's calls lean on their neighbours, so are not independent.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import CG, CHG, CHH, CLASS_NAMES
from methstream.core import lib
from methstream.impute.binomial import FEWEST_READS, upper_tails
from methstream.sites import Sites
from methstream.stats.analyses import GENE_CLASSES, RegionOptions
from methstream.stats.region_sums import RegionSums
from methstream.stats.sums import corrected, measures
from methstream.summary import Summary
from methstream.tables.results import Columns, Words, ratio

_Floats = NDArray[np.float64]
_UNMETHYLATED, _INTERMEDIATE, _GBM, _TEM, _UNDETERMINED = range(len(GENE_CLASSES))
_READS = [lib.MS_STATS_READS_METHYLATED, lib.MS_STATS_READS_TOTAL]

_SITE_P = 0.01
_LEAST_SITE_READS = 2  # one may be a molecule that escaped conversion whole
_LEAST_SITE_LEVEL = 0.1  # or depth alone would make every faint artefact significant
_WORST_NON_CONVERSION = 0.05  # a gene with more than this outside CG is methylated, unless the library is poor
_LEAST_CONTEXT_READS, _FEWEST_EVEN_FEATURES, _HIGHEST_EVEN_LEVEL = 50, 20, 0.25  # to show that it is
_MOST_CG_TO_CHH, _MOST_FAR_BELOW = 1.3, 0.05  # beyond these, the features are faintly methylated
_MAX_Q = 0.05
_LEAST_COVERED = 0.5  # of a gene's CG sites; capture and RRBS may read only its start, which gbM leaves unmethylated
# For CG, CHG and CHH. Below the floor, a mutant's few stray sites would be significant. Above the ceiling, plainly
# methylated genes would not be, in a genome or an annotation that has mostly such genes.
_LEAST_BACKGROUND = (0.1, 0.03, 0.03)
_MOST_BACKGROUND = (0.2, 0.05, 0.05)
_STRAY_SHARE, _STRAY_SITES = 0.05, 2  # an unmethylated gene may have either in CG; two sites are one CG's strands
# Molecules that escape conversion pile up in places, and make runs of significant sites at a low level. So a context's
# weighted level, corrected for conversion, must pass the first to count at all, and the second to make a gene teM.
_FAINT_LEVEL, _TEM_LEVEL = 0.02, 0.05


def non_conversion(sums: RegionSums, given_rate: float | None) -> tuple[float, str]:
    """The share of bases that escaped conversion, and how it is known. Unmethylated features show it outside CG."""
    if given_rate is not None:
        return 1 - given_rate, "as given"
    methylated = total = 0
    most = max(_WORST_NON_CONVERSION, 2 * _level_of_poor_conversion(sums))
    for batch in sums.batches():
        reads = batch[:, [CHG, CHH]].sum(axis=1)[:, _READS]
        clean = reads[reads[:, 0] <= most * reads[:, 1]].sum(axis=0)
        methylated, total = methylated + int(clean[0]), total + int(clean[1])
    if not total:
        return (
            _WORST_NON_CONVERSION,
            "since no feature is unmethylated outside CG; --conversion-rate gives the true one",
        )
    return methylated / total, "as the unmethylated features show it"


def _level_of_poor_conversion(sums: RegionSums) -> float:
    """Failed conversion gives features one low level in all contexts, and leaves none far below it. Else 0."""
    found = [np.zeros((0, 3))]
    for batch in sums.batches():
        reads = batch[:, [CG, CHG, CHH]][..., _READS]
        reads = reads[(reads[..., 1] >= _LEAST_CONTEXT_READS).all(axis=1)]
        found.append(reads[..., 0] / reads[..., 1])
    levels = np.concatenate(found)
    is_even = levels.max(axis=1) <= 2 * levels.min(axis=1) + _FAINT_LEVEL
    even = levels[is_even & (levels[:, CHH] <= _HIGHEST_EVEN_LEVEL)]
    if len(even) < _FEWEST_EVEN_FEATURES:
        return 0
    cg, _, chh = np.median(even, axis=0)
    far_below = np.mean(levels[:, [CHG, CHH]].mean(axis=1) < chh / 4)
    return float(chh) if cg <= _MOST_CG_TO_CHH * chh and far_below <= _MOST_FAR_BELOW else 0


def site_calls(sites: Sites, non_conversion: float) -> Sites:
    """Each site as one read if it has enough to be tested, and that read methylated if the site is."""
    tested = sites.total >= FEWEST_READS
    methylated = tested & (sites.methylated >= np.maximum(_LEAST_SITE_READS, _LEAST_SITE_LEVEL * sites.total))
    methylated[methylated] = (
        upper_tails(sites.methylated[methylated], sites.total[methylated], non_conversion) <= _SITE_P
    )
    return replace(sites, methylated=methylated.astype(np.uint32), total=tested.astype(np.uint32))


class GeneClasses:
    """From the sums of the reads and of `site_calls`. The arrays are by stored feature and context."""

    def __init__(self, reads: RegionSums, calls: RegionSums, non_conversion: float, options: RegionOptions) -> None:
        counts = np.concatenate([batch[..., _READS].astype(np.int32) for batch in calls.batches()])
        self._methylated, self._tested = counts[..., 0], counts[..., 1]
        self._shares = ratio(self._methylated.sum(axis=0), self._tested.sum(axis=0))
        own = np.clip(np.nan_to_num(self._shares), _LEAST_BACKGROUND, _MOST_BACKGROUND)
        self._background = np.array(options.background or own)
        self._min_sites = options.min_sites
        tails = upper_tails(self._methylated, self._tested, self._background)
        self._p = np.where(self._tested >= options.min_sites, tails, np.nan)
        self._q = np.column_stack([_benjamini_hochberg(p) for p in self._p.T])
        tables = (measures(batch, called=False) for batch in reads.batches())
        parts = [(table["level"], (table["covered"] >= _LEAST_COVERED * table["sites"])[:, CG]) for table in tables]
        levels, is_covered = map(np.concatenate, zip(*parts, strict=True))
        self.classes = self._classes(corrected(levels, 1 - non_conversion), is_covered)

    def _classes(self, levels: _Floats, is_covered: NDArray[np.bool_]) -> NDArray[Any]:
        was_tested, is_methylated = np.isfinite(self._q), (self._q <= _MAX_Q) & (levels > _FAINT_LEVEL)
        has_few_cg = self._methylated[:, CG] <= np.maximum(_STRAY_SITES, _STRAY_SHARE * self._tested[:, CG])
        has_little_cg = has_few_cg | (levels[:, CG] <= _FAINT_LEVEL)
        rules = {  # the first that holds
            _TEM: (is_methylated & (levels >= _TEM_LEVEL))[:, [CHG, CHH]].any(axis=1),
            _GBM: was_tested.all(axis=1) & is_methylated[:, CG] & ~is_methylated[:, [CHG, CHH]].any(axis=1),
            _UNDETERMINED: ~is_covered & ~is_methylated.any(axis=1),
            _UNMETHYLATED: was_tested[:, CG] & has_little_cg & ~is_methylated.any(axis=1),
            _INTERMEDIATE: was_tested.all(axis=1),
        }
        return np.select(list(rules.values()), list(rules), _UNDETERMINED)

    def columns(self, serial: NDArray[Any], context: NDArray[Any]) -> Columns:
        return {
            "sites_tested": self._tested[serial, context],
            "sites_methylated": self._methylated[serial, context],
            "p": self._p[serial, context],
            "q": self._q[serial, context],
            "class": Words(GENE_CLASSES, self.classes[serial]),
        }

    def summary(self) -> Summary:
        counts = dict(zip(GENE_CLASSES, np.bincount(self.classes, minlength=len(GENE_CLASSES)).tolist(), strict=True))
        backgrounds = dict(zip(CLASS_NAMES, self._background.tolist(), strict=True))
        summary = Summary()
        summary.lines.append("classes: " + ", ".join(f"{count:,} {name}" for name, count in counts.items()))
        summary.lines.append(
            "tested against these shares of methylated sites: "
            + ", ".join(f"{share:.1%} in {context}" for context, share in backgrounds.items())
        )
        summary.figures |= {f"genes_{name.lower()}": count for name, count in counts.items()}
        summary.figures |= {f"background_{context.lower()}": share for context, share in backgrounds.items()}
        if self._tested[:, CG].any() and not self._tested[:, [CHG, CHH]].any(axis=0).all():
            summary.warnings.append("without CHG and CHH, gbM cannot be told from teM; give a table of all contexts")
        elif 2 * counts[GENE_CLASSES[_UNDETERMINED]] > len(self.classes):
            summary.warnings.append(
                f"most features are undetermined, with under {self._min_sites} sites of {FEWEST_READS} or more reads "
                "in a context, or mostly without reads; lower --min-sites for short features, or add up shallow "
                "replicates with mstats merge"
            )
        return summary


def _benjamini_hochberg(p: _Floats) -> _Floats:
    """NaN is no test."""
    order = np.argsort(p)[: np.count_nonzero(np.isfinite(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full_like(p, np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
