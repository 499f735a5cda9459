"""Measure how well bamrescue places multireads, and print the tables of docs/methods/rescue-accuracy.md.

The `kinds` table needs samtools and bwa-meth on PATH, and `aligners` needs Bismark too. The `shortened` table needs
samtools, Bismark and --real, and is left out without it.
"""

import argparse
import hashlib
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import pysam

from bench.library_kinds import KINDS, SURE, CopyLevels, run_trial
from methstream.cli import bamrescue
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate import CLEAN, Design, Simulation, scoring

Row = Sequence[str]

REFERENCE = "genome/ref.fa"
SORTED = "sorted.bam"
KINDS_GENOME = 500_000  # in a much smaller one, the noise of each fit and a few copies decide the figures
METHODS = {
    "bayes": ["--method", "bayes"],
    "bam-abs": ["--method", "bam-abs", "--cutoff", "0.05"],
    "bam-abs, no prior": ["--method", "bam-abs", "--cutoff", "0.05", "--no-prior"],
}


def shell(command: str, folder: Path) -> None:
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-1000:]}")


def new_folder(parent: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=parent))
    (folder / REFERENCE).parent.mkdir()
    return folder


def simulate(design: Design, folder: Path) -> Simulation:
    simulation = Simulation(design)
    write_output(folder / REFERENCE, simulation.fasta(), Runtime())
    return simulation


def write_fastqs(simulation: Simulation, folder: Path) -> list[str]:
    names = ["R1.fq", "R2.fq"][: 1 + simulation.design.paired]
    for mate, name in enumerate(names, 1):
        write_output(folder / name, simulation.fastq(mate), Runtime())
    return names


def rescue(folder: Path, options: Sequence[str], multireads: set[str]) -> scoring.Placements:
    output = folder / "rescued.bam"
    if bamrescue.main([str(folder / SORTED), "-q", "-u", "-T", str(folder / REFERENCE), "-o", str(output), *options]):
        raise SystemExit("bamrescue failed")
    return scoring.score_placements(output, multireads)


def placed_and_right(placements: scoring.Placements, min_posterior: float = 0) -> str:
    placed, right = placements.placed_and_right(min_posterior)
    return f"{placed:.1%} at {right:.1%}" if placed else "none"


def align_with_bwameth(folder: Path, fastqs: Sequence[str]) -> tuple[list[str], set[str]]:
    """Write the sorted BAM. Returns the options that bamrescue needs for it, and the multireads."""
    shell(f"bwameth.py index {REFERENCE}", folder)
    shell(f"bwameth.py -t 1 -Mh200 --reference {REFERENCE} {' '.join(fastqs)} | samtools sort -o {SORTED}", folder)
    return [], scoring.multiread_names(folder / SORTED)


def align_with_bismark(folder: Path, fastqs: Sequence[str], library: str) -> tuple[list[str], set[str]]:
    """The same for Bismark."""
    reads = "-1 {} -2 {}".format(*fastqs) if len(fastqs) == 2 else fastqs[0]
    kind = {"directional": "", "pbat": "--pbat", "non-directional": "--non_directional"}[library]
    shell(f"bismark_genome_preparation genome && bismark --ambiguous {kind} -o bismark genome {reads}", folder)
    shell(f"samtools sort -o {SORTED} bismark/*.bam", folder)
    ambiguous = sorted(map(str, folder.glob("bismark/*ambiguous_reads*")))
    names = {read.name for read in pysam.FastxFile(ambiguous[0])}
    return ["--bismark-genome", str(folder / "genome"), "--ambiguous", *ambiguous], names


def kept_alignments(keep: Path, simulation: Simulation, reference: Path) -> Path:
    """The sample as bwa-meth aligns it. The BAM is named after the reference and the reads, so it is never stale."""
    with tempfile.TemporaryDirectory() as work:
        folder = new_folder(Path(work))
        shutil.copy(reference, folder / REFERENCE)
        fastqs = write_fastqs(simulation, folder)
        digest = hashlib.sha256(b"".join((folder / name).read_bytes() for name in (REFERENCE, *fastqs)))
        kept = keep / f"{digest.hexdigest()[:16]}.bam"
        if not kept.exists():
            align_with_bwameth(folder, fastqs)
            keep.mkdir(parents=True, exist_ok=True)
            shutil.move(folder / SORTED, kept)
    return kept


def kinds_table(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    """Each pair of figures is without and with rescue, and ± is the standard error of the change."""
    measures = product(("counted", "imputed", "--multireads"), ("Error of a copy", "Between replicates"))
    yield "Library", "Reads", "Placed at right", *(f"{figure}, {measure}" for measure, figure in measures)
    align = partial(kept_alignments, options.keep or work)
    for kind in options.kind or KINDS:
        trials, figures = [], []
        for seed, profile, paired in product(options.seeds, ("plant", "mammal"), (False, True)):
            design = Design(seed, (KINDS_GENOME,), profile=profile, paired=paired, **KINDS[kind])
            with tempfile.TemporaryDirectory(dir=work) as folder:
                trial = run_trial(design, align, Path(folder))
            trials.append(trial.placements)
            figures.append([trial.counted, trial.imputed, trial.with_multireads])
            reads = f"{profile}, {'paired' if paired else 'single'}, genome {seed}"
            yield _kinds_row(kind, reads, trial.placements, figures[-1])
        pooled = map(CopyLevels.pooled, zip(*figures, strict=True))
        yield _kinds_row(kind, "all", scoring.Placements.join(trials), pooled)


def _kinds_row(kind: str, reads: str, placements: scoring.Placements, measures: Iterable[CopyLevels]) -> Row:
    cells = [kind, reads, placed_and_right(placements, SURE)]
    for copies in measures:
        cells.append("{:.4f}, {:.4f}".format(*copies.error))
        cells.append("{:.4f}, {:.4f} ± {:.4f}".format(*copies.replicate_difference, copies.noise))
    return cells


def aligners_table(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    yield "Aligner", "Reads", "Multireads", "Yield at 90%", "Placed at right", "Calibration error"
    single = Design(options.seeds[0], (200_000, 100_000), repeat_share=0.5, depth=15, read_length=76)
    paired = replace(single, paired=True)
    runs = [(aligner, design) for aligner in ("bwa-meth", "Bismark") for design in (single, paired)]
    runs += [("bwa-meth", replace(design, profile="mammal")) for design in (single, paired)]
    runs += [("Bismark", replace(single, library="pbat")), ("Bismark", replace(paired, library="non-directional"))]
    for aligner, design in runs:
        folder = new_folder(work)
        fastqs = write_fastqs(simulate(design, folder), folder)
        if aligner == "Bismark":
            route, multireads = align_with_bismark(folder, fastqs, design.library)
        else:
            route, multireads = align_with_bwameth(folder, fastqs)
        placements = rescue(folder, ["--min-posterior", "0", *route], multireads)
        yield (
            aligner,
            f"{design.profile}, {'paired' if design.paired else 'single'}, {design.library}",
            f"{placements.multireads:,}",
            f"{placements.yield_at(0.9):.3f}",
            placed_and_right(placements, 0.9),
            f"{placements.calibration_error():.3f}",
        )


def reveal_most_multireads(bam: Path) -> None:
    """Make nine in ten multireads unique at their true places, since the paper has unique reads at every candidate."""
    with pysam.AlignmentFile(str(bam)) as source:
        header, reads = source.header, list(source)
    with pysam.AlignmentFile(str(bam), "wbu", header=header) as output:
        for read in reads:
            _, contig, position, _ = read.query_name.split(":")
            if read.get_tag("NH") > 1 and zlib.crc32(read.query_name.encode()) % 10:
                if (read.reference_name, read.reference_start + 1) != (contig, int(position)):
                    continue
                read.is_secondary, read.mapping_quality = False, 60
                read.set_tag("NH", 1)
            output.write(read)


def paper_table(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    yield "Change", *(f"{hits}: {name}" for hits in ("Tied", "Near") for name in METHODS)
    base = Design(options.seeds[0], (200_000, 100_000), repeat_share=0.5, profile="tran", depth=30, read_length=76)
    base = replace(base, non_conversion=0, over_conversion=0, **CLEAN)  # as in the paper
    changes = {"none": {}}
    changes |= {"51 bases": {"read_length": 51}, "5x": {"depth": 5}, "errors 1%": {"error_rate": 0.01}}
    changes |= {"flat profile": {"profile": "flat"}}
    revealed = {f"unique reads everywhere, {depth}x": {"depth": depth, "candidates": "secondary"} for depth in (3, 30)}
    folder = new_folder(work)
    for label, change in (changes | revealed).items():
        cells = []
        for margin in (0, 1):
            simulate(replace(base, tie_margin=margin, **change), folder).write_bam(folder / SORTED, level=0)
            if label in revealed:
                reveal_most_multireads(folder / SORTED)
            multireads = scoring.multiread_names(folder / SORTED)
            cells += [placed_and_right(rescue(folder, method, multireads)) for method in METHODS.values()]
        yield label, *cells


def shortened_reads(bam: str, length: int) -> Iterator[bytes]:
    """FASTQ of read 1 of surely placed pairs. Every other one is cut short, and named after its place."""
    with pysam.AlignmentFile(bam) as file:
        sure = (read for read in file if read.flag in (83, 99) and read.mapq >= 40 and len(read.cigartuples) == 1)
        for serial, read in enumerate(sure):
            kept = min(length, read.query_length) if serial % 2 else read.query_length
            position = read.reference_end - kept if read.is_reverse else read.reference_start
            name = f"{serial}:{read.reference_name}:{position + 1}:{'+-'[read.is_reverse]}"
            qualities = pysam.qualities_to_qualitystring(read.get_forward_qualities())
            yield f"@{name}\n{read.get_forward_sequence()[:kept]}\n+\n{qualities[:kept]}\n".encode()


def shortened_table(options: argparse.Namespace, work: Path) -> Iterator[Row]:
    yield "Cut to", "Became ambiguous", "bayes", "bayes, best guess", "bam-abs", "bam-abs, no prior"
    reference, bam = options.real
    for length in (50, 35, 25):
        folder = new_folder(work)
        (folder / REFERENCE).write_bytes(Path(reference).read_bytes())
        write_output(folder / "R1.fq", shortened_reads(bam, length), Runtime())
        route, ambiguous = align_with_bismark(folder, ["R1.fq"], "directional")
        multireads = {name for name in ambiguous if int(name.partition(":")[0]) % 2}
        bayes = rescue(folder, ["--min-posterior", "0", *route], multireads)
        others = (rescue(folder, ["--method", "bam-abs", *prior, *route], multireads) for prior in ([], ["--no-prior"]))
        cells = [placed_and_right(bayes, 0.9), placed_and_right(bayes), *map(placed_and_right, others)]
        yield f"{length} bases", f"{len(multireads):,}", *cells


TABLES = {
    "kinds": kinds_table,
    "aligners": aligners_table,
    "paper": paper_table,
    "shortened": shortened_table,
}


def print_markdown(rows: Iterable[Row]) -> None:
    for number, row in enumerate(rows):
        print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * (number == 0), flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.rescue_accuracy", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"{', '.join(TABLES)} [all]")
    seeds = "of the simulated genomes; the kinds table pools them, and the others take the first [1]"
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], metavar="N", help=seeds)
    parser.add_argument("--real", nargs=2, metavar=("FASTA", "BAM"), help="real directional pairs, aligned by bwa-meth")
    parser.add_argument("--kind", action="append", choices=KINDS, help="only this library in the kinds table")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the alignments of the kinds table for reuse")
    options = parser.parse_args()
    usable = [name for name in TABLES if options.real or name != "shortened"]
    if not set(options.tables) <= set(usable):
        parser.error(f"choose from {', '.join(TABLES)}; shortened needs --real")
    for name in options.tables or usable:
        print(f"## {name}\n")
        with tempfile.TemporaryDirectory() as work:
            print_markdown(TABLES[name](options, Path(work)))


if __name__ == "__main__":
    main()
