"""Games as Gymnasium environments, for `symfactor collect benchmarks.games:Sokoban` and for the tests."""

import os
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


class Game(gymnasium.Env):
    """A subclass has `begin`, `show`, and `act`, which says whether the game is over."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    action_space: spaces.Discrete = spaces.Discrete(len(STEPS))

    def __init__(self, episode: int = 120, render_mode: str | None = None) -> None:
        self.episode, self.render_mode = episode, render_mode
        first = self.reset(seed=0)[0]
        self.observation_space = spaces.Box(0, 255, first.shape, first.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.begin(**(options or {}))
        return self.show(), {}

    def step(self, action):
        self.time += 1
        is_over = bool(self.act(int(action)))
        return self.show(), float(is_over), is_over, self.time >= self.episode, {}

    def render(self):
        """A tile of 6×6 pixels for each symbol."""
        tiles = np.random.default_rng(0).integers(256, size=(256, 6, 6, 3), dtype=np.uint8)
        return np.concatenate(np.concatenate(tiles[self.show()], 1), 1)


class Sokoban(Game):
    """A level of Boxoban's in each episode, from SYMFACTOR_BOXOBAN_DIR, or else a random one of this `size`."""

    FLOOR, WALL, TARGET, BOX, PLACED_BOX, PLAYER, PLAYER_ON_TARGET = range(7)

    def __init__(self, levels: str | None = "train", size: int = 7, **settings) -> None:
        self.size, self.levels = size, boxoban(levels) if levels else []
        super().__init__(**settings)

    def begin(self, level=None):
        if self.levels:
            marks = self.levels[self.np_random.integers(len(self.levels)) if level is None else level]
        else:
            inside = self.np_random.permutation(list("@$$..###".ljust((self.size - 2) ** 2)))
            marks = np.pad(inside.reshape(self.size - 2, -1), 1, constant_values="#")
        self.walls, self.targets, self.boxes = (marks == mark for mark in "#.$")
        self.player = np.argwhere(marks == "@")[0]

    def act(self, action):
        step = [*STEPS.values()][action]
        ahead, beyond = tuple(self.player + step), tuple(self.player + step + step)
        if self.boxes[ahead] and not (self.walls[beyond] or self.boxes[beyond]):
            self.boxes[ahead], self.boxes[beyond] = False, True
        if not (self.walls[ahead] or self.boxes[ahead]):
            self.player = np.array(ahead)
        return (self.boxes == self.targets).all()

    def show(self):
        grid = np.where(self.boxes, self.BOX + self.targets, self.WALL * self.walls + self.TARGET * self.targets)
        grid[tuple(self.player)] = self.PLAYER + self.targets[tuple(self.player)]
        return grid.astype(np.uint8)


def boxoban(split: str) -> list[np.ndarray]:
    """The levels of `train` or `test`, as characters. They are by Guez and colleagues, DeepMind, 2018."""
    text = Path(os.environ["SYMFACTOR_BOXOBAN_DIR"], f"unfiltered-{split}-000.txt").read_text()
    return [np.array([list(row) for row in level.strip().splitlines()[1:]]) for level in text.split(";")[1:]]


class SlidingPuzzle(Game):
    """The actions move the blank, which is 0. An episode starts so many random moves from the solved puzzle."""

    def __init__(self, size: int = 3, **settings) -> None:
        self.solved = np.roll(np.arange(size * size, dtype=np.uint8), -1).reshape(size, size)
        super().__init__(**settings)

    def begin(self, moves=200):
        self.tiles = self.solved.copy()
        for action in self.np_random.integers(4, size=moves):
            self.act(action)

    def act(self, action):
        blank = np.argwhere(self.tiles == 0)[0]
        other = (blank + [*STEPS.values()][action]).clip(0, len(self.tiles) - 1)
        self.tiles[tuple(blank)], self.tiles[tuple(other)] = self.tiles[tuple(other)], 0

    def show(self):
        return self.tiles.copy()


class Hanoi(Game):
    """A column for each disc, the smallest first, holds its peg. An action moves the top disc of one peg to another."""

    MOVES = ((0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1))
    action_space = spaces.Discrete(len(MOVES))

    def __init__(self, discs: int = 4, episode: int = 200) -> None:
        self.discs = discs
        super().__init__(episode)

    def begin(self):
        self.pegs = self.np_random.integers(3, size=self.discs)

    def act(self, action):
        source, target = self.MOVES[action]
        touched = np.flatnonzero(np.isin(self.pegs, (source, target)))[:1]
        self.pegs[touched[self.pegs[touched] == source]] = target

    def show(self):
        return self.pegs.copy()


class Griddly(Game):
    """One of the single-player games of Griddly (Bamford, 2021), on its levels of the commonest size."""

    def __init__(self, game: str, levels: list[int] | None = None, **settings) -> None:
        import griddly

        file = next(Path(griddly.__file__).parent.glob(f"resources/games/Single-Player/*/{game}.yaml"))
        self.game = griddly.GymWrapper(yaml_file=str(file))
        self.game.reset()
        self.shapes = [self.game.reset(level_id=level).shape for level in range(self.game.level_count)]
        usual = max(self.shapes, key=lambda shape: (self.shapes.count(shape), np.prod(shape)))
        self.levels = levels or [level for level, shape in enumerate(self.shapes) if shape == usual]
        self.action_space = spaces.Discrete(self.game.action_space.n)
        super().__init__(**settings)

    def begin(self, level=None):
        self.seen = self.game.reset(level_id=int(self.np_random.choice(self.levels)) if level is None else level)

    def act(self, action):
        self.seen, _, is_over, _ = self.game.step(action)
        return is_over

    def show(self):
        return np.array(self.seen)
