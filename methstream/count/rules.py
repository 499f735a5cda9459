"""The options and the aligner's header line, as the rules of c/count/count.h."""

import re
from typing import Any

from methstream.contexts import CLASS_NAMES
from methstream.core import ffi, lib
from methstream.count.options import CountOptions
from methstream.errors import DataError
from methstream.io.alignments import Alignments

DEFAULT_MIN_MAPQ = 10

_LIBRARY_CODES = {
    None: lib.MS_LIBRARY_NOT_GIVEN,
    "directional": lib.MS_LIBRARY_DIRECTIONAL,
    "pbat": lib.MS_LIBRARY_PBAT,
    "non-directional": lib.MS_LIBRARY_NON_DIRECTIONAL,
}


def counting_rules(alignments: Alignments, options: CountOptions, *, wants_mbias: bool) -> Any:
    """An `ms_count_rules *`."""
    programs = alignments.header.programs()
    _refuse_other_chemistry(programs, alignments.label)
    bismark = [program.get("CL", "") for program in programs if program.get("ID", "").startswith("Bismark")]
    # Bismark writes only reads with one best place, whatever MAPQ it gives them.
    default_mapq = 0 if bismark else DEFAULT_MIN_MAPQ
    kept = {
        lib.MS_DROP_UNMAPPED: options.keep_unmapped,
        lib.MS_DROP_SECONDARY: options.keep_secondary,
        lib.MS_DROP_SUPPLEMENTARY: options.keep_supplementary,
        lib.MS_DROP_DUPLICATE: options.keep_duplicates,
        lib.MS_DROP_QC_FAIL: options.keep_qc_fail,
        lib.MS_DROP_IMPROPER: options.keep_improper,
        lib.MS_DROP_RESCUED: not options.no_rescued,
        lib.MS_DROP_MULTIMAPPED: options.keep_multimapped,
    }
    rules = {
        "kept_reasons": sum(is_kept << reason for reason, is_kept in kept.items()),
        "min_mapq": default_mapq if options.min_mapq is None else options.min_mapq,
        "min_rescued_mapq": options.min_mapq or 0,
        "min_base_quality": options.min_base_quality,
        "library": _LIBRARY_CODES[options.library or _bismark_library(bismark)],
        "is_bismark": bool(bismark),
        "trim_5prime": [options.trim_r1_5prime, options.trim_r2_5prime],
        "trim_3prime": [options.trim_r1_3prime, options.trim_r2_3prime],
        "min_conversion": options.min_conversion,
        "max_variant_share": options.max_variant_share,
        "min_opposite_depth": options.min_opposite_depth,
        "wants_mbias": wants_mbias,
        "merges_cg": options.merge_cg,
        "classes": sum(1 << code for code, name in enumerate(CLASS_NAMES) if name in options.contexts),
        "min_depth": options.min_depth,
    }
    return ffi.new("ms_count_rules *", rules)


def _bismark_library(commands: list[str]) -> str | None:
    if commands and all(re.search(r"\s--?pbat\b", command) for command in commands):
        return "pbat"
    return "non-directional" if any(re.search(r"\s--?non_dir", command) for command in commands) else None


def _refuse_other_chemistry(programs: list[dict[str, str]], label: str) -> None:
    """HISAT-3N writes the same tags for any base change."""
    for program in programs:
        change = re.search(r"--base-change[ =](\w,\w)", program.get("CL", ""))
        if change and change[1].upper() != "C,T":
            raise DataError(f"{label}: aligned with --base-change {change[1]}; bisulfite reads need --base-change C,T")
