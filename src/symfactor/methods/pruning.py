"""A last step that the paper does not have: each learnt block loses its spare dimensions, and becomes exact.

Learnt matrices obey their group's relations only nearly, so a long rollout drifts. Spare dimensions drift fastest.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from symfactor.algebra.nearest_representation import learnt_orbits, nearest_representation
from symfactor.methods.avae import AVAE
from symfactor.methods.fitted import Fitted
from symfactor.methods.gmavae import GMAVAE, WideGMAVAE
from symfactor.training import Batch, FitContext, train
from symfactor.training.device import seeded
from symfactor.training.networks.affine import Affine
from symfactor.training.networks.network import Stack, infer

PRUNED_SHARE = 0.25
"""The share of GMA-VAE's steps that come after pruning."""
FIRMNESS = 10.0
"""λ_act grows by this factor, as exact matrices cannot pull the latent the wrong way."""


class PruningGMAVAE(WideGMAVAE):
    """Trained wide, and then pruned by `fit_method`."""

    title = "GMA-VAE (pruned)"
    weight_grid = (0.3, 1.0, 3.0, 10.0)


class PrunedGMAVAE(AVAE):
    """Networks that train on, for matrices (m, d, d) that stay as they are."""

    title = PruningGMAVAE.title
    told = GMAVAE.told

    exact: Tensor

    def __init__(self, wide: GMAVAE, change: Affine, matrices: np.ndarray, dims: list[list[int]]) -> None:
        setup = replace(wide.setup, networks=lambda _: Stack([wide.codec, change]))
        super().__init__(setup, wide.weight, noise=wide.noise, eased=wide.eased)
        self.entries.requires_grad_(False)
        self.blocks = dims
        self.register_buffer("exact", torch.from_numpy(matrices))

    def action_weight(self, progress: Tensor) -> float:
        return FIRMNESS * self.weight

    def dims(self) -> list[list[int]]:
        return self.blocks

    def matrices(self) -> Tensor:
        return self.exact.float() if self.training else self.exact


def prune(fitted: Fitted, batches: Callable[[], Batch], steps: int, context: FitContext) -> Fitted:
    """Prune a GMA-VAE and train on. It comes back as it was if some block's matrices permute no set of points."""
    with seeded(context, "pruning"):
        method = _pruned(fitted)
    if method is None:
        return fitted
    return Fitted(method, fitted.inputs, train(method, batches, method.schedule(steps), context, "Step 3, pruned"))


def _pruned(fitted: Fitted) -> PrunedGMAVAE | None:
    wide = fitted.method
    assert isinstance(wide, GMAVAE) and fitted.matrices is not None
    if not all(wide.setup.told.groups or [[]]):
        return None
    latents = infer(wide.encode, fitted.inputs.sample("cpu").frames.numpy()).astype(np.float64)
    parts, blocks, targets = wide.setup.told.groups or [], [], []
    for part, dims in zip(parts, wide.dims(), strict=True):
        orbits = learnt_orbits(fitted.matrices[np.ix_(part, dims, dims)], latents[:, dims])
        if orbits is None or len(orbits.points) < 2:
            return None
        exact = nearest_representation(orbits.table, orbits.points)
        blocks.append(exact.matrices)
        targets.append(exact.points[orbits.nearest])
    narrow = np.hstack(targets)
    new_dims = np.split(np.arange(narrow.shape[1]), np.cumsum([target.shape[1] for target in targets])[:-1])
    matrices = np.tile(np.eye(narrow.shape[1]), (len(fitted.matrices), 1, 1))
    change = Affine(latents.shape[1], narrow.shape[1])
    for part, old, new, block in zip(parts, wide.dims(), new_dims, blocks, strict=True):
        matrices[np.ix_(np.array(part), new, new)] = block
        change.forward_map[np.ix_(np.r_[old, -1], new)] = _affine(latents[:, old], narrow[:, new])
        change.backward_map[np.ix_(np.r_[new, -1], np.array(old))] = _affine(narrow[:, new], latents[:, old])
    return PrunedGMAVAE(wide, change, matrices, [dims.tolist() for dims in new_dims])


def _affine(inputs: np.ndarray, outputs: np.ndarray) -> Tensor:
    """The least-squares map (k + 1, r), with its offset last. Directions that are hardly used are not amplified."""
    weight = np.linalg.lstsq(inputs - inputs.mean(0), outputs - outputs.mean(0), rcond=0.03)[0]
    return torch.from_numpy(np.vstack([weight, outputs.mean(0) - inputs.mean(0) @ weight])).float()
