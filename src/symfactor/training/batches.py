"""Batches of transitions or of random walks, drawn on the device that holds the frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from symfactor.data.frames import FrameGraph
from symfactor.training.networks.network import as_tensor


@dataclass(frozen=True)
class Batch:
    """E transitions among n frames. Walks lie one after another, `length` transitions each.

    Attributes:
        frames: (n, …) what the encoder receives.
        sources, targets: (E,) positions in `frames`.
        actions: (E,) positions in the labels, or (E, c) float32 displacements.
    """

    frames: Tensor
    sources: Tensor
    targets: Tensor
    actions: Tensor
    length: int = 1

    def steps(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        """For each step of the W walks: sources, actions, targets, and (W,) whether it starts where the last ended."""
        ended = torch.full_like(self.sources[:: self.length], -1)
        for step in range(self.length):
            sources, actions, targets = (
                part[step :: self.length] for part in (self.sources, self.actions, self.targets)
            )
            yield sources, actions, targets, sources == ended
            ended = targets


DrawBatch = Callable[[], Batch]


class Batches:
    """Call it for `size` random walks of `length` steps.

    A walk that meets a dead end goes on from a random transition. Where the graph has no more frames than a batch
    would, and `share_frames` allows, a batch holds each frame of the graph once.
    """

    def __init__(self, graph: Batch, size: int, length: int = 1, *, share_frames: bool = True) -> None:
        self.graph, self.size, self.length = graph, size, length
        self.degrees = torch.bincount(graph.sources, minlength=len(graph.frames))
        self.has_dead_ends = bool((self.degrees[graph.targets] == 0).any())
        self.shares_frames = share_frames and len(graph.frames) <= size * (length + 1)
        if length > 1:
            self.by_source = graph.sources.argsort(stable=True)
            self.first_out = self.degrees.cumsum(0) - self.degrees

    def __call__(self) -> Batch:
        graph, length = self.graph, self.length
        edges = self._walks()
        sources, targets, actions = graph.sources[edges], graph.targets[edges], graph.actions[edges.flatten()]
        if self.shares_frames:
            return Batch(graph.frames, sources.flatten(), targets.flatten(), actions, length)
        # A step starts on the frame that the last one reached, except after a dead end.
        starts = length if self.has_dead_ends else 1
        shown = torch.cat([sources[:, :starts], targets], 1)
        places = torch.arange(shown.numel(), device=shown.device).view_as(shown)
        before, after = places[:, :length].clone(), places[:, starts:]
        before[:, 1:] = torch.where(sources[:, 1:] == targets[:, :-1], after[:, :-1], before[:, 1:])
        return Batch(graph.frames.index_select(0, shown.flatten()), before.flatten(), after.flatten(), actions, length)

    def _walks(self) -> Tensor:
        """(size, length) transition numbers."""
        total = len(self.graph.sources)
        # Far wider than any degree, so that a remainder picks among a frame's transitions evenly.
        draws = torch.randint(total << 20, (self.length, self.size), device=self.degrees.device)
        edges = [draws[0] % total]
        for draw in draws[1:]:
            here = self.graph.targets[edges[-1]]
            degree = self.degrees[here]
            place = torch.where(degree > 0, self.first_out[here] + draw % degree.clamp_min(1), draw % total)
            edges.append(self.by_source[place])
        return torch.stack(edges, 1)


def whole_graph(graph: FrameGraph, frames: np.ndarray, device: torch.device | str = "cpu") -> Batch:
    """Every transition of the graph, on the device. `frames` (F, …) are its frames, or features of them."""
    actions = torch.tensor(graph.actions, dtype=torch.float32 if graph.continuous else torch.int64)
    sources, targets = (torch.tensor(ends, dtype=torch.int64) for ends in (graph.sources, graph.targets))
    return Batch(as_tensor(frames).to(device), sources.to(device), targets.to(device), actions.to(device))


def row_numbers(count: int, device: str, size: int = 192) -> Callable[[], Tensor]:
    """Batches of random numbers below `count`."""
    return lambda: torch.randint(count, (size,), device=device)
