"""The twin of a look-up."""

import torch
from torch import Tensor, nn

from symfactor.core.codecs.lookup import NearestState
from symfactor.storage.export.plain import twin_of
from symfactor.storage.export.slope import blurring_dtype, fit_slope, slope_term

SHORT_LIST = 32
"""A product of matrices in float32 cannot order close states, so its best few are compared again by differences."""


@twin_of.register(NearestState)
class NearestStateTwin(nn.Module):
    """Observations to z + (features − key) @ `slope`, for the latent z and the key of the nearest state."""

    keys: Tensor

    def __init__(self, codec: NearestState, sample: Tensor) -> None:
        super().__init__()
        # Tuning the projection would move the frames off their keys, and no gradient would see that coming.
        self.projection = twin_of(codec.projection, sample).requires_grad_(False)
        features = self.projection(sample).float()
        self.blurring_dtype = blurring_dtype(self.projection, sample)
        self.reads_inputs = codec.reader is not None
        fallback = codec.reader or codec.fallback
        self.fallback = None if fallback is None else twin_of(fallback, sample if self.reads_inputs else features)
        self.reach = float(codec.reach[0])
        self.register_buffer("keys", torch.tensor(codec.keys).float())
        self.latents = nn.Parameter(torch.tensor(codec.latents).float())
        self.is_crowded = _is_crowded(self.keys)
        noise = features - self.keys[self._nearest(features, in_float64=self.is_crowded)]
        is_looked_up = (noise.norm(dim=1) <= self.reach) | (self.fallback is None)
        self.slope = fit_slope(self.keys, self.latents, noise[is_looked_up])

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.projection(inputs).to(self.keys.dtype)
        is_blurred = inputs.dtype == self.blurring_dtype
        # Rounding can put an input midway between two states. Only float64 then chooses the one that `encode` does.
        states = self._nearest(features.detach(), in_float64=is_blurred or self.is_crowded)
        offsets = features - self.keys[states]
        latents = self.latents[states] + slope_term(offsets, self.slope, is_blurred=is_blurred)
        if self.fallback is None:
            return latents
        far = self.fallback(inputs if self.reads_inputs else features)
        return torch.where(offsets.norm(dim=1, keepdim=True) > self.reach, far, latents)

    def _nearest(self, features: Tensor, *, in_float64: bool) -> Tensor:
        """(N,) for the features (N, p)."""
        features, keys = (part.double() if in_float64 else part for part in (features, self.keys))
        scores = torch.addmm(keys.square().sum(1) / -2, features, keys.T)
        # In order, so that a tie goes to the first state.
        near = scores.topk(min(SHORT_LIST, len(keys))).indices.sort(1).values
        distances = (features[:, None] - keys[near]).square().sum(2)
        return near.gather(1, distances.argmin(1, keepdim=True))[:, 0]


def _is_crowded(keys: Tensor) -> bool:
    """Whether float32 could leave the nearest key off the short list, as in two fine grids that lie far apart."""
    if len(keys) <= SHORT_LIST:
        return False
    some = keys[:: len(keys) // 256 + 1].double()
    radii = torch.cdist(some, keys.double()).kthvalue(SHORT_LIST).values
    # A score is rounded by a few times this share of the key's squared length.
    rounding = torch.finfo(torch.float32).eps * some.square().sum(1)
    return bool((radii.square() < 10 * rounding).any())
