"""How many steps do `explore` and a random policy take to a model that is explained, and true?"""

import warnings
from collections.abc import Iterator
from functools import partial

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

import symfactor
from benchmarks import maps, rules
from benchmarks.look_alikes import Room
from symfactor.experiments.jobs import OWN, Job, Measures
from symfactor.experiments.suite import Choices, Suite, Table

BUDGETS = 250 * 2 ** np.arange(10)


class Maze(gymnasium.Env):
    """A square of cells with walls between them: a spanning tree's, less some `doors`. The observation is x, y."""

    STEPS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])

    def __init__(self, side=15, doors=0.1, slips=0.0, episode=None, masks=False, layout=0):
        rng, self.slips, self.episode, self.masks = np.random.default_rng(layout), slips, episode, masks
        self.cells = np.indices((side, side)).reshape(2, -1).T
        self.table = (self.cells[:, None] + self.STEPS).clip(0, side - 1) @ [side, 1]
        sources = np.arange(side**2)[:, None].repeat(4, 1)
        tree = minimum_spanning_tree(
            coo_array((1 + rng.random(self.table.size), (sources.ravel(), self.table.ravel())))
        )
        is_open = (tree.toarray() > 0) | (rng.random(tree.shape) < doors / 2)
        self.table = np.where((is_open | is_open.T)[sources, self.table], self.table, sources)
        self.action_space, self.observation_space = spaces.Discrete(4), spaces.Box(0, side, (2,), int)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.time = 0
        return self.cells[0], self._info()

    def step(self, action):
        action = self.np_random.integers(4) if self.np_random.random() < self.slips else action
        self.state, self.time = self.table[self.state, action], self.time + 1
        return self.cells[self.state], 0.0, False, self.time == self.episode, self._info()

    def _info(self):
        return {"action_mask": self.table[self.state] != self.state} if self.masks else {}


def knows_maze(model: symfactor.Model, maze: Maze) -> bool:
    predicted = model.predict(maze.cells.repeat(4, 0), np.tile(range(4), len(maze.cells)))
    return bool((predicted.round() == maze.cells[maze.table.ravel()]).all())


def knows_taxi(model: symfactor.Model, env: gymnasium.Env) -> bool:
    """Every move from a state in which the passenger is not yet delivered."""
    taxi = env.unwrapped
    states = [state for state in range(500) if len(set(list(taxi.decode(state))[2:])) == 2]
    moves = np.array([(state, action, taxi.P[state][action][0][1]) for state in states for action in range(6)])
    return bool((model.predict(moves[:, 0], moves[:, 1]).argmax(1) == moves[:, 2]).all())


CASES = {
    "maze": (Maze, knows_maze),
    "maze-slips": (partial(Maze, 9, slips=0.1), knows_maze),
    "taxi": (lambda layout: gymnasium.make("Taxi-v4"), knows_taxi),
    "door": (lambda layout: rules.minigrid("DoorKey-6x6"), lambda model, env: rules.exact_share(model, env, 0) >= 0.99),
    "look-alikes": (Room, lambda model, env: maps.measures(model, env)["solved"]),
}


def jobs(choices: Choices) -> Iterator[Job]:
    for name in CASES:
        for method in ("explore", "collect"):
            yield from (Job(f"{__name__}:run", OWN + name, method, seed, name) for seed in choices.seeds_or(3))


def run(job: Job, _: None) -> Measures:
    """The steps are those of the first budget that is enough, or fewer if `explore` stopped by itself."""
    make, is_true = CASES[job.case]
    for budget in BUDGETS.tolist():
        log = getattr(symfactor, job.method)(make(layout=job.seed), budget, seed=job.seed)
        model = symfactor.fit(log, seed=job.seed, time_limit=20)
        with warnings.catch_warnings(action="ignore", category=symfactor.UnfamiliarWarning):
            if model.structure.explained and is_true(model, make(layout=job.seed)):
                return Measures({"solved": True, "steps": len(log)})
        if len(log) < budget:
            break
    return Measures({"solved": False}, details={"reasons": model.structure.reasons})


SUITE = Suite(jobs, [Table("Steps to a true model", ["steps"], ["solved"])])
