"""What every step of one fit shares: the seed, the device, where progress goes and where checkpoints lie."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from symfactor.core.clock import check_time
from symfactor.errors import InputError

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps done and the steps in all (0 where unknown).

A task that ends in a full stop is news, such as why an attempt failed, and is worth keeping on the screen.
"""


def silent(task: str, done: int, total: int) -> None:
    """The default progress: a library prints nothing unasked."""


@dataclass(frozen=True)
class FitContext:
    """The `device` may be `auto`, which is settled only once something is trained."""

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


def check_device(choice: str) -> None:
    if choice not in ("auto", "cpu", "cuda"):
        raise InputError(f"Unknown device {choice!r}. Choose auto, cpu or cuda.")
