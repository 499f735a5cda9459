"""The chain of sites and the candidates' calls, in temporary files that each round reads again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.rescue.bayes.pileup import Window, windows
from methstream.rescue.scorer import CandidateBatch, ScoringInput
from methstream.runtime.scratch import ScratchFile

# ms_bayes_site and ms_bayes_place
SITE = np.dtype([(name, np.uint8) for name in ("context", "gap", "unmethylated", "methylated", "starts")])
PLACE = np.dtype(
    [("serial", np.int64), ("first_site", np.int64), ("fixed", np.float32), ("fragment", np.uint32)]
    + [(name, np.uint16) for name in ("site_count", "places", "missing", "duplicate")]
)

# The chain is decoded in fixed tiles, so that no score depends on how the input was cut into chunks.
TILE_SITES = 1 << 15
MARGIN_SITES = 1 << 10
PACKET_PLACES = 1 << 13
PACKET_CALLS = 1 << 20
_SAMPLE_PIECES = 128
_PIECE_SITES = 1 << 12

# The mean squared difference in level between the strands of a CG, past chance, that unties them.
_MOST_DISCORD = 0.06
_DOUBTFUL_SITES = 50

# A histogram of fragment lengths is smoothed over this many bases to each side, and this share may be of any length.
_LENGTH_BLUR = 20
_ODD_LENGTHS = 0.02


@dataclass(frozen=True, slots=True)
class Packet:
    """Places that begin in one tile, and the sites that are decoded for that tile."""

    first_place: int
    places: NDArray[np.void]
    calls: NDArray[np.uint8]
    first_site: int
    end_site: int


class Evidence:
    def __init__(self, inputs: ScoringInput, *, tied: bool) -> None:
        """With `tied`, the two strands of a CG are one site."""
        self._sites, self._places, self._calls = (inputs.runtime.scratch_file() for _ in range(3))
        self._chain = ffi.new("ms_bayes_chain *", {"contig": -1, "tied": tied})
        self._length_scores = length_scores(inputs.fragment_lengths)
        self._longest = 0
        with inputs.runtime.progress("unique reads", inputs.candidate_count, " places") as advance:
            for candidates, window in inputs.runtime.prefetch(windows(inputs)):
                self._add(candidates, window)
                advance(len(candidates.serials))
        # A place with no cytosine from there to the end of the chain points at this one.
        self._sites.append(np.array([(lib.MS_BAYES_CHH, lib.MS_BAYES_RESTART, 0, 0, 0)], SITE).view(np.uint8))

    @classmethod
    def gathered(cls, inputs: ScoringInput) -> Self:
        """The strands of a CG are tied, as in nature, unless the sample shows that they differ."""
        evidence = cls(inputs, tied=True)
        if evidence._chain.discord <= _MOST_DISCORD * (evidence._chain.compared + _DOUBTFUL_SITES):
            return evidence
        del evidence  # and its files
        return cls(inputs, tied=False)

    @property
    def site_count(self) -> int:
        return self._sites.size // SITE.itemsize

    def sites(self, start: int, end: int) -> NDArray[np.void]:
        return read_rows(self._sites, SITE, start, end)

    def pieces(self) -> list[tuple[int, int]]:
        """Evenly spread stretches of the chain to fit on: all of it if it is short."""
        count = -(-self.site_count // _PIECE_SITES)
        starts = np.unique(np.arange(_SAMPLE_PIECES) * count // _SAMPLE_PIECES) * _PIECE_SITES
        return [(start, min(start + _PIECE_SITES, self.site_count)) for start in starts.tolist()]

    def sample(self) -> NDArray[np.void]:
        sample = np.concatenate([self.sites(*piece) for piece in self.pieces()])
        sample["gap"][::_PIECE_SITES] = lib.MS_BAYES_RESTART
        return sample

    def packets(self) -> Iterator[Packet]:
        count = self._places.size // PLACE.itemsize
        first_place = first_call = 0
        while first_place < count:
            places = read_rows(self._places, PLACE, first_place, min(first_place + PACKET_PLACES, count))
            tile = int(places["first_site"][0]) // TILE_SITES * TILE_SITES
            ends = places["site_count"].cumsum(dtype=np.int64)
            taken = np.count_nonzero((places["first_site"] < tile + TILE_SITES) & (ends <= PACKET_CALLS))
            end_call = first_call + int(ends[taken - 1])
            calls = read_rows(self._calls, np.uint8, first_call, end_call)
            end_site = min(tile + TILE_SITES + self._longest + MARGIN_SITES, self.site_count)
            yield Packet(first_place, places[:taken], calls, max(tile - MARGIN_SITES, 0), end_site)
            first_place, first_call = first_place + int(taken), end_call

    def _add(self, candidates: CandidateBatch, window: Window) -> None:
        sites, places = np.empty(window.end - window.start, SITE), np.empty(len(candidates.serials), PLACE)
        calls = np.empty(PACKET_CALLS, np.uint8)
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
    kernel = np.bartlett(2 * _LENGTH_BLUR + 1)
    smooth = np.convolve(np.append(histogram, 0), kernel / kernel.sum())[_LENGTH_BLUR:]
    # The odd pairs, and fifty imagined ones, spread over a thousand bases.
    return np.log1p(1000 * smooth / (50 + _ODD_LENGTHS * histogram.sum()))
