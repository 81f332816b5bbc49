"""The metrics that need true factors. Each takes latents (N, d) and factors (N, K), and lies in [0, 1]; 1 is best.

A metric that the data cannot support is None, with a `MetricWarning` that says why.
"""

from typing import Any

from symfactor.metrics import classifiers, information, interventions
from symfactor.metrics.classifiers import DCI
from symfactor.metrics.samples import prepare

_STAGES, _MOST_ROWS = 20, 2_000


def score(latents: Any, factors: Any, seed: int = 0) -> dict[str, float | None]:
    """Every metric that needs true factors. Neither the order of the rows nor the units of any latent matter."""
    samples = prepare(latents, factors, seed)
    boosted = classifiers.dci(samples, _STAGES, _MOST_ROWS)
    return {
        "independence": interventions.independence(samples),
        "beta_vae": interventions.beta_vae(samples),
        "mig": information.mig(samples),
        **{f"dci_{name}": value for name, value in boosted._asdict().items()},
        "modularity": information.modularity(samples),
        "explicitness": classifiers.explicitness(samples),
        "sap": classifiers.sap(samples),
    }


def independence(latents: Any, factors: Any, seed: int = 0) -> float | None:
    """1 − mean |cos| between the latent displacements that changing two different factors of one state gives."""
    return interventions.independence(prepare(latents, factors, seed))


def beta_vae(latents: Any, factors: Any, seed: int = 0) -> float | None:
    """The accuracy of logistic regression naming the factor that 64 pairs share, from their mean |z₁ − z₂|."""
    return interventions.beta_vae(prepare(latents, factors, seed))


def mig(latents: Any, factors: Any) -> float | None:
    """The mean over factors of the gap between the two largest mutual informations, over the factor's entropy."""
    return information.mig(prepare(latents, factors))


def modularity(latents: Any, factors: Any) -> float | None:
    """How nearly each latent informs on one factor alone. A latent with no information scores 0.

    With m its mutual information with each of K factors, that is 1 − (Σ m² − max m²) / ((K − 1) max m²).
    """
    return information.modularity(prepare(latents, factors))


def dci(latents: Any, factors: Any, seed: int = 0, *, stages: int = _STAGES, most_rows: int = _MOST_ROWS) -> DCI:
    """Disentanglement, completeness and informativeness, from the importances of gradient-boosted trees.

    The first two are 1 − the entropy of each latent's importances, or each factor's, weighted by its share. The third
    is the trees' test accuracy. The defaults are quick; `stages=100, most_rows=10_000` are the published settings.
    """
    return classifiers.dci(prepare(latents, factors, seed), stages, most_rows)


def explicitness(latents: Any, factors: Any, seed: int = 0) -> float | None:
    """The mean one-vs-rest ROC-AUC of logistic regression naming each factor's value."""
    return classifiers.explicitness(prepare(latents, factors, seed))


def sap(latents: Any, factors: Any, seed: int = 0) -> float | None:
    """The mean over factors of the gap in accuracy between the two best linear SVMs that see one latent each."""
    return classifiers.sap(prepare(latents, factors, seed))
