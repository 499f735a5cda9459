"""The options and the aligner's header line, as the rules of c/count/count.h."""

from typing import Any

from methstream.aligners.libraries import LIBRARIES
from methstream.aligners.table import AlignerRun, aligner_runs, governing_run, refuse_other_chemistry
from methstream.contexts import CLASS_NAMES
from methstream.core import ffi, lib
from methstream.count.options import CountOptions
from methstream.io.alignments import Alignments

_LIBRARY_CODES = (None, *LIBRARIES)  # in the order of c/aligners/library.h


def counting_rules(alignments: Alignments, options: CountOptions, wants_mbias: bool) -> Any:
    """An `ms_count_rules *`."""
    runs = aligner_runs(alignments.header)
    refuse_other_chemistry(runs, alignments.label)
    default_mapq = governing_run(runs).aligner.unique_mapq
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
        "library": _LIBRARY_CODES.index(options.library or _stated_library(runs)),
        "may_be_ambig_bam": any(run.aligner.sets_multireads_aside for run in runs),
        "swaps_mate_flags": any(run.aligner.swaps_mate_flags for run in runs),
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


def _stated_library(runs: list[AlignerRun]) -> str | None:
    libraries = {run.library for run in runs if run.aligner.library_options}
    if libraries == {"pbat"}:
        return "pbat"
    return "non-directional" if "non-directional" in libraries else None
