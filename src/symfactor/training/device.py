"""What torch needs round a stage of a fit: its device, its random state and its threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from symfactor.core.context import FitContext, check_device
from symfactor.errors import InputError
from symfactor.training.networks.network import single_precision

SMALL_NETWORK = 150_000
"""In parameters."""


def resolve_device(choice: str) -> str:
    """`cpu` or `cuda`, for the choice `auto`, `cpu` or `cuda`."""
    check_device(choice)
    if choice != "cpu" and torch.cuda.is_available():
        return "cuda"
    if choice == "cuda":
        cause = "no GPU was found" if torch.backends.cuda.is_built() else "this PyTorch was built without CUDA"
        raise InputError(f"The device cuda is not available: {cause}. Choose cpu or auto.")
    return "cpu"


def device_of(context: FitContext) -> str:
    return resolve_device(context.device)


@contextmanager
def seeded(context: FitContext, stage: str) -> Iterator[None]:
    """Seed torch for one stage in float32, and put the caller's random state and default dtype back afterwards."""
    device = torch.device(device_of(context))
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), single_precision():
        torch.default_generator.manual_seed(context.seed_for(stage))
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(context.seed_for(stage))
        yield


@contextmanager
def threads_for(module: nn.Module) -> Iterator[None]:
    """Train small networks on one thread. A second gains little, and on a busy machine each waits for the other."""
    threads = torch.get_num_threads()
    has_convolutions = any(isinstance(layer, nn.Conv2d) for layer in module.modules())
    if not has_convolutions and sum(parameter.numel() for parameter in module.parameters()) < SMALL_NETWORK:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
