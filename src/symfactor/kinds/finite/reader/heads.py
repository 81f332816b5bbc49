"""First weights for the perceptrons between features and the factors' points."""

import numpy as np
import torch

from symfactor.core.statistics import evenly
from symfactor.kinds.finite.reader.linear import ReadingTask, linear_reader
from symfactor.training.networks.mlp import Mlp


@torch.no_grad()
def start_as_linear(head: Mlp, task: ReadingTask, latents: np.ndarray, frames: np.ndarray) -> None:
    """Make the head the best linear one for the latents (N, p) of some frames (N,)."""
    inputs, some = latents * head.input_gain.numpy(), evenly(len(frames), 1000)
    linear = linear_reader(task, inputs, frames)[0]
    forward, backward = torch.tensor(linear.forward_map), torch.tensor(linear.backward_map)
    head.encoder.start_linear(forward[:-1].T, forward[-1], torch.tensor(inputs[some]).float())
    # Points that look alike start alike, which one-hot rows alone would not say.
    first = head.decoder.layers[0].get_parameter("weight")
    first.copy_(torch.randn(len(first), backward.shape[1]) @ backward[:-1].T.float())
    head.decoder.start_linear(backward[:-1].T, backward[-1], torch.tensor(task.codes(frames[some]).toarray()).float())


@torch.no_grad()
def with_saturating_decoder(head: Mlp, task: ReadingTask, latents: np.ndarray, frames: np.ndarray) -> Mlp:
    """The head with a new decoder for a sensor. Begun as the best linear one, it would stay close to that."""
    fresh = Mlp(**head.arguments | {"saturates": True})
    fresh.encoder, fresh.input_gain, fresh.output_gain = head.encoder, head.input_gain, head.output_gain
    codes = torch.tensor(task.codes(frames[evenly(len(frames), 2000)]).toarray()).float()
    fresh.code_mean, fresh.code_gain = codes.mean(0), 1 / codes.std(0, correction=0).clamp_min(0.1)
    last = fresh.decoder.layers[-1].get_parameter("weight")
    random, mean = last.clone(), torch.tensor(latents.mean(0)) * head.input_gain
    standardised = (codes - fresh.code_mean) * fresh.code_gain
    fresh.decoder.start_linear(torch.zeros(len(mean), codes.shape[1]), mean, standardised)
    last.copy_(random)
    return fresh
