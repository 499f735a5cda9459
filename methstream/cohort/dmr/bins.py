"""The counts of one context in short bins, by sample, and their temporary file."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.dmr.linkage import TERMS
from methstream.hmm.chains import evenly_spread
from methstream.keys import split_keys
from methstream.runtime.block_file import BlockFile
from methstream.sites import run_edges

BIN_BASES = 50  # well under a read, so that a bin's sites have much the same molecules
COUNTS = ("methylated", "total")
WORST_NON_CONVERSION = 0.04  # of an ordinary library
_BLOCK_CELLS = 1 << 16
_BLOCK_BINS = (1 << 10, 1 << 13)  # the least and the most

# Rows of `bin_type`. `first` and `last` are the keys (methstream.keys) of the outermost sites.
# `has_methylated_site` says whether some site has more methylated reads than failed conversion could give.
# The TERMS of linkage are 0 unless they were measured.
Bins = NDArray[Any]


def bin_type(samples: int) -> np.dtype[Any]:
    counts = [(name, np.float64, (samples,)) for name in COUNTS]
    integers = [(name, np.int64) for name in ("first", "last", "sites", "has_methylated_site", *TERMS)]
    return np.dtype([*integers, *counts])


def _plainly_methylated(methylated: NDArray[np.uint32], total: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """By site: in one sample, or in all together. The counts are [sample, site]."""

    def is_too_many(methylated: NDArray[Any], total: NDArray[Any]) -> NDArray[np.bool_]:
        """At any depth, the worst library gives so many by a chance of under 1%."""
        expected = WORST_NON_CONVERSION * total
        too_many: NDArray[np.bool_] = methylated >= expected + 2.5 * np.sqrt(expected) + 2
        return too_many

    pooled = methylated.sum(axis=0)
    found = is_too_many(pooled, total.sum(axis=0))
    rest = np.flatnonzero(~found & (pooled > 2))
    found[rest] = is_too_many(methylated[:, rest], total[:, rest]).any(axis=0)
    return found


def _bin_starts(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    return keys - split_keys(keys)[1] % BIN_BASES


class BinStore:
    """Blocks of bins. Their edges depend on the content alone, whatever the chunks that are added."""

    def __init__(self, samples: int, file: BlockFile) -> None:
        self._type, self._file = bin_type(samples), file
        self._block_bins = int(np.clip(_BLOCK_CELLS // samples, *_BLOCK_BINS))
        self._held: Bins = np.empty(0, self._type)
        self._spans: list[tuple[int, int]] = []
        self.checksums = [0] * samples  # of each sample's counts
        self.order = np.arange(samples)  # in which the samples are read back
        self.bin_count = 0

    def __len__(self) -> int:
        return len(self._spans)

    def add(
        self,
        keys: NDArray[np.int64],
        methylated: NDArray[np.uint32],
        total: NDArray[np.uint32],
        linkage: NDArray[np.uint32] | None = None,
    ) -> None:
        """The counts are [sample, site], and `linkage` is [term, site]."""
        if not len(keys):
            return
        edges = run_edges(_bin_starts(keys))
        bins = np.zeros(len(edges) - 1, self._type)
        bins["first"], bins["last"], bins["sites"] = keys[edges[:-1]], keys[edges[1:] - 1], np.diff(edges)
        bins["has_methylated_site"] = np.logical_or.reduceat(_plainly_methylated(methylated, total), edges[:-1])
        for name, counts in (("methylated", methylated), ("total", total)):
            running = np.cumsum(counts, axis=1, dtype=np.int64).take(edges[1:] - 1, axis=1)
            bins[name] = np.diff(running, axis=1, prepend=0).T
        if linkage is not None:
            for name, terms in zip(TERMS, linkage, strict=True):
                bins[name] = np.add.reduceat(terms, edges[:-1], dtype=np.int64)
        if len(self._held) and _bin_starts(self._held["first"][-1:]) == _bin_starts(keys[:1]):
            for name in ("sites", *COUNTS, *TERMS):
                self._held[name][-1] += bins[name][0]
            self._held["has_methylated_site"][-1] |= bins["has_methylated_site"][0]
            self._held["last"][-1], bins = bins["last"][0], bins[1:]
        self._held = np.concatenate([self._held, bins])
        while len(self._held) > self._block_bins:  # the last bin may yet grow
            self._write_block()

    def finish(self) -> None:
        if len(self._held):
            self._write_block()

    def read(self, index: int) -> Bins:
        (block,) = self._file.between(*self._spans[index])
        bins = np.frombuffer(block, self._type).copy()
        for name in COUNTS:
            bins[name] = bins[name].take(self.order, axis=1)
        return bins

    def spread(self, bins: int) -> Iterator[Bins]:
        """Evenly spread blocks that hold about this many bins, or all the blocks."""
        return map(self.read, evenly_spread(self.spread_count(bins), len(self)))

    def spread_count(self, bins: int) -> int:
        return min(len(self), max(bins // self._block_bins, 1))

    def _write_block(self) -> None:
        block, self._held = self._held[: self._block_bins], self._held[self._block_bins :]
        start = self._file.size
        self._file.extend([block.tobytes()])
        self._spans.append((start, self._file.size))
        self._held = self._held.copy()  # lets the block go
        for sample, checksum in enumerate(self.checksums):
            self.checksums[sample] = zlib.crc32(b"".join(block[name][:, sample].tobytes() for name in COUNTS), checksum)
        self.bin_count += len(block)
