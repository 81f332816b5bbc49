"""Prediction on transitions that the log lacks: missing at random, or out of distribution."""

from collections.abc import Iterator

from symfactor.experiments import plots
from symfactor.experiments.jobs import Job
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import FLC, FLP, OURS, PAPER, STAND_IN, WITH_ACTIONS, Case, limited, methods_or
from symfactor.worlds.variants import Variant

_METHODS = (OURS, PAPER, *WITH_ACTIONS)
_COIL = ("coil2", "coil3")
_HALF_THE_ACTIONS = {FLC: 3, FLP: 4, "coil2": 2, "coil3": 5, STAND_IN: 5}
# These logs alone do not determine the groups, so ours is told them.
_OUT_OF_DISTRIBUTION = Case("out of distribution", Variant(ood=True), groups=True)


def jobs(choices: Choices) -> Iterator[Job]:
    methods, seeds = methods_or(choices, _METHODS), choices.seeds_or()
    for world in choices.worlds_or(_COIL, ["coil2"]):
        yield from limited(_HALF_THE_ACTIONS.get(world, 2)).jobs(choices, [world], methods, seeds)
    yield from _OUT_OF_DISTRIBUTION.jobs(choices, choices.worlds_among(_COIL, ["coil2"]), methods, seeds)


SUITE = Suite(
    jobs,
    [Table("Prediction error on seen and unseen transitions", ["seen_error", "unseen_error", "unseen_over_seen"])],
    [plots.bars("generalisation", ["seen_error", "unseen_error"], log=True)],
)
