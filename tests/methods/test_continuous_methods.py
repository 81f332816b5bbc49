"""The paper's methods for continuous actions."""

import pytest
import torch

from symfactor.experiments.jobs import Files, execute
from symfactor.experiments.suite import Choices
from symfactor.experiments.suites import continuous, weights
from symfactor.methods import Setup, Told
from symfactor.methods.lie_baselines import CONTINUOUS_METHODS, ContinuousGMAVAE, ContinuousSOBDRL
from symfactor.training import Batch
from symfactor.training.networks.affine import Standardise
from symfactor.training.networks.mlp import Mlp

SETUP = Setup(lambda width: Mlp(3, width, 8), 4, 2, told=Told(4, [[0], [1]]))


def test_each_column_of_gma_vae_moves_only_its_own_block():
    method = ContinuousGMAVAE(SETUP)
    method.rounded.fill_(True)
    first, second, both, neither = method.matrices_for(torch.tensor([[0.5, 0], [0, -2], [0.5, -2], [0, 0]]))
    identity = torch.eye(len(first))
    for matrix, dims in zip((first, second), method.dims(), strict=True):
        assert (matrix != identity).any(0).nonzero()[:, 0].tolist() == dims
        assert (matrix != identity).any(1).nonzero()[:, 0].tolist() == dims
    torch.testing.assert_close(both, first @ second)
    assert torch.equal(neither, identity)


def test_sobdrls_penalty_does_not_shrink_with_the_steps():
    method, ends = ContinuousSOBDRL(SETUP), torch.arange(6)
    method.angles = torch.nn.Linear(2, 6, bias=False)
    batches = [Batch(torch.ones(6, 3), ends[:-1], ends[1:], size * torch.ones(5, 2), 5) for size in (0.01, 1.0)]
    small, large = (method.losses(batch, torch.zeros(()))["entanglement"].item() for batch in batches)
    assert small == pytest.approx(large, rel=1e-3) and large > 0


def test_standardised_latents_have_the_gradient_of_their_batch_and_the_moments_of_the_log():
    stage, outputs = Standardise(2), (torch.arange(40.0).view(20, 2) ** 2).requires_grad_()
    stage.normalise(outputs).square().sum().backward()
    assert outputs.grad.abs().max() < 1e-6
    stage.eval().normalise(3 * outputs)
    latents = stage.encode(3 * outputs)
    torch.testing.assert_close([latents.mean(0), latents.std(0, correction=0)], [torch.zeros(2), torch.ones(2)])


def test_each_method_has_the_same_search_and_a_default_from_it():
    jobs = list(weights.jobs(Choices(worlds=["arm-stand-in"])))
    for name, method in CONTINUOUS_METHODS.items():
        tried = [job.settings["weight"] for job in jobs if job.method == name]
        assert len(tried) == 3 and method.default_weight in tried


@pytest.mark.slow
def test_gma_vae_disentangles_the_arm():
    (job,) = continuous.jobs(Choices(methods=["gma-vae"], worlds=["arm-stand-in"], seeds=[0]))
    values = execute(job, Files()).measures.values
    assert values["independence"] >= 0.97 and values["unexplained"] < 0.05
