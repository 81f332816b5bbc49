"""Is the decomposition found on the paper's worlds, awkward groups and imperfect logs, and never where none is?"""

from collections.abc import Iterator, Sequence

from symfactor.experiments import plots
from symfactor.experiments.jobs import Job
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites.common import (
    FLC,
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

_IRREGULAR = ("coil-irregular-a", "coil-irregular-b", "coil-irregular-c")
_AWKWARD = (*_IRREGULAR, "flatland-backgrounds", *COMPONENTS)
_PICTURES = (FLC, "coil2")
_RANDOM_WORLDS = 50
_SENSOR_NOISE = 0.02
_FLAWED = [Case(flaw, Variant(flaw=flaw)) for flaw in FLAWS]
_FLAWED_AND_NOISY = [Case(f"{flaw} and noise", Variant(flaw=flaw, noise=_SENSOR_NOISE)) for flaw in FLAWS]


def jobs(choices: Choices) -> Iterator[Job]:
    methods, seeds = methods_or(choices, (OURS, PAPER, "a-vae-gradient")), choices.seeds_or()
    ours = [method for method in methods if method == OURS]
    papers = [method for method in methods if method in PAPER_RECIPES]
    # Methods that the user names take every log. The paper's claim on sparse logs is about its first two steps.
    harder = methods if choices.methods else ours
    sparse = [method for method in methods if choices.methods or method != PAPER]

    def on(case: Case, methods: Sequence[str], worlds: Sequence[str], quick: Sequence[str]) -> Iterator[Job]:
        return case.jobs(choices, choices.worlds_among(worlds, quick), methods, seeds)

    complete, usual = Case(scored=True), choices.worlds_or((*PAPER_WORLDS, STAND_IN), QUICK_WORLDS)
    yield from complete.jobs(choices, [world for world in usual if world not in (*_AWKWARD, "random")], methods, seeds)
    if not (choices.methods or choices.quick):
        # One seed, as each takes about ten minutes.
        yield from complete.jobs(choices, choices.worlds_among([FLC]), ["paper-conv"], choices.seeds_or(1))
        yield from complete.jobs(choices, choices.worlds_among(["coil2"]), ["paper-coil2"], choices.seeds_or(1))
    yield from on(Case("anonymous", Variant(anonymous=True)), ours, PAPER_WORLDS, quick=[FLC])
    yield from on(limited(2), sparse, [*_IRREGULAR, FLC, "coil2", "coil3"], quick=["coil2"])
    yield from on(limited(3), sparse, [FLC], quick=[FLC])
    yield from on(Case("pixel noise", Variant(noise=0.1)), harder, _PICTURES, quick=[FLC])
    yield from on(Case("light noise", Variant(noise=0.05)), papers, _PICTURES, quick=[])
    yield from on(Case("entangled", Variant(entangled=True)), harder, _PICTURES, quick=[FLC])
    yield from on(Case("awkward"), harder, _AWKWARD, quick=_AWKWARD)
    random, drawn = choices.worlds_among(["random"]), choices.seeds_or(_RANDOM_WORLDS, quick=len(FLAWS))
    yield from Case("random").jobs(choices, random, harder, drawn)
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
