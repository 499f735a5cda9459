"""The options of mstats dmr. Nothing here imports numpy."""

import os
from dataclasses import dataclass

from methstream.contexts import CLASS_NAMES
from methstream.options import Options, context_list, feature_type_option, option

DMR_FORMATS = ("tsv", "bed")


@dataclass(frozen=True)
class DmrOptions(Options):
    context: tuple[str, ...] = option(
        (), "the contexts to test, joined by commas [all]", "CONTEXTS", parse=context_list, choices=CLASS_NAMES
    )
    max_q: float = option(0.05, "write the regions with this q or less", "Q", least=0, most=1)
    all: bool = option(False, "write every candidate, whatever its q")
    min_difference: float = option(0.0, "leave out regions whose levels differ by less", "D", least=0, most=1)
    annotation: str | os.PathLike[str] | None = option(  # noqa: RUF009
        None, "test the features of this BED, GFF3 or GTF, in place of finding regions", "FILE", once=True
    )
    nearest: str | os.PathLike[str] | None = option(  # noqa: RUF009
        None, "add the nearest feature of this BED, GFF3 or GTF, and its distance", "FILE", once=True
    )
    feature_type: tuple[str, ...] = feature_type_option()
    output_format: str | None = option(
        None, "tsv or bed [by the ending of -o, else tsv]", "FORMAT", choices=DMR_FORMATS, short="-O"
    )
