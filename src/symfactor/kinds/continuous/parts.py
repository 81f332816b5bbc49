"""The parts of a continuous factor as the structure states them: the joints, or a pose's x, y and heading."""

import numpy as np

from symfactor.kinds.continuous.blocks import Block, Circle, Pose, Stopped
from symfactor.structure import Part

NEARLY_AS_STRONG = 0.9


def strongest(rates: np.ndarray) -> np.ndarray:
    """The columns that do about the most, by their rates (n,). A tie must not be left to the log's noise."""
    return np.flatnonzero(np.abs(rates) >= NEARLY_AS_STRONG * np.abs(rates).max())


def joint_parts(blocks: list[Block], columns: list[int], dims: list[int], units: np.ndarray) -> list[Part]:
    """A part for each circle or line, in the unit of the column that moves it most. `units` (n,) make a step."""
    parts = []
    for number, block in enumerate(blocks):
        rates, is_dial = block.rates[:, 0] / units, isinstance(block, Circle)
        unit = rates[strongest(block.rates[:, 0])[0]]
        parts.append(
            Part(
                name=f"{'dial' if is_dial else 'slider'} {sum(b.kind == block.kind for b in blocks[:number])}",
                group="SO(2)" if is_dial else "R",
                dims=dims[2 * number : 2 * number + 2],
                states=None,
                steps=(rates[columns] / unit + 0.0).tolist(),
                period=float(2 * np.pi / abs(unit)) if is_dial else None,
                limits=joint_limits(block, unit),
            )
        )
    return parts


def joint_limits(block: Block, unit: float) -> list[float | None]:
    """The coordinates of the two stops, if it has any, where a coordinate of 1 moves the latent by `unit`."""
    if not isinstance(block, Stopped):
        return []
    ends = np.sort(np.divide(block.limits, unit))
    return [float(end) if np.isfinite(end) else None for end in ends - ends[np.isfinite(ends)][0]]


def pose_parts(pose: Pose, dims: list[int], units: np.ndarray) -> list[Part]:
    """x and y, whose steps are those at heading 0, and the heading.

    A length of 1 is what the strongest driving column covers in one unit, when another keeps the course straight.
    """
    columns, turns = pose.columns, pose.rates[:, 2]
    driving = strongest(pose.velocities)[0]
    steering = np.argmax(np.abs(turns) * (np.arange(len(turns)) != driving))
    straight = pose.velocities[driving] - pose.velocities[steering] * turns[driving] / (turns[steering] or np.inf)
    length, turning = abs(straight) / units[driving], strongest(turns)[-1]
    angle = abs(turns[turning]) / units[turning]
    x, y, heading = (pose.rates / units[:, None] / [length, length, angle] + 0.0)[columns].T.tolist()
    return [
        Part("x", "R", dims[:1], None, x),
        Part("y", "R", dims[1:2], None, y),
        Part("heading", "SO(2)", dims[2:], None, heading, period=float(2 * np.pi / angle)),
    ]
