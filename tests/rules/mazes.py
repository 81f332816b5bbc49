"""Grids with a new layout in each episode, whose rules are local or are not."""

import numpy as np

from benchmarks.games import STEPS, Game

FLOOR, WALL, AGENT, COIN, SWITCH, DOOR, PAD, LAMP, FLY = range(9)


class Maze(Game):
    """The agent walks among walls and takes coins. The episode ends with the last coin."""

    things = (COIN, COIN, COIN)

    def __init__(self, size=9, slip=0.0, episode=60):
        self.size, self.slip = size, slip
        super().__init__(episode)

    def begin(self):
        inside = self.size - 2
        cells = [AGENT, *self.things, *[WALL] * inside]
        cells = self.np_random.permutation([*cells, *[FLOOR] * (inside**2 - len(cells))])
        self.grid = np.pad(cells.reshape(inside, inside), 1, constant_values=WALL).astype(np.uint8)

    def find(self, symbol):
        return [tuple(place) for place in np.argwhere(self.grid == symbol)]

    def ahead(self, action):
        return tuple((np.array(self.find(AGENT)[0]) + [*STEPS.values()][action]) % self.size)

    def walk(self, place):
        if is_free := self.grid[place] in (FLOOR, COIN):
            self.grid[self.find(AGENT)[0]], self.grid[place] = FLOOR, AGENT
        return is_free

    def act(self, action):
        if self.np_random.random() < self.slip:
            action = self.np_random.integers(4)
        self.walk(self.ahead(action))
        return not self.find(COIN)

    def show(self):
        return self.grid.copy()


class Torus(Maze):
    def begin(self):
        self.size += 2
        super().begin()
        self.size -= 2
        self.grid = self.grid[1:-1, 1:-1]


class Flies(Maze):
    """Flies come and go in the outer wall."""

    def act(self, action):
        self.grid[0] = self.np_random.choice([WALL, FLY], self.size)
        return super().act(action)


class Ice(Maze):
    def act(self, action):
        while self.walk(self.ahead(action)):
            pass


class Teleport(Maze):
    things = (PAD, COIN)

    def act(self, action):
        is_on_pad = self.grid[self.ahead(action)] == PAD and self.find(COIN)
        self.walk(self.find(COIN)[0] if is_on_pad else self.ahead(action))


class RemoteSwitch(Maze):
    things = (SWITCH, DOOR)

    def begin(self):
        super().begin()
        (self.door,) = self.find(DOOR)

    def act(self, action):
        if self.grid[self.ahead(action)] == SWITCH:
            self.grid[self.door] = DOOR + LAMP - self.grid[self.door]
        self.walk(self.ahead(action))


class FarLamp(Maze):
    """A coin can only be taken if the lamp is in the upper half."""

    things = (LAMP, *[COIN] * 6)

    def act(self, action):
        if self.grid[self.ahead(action)] != COIN or self.find(LAMP)[0][0] < self.size // 2:
            self.walk(self.ahead(action))


class Tiring(Maze):
    """Every third step of an episode fails."""

    def act(self, action):
        if self.time % 3:
            self.walk(self.ahead(action))
