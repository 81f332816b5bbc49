"""Three ways to see only what the actions control, from the cheapest to the most able."""

import numpy as np
import torch

from symfactor.algebra.product import group_means
from symfactor.discovery.embedding import View
from symfactor.embed.controlled.inverse import InverseModel
from symfactor.methods.inputs import Inputs, prepare
from symfactor.networks.codec import Chain, Codec, apply, as_tensor
from symfactor.networks.linear import Linear
from symfactor.networks.mlp import Mlp
from symfactor.networks.profiles import Profiles
from symfactor.problem.backbones import Backbone
from symfactor.problem.prepared import Problem
from symfactor.training import Schedule, train

LEAST_DIM, MOST_DIM, WIDTH = 32, 96, 128
INPUT_SIZE = 4.0


def linear_view(problem: Problem) -> View:
    """The principal components' steered directions, each weighted by its gain."""
    directions, gains = problem.steered
    return _mapped(problem, directions * gains)


def refitted(problem: Problem, view: View, states: np.ndarray) -> View:
    """The linear view that puts each frame nearest to the centre of its state (F,), and so lets through far less."""
    features = problem.features - problem.features.mean(0, dtype=np.float64)
    return _mapped(problem, np.linalg.lstsq(features, group_means(view.features, states)[states], rcond=1e-6)[0])


def _mapped(problem: Problem, weights: np.ndarray) -> View:
    linear = Linear(*weights.shape)
    linear.forward_map[:-1] = torch.tensor(weights)
    return View(Chain([problem.compressed.projection, linear]), apply(linear.encode, problem.features))


def perceptron_view(problem: Problem) -> View:
    """An inverse model on the principal components."""
    inputs, stage = Inputs.of_features(problem.train, problem.compressed), "Step 1, an inverse model"
    with problem.context.seeded(f"{stage} weights"):
        encoder = Mlp(problem.features.shape[1], _dim(problem), WIDTH).half_whiten(torch.from_numpy(problem.features))
    encoder.input_gain *= INPUT_SIZE / float(np.linalg.norm(problem.features.std(0) * encoder.input_gain.numpy()))
    encoder.decoder.requires_grad_(False)
    return _trained(problem, inputs, encoder, (256, 1), Schedule(2000, 8e-3), stage)


def convolutional_view(problem: Problem) -> View:
    """An inverse model on the pixels."""
    graph, stage = problem.train, "Step 1, a convolutional inverse model"
    sample = as_tensor(graph.frames(slice(None, None, graph.frame_count // 128 + 1)))
    with problem.context.seeded(f"{stage} weights"):
        encoder = Profiles(graph.data.observation_shape, _dim(problem)).standardised(sample)
    return _trained(problem, prepare(graph, "conv"), encoder, (48, 1), Schedule(1200, 1e-2, rates={"encoder.head": 1e-3}), stage)


def _dim(problem: Problem) -> int:
    return int(np.clip(2 * len(problem.log.data.labels), LEAST_DIM, MOST_DIM))


def _trained(
    problem: Problem, inputs: Inputs, encoder: Codec, walks: tuple[int, int], schedule: Schedule, stage: str
) -> View:
    with (context := problem.context).seeded(f"{stage} matrices"):
        model = InverseModel(encoder, _dim(problem), len(problem.log.data.labels))
    train(model, inputs.batches(*walks, context.device), schedule, context, stage)
    features = Backbone(inputs, encoder, stage).latents(context.device)
    return View(Chain([inputs.front, encoder.cpu()]), features)
