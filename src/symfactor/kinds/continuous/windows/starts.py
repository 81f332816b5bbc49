"""First guesses at the blocks of a noisy log. Each window starts where it likes, so errors do not add up past it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, product

import numpy as np
from scipy.linalg import eigh, null_space

from symfactor.core.statistics import whitening
from symfactor.kinds.continuous.blocks import Block, Circle, Pose, Shift, SO3Block, chords
from symfactor.kinds.continuous.windows.readout import Readout
from symfactor.kinds.continuous.windows.walks import Walks

TURNS = np.geomspace(0.15, 12, 14)
"""The radians by which a typical window may turn a dial."""
SCALES = (0.7, 1.2, 2.0)
MOST_PEAKS, MOST_TRIPLES = 3, 10
LEAST_SHARE = 0.03
TINY = 1e-6
"""A rate of exactly 0 would not be refined."""


def lines(windows: Walks, bias: np.ndarray) -> Iterator[Readout]:
    """By canonical correlation of the features with the summed steps."""
    for rates, weights in _followers(windows, windows.steps - bias):
        block = Shift(rates[:, None], np.zeros((0, 2)))
        yield Readout(block, bias, np.column_stack([weights, np.eye(len(weights))[-1]]))


def circles(windows: Walks, bias: np.ndarray) -> Iterator[Readout]:
    """At each peak of a scan of the rate, along each column and each direction that the generators single out."""
    directions = [*np.eye(len(bias)), *(np.linalg.eigh(_killing_form(windows, bias))[1].T if len(bias) > 1 else [])]
    for direction in directions:
        reach = np.sqrt(np.square((windows.steps - bias).sum(1) @ direction).mean())
        rates = np.outer(TURNS / (reach or 1.0), direction) + TINY * windows.steps.any((0, 1))
        found = [_turning(Circle(own[:, None], np.zeros((0, 2))), bias, windows)[0] for own in rates]
        shares = np.pad([share for share, _ in found], 1, constant_values=LEAST_SHARE)
        peaks = np.flatnonzero(shares[1:-1] > np.maximum(shares[:-2], shares[2:]))
        yield from (found[peak][1] for peak in peaks[:MOST_PEAKS])


def spheres(windows: Walks, bias: np.ndarray) -> Iterator[Readout]:
    """The Killing form is the Gram matrix of the columns' axes, but for a scale that noise shrinks, and a hand."""
    used = np.flatnonzero(windows.steps.any((0, 1))).tolist()
    if len(used) < 2 or windows.features.shape[2] < 4:
        return
    form = _killing_form(windows, bias)
    triples = islice(combinations(used, min(3, len(used))), MOST_TRIPLES)
    for columns, scale in product(triples, SCALES):
        own, found = form[np.ix_(columns, columns)], []
        sizes, axes = np.linalg.eigh(own)
        for root, hand in product([axes * np.abs(sizes) ** 0.5, np.diag(np.abs(np.diag(own)) ** 0.5)], (1, -1)):
            rates = np.zeros((len(bias), 3))
            rates[columns, :] = TINY + hand * scale * root @ np.eye(len(columns), 3)
            found.append(_turning(SO3Block(rates, np.zeros((0, 3))), bias, windows)[0])
        share, best = max(found, key=lambda one: one[0])
        if share > LEAST_SHARE:
            yield best


def attitudes(windows: Walks, sphere: Readout) -> Iterator[Readout]:
    """With a second direction that turns as the first does, such as north beside gravity."""
    if windows.features.shape[2] <= 6:
        return
    (share, first), (second_share, second) = _turning(sphere.block, sphere.bias, windows)
    if second_share > share / 2:
        one, other = (np.concatenate(readout.paths(windows)) for readout in (first, second))
        cosine = float((one * other).sum(1).mean())
        weights = np.hstack([first.weights, (second.weights - cosine * first.weights) / np.sqrt(1 - cosine**2 + TINY)])
        yield Readout(SO3Block(sphere.block.rates, np.zeros((0, 6))), sphere.bias, weights)


def poses(windows: Walks, heading: Readout) -> Iterator[Readout]:
    """The place that the other columns drive along a heading."""
    turns, paths = heading.block.rates[:, 0], heading.paths(windows) @ [1, 1j]
    others, steps = null_space(turns[None]), windows.steps - heading.bias
    if not others.size or windows.features.shape[2] < 5:
        return
    drives = (np.roll(paths, 1, 1) * chords(steps @ turns))[..., None] * (steps @ others)
    for velocities, weights in islice(_followers(windows, drives), 1):
        velocities = others @ velocities + TINY * (1 + 1j)
        pose = Pose(np.column_stack([velocities.real, velocities.imag, turns]), np.zeros((0, 4)))
        yield Readout(pose, heading.bias, np.column_stack([weights.real, weights.imag, heading.weights]))


def _centred(values: np.ndarray) -> np.ndarray:
    """(W · L, k) for values (W, L, k), less each window's mean."""
    return np.concatenate(values - values.mean(1, keepdims=True))


def _followers(windows: Walks, drives: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rates (k,) and weights (p,) whose function, of unit spread, moves as the drives (W, L, k) do, the best first."""
    features, sums = _centred(windows.features), _centred(drives.cumsum(1))
    white, (left, sizes, right) = whitening(features), np.linalg.svd(sums, full_matrices=False)
    is_real = sizes > 1e-9 * sizes.max(initial=0)
    vectors, _, mixes = np.linalg.svd((features @ white).T @ left[:, is_real], full_matrices=False)
    for vector, mix in zip(vectors.T, mixes.conj(), strict=True):
        weights, rates = white @ vector, right[is_real].conj().T @ (mix / sizes[is_real])
        values, motions = windows.features @ weights, sums @ rates
        weights[-1] -= values.mean()
        yield (
            rates * np.vdot(motions, features @ weights) / np.vdot(motions, motions) / values.std(),
            weights / values.std(),
        )


def _killing_form(windows: Walks, bias: np.ndarray) -> np.ndarray:
    """(n, n) −tr(L_i L_j) / 2, for generators by a regression of half a window's change on its Σ (a, 1) ⊗ features."""
    features, count, lag = windows.features, windows.steps.shape[2], windows.steps.shape[1] // 2
    features = features[..., [*range(min(features.shape[2] - 1, 2 * count + 2)), -1]]
    steps = np.dstack([windows.steps - bias, features[..., -1]])
    sums = (steps[..., None] * (features + np.roll(features, 1, 1))[:, :, None] / 2).cumsum(1)
    causes, changes = (np.concatenate(part[:, lag:] - part[:, :-lag]) for part in (sums, features))
    generators = np.linalg.lstsq(causes.reshape(len(causes), -1), changes, rcond=1e-6)[0].reshape(
        count + 1, -1, features.shape[2]
    )
    return -np.einsum("aij,bji->ab", generators[:-1], generators[:-1]) / 2


def _turning(block: Block, bias: np.ndarray, windows: Walks) -> list[tuple[float, Readout]]:
    """The two readings of a block of rotations that best turn with the steps, and the share of their change that is."""
    readout, features = Readout(block, bias, np.zeros(0)), windows.features
    count, length, width = features.shape
    turned = readout.reckoned(windows).reshape(count, length, -1).swapaxes(1, 2) @ features
    turned = turned.reshape(count, block.size, block.size, width).swapaxes(1, 2).reshape(count * block.size, -1)
    still = np.kron(np.eye(block.size), features.sum(1).T @ features.sum(1))
    flat = _centred(features)
    scatter = flat.T @ flat
    scatter = np.kron(np.eye(block.size), scatter + 1e-6 * np.trace(scatter) / width * np.eye(width))
    shares, vectors = eigh((turned.T @ turned - still) / length, scatter)
    weights = [vector.reshape(block.size, width).T for vector in vectors.T[:-3:-1]]
    sizes = [np.linalg.norm(features[:, ::4] @ own, axis=2).mean() for own in weights]
    return [(shares[-1 - rank], replace(readout, weights=weights[rank] / sizes[rank])) for rank in range(2)]
