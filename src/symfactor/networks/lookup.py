"""Codecs that land exactly on a state's latent: by its nearest known frame, or by a network's choice per factor."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from symfactor.networks.codec import Codec
from symfactor.networks.projection import Projection


class Lookup(Codec, kind="lookup"):
    """Observations to the `latents` of the state whose `keys` are nearest after the projection, and back.

    With `picture_dtype`, a state decodes to its very frame. With a `fallback` from features to latents, whatever lies
    beyond `reach` (in the features, and in the latent) of every known state goes to that.
    """

    keys: Tensor
    latents: Tensor
    pictures: Tensor
    reach: Tensor

    def __init__(
        self, projection: Projection, states: int, dims: int, picture_dtype: str | None, fallback: Codec | None = None
    ) -> None:
        super().__init__(
            projection=projection, states=states, dims=dims, picture_dtype=picture_dtype, fallback=fallback
        )
        self.projection, self.fallback = projection, fallback
        pictures = (states if picture_dtype else 0, *projection.shape)
        self.register_buffer("keys", torch.zeros(states, projection.axes.shape[1] or len(projection.mean)))
        self.register_buffer("latents", torch.zeros(states, dims, dtype=torch.float64))
        self.register_buffer("pictures", torch.zeros(pictures, dtype=getattr(torch, picture_dtype or "uint8")))
        self.register_buffer("reach", torch.zeros(2, dtype=torch.float64))

    def encode(self, inputs: Tensor) -> Tensor:
        features = self.projection.encode(inputs)
        states, distances = nearest(features, self.keys)
        latents = self.latents[states]
        if self.fallback is not None and (far := distances > self.reach[0]).any():
            latents[far] = self.fallback.encode(features[far])
        return latents

    def decode(self, outputs: Tensor) -> Tensor:
        states, distances = nearest(outputs, self.latents)
        frames = self.pictures[states] if len(self.pictures) else self.projection.decode(self.keys[states])
        if self.fallback is not None and (far := distances > self.reach[1]).any():
            frames = frames.double()
            frames[far] = self.projection.decode(self.fallback.decode(outputs[far]))
        return frames


class Codebook(Codec, kind="codebook"):
    """Scores (N, Σ sizes + free) to latents (N, Σ dims + free): each block takes its best-scored point.

    Decoding gives a one-hot row for the point nearest each block. The `free` last columns pass through unchanged.
    """

    points: Tensor

    def __init__(self, sizes: Sequence[int], dims: Sequence[int], free: int = 0) -> None:
        super().__init__(sizes=list(sizes), dims=list(dims), free=free)
        self.sizes, self.dims, self.free = list(sizes), list(dims), free
        self.register_buffer("points", torch.zeros(sum(sizes), max(dims, default=0), dtype=torch.float64))

    def blocks(self) -> list[Tensor]:
        """Each block's points (size, dim), as views."""
        return [points[:, :dim] for points, dim in zip(self.points.split(self.sizes), self.dims, strict=True)]

    def encode(self, inputs: Tensor) -> Tensor:
        *scores, free = inputs.split([*self.sizes, self.free], 1)
        chosen = [points[score.argmax(1)] for points, score in zip(self.blocks(), scores, strict=True)]
        return torch.cat([*chosen, free.double()], 1)

    def decode(self, outputs: Tensor) -> Tensor:
        *blocks, free = outputs.split([*self.dims, self.free], 1)
        pairs = zip(blocks, self.blocks(), strict=True)
        chosen = [nn.functional.one_hot(nearest(block, points)[0], len(points)).float() for block, points in pairs]
        return torch.cat([*chosen, free.float()], 1)


class SecondOpinion(Codec, kind="second-opinion"):
    """Wraps a codec from inputs to a `Codebook`'s scores, and lets its decoder settle the closest calls.

    A frame is easier to draw than to read. Where two points score almost alike, the one that draws it better wins.
    """

    CALLS, CLOSE, NATS = 3, 15.0, 25.0

    def __init__(self, inner: Codec, sizes: Sequence[int]) -> None:
        super().__init__(inner=inner, sizes=list(sizes))
        self.inner, self.sizes = inner, list(sizes)

    def encode(self, inputs: Tensor) -> Tensor:
        outputs = self.inner.encode(inputs)
        scores, free = outputs[:, : sum(self.sizes)], outputs[:, sum(self.sizes) :]
        starts = torch.tensor([0, *self.sizes[:-1]], device=scores.device).cumsum(0)
        tops = [nn.functional.pad(part, (0, 1), value=-torch.inf).topk(2) for part in scores.split(self.sizes, 1)]
        places = torch.stack([top.indices for top in tops], 1) + starts[:, None]
        margins, factors = torch.stack([top.values[:, 0] - top.values[:, 1] for top in tops], 1).sort(dim=1)
        chosen = places[:, :, 0].clone()

        def codes(rows: Tensor | slice, choice: Tensor) -> Tensor:
            return torch.cat([torch.zeros_like(scores[rows]).scatter_(1, choice, 1.0), free[rows]], 1)

        def misfit(rows: Tensor, choice: Tensor) -> Tensor:
            return (self.inner.decode(codes(rows, choice)) - inputs[rows]).flatten(1).square().sum(1).log()

        for margin, factor in zip(margins.T[: self.CALLS], factors.T, strict=False):
            if len(rows := (margin < self.CLOSE).nonzero()[:, 0]):
                other = chosen[rows].scatter(1, factor[rows, None], places[rows, factor[rows], 1:])
                wins = self.NATS * (misfit(rows, chosen[rows]) - misfit(rows, other)) > margin[rows]
                chosen[rows[wins]] = other[wins]
        return codes(slice(None), chosen)

    def decode(self, outputs: Tensor) -> Tensor:
        return self.inner.decode(outputs)


def nearest(points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """For each of the points (n, p), the closest of the centres (c, p) and the distance to it."""
    points, centres = points.double(), centres.double()
    halves = centres.square().sum(1) / 2
    parts = points.split(max(1, 2**22 // len(centres)))
    closest = torch.cat([torch.addmm(halves, part, centres.T, alpha=-1).argmin(1) for part in parts])
    return closest, torch.linalg.vector_norm(points - centres[closest], dim=1)
