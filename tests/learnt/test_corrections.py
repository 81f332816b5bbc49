"""Misread frames are put right where the decoder bears that out, and a real slip is not."""

import numpy as np
import pytest
import torch

import symfactor
from symfactor.algebra.product import FactorTable, Product
from symfactor.data.frames import frame_graph
from symfactor.networks.codec import Codec
from symfactor.networks.projection import encode_frames
from symfactor.networks.second_opinion import SecondOpinion
from symfactor.recipes.blocks import exact_blocks
from symfactor.recipes.corrections import corrected
from symfactor.recipes.task import Task
from symfactor.training import FitContext

POINTS = 5
WALK = np.array([[0, 0], [1, 0], [2, 0], [3, 0], [4, 0], [4, 1], [4, 2], [4, 3], [4, 4]])
ACTIONS = [0] * 4 + [1] * 4


def one_hot(states):
    return np.eye(POINTS, dtype=np.float32)[states].reshape(len(states), -1)


class Misreading(Codec, kind="misreading"):
    """Draws every state exactly, and is sure of the given readings of the log's frames."""

    def __init__(self, task, readings):
        super().__init__()
        self.units, self.frames = task.units, torch.from_numpy(task.compressed.features)
        self.scores = 100 * torch.from_numpy(np.pad(one_hot(readings), ((0, 0), (0, 1))))

    def encode(self, inputs):
        return self.scores[torch.cdist(inputs, self.frames).argmin(1)]

    def decode(self, outputs):
        return self.units.encode(outputs[:, :-1])


def correct(states, readings):
    """The number of transitions that stay broken."""
    graph = frame_graph(symfactor.Transitions(one_hot(states[:-1]), ACTIONS, one_hot(states[1:])))
    task, turn = Task.prepare(graph, None, None, FitContext()), np.roll(np.arange(POINTS), -1)[None]
    product = Product([FactorTable([0], turn), FactorTable([1], turn)], readings, np.zeros(len(readings), int))
    blocks, inner = exact_blocks(product, [0, 1], task.compressed.features), Misreading(task, readings)
    coder = SecondOpinion(inner, product.sizes)
    broken = ~product.agrees(product.labels, graph.sources, graph.actions, graph.targets)
    assert broken.any()
    if (better := corrected(task, coder, product, blocks, broken, 0.0)) is None:
        return broken.sum()
    latents = encode_frames(better[0], graph)
    return (
        np.abs(blocks.dynamics.step(latents[graph.sources], graph.actions) - latents[graph.targets]).max(1) > 0.1
    ).sum()


@pytest.mark.parametrize("misread", [{2: [4, 3]}, {1: [1, 2], 2: [2, 2]}], ids=["in two factors", "two frames alike"])
def test_misread_frames_are_put_right(misread):
    readings = WALK.copy()
    readings[list(misread)] = list(misread.values())
    assert correct(WALK, readings) == 0


def test_a_slip_stays_broken():
    slipped = WALK.copy()
    slipped[-1] = [1, 2]
    assert correct(slipped, slipped) == 1
