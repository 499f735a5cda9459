"""The likelihoods of each candidate, under every explanation of its calls."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from methstream.core import check, ffi, lib, pointer
from methstream.hmm.model import Floats
from methstream.rescue.bayes.regions import RegionTypeModel
from methstream.rescue.bayes.tiles import TilePart
from methstream.runtime.buffers import Buffer, struct_dtype

PLACE = struct_dtype("ms_bayes_place")

# A histogram of fragment lengths is smoothed over this many bases to each side, less than a library's usual spread.
_LENGTH_SMOOTHING = 20
# So that no length is ruled out, a share of the pairs and some pseudocounts are spread over a range of lengths.
_OUTLIER_SHARE = 0.02
_PRIOR_PAIRS = 50
_OUTLIER_RANGE = 1000


class PlaceModel:
    def __init__(self, regions: RegionTypeModel, fragment_lengths: NDArray[np.int64], *, tied: bool) -> None:
        """With `tied`, the two strands of a CG are one site."""
        tables = regions.scoring_tables()
        self._records = {name: _as_records(name, tables) for name in ("by_row", "by_gap", "by_call")}
        by_state = {name: tables[name].tolist() for name in ("jump", "shares")}
        self._model = ffi.new("ms_bayes_model *", self._records | by_state | {"tied": tied})
        self._length_scores = pointer(length_scores(fragment_lengths))

    def explain(self, part: TilePart, around: NDArray[np.void]) -> NDArray[np.void]:
        """The candidates that are to be scored, given the `surroundings` of the part."""
        places = np.empty(len(part.candidates) // ffi.sizeof("ms_candidate"), PLACE)
        if not len(places):
            return places
        evidence = part.window.struct, part.multireads.struct, ffi.from_buffer("ms_bayes_around[]", around)
        given = *evidence, self._model, self._length_scores, len(self._length_scores)
        out = ffi.from_buffer("ms_bayes_place[]", places), len(places)
        return places[: check(lib.ms_bayes_explain(*given, Buffer(part.candidates).struct, *out))]


def _as_records(name: str, tables: dict[str, Floats]) -> Any:
    """An array of the struct, each of whose fields comes from the table of the same name."""
    columns = np.broadcast_arrays(*(tables[field] for field, _ in ffi.typeof(f"ms_bayes_{name}").fields))
    return ffi.from_buffer(f"ms_bayes_{name}[]", np.stack(columns, axis=-2, dtype=np.float32).ravel())


def length_scores(histogram: NDArray[np.int64]) -> NDArray[np.float64]:
    """The log likelihood of each fragment length. The fewer unique pairs there are, the flatter it is."""
    kernel = np.bartlett(2 * _LENGTH_SMOOTHING + 1)
    smooth = np.convolve(np.append(histogram, 0), kernel / kernel.sum())[_LENGTH_SMOOTHING:]
    return np.log1p(_OUTLIER_RANGE * smooth / (_PRIOR_PAIRS + _OUTLIER_SHARE * histogram.sum()))
