"""The format that an output's name stands for. It is light enough for --help."""

import os
import re
from collections.abc import Collection

from methstream.errors import UsageError

INDEX_HELP = "also write a tabix index of -o FILE.gz: FILE.gz.tbi, or .csi for positions over 2^29"

_FORMATS_BY_ENDING = {
    ".cx": ["cx"],
    ".cx_report": ["cx"],
    ".cgmap": ["cgmap"],
    ".allc": ["allc"],
    ".cov": ["coverage"],
    ".methylkit": ["methylkit"],
    ".dss": ["dss"],
    ".bedmethyl": ["bedmethyl"],
    ".bed": ["bedmethyl", "segments"],
    ".methimpute": ["methimpute"],
    ".methylstar": ["methylstar"],
    ".bedgraph": ["bedgraph"],
    ".bdg": ["bedgraph"],
    ".bg": ["bedgraph"],
    ".bigwig": ["bigwig"],
    ".bw": ["bigwig"],
}
_NEVER_WRITTEN = re.compile(
    r"\.(atcgmap|zero\.cov|bam|sam|cram|vcf|bcf|wig|bb|bigbed|gff3?|gtf|csv|json|xlsx?|parquet|h5|rds|zip|png|svg|pdf|html)$"
)
_BEFORE_TEXT_ENDING = re.compile(r"(\.(?:cx|cx_report|cgmap|allc|methylkit|dss|methylstar))\.(tsv|txt)$")
_TRACK_ENDING = re.compile(r"\.(bedgraph|bdg|bigwig|bw)$")
_COMPRESSION = re.compile(r"\.(gz|bgz|xz|zst|bz2)$")


def output_format(path: str | os.PathLike[str], given: str | None, writable: Collection[str], default: str = "") -> str:
    """The format that was `given`, or else the one of `writable` that the name ends in, or else the default."""
    if given:
        return given
    path, choices = os.fspath(path), ", ".join(writable)
    name = _COMPRESSION.sub("", path.lower())
    foreign = _NEVER_WRITTEN.search(name)
    ending = foreign[0] if foreign else os.path.splitext(name)[1]
    if not foreign and ending not in _FORMATS_BY_ENDING:
        if (inner := _BEFORE_TEXT_ENDING.search(name)) and _FORMATS_BY_ENDING[inner[1]][0] in writable:
            return _FORMATS_BY_ENDING[inner[1]][0]
        if not default:
            raise UsageError(f"give -O, or -o with an ending that names the format; -O takes {choices}")
        return default
    meant = [format_name for format_name in _FORMATS_BY_ENDING.get(ending, []) if format_name in writable]
    if len(meant) > 1:
        raise UsageError(f"{path}: {ending} may mean {' or '.join(meant)}; choose with -O")
    if not meant:
        route = " (mstats convert does)" if ending in _FORMATS_BY_ENDING else ""
        raise UsageError(
            f"{path}: this command does not write {ending} files{route}; change the ending, or give -O one of {choices}"
        )
    return meant[0]


def ends_in(path: str, ending: str) -> bool:
    """In either letter case, and before the ending of a compression."""
    return _COMPRESSION.sub("", path.lower()).endswith(ending)


def refuse_other_ending(path: str, own: str) -> None:
    """For a command that writes one kind of file, whose usual ending is `own`."""
    name = _COMPRESSION.sub("", path.lower())
    other = _NEVER_WRITTEN.search(name) or _TRACK_ENDING.search(name)
    if other and other[0] != own:
        raise UsageError(f"{path}: this command does not write {other[0]} files; end the name in {own}")


def track_context(contexts: Collection[str] | None, track_format: str) -> tuple[str, ...]:
    """What --context comes to for a format that holds one."""
    if contexts and len(set(contexts)) > 1:
        raise UsageError(f"a {track_format} holds one context; give --context CG, CHG or CHH")
    return tuple(contexts or ["CG"])
