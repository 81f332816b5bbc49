"""How long a stage trains and at what rates, and the Adam that follows that."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from symfactor.errors import InputError

WARM_UP_SHARE = 0.15
FIRST_FACTOR = 1 / 25
BETAS = 0.9, 0.999
"""The default of `torch.optim.Adam`, as are the settings below."""
_fused_adam = partial(adam, fused=True, amsgrad=False, weight_decay=0.0, eps=1e-8, maximize=False)


@dataclass(frozen=True)
class Schedule:
    """`steps` of Adam at `rate`, which is the peak of a one-cycle schedule unless `one_cycle` is off.

    `rates` and `betas` give some parameters their own. A key is a parameter's name, or the name of a module above it.
    """

    steps: int
    rate: float = 3e-3
    one_cycle: bool = True
    rates: Mapping[str, float] = field(default_factory=dict)
    betas: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def factor(self, step: int) -> float:
        """What every rate is multiplied by: up from FIRST_FACTOR and down to 0, along cosines."""
        if not self.one_cycle:
            return 1.0
        share = step / self.steps
        if share < WARM_UP_SHARE:
            return 1 - (1 - FIRST_FACTOR) * math.cos(share / WARM_UP_SHARE * math.pi / 2) ** 2
        return math.cos((share - WARM_UP_SHARE) / (1 - WARM_UP_SHARE) * math.pi / 2) ** 2


class Adam:
    """Fused Adam through torch's functional interface: `torch.optim.Adam` would first load the compiler, for seconds.

    `state` holds every tensor that a checkpoint needs, by name.
    """

    def __init__(self, module: nn.Module, schedule: Schedule, device: torch.device) -> None:
        self.parameters = {name: value for name, value in module.named_parameters() if value.requires_grad}
        rates, betas = (self._by_parameter(own, module) for own in (schedule.rates, schedule.betas))
        self.state: dict[str, Tensor] = {}
        self.groups: dict[tuple[float, tuple[float, float]], list[str]] = {}
        for name, parameter in self.parameters.items():
            self.state[f"mean/{name}"] = torch.zeros_like(parameter)
            self.state[f"square/{name}"] = torch.zeros_like(parameter)
            self.state[f"count/{name}"] = torch.zeros((), dtype=torch.float32, device=device)
            self.groups.setdefault((rates.get(name, schedule.rate), betas.get(name, BETAS)), []).append(name)

    def descend(self, loss: Tensor, factor: float) -> None:
        """One step down the loss, with every rate multiplied by `factor`."""
        found = torch.autograd.grad(loss, list(self.parameters.values()), allow_unused=True)
        gradients = {name: value for name, value in zip(self.parameters, found, strict=True) if value is not None}
        for (rate, (beta1, beta2)), members in self.groups.items():
            names = [name for name in members if name in gradients]
            weights: list[Tensor] = [self.parameters[name] for name in names]
            slopes = [_laid_out_like(self.parameters[name], gradients[name]) for name in names]
            means, squares, counts = (
                [self.state[f"{kind}/{n}"] for n in names] for kind in ("mean", "square", "count")
            )
            with torch.no_grad():
                _fused_adam(weights, slopes, means, squares, [], counts, beta1=beta1, beta2=beta2, lr=rate * factor)

    def _by_parameter(self, settings: Mapping[str, Any], module: nn.Module) -> dict[str, Any]:
        """The schedule's settings for each parameter that lies under one of their keys. The first key wins."""
        found: dict[str, Any] = {}
        for key, value in settings.items():
            if not (names := [name for name in self.parameters if f"{name}.".startswith(f"{key}.")]):
                raise InputError(f"The schedule names {key!r}, but {type(module).__name__} has no such parameter.")
            found = dict.fromkeys(names, value) | found
        return found


def _laid_out_like(parameter: Tensor, gradient: Tensor) -> Tensor:
    # The fused kernel walks both in memory order.
    return gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)
