"""The paper's claims: the decomposition is found, the latent is disentangled, and long rollouts keep their error."""

from collections.abc import Iterator, Sequence
from functools import partial

from symfactor.experiments import plots
from symfactor.experiments.jobs import Job
from symfactor.experiments.suite import Choices, Plot, Suite, Table
from symfactor.experiments.suites import common
from symfactor.experiments.suites.common import FLC, OURS, PAPER, PAPER_WORLDS, QUICK_WORLDS, STAND_IN, Case, limited
from symfactor.worlds.synthetic import COMPONENTS
from symfactor.worlds.variants import FLAWS, Variant

_IRREGULAR = ("coil-irregular-a", "coil-irregular-b", "coil-irregular-c")
_AWKWARD = (*_IRREGULAR, "flatland-backgrounds", *COMPONENTS)
_PICTURES = (FLC, "coil2")
_RANDOM_WORLDS = 50
_SENSOR_NOISE = 0.02
_FLAWED = [Case(flaw, Variant(flaw=flaw)) for flaw in FLAWS]
_FLAWED_AND_NOISY = [Case(f"{flaw} and noise", Variant(flaw=flaw, noise=_SENSOR_NOISE)) for flaw in FLAWS]


def discovery_jobs(choices: Choices) -> Iterator[Job]:
    """The paper's worlds, awkward groups and imperfect logs, and flawed worlds in which nothing may be found."""
    methods, seeds = common.methods_or(choices, (OURS, PAPER, "a-vae-gradient")), choices.seeds_or()
    ours = [method for method in methods if method == OURS]
    papers = [method for method in methods if method in common.PAPER_RECIPES]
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


def comparison_jobs(methods: Sequence[str], worlds: Sequence[str], choices: Choices) -> Iterator[Job]:
    chosen = choices.worlds_or(worlds, QUICK_WORLDS)
    return Case(scored=True).jobs(choices, chosen, common.methods_or(choices, methods), choices.seeds_or())


_VERDICTS = ["right_partition", "verified", "right", "not_a_group", "inconclusive", "verified_and_wrong"]
_ERRORS = ["block_independence", "equivariance_error", "leakage", "prediction_error", "error_growth", "shortest_plans"]
_SCORES = ["independence", "beta_vae", "modularity", "dci_disentanglement", "mig", "sap"]
_KEPT = ["dci_completeness", "dci_informativeness", "explicitness", "equivariance_error", "d_lsbd"]
_BY_HORIZON = {f"error_after_{steps}": steps for steps in common.HORIZONS}
_MODELS = (OURS, PAPER, *common.WITH_ACTIONS)

DISCOVERY = Suite(
    discovery_jobs,
    [
        Table("Discovery", ["adjusted_rand_index", "latent_dim"], _VERDICTS),
        Table("Accuracy of the discovered model", _ERRORS),
    ],
    [Plot("action-distances", plots.distance_maps)],
)
DISENTANGLEMENT = Suite(
    partial(comparison_jobs, (*_MODELS, *common.IMAGES_ONLY), (*PAPER_WORLDS, STAND_IN)),
    [Table("Disentanglement", _SCORES), Table("What the latent keeps", _KEPT)],
    [plots.bars("disentanglement", _SCORES)],
)
LONG_HORIZON = Suite(
    partial(comparison_jobs, _MODELS, PAPER_WORLDS),
    [Table("Prediction error by horizon", [*_BY_HORIZON, "error_growth"])],
    [plots.curves("long-horizon", _BY_HORIZON, "steps", "pixel MSE")],
)
