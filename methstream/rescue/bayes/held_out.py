"""The sample tests the model: half of some unique reads are scored at their own places, given the other half."""

from collections.abc import Iterator
from functools import partial

from methstream.core import ffi, lib
from methstream.rescue.bayes.pileup import Pileup
from methstream.rescue.bayes.tiles import TilePart, tile_parts
from methstream.rescue.differences import as_candidates
from methstream.rescue.scorer import ScoringInput
from methstream.runtime.block_file import BlockFile
from methstream.runtime.buffers import OutputBuffers, transform

# Runs of consecutive reads, spread over the input. A run at 20x spans several regions.
_RUNS = 32
_RUN_READS = 1024


class HeldOutReads:
    def __init__(self, inputs: ScoringInput) -> None:
        self._inputs = inputs
        self._halves = BlockFile(inputs.runtime), BlockFile(inputs.runtime)
        sampler = ffi.new("ms_read_sampler *", (max(inputs.unique_count // _RUNS, _RUN_READS), _RUN_READS))
        outputs = OutputBuffers(2, inputs.runtime.block_bytes)
        for blocks in transform(partial(lib.ms_sample_reads, sampler), inputs.differences(), outputs):
            for half, block in zip(self._halves, blocks, strict=True):
                half.append(block)

    def tile_parts(self) -> Iterator[TilePart]:
        """Each half as candidates, in windows that hold the other half."""
        fetch, runtime = self._inputs.fetch, self._inputs.runtime
        for seen, held_out in (self._halves, self._halves[::-1]):
            candidates = as_candidates(held_out.between(0, held_out.size), fetch, runtime)
            yield from tile_parts(candidates, Pileup(seen.between(0, seen.size), fetch), runtime)
