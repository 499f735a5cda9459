"""The table of aligners: what the header says, where the records alone do not. c/aligners/ decodes the records."""

import re
from typing import NamedTuple

from methstream.errors import DataError

# MethylDackel's default. cgcount counts the reads from here up, and bamrescue takes those below for multireads.
UNIQUE_MAPQ = 10


_TAPS_ROUTE = (
    "in TAPS and 5-base reads the methylated cytosines are the converted ones; give hmmimpute or mstats the cytosine "
    "report of a caller for that chemistry, such as DRAGEN, Bismark 3 or rastair"
)
_LONG_READ_ROUTE = (
    "untreated long reads have their methylation in MM and ML tags; run modkit pileup --ref ref.fa reads.bam "
    "calls.bed, then hmmimpute -T ref.fa calls.bed"
)


class ListLimit(NamedTuple):
    """The length from which a read's list of places may have been cut, with no sign of it in the records."""

    option: str
    default: int
    only_with: str = ""  # the option that puts this limit in force


class Aligner(NamedTuple):
    """Options are regular expressions. The defaults serve an aligner that is not in the table."""

    name: str = ""
    signature: str = ""  # sought in "ID PN VN" of an @PG line, in any case
    recipe: str = "have the aligner list them in XA or as secondary records (bwameth.py -Mh200, biscuit align -g 200)"
    unique_mapq: int = UNIQUE_MAPQ
    sets_multireads_aside: bool = False  # in files of their own, so that its BAM has none
    strand_tag: str = ""  # which tells its reads from others in a merged file
    list_limits: tuple[ListLimit, ...] = ()  # the first that is in force holds
    pair_limit: int = 0  # at which its search for pairs stops, whatever the options
    omits_unaligned: str = ""  # sought in the command line
    library_options: tuple[tuple[str, str], ...] = ()  # a library, and the option that chooses it
    other_chemistries: tuple[tuple[str, str], ...] = ()  # an option that shows one, and the route for such reads


_ALWAYS = "^"
_SEED_LIMIT = (ListLimit("-c", 500),)  # bwa follows up only so many places of a seed

BISMARK = Aligner(
    "Bismark",
    "^bismark",
    "run bismark with --ambiguous, then give bamrescue the main BAM, sorted, with --ambiguous R1.fq.gz [R2.fq.gz] "
    "--bismark-genome DIR",
    unique_mapq=0,  # it writes only reads with one best place, whatever their MAPQ
    sets_multireads_aside=True,
    omits_unaligned=_ALWAYS,
    # It takes options in any case, with one dash or two, and cut to any unambiguous start.
    library_options=(("pbat", r"(?i:--?pb\w*)"), ("non-directional", r"(?i:--?non[_-]d\w*)")),
    other_chemistries=(
        (r"(?i:--?(?:illumina[_-]5base|five[_-]base|taps))", _TAPS_ROUTE),
        (r"(?i:--?sl(?:am?)?)", "SLAM-seq reads show new RNA, not methylation; count them with a tool for SLAM-seq"),
    ),
)

ALIGNERS = (
    BISMARK,
    Aligner(
        "bwa-meth",
        "bwa-meth",
        "align with bwameth.py -Mh200, or a higher number",
        strand_tag="YD",
        list_limits=_SEED_LIMIT,
    ),
    Aligner(
        "BISCUIT",
        "biscuit",
        "align with biscuit align -g 200, or a higher number",
        strand_tag="YD",
        list_limits=_SEED_LIMIT,
    ),
    Aligner("BSBolt", " BSB-", "align with a higher bsbolt Align -XA", strand_tag="XG", list_limits=_SEED_LIMIT),
    Aligner(
        "BSMAP",
        "bsmap",
        "align with bsmap -r 2",
        strand_tag="ZS",
        list_limits=(ListLimit("-w", 1000),),
        omits_unaligned=r"^(?!.*\s-u\b)|\s-r[\s=]*0",
    ),
    Aligner(
        "HISAT-3N",
        "hisat",
        "align with a higher hisat-3n -k, and keep the secondary records",
        strand_tag="YZ",
        # Without -k it is 10 on a graph index, which the header does not show.
        list_limits=(
            ListLimit("--repeat-limit", 1000, only_with="--repeat"),
            ListLimit("--all", 0, only_with="-a|--all"),
            ListLimit("-k|--khits", 30, only_with="--very-sensitive"),
            ListLimit("-k|--khits", 5),
        ),
        omits_unaligned="--no-unal|--unique-only",
        other_chemistries=((r"--base-change[ =](?!(?i:C,T))\w,\w", "bisulfite reads need --base-change C,T"),),
    ),
    Aligner(
        "GEM",
        "gem-mapper",
        "align with gem-mapper -M all",
        strand_tag="XB",
        list_limits=(ListLimit("-M|--max-reported-matches", 5),),
        pair_limit=20,
    ),
    Aligner("abismal", "abismal", "abismal cannot list them, so align with bwameth.py -Mh200", omits_unaligned=_ALWAYS),
    Aligner("BS-Seeker2", "BS Seeker", omits_unaligned=_ALWAYS),
    Aligner(
        "DRAGEN",
        "dragen",
        omits_unaligned=_ALWAYS,
        other_chemistries=(
            (r"(?i:--methylation-(?:TAPS[ =]+(?:true|1)|conversion[ =]+(?:illumina|mc_t)))", _TAPS_ROUTE),
        ),
    ),
)

# Basecallers and aligners that only long reads pass through. minimap2 takes short ones too, with -x sr.
_LONG_READ_PROGRAM = re.compile(
    r"(dorado|guppy|bonito|minknow|ccs|jasmine|primrose|pbmm2|winnowmap|ngmlr|lra|minimap2)(?![a-z])", re.IGNORECASE
)
_SHORT_READ_PRESET = re.compile(r"\s-[a-zA-Z]*x\s*sr\b")


class AlignerRun(NamedTuple):
    """One @PG line of an aligner. A merged BAM has several."""

    aligner: Aligner = Aligner()
    command: str = ""
    identifier: str = ""
    reads_are_long: bool = False

    def find(self, option: str) -> re.Match[str] | None:
        """Whole words of the command line."""
        return re.search(rf"\s(?:{option})(?!\S)", self.command)

    @property
    def library(self) -> str | None:
        return next((library for library, option in self.aligner.library_options if self.find(option)), None)

    @property
    def omits_unaligned(self) -> bool:
        return bool(self.aligner.omits_unaligned and re.search(self.aligner.omits_unaligned, self.command))

    @property
    def list_limit(self) -> int:
        """0 if there is none."""
        for limit in self.aligner.list_limits:
            if limit.only_with and not self.find(limit.only_with):
                continue
            given = re.findall(rf"\s(?:{limit.option})[\s=]*(all|\d{{1,9}})", self.command)
            if not given:
                return limit.default
            return 0 if given[-1] == "all" else int(given[-1])
        return 0


def aligner_runs(programs: list[dict[str, str]]) -> list[AlignerRun]:
    """Of a header's @PG lines, in their order."""
    runs = []
    for program in programs:
        identifier, command = program.get("ID", ""), program.get("CL", "").strip('"')
        identity = " ".join(program.get(field, "") for field in ("ID", "PN", "VN"))
        known = [aligner for aligner in ALIGNERS if re.search(aligner.signature, identity, re.IGNORECASE)]
        long_reads = _LONG_READ_PROGRAM.match(program.get("PN", identifier))
        if known:
            runs.append(AlignerRun(known[0], command, identifier))
        elif long_reads and not _SHORT_READ_PRESET.search(command):
            runs.append(AlignerRun(Aligner(long_reads[1]), command, identifier, reads_are_long=True))
    return runs


def governing_run(runs: list[AlignerRun]) -> AlignerRun:
    """The first of those that ask the highest MAPQ. Its MAPQ holds for every read that lacks Bismark's tags."""
    return max(runs, key=lambda run: run.aligner.unique_mapq, default=AlignerRun())


def refuse_other_chemistry(runs: list[AlignerRun], label: str) -> None:
    refusal = f"{label}: these reads are of another chemistry than bisulfite or EM-seq"
    for run in runs:
        if run.reads_are_long:
            raise DataError(f"{refusal}: the header names {run.aligner.name}, and {_LONG_READ_ROUTE}")
        for option, route in run.aligner.other_chemistries:
            if given := run.find(option):
                raise DataError(f"{refusal}: {run.aligner.name} was run with {given[0].strip()}, and {route}")
