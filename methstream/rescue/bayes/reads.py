"""What follows from comparing the places of each read."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from methstream.rescue.bayes.evidence import Evidence, TileBatch, read_rows
from methstream.runtime import Runtime
from methstream.runtime.buffers import Rechunker
from methstream.runtime.index_sorter import IndexSorter

# A read votes in a check only if its listed places hold this share of it, the same as a vote asks for.
_LEAST_LISTED_SHARE = 0.95
# A check draws by this power of the odds, so that a difference between copies fades unless the reads bear it out.
_DRAW_POWER = 0.4
# Under these odds, an edge in a long duplication is right or wrong for hundreds of reads at once.
NEAR_TIE_ODDS = 4.0
BATCH_PLACES = 1 << 15  # more than any read has
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # the multiplier of Fibonacci hashing

# What a place gives other reads: its share of the read to the coverage and, if voting, its calls as votes on levels.
CONTRIBUTION = np.dtype([("share", np.float16), ("voting", np.uint8)], align=True)
# `number` counts along the chain. `weight` is what the read's listed places give in all. `read` changes between reads.
LISTED_PLACE = np.dtype(
    [
        ("number", np.int64),
        ("first_site", np.int64),
        ("weight", np.float32),
        ("site_count", np.uint16),
        ("read", np.uint16),
    ]
)
# numpy moves plain bytes several times faster than fields.
_LISTED_BYTES = np.dtype((np.void, LISTED_PLACE.itemsize))

ReadScores = Iterable[NDArray[np.floating[Any]]]


class Multireads:
    """All places in read order, in a temporary file. Its methods take their scores in that order."""

    def __init__(self, evidence: Evidence, count: int, runtime: Runtime) -> None:
        self._count, self._runtime, self._file = count, runtime, runtime.scratch_file()
        listed = IndexSorter(count, _LISTED_BYTES, runtime)
        for batch in evidence.tile_batches():
            listed.add(batch.places["serial"], _listed(batch).view(_LISTED_BYTES))
        for rows in listed:
            self._file.append(rows.view(np.uint8))

    def contributions(self, scores: ReadScores, cutoff: float | None) -> IndexSorter:
        """The CONTRIBUTION of each place, as a uint32, along the chain. With no cutoff, every read votes."""
        contributions = IndexSorter(self._count, np.uint32, self._runtime)
        for _, batch in self._batches(scores):
            contributions.add(batch.places["number"], batch.contributions(cutoff).view(np.uint32))
        return contributions

    def checked(self, scores: ReadScores, check: ReadScores) -> Iterator[NDArray[np.float64]]:
        for (_, batch), (_, other) in zip(self._batches(scores), self._batches(check), strict=True):
            yield batch.checked_scores(other)

    def pooled(self, scores: ReadScores) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        for first, batch in self._batches(scores):
            yield np.arange(first, first + len(batch.places)), batch.pooled_scores()

    def _batches(self, scores: ReadScores) -> Iterator[tuple[int, "MultireadBatch"]]:
        first, take = 0, Rechunker(scores).take
        while first < self._count:
            places = read_rows(self._file, LISTED_PLACE, first, min(first + BATCH_PLACES, self._count))
            starts = np.flatnonzero(np.append(True, places["read"][1:] != places["read"][:-1]))
            if first + len(places) < self._count:
                places, starts = places[: starts[-1]], starts[:-1]
            yield first, MultireadBatch(places, starts, take(len(places)).astype(np.float64))
            first += len(places)


def _listed(batch: TileBatch) -> NDArray[np.void]:
    places, rows = batch.places, np.empty(len(batch.places), LISTED_PLACE)
    rows["number"] = np.arange(batch.first_place, batch.first_place + len(places))
    rows["first_site"] = places["first_site"]
    rows["site_count"] = places["site_count"]
    rows["read"] = places["fragment"]
    rows["weight"] = (places["duplicate"] == 0) / (1 + places["missing"] / places["places"])
    return rows


class MultireadBatch:
    """Whole reads, whose places begin at `starts`."""

    def __init__(self, places: NDArray[np.void], starts: NDArray[np.intp], scores: NDArray[np.float64]) -> None:
        self.places, self._starts = places, starts
        self._sizes = np.diff(starts, append=len(places))
        self._log_odds = scores - self._over_read(np.maximum, scores)  # against the read's best place
        self._odds = np.exp(self._log_odds)

    @property
    def posteriors(self) -> NDArray[np.float64]:
        return self._odds / self._over_read(np.add, self._odds)

    def contributions(self, cutoff: float | None) -> NDArray[np.void]:
        weights = self.places["weight"]
        shares = self.posteriors * weights
        sure = self._drawn() & (weights >= _LEAST_LISTED_SHARE) if cutoff is None else shares >= cutoff
        # Where two places of a read share sites, its votes at one would inform it at the other.
        first = self.places["first_site"]
        end = first + self.places["site_count"]
        overlaps = (first < self._over_read(np.add, end * sure)) & (end > self._over_read(np.add, first * sure))
        contributions = np.zeros(len(shares), CONTRIBUTION)
        contributions["share"] = shares
        contributions["voting"] = sure & ~self._over_read(np.logical_or, overlaps & ~sure)
        return contributions

    def checked_scores(self, check: Self) -> NDArray[np.float64]:
        """A read's posteriors go half way to those of the check, if that makes it less sure."""
        own = self.posteriors
        mixed = (own + check.posteriors) / 2
        less_sure = self._over_read(np.maximum, mixed) < self._over_read(np.maximum, own)
        return np.log(mixed, out=self._log_odds.copy(), where=less_sure & (mixed > 0))

    def pooled_scores(self) -> NDArray[np.float64]:
        """Log likelihoods in which the places that nearly tie with the best share their mean.

        A slight edge is usually one uncertain estimate of a region, which all of its reads share. To follow it would
        send every methylated read to one copy, and make up a difference between the copies.
        """
        near = self._odds * NEAR_TIE_ODDS >= 1
        mean = self._over_read(np.add, self._odds * near) / self._over_read(np.add, near.astype(np.intp))
        return np.where(near, np.log(mean), self._log_odds)

    def _drawn(self) -> NDArray[np.bool_]:
        """One place of each read, drawn by the Gumbel-max trick. A hash stands in for chance, so that runs agree."""
        bits = (self.places["number"].astype(np.uint64) + 1) * _GOLDEN_RATIO
        bits = (bits ^ bits >> 32) * _GOLDEN_RATIO
        uniform = ((bits >> 32) + 0.5) / 2**32
        keys = np.exp(_DRAW_POWER * self._log_odds) / -np.log(uniform)
        return keys == self._over_read(np.maximum, keys)

    def _over_read(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(operation.reduceat(values, self._starts), self._sizes)
