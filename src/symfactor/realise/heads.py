"""First weights for the perceptrons between features and the factors' points."""

import numpy as np
import torch
from scipy.sparse import csr_array, hstack

from symfactor.algebra.product import group_means
from symfactor.networks.mlp import Mlp

MARGIN = 10.0
"""The first scores put this many nats between the closest two points."""
EXACT = 1e-5
"""The share of variance that a linear decoder may miss, for training to be needless."""


@torch.no_grad()
def with_saturating_decoder(
    head: Mlp, latents: np.ndarray, labels: np.ndarray, statics: np.ndarray, sizes: list[int]
) -> Mlp:
    """The head with a new decoder for a sensor. Begun as the best linear one, it would stay close to that."""
    fresh = Mlp(**head.arguments | {"saturates": True})
    fresh.encoder, fresh.input_gain, fresh.output_gain = head.encoder, head.input_gain, head.output_gain
    codes = torch.tensor(_one_hot(labels, sizes, statics)[:: len(labels) // 2000 + 1].toarray()).float()
    fresh.code_mean, fresh.code_gain = codes.mean(0), 1 / codes.std(0, correction=0).clamp_min(0.1)
    last = fresh.decoder.layers[-1].get_parameter("weight")
    random, mean = last.clone(), torch.tensor(latents.mean(0)) * head.input_gain
    fresh.decoder.start_linear(
        torch.zeros(len(mean), codes.shape[1]), mean, (codes - fresh.code_mean) * fresh.code_gain
    )
    last.copy_(random)
    return fresh


@torch.no_grad()
def solve_short_cuts(head: Mlp, latents: np.ndarray, labels: np.ndarray, statics: np.ndarray, sizes: list[int]) -> bool:
    """Start the head as the best linear one: discriminant analysis one way, least squares the other.

    Returns whether that is exact already.
    """
    inputs = (latents * head.input_gain.numpy()).astype(np.float64)
    mean = inputs.mean(0)
    inputs -= mean
    total = inputs.T @ inputs / len(inputs)
    ridge = (1e-4 * np.trace(total) / len(total) + 1e-12) * np.eye(len(total))
    weights, offsets, right = [], [], True
    for size, column in zip(sizes, labels.T, strict=True):
        centres, shares = group_means(inputs, column, size), np.bincount(column, minlength=size) / len(column)
        slopes = np.linalg.solve(total - (centres.T * shares) @ centres + ridge, centres.T)
        heights = np.einsum("kp,pk->k", centres, slopes) / 2
        margins = (heights[:, None] + heights - centres @ slopes)[~np.eye(size, dtype=bool)]
        gain = MARGIN / max(margins.min(initial=np.inf), MARGIN)
        weights.append(gain * slopes)
        offsets.append(-gain * heights)
        right = right and bool(((inputs @ slopes - heights).argmax(1) == column).all())
    weights.append(np.linalg.solve(total + ridge, inputs.T @ statics / len(inputs)))
    offsets.append(statics.mean(0))
    slopes, spread = np.hstack(weights), slice(None, None, len(inputs) // 1000 + 1)
    sample = torch.tensor(inputs[spread] + mean).float()
    head.encoder.start_linear(torch.tensor(slopes.T), torch.tensor(np.concatenate(offsets) - mean @ slopes), sample)

    codes = _one_hot(labels, sizes, statics)
    gram = (codes.T @ codes).toarray()
    back = np.linalg.solve(gram + 1e-3 * np.eye(len(gram)), codes.T @ inputs)
    # Points that look alike start alike, which one-hot rows alone would not say.
    first = head.decoder.layers[0].get_parameter("weight")
    first.copy_(torch.randn(len(first), back.shape[1]) @ torch.tensor(back.T).float())
    head.decoder.start_linear(torch.tensor(back.T), torch.tensor(mean), torch.tensor(codes[spread].toarray()).float())
    missed = np.square((codes @ back - inputs) * head.output_gain.numpy()).sum(1).mean()
    return right and missed < EXACT * latents.var(0).sum()


def _one_hot(labels: np.ndarray, sizes: list[int], statics: np.ndarray) -> csr_array:
    rows = np.repeat(np.arange(len(labels)), len(sizes))
    ones = csr_array(
        (np.ones(labels.size), (rows, (labels + np.cumsum([0, *sizes[:-1]])).ravel())), (len(labels), sum(sizes))
    )
    return hstack([ones, csr_array(statics)], format="csr")
