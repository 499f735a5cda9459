"""What the bases of unique reads with no strand tag show of the library: whether it was converted, and how."""

from typing import Any

from methstream.aligners.libraries import LIBRARY_CODES
from methstream.core import lib
from methstream.errors import DataError

_MAX_OPPOSING_SHARE = 0.05  # as in cgcount: even a sound library has a few reads of the wrong kind
_MIN_OPPOSING_READS = 3
# Outside CG, the rarer of C and G in a read is 0.7 or more of the commoner in unconverted DNA. After conversion it is
# under 0.4, even with all CHG methylated and a quarter of the rest unconverted.
_UNCONVERTED_BALANCE = 0.6
_MIN_BASES = 3000  # about a hundred reads


def refuse_unconverted(scanner: Any, label: str) -> None:
    if scanner.commoner_bases >= _MIN_BASES and scanner.rarer_bases > _UNCONVERTED_BALANCE * scanner.commoner_bases:
        raise DataError(
            f"{label}: these reads are of another chemistry than bisulfite or EM-seq: few of their C are converted; "
            "unless the conversion failed, they are TAPS or 5-base (count with rastair or DRAGEN) or untreated (count "
            "long reads with modkit pileup)"
        )


def library_code(given: str | None) -> int:
    return LIBRARY_CODES.index(given or "directional")


def checked_library(scanner: Any, given: str | None, label: str) -> int:
    """The code of the library that gives the strand of reads with no tag."""
    seen = scanner.bases_against_flags
    plain_reads = seen.agreeing + seen.opposing
    if not given and not plain_reads:
        return int(lib.ms_infer_library(scanner.tags_against_flags))
    library = given or "directional"
    opposing = {"directional": seen.opposing, "pbat": seen.agreeing}.get(library, 0)
    if opposing >= _MIN_OPPOSING_READS and (share := opposing / plain_reads) > _MAX_OPPOSING_SHARE:
        reverse = "directional" if library == "pbat" else "pbat"
        raise DataError(
            f"{label}: of the reads with no strand tag, {share:.0%} are converted on the other strand than a {library} "
            f"library gives; try --library {reverse if share > 0.9 else 'non-directional'}"
        )
    return library_code(library)
