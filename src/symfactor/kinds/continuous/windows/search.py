"""The products of blocks that account best for the windows of a recording."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr
from scipy.ndimage import gaussian_filter1d

from symfactor.kinds.continuous.blocks import Circle, Pose, Shift
from symfactor.kinds.continuous.estimators import NEW_DIRECTION, WIDEST_GAP, outside, widest_gap
from symfactor.kinds.continuous.windows import starts
from symfactor.kinds.continuous.windows.readout import LEAST_SHARE, Readout, fitted, reread
from symfactor.kinds.continuous.windows.recording import Recording
from symfactor.kinds.continuous.windows.tuning import nats_explained
from symfactor.kinds.continuous.windows.walks import Walks

LEAST_NATS, PREFERENCE = 0.03, 1.03
"""What a block must add to a frame's log-likelihood, and the factor within which two products fit alike."""
HARMONICS = 4
ROUGH, FINE = 5, 15
"""The steps of a fit: for choosing among blocks, and for those that were chosen."""
MOST_FITTED = 2
"""Of the first guesses at each kind of block, as many are fitted as there are columns, and so many more."""


def products(recording: Recording) -> list[list[Readout]]:
    """The best of commuting joints, the best with a rotation in space and the best with a pose; the likeliest first."""
    walks, windows = recording.scaled, recording.windows
    mean = walks.steps.mean(0)
    # A column's mean is either its bias or real motion.
    biases = [mean, 0 * mean] if np.abs(mean).max() > 0.1 else [mean]

    def score(readouts: list[Readout]) -> float:
        return max(nats_explained(readouts, windows))

    def best_fits(guesses: list[Readout]) -> list[Readout]:
        guesses = sorted((reread(guess, windows) for guess in guesses), key=lambda guess: -score([guess]))
        kept: list[Readout] = []
        for guess in guesses:
            if len(kept) < len(mean) + MOST_FITTED and not any(_are_alike(guess, other) for other in kept):
                kept.append(guess)
        return [fitted(guess, recording, ROUGH) for guess in kept]

    lines, circles, spheres = (
        best_fits([guess for bias in biases for guess in find(windows, bias)])
        for find in (starts.lines, starts.circles, starts.spheres)
    )
    lines += [fitted(line, recording, ROUGH) for circle in circles if (line := _cut_open(circle, windows))]
    dials = [circle for circle in circles if _closes(circle, walks)]
    spheres = [sphere for sphere in spheres if len(sphere.block.columns) > 1]
    spheres = sorted(spheres, key=lambda sphere: score([sphere]))[-1:]
    spheres += [
        fitted(attitude, recording, ROUGH) for sphere in spheres for attitude in starts.attitudes(windows, sphere)
    ]
    poses = [fitted(pose, recording, ROUGH) for dial in dials for pose in starts.poses(windows, dial)]

    def completed(chosen: list[Readout]) -> list[Readout]:
        while True:
            known = [rates for readout in chosen for rates in readout.block.rates.T]
            others = [one for one in [*lines, *dials] if outside(one.block.rates, known) > NEW_DIRECTION]
            best = max(others, key=lambda one: score([*chosen, one]), default=None)
            if best is None or score([*chosen, best]) < score(chosen) + LEAST_NATS:
                return chosen
            chosen = [*chosen, best]

    def merit(readouts: list[Readout]) -> float:
        """A block that does not commute must fit clearly better. But along a lap, two dials fit as well as a pose."""
        if recording.is_one_way and any(isinstance(readout.block, Pose) for readout in readouts):
            return score(readouts) * PREFERENCE**2
        return score(readouts) / (PREFERENCE if any(readout.block.size > 2 for readout in readouts) else 1)

    richer = [
        completed([max(kind, key=lambda one: score([one]) / PREFERENCE**one.block.size)])
        for kind in (spheres, poses)
        if kind
    ]
    return sorted(filter(None, [completed([]), *richer]), key=merit, reverse=True)


def polished(readouts: list[Readout], recording: Recording) -> list[Readout]:
    """The blocks of one product, fitted to the end."""
    done = []
    for readout in _with_lines_apart(readouts, recording):
        readout = fitted(readout, recording, FINE)
        if isinstance(readout.block, Circle):
            readout = _by_whole_turns(readout, recording.scaled, recording.length)
        done.append(_facing_forwards(readout) if isinstance(readout.block, Pose) else readout)
    return done


def _are_alike(one: Readout, other: Readout) -> bool:
    grams = [readout.block.rates @ readout.block.rates.T for readout in (one, other)]
    return bool(np.linalg.norm(grams[0] - grams[1]) < 0.2 * np.linalg.norm(grams[0]) and (one.bias == other.bias).all())


def _phases(circle: Readout, walks: Walks) -> tuple[np.ndarray, np.ndarray]:
    """(N,) the angle that the steps add up to, and the one by which the readings, smoothed, are ahead of it."""
    reckoned = np.cumsum(walks.steps - circle.bias, 0) @ circle.block.rates[:, 0]
    offsets = walks.features @ circle.weights @ [1, 1j] * np.exp(-1j * reckoned)
    return reckoned, np.angle(gaussian_filter1d(offsets, 2))


def _closes(circle: Readout, walks: Walks) -> bool:
    """Whether the steps carry the state over every part of the circle, so that no line would do as well."""
    reckoned, offsets = _phases(circle, walks)
    ends = walks.ends(1, len(reckoned))
    return widest_gap((reckoned + offsets)[ends - 1], reckoned[ends] - reckoned[ends - 1])[0] < WIDEST_GAP


def _cut_open(circle: Readout, windows: Walks) -> Readout | None:
    """The line that a circle may only bend, cut where the paths go least."""
    angles = np.angle(np.concatenate(circle.paths(windows)) @ [1, 1j])
    counts, edges = np.histogram(angles, 36, (-np.pi, np.pi))
    counts = gaussian_filter1d(counts.astype(float), 1, mode="wrap")
    if counts.min() > counts.mean() / 4:
        return None
    positions, features = (angles - edges[counts.argmin()] - np.pi / 36) % (2 * np.pi), np.concatenate(windows.features)
    weights = np.linalg.lstsq(features, (positions - positions.mean()) / positions.std())[0]
    line = Shift(circle.block.rates / positions.std(), np.zeros((0, 2)))
    return reread(Readout(line, circle.bias, np.column_stack([weights, np.eye(len(weights))[-1]])), windows)


def _by_whole_turns(circle: Readout, walks: Walks, lag: int) -> Readout:
    """At the rate that the whole turns give. Within a turn, a sensor's reading may lead or trail by any amount.

    The summed steps are regressed on the angle, and not the other way, since their noise adds up and its does not.
    """
    ends = walks.ends(lag - 1, len(walks.ages))
    for _ in range(4):
        reckoned, offsets = _phases(circle, walks)
        sums = reckoned[ends] - reckoned[ends - lag + 1]
        turned = sums + np.angle(np.exp(1j * (offsets[ends] - offsets[ends - lag + 1])))
        waves = np.exp(1j * np.outer(reckoned + offsets, 1 + np.arange(HARMONICS)))
        waves = waves[ends] - waves[ends - lag + 1]
        slope = np.linalg.lstsq(np.column_stack([turned, waves.real, waves.imag]), sums)[0][0]
        if np.abs(turned).max() < np.pi or abs(slope - 1) > 0.3:
            break
        circle = circle.with_rates(circle.block.rates / slope)
    return circle


def _facing_forwards(pose: Readout) -> Readout:
    """Read at the point of the body round which it turns, and with forwards where the strongest column drives it."""
    assert isinstance(pose.block, Pose)
    # The change is linear in the latents, so it holds for the weights that read them.
    turned = replace(pose.block, latents=pose.weights).facing_forwards()
    return replace(pose.with_rates(turned.rates * turned.driving(LEAST_SHARE / 2)), weights=turned.latents)


def _with_lines_apart(readouts: list[Readout], recording: Recording) -> list[Readout]:
    """Any mixture of lines is a line, so each gets a column to itself."""
    lines = [readout for readout in readouts if isinstance(readout.block, Shift)]
    if len(lines) < 2:
        return readouts
    rates = np.stack([line.block.rates[:, 0] for line in lines])
    unmix = np.linalg.inv(rates[:, qr(rates, pivoting=True)[2][: len(lines)]])
    apart = []
    for own, weights in zip(unmix @ rates, unmix @ [line.weights[:, 0] for line in lines], strict=True):
        spread = (recording.windows.features @ weights).std()
        line = lines[0].with_rates(own[:, None] * (np.abs(own[:, None]) > 1e-9) / spread)
        apart.append(replace(line, weights=np.column_stack([weights / spread, line.weights[:, 1]])))
    return [*(readout for readout in readouts if not isinstance(readout.block, Shift)), *apart]
