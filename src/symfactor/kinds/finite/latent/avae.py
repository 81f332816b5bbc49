"""An A-VAE that needs no settings: its matrices are solved by least squares at each step."""

import math
from dataclasses import replace

import numpy as np

from symfactor.core.training_data import TrainingData
from symfactor.methods.avae import LeastSquaresAVAE
from symfactor.methods.base import Setup
from symfactor.training import train
from symfactor.training.backbones import Backbone, backbone_for
from symfactor.training.device import device_of, seeded
from symfactor.training.schedule import Schedule

CONVOLUTION_PIXELS = 64 * 64 * 3


def trained_avae(data: TrainingData, longer: bool, stage: str) -> Backbone:
    context, backbone = data.context, backbone_for(data, data.compressed)
    inputs, actions = backbone.inputs, len(data.labels)
    dim, steps, weight, batch, rate = _settings(data, longer, backbone.reads_features)
    # A small log is learnt by heart long before a large one is learnt at all.
    steps = min(steps, 300 * (1 + longer) + len(data.train.rows))
    with seeded(context, f"{stage} weights"):
        avae = LeastSquaresAVAE(Setup(inputs.networks, dim, actions, inputs.variance), weight)
    batches = inputs.batches(max(batch, min(4 * actions, 4 * batch)), 1, device_of(context))
    train(avae, batches, Schedule(steps, rate), context, stage)
    return replace(backbone, network=avae.codec)


def _settings(data: TrainingData, longer: bool, reads_features: bool) -> tuple[int, int, float, int, float]:
    """The latent's width, the steps, λ_act, the batch and the rate."""
    if data.networks is not None:
        width = data.networks.outputs
        return (width, 4000, 10.0, 64, 1.5e-3) if longer else (width, 1500, 3.0, 64, 1.5e-3)
    if not reads_features:
        steps = int(np.clip(1200 * CONVOLUTION_PIXELS / math.prod(data.train.shape), 600, 2000))
        return (40, 3 * steps, 1.0, 48, 1.5e-3) if longer else (24, steps, 1.0, 48, 1.5e-3)
    # Room to spare: tight latents stick in bad minima. Each action may need a dimension or two of its own.
    variances = data.features.var(0)
    components = int(np.searchsorted(np.cumsum(variances), 0.9 * variances.sum())) + 1
    width = int(np.clip(min(2 * len(data.labels), 3 * components // 2) + 4, 20, 96))
    return (2 * width, 4000, 10.0, 256, 6e-3) if longer else (width, 1500, 10.0, 256, 6e-3)
