"""One simulated experiment, and its outputs as streams."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray

from methstream import __version__
from methstream.aligners.libraries import READ1_IS_COMPLEMENTARY
from methstream.contexts import METHYLATED, UNMETHYLATED
from methstream.core import Bytes, check, ffi, lib, pointer
from methstream.errors import UsageError
from methstream.io.bam_header import BamHeader
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate.design import Design
from methstream.simulate.genome import draw_segments
from methstream.simulate.profiles import profile_of
from methstream.simulate.qualities import draw_qualities, error_chances
from methstream.sites import Calls, Contigs, Sites

_READ_BYTES_PER_BASE = 2.5  # a first guess: a base and its quality, and a share of the name and tags
_COPIED_SETTINGS = (
    "mutation_rate",
    "reference_mutation_rate",
    "heterozygosity",
    "subgenome_distance",
    "subgenome_difference",
    "epigenetic_difference",
    "unmethylated_cells",
    "non_conversion",
    "over_conversion",
    "unconverted_share",
    "duplicate_share",
    "depth_spread",
    "read_length",
    "adapters",
    "end_repair",
)
_FEATURES = {
    "repeats": {lib.MS_SIM_SILENT_REPEAT: "silent", lib.MS_SIM_ACTIVE_REPEAT: "active"},
    "genes": {lib.MS_SIM_GENE: "plain", lib.MS_SIM_METHYLATED_GENE: "methylated"},
}


def _windows(bases: int, size: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + size, bases)) for start in range(0, bases, size))


class Simulation:
    """Each output is made afresh from the seed, so all of them agree, whichever are asked for."""

    def __init__(self, design: Design, runtime: Runtime | None = None) -> None:
        self.design, self._runtime = design, runtime or Runtime()
        self._lengths = tuple(design.contigs) * (2 if design.polyploid else 1)
        lengths = np.array(self._lengths, np.int64)
        self.contigs = Contigs((f"chr{number + 1}" for number in range(len(lengths))), lengths)
        self._starts = np.concatenate(([0], np.cumsum(lengths)))
        genome_random, quality_random = np.random.default_rng(design.seed).spawn(2)
        self._segments = draw_segments(design, genome_random)
        qualities = draw_qualities(design.read_length, design.error_rate, quality_random)
        quantiles = (np.arange(lib.MS_SIM_QUANTILES) + 0.5) / lib.MS_SIM_QUANTILES
        mates = 2 if design.paired else 1
        self._arrays = {  # the struct does not keep them alive
            "contig_starts": pointer(np.append(self._starts, self._segments["start"][-1])),
            "segments": ffi.from_buffer("ms_sim_segment[]", self._segments.view(np.uint8)),
            "normal": pointer(np.array([*map(NormalDist().inv_cdf, quantiles.tolist())], np.float32)),
            "qualities": pointer(qualities),
            "error_free": pointer(np.cumprod(1 - error_chances(qualities), axis=1)),
        }
        seeds = np.random.SeedSequence(design.seed), np.random.SeedSequence([design.sample_number, design.seed])
        seed, sample_seed = (int(sequence.generate_state(1, np.uint64)[0]) for sequence in seeds)
        settings = {name: getattr(design, name) for name in _COPIED_SETTINGS} | {
            "seed": seed,
            "sample_seed": sample_seed,
            "contig_count": len(lengths) + 1,
            "subgenome_bases": sum(design.contigs) if design.polyploid else 0,
            "segment_count": len(self._segments) - 1,
            "molecules_per_base": design.depth * (1 - design.duplicate_share) / (design.read_length * mates),
            "complementary_share": fmean(READ1_IS_COMPLEMENTARY[design.library]),
            "mates": mates,
            "fragment_mean": design.fragment_length,
            "fragment_sd": design.fragment_length // 5,
        }
        self._model = ffi.new("ms_sim *", self._arrays | settings | profile_of(design))

    def fasta(self) -> Iterator[Bytes]:
        """The reference, which lacks the sample's mutations."""
        return self._text(lib.ms_sim_fasta, self._starts[-1], 1)

    def fastq(self, mate: int = 1) -> Iterator[Bytes]:
        """Read 1 or read 2 of every fragment. Both are named serial:contig:position:strand after read 1."""
        with_absent_copies = self._segments["start"][-1]
        return self._text(lib.ms_sim_fastq, with_absent_copies, _READ_BYTES_PER_BASE * self.design.depth, mate - 1)

    def records(self) -> Iterator[Bytes]:
        """The same reads as batches of raw BAM records, sorted by position."""
        self._refuse_adapters()
        secondary = self.design.candidates == "secondary"
        bytes_per_base = _READ_BYTES_PER_BASE * self.design.depth
        return self._text(lib.ms_sim_bam, self._starts[-1], bytes_per_base, secondary, self.design.tie_margin)

    def write_bam(self, path: str | os.PathLike[str], level: int = 1) -> None:
        lines = ["@HD\tVN:1.6\tSO:coordinate\n"]
        lines += map("@SQ\tSN:{}\tLN:{}\n".format, self.contigs.names, self._lengths)
        lines.append(f"@PG\tID:methstream.simulate\tPN:methstream.simulate\tVN:{__version__}\n")
        header = BamHeader("".join(lines).encode(), self.contigs)
        write_output(path, chain(header.pieces(), self.records()), self._runtime, bgzf_level=level)

    def counts(self) -> Iterator[Sites]:
        """A count for every cytosine, of the molecules that an aligner would place uniquely."""
        self._refuse_adapters()
        return (sites for sites, _ in self._sites(counted=True))

    def truth(self) -> Iterator[Sites]:
        """The same rows with no reads. `calls.level` is the true level, and a site above zero is methylated."""
        for sites, level in self._sites(counted=False):
            methylated = (level > 0).astype(np.float32)
            status = np.where(level > 0, METHYLATED, UNMETHYLATED).astype(np.uint8)
            yield replace(sites, calls=Calls(np.ones_like(level), methylated, 1 - methylated, status, level))

    def features(self, which: str) -> Iterator[tuple[str, int, int, str, str]]:
        """The "repeats" or the "genes": contig, 0-based start, end, name and strand. Copies share their number."""
        labels = _FEATURES[which]
        in_reference = self._segments["start"] < self._starts[-1]
        for index in np.flatnonzero(np.isin(self._segments["kind"], list(labels)) & in_reference):
            start, first_copy, state, reverse = self._segments[["start", "first_copy", "state", "reverse"]][
                index
            ].item()
            end = int(self._segments["start"][index + 1])
            name = f"{which[:-1]}{first_copy}_{labels[state]}"
            for contig in range(self._starts.searchsorted(start, "right") - 1, self._starts.searchsorted(end)):
                offset, length = int(self._starts[contig]), self._lengths[contig]
                yield self.contigs.names[contig], max(start - offset, 0), min(end - offset, length), name, "+-"[reverse]

    def bed(self, which: str) -> Iterator[bytes]:
        return ("{}\t{}\t{}\t{}\t0\t{}\n".format(*feature).encode() for feature in self.features(which))

    def _refuse_adapters(self) -> None:
        if self.design.adapters:
            raise UsageError("--adapters is for --fastq, since reads are trimmed before they are aligned or counted")

    def _text(self, kernel: Callable[..., int], bases: int, bytes_per_base: float, *arguments: int) -> Iterator[Bytes]:
        # Whole bins, so that the order of the reads does not depend on the windows.
        bases_in_block = self._runtime.block_bytes / max(bytes_per_base, 4)
        size = lib.MS_SIM_BIN_BASES * int(bases_in_block / lib.MS_SIM_BIN_BASES + 1)
        # The rate of output changes along the genome, so a window that overflows is made again in a larger buffer.
        capacity = int(2 * size * bytes_per_base) + (1 << 16)

        def make(window: tuple[int, int]) -> Bytes:
            nonlocal capacity
            while True:
                out = np.empty(capacity, np.uint8)
                written = kernel(self._model, *window, *arguments, pointer(out), len(out))
                if written != lib.MS_BUFFER_FULL:
                    return out.data[: check(written)]
                capacity = 2 * len(out)

        return self._runtime.map(make, _windows(bases, size))

    def _sites(self, counted: bool) -> Iterator[tuple[Sites, NDArray[np.float32]]]:
        def make(window: tuple[int, int]) -> tuple[Sites, NDArray[np.float32]]:
            sites = Sites.empty(self.contigs, window[1] - window[0])
            level = np.empty(len(sites), np.float32)
            count = check(lib.ms_sim_sites(self._model, *window, counted, sites.as_struct(), pointer(level)))
            return sites[:count], level[:count]

        windows = _windows(self._starts[-1], self._runtime.chunk_sites)
        return (made for made in self._runtime.map(make, windows) if len(made[0]))
