"""The table of aligners: what the header says, where the records alone do not. c/aligners/ decodes the records."""

import re
from typing import NamedTuple

from methstream.errors import DataError

# MethylDackel's default. cgcount counts the reads from here up, and bamrescue takes those below for multireads.
UNIQUE_MAPQ = 10


class ListLimit(NamedTuple):
    """The length at which an aligner stops a read's list of places without saying so."""

    option: str
    default: int
    only_with: str = ""  # the option that puts this limit in force


class Aligner(NamedTuple):
    """Options are regular expressions. The defaults serve an aligner that is not in the table."""

    name: str = ""
    signature: str = ""  # sought in "ID PN VN" of an @PG line, in any case
    recipe: str = "have the aligner list them in XA or as secondary records (bwameth.py -Mh200, biscuit align -g 200)"
    unique_mapq: int = UNIQUE_MAPQ
    list_limits: tuple[ListLimit, ...] = ()  # the first that is in force holds
    library_options: tuple[tuple[str, str], ...] = ()  # a library, and the option that chooses it


BISMARK = Aligner(
    "Bismark",
    "^bismark",
    "run bismark with --ambiguous, then give bamrescue the main BAM, sorted, with --ambiguous R1.fq.gz [R2.fq.gz] "
    "--bismark-genome DIR",
    unique_mapq=0,  # it writes only reads with one best place, whatever their MAPQ
    # It takes options with one dash or two, and cut to any unambiguous start.
    library_options=(("pbat", r"--?pb\w*"), ("non-directional", r"--?non_d\w*")),
)

ALIGNERS = (
    BISMARK,
    Aligner("bwa-meth", "bwa-meth", "align with bwameth.py -Mh200, or a higher number"),
    Aligner("BISCUIT", "biscuit", "align with biscuit align -g 200, or a higher number"),
    Aligner("BSBolt", " BSB-", "align with a higher bsbolt Align -XA"),
    Aligner("BSMAP", "bsmap", "align with bsmap -r 2", list_limits=(ListLimit("-w", 1000),)),
    Aligner(
        "HISAT-3N",
        "hisat",
        "align with a higher hisat-3n -k, and keep the secondary records",
        list_limits=(ListLimit("--repeat-limit", 1000, only_with="--repeat"), ListLimit("-k", 5)),
    ),
    Aligner(
        "GEM", "gem-mapper", "align with gem-mapper -M all", list_limits=(ListLimit("-M|--max-reported-matches", 5),)
    ),
    Aligner("abismal", "abismal", "abismal cannot list them, so align with bwameth.py -Mh200"),
)


class AlignerRun(NamedTuple):
    """One @PG line of an aligner. A merged BAM has several."""

    aligner: Aligner = Aligner()
    command: str = ""

    def find(self, option: str) -> re.Match[str] | None:
        """Whole words of the command line."""
        return re.search(rf"\s(?:{option})(?!\S)", self.command)

    @property
    def library(self) -> str | None:
        return next((library for library, option in self.aligner.library_options if self.find(option)), None)

    @property
    def list_limit(self) -> int:
        """0 if there is none."""
        for limit in self.aligner.list_limits:
            if limit.only_with in self.command:
                given = re.search(rf"\s(?:{limit.option})[\s=]*(all|\d{{1,9}})", self.command)
                if not given:
                    return limit.default
                return 0 if given[1] == "all" else int(given[1])
        return 0


def aligner_runs(programs: list[dict[str, str]]) -> list[AlignerRun]:
    """Of a header's @PG lines, in their order."""
    runs = []
    for program in programs:
        identity = " ".join(program.get(field, "") for field in ("ID", "PN", "VN"))
        known = [aligner for aligner in ALIGNERS if re.search(aligner.signature, identity, re.IGNORECASE)]
        if known:
            runs.append(AlignerRun(known[0], program.get("CL", "").strip('"')))
    return runs


def governing_run(runs: list[AlignerRun]) -> AlignerRun:
    """The first of those that ask the highest MAPQ. Its rules hold for every read that lacks Bismark's tags."""
    return max(runs, key=lambda run: run.aligner.unique_mapq, default=AlignerRun())


def refuse_other_chemistry(runs: list[AlignerRun], label: str) -> None:
    for run in runs:
        change = run.find(r"--base-change[ =](\w,\w)")  # HISAT-3N writes the same tags for other chemistries
        if change and change[1].upper() != "C,T":
            raise DataError(f"{label}: aligned with --base-change {change[1]}; bisulfite reads need --base-change C,T")
