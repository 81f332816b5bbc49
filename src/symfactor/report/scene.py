"""What the figures and the player share: a starting latent, each factor's orbit, and pictures within a budget."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, NamedTuple, TypeVar

import numpy as np

from symfactor.algebra.orbits import Orbit
from symfactor.data.text import number, shown, titled
from symfactor.errors import InputError
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.kinds.lattice.chart import Chart, Source
from symfactor.kinds.lattice.dynamics import ChartedDynamics
from symfactor.kinds.pieces.dynamics import PieceDynamics
from symfactor.kinds.rules.dynamics import RuleDynamics
from symfactor.model import Model
from symfactor.report.figures.canvas import colour_of
from symfactor.report.orbits import charted_orbit, exact_orbit, group_orbit, stopped_orbit
from symfactor.report.symbols import painter_of
from symfactor.structure import Label, Part

FEW, MANY = 8, 48
"""The most that a figure shows of things that each take a drawing or a colour, and of those that take a label."""
MOST_PICTURES, MOST_NODES, MOST_MARKS, MOST_STATES = 18, 150, 1000, 6000
"""The most in one figure of pictures, of points that lines join, and of plain marks; and of the points in an orbit."""
# The values that one figure may encode or decode.
VALUE_BUDGET = 6_000_000
# The numbers that all orbits together may hold, in their points and tables.
ORBIT_BUDGET = 160_000

T = TypeVar("T")


class Move(NamedTuple):
    """One press of a button: an action, or a step along a column. `matrix` is (d, d)."""

    name: str
    position: int
    matrix: np.ndarray


class Scene:
    """A model, with what several parts of its report need, each worked out once. Actions go by their positions."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.structure, self.sample = model.structure, model.record.sample
        self.painter = painter_of(model)
        self.labels = model.actions
        named = model.record.config.get("action_names") or [""] * len(self.labels)
        self.names = [name or label for name, label in zip(named, self.labels, strict=True)]
        self._position_of = {label: position for position, label in enumerate(self.labels)}
        self.members = [self.positions(factor.actions) for factor in self.structure.factors]
        self.factor_of = {position: index for index, members in enumerate(self.members) for position in members}
        self.identities = self.positions(self.structure.identity_actions)
        self.others = self.positions(self.structure.exceptions.other_actions)
        self.strays = sorted(set(range(len(self.labels))) - {*self.factor_of, *self.identities, *self.others})
        self.chart = model.dynamics.chart if isinstance(model.dynamics, ChartedDynamics) else None
        self.has_map = bool(self.chart and self.structure.factors)
        self.has_pieces = isinstance(model.dynamics, PieceDynamics)
        self.has_rules = isinstance(model.dynamics, RuleDynamics)
        self.bias = model.dynamics.bias if isinstance(model.dynamics, LieDynamics) else 0.0
        self.noun = "column" if model.continuous else "action"
        self._orbits: dict[tuple[int, ...], Orbit] = {}
        self._derived: dict[Callable[..., Any], Any] = {}

    def once(self, derive: Callable[["Scene"], T]) -> T:
        """What `derive` makes of this scene, worked out on the first call only."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return self._derived[derive]

    def is_giant(self, factor: int) -> bool:
        """Whether it moves pieces through so many states that no drawing of a few would say anything."""
        return self.has_pieces and not 0 < (self.structure.factors[factor].states or 0) <= MOST_NODES

    def positions(self, labels: Sequence[Label]) -> list[int]:
        return [self._position_of[label] for label in labels]

    def name(self, position: int, width: int = 80) -> str:
        return self.title(position) if self.model.continuous else shown(self.names[position], width)

    def title(self, position: int, width: int = 80) -> str:
        return titled(self.names[position], self.noun, width)

    def colour(self, position: int) -> str:
        return colour_of(self.factor_of.get(position))

    def logged_action(self, edge: int) -> str:
        """The action of one of the sample's transitions."""
        action = self.sample.actions[edge]
        return ", ".join(number(value, 2) for value in action) if self.model.continuous else self.title(action)

    def some_actions(self, most: int) -> list[int]:
        """At most `most` actions, taken from each factor in turn, and listed factor by factor."""
        groups = [*self.members, self.others, self.strays, self.identities]
        turns = [position for position in chain(*zip_longest(*groups)) if position is not None]
        chosen = set(turns[:most])
        return [position for position in chain(*groups) if position in chosen]

    def affordable(self, wanted: int, fewest: int, values: int = VALUE_BUDGET) -> int:
        """How many of the `wanted` observations fit in a budget of `values`."""
        return min(wanted, max(fewest, values // math.prod(self.model.record.observation_shape)))

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """The newest frame that `Model.decode` gives, with a diverged latent (N, d) held at a size that it can take."""
        bound = 1e9 * (np.abs(self.latents).max() or 1.0)
        return self.model.reader.decode(np.nan_to_num(latents, nan=bound).clip(-bound, bound))

    @cached_property
    def latents(self) -> np.ndarray:
        """(N, d) of frames from all over the sample."""
        frames = self.sample.frames
        chosen = spread(len(frames), self.affordable(400, 8, VALUE_BUDGET // 2))
        return np.nan_to_num(self.model.reader.encode(frames[chosen]))

    @cached_property
    def start(self) -> np.ndarray:
        """(d,) the first of `latents` that is near the origin in no block, as no matrix moves the origin.

        With a chart, it is the state that the log was in most often.
        """
        if self.chart:
            return self.chart.latents[np.argmax(self.chart.visits * ~self.chart.is_terminal)]
        if isinstance(self.model.dynamics, LieDynamics) and self.model.dynamics.filter:
            return self.model.dynamics.filter.origin
        blocks = [factor.dims for factor in self.structure.factors if factor.dims]
        lengths = np.array([np.linalg.norm(self.latents[:, dims], axis=1) for dims in blocks])
        return self.latents[np.argmax(sum(length > 0.3 * length.max() for length in lengths))]

    @cached_property
    def table(self) -> Chart | None:
        """The chart, or else the log's own moves, if it comes back to its states and no model of it passed."""
        log, count = self.model.record.moves, len(self.labels)
        if self.chart or self.structure.explained or not log or not log.size < log.counts.sum():
            return self.chart
        if count * log.size > VALUE_BUDGET:
            return None
        moves, sources = np.tile(np.arange(log.size), (count, 1)), np.zeros((count, log.size), np.int8)
        # The commonest outcome is written last.
        order = np.argsort(log.counts, kind="stable")
        moves[log.actions[order], log.sources[order]] = log.targets[order]
        sources[log.actions, log.sources] = Source.LOGGED
        latents = log.latents if log.frames is None else np.nan_to_num(self.model.reader.encode(log.frames))
        assert latents is not None
        visits, zeros = np.bincount(log.sources, log.counts, log.size) + 1, np.zeros(log.size, int)
        kinds, rows, slips = 0 * sources, 0 * sources, np.eye(count, count + 1)
        return Chart(latents, moves.T[:, :0], zeros, visits, zeros > 0, moves, kinds, sources, rows, slips)

    def observed(self, states: np.ndarray) -> np.ndarray:
        """(N, …) some states (N,) of the `table`. A model that failed may not be able to decode its own log."""
        assert self.table
        log = None if self.chart else self.model.record.moves
        return log.frames[states] if log and log.frames is not None else self.decode(self.table.latents[states])

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, d) the least and the greatest latent: infinite, but for end stops."""
        bounds, dynamics = np.outer([-1, 1], np.full(self.structure.latent_dim, np.inf)), self.model.dynamics
        if isinstance(dynamics, LieDynamics):
            bounds[:, dynamics.stops.dims] = dynamics.stops.limits.T
        return bounds

    def placed(self, dims: Sequence[int], points: np.ndarray) -> np.ndarray:
        """(n, d) the start, with `points` (n, k) in the place of its `dims`.

        Where that is inside a wall, it is the nearest charted state that has the point.
        """
        if self.chart:
            charted = self.chart.latents
            order = np.argsort(np.linalg.norm(charted - self.start, axis=1), kind="stable")
            gaps = (np.abs(charted[order][:, dims] - point).max(1).round(6) for point in points)
            return charted[order[[gap.argmin() for gap in gaps]]]
        latents = np.tile(self.start, (len(points), 1))
        latents[:, dims] = points
        return latents

    def keeps_to(self, positions: Sequence[int], dims: Sequence[int]) -> bool:
        """Whether the actions neither move nor read the latent outside `dims`."""
        unmoved = 0 if self.model.continuous else np.eye(self.model.dynamics.matrices.shape[1])
        for position in positions:
            change = np.abs(self.model.dynamics.matrices[position] - unmoved)
            largest = change.max(initial=0)
            change[np.ix_(dims, dims)] = 0
            if not change.max(initial=0) <= 1e-6 * (largest if self.model.continuous else 1):
                return False
        return True

    @cached_property
    def blocks(self) -> list[list[int]]:
        """The dimensions that each factor moves: its own, or all of them where its matrices are not block diagonal."""
        everything = list(range(self.structure.latent_dim))
        return [
            list(factor.dims) if factor.dims and self.keeps_to(members, factor.dims) else everything
            for factor, members in zip(self.structure.factors, self.members, strict=True)
        ]

    def period(self, position: int) -> float | None:
        if (index := self.factor_of.get(position)) is None or not (periods := self.structure.factors[index].periods):
            return None
        return periods[self.members[index].index(position)]

    def stride(self, position: int) -> float:
        """A step along a column: a share of its period, or else a large logged displacement."""
        if period := self.period(position):
            # Quarter turns about a solid's axes come back to 24 poses; finer ones never come back.
            return period / (12 if len(self.members[self.factor_of[position]]) == 1 else 4)
        return float(f"{np.abs((self.sample.actions - self.bias)[:, position]).max(initial=0) / 2:.1g}") or 1.0

    def moves(self, positions: Sequence[int]) -> list[Move]:
        dynamics, moves = self.model.dynamics, []
        if not self.model.continuous:
            return [Move(self.name(position), position, dynamics.matrices[position]) for position in positions]
        for position in positions:
            stride, axis = self.stride(position), np.eye(len(self.labels))[position]
            for sign, step in (("-", -stride), ("+", stride)):
                name = f"{self.name(position)}: {sign}{number(abs(step))}"
                moves.append(Move(name, position, dynamics.matrix(self.bias + step * axis)))
        return moves

    def orbit(self, factor: int, part: Part | None = None) -> Orbit:
        """The start's orbit in `blocks[factor]`, or in a part's dimensions, under `moves(members[factor])`."""
        if self.has_rules:
            raise InputError("A model of rules lists no states. The report's player follows its rules.")
        dims, members = part.dims if part else self.blocks[factor], self.members[factor]
        if (key := (factor, *dims)) in self._orbits:
            return self._orbits[key]
        matrices = np.stack([move.matrix[np.ix_(dims, dims)] for move in self.moves(members)])
        start, limit = self.start[dims], orbit_limit(matrices, ORBIT_BUDGET // len(self.members))
        states = (part or self.structure.factors[factor]).states
        if self.model.continuous:
            # A line never closes, and far along it the decoder has seen nothing.
            limit, states = min(limit, 25 if len(members) == 1 else 256), None
        if np.isfinite(bounds := self.bounds[:, dims]).any():
            # The steps from each stop fall between those from the start.
            orbit = stopped_orbit(matrices, start, bounds, 3 * limit)
        elif self.model.continuous and not all(map(self.period, members)):
            # Rounding would close the orbit, by losing a short step beside a long turn.
            orbit = exact_orbit(matrices, start, limit)
        elif self.chart or (part and part.steps_by_heading):
            latents = self.chart.latents if self.chart else self.placed(self.blocks[factor], self.orbit(factor).points)
            orbit = charted_orbit(matrices, start, latents[:, dims], limit)
        else:
            orbit = group_orbit(matrices, start, limit, states)
        return self._orbits.setdefault(key, orbit)


def orbit_limit(matrices: np.ndarray, numbers: int) -> int:
    """The most points to explore under `matrices` (m, k, k), if they are to fill `numbers` and take little time."""
    count, size, _ = matrices.shape
    return max(2, min(MOST_STATES, numbers // (count + size), 2000 * numbers // (count * size * size + 1)))


def spread(total: int, most: int) -> np.ndarray:
    """At most `most` of the numbers below `total`, evenly apart."""
    count = min(total, most)
    return np.arange(count) * total // max(count, 1)
