"""What to count, and which rows to give."""

import os
from dataclasses import dataclass

from methstream.aligners.libraries import LIBRARIES
from methstream.contexts import CLASS_NAMES
from methstream.errors import UsageError


@dataclass(frozen=True)
class CountOptions:
    """Each field is the cgcount option of the same name."""

    min_mapq: int | None = None  # 10, but 0 for Bismark's reads and for rescued ones
    min_base_quality: int = 5
    keep_unmapped: bool = False
    keep_secondary: bool = False
    keep_supplementary: bool = False
    keep_duplicates: bool = False
    keep_qc_fail: bool = False
    keep_improper: bool = False
    keep_multimapped: bool = False
    no_rescued: bool = False
    min_conversion: float = 0.0
    library: str | None = None  # directional, unless the aligner shows otherwise
    trim_r1_5prime: int = 0
    trim_r1_3prime: int = 0
    trim_r2_5prime: int = 0
    trim_r2_3prime: int = 0
    contexts: tuple[str, ...] = CLASS_NAMES
    regions: tuple[str, ...] = ()
    bed: str | os.PathLike[str] | None = None
    min_depth: int = 0
    merge_cg: bool = False
    max_variant_share: float = 1.0
    min_opposite_depth: int = 4

    def __post_init__(self) -> None:
        if self.library not in (None, *LIBRARIES):
            raise UsageError(f"no library is named {self.library}; choose from {', '.join(LIBRARIES)}")
        if not self.contexts or not set(self.contexts) <= set(CLASS_NAMES):
            raise UsageError(f"the contexts must be among {', '.join(CLASS_NAMES)}, not {self.contexts!r}")
