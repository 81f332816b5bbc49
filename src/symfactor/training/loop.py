"""The one training loop, which a checkpoint lets resume."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from symfactor.core.clock import is_late
from symfactor.core.context import FitContext
from symfactor.data.files import written_whole
from symfactor.errors import DivergedError, RunError
from symfactor.training.device import device_of, seeded, threads_for
from symfactor.training.schedule import Adam, Schedule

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
        state = checkpoint.restore() if checkpoint else Trained()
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
                checkpoint.write(state)
                written = time.monotonic()
            context.progress(stage, done, schedule.steps)
            if last:
                break
        module.eval()
        return state


class Checkpoint:
    """One stage's weights, optimiser and random state, in one safetensors file with JSON in its header."""

    def __init__(self, folder: Path, stage: str, module: nn.Module, optimiser: Adam, device: torch.device) -> None:
        self.path = folder / f"{quote(stage, safe='')}.safetensors"
        self.module, self.optimiser, self.device = module, optimiser, device

    def write(self, state: Trained) -> None:
        """Replace the file in one move, so that a kill leaves the old one or the new one."""
        tensors = {f"module/{name}": value for name, value in self.module.state_dict().items()} | self.optimiser.state
        tensors["random/cpu"] = torch.get_rng_state()
        if self.device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(self.device)
        copies = {name: value.cpu().clone(memory_format=torch.contiguous_format) for name, value in tensors.items()}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with written_whole(self.path) as file:
                file.write(save(copies, {"notes": json.dumps(asdict(state))}))
        except OSError as error:
            raise RunError(f"Cannot write the checkpoint {self.path}: {error.strerror}.") from None

    def restore(self) -> Trained:
        """Load the file, where there is one, and return how far training had come."""
        if not self.path.exists():
            return Trained()
        try:
            with safe_open(self.path, "pt") as file:
                weights = {name: file.get_tensor(f"module/{name}") for name in self.module.state_dict()}
                self.module.load_state_dict(weights)
                for name, value in self.optimiser.state.items():
                    value.copy_(file.get_tensor(name))
                torch.set_rng_state(file.get_tensor("random/cpu"))
                if self.device.type == "cuda" and "random/cuda" in file.keys():  # noqa: SIM118 (it is no mapping)
                    torch.cuda.set_rng_state(file.get_tensor("random/cuda"), self.device)
                notes = json.loads(file.metadata()["notes"])
                return Trained(notes["steps"], notes["losses"])
        except (SafetensorError, OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
            raise RunError(
                f"The checkpoint {self.path} is damaged or belongs to another fit. Delete it to train that stage again."
            ) from error
