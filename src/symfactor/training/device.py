"""Choosing the device, and replaying a step as a CUDA graph."""

from collections.abc import Callable

import torch

from symfactor.errors import InputError

WARM_UP_STEPS = 3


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


class CapturedStep:
    """Runs `step` once a call: eagerly at first, as capture requires, and from then on by replaying its kernels.

    `step` must keep its results in tensors that outlive it, and never read a tensor's value on the host.
    """

    def __init__(self, step: Callable[[], None]) -> None:
        self.step, self.calls = step, 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step()
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.calls == WARM_UP_STEPS + 1:
            # Capturing records the kernels without running them.
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.step()
        self.graph.replay()
