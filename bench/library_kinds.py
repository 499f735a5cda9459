"""Kinds of library in which rescue could make up methylation, and the measures that would show it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from methstream import api
from methstream.hmm.model import Floats
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate import CLEAN, Design, Simulation, scoring
from methstream.sites import Sites

# Most families are identical and half are methylated alike, so that an odd molecule is often all there is to go by.
HARD_GENOME = {"repeat_share": 0.6, "identical_share": 0.8, "alike_share": 0.5, "silent_share": 0.5, "depth": 20}
_ONE_FAULT = CLEAN | HARD_GENOME
# Molecules that look methylated do harm in unmethylated copies, and the reverse.
KINDS = {
    "clean": _ONE_FAULT,
    "unconverted molecules": _ONE_FAULT | {"unconverted_share": 0.02, "silent_share": 0.3},
    "cell mixture": _ONE_FAULT | {"mixed_share": 0.6, "silent_share": 0.8},
    "two alleles": _ONE_FAULT | {"allele_share": 0.6, "heterozygosity": 0.002, "silent_share": 0.8},
    "absent copies": _ONE_FAULT | {"absent_share": 0.6, "silent_share": 0.3},
    "tandem arrays": _ONE_FAULT | {"tandem_share": 1},
    "PCR duplicates": _ONE_FAULT | {"duplicate_share": 0.5},
    "another accession": _ONE_FAULT | {"mutation_rate": 0.0025, "reference_mutation_rate": 0.0025, "tie_margin": 2},
    "realistic default": HARD_GENOME,
}
SURE = 0.9

Aligner = Callable[[Simulation, Path], Path]  # from a sample and its reference to a sorted BAM


class CopyLevels(NamedTuple):
    """Root mean squares over the CG levels of the repeat copies. Each pair of figures is without and with rescue."""

    error: tuple[float, float]
    replicate_difference: tuple[float, float]
    noise: float  # the standard error of the change in that difference

    @staticmethod
    def of(without: Floats, with_rescue: Floats, truth: Floats) -> "CopyLevels":
        """From levels by [replicate, copy]."""
        errors = scoring.rms(without - truth), scoring.rms(with_rescue - truth)
        before, after = without[0] - without[1], with_rescue[0] - with_rescue[1]
        return CopyLevels(errors, (scoring.rms(before), scoring.rms(after)), _noise_of_change(before, after))

    @staticmethod
    def pooled(parts: Sequence["CopyLevels"]) -> "CopyLevels":
        """Each part counts alike. The standard error is over the parts, since the copies of one share its fits."""
        errors, differences, _ = map(np.array, zip(*parts, strict=True))
        error, difference = (tuple(map(scoring.rms, pairs.T)) for pairs in (errors, differences))
        return CopyLevels(error, difference, _noise_of_change(*differences.T))


def _noise_of_change(before: Floats, after: Floats) -> float:
    """The standard error of the change in their root mean square."""
    noise_of_squares = np.std(after**2 - before**2, ddof=1) / np.sqrt(len(before))
    return float(noise_of_squares / (scoring.rms(before) + scoring.rms(after)))


@dataclass(frozen=True)
class Trial:
    placements: scoring.Placements
    counted: CopyLevels  # the share of methylated reads, in the copies that have reads in every table
    imputed: CopyLevels
    with_multireads: CopyLevels


def run_trial(design: Design, align: Aligner, folder: Path) -> Trial:
    """Take two replicates through the filters, and compare the repeat copies."""
    reference, rescued, genome = folder / "ref.fa", folder / "rescued.bam", Simulation(design)
    write_output(reference, genome.fasta(), Runtime())
    placements, levels = [], defaultdict(list)
    for number in (1, 2):
        aligned = align(Simulation(replace(design, sample_number=number)), reference)
        api.rescue(aligned, reference, rescued)
        placements.append(scoring.score_placements(rescued, scoring.multiread_names(aligned)))
        for bam in (aligned, rescued):
            counts = Sites.join([*api.count(bam, reference, api.CountOptions(multireads=True))])
            unique = replace(counts, multireads=None)
            levels["counted", bam == rescued].append(scoring.counted_copy_levels(genome, counts))
            for measure, table in (("imputed", unique), ("with_multireads", counts)):
                levels[measure, bam == rescued].append(scoring.copy_levels(genome, Sites.join([*api.impute([table])])))
    truth = scoring.copy_levels(genome, Sites.join([*genome.truth()]))

    def compared(measure: str) -> CopyLevels:
        tables = np.array([levels[measure, is_rescued] for is_rescued in (False, True)])
        known = np.isfinite(tables).all(axis=(0, 1))
        return CopyLevels.of(*tables[..., known], truth[known])

    return Trial(scoring.Placements.join(placements), *map(compared, ("counted", "imputed", "with_multireads")))
