"""Tell from the reads that a library was not made by bisulfite or EM-seq, which convert unmethylated cytosines."""

from methstream.core import lib
from methstream.count.tally import CountTally
from methstream.errors import DataError

_MIN_CALLS = 500  # of CHH; a few reads may all have escaped conversion
# Even a dense stretch of a plant has more unmethylated CHH than this, beyond what errors give.
_MIN_CONVERTED_CHH = 0.05
# No genome has so few, though one place may. With a second sign of another chemistry, it is enough.
_LOW_CONVERTED_CHH = 0.2
_MOST_LONG_READ_ERRORS = 0.08  # from C to T, which the other mismatches understate
# Where the methylated cytosines are the converted ones, CG leads CHH over more than one place.
_MIN_CG_LEAD, _MIN_STARTS = 0.1, 1000


def check_chemistry(tally: CountTally, label: str) -> None:
    counts = tally.counts
    if sum(counts.sampled_calls[lib.MS_CHH]) < _MIN_CALLS:
        return
    cg, chh = (_converted_share(*counts.sampled_calls[context]) for context in (lib.MS_CG, lib.MS_CHH))
    if chh >= _LOW_CONVERTED_CHH:
        return
    errors = counts.sampled_mismatches / max(counts.sampled_bases, 1)
    is_unconverted = chh - errors < _MIN_CONVERTED_CHH
    seen = f"{label}: these reads are of another chemistry than bisulfite or EM-seq: {chh:.0%} of CHH read as T"
    if cg > max(2 * chh, chh + _MIN_CG_LEAD) and (is_unconverted or counts.starts >= _MIN_STARTS):
        raise DataError(
            f"{seen} and {cg:.0%} of CG, as in TAPS or 5-base; count them with a caller for that chemistry, "
            "such as rastair or DRAGEN"
        )
    if counts.with_modifications and (is_unconverted or chh < _MOST_LONG_READ_ERRORS):
        raise DataError(
            f"{seen}, and their methylation is in MM and ML tags; run modkit pileup --ref ref.fa reads.bam calls.bed, "
            "then hmmimpute -T ref.fa calls.bed"
        )
    if is_unconverted:
        raise DataError(
            f"{seen}; unless the conversion failed, they are TAPS or 5-base (count with rastair or DRAGEN) or "
            "untreated (keep the MM and ML tags of long reads, and count with modkit pileup)"
        )


def _converted_share(retained: int, converted: int) -> float:
    return converted / max(retained + converted, 1)
