"""Metrics from the mutual information between binned latents and factors: MIG and modularity."""

import numpy as np
from scipy.stats import entropy

from symfactor.metrics.samples import BINS, Samples, binned


def mig(samples: Samples) -> float | None:
    if not samples.supports("mig", latents=2):
        return None
    second, best = np.sort(_mutual_information(samples), axis=0)[-2:]
    entropies = [entropy(np.bincount(classes)) for classes in samples.classes.T]
    return float(np.clip(np.mean((best - second) / entropies), 0, 1))


def modularity(samples: Samples) -> float | None:
    if not samples.supports("modularity", factors=2):
        return None
    squares = _mutual_information(samples) ** 2
    informative = squares[squares.max(axis=1) > 1e-20]
    best = informative.max(axis=1)
    scores = 1 - (informative.sum(axis=1) - best) / ((squares.shape[1] - 1) * best)
    return float(scores.sum() / len(squares))


def _mutual_information(samples: Samples) -> np.ndarray:
    """(d, K), in nats."""
    information = np.empty((samples.latents.shape[1], samples.classes.shape[1]))
    for dimension, bins in enumerate(map(binned, samples.latents.T)):
        for factor, classes in enumerate(samples.classes.T):
            counts = np.bincount(classes * BINS + bins, minlength=(classes.max() + 1) * BINS).reshape(-1, BINS)
            marginals = np.outer(counts.sum(axis=1), counts.sum(axis=0))
            seen = counts > 0
            shares = counts[seen] / len(bins)
            information[dimension, factor] = shares @ np.log(counts[seen] * len(bins) / marginals[seen])
    return information.clip(0)
