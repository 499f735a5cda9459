"""Base qualities like a short-read sequencer's, which the errors then follow."""

import numpy as np
from numpy.typing import NDArray

from methstream.core import lib

_WORST, _BEST = 2, 60  # Illumina writes no score below 2, and none near 60


def draw_qualities(length: int, error_rate: float, random: np.random.Generator) -> NDArray[np.uint8]:
    """Rows of Phred scores whose mean error is `error_rate`: some reads poor, all falling to the end, with dips."""
    shape = (lib.MS_SIM_QUALITY_ROWS, length)
    decay = random.gamma(2, 4, (shape[0], 1)) * np.linspace(0, 1, length) ** 2
    dips = (random.random(shape) < 0.04) * random.uniform(5, 22, shape)
    scores = random.normal(0, 2, (shape[0], 1)) + random.normal(0, 1.5, shape) - decay - dips
    low, high = 0.0, 3.0 * _BEST
    for _ in range(14):  # bisect for the mean score, to about a hundredth
        middle = (low + high) / 2
        qualities = (scores + middle).clip(_WORST, _BEST).astype(np.uint8)
        low, high = (middle, high) if error_chances(qualities).mean() > error_rate else (low, middle)
    return qualities


def error_chances(qualities: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The best score stands for no error at all."""
    return np.append(10 ** (-np.arange(_BEST) / 10), 0)[qualities]
