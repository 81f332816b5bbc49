"""What every step of one fit shares: the seed, the device, where progress goes and where checkpoints lie."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import xxhash

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the steps done and the steps in all (0 where unknown)."""


def silent(task: str, done: int, total: int) -> None:
    """The default progress: a library prints nothing unasked."""


@dataclass(frozen=True)
class FitContext:
    seed: int = 0
    device: str = "cpu"
    progress: Progress = silent
    checkpoints: Path | None = None

    def announce(self, task: str) -> None:
        self.progress(task, 0, 0)

    def within(self, name: str) -> "FitContext":
        """For a second round of the same stages, whose checkpoints must not meet the first's."""
        return replace(self, checkpoints=self.checkpoints and self.checkpoints / name)

    def seed_for(self, stage: str) -> int:
        """A seed of the stage's own, so that a resumed fit draws what an unbroken one would."""
        return xxhash.xxh32_intdigest(f"{self.seed}/{stage}".encode())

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
