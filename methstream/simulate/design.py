"""What to simulate."""

import re
from argparse import ArgumentTypeError
from dataclasses import dataclass
from typing import Any

from methstream.aligners.libraries import LIBRARIES
from methstream.core import lib
from methstream.errors import UsageError
from methstream.options import Options, option


def contig_lengths(text: str) -> list[int]:
    lengths = []
    for item in text.split(","):
        if not (match := re.fullmatch(r"(?:(\d+)x)?(\d+(?:\.\d+)?)([kMG]?)", item)):
            raise ArgumentTypeError(f"{item} is not a length such as 5000, 1.5M or 20x10k")
        copies, number, unit = match.groups()
        lengths += [round(float(number) * {"": 1, "k": 1e3, "M": 1e6, "G": 1e9}[unit])] * int(copies or 1)
    return lengths


def _share(default: float, help: str, most: float = 1) -> Any:
    return option(default, help, "X", least=0, most=most)


# The settings of a library whose molecules are all alike, from repeat copies that are dispersed and independent.
CLEAN: dict[str, Any] = {
    "unconverted_share": 0,
    "duplicate_share": 0,
    "mixed_share": 0,
    "allele_share": 0,
    "heterozygosity": 0,
    "absent_share": 0,
    "tandem_share": 0,
    "alike_share": 0,
}


@dataclass(frozen=True)
class Design(Options):
    """The settings of `python -m methstream.simulate`."""

    seed: int = option(1, "the same seed and settings give the same bytes", "N", least=0, most=2**64 - 1)
    contigs: tuple[int, ...] = option(
        (300_000, 200_000), "such as 300M,9x200M [300k,200k]", "LENGTHS", parse=contig_lengths
    )
    repeat_share: float = option(0.4, "share of the genome in repeat families", "X", least=0, most=1)
    identical_share: float = option(0.2, "share of the families whose copies are identical", "X", least=0, most=1)
    divergence: float = option(0.02, "mean distance between two copies in the other families", "X", least=0, most=0.1)
    mutation_rate: float = option(0.001, "share of the sample's bases that are mutated", "X", least=0, most=0.5)
    reference_mutation_rate: float = _share(0.0, "share of the reference's bases that are mutated", most=0.5)
    profile: str = option("plant", "the methylome", choices=("plant", "mammal", "unmethylated", "flat", "tran"))
    cg_level: float = option(0.8, "CG methylation in the flat and tran profiles", "X", least=0, most=1)
    ch_level: float = option(0.005, "CHG and CHH methylation in the flat and tran profiles", "X", least=0, most=1)
    non_conversion: float = option(0.005, "chance that an unmethylated C stays C", "X", least=0, most=1)
    over_conversion: float = option(0.01, "chance that a methylated C becomes T", "X", least=0, most=1)
    depth: float = option(10.0, "mean depth of reads, both strands together", "X", least=0, most=1_000_000)
    depth_spread: float = option(0.25, "standard deviation of the logarithm of the local depth", "X", least=0, most=1)
    read_length: int = option(100, "bases in a read", "N", least=10, most=lib.MS_SIM_MAX_READ)
    paired: bool = option(False, "read both ends of each fragment")
    fragment_length: int = option(220, "mean bases in a pair's fragment", "N", least=10, most=lib.MS_SIM_MAX_FRAGMENT)
    adapters: bool = option(False, "let the reads of short pairs run into Illumina's adapters; for FASTQ only")
    end_repair: int = option(
        0, "bases at a molecule's 3' end that end repair leaves unmethylated", "N", least=0, most=lib.MS_SIM_MAX_READ
    )
    library: str = option("directional", "the kind of library", choices=LIBRARIES)
    error_rate: float = option(0.003, "mean chance of a wrong base", "X", least=0, most=0.2)
    candidates: str = option("xa", "how the BAM lists a multiread's places", choices=("xa", "secondary"))
    tie_margin: int = option(
        0, "places within this many mismatches of the best make a multiread", "N", least=0, most=lib.MS_SIM_MAX_READ
    )
    unconverted_share: float = _share(0.012, "share of the molecules that escape conversion whole")
    duplicate_share: float = _share(0.05, "share of the reads that are unflagged PCR duplicates", most=0.9)
    mixed_share: float = _share(0.1, "share of the regions that some cells leave unmethylated, in plant and mammal")
    unmethylated_cells: float = _share(0.25, "share of the cells that leave such a region unmethylated")
    allele_share: float = _share(0.05, "share of the regions that one allele leaves unmethylated, in plant and mammal")
    heterozygosity: float = _share(0.001, "share of the sample's bases that are mutated in one allele", most=0.5)
    absent_share: float = _share(0.1, "share of the families with one more copy that the reference lacks")
    tandem_share: float = _share(0.1, "share of the families that are tandem arrays")
    alike_share: float = _share(0.5, "share of the families whose copies are methylated alike")
    silent_share: float = _share(0.8, "share of the repeat copies that are silent, and so more methylated")
    sample_number: int = option(1, "each sample of one genome has reads of its own", "N", least=1, most=2**32)
    epigenetic_difference: float = _share(0.0, "share of the regions and sites that each sample changes")
    mutant_loss: float = _share(0.0, "share of the silent repeats and methylated genes that all samples demethylate")
    polyploid: bool = option(False, "add a second subgenome, with a relative of each contig")
    subgenome_distance: float = _share(0.01, "share of the bases that differ between the subgenomes", most=0.5)
    subgenome_difference: float = _share(0.2, "share of the regions and sites that the second subgenome changes")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.contigs or not 1 <= min(self.contigs) <= max(self.contigs) < 2**31:
            raise UsageError(f"--contigs must have from 1 to {2**31 - 1:,} bases each, as in BAM")
        if (self.adapters or self.end_repair) and not self.paired:
            raise UsageError("--adapters and --end-repair need --paired, since only pairs have a fragment length")
