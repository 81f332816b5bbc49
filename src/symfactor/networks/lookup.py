"""Codecs that land exactly on a state's latent: by its nearest known frame, or by a network's choice per factor."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from symfactor.neighbours import nearest
from symfactor.networks.codec import Codec
from symfactor.networks.projection import Projection


class NearestState(Codec, kind="lookup"):
    """Observations to the `latents` of the state whose `keys` are nearest after the projection, and back.

    With `picture_dtype`, a state decodes to its very frame. With a `fallback` from features to latents, whatever lies
    beyond `reach` (in the features, and in the latent) of every known state goes to that. A `reader` from
    observations to latents encodes in its place.

    Any codec but a `Projection` needs pictures, and its `sizes`: the width of the keys, then the observations' shape.
    """

    keys: Tensor
    latents: Tensor
    pictures: Tensor
    reach: Tensor

    def __init__(
        self,
        projection: Codec,
        states: int,
        dims: int,
        picture_dtype: str | None,
        fallback: Codec | None = None,
        sizes: Sequence[int] = (),
        reader: Codec | None = None,
    ) -> None:
        super().__init__(
            projection=projection,
            states=states,
            dims=dims,
            picture_dtype=picture_dtype,
            fallback=fallback,
            sizes=list(sizes),
            reader=reader,
        )
        self.projection, self.fallback, self.reader = projection, fallback, reader
        if isinstance(projection, Projection):
            sizes = (projection.axes.shape[1] or len(projection.mean), *projection.shape)
        pictures = (states if picture_dtype else 0, *sizes[1:])
        self.register_buffer("keys", torch.zeros(states, sizes[0]))
        self.register_buffer("latents", torch.zeros(states, dims, dtype=torch.float64))
        self.register_buffer("pictures", torch.zeros(pictures, dtype=getattr(torch, picture_dtype or "uint8")))
        self.register_buffer("reach", torch.zeros(2, dtype=torch.float64))

    def encode(self, inputs: Tensor) -> Tensor:
        return self._look_up(inputs, self.projection.encode(inputs))[0]

    def encode_with_doubt(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The doubt is the distance to the nearest key, over that to the next. Beyond reach it is the fallback's."""
        if len(self.keys) < 2:
            return super().encode_with_doubt(inputs)
        features, keys = self.projection.encode(inputs), self.keys.double()
        parts = features.double().split(max(1, 2**22 // len(keys)))
        first, second = torch.cat([torch.cdist(part, keys).topk(2, largest=False)[0] for part in parts]).T
        latents, doubts = self._look_up(inputs, features)
        return latents, doubts.where(~doubts.isnan(), (first / second.clamp_min(1e-300)).float())

    def decode(self, outputs: Tensor) -> Tensor:
        states, distances = _nearest(outputs, self.latents)
        frames = self.pictures[states] if len(self.pictures) else self.projection.decode(self.keys[states])
        if self.fallback is not None and (far := distances > self.reach[1]).any():
            drawn = self.projection.decode(self.fallback.decode(outputs[far]))
            frames = frames.to(torch.promote_types(frames.dtype, drawn.dtype))
            frames[far] = drawn.to(frames.dtype)
        return frames

    def _look_up(self, inputs: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The latents (N, d), and the fallback's doubts (N,), which are NaN where it was not asked."""
        states, distances = _nearest(features, self.keys)
        latents, doubts = self.latents[states], torch.full((len(states),), torch.nan, dtype=torch.float32)
        if self.fallback is not None and (far := distances > self.reach[0]).any():
            codec, given = (self.reader, inputs) if self.reader else (self.fallback, features)
            latents[far], doubts[far] = codec.encode_with_doubt(given[far])
        return latents, doubts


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

    def encode_with_doubt(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The doubt is what the narrowest lead of a best score lacks of 1, the lead in a one-hot row."""
        leads = torch.ones(len(inputs))
        for scores in inputs[:, : sum(self.sizes)].split(self.sizes, 1):
            if scores.shape[1] > 1:
                best, second = scores.topk(2).values.float().T
                leads = leads.minimum(best - second)
        return self.encode(inputs), 1 - leads

    def nearest_points(self, latents: Tensor) -> Tensor:
        """(N, K) the point that is nearest in each block."""
        *blocks, _ = latents.split([*self.dims, self.free], 1)
        pairs = zip(blocks, self.blocks(), strict=True)
        return torch.stack([_nearest(block, points)[0] for block, points in pairs], 1)

    def decode(self, outputs: Tensor) -> Tensor:
        chosen = map(nn.functional.one_hot, self.nearest_points(outputs).T, self.sizes)
        return torch.cat([*chosen, outputs[:, sum(self.dims) :]], 1).float()


def _nearest(points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    closest, distances = nearest(points.detach().double().cpu().numpy(), centres.double().cpu().numpy())
    return torch.from_numpy(closest).to(points.device), torch.from_numpy(distances).to(points.device)
