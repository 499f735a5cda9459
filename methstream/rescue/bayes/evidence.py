"""The chain of sites and the candidates' calls, in temporary files."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.rescue.bayes.pileup import PileupWindow, windows
from methstream.rescue.scorer import Batches, CandidateBatch, ScoringInput
from methstream.runtime.buffers import struct_dtype
from methstream.runtime.scratch import ScratchFile

SITE = struct_dtype("ms_bayes_site")
PLACE = struct_dtype("ms_bayes_place")

# The chain is decoded in fixed tiles, so that no score depends on how the input was cut into chunks.
TILE_SITES = 1 << 15  # its forward and backward messages take 2 MB
MARGIN_SITES = 1 << 10  # decoded to each side: a few kb, further than the flank that is kept around a candidate
# These two bound the memory of a deep tile, and change no score.
BATCH_PLACES = 1 << 13
BATCH_CALLS = 1 << 20
# The fits see at most 524,288 sites, as hmmimpute's first fit does, in spans that each hold many regions.
_SAMPLE_SPANS = 128
_SPAN_SITES = 1 << 12

# The mean squared difference in level between the strands of a CG, past chance, that unties them. Levels would differ
# by a quarter, far more than where CG methylation is maintained.
_MOST_DISCORDANCE = 0.06
_PRIOR_CONCORDANT_SITES = 50  # so that a few discordant sites in a small sample do not untie them

# A histogram of fragment lengths is smoothed over this many bases to each side, less than a library's usual spread.
_LENGTH_SMOOTHING = 20
# So that no length is ruled out, a share of the pairs and some pseudocounts are spread over a range of lengths.
_OUTLIER_SHARE = 0.02
_PRIOR_PAIRS = 50
_OUTLIER_RANGE = 1000


@dataclass(frozen=True, slots=True)
class TileBatch:
    """Places that begin in one tile, and the sites that are decoded for that tile."""

    places: NDArray[np.void]
    calls: NDArray[np.uint8]
    first_site: int
    sites: NDArray[np.void]

    def means(self, values: NDArray[np.float32]) -> NDArray[np.float64]:
        """From [site, column], each place's mean over its sites. A place with none takes the next site."""
        sums = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values, axis=0, out=sums[1:], dtype=np.float64)
        first, count = self.places["first_site"] - self.first_site, np.maximum(self.places["site_count"], 1)
        return (sums[first + count] - sums[first]) / count[:, None]


class Evidence:
    def __init__(self, inputs: ScoringInput, reads: Batches, candidates: Batches, *, tied: bool) -> None:
        """What `reads` show at the places of `candidates`. With `tied`, the two strands of a CG are one site."""
        self.tied = tied
        self._sites, self._places, self._calls = (inputs.runtime.scratch_file() for _ in range(3))
        self._chain = ffi.new("ms_bayes_chain *", {"contig": -1, "tied": tied})
        self._length_scores = length_scores(inputs.fragment_lengths)
        self._longest = 0
        with inputs.runtime.progress("unique reads", inputs.candidate_count, " places") as advance:
            for batch, window in inputs.runtime.prefetch(windows(inputs, reads, candidates)):
                self._add(batch, window)
                advance(len(batch.serials))
        # A place with no cytosine from there to the end of the chain points at this one.
        self._sites.append(np.array([(lib.MS_BAYES_CHH, lib.MS_BAYES_RESTART, 0, 0, 0)], SITE).view(np.uint8))

    @property
    def strands_differ(self) -> bool:
        """Whether the two strands of a CG, which nature ties, differ in this sample."""
        return bool(self._chain.discordance > _MOST_DISCORDANCE * (self._chain.compared + _PRIOR_CONCORDANT_SITES))

    @property
    def site_count(self) -> int:
        return self._sites.size // SITE.itemsize

    def sites(self, start: int, end: int) -> NDArray[np.void]:
        return read_rows(self._sites, SITE, start, end)

    def sample_spans(self) -> list[tuple[int, int]]:
        """Evenly spread spans of the chain to fit on: all of it if it is short."""
        count = math.ceil(self.site_count / _SPAN_SITES)
        starts = np.unique(np.arange(_SAMPLE_SPANS) * count // _SAMPLE_SPANS) * _SPAN_SITES
        return [(start, min(start + _SPAN_SITES, self.site_count)) for start in starts.tolist()]

    def sample(self) -> NDArray[np.void]:
        sample = np.concatenate([self.sites(*span) for span in self.sample_spans()])
        sample["gap"][::_SPAN_SITES] = lib.MS_BAYES_RESTART
        return sample

    def tile_batches(self) -> Iterator[TileBatch]:
        count = self._places.size // PLACE.itemsize
        first_place = first_call = 0
        while first_place < count:
            places = read_rows(self._places, PLACE, first_place, min(first_place + BATCH_PLACES, count))
            tile = int(places["first_site"][0]) // TILE_SITES * TILE_SITES
            ends = places["site_count"].cumsum(dtype=np.int64)
            taken = np.count_nonzero((places["first_site"] < tile + TILE_SITES) & (ends <= BATCH_CALLS))
            end_call = first_call + int(ends[taken - 1])
            calls = read_rows(self._calls, np.uint8, first_call, end_call)
            end_site = min(tile + TILE_SITES + self._longest + MARGIN_SITES, self.site_count)
            first_site = max(tile - MARGIN_SITES, 0)
            yield TileBatch(places[:taken], calls, first_site, self.sites(first_site, end_site))
            first_place, first_call = first_place + int(taken), end_call

    def _add(self, candidates: CandidateBatch, window: PileupWindow) -> None:
        sites, places = np.empty(window.end - window.start, SITE), np.empty(len(candidates.serials), PLACE)
        calls = np.empty(BATCH_CALLS, np.uint8)
        buffers = ffi.from_buffer("ms_bayes_site[]", sites), ffi.from_buffer("ms_bayes_place[]", places), pointer(calls)
        out = ffi.new("ms_bayes_encoded *", (*buffers, len(sites), len(places), len(calls)))
        lengths = pointer(self._length_scores), len(self._length_scores)
        rest = candidates.data
        while len(rest):
            used = check(lib.ms_bayes_encode(pointer(rest), len(rest), window.as_struct(), *lengths, self._chain, out))
            rest = rest[used:]
            self._sites.append(sites[: out.site_count].view(np.uint8))
            self._places.append(places[: out.place_count].view(np.uint8))
            self._calls.append(calls[: out.call_count])
            self._longest = max(self._longest, int(places["site_count"][: out.place_count].max()))


def read_rows(file: ScratchFile, dtype: DTypeLike, start: int, end: int) -> NDArray[Any]:
    rows = np.empty(end - start, dtype)
    file.read_into(start * np.dtype(dtype).itemsize, rows.view(np.uint8))
    return rows


def length_scores(histogram: NDArray[np.int64]) -> NDArray[np.float64]:
    """The log likelihood of each fragment length. The fewer unique pairs there are, the flatter it is."""
    kernel = np.bartlett(2 * _LENGTH_SMOOTHING + 1)
    smooth = np.convolve(np.append(histogram, 0), kernel / kernel.sum())[_LENGTH_SMOOTHING:]
    return np.log1p(_OUTLIER_RANGE * smooth / (_PRIOR_PAIRS + _OUTLIER_SHARE * histogram.sum()))
