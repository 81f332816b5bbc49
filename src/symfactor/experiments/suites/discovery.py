"""Is the decomposition found on the paper's worlds, awkward groups and imperfect logs, and never where none is?"""

from collections.abc import Iterator

from symfactor.experiments import plots
from symfactor.experiments.jobs import Job
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import (
    OURS,
    PAPER,
    PAPER_RECIPES,
    PAPER_WORLDS,
    QUICK_WORLDS,
    STAND_IN,
    Case,
    limited,
    methods_or,
)
from symfactor.worlds.flaws import FLAWS
from symfactor.worlds.named import COMPONENTS
from symfactor.worlds.variants import Variant

_AWKWARD = ("coil-irregular-a", "coil-irregular-b", "flatland-backgrounds", *COMPONENTS)
_RANDOM_WORLDS = 50
_SENSOR_NOISE = 0.02
_FLAWED = [Case(flaw, Variant(flaw=flaw)) for flaw in FLAWS]
_FLAWED_AND_NOISY = [Case(f"{flaw} and noise", Variant(flaw=flaw, noise=_SENSOR_NOISE)) for flaw in FLAWS]


def jobs(choices: Choices) -> Iterator[Job]:
    methods, seeds = methods_or(choices, (OURS, PAPER, "a-vae-gradient")), choices.seeds_or()
    ours = [method for method in methods if method == OURS]
    beyond = methods if choices.methods else ours
    usual = choices.worlds_or((*PAPER_WORLDS, STAND_IN), QUICK_WORLDS)
    yield from Case(scored=True).jobs(choices, [w for w in usual if w not in (*_AWKWARD, "random")], methods, seeds)
    if not (choices.methods or choices.quick):
        # One seed, as each takes over ten minutes.
        few, flatland = choices.seeds_or(1), choices.worlds_among(["flatland-cyclic"])
        yield from Case(scored=True).jobs(choices, flatland, ["paper-conv"], few)
    yield from Case("anonymous", Variant(anonymous=True)).jobs(
        choices, choices.worlds_among(PAPER_WORLDS, ["flatland-cyclic"]), ours, seeds
    )
    # Claim 1 is about the first two steps.
    sparse = [method for method in methods if choices.methods or method != PAPER]
    yield from limited(2).jobs(
        choices, choices.worlds_among(("flatland-cyclic", "coil2", "coil3"), ["coil2"]), sparse, seeds
    )
    yield from limited(3).jobs(choices, choices.worlds_among(["flatland-cyclic"]), sparse, seeds)
    yield from Case("pixel noise", Variant(noise=0.1)).jobs(
        choices, choices.worlds_among(("flatland-cyclic", "coil2"), ["flatland-cyclic"]), beyond, seeds
    )
    yield from Case("light noise", Variant(noise=0.05)).jobs(
        choices,
        choices.worlds_among(("flatland-cyclic", "coil2"), []),
        [name for name in methods if name in PAPER_RECIPES],
        seeds,
    )
    yield from Case("entangled", Variant(entangled=True)).jobs(
        choices, choices.worlds_among(("flatland-cyclic", "coil2"), ["flatland-cyclic"]), beyond, seeds
    )
    yield from Case("awkward").jobs(choices, choices.worlds_among(_AWKWARD), beyond, seeds)
    random, drawn = choices.worlds_among(["random"]), choices.seeds_or(_RANDOM_WORLDS, quick=len(FLAWS))
    yield from Case("random").jobs(choices, random, beyond, drawn)
    for cases in [_FLAWED] if choices.quick else [_FLAWED, _FLAWED_AND_NOISY]:
        for place, case in enumerate(cases):
            yield from case.jobs(choices, random, ours, [seed for seed in drawn if seed % len(cases) == place])


SUITE = Suite(
    jobs,
    [
        Table(
            "Discovery",
            ["adjusted_rand_index", "latent_dim"],
            counts=["right_partition", "verified", "right", "not_a_group", "inconclusive", "verified_and_wrong"],
        ),
        Table(
            "Accuracy of the discovered model",
            [
                "block_independence",
                "equivariance_error",
                "leakage",
                "prediction_error",
                "error_growth",
                "shortest_plans",
            ],
        ),
    ],
    [plots.distance_maps("action-distances")],
)
