"""Resets go, walls and slips stay, and an action finds its row: by what the log itself shows."""

import gymnasium as gym
import numpy as np
import pytest
from data.logs import assert_same
from data.tools import SIZES, STEPS, Walk, flat, lanes, npz, padded

import symfactor
from symfactor.data.notes import Caution

SEEDS = range(2)


def said(data, words):
    return [type(note) for note in data.notes if words in note]


def chain(seed, ends, *, count=3000, start=None, move=None, spends_a_step=False, noise=0.0, sizes=SIZES):
    """A walk that runs on through its resets, and which rows are true. `ends(age, cell, random)` ends episodes."""
    random, steps = np.random.default_rng(seed), np.kron(np.eye(len(sizes), dtype=int), [[1], [-1]])
    move = move or (lambda cell, action, random: (cell + steps[action]) % sizes)

    def fresh():
        return random.integers(sizes) if start is None else np.array(start)

    cells, actions, true, age, pending = [fresh()], random.integers(len(steps), size=count), [], 0, False
    for action in actions:
        cell, age = move(cells[-1], action, random), age + 1
        is_end = not pending and ends(age, cell, random)
        is_reset, pending = (pending, is_end) if spends_a_step else (is_end, False)
        cells.append(fresh() if is_reset else cell)
        true.append(not is_reset)
        age *= not is_reset
    angles = 2 * np.pi * np.array(cells) / sizes
    seen = np.hstack([np.cos(angles), np.sin(angles)]) + noise * random.normal(size=(count + 1, 2 * len(sizes)))
    return {"observations": seen[:-1], "actions": actions, "next_observations": seen[1:]}, np.array(true)


def every(period):
    return lambda age, cell, random: age == period


def by_chance(age, cell, random):
    return random.random() < 0.03


def never(age, cell, random):
    return False


def only(log, rows):
    return {name: values[rows] for name, values in log.items()}


WORLDS = {"exact": {}, "noisy": {"noise": 0.02}, "huge": {"sizes": np.array([7, 9, 11, 8, 13, 10])}}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
@pytest.mark.parametrize("spends_a_step", [False, True])
def test_flags_drop_the_crossing_rows_and_keep_a_true_final_observation(tmp_path, seed, world, spends_a_step):
    log, true = chain(seed, by_chance, spends_a_step=spends_a_step, **world)
    dones = np.roll(~true, -1) if spends_a_step else ~true
    data = symfactor.read(npz(tmp_path / "log", **log, dones=dones))
    assert_same(data, only(log, true))
    assert said(data, "--resets next-step" if spends_a_step else "--resets same-step") == [str]


@pytest.mark.parametrize("offset", [-1, 0, 1])
def test_a_flag_may_stand_a_row_off_in_a_log_of_steps(tmp_path, offset):
    log, true = chain(0, by_chance)
    steps = {"obs": log["observations"], "actions": log["actions"], "dones": np.roll(~true, -offset)}
    assert_same(symfactor.read(npz(tmp_path / "log", **steps)), only(log, true & (np.arange(3000) < 2999)))


def test_each_flag_is_judged_alone_and_shuffled_rows_too(tmp_path):
    log, true = chain(0, by_chance)
    rows = np.random.default_rng(0).permutation(3000)
    assert_same(
        symfactor.read(npz(tmp_path / "log", **only(log | {"dones": ~true}, rows))), only(log, rows[true[rows]])
    )
    timeouts = Walk().transitions() | {"truncated": flat(Walk().last), "terminated": np.zeros(480, bool)}
    assert len(symfactor.read(npz(tmp_path / "log", **timeouts))) == 480


def test_flags_where_nothing_was_reset_cost_no_row(tmp_path):
    log, _ = chain(0, never)
    path = npz(tmp_path / "log", **log, dones=np.arange(3000) % 100 == 99)
    assert (len(data := symfactor.read(path)), said(data, "--resets same-step")) == (3000, [Caution])
    assert len(symfactor.read(path, resets="same-step")) == 2970


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
@pytest.mark.parametrize(("period", "start"), [(7, None), (50, None), (50, 0), (500, None)])
def test_unmarked_timeouts(tmp_path, seed, world, period, start):
    start = start if start is None else 0 * world.get("sizes", SIZES)
    log, true = chain(seed, every(period), count=6000, start=start, **world)
    data = symfactor.read(npz(tmp_path / "log", **log))
    assert_same(data, only(log, true))
    assert said(data, f"every {period}") == [str]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
def test_unmarked_jumps_to_a_start_may_be_falls_and_go_only_when_asked(tmp_path, seed, world):
    log, true = chain(seed, by_chance, start=0 * world.get("sizes", SIZES), **world)
    assert_same(data := symfactor.read(path := npz(tmp_path / "log", **log)), log)
    assert said(data, "--resets jumps") == [Caution]
    data = symfactor.read(path, resets="jumps")
    # A reset that goes where the action goes is as good as a transition.
    angles = [np.arctan2(*np.split(frames, 2, 1)[::-1]) for frames in (data.observations[:], data.next_observations[:])]
    steps = np.round(np.angle(np.exp(1j * (angles[1] - angles[0]))) * world.get("sizes", SIZES) / 2 / np.pi)
    assert (steps == np.kron(np.eye(steps.shape[1]), [[1], [-1]])[data.actions]).all()
    assert len(data) >= 0.99 * true.sum()


def test_a_portal_to_the_start_is_kept(tmp_path):
    log, true = chain(0, lambda age, cell, random: tuple(cell) == (2, 2), start=(0, 0), spends_a_step=True)
    assert_same(symfactor.read(path := npz(tmp_path / "log", **log)), log)
    assert_same(symfactor.read(path, resets="jumps"), only(log, true))


@pytest.mark.parametrize("flags", [{}, {"dones": np.zeros(3000)}, {"truncated": np.arange(3000) == 2999}], ids=" ".join)
@pytest.mark.parametrize("period", [3, 6, 25])
def test_a_car_that_moves_at_regular_times_is_no_timeout(tmp_path, flags, period):
    log, _ = chain(0, never)
    car = np.repeat(9 * np.eye(10)[np.arange(3001) // period % 10], 8, axis=1)
    log["observations"] = np.hstack([log["observations"], car[:-1]])
    log["next_observations"] = np.hstack([log["next_observations"], car[1:]])
    assert_same(symfactor.read(npz(tmp_path / "log", **log, **flags)), log)


def walled(cell, action, random):
    return np.clip(cell + STEPS[action], 0, SIZES - 1)


def one_wall(cell, action, random):
    return cell if (*cell, action) == (0, 0, 0) else (cell + STEPS[action]) % SIZES


def slippery(cell, action, random):
    return (cell + STEPS[action if random.random() < 0.95 else random.integers(4)]) % SIZES


def sticky(cell, action, random):
    return (cell + STEPS[action] * (random.random() < 0.98)) % SIZES


def cliff(cell, action, random):
    moved = (cell + STEPS[action]) % SIZES
    return 0 * cell if moved[1] == 2 and moved[0] > 0 else moved


def trap(cell, action, random):
    return 0 * cell if cell[1] == 2 and cell[0] > 1 and random.random() < 0.3 else (cell + STEPS[action]) % SIZES


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("move", [walled, one_wall, slippery, sticky, cliff, trap])
def test_what_the_world_does_is_never_dropped(tmp_path, seed, noise, move):
    log, _ = chain(seed, never, start=(0, 0), move=move, noise=noise)
    assert_same(symfactor.read(npz(tmp_path / "log", **log)), log)
    log, true = chain(seed, every(40), start=(0, 0), move=move, noise=noise)
    kept = symfactor.read(npz(tmp_path / "log", **log))
    assert_same(kept, only(log, true) if len(kept) < 3000 else log)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rows", [200, 2000])
def test_a_diagonal_into_the_corner_where_the_log_starts_is_no_jump(tmp_path, rows, seed):
    king = np.delete(np.indices((3, 3)).reshape(2, -1).T - 1, 4, 0)
    actions, cells = np.random.default_rng(seed).integers(8, size=rows), [np.zeros(2, int)]
    for action in actions:
        cells.append((cells[-1] + king[action]).clip(0, SIZES - 1))
    path = npz(tmp_path / "log", observations=cells[:-1], actions=actions, next_observations=cells[1:])
    assert symfactor.read(path).notes == []
    assert len(symfactor.read(path, resets="jumps")) == rows


def test_a_cliff_that_leads_to_the_start_is_named(tmp_path):
    log, _ = chain(0, never, start=(0, 0), move=cliff)
    data = symfactor.read(path := npz(tmp_path / "log", **log))
    assert (len(data), said(data, "--resets jumps")) == (3000, [Caution])
    assert len(symfactor.read(path, resets="jumps")) < 3000


@pytest.mark.parametrize("outcome", ["slip", "stay"])
def test_a_slip_that_keeps_time_is_no_timeout(tmp_path, outcome):
    clock = iter(range(1, 3001))

    def move(cell, action, random):
        return (cell + (STEPS[action] if next(clock) % 50 else STEPS[action ^ 2] * (outcome == "slip"))) % SIZES

    data = symfactor.read(path := npz(tmp_path / "log", **chain(0, never, move=move)[0]))
    assert (len(data), said(data, "--resets 50")) == (3000, [Caution])
    assert len(symfactor.read(path, resets=50)) == 2940


def test_jumps_to_anywhere_at_any_time_are_kept_and_named(tmp_path):
    log, _ = chain(0, by_chance)
    data = symfactor.read(path := npz(tmp_path / "log", **log))
    assert (len(data), said(data, "--resets jumps")) == (3000, [Caution])
    structure = symfactor.fit(symfactor.read(path, resets="jumps")).structure
    assert (structure.verdict, [factor.group for factor in structure.factors]) == ("verified", ["C5", "C4"])


@pytest.mark.parametrize("name", ["CliffWalking-v1", "FrozenLake-v1", "Taxi-v4", "CartPole-v1", "Pendulum-v1"])
def test_a_log_with_true_final_observations_comes_back_whole(tmp_path, name):
    log = vars(symfactor.collect(name, 4000))
    arrays = {role: log[role][:] for role in ("observations", "actions", "next_observations")}
    assert_same(symfactor.read(npz(tmp_path / "log", **arrays)), arrays)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4", "CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_gymnasium_vectors_as_people_log_them(tmp_path, name, mode):
    envs = gym.make_vec(name, 3, "sync", vector_kwargs={"autoreset_mode": mode})
    envs.action_space.seed(0)
    seen, rows = envs.reset(seed=0)[0], []
    for _ in range(1300):
        actions = envs.action_space.sample()
        after, rewards, terminated, truncated, _ = envs.step(actions)
        rows.append((seen, actions, after, rewards, terminated, truncated))
        seen = after
    names = ("observations", "actions", "next_observations", "rewards", "terminated", "truncated")
    log = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    ends = log["terminated"] | log["truncated"]
    resets = ends if mode == "SameStep" else np.vstack([0 * ends[:1], ends[:-1]]) > 0
    data = symfactor.read(npz(tmp_path / "log", **log))
    np.testing.assert_array_equal(data.observations[:].ravel(), log["observations"].swapaxes(0, 1)[~resets.T].ravel())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
@pytest.mark.parametrize("leads", ["from", "to"])
def test_the_log_shows_which_row_an_action_belongs_to(tmp_path, seed, world, leads):
    log, _ = chain(seed, never, count=600, **world)
    seen = np.vstack([log["observations"], log["next_observations"][-1:]])
    path = npz(tmp_path / "log", obs=seen, actions=padded(log["actions"][None], front=leads == "to")[0])
    assert_same(data := symfactor.read(path), log)
    assert said(data, "--action-leads") == [str] * (leads == "to")
    other = symfactor.read(path, action_leads={"from": "to", "to": "from"}[leads])
    assert other.actions.tolist() != log["actions"].tolist()


def test_a_policy_that_gives_the_next_state_away_does_not_turn_the_reading(tmp_path):
    random, policy = np.random.default_rng(0), np.random.default_rng(1).integers(4, size=SIZES)
    cells = [np.zeros(2, int)]
    for _ in range(3000):
        cells.append((cells[-1] + STEPS[policy[*cells[-1]] if random.random() < 0.5 else random.integers(4)]) % SIZES)
    actions = policy[*np.transpose(cells)]
    data = symfactor.read(npz(tmp_path / "log", obs=cells, actions=actions), one_episode=True)
    assert data.actions.tolist() == actions[:-1].tolist()
    assert said(data, "--action-leads to") == [Caution]


def test_an_agent_that_ends_at_a_wall_of_zeros_is_no_unfilled_buffer(tmp_path):
    log = {"obs": [0, 1, 0, 0], "actions": [1, 0, 0, 0], "next_obs": [1, 0, 0, 0]}
    assert len(symfactor.read(npz(tmp_path / "log", **log))) == 4


@pytest.mark.parametrize("option", ["resets", "action_leads", "env_axis", "image_size"])
def test_a_wrong_value_lists_the_right_ones(tmp_path, option):
    with pytest.raises(symfactor.InputError, match=f"--{option.replace('_', '-')} takes .*; not '-3'"):
        symfactor.read(tmp_path, **{option: "-3"})


@pytest.mark.parametrize("kept_apart", [False, True])
def test_a_slip_that_ends_an_episode_is_kept(tmp_path, kept_apart):
    def careful(cell, action, random):
        moved = (cell + STEPS[action]) % SIZES
        return cell if tuple(moved) == (2, 2) and random.random() < 0.85 else moved

    log, true = chain(0, lambda age, cell, random: tuple(cell) == (2, 2), count=9000, move=careful, spends_a_step=True)
    log["dones"] = np.roll(~true, -1)
    for number, rows in enumerate(np.split(np.flatnonzero(true), np.flatnonzero(log["dones"][true])[:-1] + 1)):
        npz(tmp_path / f"episode {number}", **only(log, rows))
    assert_same(symfactor.read(tmp_path if kept_apart else npz(tmp_path / "log", **log)), only(log, true))


def test_a_flag_on_the_last_row_of_an_environment_marks_the_row_before(tmp_path):
    walk = Walk()
    steps = {"obs": walk.before, "actions": walk.actions, "dones": walk.step == 0}
    path = npz(tmp_path / "log", **{name: lanes(values)[:121] for name, values in steps.items()})
    assert_same(symfactor.read(path), walk.transitions(flat(~walk.last & (walk.episode % 4 < 3))))


@pytest.mark.parametrize("seed", SEEDS)
def test_ends_at_a_goal_shift_the_clock_and_cost_no_true_row(tmp_path, seed):
    def ends(age, cell, random):
        return age == 25 or tuple(cell) == (3, 3)

    log, true = chain(seed, ends, count=1500, start=(0, 0), sizes=np.array([12, 11]))
    data = symfactor.read(npz(tmp_path / "log", **log))
    assert len(data) >= 0.99 * true.sum()
    assert len(data) <= true.sum() + 3 or Caution in said(data, "--resets")


def test_timeouts_among_continuous_steps_of_raw_angles(tmp_path):
    random = np.random.default_rng(0)
    moves = random.uniform(-0.3, 0.3, (20, 60, 2))
    angles = flat((random.uniform(0, 7, (20, 1, 2)) + moves.cumsum(1) - moves) % (2 * np.pi))
    log = {"observations": angles[:-1], "actions": flat(moves)[:-1], "next_observations": angles[1:]}
    assert_same(symfactor.read(npz(tmp_path / "log", **log)), only(log, np.arange(1199) % 60 < 59))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("states", "outcomes"), [(20, 1), (200, 1), (200, 2), (20, 100)])
@pytest.mark.parametrize("resets", [0, 0.05])
def test_a_random_graph_has_resets_only_if_it_has(tmp_path, seed, states, outcomes, resets):
    table = np.random.default_rng(seed).integers(states, size=(states, 2, outcomes))

    def move(cell, action, random):
        return table[cell, action, random.integers(outcomes)]

    log, _ = chain(seed, lambda age, cell, random: random.random() < resets, start=[0], move=move, sizes=[states])
    is_named = bool(resets) and outcomes < states
    assert said(symfactor.read(npz(tmp_path / "log", **log)), "--resets jumps") == [Caution] * is_named


@pytest.mark.parametrize("noise", [0.3, 0.6])
@pytest.mark.parametrize("swing", [0, 100])
def test_a_sensor_that_flickers_at_rest_does_not_jump(tmp_path, noise, swing):
    random, angles = np.random.default_rng(0), np.r_[np.zeros(3000), np.linspace(0, 3, 1001)]
    frames = np.rint(swing * np.c_[np.cos(angles), np.sin(angles)] + noise * random.normal(size=(4001, 2)))
    rates = np.rint(1000 * np.diff(angles) * bool(swing) + noise * random.normal(size=4000))
    path = npz(tmp_path / "log", observations=frames[:-1], actions=rates, next_observations=frames[1:])
    assert said(symfactor.read(path), "--resets jumps") == []
