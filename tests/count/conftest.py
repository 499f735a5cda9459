from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest

from methstream.contexts import TRINUCLEOTIDES
from methstream.count.counter import count_cytosines
from methstream.count.options import CountOptions
from methstream.count.tally import CountTally
from methstream.io.alignments import open_alignments
from methstream.io.reference import Reference
from methstream.runtime import Runtime
from tests.count.reads import write_inputs


@dataclass
class Counted:
    rows: list
    tally: CountTally

    @property
    def covered(self):
        """{1-based position: (methylated, total)}"""
        return {row[1]: row[3:5] for row in self.rows if row[4]}

    @property
    def dropped(self):
        return {reason: number for reason, number in self.tally.dropped.items() if number}

    @property
    def mbias(self):
        calls = self.tally.mbias
        return Counter({tuple(index): calls[*index] for index in np.argwhere(calls).tolist()})


@pytest.fixture
def count_files(request):
    size = request.getfixturevalue("window") if "window" in request.fixturenames else {}

    def run(fasta, bam, options=None, runtime=None, **sizes):
        sizes = size | sizes
        runtime, tally, rows = runtime or Runtime(), CountTally(mbias=True), []
        with Reference(fasta, runtime) as reference, open_alignments(bam, reference, runtime) as alignments:
            for chunk in count_cytosines(alignments, reference, options or CountOptions(), runtime, tally, **sizes):
                assert 0 < len(chunk) <= runtime.chunk_sites
                names = chunk.contigs.names
                columns = (column.tolist() for column in chunk.columns().values())
                rows += [
                    (names[contig], position, "+-."[strand], methylated, total, TRINUCLEOTIDES[context], *multireads)
                    for contig, position, strand, context, methylated, total, *multireads in zip(*columns, strict=True)
                ]
        return Counted(rows, tally)

    return run


@pytest.fixture
def count(tmp_path, count_files):
    def run(genome, reads, options=None, aligner="bwa-meth", runtime=None, **header):
        sizes = {name: header.pop(name) for name in ("window", "reach") if name in header}
        genome = {"chr1": genome} if isinstance(genome, str) else genome
        return count_files(*write_inputs(tmp_path, genome, reads, aligner, **header), options, runtime, **sizes)

    return run


@pytest.fixture(params=[(13, 5), (64, 64), None], ids=["reads-span-windows", "small-window", "default-window"])
def window(request):
    """A test that asks for this counts with each size of window."""
    return dict(zip(("window", "reach"), request.param, strict=True)) if request.param else {}
