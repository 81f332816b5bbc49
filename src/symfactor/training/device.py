"""What torch needs round a stage of a fit: its device, its random state and its threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from symfactor.core.context import FitContext, check_device
from symfactor.errors import InputError
from symfactor.training.networks.network import single_precision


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
