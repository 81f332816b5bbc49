"""Poses: given a heading h, a complex place with z(x') = z(x) + exp(i h) · chord(turn) · (velocities·θ)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, null_space

from symfactor.kinds.continuous.blocks import Circle, Pose, chords
from symfactor.kinds.continuous.moves import Moves
from symfactor.kinds.continuous.parts import strongest
from symfactor.kinds.continuous.rates import significant
from symfactor.kinds.continuous.search.space import FEW_FUNCTIONS, FunctionSpace
from symfactor.kinds.continuous.search.waves import CircleCharacter

LEAST_GAIN = 0.6


@dataclass(frozen=True)
class FoundPose:
    """`gain` is that of the place alone."""

    block: Pose
    gain: float


def plain_headings(features: np.ndarray, fitted: Moves, held: Moves) -> list[CircleCharacter]:
    """Waves that are linear in a few features (F, q): eigenvectors of generators that are fitted to those directly.

    Where a robot drives laps, heading, place and distance all go round together, and a search for the slowest wave
    finds a blend of them.
    """
    if features.shape[1] > FEW_FUNCTIONS:
        return []
    values = np.pad(features.astype(float), ((0, 0), (0, 1)), constant_values=1)
    before, after, size = values[fitted.sources], values[fitted.targets], values.shape[1]
    causes = (fitted.steps[:, :, None] * (before + after)[:, None] / 2).reshape(len(fitted), -1)
    waves = []
    for generator in np.linalg.lstsq(causes, after - before, 1e-6)[0].reshape(-1, size, size):
        speeds, mixes = np.linalg.eig(generator)
        angles = np.angle(values @ mixes[:, np.argmax(speeds.imag)])
        turns = np.angle(np.exp(1j * (angles[fitted.targets] - angles[fitted.sources])))
        rates = np.linalg.lstsq(fitted.steps, turns)[0]
        gain = held.r_squared(np.exp(1j * angles), np.exp(1j * (angles[held.sources] + held.steps @ rates)))
        waves.append(CircleCharacter(rates, angles, gain))
    return waves


def find_pose(space: FunctionSpace, heading: Circle, least_share: float) -> FoundPose | None:
    """The place that the columns drive along this heading, if there is one.

    Any point of the body would do. The one chosen is that round which it turns, and forwards is where the strongest
    column drives it.
    """
    fitted, turns = space.fitted, heading.rates[:, 0]
    if turns[strongest(turns)[-1]] < 0:
        heading, turns = Circle.at(-turns, -heading.angles), -turns
    drives = (np.exp(1j * heading.angles[fitted.sources]) * chords(fitted.steps @ turns))[:, None] * fitted.steps
    # Velocities in proportion to the turns would only give the heading itself once more.
    others = null_space(turns[None])
    spreads, axes = eigh((drives @ others).conj().T @ (drives @ others) / len(drives))
    if not (spreads > 1e-9).any():
        return None
    white = others @ axes[:, spreads > 1e-9] / np.sqrt(spreads[spreads > 1e-9])
    changes = (space.after - space.before).T
    cross = changes @ drives.real + 1j * (changes @ drives.imag)
    velocities = white @ np.linalg.svd(cross @ white, full_matrices=False)[2][0].conj()
    forwards = np.exp(1j * np.angle(velocities[strongest(velocities)[0]]))
    velocities, angles = significant(velocities / forwards, least_share), heading.angles + np.angle(forwards)

    weights, motions = cross @ velocities * forwards, drives @ velocities * forwards
    places = space.values @ weights.real + 1j * (space.values @ weights.imag)
    slope = np.vdot(motions, places[fitted.targets] - places[fitted.sources]).real / np.vdot(motions, motions).real
    if not slope > 0:
        return None
    spread = places.std() / np.sqrt(2)
    pose = Pose.at(velocities * slope / spread, (places - places.mean()) / spread, Circle.at(turns, angles))
    gain = space.held.r_squared(pose.latents[:, :2], pose.predicted(space.held.sources, space.held.steps)[:, :2])
    return FoundPose(pose, gain) if gain > LEAST_GAIN else None
