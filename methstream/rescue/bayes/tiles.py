"""The candidates of each tile of the genome, with all that lies around them."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from methstream.core import check, lib, pointer
from methstream.hmm.model import Floats
from methstream.rescue.bayes.pileup import BIN_BASES, MultireadPileup, Pileup, Window
from methstream.rescue.scorer import CandidateBatch, candidate_batches
from methstream.runtime import Runtime
from methstream.runtime.block_file import TIGHT, BlockFile
from methstream.runtime.buffers import Buffer, ByteArray

# Tiles are fixed, so that no score depends on how the input was cut into chunks. No window reaches beyond the next.
TILE_BASES = 3200 * BIN_BASES
# The evidence is taken so far to each side of a tile's candidates. A shorter flank places fewer reads.
FLANK_BASES = 2000
_PART_BLOCKS = 2  # of a tile's candidates are held in memory, and scored as one part
_PLAIN_BLOCKS = 8  # more wait in a file as they are; only a tile as deep as an organelle's is worth compressing


class TilePart(NamedTuple):
    """Some or all of the candidates that start in one tile."""

    candidates: ByteArray
    window: Window
    multireads: MultireadPileup
    shared: Floats  # the multireads that start in each bin of the window, each counting equally at its places
    own_bins: slice  # those that lie in the tile; empty in all of its parts but one


class _Tile:
    def __init__(self, contig: int, start: int, batches: Iterable[CandidateBatch], runtime: Runtime) -> None:
        self.contig, self.start = contig, start
        self.shared = np.zeros(TILE_BASES // BIN_BASES)
        self.multireads = MultireadPileup(start, TILE_BASES)
        self.first_base, self.end_base = start + TILE_BASES, start  # of its candidates
        self._held: list[ByteArray] = []
        self._file: BlockFile | None = None
        held_bytes = 0
        for batch in batches:
            check(lib.ms_bayes_add_shares(Buffer(batch.data).struct, start, pointer(self.shared), len(self.shared)))
            self.first_base, self.end_base = min(self.first_base, batch.start), max(self.end_base, batch.end)
            if batch.serials.max() < 0:
                continue
            self.multireads.add(batch.data)
            if held_bytes >= _PART_BLOCKS * runtime.block_bytes:
                self._file = self._file or BlockFile(runtime)
                self._file.level = TIGHT if self._file.size >= _PLAIN_BLOCKS * runtime.block_bytes else None
                self._file.append(np.concatenate(self._held))
                self._held, held_bytes = [], 0
            self._held.append(batch.data)
            held_bytes += len(batch.data)

    def parts(self) -> Iterator[ByteArray]:
        """In order. They can be read once, and there is at least one."""
        if self._file:
            for part in self._file.between(0, self._file.size, release=True):
                yield np.frombuffer(part, np.uint8)
            self._file.close()
        held, self._held = self._held, []
        yield held[0] if len(held) == 1 else np.concatenate(held or [np.empty(0, np.uint8)])


def tile_parts(candidates: Iterable[ByteArray], pileup: Pileup, runtime: Runtime) -> Iterator[TilePart]:
    """A tile waits for the next, whose candidates add to the coverage of its flank."""
    grouped = groupby(candidate_batches(candidates, TILE_BASES), lambda some: (some.contig, some.start // TILE_BASES))
    tiles = (_Tile(contig, number * TILE_BASES, batches, runtime) for (contig, number), batches in grouped)
    before, tile = None, next(tiles, None)
    for after in chain(tiles, [None]):
        if tile is None:
            break
        window = pileup.window(tile.contig, tile.first_base - FLANK_BASES, tile.end_base + FLANK_BASES)
        shared = np.zeros(window.bin_count)
        for near in before, tile, after:
            if near and near.contig == tile.contig:
                bins = _bins_of(near, window)
                shared[bins] = near.shared[bins.start + (window.start - near.start) // BIN_BASES :][: len(shared[bins])]
        own_bins = _bins_of(tile, window)
        for part in tile.parts():
            yield TilePart(part, window, tile.multireads, shared, own_bins)
            own_bins = slice(0)
        before, tile = tile, after


def _bins_of(tile: _Tile, window: Window) -> slice:
    first = (tile.start - window.start) // BIN_BASES
    return slice(max(first, 0), max(first + len(tile.shared), 0))
