"""Users' own encoder and decoder as a codec. A run stores their weights, never their code."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.errors import InputError, RunError
from symfactor.training.networks.network import Learned, Network, as_tensor, build, single_precision


class Custom(Network, kind="custom"):
    """(N, *shape) to (N, outputs) and back. The modules see float32 observations, divided by `unit`."""

    encoder: nn.Module
    decoder: nn.Module

    def __init__(self, shape: Sequence[int], outputs: int, unit: float) -> None:
        super().__init__(shape=list(shape), outputs=outputs, unit=unit)
        self.shape, self.outputs, self.unit = tuple(shape), outputs, unit

    def encode(self, inputs: Tensor) -> Tensor:
        if inputs.shape[0] == 0:  # Modules that flatten with `view(N, -1)` fail on no rows.
            return inputs.new_zeros((0, self.outputs), dtype=torch.float32)
        return self.encoder(inputs.float() / self.unit)

    def decode(self, outputs: Tensor) -> Tensor:
        if outputs.shape[0] == 0:
            return outputs.new_zeros((0, *self.shape), dtype=torch.float32)
        return self.decoder(outputs.float()).reshape(outputs.shape[0], *self.shape) * self.unit


def wrap(encoder: nn.Module | None, decoder: nn.Module | None, observations: np.ndarray) -> Custom:
    """A codec around copies of the modules, tried on a few observations (n, …). uint8 is scaled to [0, 1]."""
    unit = 255.0 if observations.dtype == np.uint8 else 1.0
    trial = as_tensor(observations[np.arange(3) % len(observations)]).float() / unit
    encoder, decoder, outputs = _tried_copies(encoder, decoder, trial)
    codec = Custom(observations.shape[1:], outputs, unit)
    codec.encoder, codec.decoder = encoder, decoder
    return codec


def attach(network: Network, encoder: nn.Module | None, decoder: nn.Module | None) -> None:
    """Give a network that was rebuilt from its config copies of the user's modules, before its weights are loaded."""
    customs = [module for module in network.modules() if isinstance(module, Custom)]
    if customs and encoder is None and decoder is None:
        raise RunError(
            "This run was fitted with your own networks, and holds their weights but not their code. "
            "Open it in Python with symfactor.load(directory, encoder=..., decoder=...)."
        )
    for custom in customs:
        custom.encoder, custom.decoder, outputs = _tried_copies(encoder, decoder, torch.zeros(3, *custom.shape).float())
        if outputs != custom.outputs:
            raise RunError(f"This run's encoder gave {custom.outputs} latent dimensions, but this one gives {outputs}.")


def _tried_copies(encoder: object, decoder: object, trial: Tensor) -> tuple[nn.Module, nn.Module, int]:
    """Float32 copies on the CPU, and the latent's width."""
    if not isinstance(encoder, nn.Module) or not isinstance(decoder, nn.Module):
        kinds = f"{type(encoder).__name__} and {type(decoder).__name__}"
        raise InputError(f"`encoder` and `decoder` must both be instances of torch.nn.Module, not {kinds}.")
    # Copied together, so that weights which they share stay shared.
    pair = copy.deepcopy(nn.ModuleList([encoder, decoder])).cpu().float().eval()
    latents = _call("encoder", pair[0], trial)
    if latents.ndim != 2 or len(latents) != len(trial) or not latents.shape[1]:
        raise InputError(
            f"The encoder must give latents (N, d), but for observations {tuple(trial.shape)} it gave "
            f"{tuple(latents.shape)}."
        )
    decoded = _call("decoder", pair[1], latents)
    if decoded.shape not in (trial.shape, (len(trial), math.prod(trial.shape[1:]))):
        raise InputError(
            f"The decoder must give the observations' shape {tuple(trial.shape)}, but it gave {tuple(decoded.shape)}."
        )
    return pair[0], pair[1], latents.shape[1]


def _call(name: str, module: nn.Module, inputs: Tensor) -> Tensor:
    try:
        # Lazy layers draw their weights now: always the same ones, and not from the caller's random state.
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            result = module(inputs)
    except Exception as error:
        raise InputError(f"The {name} failed on a float32 tensor of shape {tuple(inputs.shape)}: {error}") from error
    if not isinstance(result, Tensor):
        raise InputError(f"The {name} must return one tensor, not a {type(result).__name__}.")
    return result


def restored(
    config: dict[str, Any], arrays: Mapping[str, np.ndarray], encoder: nn.Module | None, decoder: nn.Module | None
) -> Learned:
    """A saved network, with the user's modules where it had such. Raises `RunError` if the weights do not fit."""
    # New layers draw their first weights from the global generator.
    with torch.random.fork_rng(devices=[]), single_precision():
        network = build(config)
    attach(network, encoder, decoder)
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        raise RunError(f"The run's weights do not fit the networks. {' '.join(str(error).split())}") from None
    return Learned(network.eval())
