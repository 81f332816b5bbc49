"""Pictures that principal components draw badly, and users' own networks where there is no table."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from torch import nn

import symfactor
from symfactor.core.compression import compress
from symfactor.core.least_squares import least_squares
from symfactor.data.frames import frame_graph
from symfactor.kinds.finite.latent.closure import best_directions
from symfactor.kinds.finite.latent.sharpening import own_directions
from symfactor.training.networks.network import Learned

TILES = (4, 4, 4, 4, 3, 3, 2)
TILES_RANK = 17


def steps(sizes, count, seed=0):
    """Random states (N, K), and a step each: action 2k adds 1 to coordinate k, and 2k + 1 takes 1."""
    rng = np.random.default_rng(seed)
    before, actions = rng.integers(sizes, size=(count, len(sizes))), rng.integers(2 * len(sizes), size=count)
    after = before.copy()
    after[np.arange(count), actions // 2] += 1 - 2 * (actions % 2)
    return before, actions, after % sizes


def log(render, sizes, count, seed=0):
    before, actions, after = steps(sizes, count, seed)
    return symfactor.Transitions(render(before), actions, render(after))


def tiles(states):
    """(N, 16, 16): a patch of texture for each coordinate."""
    patches = np.random.default_rng(9).integers(40, 215, (len(TILES), max(TILES), 8, 4), np.uint8)
    shown = np.pad(patches[np.arange(len(TILES)), states], ((0, 0), (0, 1), (0, 0), (0, 0)))
    return shown.reshape(-1, 2, 4, 8, 4).swapaxes(2, 3).reshape(-1, 16, 16)


def assert_finds(model, sizes):
    assert model.structure.verdict == "verified", model.structure.reasons
    assert [(f.actions, f.order) for f in model.structure.factors] == [
        ([2 * k, 2 * k + 1], size) for k, size in enumerate(sizes)
    ]


def unexplained(model, data):
    missed = model.predict(data.observations, data.actions) - data.next_observations
    return np.square(missed).mean() / data.next_observations.var(0).mean()


def test_components_past_the_limit_count_as_lost():
    graph = frame_graph(log(tiles, TILES, 500))
    assert compress(graph, 0, TILES_RANK).lost == 0
    fewer = compress(graph, 0, TILES_RANK - 2)
    assert fewer.lost == pytest.approx(fewer.dropped, rel=1e-3) and fewer.lost > 0.01


@pytest.mark.slow
def test_convolutions_take_over_where_components_lose_too_much(monkeypatch, tmp_path):
    for user in ("preparation", "training_data"):
        monkeypatch.setattr(
            f"symfactor.core.{user}.compress", lambda graph, seed, _: compress(graph, seed, TILES_RANK - 2)
        )
    monkeypatch.setattr("symfactor.kinds.finite.reader.classifier.ROUNDS", (650,))
    monkeypatch.setattr(
        "symfactor.kinds.finite.learners.TrainedAVAE.propose", lambda self, data: iter([least_squares(data)])
    )
    model = symfactor.fit(log(tiles, TILES, 3000))
    assert_finds(model, TILES)
    assert any(isinstance(module, nn.Conv2d) for module in model.codec.stage(Learned).network.modules())
    model.save(tmp_path / "run")
    assert unexplained(symfactor.load(tmp_path / "run"), log(tiles, TILES, 200, seed=1)) < 0.01


def test_own_networks_learn_a_world_without_a_table():
    encoder = nn.Sequential(nn.Flatten(), nn.Linear(256, 24))
    model = symfactor.fit(log(tiles, TILES, 800), encoder=encoder, decoder=nn.Linear(24, 256))
    assert_finds(model, TILES)
    assert model.record.evidence.route == "an A-VAE"
    assert any(getattr(module, "kind", "") == "custom" for module in model.codec.stage(Learned).network.modules())


def test_a_texture_that_is_new_in_every_frame_is_noise_and_is_noted():
    rng, sizes = np.random.default_rng(0), (4, 3)
    looks = rng.normal(size=(*sizes, 32, 32))

    def render(states):
        texture = gaussian_filter(rng.normal(size=(len(states), 32, 32)), (0, 1, 1))
        return (looks[*states.T] + 2 * texture).astype(np.float32)

    data = log(render, sizes, 600)
    assert compress(frame_graph(data), 0, 160).lost > 0.02
    model = symfactor.fit(data)
    assert_finds(model, sizes)
    assert "counts as noise" in model.structure.notes[-1]


def test_a_texture_that_stays_over_a_transition_is_not_noise(monkeypatch):
    monkeypatch.setattr("symfactor.kinds.finite.choice.LEAST_ROWS_TO_LEARN", 10**6)
    rng, sizes = np.random.default_rng(0), (4, 3)
    looks, (before, actions, after) = rng.normal(size=(*sizes, 32, 32)), steps(sizes, 600)
    kept = 0.3 * rng.normal(size=(600, 32, 32))
    frames = [looks[*states.T] + kept + rng.normal(0, 0.1, kept.shape) for states in (before, after)]
    structure = symfactor.fit(symfactor.Transitions(frames[0], actions, frames[1])).structure
    assert 0.04 < structure.uncontrolled < 0.12
    assert not any("noise" in note for note in structure.notes)


def test_own_directions_show_each_dial_among_noise_that_no_matrix_follows():
    sizes, rng = np.array([5, 7, 6]), np.random.default_rng(0)

    def render(states):
        angles = 2 * np.pi * states / sizes
        return np.hstack([np.cos(angles), np.sin(angles), rng.normal(size=(len(states), 10))])

    graph = frame_graph(log(render, sizes, 3000))
    frames = graph.frames(slice(None))
    found = own_directions(frames, graph)
    assert found.dim == best_directions(frames, graph).dim == 6
    assert np.linalg.lstsq(found.latents, frames[:, :6] - frames[:, :6].mean(0))[1].max() < 0.01 * len(frames)
