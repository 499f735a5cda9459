import numpy as np
import pytest

from methstream.sites import CLASS_OF_CONTEXT, Contigs, Sites


def _forward_backward(emissions, transitions):
    """Textbook forward-backward on each site's own emission and incoming matrix, from a flat message."""
    count, states = emissions.shape
    alphas, log_likelihood = [np.full(states, 1 / states)], 0.0
    for emission, transition in zip(emissions, transitions, strict=True):
        alpha = alphas[-1] @ transition * emission
        log_likelihood += np.log(alpha.sum())
        alphas.append(alpha / alpha.sum())
    beta, moves = np.ones(states), np.empty((count, states, states))
    for site in reversed(range(count)):
        joint = alphas[site][:, None] * transitions[site] * emissions[site] * beta
        moves[site] = joint / joint.sum()
        beta = transitions[site] @ (emissions[site] * beta)
        beta /= beta.sum()
    return moves.sum(axis=1), moves, log_likelihood


@pytest.fixture
def forward_backward():
    """The oracle: it gives each site's posterior, the posterior of the move into it, and the log-likelihood."""
    return _forward_backward


def _methylome(count, *, seed=0, depth=4, contigs=("chr1", "chr2"), mean_gap=4):
    rng = np.random.default_rng(seed)
    contig = (np.arange(count) * len(contigs) // count).astype(np.int32)
    position = np.cumsum(rng.geometric(1 / mean_gap, count))
    position -= (position - 1)[np.searchsorted(contig, contig)]
    context = rng.choice([6 * second + third for second in range(4) for third in range(4)], count).astype(np.uint8)
    in_repeat = np.cumsum(rng.random(count) < 0.02) % 2 == 1
    level = np.where(in_repeat, np.array([0.85, 0.6, 0.3]).take(CLASS_OF_CONTEXT[context]), 0.01)
    total = rng.poisson(depth, count).astype(np.uint32)
    strand, methylated = rng.integers(2, size=count, dtype=np.uint8), rng.binomial(total, level).astype(np.uint32)
    return Sites(Contigs(contigs), contig, position, strand, context, methylated, total)


@pytest.fixture
def counts():
    """Makes seeded sites in runs that are methylated (0.85, 0.6 and 0.3 by class) or not (0.01)."""
    return _methylome
