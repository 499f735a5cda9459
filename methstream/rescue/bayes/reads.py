"""What follows from comparing the places of each read."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from methstream.rescue.bayes.evidence import Evidence, Packet, read_rows
from methstream.runtime import Runtime
from methstream.runtime.buffers import Rechunker
from methstream.runtime.index_sorter import IndexSorter

# A read votes in a check if its listed places hold this share of it.
_NEARLY_WHOLE = 0.95
# A check draws by this power of the odds, so that a difference between copies fades unless the reads bear it out.
_DRAW_POWER = 0.4
NEAR_TIE_ODDS = 4.0
BATCH_PLACES = 1 << 15  # more than any read has
_GOLDEN_RATIO = 0x9E3779B97F4A7C15

# What a place gives other reads: its share of the read to the coverage and, if trusted, its calls as votes on levels.
VERDICT = np.dtype([("share", np.float16), ("trusted", np.uint8)], align=True)
# `number` counts along the chain. `weight` is what the read's listed places give in all. `read` changes between reads.
_LISTED = np.dtype(
    [
        ("number", np.int64),
        ("first_site", np.int64),
        ("weight", np.float32),
        ("site_count", np.uint16),
        ("read", np.uint16),
    ]
)
# numpy moves plain bytes several times faster than fields.
_LISTED_BYTES = np.dtype((np.void, _LISTED.itemsize))

ReadScores = Iterable[NDArray[np.floating[Any]]]


class Reads:
    """All places in read order, in a temporary file. Its methods take their scores in that order."""

    def __init__(self, evidence: Evidence, count: int, runtime: Runtime) -> None:
        self._count, self._runtime, self._file = count, runtime, runtime.scratch_file()
        listed = IndexSorter(count, _LISTED_BYTES, runtime)
        for packet in evidence.packets():
            listed.add(packet.places["serial"], _listed(packet).view(_LISTED_BYTES))
        for rows in listed:
            self._file.append(rows.view(np.uint8))

    def verdicts(self, scores: ReadScores, cutoff: float | None) -> IndexSorter:
        """The VERDICT of each place, as a uint32, along the chain. With no cutoff, every read votes."""
        verdicts = IndexSorter(self._count, np.uint32, self._runtime)
        for _, batch in self._batches(scores):
            verdicts.add(batch.places["number"], batch.verdicts(cutoff).view(np.uint32))
        return verdicts

    def checked(self, scores: ReadScores, check: ReadScores) -> Iterator[NDArray[np.float64]]:
        for (_, batch), (_, other) in zip(self._batches(scores), self._batches(check), strict=True):
            yield batch.checked_scores(other)

    def pooled(self, scores: ReadScores) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        for first, batch in self._batches(scores):
            yield np.arange(first, first + len(batch.places)), batch.pooled_scores()

    def _batches(self, scores: ReadScores) -> Iterator[tuple[int, "_Batch"]]:
        first, take = 0, Rechunker(scores).take
        while first < self._count:
            places = read_rows(self._file, _LISTED, first, min(first + BATCH_PLACES, self._count))
            starts = np.flatnonzero(np.append(True, places["read"][1:] != places["read"][:-1]))
            if first + len(places) < self._count:
                places, starts = places[: starts[-1]], starts[:-1]
            yield first, _Batch(places, starts, take(len(places)).astype(np.float64))
            first += len(places)


def _listed(packet: Packet) -> NDArray[np.void]:
    places, rows = packet.places, np.empty(len(packet.places), _LISTED)
    rows["number"] = np.arange(packet.first_place, packet.first_place + len(places))
    rows["first_site"], rows["site_count"], rows["read"] = (
        places["first_site"],
        places["site_count"],
        places["fragment"],
    )
    rows["weight"] = (places["duplicate"] == 0) / (1 + places["missing"] / places["places"])
    return rows


class _Batch:
    """Whole reads, whose places begin at `starts`."""

    def __init__(self, places: NDArray[np.void], starts: NDArray[np.intp], scores: NDArray[np.float64]) -> None:
        self.places, self._starts = places, starts
        self._sizes = np.diff(starts, append=len(places))
        self._log_odds = scores - self._over_read(np.maximum, scores)  # against the read's best place
        self._odds = np.exp(self._log_odds)

    @property
    def posteriors(self) -> NDArray[np.float64]:
        return self._odds / self._over_read(np.add, self._odds)

    def verdicts(self, cutoff: float | None) -> NDArray[np.void]:
        weights = self.places["weight"]
        shares = self.posteriors * weights
        sure = self._drawn() & (weights >= _NEARLY_WHOLE) if cutoff is None else shares >= cutoff
        # Where two places of a read share sites, its votes at one would inform it at the other.
        first = self.places["first_site"]
        end = first + self.places["site_count"]
        overlaps = (first < self._over_read(np.add, end * sure)) & (end > self._over_read(np.add, first * sure))
        verdicts = np.zeros(len(shares), VERDICT)
        verdicts["share"], verdicts["trusted"] = shares, sure & ~self._over_read(np.logical_or, overlaps & ~sure)
        return verdicts

    def checked_scores(self, check: Self) -> NDArray[np.float64]:
        """A read's posteriors go half way to those of the check, if that makes it less sure."""
        own = self.posteriors
        mixed = (own + check.posteriors) / 2
        less_sure = self._over_read(np.maximum, mixed) < self._over_read(np.maximum, own)
        return np.log(mixed, out=self._log_odds.copy(), where=less_sure & (mixed > 0))

    def pooled_scores(self) -> NDArray[np.float64]:
        """Log likelihoods in which the places that nearly tie with the best share their mean.

        A slight edge is usually one hunch about a region, which all of its reads share. To follow it would send every
        methylated read to one copy, and make up a difference between the copies.
        """
        near = self._odds * NEAR_TIE_ODDS >= 1
        mean = self._over_read(np.add, self._odds * near) / self._over_read(np.add, near.astype(np.intp))
        return np.where(near, np.log(mean), self._log_odds)

    def _drawn(self) -> NDArray[np.bool_]:
        """One place of each read, by a race of exponential times. They come from a hash, so that runs agree."""
        bits = (self.places["number"].astype(np.uint64) + 1) * _GOLDEN_RATIO
        bits = (bits ^ bits >> 32) * _GOLDEN_RATIO
        speeds = np.exp(_DRAW_POWER * self._log_odds) / -np.log(((bits >> 32) + 0.5) / 2**32)
        return speeds == self._over_read(np.maximum, speeds)

    def _over_read(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(operation.reduceat(values, self._starts), self._sizes)
