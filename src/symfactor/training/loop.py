"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from symfactor.clock import is_late
from symfactor.errors import SymfactorError
from symfactor.training.adam import Adam
from symfactor.training.checkpoint import Checkpoint
from symfactor.training.context import FitContext
from symfactor.training.device import CapturedStep
from symfactor.training.schedule import Schedule

CHECKPOINT_SECONDS = 5.0
LOOK_EVERY = {"cpu": 10, "cuda": 250}
"""Steps between looks at the loss. On a GPU each look waits for the queued work."""


class DivergedError(SymfactorError):
    """A loss or a weight became NaN or infinite. The module is of no further use."""


@dataclass(frozen=True)
class Trained:
    """The steps taken, and the last step's loss terms."""

    steps: int = 0
    losses: dict[str, float] = field(default_factory=dict)


def train(
    module: nn.Module, batches: Callable[[], Any], schedule: Schedule, context: FitContext, stage: str
) -> Trained:
    """Minimise the sum of `module.losses(batches(), progress)`, a dict of scalars. The module ends in eval mode.

    `progress` is a scalar tensor that rises from 0 to 1. `stage` names the progress, the seed and the checkpoint, so it
    must be unique in a fit. Under a time limit, training ends early.

    A resumed stage ends as an unbroken one would, if `batches` draws from torch's global generator and remembers
    nothing outside the module. Steps become a CUDA graph if both `module` and `batches` have a true attribute
    `capturable`: a promise of fixed shapes, and of no work on the host that changes between steps.
    """
    device = torch.device(context.device)
    with torch.inference_mode(False), torch.enable_grad(), context.seeded(stage):
        step = _Step(module.to(device).train(), batches, schedule, device)
        checkpoint = context.checkpoints and Checkpoint(context.checkpoints, stage, module, step.optimiser, device)
        stored = checkpoint and checkpoint.restore()
        state = Trained(stored["steps"], stored["losses"]) if stored else Trained()
        written = time.monotonic()
        context.progress(stage, state.steps, schedule.steps)
        for done in range(state.steps + 1, schedule.steps + 1):
            step(done - 1)
            last = done == schedule.steps or is_late()
            if not (last or done % LOOK_EVERY[device.type] == 0):
                continue
            if not math.isfinite(step.total) or (last and not all(p.isfinite().all() for p in module.parameters())):
                raise DivergedError(f"Training diverged in {stage}: the loss was no longer finite by step {done}.")
            state = Trained(done, {name: float(value) for name, value in step.terms.items()})
            if checkpoint and (last or time.monotonic() - written > CHECKPOINT_SECONDS):
                checkpoint.write(asdict(state))
                written = time.monotonic()
            context.progress(stage, done, schedule.steps)
            if last:
                break
        module.eval()
        return state


class _Step:
    """One step of descent. What changes between steps lives in tensors, where a CUDA graph can see it."""

    def __init__(self, module: Any, batches: Callable[[], Any], schedule: Schedule, device: torch.device) -> None:
        self.module, self.batches, self.schedule = module, batches, schedule
        self.optimiser = Adam(module, schedule, device)
        self.progress, self.factor, self.total = (torch.zeros((), device=device) for _ in range(3))
        self.terms: dict[str, Tensor] = {}
        captures = device.type == "cuda" and all(getattr(part, "capturable", False) for part in (module, batches))
        self.captured = CapturedStep(self._descend) if captures else None

    def __call__(self, step: int) -> None:
        self.progress.fill_(step / max(1, self.schedule.steps - 1))
        self.factor.fill_(self.schedule.factor(step))
        (self.captured or self._descend)()

    def _descend(self) -> None:
        terms = self.module.losses(self.batches(), self.progress)
        first, *others = terms.values()
        loss = sum(others, first)
        self.optimiser.descend(loss, self.factor if self.factor.is_cuda else float(self.factor))
        # One NaN stays in the total, so no step has to look.
        self.total += loss.detach()
        self.terms = {name: value.detach() for name, value in terms.items()}
