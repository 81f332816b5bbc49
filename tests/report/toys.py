"""Models made by hand around a linear codec, so that every prediction is known and any size is quick to build."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from symfactor.core.codecs.simple import Projection
from symfactor.core.displacements import range_of
from symfactor.core.dynamics.labelled import FiniteDynamics
from symfactor.core.record import Check, Contradiction, Evidence, Record, Sample
from symfactor.kinds.continuous.dynamics import LieDynamics, Stops
from symfactor.model import Model
from symfactor.structure import Exceptions, Factor, Structure

AWKWARD = [
    "</script><script>window.hacked=1</script>",
    "[red]",
    "$x_1$",
    "$\\bad{$",
    "a\"b'c&amp;",
    "左へ",
    "влево",
    "a\nb",
]


def turn(share):
    angle = 2 * np.pi * share
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def cyclic(order, shifts):
    """A factor as (group, order, states, {label: matrix}, start); `shifts` maps labels to steps."""
    matrices = {label: turn(shift / order) if order > 2 else -np.eye(1) for label, shift in shifts.items()}
    return f"C{order}", order, order, matrices, np.eye(2 if order > 2 else 1)[0]


def symmetric(n, permutations, *, regular=False):
    start = np.arange(n) ** 1.5 if regular else np.eye(n)[0]
    matrices = {label: np.eye(n)[list(permutation)] for label, permutation in permutations.items()}
    start = (start - start.mean()) / np.linalg.norm(start - start.mean())
    return f"S{n}", math.factorial(n), math.factorial(n) if regular else n, matrices, start


def finite(parts, shape=(12,), *, dtype=np.float64, scale=1.0, offset=0.0, identities=(), static=0, steps=20):
    size = sum(len(part[4]) for part in parts) + static
    matrices, factors, at = {label: np.eye(size) for label in identities}, [], 0
    for group, order, states, blocks, start in parts:
        after = at + len(start)
        matrices |= {label: block_diag(np.eye(at), block, np.eye(size - after)) for label, block in blocks.items()}
        factors.append(Factor(list(blocks), list(range(at, after)), group, order, states))
        at = after
    labels = sorted(matrices, key=str)
    dynamics = FiniteDynamics(labels, np.stack([matrices[label] for label in labels]))
    structure = Structure("verified", [], size, factors, list(identities), list(range(at, size)))
    start = np.concatenate([*(part[4] for part in parts), np.ones(static)])
    actions = np.random.default_rng(0).integers(len(labels), size=(steps, 4))
    return around(structure, dynamics, start, actions, shape, dtype, scale, offset)


def continuous(shape=(12,)):
    """SO(3) beside a dial that is logged in degrees, and a slider."""
    generators = np.zeros((5, 7, 7))
    for axis, (i, j) in enumerate([(1, 2), (2, 0), (0, 1), (3, 4)]):
        generators[axis, j, i], generators[axis, i, j] = 1, -1
    generators[3] *= np.pi / 180
    generators[4, 5, 6] = 1
    factors = [
        Factor([0, 1, 2], [0, 1, 2], "SO(3)", periods=[2 * np.pi] * 3, group_dimension=3),
        Factor([3], [3, 4], "SO(2)", periods=[360.0], group_dimension=1),
        Factor([4], [5, 6], "R", periods=[None], group_dimension=1),
    ]
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 4, 5)) * [1, 1, 1, 60, 0.5]
    start = np.array([0.36, 0.48, 0.8, 1, 0, 0, 1])
    return around(
        Structure("verified", [], 7, factors),
        LieDynamics(range(5), generators, step_range=range_of(np.concatenate(actions))),
        start,
        actions,
        shape,
    )


def stopped():
    """`continuous`, with end stops on its slider at -1 and 2, from where it starts at 0."""
    model = continuous()
    stops = Stops(np.array([5]), np.array([[-1.0, 2.0]]), np.array([0.01]))
    *free, slider = model.structure.factors
    structure = replace(model.structure, verdict="not-a-group", reasons=["A stop."], exceptions=Exceptions(blocked=9))
    structure = replace(structure, factors=[*free, replace(slider, limits=[0.0, 3.0])])
    return Model(structure, model.codec, replace(model.dynamics, stops=stops), model.record)


def changed(model, *, matrices=None, structure=None, evidence=None, sample=None):
    """The model with other matrices, or other fields of its structure, evidence or sample."""
    record = replace(
        model.record,
        evidence=replace(model.record.evidence, **evidence or {}),
        sample=replace(model.record.sample, **sample or {}),
    )
    dynamics = model.dynamics if matrices is None else replace(model.dynamics, matrices=matrices)
    return Model(replace(model.structure, **structure or {}), model.codec, dynamics, record)


def blurred(model, error):
    """The model with noise on each factor's matrices, as gradient descent leaves them."""
    matrices, rng = model.dynamics.matrices.copy(), np.random.default_rng(0)
    for factor in model.structure.factors:
        block = np.ix_(model.dynamics.positions(factor.actions), factor.dims, factor.dims)
        matrices[block] += error * rng.normal(size=matrices[block].shape)
    return changed(model, matrices=matrices)


def failed(model, gain=1.0):
    """The model with no factors, contradictions, and dense matrices that stretch a latent by about `gain`."""
    shape = model.dynamics.matrices.shape
    message = f"{model.actions[0]!r} sends two states to one."
    return changed(
        model,
        matrices=gain * np.random.default_rng(0).normal(size=shape) / np.sqrt(shape[1]),
        structure={
            "verdict": "not-a-group",
            "reasons": [message],
            "factors": [],
            "static_dims": [],
            "explained": False,
        },
        evidence={"contradictions": [Contradiction(message, [100, 101])], "checks": [Check("injectivity", 2, 1)]},
    )


def around(structure, dynamics, start, actions, shape, dtype=np.float64, scale=1.0, offset=0.0):
    """A model of these dynamics, whose sample is the walks from `start` by the `actions` (steps, walks, …)."""
    rng, size = np.random.default_rng(0), structure.latent_dim
    axes, ones = np.linalg.qr(rng.normal(size=(math.prod(shape), size))).Q, np.ones(math.prod(shape))
    codec = Projection(shape, offset * ones, scale * ones, axes.astype(np.float32))
    steps, count = actions.shape[:2]
    latents = [np.tile(start, (count, 1))]
    for column in actions:
        latents.append(dynamics.advance(latents[-1], column))
    frames = codec.decode(np.concatenate(latents)).astype(dtype)
    edges = np.arange(steps * count)
    flat = actions.reshape(len(edges), *actions.shape[2:])
    sample = Sample(frames, edges, edges + count, flat, 100 + edges, edges.reshape(steps, count).T)
    owners = np.array([sum(k for k, f in enumerate(structure.factors) if a in f.actions) for a in dynamics.labels])
    apart = (owners[:, None] != owners) != isinstance(dynamics, LieDynamics)
    basis = np.linalg.qr(rng.normal(size=(size, size))).Q
    entangled = basis @ dynamics.matrices @ basis.T
    evidence = Evidence("by hand", [Check("equivariance", 0, 1)], [], 0.7 * apart, entangled, "a random basis")
    return Model(structure, codec, dynamics, Record({"seed": 0}, {"symfactor": "0"}, 1000, shape, evidence, sample))
