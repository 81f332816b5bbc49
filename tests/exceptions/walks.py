"""Small worlds written as rules, and what it takes for a model's coordinates to be theirs."""

import numpy as np

import symfactor
from symfactor.experiments.suites.exceptions import is_same_coordinate

COMPASS = [(1, 0), (0, 1), (-1, 0), (0, -1)]


def walk(step, start, actions, rows, seed=0, episode=None, ends=lambda state: False):
    """States before (N, …), actions and states after, under random `actions`."""
    rng, state, log = np.random.default_rng(seed), start, []
    for row in range(1, rows + 1):
        action = actions[rng.integers(len(actions))]
        log.append((state, action, after := step(state, action)))
        state = start if ends(after) or (episode and row % episode == 0) else after
    return [np.array(column) for column in zip(*log, strict=True)]


def fit(before, actions, after, view=lambda states: states, **options):
    return symfactor.fit(symfactor.Transitions(view(before), actions, view(after), **options))


def in_room(width, height, solid=()):
    """The rule of an agent that steps by COMPASS[action]."""

    def step(state, action):
        x, y = np.add(state, COMPASS[action]).tolist()
        return (x, y) if 0 <= x < width and 0 <= y < height and (x, y) not in solid else state

    return step


def has_coordinates(model, observations, true, groups):
    """Whether each of the `true` columns (N, k) is a coordinate of the model, up to origin and direction."""
    found = model.coordinates(observations).T
    return model.structure.explained and all(
        any(is_same_coordinate(column, wanted, group) for column in found)
        for wanted, group in zip(np.transpose(true), groups, strict=True)
    )


def groups(model):
    return sorted((block.group, block.states) for f in model.structure.factors for block in f.parts or [f])
