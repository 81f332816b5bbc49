"""One stage's weights, optimiser and random state, in one safetensors file with JSON in its header."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from symfactor.data.files import written_whole
from symfactor.errors import RunError
from symfactor.training.adam import Adam


class Checkpoint:
    def __init__(self, folder: Path, stage: str, module: nn.Module, optimiser: Adam, device: torch.device) -> None:
        self.path = folder / f"{quote(stage, safe='')}.safetensors"
        self.module, self.optimiser, self.device = module, optimiser, device

    def write(self, notes: dict[str, Any]) -> None:
        """Replace the file in one move, so that a kill leaves the old one or the new one."""
        tensors = {f"module/{name}": value for name, value in self.module.state_dict().items()} | self.optimiser.state
        tensors["random/cpu"] = torch.get_rng_state()
        if self.device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(self.device)
        copies = {name: value.cpu().clone(memory_format=torch.contiguous_format) for name, value in tensors.items()}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with written_whole(self.path) as file:
                file.write(save(copies, {"notes": json.dumps(notes)}))
        except OSError as error:
            raise RunError(f"Cannot write the checkpoint {self.path}: {error.strerror}.") from None

    def restore(self) -> dict[str, Any] | None:
        """Load the file, where there is one, and return the notes that were written with it."""
        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                self.module.load_state_dict(
                    {name: file.get_tensor(f"module/{name}") for name in self.module.state_dict()}
                )
                for name, value in self.optimiser.state.items():
                    value.copy_(file.get_tensor(name))
                torch.set_rng_state(file.get_tensor("random/cpu"))
                if self.device.type == "cuda" and "random/cuda" in file.keys():  # noqa: SIM118 (it is no mapping)
                    torch.cuda.set_rng_state(file.get_tensor("random/cuda"), self.device)
                return json.loads(file.metadata()["notes"])
        except (SafetensorError, OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
            raise RunError(
                f"The checkpoint {self.path} is damaged or belongs to another fit. Delete it to train that stage again."
            ) from error
