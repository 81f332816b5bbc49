"""What gives a look-up a gradient: a linear term in how far an input lies from the state that it was read as."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

MOST_ERROR = 1e-5
"""The share of the latents' variance by which the log's noise may move a twin away from `encode`."""
STEEPEST = 0.1
"""The share of the regression's slope that is kept, at most, so that noise which the log lacked still does little."""
RIDGE, RANDOM = 1e-2, 1e-2
MOST_ROUNDING = 1e-4
"""How far a change of precision may move features of about unit size before it counts as blurring them."""


def fit_slope(looks: Tensor, latents: Tensor, noise: Tensor) -> nn.Parameter:
    """(p, d): the ridge regression from the states' looks (n, p) to their latents (n, d), scaled down.

    `noise` (F, p) holds how far some logged frames lie from their states.
    """
    looks, latents = (part.double() - part.double().mean(0) for part in (looks, latents))
    spread, variance = (float(part.square().sum(1).mean()) or 1.0 for part in (looks, latents))
    ridge = RIDGE * spread / looks.shape[1] * torch.eye(looks.shape[1])
    slope = torch.linalg.solve(looks.T @ looks / len(looks) + ridge, looks.T @ latents / len(looks))
    # Without a random part, a latent that no linear map can read, such as a parity, would have no gradient.
    random = torch.randn(slope.shape, generator=torch.Generator().manual_seed(0))
    slope += RANDOM * (variance / spread / latents.shape[1]) ** 0.5 * random
    error = float((noise.double() @ slope).square().sum()) / max(1, len(noise)) / variance
    return nn.Parameter((min(STEEPEST, (MOST_ERROR / error) ** 0.5 if error else 1) * slope).float())


def blurring_dtype(features: Callable[[Tensor], Tensor], sample: Tensor) -> torch.dtype | None:
    """Whichever of float32 and float64 the logged `sample` is not, if it moves their features, as at a large offset."""
    other = torch.float32 if sample.dtype == torch.float64 else torch.float64
    is_alike = torch.allclose(features(sample.to(other)), features(sample), rtol=0, atol=MOST_ROUNDING)
    return None if is_alike else other


def slope_term(offsets: Tensor, slope: Tensor, *, is_blurred: bool) -> Tensor:
    """(N, d) for the offsets (N, p). Blurred ones are mostly rounding, so they give a gradient and move no latent."""
    return (offsets - offsets.detach() if is_blurred else offsets) @ slope
