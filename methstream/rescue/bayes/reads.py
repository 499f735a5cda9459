"""From the scores of a read's places to their posteriors, allowing that it may be from none of them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import Floats
from methstream.rescue.bayes.molecules import PATTERNS

SCORED_PLACE = np.dtype(
    [
        ("score", np.float32),  # the log likelihood of the read there
        ("blind", np.float32),  # the same without its methylation
        ("patterns", np.float16, len(PATTERNS)),  # what the score gains if the molecule follows each pattern
        ("support", np.float16),  # what it has gained from the methylation of the unique reads
        ("diverged", np.float16),  # what it also gains if the read is from a diverged copy of the place
        ("depth", np.float16),
        ("starts", np.float16),  # of the other fragments around the place
        ("mixedness", np.uint8),  # an index of _SHARES
        ("partialness", np.uint8),  # likewise
        ("read", np.uint8),  # changes from one read to the next, and has MS_NEAR_TIE
        ("repeat_starts", np.uint8),  # an index of _STARTS_BY_STEP, or 0 if the read's list lacks some places
    ]
)
SCORED_BYTES = np.dtype((np.void, SCORED_PLACE.itemsize))  # numpy moves plain bytes several times faster than fields

# The share of the evidence that counts. The fitted levels and weights are estimates that all the reads of a repeat
# share, so at face value the reads just over a cutoff are less often right than it says.
EVIDENCE_WEIGHT = 0.85
# Until its own reads show otherwise, a copy is as likely as not to be methylated like another of its family.
_ALIKE_SHARE = 0.5
# Under these odds, an edge in a long duplication is right or wrong for hundreds of reads at once.
_POOLED_ODDS = 2.0
_NEAR_TIE_HOLDS = 0.8  # where its deciding bases say nothing, the aligner's place has about a half at most
_ROUNDING = 1e-4  # more than a posterior gains from being stored in single precision
_LEAST_KEPT = 1e-3  # of the best place's lead, so that --min-posterior 0 still picks it
# A read shows that no place suits it only if unique reads show what each place is like.
_LEAST_KNOWN_DEPTH = 1
_PRIOR_PLACES = 50  # that are not mixed
# A copy's few unique reads can hide that it is mixed, and placing the reads that agree with them repeats their noise.
# The doubt grows evenly with the share of mixed copies, since any threshold would fall between some replicates.
_MIXED_PER_SEEN = 2  # about half of the mixed copies show as such
_MOST_HIDDEN_MIXEDNESS = 0.5
# A masked place counts as so mixed that a posterior of 1% there takes the read's whole lead.
_SHARES = np.append(np.arange(lib.MS_BAYES_MASKED) / 100, 100)
_STARTS_BY_STEP = np.append(0, np.exp(np.arange(1, 256) / lib.MS_BAYES_STARTS_STEPS))


class MultireadBatch:
    """The places of whole reads."""

    def __init__(self, places: NDArray[np.void]) -> None:
        self.places, self._starts = places, _read_starts(places)
        self.sizes = np.diff(self._starts, append=len(places))

    def subset(self, is_kept: NDArray[np.bool_]) -> "MultireadBatch":
        """The places of some whole reads."""
        places, sizes = self.places.view(SCORED_BYTES)[is_kept].view(SCORED_PLACE), self.sizes[is_kept[self._starts]]
        places["read"] = np.repeat(np.arange(len(sizes)) % 2, sizes)  # new neighbours must differ
        return MultireadBatch(places)

    def origins(self) -> Floats:
        """[read, origin]: the likelihood that it is from a listed place, then from a copy with each pattern."""
        origins = np.empty((len(self._starts), lib.MS_BAYES_ORIGINS))
        places = ffi.from_buffer("ms_bayes_scored[]", self.places)
        check(lib.ms_bayes_origins(places, len(places), pointer(origins), len(origins)))
        return origins

    def repeat_starts(self) -> Floats:
        """Each read's mean over its places, or 0 if its list is cut."""
        return np.add.reduceat(_STARTS_BY_STEP[self.places["repeat_starts"]], self._starts) / self.sizes

    def shallower_than(self, starts: float) -> "MultireadBatch":
        return self.subset(np.repeat(self.repeat_starts() < starts, self.sizes))

    def known(self) -> "MultireadBatch":
        """The reads whose lists are whole, and whose places unique reads all show."""
        return self.subset(self._over_read(np.logical_and, self._is_known))

    def known_mixedness(self) -> Floats:
        return _SHARES[self.places["mixedness"][self._is_known]]

    def is_confirmed(self, have_one_copy: Callable[["MultireadBatch"], NDArray[np.bool_]]) -> NDArray[np.bool_]:
        """For each place, whether its read is a near tie whose place stands, by its sequence or for want of a rival.

        To keep or doubt reads by their methylation would bias the level of a copy.
        """
        is_confirmed = self.places["read"][self._starts] & lib.MS_NEAR_TIE > 0
        if is_confirmed.any():
            depths = self.places["repeat_starts"]
            has_no_rival = have_one_copy(self) & (depths[self._starts] == np.maximum.reduceat(depths, self._starts))
            is_confirmed &= (self._by_sequence()[self._starts] > _NEAR_TIE_HOLDS) | has_no_rival
        return np.repeat(is_confirmed, self.sizes)

    def first_posteriors(self, least: float) -> tuple[Floats, NDArray[np.bool_]]:
        """The logs before `log_posteriors` takes from the lead, and for each place whether its read's reach `least`."""
        posteriors, best = self._pooled_posteriors()
        with np.errstate(divide="ignore"):
            return np.log(posteriors), best >= least - _ROUNDING

    def log_posteriors(self, listed: Floats, hidden_if_bare: float = 0) -> Floats:
        """Each read's best place loses part of its lead over an even share, for these reasons.

        The read is from a listed place only with the chance `listed`. And where a copy's molecules are of two kinds,
        only one kind can be told from the other copy's, so placing those would make the copy look like them alone.
        Chance does the same to the molecules of a partly methylated copy, so there only their sequence counts.

        A read with one place, as a unique mate leaves it, has the chance `listed`: its mate may be misplaced too.
        At a masked place, it may well be.
        """
        posteriors, best = self._pooled_posteriors()
        even, listed = np.repeat(1 / self.sizes, self.sizes), np.repeat(listed, self.sizes)
        lead = best * listed - even
        hidden = (hidden_if_bare / (1 + self.places["depth"].astype(np.float64))).clip(max=_MOST_HIDDEN_MIXEDNESS)
        mixedness = hidden + (1 - hidden) * _SHARES[self.places["mixedness"]]
        partialness = self._over_read(np.add, posteriors * _SHARES[self.places["partialness"]])
        by_sequence = self._over_read(np.maximum, self._by_sequence() * (posteriors == best)) * listed - even
        lead = np.maximum(lead * (1 - partialness), np.minimum(lead, by_sequence))
        lead *= 1 - self._over_read(np.add, posteriors * mixedness).clip(max=1)
        kept = np.divide(lead, best - even, out=np.zeros_like(lead), where=(lead > 0) & (best > even))
        kept = kept.clip(_LEAST_KEPT, 1)
        if_alone = np.where(self.places["mixedness"] == lib.MS_BAYES_MASKED, 0, listed).clip(min=_LEAST_KEPT)
        with np.errstate(divide="ignore"):
            return np.log(np.where(even < 1, kept * posteriors + (1 - kept) * even, if_alone))

    @cached_property
    def _is_known(self) -> NDArray[np.bool_]:
        return (self.places["depth"] >= _LEAST_KNOWN_DEPTH) & (self.places["repeat_starts"] > 0)

    def _pooled_posteriors(self) -> tuple[Floats, Floats]:
        """Each place's, and the greatest of its read's."""
        rules = ffi.new("ms_bayes_comparison *", (EVIDENCE_WEIGHT, _ALIKE_SHARE, _POOLED_ODDS))
        places, (posteriors, best) = ffi.from_buffer("ms_bayes_scored[]", self.places), np.empty((2, len(self.places)))
        lib.ms_bayes_compare_places(rules, places, len(places), pointer(posteriors), pointer(best))
        return posteriors, best

    def _by_sequence(self) -> Floats:
        """Each place's posterior without the read's methylation."""
        scores = EVIDENCE_WEIGHT * self.places["blind"]
        odds = np.exp(scores - self._over_read(np.maximum, scores), dtype=np.float64)
        return odds / self._over_read(np.add, odds)

    def _over_read(self, operation: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(operation.reduceat(values, self._starts), self.sizes)


def hidden_mixedness(known: Floats) -> float:
    """What the `known_mixedness` of a sample leads one to expect at a place that no unique read shows."""
    mixed_share = known.sum() / (len(known) + _PRIOR_PLACES)
    return min(_MIXED_PER_SEEN * float(mixed_share), 1)


def whole_reads(chunks: Iterable[NDArray[np.void]], size: int) -> Iterator[MultireadBatch]:
    """Batches of about `size` places in read order, cut in the same way however they arrive."""
    waiting = np.empty(0, SCORED_PLACE)
    for chunk in chunks:
        waiting = np.concatenate([waiting.view(SCORED_BYTES), chunk.view(SCORED_BYTES)]).view(SCORED_PLACE)
        while len(waiting) > size:
            last_read = _read_starts(waiting[:size])[-1]
            yield MultireadBatch(waiting[:last_read])
            waiting = waiting[last_read:]
    yield MultireadBatch(waiting)


def _read_starts(places: NDArray[np.void]) -> NDArray[np.intp]:
    return np.flatnonzero(np.append(len(places) > 0, places["read"][1:] != places["read"][:-1]))
