"""Copies that the sample may lack. The reads of the other copies fill them, so they do not show as gaps."""

import math

import numpy as np

from methstream.impute.multireads.repeats import RepeatFinder
from methstream.impute.multireads.windows import Windows, outer_windows
from methstream.impute.regional.gaps import GAP, NO_GAPS, Gaps

# Both kinds of read cover about half a read's length at each edge of a copy that the sample has.
_ENTERED_BASES = 100
_DELETED_UNDER = 0.1  # of the sites there. Short reads enter less far, and a flank's read may fit a few by chance.
_SHOWS_DELETIONS, _FEWEST_EXPECTED = 3, 16  # reads at a site, and sites; with fewer, chance can leave the edges bare


def deleted_repeats(windows: Windows, finder: RepeatFinder) -> Gaps:
    """Those that unique reads do not enter, between flanks on one contig."""
    if not _SHOWS_DELETIONS <= finder.usual_depth < math.inf:
        return NO_GAPS
    sites, (firsts, lasts) = windows.sites, outer_windows(windows.steps)
    repeats = np.zeros(len(firsts), GAP)
    repeats["first"], repeats["end"] = windows.starts[firsts], windows.ends[lasts]
    before, after = repeats["first"] - 1, repeats["end"]
    is_inside = (before >= 0) & (after < len(sites))
    before, after = before.clip(min=0), after.clip(max=len(sites) - 1)
    bases = (sites.position[after] - sites.position[before]) * finder.bin_size
    expected = _ENTERED_BASES * (after - before) / bases.clip(min=_ENTERED_BASES)
    is_shown = is_inside & (sites.contig[before] == sites.contig[after]) & (expected >= _FEWEST_EXPECTED)
    return repeats[is_shown & (windows.sites_with_both()[firsts] < _DELETED_UNDER * expected)]
