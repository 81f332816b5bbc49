"""Worlds written as functions from a state and an action to the next state, and plans carried out in them."""

from collections import Counter

import numpy as np

import symfactor

MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}


def grid(width, height, pillars=(), wrap=False):
    def step(state, action):
        x, y = state[0] + MOVES[action][0], state[1] + MOVES[action][1]
        x, y = (x % width, y % height) if wrap else (x, y)
        return (x, y) if 0 <= x < width and 0 <= y < height and (x, y) not in pillars else state

    return step


ROOM, TORUS = grid(6, 5), grid(5, 4, wrap=True)
HANOI_MOVES = tuple(f"{source}>{target}" for source in range(3) for target in range(3) if source != target)


def hanoi(pegs, action):
    """The state holds each disc's peg, the smallest disc first."""
    source, target = map(int, action.split(">"))
    if source not in pegs or target in pegs[: (disc := pegs.index(source))]:
        return pegs
    return (*pegs[:disc], target, *pegs[disc + 1 :])


def walk(step, count, start=(0, 0), actions=tuple(MOVES), legal_only=False, seed=0):
    """Rows (state, action, next state) of a random policy."""
    rng, rows, state = np.random.default_rng(seed), [], start
    for _ in range(count):
        offered = [action for action in actions if not legal_only or step(state, action) != state]
        action = offered[rng.integers(len(offered))]
        rows.append((state, action, state := step(state, action)))
    return rows


def fit(rows, see=np.array, **options):
    before, actions, after = zip(*rows, strict=True)
    before, after = (np.array([see(state) for state in states], float) for states in (before, after))
    return symfactor.fit(symfactor.Transitions(before, list(actions), after), **options)


def carry_out(step, state, plan):
    for action in plan:
        state = step(state, action)
    return state


def try_plans(model, step, rows, see=np.array, count=100):
    """How many plans between logged states `arrived`, `missed` or were `refused`."""
    outcomes = Counter()
    for first, last in np.random.default_rng(1).integers(len(rows), size=(count, 2)):
        start, goal = rows[first][0], rows[last][0]
        try:
            plan = model.plan(see(start), see(goal))
        except symfactor.UnreachableGoalError:
            outcomes["refused"] += 1
        else:
            outcomes["arrived" if carry_out(step, start, plan) == goal else "missed"] += 1
    return outcomes
