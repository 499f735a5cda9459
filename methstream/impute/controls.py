"""A contig that is named as unmethylated, but is a kit's methylated spike-in."""

from typing import Any

from numpy.typing import NDArray

from methstream.contexts import CG
from methstream.errors import DataError

_FEWEST_CG_READS = 50
_METHYLATED_FROM, _CONVERTED_UNDER = 0.8, 0.2  # in CG, and in the other contexts, where failed conversion shows too


def refuse_methylated_control(name: str, methylated: NDArray[Any], total: NDArray[Any]) -> None:
    """The reads are one contig's, by context class. Beside CHH or another control, its CG would go unnoticed."""
    is_methylated = total[CG] >= _FEWEST_CG_READS and methylated[CG] > _METHYLATED_FROM * total[CG]
    if is_methylated and methylated.sum() - methylated[CG] <= _CONVERTED_UNDER * (total.sum() - total[CG]):
        raise DataError(
            f"the control contig {name} shows C in {methylated[CG] / total[CG]:.0%} of its CG reads, so it is "
            "methylated, as EM-seq's pUC19 is; give --control only unmethylated contigs"
        )
