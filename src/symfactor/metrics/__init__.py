"""Metrics, as plain functions over any model's latents."""

from symfactor.metrics.disentanglement import beta_vae, dci, explicitness, independence, mig, modularity, sap, score
from symfactor.metrics.groups import adjusted_rand_index, d_lsbd, d_lsbd_cyclic
from symfactor.metrics.samples import MetricWarning
from symfactor.metrics.unsupervised import (
    equivariance_error,
    injectivity,
    prediction_error,
    prediction_error_by_horizon,
)

__all__ = [
    "MetricWarning",
    "adjusted_rand_index",
    "beta_vae",
    "d_lsbd",
    "d_lsbd_cyclic",
    "dci",
    "equivariance_error",
    "explicitness",
    "independence",
    "injectivity",
    "mig",
    "modularity",
    "prediction_error",
    "prediction_error_by_horizon",
    "sap",
    "score",
]
