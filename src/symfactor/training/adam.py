"""Fused Adam through torch's functional interface: `torch.optim.Adam` would first load the compiler, for seconds."""

from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from symfactor.errors import InputError
from symfactor.training.schedule import Schedule

Value = TypeVar("Value")

BETAS, EPSILON = (0.9, 0.999), 1e-8
"""The defaults of `torch.optim.Adam`."""


class Adam:
    """`state` holds every tensor that a checkpoint needs, by name."""

    def __init__(self, module: nn.Module, schedule: Schedule, device: torch.device) -> None:
        self.parameters = {name: value for name, value in module.named_parameters() if value.requires_grad}
        for key in (*schedule.rates, *schedule.betas):
            if not any(_lies_under(name, key) for name in self.parameters):
                raise InputError(f"The schedule names {key!r}, but {type(module).__name__} has no such parameter.")
        self.state: dict[str, Tensor] = {}
        self.groups: dict[tuple[float, tuple[float, float]], list[str]] = {}
        for name, parameter in self.parameters.items():
            self.state[f"mean/{name}"] = torch.zeros_like(parameter)
            self.state[f"square/{name}"] = torch.zeros_like(parameter)
            self.state[f"count/{name}"] = torch.zeros((), dtype=torch.float32, device=device)
            settings = _setting(schedule.rates, name, schedule.rate), _setting(schedule.betas, name, BETAS)
            self.groups.setdefault(settings, []).append(name)

    def descend(self, loss: Tensor, factor: float) -> None:
        """One step down the loss, with every rate multiplied by `factor`."""
        found = torch.autograd.grad(loss, list(self.parameters.values()), allow_unused=True)
        gradients = {name: value for name, value in zip(self.parameters, found, strict=True) if value is not None}
        with torch.no_grad():
            for (rate, (beta1, beta2)), members in self.groups.items():
                names = [name for name in members if name in gradients]
                adam(
                    [self.parameters[name] for name in names],
                    [_laid_out_like(self.parameters[name], gradients[name]) for name in names],
                    [self.state[f"mean/{name}"] for name in names],
                    [self.state[f"square/{name}"] for name in names],
                    [],
                    [self.state[f"count/{name}"] for name in names],
                    fused=True,
                    amsgrad=False,
                    beta1=beta1,
                    beta2=beta2,
                    lr=rate * factor,
                    weight_decay=0.0,
                    eps=EPSILON,
                    maximize=False,
                )


def _laid_out_like(parameter: Tensor, gradient: Tensor) -> Tensor:
    # The fused kernel walks both in memory order.
    return gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)


def _lies_under(name: str, key: str) -> bool:
    return f"{name}.".startswith(f"{key}.")


def _setting(own: Mapping[str, Value], name: str, default: Value) -> Value:
    return next((value for key, value in own.items() if _lies_under(name, key)), default)
