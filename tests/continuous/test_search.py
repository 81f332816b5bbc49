"""Step 1 alone, which trains nothing: the partition, the names and the periods under every way of driving a world."""

from itertools import product

import numpy as np
import pytest
from continuous.mechanisms import PartlyTurnedDial, Pointer, world_of
from verify.by_hand import prepared

from symfactor.kinds.continuous.moves import motion_of
from symfactor.kinds.continuous.partition import subgroups
from symfactor.kinds.continuous.search.search import search
from symfactor.kinds.continuous.search.space import kernel_features
from symfactor.worlds.continuous import Driver
from symfactor.worlds.joints import TURN, Dial, RigidBody, Slider


def searched(world):
    motion = motion_of(prepared(world.transitions()).data)
    features = kernel_features(motion.features, len(motion.fitted), 400, np.random.default_rng(0))
    blocks = search(features, motion)
    return [
        part.factor(list(range(sum(block.size for block in part.blocks))), motion.units) for part in subgroups(blocks)
    ]


DRIVERS = {
    "small steps": Driver(0.2, episode=5),
    "jumps of a full turn": Driver(TURN),
    "one column at a time": Driver(np.pi, one_at_a_time=True, episode=10),
}
WORLDS = {
    "body and dial": ([RigidBody(), Dial()], None),
    "slider and dials": ([Slider(), Dial(), Dial()], None),
    "a direction turned about two axes": ([Pointer(), Dial()], [0, 3, 1]),
    "two columns for one dial, and a dead one": ([Dial(), Dial()], [0, None, 1, 0]),
}
SLOW = {("body and dial", "small steps"): [pytest.mark.slow]}


@pytest.mark.parametrize(
    ("name", "driver"), [pytest.param(*case, marks=SLOW.get(case, [])) for case in product(WORLDS, DRIVERS)]
)
def test_the_true_factors_are_found(name, driver):
    joints, wiring = WORLDS[name]
    world = world_of(joints, DRIVERS[driver], count=2500, seed=1, wiring=wiring)
    factors = searched(world)
    assert {(tuple(f.actions), f.group, len(f.dims)) for f in factors} == {
        (tuple(f.actions), f.group, f.dimension) for f in world.truth.factors
    }
    for factor in factors:
        turns = pytest.approx([world.turns[column] for column in factor.actions], rel=0.05)
        assert factor.periods == ([None] if factor.group == "R" else turns)


def test_a_dial_that_never_closes_is_a_line():
    (factor,) = searched(world_of([PartlyTurnedDial()], Driver(0.5)))
    assert (factor.group, factor.periods) == ("R", [None])


def test_a_nearly_symmetric_object_keeps_its_whole_period():
    class Propeller(Dial):
        def features(self, states):
            return np.concatenate([super().features(2 * states), 0.1 * super().features(states)], 1)

    (factor,) = searched(world_of([Propeller()], Driver(np.pi), wiring=[0]))
    assert factor.periods == pytest.approx([TURN], rel=0.01)


def test_wheels_that_share_both_dials_are_one_factor_with_no_name():
    class Differential(Dial):
        coordinates = 2

        def draw(self, count, rng):
            return rng.uniform(0, TURN, (count, 2))

        def landmarks(self, count):
            return self.draw(count, np.random.default_rng(0))

        def move(self, states, displacements):
            return states + displacements @ [[1, 1], [1, -1]]

    # Half a turn of one wheel does what half a turn of the other does, so their subgroups meet.
    (factor,) = searched(world_of([Differential()], count=2000))
    assert (factor.actions, factor.group, factor.group_dimension, len(factor.dims)) == ([0, 1], None, 2, 4)
