"""Step 2 on a latent that has blocks already: each block's matrices give a factor's points and its table."""

import numpy as np

from symfactor.algebra.nearest_representation import learnt_orbits
from symfactor.algebra.product import FactorTable, Product
from symfactor.discovery.action import GroupAction
from symfactor.discovery.embedding import MaskedLatent
from symfactor.networks.projection import encode_frames
from symfactor.problem.prepared import Problem
from symfactor.record import Evidence
from symfactor.structure import quoted


def from_matrices(latent: MaskedLatent, problem: Problem) -> GroupAction:
    def evidence() -> Evidence:
        return Evidence(distances=latent.distances, entangled=latent.entangled, entangled_basis="the A-VAE's latent")

    latents = encode_frames(latent.codec, problem.train).astype(np.float64)
    factors, coordinates, points = [], np.zeros((len(latents), len(latent.parts)), np.int64), []
    for number, (part, dims) in enumerate(zip(latent.parts, latent.dims, strict=True)):
        if (orbits := learnt_orbits(latent.matrices[np.ix_(part, dims, dims)], latents[:, dims])) is None:
            actions = quoted(problem.log.data.labels[action] for action in part)
            doubt = f"The matrices of {actions} permute no set of points, so they name no group. Train for longer."
            return GroupAction(latent, doubts=[doubt], evidence=evidence)
        coordinates[:, number] = orbits.nearest
        factors.append(FactorTable(list(part), orbits.table))
        points.append(orbits.points)
    product = Product(factors, coordinates, np.zeros(len(latents), np.int64))
    return GroupAction(latent, product, points=points, is_settled=True, evidence=evidence)
