"""A small neural network that turns the evidence at a site into the chance of each level.

It is fitted to the cohort in hand, by the likelihood of each site's own reads, which are never among its inputs.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from methstream.cohort.calling.evidence import Evidence
from methstream.cohort.calling.levels import LEVELS, log_likelihoods, normalised, softmax
from methstream.cohort.calling.units import Singles

_HIDDEN = 32  # neurons
_BATCH = 512
_STEPS = 1500  # at most, so the fit takes the same time for any large cohort
_MOST_EPOCHS = 24
_RATE = 0.01
_DECAY = 100  # the precision of the weights' prior, which holds back the network of a small cohort
_FEATURE_RANGE = 6  # in standard deviations; the network says nothing new of what lies beyond
_TYPICAL_NON_CONVERSION = 0.01
_SOURCES = 4  # whose weights are outputs: the cohort, the sample alone, and both kinds of relatives
_SCALES = np.array([[0.5], [0.2], [0.2], [0.2]], np.float32)
# [level, output]: the other outputs bend the log chances smoothly, so that none can single out a level.
_BENDS = np.cos(np.pi * np.outer(np.linspace(0, 1, len(LEVELS)), np.arange(1, 6))).astype(np.float32)


@dataclass(frozen=True)
class Network:
    centres: Singles  # [feature, 1]
    scales: Singles
    layers: list[Singles]  # weights and biases, of the hidden layer and of the outputs

    def chances(self, evidence: Evidence) -> Singles:
        """[level, site]."""
        return self.forward(evidence)[-1]

    def forward(self, evidence: Evidence) -> tuple[Singles, Singles, list[Singles], Singles]:
        inputs = evidence.features - self.centres
        inputs *= self.scales
        np.clip(inputs, -_FEATURE_RANGE, _FEATURE_RANGE, out=inputs)
        hidden = self.layers[0] @ inputs
        hidden += self.layers[1]
        np.maximum(hidden, 0, out=hidden)
        outputs = self.layers[2] @ hidden + self.layers[3]
        sources = [evidence.pooled - evidence.alone, evidence.alone]
        for counts in (evidence.relatives[:2], evidence.relatives[2:]):
            sources.append(log_likelihoods(counts * (4 / (counts[1] + 4)), _TYPICAL_NON_CONVERSION))
        logs = _BENDS @ outputs[_SOURCES:] + evidence.alone
        for weight, source in zip(outputs[:_SOURCES] * _SCALES, sources, strict=True):
            logs += weight * source
        return inputs, hidden, sources, softmax(logs)


def as_examples(evidence: Evidence, likelihoods: Singles, sites: NDArray[np.intp]) -> NDArray[np.float16]:
    """[site, value] for `fit_network`. `likelihoods` are those of the sites' own reads."""
    parts = evidence.alone, evidence.pooled, np.log(likelihoods), evidence.relatives, evidence.features
    return np.concatenate([part.take(sites, axis=1) for part in parts]).T.astype(np.float16, order="C")


def _from_examples(examples: NDArray[np.float16]) -> tuple[Evidence, Singles]:
    ends = np.cumsum([len(LEVELS)] * 3 + [4])
    alone, pooled, own, relatives, features = np.split(examples.astype(np.float32).T.copy(), ends)
    return Evidence(features, alone, pooled, relatives), np.exp(own)


def fit_network(examples: NDArray[np.float16]) -> Network:
    """By Adam, with a rate that falls to zero. The same examples give the same network."""
    random = np.random.default_rng(0)
    features = _from_examples(examples[:: len(examples) // 8192 + 1])[0].features
    outputs = _SOURCES + _BENDS.shape[1]
    start = random.normal(0, len(features) ** -0.5, (_HIDDEN, len(features)))
    layers = [start, np.zeros((_HIDDEN, 1)), np.zeros((outputs, _HIDDEN)), np.zeros((outputs, 1))]
    scales = 1 / np.maximum(features.std(axis=1, keepdims=True), 0.05)
    network = Network(features.mean(axis=1, keepdims=True), scales, [layer.astype(np.float32) for layer in layers])
    means, squares = ([np.zeros_like(layer) for layer in network.layers] for _ in range(2))
    steps = min(_STEPS, max(_MOST_EPOCHS * len(examples) // _BATCH, 200))
    for step in range(1, steps + 1):
        gradients = _gradients(network, *_from_examples(examples[random.integers(len(examples), size=_BATCH)]))
        rate = _RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for layer, gradient, mean, square in zip(network.layers, gradients, means, squares, strict=True):
            if layer.shape[1] > 1:
                gradient -= layer * (_DECAY / len(examples))
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            layer += rate * mean / (np.sqrt(square) + 1e-6)
    return network


def _gradients(network: Network, evidence: Evidence, likelihoods: Singles) -> list[Singles]:
    """Of the mean log-likelihood, for each of the layers."""
    inputs, hidden, sources, chances = network.forward(evidence)
    by_level = (normalised(chances * likelihoods) - chances) / chances.shape[1]
    by_source = np.array([(by_level * source).sum(axis=0) for source in sources]) * _SCALES
    by_output = np.concatenate([by_source, _BENDS.T @ by_level])
    by_hidden = (network.layers[2].T @ by_output) * (hidden > 0)
    return [
        by_hidden @ inputs.T,
        by_hidden.sum(axis=1, keepdims=True),
        by_output @ hidden.T,
        by_output.sum(axis=1, keepdims=True),
    ]
