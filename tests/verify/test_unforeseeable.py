"""What a model calls chance, or ignores, must be unforeseeable. True slips and true distractors still pass."""

import numpy as np
import pytest

import symfactor
from symfactor import Transitions
from symfactor.core.free_columns import free_columns
from symfactor.core.independence import SIGNIFICANT, cell_surprise, lagged_surprise
from symfactor.data.frames import frame_graph
from symfactor.kinds.finite.choice import tables

MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}


def in_a_room(place, action, walls=()):
    there = tuple(np.add(place, MOVES.get(action, (0, 0))).tolist())
    return there if 0 <= there[0] < 7 and 0 <= there[1] < 5 and there not in walls else place


def fit_walk(step, start, count, seed, see=lambda state: state, actions=tuple(MOVES)):
    rng, states = np.random.default_rng(seed), [start]
    taken = rng.choice(actions, count)
    for action in taken:
        states.append(step(states[-1], action, rng))
    frames = np.array([see(state) for state in states], float)
    return symfactor.fit(Transitions(frames[:-1], taken, frames[1:]), time_limit=30).structure


def heated(delay, share=1 / 3, count=3000):
    """A torus beside a temperature that `heat` and `cool` alone drive, so many steps late."""
    chances = [(1 - share) / 4] * 4 + [share / 2] * 2
    actions = np.random.default_rng(delay).choice([*MOVES, "heat", "cool"], count, p=chances)
    places = np.cumsum([(0, 0), *(MOVES.get(action, (0, 0)) for action in actions)], axis=0) % (5, 4)
    pushes, temperature = np.r_[np.zeros(delay), 1.0 * (actions == "heat") - (actions == "cool")], [0.0]
    for push in pushes[:count]:
        temperature.append(0.98 * temperature[-1] + push)
    frames = np.column_stack([places, temperature])
    return Transitions(frames[:-1], actions, frames[1:])


@pytest.mark.parametrize("memory", [0, 0.9, 0.999])
def test_independent_series_are_not_found_dependent_however_long_they_last(memory):
    for rng in map(np.random.default_rng, range(8)):
        series = rng.standard_t(3, (3000, 6))
        for row in range(1, len(series)):
            series[row] += memory * series[row - 1]
        causes, outcomes = (np.searchsorted(np.quantile(own, [0.25, 0.5, 0.75]), own) for own in series.T[:2])
        assert lagged_surprise(series[:, :3], np.diff(series[:, 3:], axis=0, prepend=0)).max() <= SIGNIFICANT
        assert cell_surprise(causes, outcomes, 0 * causes, may_last=True) <= SIGNIFICANT


def test_a_cause_is_found_within_its_strata_and_not_where_they_explain_it():
    rng = np.random.default_rng(0)
    given, causes = rng.integers(2, size=(2, 400))
    assert (
        cell_surprise(causes, causes ^ given, given) > SIGNIFICANT >= cell_surprise(causes, causes ^ given, 0 * given)
    )
    noisy = given ^ (rng.random((2, 400)) < 0.1)
    assert cell_surprise(*noisy, 0 * given) > SIGNIFICANT >= cell_surprise(*noisy, given)


@pytest.mark.parametrize(("delay", "share"), [(1, 1 / 3), (4, 1 / 3), (13, 1 / 3), (90, 1 / 3), (7, 0.005)])
def test_a_column_with_a_late_effect_is_not_masked(delay, share):
    assert free_columns(frame_graph(heated(delay, share)), np.random.default_rng(0)) is None


def test_a_late_effect_of_a_continuous_action_is_not_masked():
    actions = np.random.default_rng(0).uniform(-0.4, 0.4, (3000, 2))
    angle, lift = np.r_[0, actions[:, 0].cumsum()], np.r_[np.zeros(7), actions[:-6, 1].cumsum()]
    frames = np.column_stack([np.cos(angle), np.sin(angle), lift])
    assert free_columns(frame_graph(Transitions(frames[:-1], actions, frames[1:])), np.random.default_rng(0)) is None


def test_the_judge_refuses_a_late_effect_that_was_masked(monkeypatch):
    log = heated(5)
    drift = np.random.default_rng(0).normal(size=(len(log) + 1, 1)).cumsum(0) * (0, 0, 1)
    frames = np.vstack([log.observations, log.next_observations[-1:]]) * (1, 1, 0) + drift
    mask = free_columns(frame_graph(Transitions(frames[:-1], log.actions, frames[1:])), np.random.default_rng(0))
    monkeypatch.setattr("symfactor.core.preparation.free_columns", lambda *_: mask)
    monkeypatch.setattr("symfactor.recipes.fitting.FAST", [tables])
    structure = symfactor.fit(log).structure
    assert not structure.explained and "no mere distractor: the column 2" in structure.reasons[0]


def test_a_late_effect_is_named_and_ends_the_search(monkeypatch):
    monkeypatch.setattr("symfactor.kinds.finite.reader.classifier.ROUNDS", (100,))
    tasks = []
    structure = symfactor.fit(heated(6), progress=lambda task, *_: tasks.append(task)).structure
    assert not structure.explained and any("comes some steps late" in reason for reason in structure.reasons)
    assert not any("inverse model" in task for task in tasks)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_seen", [True, False], ids=["in a column", "unseen"])
def test_a_traffic_light_is_no_slip(is_seen, seed):
    def step(state, action, rng):
        there = in_a_room(state[:2], action)
        return (*(state[:2] if state[2] >= 10 and there[0] == 3 else there), (state[2] + 1) % 20)

    structure = fit_walk(step, (0, 0, 0), 4000, seed, lambda state: state[: 2 + is_seen])
    assert not (structure.explained and structure.exceptions.slip_rate)


@pytest.mark.parametrize(
    "is_seen", [pytest.param(True, marks=pytest.mark.slow), False], ids=["beside a clock", "unseen"]
)
def test_a_door_that_shuts_half_way_through_the_log_is_no_slip(is_seen):
    def step(state, action, rng):
        there = in_a_room(state[:2], action)
        is_shut = state[2] > 6000 and state[0] + there[0] == 5 and state[1] < 4
        return (*(state[:2] if is_shut else there), state[2] + 1)

    structure = fit_walk(step, (0, 0, 0), 12_000, 0, lambda state: state[: 2 + is_seen])
    assert not structure.explained


@pytest.mark.parametrize("seed", range(3))
def test_a_door_with_a_hidden_switch_is_no_slip(seed):
    def step(state, action, rng):
        if action == "toggle":
            return state if state[:2] == (3, 2) else (*state[:2], 1 - state[2])
        return (*in_a_room(state[:2], action, [(3, y) for y in range(5) if y != 2 or not state[2]]), state[2])

    structure = fit_walk(step, (0, 0, 0), 5000, seed, lambda state: state[:2], (*MOVES, "toggle"))
    assert not structure.explained and any("look alike" in why or "outcomes" in why for why in structure.reasons)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("icy_columns", [7, 3], ids=["everywhere", "on ice"])
def test_true_slips_beside_a_true_clock_are_explained(icy_columns, seed):
    def step(state, action, rng):
        slips = state[0] < icy_columns and rng.random() < 0.25
        return (*in_a_room(state[:2], rng.choice([*MOVES]) if slips else action), (state[2] + 1) % 20)

    structure = fit_walk(step, (0, 0, 0), 6000, seed)
    assert structure.explained and structure.uncontrolled_columns == [2]
    assert (structure.exceptions.blocked, structure.exceptions.jumps) == (24, 0)
    assert ("more common at some places" in " ".join(structure.notes)) == (icy_columns < 7)
