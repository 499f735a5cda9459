"""Kinds of library in which rescue could make up methylation, and the measures that would show it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from methstream import api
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
    "realistic default": HARD_GENOME,
}
SURE = 0.9

Aligner = Callable[[Simulation, Path], Path]  # from a sample and its reference to a sorted BAM


@dataclass(frozen=True)
class Trial:
    """What became of two replicates. Each pair of figures is without and with rescue."""

    placements: scoring.Placements
    level_error: tuple[float, float]
    replicate_difference: tuple[float, float]

    def misses(self) -> list[str]:
        placed, right = self.placements.placed_and_right(SURE)
        met = {
            "right": not placed or right >= SURE,
            "error": self.level_error[1] <= self.level_error[0] + 0.02,
            "replicates": self.replicate_difference[1] <= self.replicate_difference[0],
        }
        return [name for name, is_met in met.items() if not is_met]


def run_trial(design: Design, align: Aligner, folder: Path) -> Trial:
    """Take two replicates through the filters with their defaults, and compare the CG levels of the repeat copies."""
    reference, rescued, genome = folder / "ref.fa", folder / "rescued.bam", Simulation(design)
    write_output(reference, genome.fasta(), Runtime())
    placements, without, with_rescue = [], [], []
    for number in (1, 2):
        aligned = align(Simulation(replace(design, sample_number=number)), reference)
        api.rescue(aligned, reference, rescued)
        placements.append(scoring.score_placements(rescued, scoring.multiread_names(aligned)))
        for bam, levels in ((aligned, without), (rescued, with_rescue)):
            methylome = Sites.join([*api.impute(api.count(bam, reference))])
            levels.append(scoring.copy_levels(genome, methylome))
    truth = scoring.copy_levels(genome, Sites.join([*genome.truth()]))
    return Trial(
        scoring.Placements.join(placements),
        (scoring.rms(np.array(without) - truth), scoring.rms(np.array(with_rescue) - truth)),
        (scoring.rms(np.subtract(*without)), scoring.rms(np.subtract(*with_rescue))),
    )
