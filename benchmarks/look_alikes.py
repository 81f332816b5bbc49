"""Worlds whose views look alike, as Gymnasium environments."""

import math
from itertools import permutations

import gymnasium
import numpy as np
from gymnasium import spaces
from minigrid.wrappers import ImgObsWrapper
from scipy import ndimage

HEADINGS = {4: [(1, 0), (0, 1), (-1, 0), (0, -1)], 6: [(1, 0), (0, 1), (-1, 1), (-1, 0), (0, -1), (1, -1)]}


class Room(gymnasium.Env):
    """Each state shows one of a few symbols, and a move into a wall leaves the agent where it is.

    The state is `place`: x and y if there are `sides`, then a heading, each of the `dials`, the order of three items,
    and a switch, where there are such. A `switch` is toggled on entering one cell, by an action there, or `latches`.
    It opens the one door between the room's halves.
    """

    def __init__(
        self,
        sides=(6, 8),
        symbols=4,
        walls=0.0,
        noise=0.0,
        headings=0,
        dials=(),
        items=False,
        switch="",
        episode=None,
        layout=0,
    ):
        rng = np.random.default_rng([layout, 7])
        self.sides, self.symbols, self.noise, self.switch, self.episode = sides, symbols, noise, switch, episode
        self.sizes = [*sides, *[headings] * bool(headings), *dials, *[6] * items]
        self.groups = (
            ["Z"] * len(sides)
            + [f"C{size}" for size in self.sizes[len(sides) :][: len(self.sizes) - len(sides) - items]]
            + ["S3"] * items
        )
        self.looks = rng.integers(symbols, size=self.sizes)
        parts = ndimage.label(rng.random(sides) >= walls)[0] if sides else np.ones((), int)
        self.is_free = parts == 1 + np.bincount(parts.ravel())[1:].argmax()
        self.door, self.lever = (rng.integers(sides[1]), (0, rng.integers(sides[1]))) if switch else (None, None)
        self.moves = [("shift", axis, sign) for axis in range(len(sides)) for sign in (1, -1) if not headings]
        self.moves += [("forward", 0, 0)] * bool(headings)
        self.moves += [("turn", axis, sign) for axis in range(len(sides), len(self.sizes) - items) for sign in (1, -1)]
        self.moves += [("swap", 0, 0), ("swap", 1, 0)] * items + [("press", 0, 0)] * (switch == "press")
        self.action_space, self.observation_space = spaces.Discrete(len(self.moves)), spaces.Discrete(symbols)

    @property
    def state(self):
        return [*self.place, *[self.is_open] * bool(self.switch)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.is_open, self.place = 0, 0, self.np_random.integers(self.sizes)
        while not self.is_free[tuple(self.place[: len(self.sides)])] or (
            self.switch and 2 * self.place[0] + 1 >= self.sides[0]
        ):
            self.place = self.np_random.integers(self.sizes)
        return self._seen(), {}

    def step(self, action):
        (kind, axis, sign), place = self.moves[action], self.place.copy()
        if kind == "forward":
            place[:2] += HEADINGS[self.sizes[2]][place[2]]
        elif kind == "swap":
            orders = list(permutations(range(3)))
            order = list(orders[place[-1]])
            order[axis], order[axis + 1] = order[axis + 1], order[axis]
            place[-1] = orders.index(tuple(order))
        else:
            place[axis] = (place[axis] + sign) % self.sizes[axis] if kind == "turn" else place[axis] + sign
        has_moved = self._is_passable(place) and (place != self.place).any()
        self.place, self.time = place if has_moved else self.place, self.time + 1
        if (
            self.switch
            and tuple(self.place[:2]) == self.lever
            and (kind == "press" if self.switch == "press" else has_moved)
        ):
            self.is_open = 1 if self.switch == "latch" else 1 - self.is_open
        return self._seen(), 0.0, False, self.time >= (self.episode or math.inf), {}

    def _is_passable(self, place):
        cell = place[: len(self.sides)]
        if (cell < 0).any() or (cell >= self.sides).any() or not self.is_free[tuple(cell)]:
            return False
        crosses = self.switch and {place[0], self.place[0]} == {self.sides[0] // 2 - 1, self.sides[0] // 2}
        return not crosses or (self.is_open and place[1] == self.door)

    def _seen(self):
        is_misread = self.np_random.random() < self.noise
        return int(self.looks[tuple(self.place)] + is_misread * self.np_random.integers(1, self.symbols)) % self.symbols


class OneLayout(gymnasium.Wrapper):
    """A MiniGrid environment with the agent's own view alone, and one layout. It may start `anywhere` in that."""

    def __init__(self, name="FourRooms", anywhere=True, layout=0, **settings):
        super().__init__(ImgObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0", **settings)))
        self.anywhere, self.layout, self.rng = anywhere, layout, np.random.default_rng(0)
        self.groups = ["Z", "Z", "C4"]

    @property
    def state(self):
        return [*self.unwrapped.agent_pos, self.unwrapped.agent_dir]

    def reset(self, *, seed=None, options=None):
        self.rng, inner = self.rng if seed is None else np.random.default_rng(seed), self.unwrapped
        self.env.reset(seed=self.layout)
        if self.anywhere:
            inner.np_random = self.rng
            inner.place_agent()
        return inner.gen_obs()["image"], {}
