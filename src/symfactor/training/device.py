"""Choosing the device."""

import torch

from symfactor.errors import InputError


def resolve_device(choice: str) -> str:
    """`cpu` or `cuda`, for the choice `auto`, `cpu` or `cuda`."""
    if choice not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device {choice!r}. Choose auto, cpu or cuda.")
    if choice != "cpu" and torch.cuda.is_available():
        return "cuda"
    if choice == "cuda":
        cause = "no GPU was found" if torch.backends.cuda.is_built() else "this PyTorch was built without CUDA"
        raise InputError(f"The device cuda is not available: {cause}. Choose cpu or auto.")
    return "cpu"
