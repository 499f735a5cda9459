"""How often a molecule is not like the others at its place.

A library has molecules that escaped conversion, two alleles and several cell types. Such a molecule is odd at all of
its sites at once, which a model of independent sites would take for proof that it is from elsewhere. So the likelihood
of a read is a mixture of explanations, whose weights are fitted for each type of region.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from methstream.core import lib
from methstream.hmm.model import Floats

# A molecule's level in CG, CWG, CCG, CWA and other CHH. They span what plants and animals show, and need not be exact.
PATTERNS = np.array(
    [
        [0.006, 0.006, 0.006, 0.006, 0.006],  # unmethylated
        [0.300, 0.006, 0.006, 0.006, 0.006],  # partly methylated, as in an animal
        [0.850, 0.006, 0.006, 0.006, 0.006],  # an animal, or a plant's gene body
        [0.500, 0.250, 0.200, 0.060, 0.040],  # a plant's transposon, from weakly to densely methylated
        [0.880, 0.600, 0.450, 0.060, 0.020],
        [0.880, 0.600, 0.450, 0.200, 0.100],
        [0.920, 0.800, 0.700, 0.500, 0.300],
        [0.990, 0.990, 0.990, 0.990, 0.990],  # unconverted
    ]
)
# The explanations are those of ms_bayes_place: like the place, like the genome, and then these.
LIKE_PATTERNS = slice(2, None)

# A type that the held-out reads say nothing of is trusted at odds of 4, too little to place a read. A few reads of it
# outweigh that.
_PRIOR_WEIGHTS = np.array([0.8, 0.1, *[0.1 / len(PATTERNS)] * len(PATTERNS)])
_PRIOR_READS = 5
_ITERATIONS = 50  # of EM; what is left after these lies among explanations that agree
_PIECE_READS = 8192  # whose tables stay in the cache
# The mean distance of a molecule's CG level from its region's. Methylated regions of real Arabidopsis reach the first
# figure, and a region that is unmethylated in one cell of four about reaches the second.
_MIXED_SPREADS = (0.05, 0.2)


class MoleculeMixture(NamedTuple):
    weights: Floats  # [type, explanation]

    @classmethod
    def fitted(cls, log_likelihoods: NDArray[Any], types: NDArray[Any]) -> Self:
        """To unique reads at their own places, each judged by reads other than itself.

        For each read, it takes the log likelihood of each explanation, and the posterior of each type.
        """
        weights = np.tile(_PRIOR_WEIGHTS, (types.shape[1], 1))
        cuts = range(_PIECE_READS, len(types), _PIECE_READS)
        pieces = list(map(_by_column, np.split(log_likelihoods, cuts), np.split(types, cuts)))
        for _ in range(_ITERATIONS):
            shares = sum(_shares(weights.astype(types.dtype), *piece) for piece in pieces)
            reads = weights * shares + _PRIOR_READS * _PRIOR_WEIGHTS
            weights = reads / reads.sum(axis=1, keepdims=True)
        return cls(weights)

    def mixedness(self, cg_levels: Floats) -> Floats:
        """For each type of these mean levels: 0 if its molecules are alike, up to 1 if they are of two kinds."""
        spreads = (self.weights[:, LIKE_PATTERNS] * np.abs(PATTERNS[:, 0] - cg_levels[:, None])).sum(axis=1)
        return np.interp(spreads, _MIXED_SPREADS, (0, 1))


def _by_column(log_likelihoods: NDArray[Any], types: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The likelihoods and the types with a column for each read, which numpy sums quickly."""
    logs = log_likelihoods.T.copy()
    return np.exp(np.maximum(logs - logs.max(axis=0), lib.MS_BAYES_NEGLIGIBLE)), types.T.copy()


def _shares(weights: NDArray[Any], likelihoods: NDArray[Any], types: NDArray[Any]) -> NDArray[Any]:
    """[type, explanation]: the reads that each explains, divided by its weight."""
    return types / np.einsum("tp,tp->p", weights @ likelihoods, types) @ likelihoods.T
