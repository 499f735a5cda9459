"""How Bismark was run, as its @PG line tells, so that we find the places that it found."""

import re
from dataclasses import dataclass
from itertools import chain

from methstream.aligners.table import BISMARK, AlignerRun, aligner_runs
from methstream.io.bam_header import BamHeader

# Bismark's options that matter here, by their long names in lower case, with their other names.
_OTHER_NAMES = {
    "1": (),
    "score_min": (),
    "minins": ("i",),
    "maxins": ("x",),
    "seedmms": ("n",),
    "seedlen": ("l",),
    "d": (),
    "r": (),
    "rdg": (),
    "rfg": (),
    "local": (),
    "no_dovetail": (),
    "phred64_quals": ("solexa1.3_quals",),
    "icpc": (),
    "strandid": (),
}
_WHOLE_NAMES = ("s", "se", "p")  # of other options, so no short forms of these
_NUMBER, _TWO_NUMBERS = r"\d+", r"\d+,\d+"
# What Bowtie 2 calls them, and the form of their values.
_PASSED_ON = {
    "score_min": ("--score-min", r"[LGSC],[-\d.]+,[-\d.]+"),
    "minins": ("--minins", _NUMBER),
    "maxins": ("--maxins", _NUMBER),
    "seedmms": ("-N", _NUMBER),
    "seedlen": ("-L", _NUMBER),
    "d": ("-D", _NUMBER),
    "r": ("-R", _NUMBER),
    "rdg": ("--rdg", _TWO_NUMBERS),
    "rfg": ("--rfg", _TWO_NUMBERS),
}


@dataclass(frozen=True)
class BismarkSettings:
    library: str
    other_kind_of_run: bool  # Bismark aligned only pairs and we have single reads, or the reverse
    phred64: bool
    names_end_at_space: bool
    names_strand: bool  # YS on pairs, which alone tells read 1 from read 2 in a sorted non-directional library
    bowtie2_options: list[str]
    last_tags: bytes  # raw BAM, for every record


def settings_of(header: BamHeader, paired: bool) -> BismarkSettings:
    """Bismark's defaults stand in for what the header does not give."""
    runs = [run for run in aligner_runs(header.programs()) if run.aligner is BISMARK and run.command]
    # A merged BAM may hold runs of both pairs and single reads.
    matching = [run for run in runs if ("1" in _given_options(run)) == paired]
    run = matching[-1] if matching else AlignerRun(BISMARK)
    given = _given_options(run)
    values = {"--score-min": "G,20,8" if "local" in given else "L,0,-0.2", "--maxins": "500"}
    for name, (passed_as, form) in _PASSED_ON.items():
        if re.fullmatch(form, given.get(name, "")):
            values[passed_as] = given[name]
    options = ["--ignore-quals", "--no-mixed", "--no-discordant", *chain.from_iterable(values.items())]
    if "local" in given:
        options.append("--local")
    if "no_dovetail" not in given:
        options.append("--dovetail")
    groups = re.findall(rb"^@RG\b.*?\tID:([^\t\n]+)", header.text, re.MULTILINE)
    return BismarkSettings(
        library=run.library or "directional",
        other_kind_of_run=bool(runs) and not matching,
        phred64="phred64_quals" in given,
        names_end_at_space="icpc" in given,
        names_strand=paired and "strandid" in given,
        bowtie2_options=options,
        last_tags=b"RGZ" + groups[0] + b"\0" if len(groups) == 1 else b"",
    )


def _given_options(run: AlignerRun) -> dict[str, str]:
    """The word after each option, by long name. Perl's Getopt::Long ignores case, and the last of an option holds."""
    given = {}
    for spelling, value in re.findall(r"\s--?([^\s=]+)(?=[\s=]*(\S*))", run.command):
        word = spelling.lower().replace("-", "_")
        exact = [name for name, others in _OTHER_NAMES.items() if word in (name, *others)]
        started = [name for name in _OTHER_NAMES if name.startswith(word) and word not in _WHOLE_NAMES]
        if names := exact or started:
            given[names[0]] = value
    return given
