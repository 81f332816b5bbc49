"""Each baseline must succeed where its paper says that it does: a broken one would flatter the others."""

import sys

import numpy as np
import pytest
import torch
from methods.pairs import batch_of_pairs
from scipy.linalg import expm

from symfactor import metrics
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.experiments.jobs import execute
from symfactor.experiments.learners import told_for
from symfactor.experiments.suite import Choices
from symfactor.experiments.suites import weights
from symfactor.methods import METHODS, Method, Setup, Told, find_method, fit_method, prepare
from symfactor.methods.lie_baselines import HAE
from symfactor.methods.sobdrl import Rotations
from symfactor.methods.vae import Posterior
from symfactor.training.networks.mlp import Mlp
from symfactor.worlds import make

OWN_METHOD = """
from symfactor.methods import Method

class Spy(Method):
    told = ("latent_dim",)

    def __init__(self, setup, weight=None):
        super().__init__(setup, weight)
        self.codec = setup.networks(setup.width)

    def losses(self, batch, progress):
        return {"error": self.reconstruction(self.encode(batch.frames), batch.frames)}
"""


@pytest.fixture(scope="module")
def flatlands():
    worlds = {name: make(name) for name in ("flc", "flp")}
    return {name: (world, prepare(world.transitions()), told_for(world)) for name, world in worlds.items()}


@pytest.fixture(scope="module")
def blob():
    """A blob at 12 × 8 places that do not wrap: images, true factors, and the log made ready."""
    factors = np.indices((12, 8)).reshape(2, -1).T
    x, y = (factors * (0.6, 0.3) + (4, 6.5)).T[..., None, None]
    images = np.exp(-((np.arange(16) - x) ** 2 + (np.arange(16)[:, None] - y) ** 2) / 18)
    return images, factors, prepare(Transitions(images, np.zeros(96, int), np.roll(images, 1, 0)))


def with_defaults(*case):
    """The whole default schedule, where `make test` trains for less or leaves the case out."""
    return pytest.param(*case, None, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "world", "steps"),
    [
        ("forward-vae", "flc", 1000),
        ("lsbd-vae", "flp", 1000),
        *(
            with_defaults(name, "flc")
            for name in ("forward-vae", "sobdrl", "lsbd-vae", "lsbd-vae-star", "gma-vae-hard")
        ),
        with_defaults("lsbd-vae", "flp"),
    ],
)
def test_symmetry_methods_disentangle_flatland(flatlands, name, world, steps):
    world, inputs, told = flatlands[world]
    fitted = fit_method(name, inputs, told=told, steps=steps)
    assert metrics.independence(fitted.encode(world.frames), world.factors) > 0.97
    log = world.transitions()
    error = np.square(fitted.predict(log.observations, log.actions) - log.next_observations).mean()
    assert error < 0.03 * world.frames.var(0).mean()


@pytest.mark.parametrize(
    ("name", "steps"),
    [("beta-vae", None), ("factor-vae", 600), ("dip-vae-i", None), *map(with_defaults, ("dip-vae-ii", "factor-vae"))],
)
def test_vaes_give_each_independent_factor_an_axis(blob, name, steps):
    images, factors, inputs = blob
    narrow = type("Narrow", (find_method(name),), {"default_latent_dim": 2})
    latents = fit_method(narrow, inputs, steps=steps).encode(images)
    assert np.abs(np.corrcoef(latents.T, factors.T)[:2, 2:]).max(0).min() > 0.95


def test_the_autoencoder_reconstructs(blob):
    images, _, inputs = blob
    fitted = fit_method("AE", inputs, steps=300)
    assert np.square(fitted.decode(fitted.encode(images)) - images).mean() < 0.01 * images.var(0).mean()
    tensor = torch.tensor(images, requires_grad=True)
    np.testing.assert_array_equal(fitted.encode(tensor), fitted.encode(images))
    with pytest.raises(InputError, match="AE does not model actions"):
        fitted.predict(images, np.zeros(96, int))


@pytest.mark.parametrize("networks", ["mlp", "conv"])
def test_every_method_runs_on_dead_ends_and_a_lone_dimension(networks):
    before, after = np.random.default_rng(0).random((2, 6, 8, 8))
    inputs = prepare(Transitions(before, ["flip", "wait"] * 3, after), networks)
    told = Told(1, [[0]], [1], np.array([[[-1.0]], [[1.0]]]))
    for name in METHODS:
        fitted = fit_method(name, inputs, told=told, steps=2)
        decoded = (
            fitted.decode(fitted.encode(before)) if fitted.matrices is None else fitted.predict(before, ["flip"] * 6)
        )
        assert decoded.shape == before.shape and np.isfinite(decoded).all(), name
        if name == "lsbd-vae":
            np.testing.assert_array_equal(fitted.matrices, [-np.eye(2), np.eye(2)])


def test_rotations_are_the_product_over_the_planes_within_blocks():
    rotations = Rotations(2, [3, 2, 2])
    rotations.angles.data *= 10
    for matrix, angles in zip(rotations().detach(), rotations.angles.tolist(), strict=True):
        expected = np.eye(7)
        for (i, j), angle in zip([(0, 1), (0, 2), (1, 2), (3, 4), (5, 6)], angles, strict=True):
            generator = np.zeros((7, 7))
            generator[j, i], generator[i, j] = angle, -angle
            expected = expected @ expm(generator)
        np.testing.assert_allclose(matrix, expected, atol=1e-5)


def test_the_gaussian_divergence():
    means, log_variances = torch.linspace(-2, 2, 24).view(2, 4, 3)
    posterior = torch.distributions.Normal(means, (log_variances / 2).exp())
    expected = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1)).sum(1).mean()
    torch.testing.assert_close(Posterior(means, log_variances, means).divergence(), expected)


def test_each_of_factor_vaes_players_moves_only_itself():
    method = find_method("factor-vae")(Setup(lambda width: Mlp(3, width, 8), 2, 1))
    terms = method.losses(batch_of_pairs(torch.randn(8, 3), torch.zeros(8), torch.randn(8, 3)), torch.zeros(()))
    players = [next(method.codec.parameters()), next(method.discriminator.parameters())]
    for term, reaches in (("total correlation", [True, False]), ("discriminator", [False, True])):
        gradients = torch.autograd.grad(terms[term], players, allow_unused=True)
        assert [gradient is not None for gradient in gradients] == reaches


def test_a_users_class_receives_only_what_it_declares(flatlands, tmp_path, monkeypatch):
    (tmp_path / "own_method.py").write_text(OWN_METHOD)
    monkeypatch.syspath_prepend(tmp_path)
    world, inputs, told = flatlands["flc"]
    fitted = fit_method("own_method:Spy", inputs, told=told, steps=2)
    del sys.modules["own_method"]
    assert fitted.method.setup.told == Told(latent_dim=6)
    assert fitted.encode(world.frames).shape == (75, 6)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("vae", "Choose from ae, beta-vae"),
        ("no_such_module:Class", "PYTHONPATH"),
        ("json:JSONDecoder", "not a subclass"),
        (Method, "must define losses"),
        ("lsbd-vae", "must be told groups, block_sizes, representation"),
    ],
)
def test_bad_methods_are_refused(blob, method, message):
    with pytest.raises(InputError, match=message):
        fit_method(method, blob[2])


def test_a_method_refuses_the_other_kind_of_action():
    with pytest.raises(InputError, match="needs action labels, not continuous actions"):
        fit_method("ae", make("unicycle", count=20).transitions())
    with pytest.raises(InputError, match="needs continuous actions, not action labels"):
        fit_method(HAE, make("one-way").transitions(), told=Told(block_sizes=[2, 2]))


def test_the_search_tries_each_weight_on_a_seed_of_its_own(flatlands):
    jobs = list(weights.jobs(Choices(methods=["sobdrl", "ae"], quick=True, steps=2)))
    assert [(job.seed, job.settings["weight"]) for job in jobs] == [
        (1000, w) for w in find_method("sobdrl").weight_grid
    ]
    values = execute(jobs[0], flatlands["flc"][0]).measures.values
    assert values["unexplained"] > 0.5 and values["merit"] == values["independence"] - values["unexplained"]
    for kind in map(find_method, METHODS):
        assert not kind.weight_grid or kind.default_weight in kind.weight_grid
