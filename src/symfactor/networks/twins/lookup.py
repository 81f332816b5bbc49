"""The twin of a look-up."""

import torch
from torch import Tensor, nn

from symfactor.networks.lookup import NearestState
from symfactor.networks.twins.plain import twin_of
from symfactor.networks.twins.slope import fit_slope

SHORT_LIST = 32
"""A product of matrices in float32 cannot order close states, so its best few are compared again by differences."""


class NearestStateTwin(nn.Module):
    """Observations to z + (features − key) @ `slope`, for the latent z and the key of the nearest state."""

    keys: Tensor

    def __init__(self, codec: NearestState, sample: Tensor) -> None:
        super().__init__()
        # Tuning the projection would move the frames off their keys, and no gradient would see that coming.
        self.projection = twin_of(codec.projection, sample).requires_grad_(False)
        features = self.projection(sample).float()
        self.reads_inputs = codec.reader is not None
        fallback = codec.reader or codec.fallback
        self.fallback = None if fallback is None else twin_of(fallback, sample if self.reads_inputs else features)
        self.reach = float(codec.reach[0])
        self.register_buffer("keys", codec.keys.float())
        self.latents = nn.Parameter(codec.latents.float())
        noise = features - self.keys[self._nearest(features)]
        is_looked_up = (noise.norm(dim=1) <= self.reach) | (self.fallback is None)
        self.slope = fit_slope(self.keys, self.latents, noise[is_looked_up])

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.projection(inputs).to(self.keys.dtype)
        states = self._nearest(features.detach())
        offsets = features - self.keys[states]
        latents = self.latents[states] + offsets @ self.slope
        if self.fallback is None:
            return latents
        far = self.fallback(inputs if self.reads_inputs else features)
        return torch.where(offsets.norm(dim=1, keepdim=True) > self.reach, far, latents)

    def _nearest(self, features: Tensor) -> Tensor:
        """(N,) for the features (N, p)."""
        scores = torch.addmm(self.keys.square().sum(1) / -2, features, self.keys.T)
        near = scores.topk(min(SHORT_LIST, len(self.keys))).indices
        distances = (features[:, None] - self.keys[near]).square().sum(2)
        return near.gather(1, distances.argmin(1, keepdim=True))[:, 0]


twin_of.register(NearestState, NearestStateTwin)
