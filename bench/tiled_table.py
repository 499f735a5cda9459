"""usage: python -m bench.tiled_table CX_REPORT OUTPUT

Tile a real CX report to 8 million cytosines on four contigs, thinning each tile afresh to 5x.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from methstream.runtime import Runtime
from methstream.sites import Contigs, Sites
from methstream.tables.reader import read_table
from methstream.tables.writer import write_table

CYTOSINES, CONTIGS, DEPTH = 8_000_000, 4, 5


def tiles(real: Sites) -> Iterator[Sites]:
    rng = np.random.default_rng(1)
    contigs = Contigs(f"chr{number + 1}" for number in range(CONTIGS))
    kept = DEPTH / real.total.mean()
    for contig in range(CONTIGS):
        for tile in range(round(CYTOSINES / CONTIGS / len(real))):
            methylated = rng.binomial(real.methylated, kept)
            yield replace(
                real,
                contigs=contigs,
                contig=np.full(len(real), contig, np.int32),
                position=real.position + tile * (real.position[-1] + 10),
                methylated=methylated.astype(np.uint32),
                total=(methylated + rng.binomial(real.total - real.methylated, kept)).astype(np.uint32),
            )


if __name__ == "__main__":
    write_table(sys.argv[2], tiles(Sites.join(list(read_table(sys.argv[1], Runtime())))), "cx", Runtime())
