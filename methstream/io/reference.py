"""The reference genome, with random access in constant memory however the FASTA was stored."""

import os
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from methstream.contexts import BASES
from methstream.errors import DataError
from methstream.io.fasta import LETTERS, PackedFasta
from methstream.io.fasta_index import IndexedFasta
from methstream.io.source import open_source
from methstream.runtime import Runtime
from methstream.sites import Contigs

__all__ = ["BASE_CODES", "LETTERS", "Reference"]

BASE_CODES = bytes(BASES.index(letter if letter in "ACGT" else "N") for letter in LETTERS.decode())


class Reference:
    """Any thread may read from it."""

    def __init__(self, path: str | os.PathLike[str], runtime: Runtime) -> None:
        self._fasta: IndexedFasta | PackedFasta
        self.indexed_path: str | None = None  # set if htslib can read the user's file as it is
        try:
            self._fasta = IndexedFasta(os.fspath(path))
            self.label = self.indexed_path = self._fasta.path
        except (OSError, ValueError, OverflowError):
            with open_source(path, runtime) as source:
                self._fasta, self.label = PackedFasta(source, runtime), source.label
        self.contigs = self._fasta.contigs
        assert self.contigs.lengths is not None
        self.lengths = self.contigs.lengths

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._fasta.close()

    def fetch(self, contig: int, start: int, end: int, alphabet: bytes = BASE_CODES) -> NDArray[np.uint8]:
        """The bases from 0-based `start` up to `end`, as codes or as LETTERS. Beyond the contig they are N."""
        first, last = max(start, 0), min(end, int(self.lengths[contig]))
        bases = np.empty(end - start, np.uint8)
        if last - first < end - start:
            bases.fill(alphabet[-1])
        if first < last:
            self._fasta.read_into(bases[first - start : last - start], contig, first, alphabet)
        return bases

    def fetch_many(
        self, contigs: NDArray[np.int32], starts: NDArray[np.int64], ends: NDArray[np.int64], alphabet: bytes
    ) -> NDArray[np.uint8]:
        """What `fetch` gives for each of many short intervals, laid end to end."""
        first, last = (np.clip(edge, 0, self.lengths[contigs]) for edge in (starts, ends))
        bases, first_in_bases = self._fasta.read_many(contigs, first, last, alphabet)
        widths = ends - starts
        positions = np.arange(widths.sum()) + np.repeat(ends - np.cumsum(widths), widths)
        inside = (positions >= 0) & (positions < np.repeat(last, widths))
        indexes = positions + np.repeat(first_in_bases - first, widths)
        return np.append(bases, np.uint8(alphabet[-1]))[np.where(inside, indexes, -1)]

    def windows(self, contig: int, size: int) -> Iterator[tuple[int, int]]:
        length = int(self.lengths[contig])
        return ((start, min(start + size, length)) for start in range(0, length, size))

    def match(self, contigs: Contigs, label: str) -> NDArray[np.int32]:
        """The index here of each contig of another file, whose names and lengths must agree with ours."""
        indexes = np.empty(len(contigs), np.int32)
        for number, name in enumerate(contigs.names):
            indexes[number] = index = self.index_of(name, label)
            if contigs.lengths is not None and contigs.lengths[number] != self.lengths[index]:
                raise DataError(
                    f"{label}: contig {name} has {contigs.lengths[number]:,} bases, but {self.lengths[index]:,} in "
                    f"{self.label}; give -T the FASTA that the reads were aligned to"
                )
        return indexes

    def index_of(self, name: str, label: str) -> int:
        """The index of a contig that the file `label` names."""
        index = self.contigs.find(name)
        if index is None:
            raise DataError(
                f"{label}: contig {name} is not in {self.label}, which has {self.contigs.spellings()}; "
                "give -T the FASTA that the reads were aligned to"
            )
        return index
