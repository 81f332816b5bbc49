"""A trained method behind NumPy arrays."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from symfactor.core.codecs.codec import apply
from symfactor.core.context import FitContext
from symfactor.core.dynamics.labelled import FiniteDynamics
from symfactor.data.observations import as_array
from symfactor.errors import InputError
from symfactor.methods.base import ContinuousMethod, Method
from symfactor.training.batches import DrawBatch
from symfactor.training.device import device_of
from symfactor.training.inputs import Inputs
from symfactor.training.loop import train
from symfactor.training.networks.network import infer
from symfactor.training.schedule import Schedule


class Fitted:
    """Trains the method, and then takes and gives observations in the user's units. Nothing here was verified.

    Attributes:
        method: the torch module, on the CPU.
        labels: the action labels, sorted.
        matrices: (m, d, d) in the order of `labels`, or None for a method that models no action labels.
        losses: the last step's loss terms.
    """

    def __init__(
        self, method: Method, inputs: Inputs, batches: DrawBatch, schedule: Schedule, context: FitContext, stage: str
    ) -> None:
        self.losses = train(method, batches, schedule, context, stage).losses
        with torch.no_grad():
            method.settle(inputs.sample(device_of(context)))
            method.cpu()
            matrices = None if isinstance(method, ContinuousMethod) else method.matrices()
        self.method, self.inputs, self.labels = method, inputs, inputs.graph.labels
        self.matrices = None if matrices is None else matrices.detach().double().numpy()

    def encode(self, observations: Any) -> np.ndarray:
        """Observations (N, …) to latents (N, d)."""
        array, shape = as_array(observations, "observations"), self.inputs.graph.shape
        if array.shape[1:] != shape:
            raise InputError(f"observations must be rows of shape {shape}, not an array of shape {array.shape}.")
        return infer(self.method.encode, apply(self.inputs.front.encode, array)).astype(np.float64)

    def decode(self, latents: Any) -> np.ndarray:
        """Latents (N, d) to floats (N, …)."""
        array, shape = as_array(latents, "latents"), self.inputs.graph.shape
        return apply(self.inputs.front.decode, infer(self.method.decode, array.astype(np.float32), shape), shape)

    @cached_property
    def dynamics(self) -> FiniteDynamics:
        if self.matrices is None:
            raise InputError(f"{self.method.title or type(self.method).__name__} does not model actions.")
        return FiniteDynamics(self.labels, self.matrices)

    def roll(self, latents: np.ndarray, actions: Any) -> np.ndarray:
        """Latents (N, d) after the labels (N,) or (N, T), or after the displacements (N, n).

        Matrices that diverge give infinite or NaN values.
        """
        if isinstance(self.method, ContinuousMethod):
            matrices = infer(self.method.matrices_for, np.asarray(actions, np.float32))
            return np.einsum("nij,nj->ni", matrices, latents.astype(np.float32))
        with np.errstate(over="ignore", invalid="ignore"):
            return self.dynamics.roll(latents, actions)

    def predict(self, observations: Any, actions: Any) -> np.ndarray:
        """The observations (N, …) after the last of the actions, which are as `roll` takes them."""
        return self.decode(self.roll(self.encode(observations), actions))
