"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from symfactor.core.clock import is_late
from symfactor.core.context import FitContext
from symfactor.errors import DivergedError
from symfactor.training.adam import Adam
from symfactor.training.checkpoint import Checkpoint
from symfactor.training.device import device_of, seeded, threads_for
from symfactor.training.schedule import Schedule

CHECKPOINT_SECONDS = 5.0
LOOK_EVERY = {"cpu": 10, "cuda": 250}
"""Steps between looks at the loss. On a GPU each look waits for the queued work."""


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
    nothing outside the module.
    """
    device = torch.device(device_of(context))
    with torch.inference_mode(False), torch.enable_grad(), seeded(context, stage), threads_for(module):
        optimiser = Adam(module.to(device).train(), schedule, device)
        losses = cast(Callable[[Any, Tensor], dict[str, Tensor]], module.losses)
        checkpoint = context.checkpoints and Checkpoint(context.checkpoints, stage, module, optimiser, device)
        stored = checkpoint and checkpoint.restore()
        state = Trained(stored["steps"], stored["losses"]) if stored else Trained()
        written, total = time.monotonic(), torch.zeros((), device=device)
        context.progress(stage, state.steps, schedule.steps)
        for done in range(state.steps + 1, schedule.steps + 1):
            progress = torch.full((), (done - 1) / max(1, schedule.steps - 1), device=device)
            terms = losses(batches(), progress)
            first, *others = terms.values()
            loss = sum(others, first)
            # Rounded to float32, as it was for the checkpoints that are already on disk.
            optimiser.descend(loss, float(np.float32(schedule.factor(done - 1))))
            # One NaN stays in the total, so no step has to look.
            total += loss.detach()
            last = done == schedule.steps or is_late()
            if not (last or done % LOOK_EVERY[device.type] == 0):
                continue
            if not math.isfinite(total) or (last and not all(p.isfinite().all() for p in module.parameters())):
                raise DivergedError(f"Training diverged in {stage}: the loss was no longer finite by step {done}.")
            state = Trained(done, {name: float(value.detach()) for name, value in terms.items()})
            if checkpoint and (last or time.monotonic() - written > CHECKPOINT_SECONDS):
                checkpoint.write(asdict(state))
                written = time.monotonic()
            context.progress(stage, done, schedule.steps)
            if last:
                break
        module.eval()
        return state
