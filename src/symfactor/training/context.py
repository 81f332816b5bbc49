"""What every step of one fit shares: the seed, the device, where progress goes and where checkpoints lie."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import xxhash

from symfactor.clock import check_time

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps done and the steps in all (0 where unknown).

A task that ends in a full stop is news, such as why an attempt failed, and is worth keeping on the screen.
"""


def silent(task: str, done: int, total: int) -> None:
    """The default progress: a library prints nothing unasked."""


@dataclass(frozen=True)
class FitContext:
    seed: int = 0
    device: str = "cpu"
    progress: Progress = silent
    checkpoints: Path | None = None

    def announce(self, task: str) -> None:
        """Begin a task, if there is still time."""
        check_time()
        self.progress(task, 0, 0)

    def seed_for(self, stage: str) -> int:
        """A seed of the stage's own, so that a resumed fit draws what an unbroken one would."""
        return xxhash.xxh32_intdigest(f"{self.seed}/{stage}".encode())

    def rng(self, stage: str) -> np.random.Generator:
        return np.random.default_rng(self.seed_for(stage))

    @contextmanager
    def seeded(self, stage: str) -> Iterator[None]:
        """Seed torch for one stage, and put the caller's random state back afterwards."""
        device = torch.device(self.device)
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.default_generator.manual_seed(self.seed_for(stage))
            if device.type == "cuda":
                with torch.cuda.device(device):
                    torch.cuda.manual_seed(self.seed_for(stage))
            yield
