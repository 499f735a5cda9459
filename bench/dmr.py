"""mstats dmr: planted regions beside DSS, runs with nothing to find, a change of the whole genome, and its cost."""

import csv
import gzip
import json
import shlex
import sys
from bisect import bisect_left
from statistics import mean

from bench.measure import SIMULATE, Bench, print_table

# The cohort, the context, the depth, and each group's files by their place in order of name.
SPLITS = {
    "tumours-10": ("lymphoma", "CG", 10, (1, 3, 5, 7), (2, 4, 6, 8)),
    "donors-3": ("lymphoma", "CG", 3, (9, 10), (11, 12)),
    "donors-10": ("lymphoma", "CG", 10, (9, 10), (11, 12)),
    "plant-chg-10": ("arabidopsis", "CHG", 10, (1, 2), (3, 4)),
    "plant-chh-10": ("arabidopsis", "CHH", 10, (1, 2), (3, 4)),
}
SEEDS = range(1, 6)
# What the second group's libraries have that the first's lack.
NULL_CASES = {"Alike": "", "Conversion 0.985 against 0.996": "--non-conversion 0.015", "2x against 10x": "--depth 2"}
NULL_RUNS = range(1, 11)
CONTEXTS = ("CG", "CHG", "CHH")
DSS = """
suppressMessages(library(DSS))
given <- commandArgs(TRUE)
files <- given[-1]
tables <- lapply(files, function(file) {
    cx <- data.table::fread(file, header = FALSE, colClasses = list(character = 1), nThread = 1)
    data.frame(chr = cx$V1, pos = cx$V2, N = cx$V4 + cx$V5, X = cx$V4)
})
names <- basename(files)
tested <- DMLtest(makeBSseqData(tables, names), names[startsWith(names, "a")], names[startsWith(names, "b")],
                  smoothing = TRUE, ncores = 1)
found <- callDMR(tested, p.threshold = 1e-5)
writeLines(c("contig\\tstart\\tend", sprintf("%s\\t%d\\t%d", found$chr, found$start - 1L, found$end)), given[1])
"""


def _finds_dss(bench: Bench) -> bool:
    return bench.finds("DSS", "Rscript", "Rscript -e 'packageVersion(\"DSS\")'")


def _ours(folder: str, output: str) -> str:
    return f"mstats dmr -q -@ 1 -a {folder}/a*.CX -b {folder}/b*.CX -o {output}"


def _dss(folder: str, output: str) -> str:
    return f"Rscript - {output} {folder}/[ab]*.CX <<< {shlex.quote(DSS)} > /dev/null 2> dss.log"


def _regions(bench: Bench, name: str) -> list[dict[str, str]]:
    with open(bench.folder / name) as file:
        return list(csv.DictReader(file, delimiter="\t"))


def planted(bench: Bench) -> None:
    """Needs the real data, and the scorer in the folder tools beside it."""
    scorer = bench.data.parent / "tools" / "score_dmr.py"
    if not scorer.exists():
        print(f"\nSkipped the planted regions: there is no {scorer}.")
        return
    tool, with_dss, rows = shlex.join([sys.executable, str(scorer)]), _finds_dss(bench), []

    def scored(caller, folder: str) -> tuple[float, float, int]:
        bench.output(f"{caller(f'{folder}/planted', 'planted.tsv')}\n{caller(f'{folder}/null', 'null.tsv')}")
        score = json.loads(bench.output(f"{tool} score {folder} planted.tsv"))
        return score["f1"], score["fdr"], len(_regions(bench, "null.tsv"))

    for name, (cohort, context, depth, *groups) in SPLITS.items():
        files = sorted((bench.data / "cohorts" / cohort).glob("*.CX.gz"))
        lists = shlex.join(",".join(str(files[place - 1]) for place in group) for group in groups)
        for seed in SEEDS:
            bench.make(f"{name}.{seed}/truth.tsv", f"{tool} plant {name}.{seed} {context} {depth} {seed} {lists}")
        ours = [scored(_ours, f"{name}.{seed}") for seed in SEEDS]
        cells = [map(mean, zip(*ours, strict=True)), ours[0], *([scored(_dss, f"{name}.1")] if with_dss else [])]
        rows.append([name, *("{:.3f}, {:.3f}, {:g}".format(*cell) for cell in cells)])
    header = ["Split", "Seeds 1 to 5", "Seed 1", *["DSS, seed 1"] * with_dss]
    print_table("F1, FDR, and the calls when nothing is planted", header, rows)


def null(bench: Bench) -> None:
    """Each sample departs from the common methylome in 5% of its regions and sites."""
    common = f"{SIMULATE} --contigs 600k --epigenetic-difference 0.05 --non-conversion 0.004"
    rows = []
    for case, (title, settings) in enumerate(NULL_CASES.items()):
        calling = {size: dict.fromkeys(CONTEXTS, 0) for size in (2, 6)}
        for seed in NULL_RUNS:
            a, b = [f"null{seed}.a{n}.CX" for n in range(6)], [f"null{seed}.{case}.b{n}.CX" for n in range(6)]
            for number, name in enumerate(a + b, 1):
                own = settings if name in b else ""
                bench.make(name, f"{common} {own} --seed {seed} --sample-number {number} --counts {name}")
            for size, runs in calling.items():
                bench.output(f"mstats dmr -q -@ 1 -a {' '.join(a[:size])} -b {' '.join(b[:size])} -o null.tsv")
                for context in {region["context"] for region in _regions(bench, "null.tsv")}:
                    runs[context] += 1
        rows.append([title, *(", ".join(map(str, runs.values())) for runs in calling.values())])
    header = "Libraries", "2 against 2", "6 against 6"
    print_table(f"Runs in {len(NULL_RUNS)} that call any region in CG, CHG and CHH", header, rows)


def met1(bench: Bench) -> None:
    paths = [bench.data / "arabidopsis" / f"{name}.CX.gz" for name in ("wt", "met1")]
    if not paths[0].exists():
        print(f"\nSkipped met1: there is no {paths[0]}.")
        return
    bench.output(shlex.join(["mstats", "dmr", "-q", "-a", str(paths[0]), "-b", str(paths[1]), "-o", "met1.tsv"]))
    regions = [region for region in _regions(bench, "met1.tsv") if region["context"] == "CG"]
    losses = [(int(region["end"]), int(region["start"])) for region in regions if float(region["difference"]) < 0]
    wild, mutant = map(_deep_cg_levels, paths)
    sites = [position for position, level in wild.items() if level > 0.5 and position in mutant]
    following = ((site, bisect_left(losses, (site,))) for site in sites)
    covered = sum(index < len(losses) and losses[index][1] < site for site, index in following)
    print(
        f"\nmet1: losses cover {covered / len(sites):.1%} of the {len(sites):,} methylated CG sites; "
        f"{len(regions) - len(losses)} of {len(regions)} CG regions are gains"
    )


def _deep_cg_levels(path) -> dict[int, float]:
    with gzip.open(path, "rt") as file:
        rows = [(int(row[1]), int(row[3]), int(row[4])) for row in csv.reader(file, delimiter="\t") if row[5] == "CG"]
    return {position: yes / (yes + no) for position, yes, no in rows if yes + no >= 5}


def _cohort(settings: str) -> dict[str, str]:
    """The command that writes each of 6 and 6 samples to stdout."""
    names = [f"{group}{number}.CX" for group in "ab" for number in range(1, 7)]
    common = f"{SIMULATE} {settings} --epigenetic-difference 0.05 --counts -"
    return {name: f"{common} --sample-number {number}" for number, name in enumerate(names, 1)}


def _cost_rows(costs: dict) -> list[tuple[str, ...]]:
    return [(name, f"{c.seconds:.1f}", f"{c.cpu_seconds:.1f}", f"{c.peak_mb:.0f}") for name, c in costs.items()]


COST_HEADER = "Command", "Seconds", "CPU seconds", "Peak MB"


def speed(bench: Bench) -> None:
    for name, command in _cohort("--contigs 2x11M").items():
        bench.make(f"8M/{name}", f"mkdir -p 8M; {command} > 8M/{name}")
    rows = bench.output("wc -l < 8M/a1.CX")
    costs = bench.medians({"mstats dmr": _ours("8M", "out.tsv"), "mstats merge": "mstats merge -q -@ 1 8M/* -o out.cx"})
    print_table(f"6 against 6 on {int(rows):,} cytosines, with one thread", COST_HEADER, _cost_rows(costs))


def growth(bench: Bench) -> None:
    """Ten times the input of `speed`. The simulators feed pipes, so only the memory means anything."""
    tables = [f"<({command})" for command in _cohort("--contigs 2x110M").values()]
    cost = bench.once(f"exec mstats dmr -q -@ 1 -o out.tsv -a {' '.join(tables[:6])} -b {' '.join(tables[6:])}")
    print(f"\n6 against 6 on ten times as many cytosines: {cost.peak_mb:.0f} MB")


def beside_dss(bench: Bench) -> None:
    """DSS takes two small parts of the table, which show how its time grows."""
    for name, command in _cohort("--contigs 2x11M").items():
        cg = "awk '$6 == \"CG\" && ++rows <= 1000000'"
        bench.make(f"1000000/{name}", f"mkdir -p 1000000; {command} | {cg} > 1000000/{name}")
    commands = {f"mstats dmr, {int(bench.output('wc -l < 1000000/a1.CX')):,} sites": _ours("1000000", "out.tsv")}
    for sites in (25_000, 50_000) if _finds_dss(bench) else ():
        heads = f"mkdir {sites}; cd 1000000; for table in *; do head -n {sites} $table > ../{sites}/$table; done"
        bench.make(str(sites), heads)
        commands[f"DSS, {sites:,} sites"] = _dss(str(sites), "out.tsv")
    print_table("6 against 6 in CG, with one thread", COST_HEADER, _cost_rows(bench.medians(commands)))
