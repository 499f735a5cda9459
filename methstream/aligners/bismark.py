"""How Bismark was run, as its @PG line tells, so that we find the places that it found."""

import re
from dataclasses import dataclass
from itertools import chain

from methstream.aligners.table import BISMARK, AlignerRun, aligner_runs
from methstream.io.bam_header import BamHeader

# Bowtie 2's options, and how each is spelt to Bismark after its dashes.
_PASSED_ON = {
    "--score-min": r"score[\w-]*[ =]([LGSC],[-\d.]+,[-\d.]+)",
    "--minins": r"(?:I|minins)[ =](\d+)",
    "--maxins": r"(?:X|maxins)[ =](\d+)",
    "-N": r"N[ =](\d+)",
    "-L": r"L[ =](\d+)",
    "-D": r"D[ =](\d+)",
    "-R": r"R[ =](\d+)",
    "--rdg": r"rdg[ =](\d+,\d+)",
    "--rfg": r"rfg[ =](\d+,\d+)",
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
    matching = [run for run in runs if bool(run.find(r"--?1[ =]\S*")) == paired]
    run = matching[-1] if matching else AlignerRun(BISMARK)

    def given(option: str) -> re.Match[str] | None:
        return run.find(f"--?{option}")

    local = given("local")
    values = {"--score-min": "G,20,8" if local else "L,0,-0.2", "--maxins": "500"}
    values |= {name: match[1] for name, pattern in _PASSED_ON.items() if (match := given(pattern))}
    options = ["--ignore-quals", "--no-mixed", "--no-discordant", *chain.from_iterable(values.items())]
    if local:
        options.append("--local")
    if not given(r"no_dov\w*"):
        options.append("--dovetail")
    groups = re.findall(rb"^@RG\b.*?\tID:([^\t\n]+)", header.text, re.MULTILINE)
    return BismarkSettings(
        library=run.library or "directional",
        other_kind_of_run=bool(runs) and not matching,
        phred64=bool(given(r"phred64\S*")),
        names_end_at_space=bool(given("icpc")),
        names_strand=paired and bool(given(r"(?i:strand)\w*")),
        bowtie2_options=options,
        last_tags=b"RGZ" + groups[0] + b"\0" if len(groups) == 1 else b"",
    )
