"""What the header says of the aligner, where its records alone do not."""

import re
from dataclasses import dataclass

from methstream.io.bam_header import BamHeader

# The least MAPQ that cgcount and MethylDackel count by default. Reads below it are worth rescuing.
UNIQUE_MAPQ = 10
BISMARK_RECIPE = (
    "run bismark with --ambiguous, then give bamrescue the main BAM, sorted, with --ambiguous R1.fq.gz [R2.fq.gz] "
    "--bismark-genome DIR"
)


@dataclass(frozen=True)
class Aligner:
    name: str = ""
    recipe: str = "have the aligner list them in XA or as secondary records (bwameth.py -Mh200, biscuit align -g 200)"
    list_limit: int = 0  # the length at which it stops a list of places without saying so
    unique_mapq: int = UNIQUE_MAPQ


def aligner_of(header: BamHeader) -> Aligner:
    for program in header.programs():
        names, command = f"{program.get('ID')} {program.get('PN')}".lower(), program.get("CL", "")
        if names.startswith("bismark"):
            # It writes only reads with one best place, whatever their MAPQ.
            return Aligner("Bismark", BISMARK_RECIPE, unique_mapq=0)
        if "bwa-meth" in names:
            return Aligner("bwa-meth", "align with bwameth.py -Mh200, or a higher number")
        if "biscuit" in names:
            return Aligner("BISCUIT", "align with biscuit align -g 200, or a higher number")
        if program.get("VN", "").startswith("BSB-"):
            return Aligner("BSBolt", "align with a higher bsbolt Align -XA")
        if "bsmap" in names:
            return Aligner("BSMAP", "align with bsmap -r 2", _limit(command, "-w", 1000))
        if "hisat" in names:
            limit = _limit(command, "--repeat-limit", 1000) if "--repeat" in command else _limit(command, "-k", 5)
            return Aligner("HISAT-3N", "align with a higher hisat-3n -k, and keep the secondary records", limit)
        if "gem-mapper" in names:
            return Aligner("GEM", "align with gem-mapper -M all", _limit(command, "-M|--max-reported-matches", 5))
        if "abismal" in names:
            return Aligner("abismal", "abismal cannot list them, so align with bwameth.py -Mh200")
    return Aligner()


def _limit(command: str, option: str, default: int) -> int:
    found = re.search(rf"\s(?:{option})[\s=]*(all|\d{{1,9}})", command)
    return default if not found else 0 if found[1] == "all" else int(found[1])
