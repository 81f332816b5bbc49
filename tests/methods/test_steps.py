import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from methods.pairs import batch_of_pairs

import symfactor
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.methods import Setup, Told, fit_method
from symfactor.methods.avae import LeastSquaresAVAE, hardest_first
from symfactor.methods.base import move
from symfactor.methods.gmavae import GMAVAE, HardGMAVAE
from symfactor.recipes.paper import find_groups, fit_avae, fit_gmavae
from symfactor.recipes.paper_settings import PRESETS, preset
from symfactor.training import FitContext
from symfactor.training.device import seeded
from symfactor.training.networks.mlp import Mlp
from symfactor.training.networks.network import Stack
from symfactor.worlds import make

GROUPS = [[0, 1], [2]]


@pytest.fixture(autouse=True)
def with_a_seed():
    with seeded(FitContext(), "test"):
        yield


def setup(told):
    return Setup(lambda width: Mlp(3, width, 8), 4, action_count=4, told=told)


def random_batch():
    return batch_of_pairs(torch.randn(6, 3), torch.tensor([0, 0, 0, 1, 2, 3]), torch.randn(6, 3))


def torus():
    """C4 × C3 as one-hot vectors, with an action that does nothing."""
    moves = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1), "wait": (0, 0)}
    rows = [
        (3 * x + y, name, 3 * ((x + i) % 4) + (y + j) % 3)
        for x in range(4)
        for y in range(3)
        for name, (i, j) in moves.items()
    ]
    sources, actions, targets = map(list, zip(*rows, strict=True))
    return Transitions(np.eye(12)[sources], actions, np.eye(12)[targets])


@pytest.mark.parametrize("frames", [2, 50])
def test_both_ways_to_move_latents(frames):
    matrices, latents = torch.randn(3, 4, 4), torch.randn(frames, 4)
    sources, actions = torch.randint(frames, (9,)), torch.randint(3, (9,))
    expected = torch.einsum("eij,ej->ei", matrices[actions], latents[sources])
    torch.testing.assert_close(move(matrices, latents, sources, actions), expected)


def test_each_action_is_weighted_by_its_own_detached_error():
    errors = torch.tensor([1.0, 1.0, 1.0, 3.0], requires_grad=True)
    loss = hardest_first(errors, torch.tensor([0, 0, 0, 2]), 3)
    loss.backward()
    assert loss.item() == pytest.approx(1 / 4 * 1 + 3 / 4 * 3)
    assert errors.grad.tolist() == pytest.approx([1 / 12] * 3 + [3 / 4])


@pytest.mark.parametrize("actions", [3, 300])
def test_running_moments_recover_the_matrices_from_small_batches(actions):
    true = torch.linalg.qr(torch.randn(actions, 4, 4)).Q
    method = LeastSquaresAVAE(Setup(lambda width: Stack([]), 4, actions + 1))
    for _ in range(100):
        before, chosen = torch.randn(64, 4), torch.randint(actions, (64,))
        batch = batch_of_pairs(before, chosen, torch.einsum("eij,ej->ei", true[chosen], before))
        terms = method.losses(batch, torch.zeros(()))
    torch.testing.assert_close(method.matrices(), torch.cat([true, torch.eye(4)[None]]), atol=5e-3, rtol=0)
    assert terms["action"] < 1e-5


def test_the_least_squares_latent_is_equivariant_and_of_unit_size():
    data = torus()
    fitted = fit_method("a-vae", data, steps=300)
    assert np.square(fitted.encode(np.eye(12))).mean() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(fitted.predict(data.observations, data.actions), data.next_observations, atol=0.1)


def test_soft_masks_blend_each_matrix_with_the_identity():
    method = GMAVAE(setup(Told(groups=GROUPS)))
    with torch.no_grad():
        method.logits.copy_(torch.tensor([[3.0, 1.0], [1.0, 9.0]]).log())
    masks = torch.tensor([[1, 0, 0.75, 0.1], [0, 1, 0.25, 0.9]])
    torch.testing.assert_close(method.masks(), masks)
    for action, group in enumerate([0, 0, 1]):
        blend = masks[group].outer(masks[group])
        expected = blend * method.entries[action].tanh() + (1 - blend) * torch.eye(4)
        torch.testing.assert_close(method.matrices()[action], expected)
    assert torch.equal(method.matrices()[3], torch.eye(4))

    method.settle(random_batch())
    assert method.dims() == [[0, 2], [1, 3]]
    assert (method.matrices()[2] != torch.eye(4)).nonzero().tolist() == [[1, 1], [1, 3], [3, 1], [3, 3]]


def test_hard_masks_leave_other_blocks_alone():
    changed = HardGMAVAE(setup(Told(groups=GROUPS, block_sizes=[2, 1]))).matrices() != torch.eye(3)
    assert changed[0].nonzero().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert changed[2].nonzero().tolist() == [[2, 2]] and not changed[3].any()


@pytest.mark.parametrize(("progress", "target"), [(0, 1), (0.7, 1), (0.75, 0.5), (0.8, 0), (1, 0)])
def test_the_losses_follow_the_annealed_entropy(progress, target):
    method = GMAVAE(setup(Told(groups=GROUPS)), 0.3, noise=0, entropy_weight=0.5, anneal=(0.7, 0.8), eased=False)
    batch = random_batch()
    terms = {name: value.item() for name, value in method.losses(batch, torch.tensor(progress)).items()}
    latents = method.encode(batch.frames)
    errors = (torch.einsum("eij,ej->ei", method.matrices()[batch.actions], latents[:6]) - latents[6:]).square().mean(1)
    expected = {
        "reconstruction": (method.decode(latents) - batch.frames).square().sum(1).mean().item(),
        "action": 0.3 * hardest_first(errors, batch.actions, 4).item(),
        # Two of the four dimensions are free, and start at the greatest entropy.
        "entropy": 0.5 * 2 / 4 * math.log(2) * (1 - target),
    }
    assert terms == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("progress", "share", "is_rounded"), [(0, 0, False), (0.3, 0.5, False), (0.75, 1, True)])
def test_eased_training_has_a_unit_latent_a_rising_action_loss_and_rounds_in_time(progress, share, is_rounded):
    method, batch = GMAVAE(setup(Told(groups=GROUPS)), 2.0), random_batch()
    action = method.losses(batch, torch.tensor(progress))["action"].item()
    latents = method.encode(batch.frames)
    errors = (torch.einsum("eij,ej->ei", method.matrices()[batch.actions], latents[:6]) - latents[6:]).square().mean(1)
    assert latents.square().mean().item() == pytest.approx(1)
    assert action == pytest.approx(2 * share * hardest_first(errors, batch.actions, 4).item())
    assert (method.masks() == method.masks().round()).all() == is_rounded


def test_the_paper_recipe_finds_the_groups_and_their_blocks():
    data = torus()
    settings = preset().override(avae_dim=6, avae_steps=1500, gma_steps=700, rate=1e-2)
    # At the faster rate, Adam's jitter alone moves the idle action half of the way to the threshold.
    groups, distances = find_groups(avae := fit_avae(data, settings.override(rate=4e-3)), settings)
    assert groups == [["down", "up"], ["left", "right"]]
    assert distances.shape == (5, 5) and avae.matrices.shape == (5, 6, 6)
    gmavae = fit_gmavae(data, groups, settings)
    before, across = gmavae.encode(data.observations), gmavae.method.dims()[1]
    moved = gmavae.roll(before, data.actions)
    np.testing.assert_allclose(gmavae.decode(moved), data.next_observations, atol=0.25)
    ups = data.actions == "up"
    np.testing.assert_array_equal(moved[ups][:, across], before[ups][:, across])


def test_the_paper_recipe_on_images_and_with_own_networks():
    data, settings = make("flatland-cyclic").transitions(), preset("FLC").override(step_scale=2e-5)
    fit = partial(
        symfactor.fit, data, recipe="paper", settings=settings, groups=np.reshape(data.labels, (3, 2)).tolist()
    )
    model = fit()
    assert "'conv'" in repr(model.codec.config())
    assert model.dynamics.matrices.shape == (6, 6, 6) and model.record.evidence.distances is None
    encoder = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.LazyLinear(7))
    assert fit(encoder=encoder, decoder=torch.nn.Linear(7, 64 * 64 * 3)).dynamics.matrices.shape == (6, 7, 7)


def test_actions_that_all_stand_still_leave_no_group():
    settings = preset().override(avae_steps=1, threshold=1e6)
    assert find_groups(fit_avae(torus(), settings), settings)[0] == []
    model = symfactor.fit(torus(), recipe="paper", settings=settings)
    assert model.structure.factors == [] and (model.dynamics.matrices == np.eye(15)).all()


def test_presets_and_overrides():
    settings = preset("COIL2").override(step_scale="0.1", gma_dim="6")
    assert (settings.scaled(settings.avae_steps), settings.scaled(settings.gma_steps)) == (5000, 10_000)
    assert (settings.gma_dim, PRESETS["coil2"].gma_dim) == (6, 5)
    assert preset("flatland-permutation").avae_action_weight == 0.003
    with pytest.raises(InputError, match="Choose from default, flc"):
        preset("coil9")


def test_settings_are_stored_as_the_first_release_stored_them():
    released = json.loads((Path(__file__).parents[1] / "fixtures/format-1/paper-vectors/run.json").read_text())
    settings = released["config"]["settings"]
    assert preset().override(**settings).stored() == settings
    assert preset().override(**preset("quick").stored()) == preset("quick")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("steps", "5", "no setting 'steps'"),
        ("rate", "nan", "rate='nan'"),
        ("avae_dim", "2.5", "avae_dim='2.5'"),
        ("step_scale", "0", "greater than 0"),
        ("anneal_start", "0.9", "below anneal_end"),
    ],
)
def test_bad_overrides_are_refused(name, value, message):
    with pytest.raises(InputError, match=message):
        preset().override(**{name: value})
