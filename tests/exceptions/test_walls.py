"""A group, except here: what is explained, what the model then does, and what must not be explained."""

import numpy as np
import pytest
from exceptions.walks import COMPASS, fit, groups, has_coordinates, in_room, walk

import symfactor
from symfactor import Transitions, worlds
from symfactor.core.transition_table import TransitionTable
from symfactor.data.frames import frame_graph
from symfactor.evaluation import evaluate
from symfactor.experiments.suites.exceptions import arriving_plans, mistakes
from symfactor.kinds.lattice.explain import explain
from symfactor.worlds.mazes import Obstacles, line, maze
from symfactor.worlds.oracle import distances

SOLID = {(1, 1), (2, 1), (3, 3), (4, 1)}


@pytest.fixture(scope="module")
def labyrinth():
    world = worlds.make("maze-and-dial")
    return world, symfactor.fit(world.transitions())


def test_a_maze_beside_a_dial_has_its_coordinates(labyrinth):
    world, model = labyrinth
    assert (model.structure.verdict, model.structure.explained) == ("not-a-group", True)
    assert mistakes(model, world, with_guesses=True) == []


def test_the_matrices_are_exact_and_each_moves_one_block(labyrinth):
    world, model = labyrinth
    edges = world.edges[world.edges.sources != world.edges.targets][:500]
    before, after = (model.encode(world.frames[states]) for states in (edges.sources, edges.targets))
    matrices = np.array([model.matrix(label) for label in world.labels])
    assert np.allclose(np.einsum("nij,nj->ni", matrices[edges.actions], before), after, atol=1e-9)
    for factor in model.structure.factors:
        change = model.matrix(factor.actions[0]) - np.eye(model.structure.latent_dim)
        change[np.ix_(factor.dims, factor.dims)] = 0
        assert not change.any()


def test_plans_are_shortest_and_long_predictions_respect_the_walls(labyrinth):
    world, model = labyrinth
    rng = np.random.default_rng(0)
    starts, goals = rng.choice(world.edges.sources, (2, 20))
    lengths = [len(model.plan(*world.frames[[start, goal]])) for start, goal in zip(starts, goals, strict=True)]
    assert lengths == distances(world.table, starts)[np.arange(20), goals].tolist()
    assert arriving_plans(model, world, 0) == 1
    actions, states = rng.integers(len(world.labels), size=(20, 200)), starts
    for column in actions.T:
        states = world.table[states, column]
    assert (model.predict(world.frames[starts], np.array(world.labels)[actions]) == world.frames[states]).all()


def test_evaluate_measures_the_predictions_that_respect_the_walls():
    before, actions, after = walk(in_room(6, 5, SOLID), (0, 0), range(4), 3000)
    result = evaluate(fit(before, actions, after), symfactor.Transitions(before, actions, after))
    assert max(result["prediction_error"], *result["prediction_error_by_horizon"].values()) < 1e-9
    assert result["equivariance_error"] > 0.01


def test_a_saved_model_keeps_its_exceptions(labyrinth, tmp_path):
    world, model = labyrinth
    model.save(tmp_path / "run")
    loaded, frames = symfactor.load(tmp_path / "run"), world.frames[world.edges.sources[::400]]
    assert loaded.structure == model.structure
    assert (loaded.allowed(frames) == model.allowed(frames)).all()
    assert (loaded.coordinates(frames) == model.coordinates(frames)).all()
    assert loaded.plan(frames[0], frames[-1]) == model.plan(frames[0], frames[-1])


def test_a_wall_is_known_at_values_of_the_dial_where_it_was_never_met():
    room = in_room(6, 5, SOLID)

    def step(state, action):
        return (*room(state[:2], action), state[2]) if action < 4 else (*state[:2], (state[2] + 1) % 4)

    before, actions, after = walk(step, (0, 0, 0), range(5), 12_000)
    is_withheld = (before == after).all(1) & (before[:, 2] == 3)
    model = fit(before[~is_withheld], actions[~is_withheld], after[~is_withheld])
    assert not model.allowed(before[is_withheld])[np.arange(is_withheld.sum()), actions[is_withheld]].any()
    assert (model.predict(before, actions) == after).all()


def test_one_blocked_move_in_a_large_torus_is_reported_and_costs_no_factor():
    world = maze("torus", [line(name, 30, wraps=True) for name in "xy"], Obstacles(refusals=1), 60_000, "sensor")
    structure = symfactor.fit(world.transitions()).structure
    assert (structure.verdict, structure.explained, structure.exceptions.blocked) == ("not-a-group", True, 1)
    assert [factor.group for factor in structure.factors] == ["C30", "C30"]
    row = np.flatnonzero(world.edges.sources == world.edges.targets)[0]
    assert f"in row {row}" in structure.reasons[0]


def test_under_slips_the_likeliest_outcome_is_predicted():
    room, rng = in_room(6, 5, SOLID), np.random.default_rng(1)
    log = walk(lambda state, a: room(state, a if rng.random() < 0.75 else rng.integers(4)), (0, 0), range(4), 10_000)
    model, meant = fit(*log), [room(tuple(state), action) for state, action in zip(*log[:2], strict=True)]
    assert has_coordinates(model, log[0], log[0], "ZZ")
    assert model.structure.exceptions.slip_rate == pytest.approx((log[2] != meant).any(1).mean(), abs=0.005)
    assert (model.predict(*log[:2]) == meant).all()
    order = rng.permutation(len(meant))
    shuffled = fit(*(column[order] for column in log)).structure
    assert shuffled.explained and shuffled.exceptions == model.structure.exceptions
    assert [any("look alike" in note for note in one.notes) for one in (model.structure, shuffled)] == [False, True]


def test_no_plan_leads_on_from_where_walks_end():
    log = walk(in_room(5, 5), (0, 0), range(4), 5000, ends=lambda state: state in {(1, 1), (2, 0)})
    model = fit(*log)
    assert len(model.plan([1, 0], [3, 0])) == 8
    with pytest.raises(symfactor.UnreachableGoalError):
        model.plan([1, 1], [0, 0])


def numbered(states):
    return np.random.default_rng(0).permutation(128)[states @ [1, 8, 64][: states.shape[1]]]


def test_floors_with_different_walls_share_their_outline():
    floors = in_room(6, 6, SOLID), in_room(6, 6, {(1, 3), (2, 4), (4, 2), (3, 0), (4, 4)})

    def step(state, action):
        return (
            (*floors[state[2]](state[:2], action), state[2])
            if action < 4
            else (*state[:2], state[2] ^ (state[:2] == (2, 2)))
        )

    log = walk(step, (0, 0, 0), range(5), 10_000)
    assert has_coordinates(fit(*log, numbered), numbered(log[0]), log[0][:, :2], "ZZ")


def test_a_key_that_is_picked_up_by_stepping_on_it_opens_the_same_map():
    shut, open_ = (in_room(7, 5, {(3, y) for y in range(5) if y != door}) for door in (None, 2))

    def step(state, action):
        cell = (open_ if state[2] else shut)(state[:2], action)
        return (*cell, state[2] | (cell == (1, 4)))

    log = walk(step, (0, 0, 0), range(4), 20_000, episode=300)
    assert has_coordinates(fit(*log, numbered), numbered(log[0]), log[0][:, :2], "ZZ")


def test_pits_that_send_the_agent_back_leave_the_grid():
    room, pits = in_room(6, 6), SOLID | {(1, 3), (2, 5), (4, 4), (5, 2)}
    log = walk(lambda state, a: (0, 0) if room(state, a) in pits else room(state, a), (0, 0), range(4), 20_000)
    assert has_coordinates(fit(*log), log[0], log[0], "ZZ")


def test_the_tails_of_noise_on_two_columns_are_no_states():
    log, rng = walk(in_room(6, 6, SOLID), (0, 0), range(4), 5000), np.random.default_rng(0)
    model = fit(*log, lambda states: states + rng.normal(0, 0.09, states.shape))
    assert has_coordinates(model, log[0], log[0], "ZZ")
    assert model.structure.exceptions.jumps == 0


def test_axes_may_end_where_walks_do():
    log = walk(in_room(7, 6), (3, 3), range(4), 5000, ends=lambda cell: cell[0] in (0, 6) or cell[1] in (0, 5))
    model = fit(*log, numbered)
    assert has_coordinates(model, numbered(log[2]), log[2], "ZZ")
    assert model.structure.reasons[0].startswith("The axes end where the walks do")


@pytest.mark.parametrize("rows_a_state", [0.5, 2, 5])
def test_rows_drawn_one_by_one_leave_no_ends_by_chance(rows_a_state):
    rng, rows = np.random.default_rng(0), int(rows_a_state * 200**2)
    before, actions = rng.integers(200, size=(rows, 2)), rng.integers(4, size=rows)
    log = TransitionTable.of(frame_graph(Transitions(before, actions, (before + np.array(COMPASS)[actions]) % 200)))
    assert np.delete(np.bincount(log.targets, log.counts, log.size), log.sources).max() >= 5
    assert not log.ending().any()


def test_no_map_is_sought_in_thousands_of_scraps():
    rng = np.random.default_rng(0)
    before, actions = rng.integers(200, size=(20_000, 2)), rng.integers(4, size=20_000)
    graph = frame_graph(Transitions(before, actions, (before + np.array(COMPASS)[actions]).clip(0, 199)))
    assert explain(TransitionTable.of(graph), graph.frames(slice(None)).astype(float), rng) is None


@pytest.mark.parametrize("length", [4, 5, 7, 30])
def test_a_corridor_is_one_axis(length):
    model = fit(*walk(lambda cell, step: min(max(cell + step, 0), length - 1), 0, (-1, 1), 100 * length))
    assert (model.structure.explained, groups(model)) == (True, [("Z", length)])


def pictures(states, rng=None):
    """A sprite on a board of 8 × 8 cells. A third column turns it, and off the board it is not drawn."""
    frames = np.zeros((len(states), 9, 4, 9, 4), np.float32)
    frames[np.arange(len(states)), states[:, 0], :, states[:, 1], :] = 1
    if states.shape[1] > 2:
        frames[np.arange(len(states)), states[:, 0], states[:, 2], states[:, 1], 0] = 0
    frames = frames[:, :8, :, :8].reshape(-1, 32, 32)
    return frames if rng is None else frames + 0.1 * rng.standard_normal(frames.shape, np.float32)


def test_noisy_pictures_of_states_that_are_seen_once_or_twice_stay_apart():
    before, actions, after = walk(in_room(8, 8, SOLID), (0, 0), range(4), 4000, episode=25)
    rng, (states, visits) = np.random.default_rng(0), np.unique(after, axis=0, return_counts=True)
    model = fit(before, actions, after, lambda states: pictures(states, rng))
    assert (visits < 3).sum() >= 3
    assert has_coordinates(model, pictures(states, rng), states, "ZZ")
    assert model.structure.exceptions.jumps == 0


def test_a_sprite_that_faces_its_last_move_is_one_state():
    room = in_room(6, 5, SOLID)
    log = walk(lambda state, action: (*room(state[:2], action), action), (0, 0, 0), range(4), 4000)
    model = fit(*log, pictures)
    assert has_coordinates(model, pictures(log[2]), log[2][:, :2], "ZZ")
    assert any("show the last action" in note for note in model.structure.notes)


def test_a_facing_that_matters_is_not_dropped():
    room = in_room(6, 5)

    def step(state, action):
        facing = action if action < 4 else state[2]
        return (*room(state[:2], facing), facing)

    log = walk(step, (0, 0, 0), range(5), 6000)
    assert not any("last action" in note for note in fit(*log, pictures).structure.notes)


def test_holes_that_all_look_alike_are_jumps_to_one_end():
    room, holes = in_room(4, 4), {(1, 1), (3, 1), (3, 2), (0, 3)}
    log = walk(
        lambda state, action: (8, 8) if room(state, action) in holes else room(state, action),
        (0, 0),
        range(4),
        4000,
        ends=lambda state: state == (8, 8),
    )
    model = fit(*log, pictures)
    assert has_coordinates(model, pictures(log[0]), log[0], "ZZ")
    assert (model.predict(pictures(log[0]), log[1]) == pictures(log[2])).all()


def test_a_maze_of_corridors_without_a_loop_has_two_axes():
    rng, path, seen, ways = np.random.default_rng(0), [(0, 0)], {(0, 0)}, set()
    while path:
        new = sorted({in_room(8, 8)(path[-1], action) for action in range(len(COMPASS))} - seen)
        path = [*path, new[rng.integers(len(new))]] if new else path[:-1]
        seen, ways = seen | {*path}, ways | {frozenset(path[-2:])}
    cells = np.repeat(sorted(seen), 4, 0)
    actions = np.arange(len(cells)) % 4
    ends = cells + np.array(COMPASS)[actions]
    is_open = np.array(
        [frozenset([tuple(a), tuple(b)]) in ways for a, b in zip(cells.tolist(), ends.tolist(), strict=True)]
    )
    codes = rng.permutation(64)
    model = fit(cells, actions, np.where(is_open[:, None], ends, cells), lambda states: codes[states @ [8, 1]])
    assert groups(model) == [("Z", 8), ("Z", 8)]
    assert has_coordinates(model, codes[cells @ [8, 1]], cells, "ZZ")


@pytest.mark.parametrize("name", ["random-exceptions", "random-coupled"])
def test_random_worlds_are_mostly_solved_and_never_explained_wrongly(name):
    solved = 0
    for world in (worlds.make(name, seed=seed) for seed in [143, *range(1000, 1011)]):
        model = symfactor.fit(world.transitions())
        assert not model.structure.explained or mistakes(model, world) == []
        solved += model.structure.explained
    assert solved >= 10


@pytest.mark.parametrize(
    ("seed", "flaw"), [(202, "wall"), (210, "trap"), (214, "wall"), (215, "slips"), (229, "slips"), (278, "slips")]
)
def test_exceptions_do_not_hide_which_permutations_a_flawed_world_has(seed, flaw):
    sound = worlds.random_world(seed, most_states=200)
    structure = symfactor.fit(worlds.flawed(sound, flaw, seed).transitions()).structure
    assert structure.explained or seed == 278
    assert not structure.explained or sound.truth.differences(structure, sizes=False) == []


@pytest.mark.parametrize("seed", range(1000, 1010))
def test_a_world_without_structure_is_not_explained(seed):
    assert not symfactor.fit(worlds.make("random-structureless", seed=seed).transitions()).structure.explained


def test_no_small_random_table_is_explained_by_exceptions():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        size, count = rng.integers(5, 16), rng.integers(2, 5)
        states, actions = np.indices((size, count)).reshape(2, -1)
        structure = fit(states, actions, rng.integers(size, size=len(states))).structure
        assert not structure.explained, seed
