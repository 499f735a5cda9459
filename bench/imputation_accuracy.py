"""Measure how accurate hmmimpute's default model is, and print the tables of docs/models.md.

The scorer is a Python file with a function score(full, thinned, methylome) over three paths. It returns the held-out
`loss` by context, `f1` and `f1_imputed`.
"""

import argparse
import runpy
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pysam
from numpy.typing import NDArray

from methstream.cli import cgcount
from methstream.contexts import CG, CLASS_NAMES, METHYLATED, MINUS
from methstream.impute.imputation import impute
from methstream.impute.options import ImputeOptions
from methstream.impute.outcome import Outcome
from methstream.runtime import Runtime
from methstream.simulate import Design, Simulation
from methstream.sites import Sites
from methstream.tables.reader import read_table
from methstream.tables.writer import write_table

Row = Sequence[str]
Score = dict[str, Any]

COL0, MET1, IMR90 = "arabidopsis/col0.CX.gz", "arabidopsis/met1.CX.gz", "human/imr90.CX.gz"
SHALLOW = "arabidopsis/shallow.CGmap.gz"
CAPTURE = "paired-reads/expected/bwameth.by-methyldackel.CX.gz"

# METHimpute 1.5.2 with three contexts: for each figure, the best of its runs that match PAPER_RUNS.
METHIMPUTE = {
    "arabidopsis/col0.thin10.CX.gz": (COL0, [0.16199, 0.09596, 0.10278], 0.8475, 0.7310),
    "arabidopsis/col0.thin35.CX.gz": (COL0, [0.14276, 0.09304, 0.09743], 0.8715, 0.6958),
    "human/imr90.thin20.CX.gz": (IMR90, [0.47613], 0.8409, 0.8707),
}
SEPARATE = ImputeOptions(method="separate", contexts="three")
PAPER_RUNS = (replace(SEPARATE, method="joint"), SEPARATE, replace(SEPARATE, decay=np.inf))
REGIONAL = ImputeOptions(method="regional")
RUNTIME = Runtime()
NON_CONVERSION = 0.01  # of the simulations


@dataclass(frozen=True)
class Bench:
    data: Path
    scorer: Callable[[Path, Path, Path], Score]
    folder: Path

    def read(self, name: str) -> Sites:
        return Sites.join(list(read_table(self.data / name, RUNTIME)))

    def counted(self, share: float) -> Sites:
        """The counts of a share of the capture's read pairs."""
        source, reads, table = self.data / "paired-reads", str(self.folder / "reads.bam"), str(self.folder / "counts")
        pysam.view(
            f"--subsample={share}",
            "--subsample-seed=0",
            "-u",
            "-o",
            reads,
            str(source / "bwameth.bam"),
            catch_stdout=False,
        )
        if cgcount.main([reads, "-q", "-T", str(source / "reference.fa"), "-o", table]):
            raise SystemExit("cgcount failed")
        return Sites.join(list(read_table(table, RUNTIME)))

    def written(self, sites: Sites, name: str, layout: str = "cx") -> Path:
        write_table(self.folder / name, [sites], layout, RUNTIME)
        return self.folder / name

    def score(self, full: Path, thinned: Path, sites: Sites, options: ImputeOptions = REGIONAL) -> Score:
        return self.scorer(full, thinned, self.written(called(sites, options), "methylome", "methimpute"))


def called(sites: Sites, options: ImputeOptions = REGIONAL, outcome: Outcome | None = None) -> Sites:
    return Sites.join(list(impute([sites], options, RUNTIME, outcome)))


def thin(sites: Sites, share: float, seed: int, emptied: float = 0) -> Sites:
    """Keep a share of the reads, and none in a share of the 100 bp windows of each strand."""
    random = np.random.default_rng(seed)
    windows = np.unique(sites.position // 100 * 2 + (sites.strand == MINUS), return_inverse=True)[1]
    shares = share * (random.random(windows.max() + 1) >= emptied)[windows]
    methylated, other = (random.binomial(n, shares) for n in (sites.methylated, sites.total - sites.methylated))
    return replace(sites, methylated=methylated.astype(np.uint32), total=(methylated + other).astype(np.uint32))


def losses(score: Score) -> NDArray[np.float64]:
    return np.array([score["loss"][name] for name in CLASS_NAMES if name in score["loss"]])


def joined(values: NDArray[np.float64], decimals: int) -> str:
    return " / ".join(f"{value:.{decimals}f}" for value in values)


def compared(ours: Score, loss: NDArray[np.float64], f1: float, f1_imputed: float) -> Row:
    scores = f"{ours['f1']:.3f} ({f1:.3f})", f"{ours['f1_imputed']:.3f} ({f1_imputed:.3f})"
    return joined(losses(ours), 4), joined(losses(ours) / loss, 3), *scores


def against_methimpute(bench: Bench) -> Iterator[Row]:
    yield "Table", "Depth", "Loss, CG / CHG / CHH", "As a ratio of METHimpute's", "F1 (METHimpute)", "F1 imputed"
    ratios: list[float] = []
    for name, (full, loss, f1, f1_imputed) in METHIMPUTE.items():
        sites = bench.read(name)
        ours = bench.score(bench.data / full, bench.data / name, sites)
        ratios.extend(losses(ours) / loss)
        yield short(name), depth(sites), *compared(ours, np.array(loss), f1, f1_imputed)
    yield "Mean", "", "", f"{np.mean(ratios):.3f}", "", ""


def other_depths(bench: Bench) -> Iterator[Row]:
    yield "Table", "Depth", "Loss, CG / CHG / CHH", "As a ratio of the paper's", "F1 (the paper's)", "F1 imputed"
    cases = {COL0: (0.04, 0.2, 0.7), MET1: (0.02, 0.1, 0.5), IMR90: (0.05, 0.5), CAPTURE: (0.05, 0.3), SHALLOW: (0.4,)}
    for name, shares in cases.items():
        whole = bench.read(name)
        for seed, share in enumerate(shares):
            yield short(name), *beside_the_paper(bench, whole, thin(whole, share, seed, emptied=0.15))
    for share in (0.03, 0.1, 0.3):
        yield "capture, by whole reads", *beside_the_paper(bench, bench.counted(1), bench.counted(share))


def beside_the_paper(bench: Bench, whole: Sites, sites: Sites) -> Row:
    full, thinned = bench.written(whole, "full"), bench.written(sites, "thinned")
    theirs = [bench.score(full, thinned, sites, options) for options in PAPER_RUNS]
    best_loss = np.min([losses(score) for score in theirs], axis=0)
    best_f1s = (max(score[name] for score in theirs) for name in ("f1", "f1_imputed"))
    return depth(sites), *compared(bench.score(full, thinned, sites), best_loss, *best_f1s)


def saving(bench: Bench) -> Iterator[Row]:
    """Thin col0.thin35 further, and score on the reads that it had held out all along."""
    name = "arabidopsis/col0.thin35.CX.gz"
    sites, (full, loss, *_) = bench.read(name), METHIMPUTE[name]
    yield "Share of the reads", "Depth", "Loss as a ratio of METHimpute's on all of them, CG / CHG / CHH"
    for share in (0.5, 0.4, 0.3, 0.25, 0.2, 0.15):
        fewer = [thin(sites, share, seed) for seed in range(3)]
        mean = np.mean([losses(bench.score(bench.data / full, bench.data / name, part)) for part in fewer], axis=0)
        yield f"{share:.0%}", depth(fewer[0]), joined(mean / loss, 3)


def false_calls(bench: Bench) -> Iterator[Row]:
    yield "Sample", "CG called methylated: `regional`", "`joint`", "`separate`"
    samples = {"met1": bench.read(MET1)}
    for reads in (1, 10):
        samples[f"No methylation, 1% unconverted, {reads}x"] = simulated("unmethylated", reads)[0]
    for name, sites in samples.items():
        runs = (called(sites, options).calls for options in (REGIONAL, *PAPER_RUNS[:2]))
        yield name, *(f"{np.mean(calls.status[sites.context_class == CG] == METHYLATED):.2%}" for calls in runs)


def known_truth(_: Bench) -> Iterator[Row]:
    yield (
        "Truth",
        "Depth",
        "Posterior of 0.99 or more",
        "Of those, right",
        "Error in conversion",
        "CH loss / `separate`",
    )
    truths = {name: partial(simulated, name) for name in ("plant", "mammal")}
    truths |= {"mammal, CG only": mammal_cg, "two levels": two_levels}
    for name, truth in truths.items():
        for reads in (0.5, 2, 10, 100):
            sites, levels = truth(reads)
            outcome = Outcome()
            ours, theirs = called(sites, REGIONAL, outcome).calls, called(sites, SEPARATE).calls
            sure, is_ch = ours.posterior_max >= 0.99, sites.context_class != CG
            right = ((ours.status == METHYLATED) == (levels >= 0.1))[sure].mean()
            rates = (NON_CONVERSION + (1 - NON_CONVERSION) * levels)[is_ch]
            ratio = ""
            if is_ch.any():
                ratio = f"{expected_loss(rates, ours.level[is_ch]) / expected_loss(rates, theirs.level[is_ch]):.3f}"
            error = outcome.conversion_rate - (1 - NON_CONVERSION)
            yield name, f"{reads}x", f"{sure.mean():.0%}", f"{right:.2%}", f"{error:+.4f}", ratio


def simulated(profile: str, reads: float, length: int = 2_000_000) -> tuple[Sites, NDArray[np.float64]]:
    simulation = Simulation(Design(contigs=(length,), profile=profile, depth=reads, non_conversion=NON_CONVERSION))
    return Sites.join(list(simulation.counts())), Sites.join(list(simulation.truth())).calls.level.astype(float)


def mammal_cg(reads: float) -> tuple[Sites, NDArray[np.float64]]:
    sites, levels = simulated("mammal", reads, 6_000_000)
    return sites[sites.context_class == CG], levels[sites.context_class == CG]


def two_levels(reads: float) -> tuple[Sites, NDArray[np.float64]]:
    """A truth unlike the model: each strand has its own regions, and each context has one methylated level."""
    sites, random = simulated("unmethylated", 0)[0], np.random.default_rng(1)
    plus, minus = np.cumsum(random.random((2, len(sites))) < 0.01, axis=1) % 3 == 0
    methylated = np.where(sites.strand == MINUS, minus, plus) & (random.random(len(sites)) < 0.8)
    levels = methylated * np.array([0.85, 0.5, 0.25])[sites.context_class]
    total = random.poisson(reads / 2, len(sites))
    shown = random.binomial(total, NON_CONVERSION + (1 - NON_CONVERSION) * levels)
    return replace(sites, methylated=shown.astype(np.uint32), total=total.astype(np.uint32)), levels


def expected_loss(rates: NDArray[np.float64], levels: NDArray[np.float32]) -> float:
    levels = levels.clip(1e-5, 1 - 1e-5)
    return float(-np.mean(rates * np.log(levels) + (1 - rates) * np.log1p(-levels)))


def short(name: str) -> str:
    return "capture" if name == CAPTURE else Path(name).name.rsplit(".", 2)[0]


def depth(sites: Sites) -> str:
    return f"{sites.total.mean():.1f}x"


TABLES = {
    "methimpute": against_methimpute,
    "depths": other_depths,
    "saving": saving,
    "false-calls": false_calls,
    "truth": known_truth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds arabidopsis/, human/ and paired-reads/")
    parser.add_argument("scorer", help="the scorer's file")
    parser.add_argument("--table", choices=TABLES, action="append", help="print only this table; may be repeated")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.data, runpy.run_path(arguments.scorer)["score"], Path(folder))
        for name in arguments.table or TABLES:
            rows = TABLES[name](bench)
            header = next(rows)
            print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
