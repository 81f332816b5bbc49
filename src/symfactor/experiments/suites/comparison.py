"""Every method on complete logs: how disentangled its latent is, and how its error grows over long rollouts."""

from collections.abc import Iterator, Sequence
from functools import partial

from symfactor.experiments import plots
from symfactor.experiments.jobs import Job
from symfactor.experiments.suite import Choices, Suite, Table
from symfactor.experiments.suites import common

_MODELS = (common.OURS, common.PAPER, *common.WITH_ACTIONS)
_SCORES = ["independence", "beta_vae", "modularity", "dci_disentanglement", "mig", "sap"]


def _jobs(methods: Sequence[str], worlds: Sequence[str], choices: Choices) -> Iterator[Job]:
    chosen = choices.worlds_or(worlds, common.QUICK_WORLDS)
    return common.Case(scored=True).jobs(choices, chosen, common.methods_or(choices, methods), choices.seeds_or())


DISENTANGLEMENT = Suite(
    partial(_jobs, (*_MODELS, *common.IMAGES_ONLY), (*common.PAPER_WORLDS, common.STAND_IN)),
    [
        Table("Disentanglement", _SCORES),
        Table(
            "What the latent keeps",
            ["dci_completeness", "dci_informativeness", "explicitness", "equivariance_error", "d_lsbd"],
        ),
    ],
    [plots.bars("disentanglement", _SCORES)],
)

LONG_HORIZON = Suite(
    partial(_jobs, _MODELS, common.PAPER_WORLDS),
    [Table("Prediction error by horizon", [*(f"error_after_{steps}" for steps in common.HORIZONS), "error_growth"])],
    [plots.curves("long-horizon", "error_after_", "steps", "pixel MSE")],
)
