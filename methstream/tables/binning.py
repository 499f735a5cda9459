"""Tables whose rows are bins."""

from methstream.contexts import CLASS_NAMES
from methstream.keys import MAX_POSITION
from methstream.sites import StreamInfo


def is_binned(info: StreamInfo) -> bool:
    """Bins that all lie at the first base of a contig do not show their width."""
    return info.bin_width > 1 or (not info.strands_known and info.merged == (info.contexts or CLASS_NAMES))


def overhang(info: StreamInfo) -> int:
    """The bases that a row covers after its position, as far as a key reaches."""
    return min(info.bin_width - 1, MAX_POSITION)
