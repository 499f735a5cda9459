"""Run all four filters as one pipe on simulated reads, and say how close they came to the truth."""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from methstream.cli.process import run_script
from methstream.contexts import CLASS_NAMES
from methstream.io.output import write_output
from methstream.runtime import Runtime
from methstream.simulate import Design, Simulation, scoring
from methstream.sites import Sites
from methstream.tables.reader import read_table

DESIGN = Design(contigs=(600_000, 400_000), depth=8, paired=True, repeat_share=0.5)
_PIPE = (
    "bamrescue -u -T ref.fa reads.bam",
    "tee rescued.bam",
    "cgcount --multireads -T ref.fa",
    "hmmimpute",
    "tee methylome.tsv",
    "mstats",
)


def run_pipe(stages: Sequence[str], folder: Path) -> str:
    """Run a shell pipe in `folder` and return what it printed. Its filters are this very package's, not PATH's."""
    root, script = str(Path(__file__).parents[2]), ["set -o pipefail"]
    for name in ("bamrescue", "cgcount", "hmmimpute", "mstats"):
        start = f"import sys; sys.path.append({root!r}); from methstream import cli; cli.{name}_script()"
        script.append(f'{name}() {{ {shlex.join([sys.executable, "-c", start])} "$@"; }}')
    script.append(" | ".join(stages))
    return subprocess.check_output(["bash"], input="\n".join(script), cwd=folder, text=True)


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _level_errors(simulation: Simulation, methylome: Sites) -> list[list[str]]:
    assert methylome.calls
    truth, covered = scoring.true_levels(simulation), methylome.total > 0
    counted = methylome.methylated / methylome.total.clip(1) - truth
    imputed = methylome.calls.level - truth
    rows = [["context", "true mean", "our mean", "error of raw counts", "our error", "our error with no reads"]]
    for code, name in enumerate(CLASS_NAMES):
        chosen = methylome.context_class == code
        errors = (counted[chosen & covered], imputed[chosen & covered], imputed[chosen & ~covered])
        figures = (truth[chosen].mean(), methylome.calls.level[chosen].mean(), *map(scoring.rms, errors))
        rows.append([name, *(f"{figure:.3f}" for figure in figures)])
    return rows


def demonstrate(design: Design, folder: Path) -> None:
    simulation, runtime = Simulation(design), Runtime()
    print(f"Simulating a {design.profile} genome of {sum(design.contigs):,} bases at {design.depth:g}x, then running\n")
    write_output(folder / "ref.fa", simulation.fasta(), runtime)
    simulation.write_bam(folder / "reads.bam")
    print(f"  {' | '.join(_PIPE)}\n", flush=True)
    summary = [line.split("\t") for line in run_pipe(_PIPE, folder).splitlines()]
    print(f"\nThe summary from mstats, turned on its side:\n\n{_table([*zip(*summary, strict=True)])}")

    placements = scoring.score_placements(folder / "rescued.bam", scoring.multiread_names(folder / "reads.bam"))
    placed, right = placements.placed_and_right()
    print("\nAgainst the truth:\n")
    print(f"  bamrescue placed {placed:.1%} of {placements.multireads:,} ambiguous pairs, {right:.1%} of them rightly.")
    print("  hmmimpute's levels, with root mean square errors for single cytosines:\n")
    print(_table(_level_errors(simulation, Sites.join([*read_table(folder / "methylome.tsv", runtime)]))))


def main(argv: Sequence[str]) -> int:
    if argv:
        print(f"usage: python -m methstream.simulate.demo\n\n{__doc__}", file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory() as folder:
        try:
            demonstrate(DESIGN, Path(folder))
        except subprocess.CalledProcessError:
            print("demo: the pipe failed", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    run_script("methstream.simulate.demo")
