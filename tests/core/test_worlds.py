"""Whole fits with the default settings, judged by the oracle."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from core.small import TORUS, WORLD, assert_right, error, fitted, needs_coil, saved, with_action

import symfactor
from symfactor import Transitions, worlds
from symfactor.worlds.components import cyclic, permutations
from symfactor.worlds.synthetic import COMPONENTS
from symfactor.worlds.variants import FLAWS

PAPER_WORLDS = [
    ("flatland-cyclic", 6),
    ("flatland-permutation", 6),
    pytest.param("coil2", 5, marks=needs_coil),
    pytest.param("coil3", 8, marks=[needs_coil, pytest.mark.slow]),
]


def fit_right(world):
    model = symfactor.fit(world.transitions())
    assert_right(model, world)
    return model


@pytest.mark.parametrize(("name", "latent_dim"), PAPER_WORLDS)
def test_the_papers_worlds(name, latent_dim):
    assert fit_right(worlds.make(name)).structure.latent_dim == latent_dim


@pytest.mark.parametrize(("name", "latent_dim"), PAPER_WORLDS[:3])
def test_the_papers_worlds_as_anonymous_files(name, latent_dim, tmp_path):
    world = worlds.anonymous(worlds.make(name), seed=1)
    model = symfactor.fit(symfactor.read(saved(world, tmp_path / "log.npz")), seed=1)
    assert_right(model, world)
    assert model.structure.latent_dim == latent_dim


@pytest.mark.parametrize("name", [*COMPONENTS, pytest.param("coil-irregular-a", marks=needs_coil)])
def test_awkward_action_sets(name):
    fit_right(worlds.make(name, seed=7))


@pytest.mark.parametrize("seed", range(200, 205))
def test_random_worlds(seed):
    fit_right(worlds.random_world(seed, most_states=200))


@pytest.mark.parametrize(("seed", "flaw"), list(enumerate(FLAWS, 210)))
def test_a_flaw_is_not_a_group_and_the_rows_show_it(seed, flaw):
    sound = worlds.random_world(seed, most_states=200)
    world = worlds.flawed(sound, flaw, seed)
    model = symfactor.fit(data := world.transitions())
    assert model.structure.verdict == "not-a-group"
    assert model.record.evidence.contradictions
    for contradiction in model.record.evidence.contradictions:
        if model.structure.explained:
            edges = world.edges[np.array(contradiction.rows)]
            is_other = np.isin(data.actions[contradiction.rows], model.structure.exceptions.other_actions)
            assert (is_other | (edges.targets != sound.table[edges.sources, edges.actions])).all()
            continue
        first, second = contradiction.rows[:2]
        assert data.actions[first] == data.actions[second]
        starts_alike, ends_alike = ((x[first] == x[second]).all() for x in (data.observations, data.next_observations))
        assert starts_alike != ends_alike
    first = model.record.evidence.contradictions[0].rows[0]
    assert repr(str(data.actions[first])) in " ".join(model.structure.reasons)


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_under_sensor_noise_is_never_verified(flaw):
    world = worlds.noisy(worlds.flawed(worlds.make("six-cycle"), flaw), 0.02)
    assert symfactor.fit(world.transitions()).structure.verdict != "verified"


def test_a_wall_costs_no_action_its_group():
    table = TORUS.table.copy()
    table[0, TORUS.labels.index("x+1")] = 0
    model = symfactor.fit(replace(TORUS, table=table).transitions())
    assert model.structure.verdict == "not-a-group"
    assert [(f.actions, f.group) for f in model.structure.factors] == [(["x+1", "x-1"], "C3"), (["y+1", "y-1"], "C4")]
    assert error(model.predict(TORUS.frames, ["x+1"] * 12), TORUS.frames[table[:, 0]]) < 1e-6


@pytest.mark.parametrize(("name", "per_state"), [("flatland-cyclic", 3), pytest.param("coil2", 2, marks=needs_coil)])
def test_few_actions_in_each_state(name, per_state):
    fit_right(worlds.limited_coverage(worlds.make(name), per_state, seed=3))


def test_pixel_noise():
    fit_right(worlds.noisy(worlds.make("flatland-cyclic"), 0.1, seed=3))


def test_backgrounds_are_kept_in_static_dimensions():
    assert fit_right(worlds.make("flatland-backgrounds")).structure.static_dims


@pytest.mark.parametrize("weights", [None, [10, 10, 10, 1]])
def test_one_random_walk(weights):
    fit_right(worlds.random_walk(WORLD, 1200, weights=weights))


@pytest.mark.parametrize("label", ["dial-1", "row-swap12"])
def test_an_action_seen_once_is_inconclusive_and_named(label):
    edges = WORLD.edges
    kept = (edges.actions != WORLD.labels.index(label)) | (edges.sources == 0)
    structure = symfactor.fit(replace(WORLD, logged=edges[kept]).transitions()).structure
    assert structure.verdict == "inconclusive"
    assert repr(label) in " ".join(structure.reasons)


def test_a_no_op():
    model = fit_right(with_action(WORLD, "wait", np.arange(30)))
    assert model.structure.identity_actions == ["wait"]
    assert (model.matrix("wait") == np.eye(4)).all()


@pytest.mark.parametrize("dial", [cyclic("a", 2), cyclic("a", 7, [1]), cyclic("a", 9)], ids=["swap", "one way", "dial"])
def test_one_factor(dial):
    fit_right(worlds.sensor_world([dial]))


def test_one_transition_is_inconclusive():
    assert symfactor.fit(Transitions([[0.0]], ["go"], [[1.0]])).structure.verdict == "inconclusive"


def test_an_action_that_ties_two_factors_merges_them_and_is_named():
    structure = fit_right(with_action(TORUS, "z", TORUS.table[TORUS.table[:, 0], 2])).structure
    assert [factor.group for factor in structure.factors] == ["C12"]
    assert [part.group for part in structure.factors[0].parts] == ["C4", "C3"]
    assert [(tie.without, tie.parts) for tie in structure.couplings] == [(["z"], [["x+1", "x-1"], ["y+1", "y-1"]])]


def test_rounding_jitter_splits_no_state():
    fit_right(worlds.noisy(WORLD, 1e-6))


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1e-200, 0), (1e200, 0), (1e307, 0), (1, 1e9)])
def test_any_scale(scale, offset):
    fit_right(replace(WORLD, frames=WORLD.frames.astype(np.float64) * scale + offset))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", ">f4"])
def test_any_dtype(dtype, tmp_path):
    world = replace(WORLD, frames=np.eye(30).astype(dtype))
    fit_right(world).save(tmp_path)
    assert_right(symfactor.load(tmp_path), world)


@pytest.mark.slow
def test_a_shuffle_of_hundreds_of_states_gives_a_run_that_can_be_read(tmp_path, command):
    moves = {"shuffle": np.random.default_rng(1).permutation(200), "turn": np.roll(np.arange(200), 1)}
    log = saved(worlds.sensor_world([permutations(moves)]), tmp_path / "log.npz")
    status, out, _ = command("fit", log, "--out", tmp_path / "run")
    (factor,) = json.loads((tmp_path / "run" / "structure.json").read_bytes())["factors"]
    assert (status, factor["group"], factor["order"]) == (0, "S200", math.factorial(200))
    assert "7.887e+374" in out


def test_each_action_has_its_order_and_inverse():
    dial, row = fitted(WORLD).structure.factors
    assert (dial.action_orders, dial.inverses) == ([5, 5], [["dial-1"], ["dial+1"]])
    assert (row.action_orders, row.inverses) == ([2, 2], [["row-swap12"], ["row-swap23"]])


@pytest.mark.parametrize("rows", [8, 15, 30])
def test_a_short_walk_in_a_group_is_inconclusive_and_says_why(rows):
    moves = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    for seed in range(14):
        actions = np.random.default_rng(seed).integers(4, size=rows)
        places = np.cumsum([(0, 0), *moves[actions]], axis=0) % 10
        structure = symfactor.fit(symfactor.Transitions(places[:-1], actions, places[1:])).structure
        assert structure.verdict == "inconclusive" and structure.reasons, seed


def test_two_open_paths_are_inconclusive_and_say_why():
    data = symfactor.Transitions([0, 1, 2, 3, 4, 10, 11], ["r"] * 7, [1, 2, 3, 4, 5, 11, 12])
    structure = symfactor.fit(data).structure
    assert structure.verdict == "inconclusive" and structure.reasons


@pytest.mark.parametrize("seed", range(12))
def test_strays_in_a_few_noisy_columns_split_no_state(seed):
    world = worlds.noisy(
        worlds.random_walk(replace(TORUS, frames=TORUS.factors * 1.0), 3000, seed=seed), 0.01, seed=seed
    )
    assert symfactor.fit(world.transitions(), seed=seed).structure.verdict == "verified"


def test_a_noisy_log_that_mostly_waits():
    rng = np.random.default_rng(0)
    actions = rng.choice(["wait", "turn"], 600, p=[0.9, 0.1])
    frames = np.eye(4)[np.cumsum([0, *(actions == "turn")]) % 4] + rng.normal(0, 0.01, (601, 4))
    structure = symfactor.fit(symfactor.Transitions(frames[:-1], actions, frames[1:])).structure
    assert (structure.verdict, structure.factors[0].group, structure.identity_actions) == ("verified", "C4", ["wait"])
