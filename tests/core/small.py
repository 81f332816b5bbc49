"""Small worlds, and what it means for a fit of one to be right."""

import os
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch import nn

import symfactor
from symfactor import worlds
from symfactor.data.write import write_npz
from symfactor.experiments import judging
from symfactor.worlds.components import cyclic, regular, symmetric

needs_coil = pytest.mark.skipif(not os.environ.get("SYMFACTOR_COIL_DIR"), reason="SYMFACTOR_COIL_DIR is not set")

WORLD = worlds.sensor_world([cyclic("dial", 5), regular(symmetric("row", 3))])
TORUS = worlds.sensor_world([cyclic("x", 3), cyclic("y", 4)])


@cache
def fitted(world):
    """Shared between tests, so not to be changed."""
    return symfactor.fit(world.transitions())


def assert_right(model, world):
    """Verified, with the oracle's structure, and within the error targets on every transition of the world."""
    assert model.structure.verdict == "verified", model.structure.reasons
    assert world.truth.differences(model.structure) == []
    edges, latents = world.every_edge, model.encode(world.frames)
    labels = np.array(world.labels, object)[edges.actions]
    moved = np.einsum("nij,nj->ni", np.array([model.matrix(label) for label in labels]), latents[edges.sources])
    errors = {
        "equivariance_error": np.square(moved - latents[edges.targets]).sum(1).mean() / latents.var(0).sum(),
        "prediction_error": error(model.predict(world.frames[edges.sources], labels), world.frames[edges.targets]),
    }
    assert judging.missed_targets(errors | judging.blocks(model, world), world) == []


def error(predicted, frames):
    """The mean square, with pixels on [0, 1] and other observations in units of their range."""
    scale = 255 if frames.dtype == np.uint8 else float(frames.max()) - float(frames.min())
    return float(np.square((predicted - frames) / scale).mean())


def numbers(model, world=WORLD):
    """All that a user can read from a model, in a form that compares exactly."""
    latents, actions = model.encode(world.frames), np.resize(model.actions, (len(world.frames), 3))
    arrays = [latents, model.decode(latents), model.predict(world.frames, actions), *map(model.matrix, model.actions)]
    return model.structure, [array.tolist() for array in arrays]


def with_action(world, label, outcomes):
    """The world with one more action, whose label must sort last."""
    return replace(world, labels=[*world.labels, label], table=np.column_stack([world.table, outcomes]))


def saved(world, path):
    write_npz(world.transitions(), path)
    return path


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def own_networks(seed=0, hidden=32):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        sizes = {"encoder": (32, 12), "decoder": (12, 32)}
        return {k: nn.Sequential(nn.Linear(a, hidden), nn.Tanh(), nn.Linear(hidden, b)) for k, (a, b) in sizes.items()}
