"""Random, flawed, sampled and relogged worlds."""

import numpy as np
import pytest

from symfactor import InputError, worlds
from symfactor.data.frames import frame_graph
from symfactor.worlds.variants import FLAWS, Variant, anonymous


def one_to_one(data):
    graph = frame_graph(data)
    return all(len(set(zip(ends, graph.actions, strict=True))) == len(ends) for ends in (graph.sources, graph.targets))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_world_is_a_product_of_its_true_factors(seed):
    world = worlds.random_world(seed)
    assert np.prod([factor.states for factor in world.truth.factors]) == len(world.table)
    assert len(world.truth.factors) >= world.factors.shape[1] >= 2
    assert len(np.unique(world.frames, axis=0)) == len(world.frames)
    assert np.array_equal(world.frames, worlds.make("random", seed=seed).frames)
    assert one_to_one(world.transitions())


@pytest.mark.parametrize("flaw", FLAWS)
def test_every_flaw_shows_in_the_log(flaw):
    for seed in range(6):
        world = worlds.random_world(seed, most_states=60)
        assert not one_to_one(worlds.flawed(world, flaw, seed).transitions())
        assert one_to_one(world.transitions())


def test_limited_coverage():
    edges = worlds.limited_coverage(worlds.make("s4-swaps"), 2).edges
    assert (np.bincount(edges.sources) == 2).all()
    assert len(set(edges.actions)) == 5


def test_a_walk_is_unbroken_and_can_make_an_action_rare():
    data = worlds.random_walk(worlds.make("one-way"), 3_000, weights=[1, 50, 50]).transitions()
    assert np.array_equal(data.observations[1:], data.next_observations[:-1])
    assert 10 < (data.action_index == 0).sum() < 60


def test_noise_is_fresh_for_each_observation_and_keeps_the_units():
    clean = worlds.make("flc")
    data = worlds.noisy(clean, 0.1).transitions()
    noise = data.observations - clean.transitions().observations
    assert (noise.mean(), noise.std()) == pytest.approx((0, 25.5), abs=0.05)
    assert abs(np.corrcoef(noise[0].ravel(), noise[1].ravel())[0, 1]) < 0.05


def test_entangled_actions_move_several_factors():
    world = worlds.entangled(worlds.make("flc"))
    log = world.log()
    assert set((log.factors != log.next_factors).sum(axis=1)) <= {2, 3}
    assert world.truth.orbits == 1


def test_anonymous_logs_hold_the_same_transitions():
    world = anonymous(worlds.make("dihedral"), seed=1)
    edges = world.edges
    assert world.transitions().labels == [0, 1, 2, 3]
    assert np.array_equal(world.table[edges.sources, edges.actions], edges.targets)
    assert sorted(factor.group for factor in world.truth.factors) == ["C4", "D5"]


@pytest.mark.parametrize(("name", "orders"), [("six-dials", [8, 9, 10, 11, 12, 13]), ("switches", [2] * 64)])
def test_sampled_worlds_move_one_factor_a_row(name, orders):
    world = worlds.make(name, count=2_000)
    log = world.log()
    assert len(log.transitions) == 2_000
    assert ((log.factors != log.next_factors).sum(axis=1) == 1).all()
    assert np.array_equal(log.transitions.next_observations, world.render(log.next_factors))
    assert [factor.order for factor in world.truth.factors] == orders
    factors = world.sample(30)[1].reshape(10, 3, -1)
    assert ((factors[:, 1:] != factors[:, :1]).sum(axis=2) == 1).all()


@pytest.mark.parametrize(
    ("name", "variant", "message"),
    [
        ("flc", Variant(coverage=7), "1 to 6"),
        ("flc", Variant(ood=True), "coil2 and coil3"),
        ("flc", Variant(coverage=2, walk=10), "only one"),
        ("flc", Variant(noise=float("nan")), "from 0 up"),
        ("flc", Variant(flaw="hole"), "wall, trap"),
        ("six-dials", Variant(coverage=2), "sampled"),
    ],
)
def test_impossible_variants_are_refused(name, variant, message):
    with pytest.raises(InputError, match=message):
        variant.apply(worlds.make(name))
