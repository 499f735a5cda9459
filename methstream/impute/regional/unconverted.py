"""Counts without the molecules that escaped conversion."""

from dataclasses import replace

from methstream.core import lib
from methstream.hmm.model import ChainBlock


def without_unconverted(block: ChainBlock, prior: float) -> ChainBlock:
    if not prior:
        return block
    sites = replace(block.sites, methylated=block.sites.methylated.copy(), total=block.sites.total.copy())
    lib.ms_drop_unconverted(sites.as_struct(), prior)
    return replace(block, sites=sites)
