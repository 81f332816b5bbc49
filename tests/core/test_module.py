"""`Model.module`, on a saved run of every kind."""

import copy
import io
import random

import numpy as np
import pytest
import torch
from cameras.walks import BY_THEMSELVES, Walk
from pieces.puzzles import tokens
from release.test_format_1 import FIXTURES, RUNS, copied, networks
from torch import nn

import symfactor
from symfactor import worlds
from symfactor.core.codecs.codec import Chain, apply
from symfactor.core.codecs.lookup import NearestState
from symfactor.core.codecs.simple import Mask, Projection
from symfactor.kinds.pieces.codec import PieceCodec
from symfactor.storage.export import encoder_of
from symfactor.training.networks.conv import Conv
from symfactor.training.networks.network import Learned
from symfactor.training.networks.profiles import Profiles
from symfactor.worlds.components import cyclic

LATER_RUNS = ["walls", "puzzle", "pose"]
KINDS = ["table-unseen-states", "puzzle", "own-networks", "continuous-circle-line", "paper-images"]
"""Between them, these hold every twin and every kind of network."""


@pytest.fixture
def model(request, tmp_path):
    if request.param in LATER_RUNS:
        return symfactor.load(FIXTURES.parent / "format-2" / request.param)
    return symfactor.load(copied(request.param, tmp_path), **networks(request.param))


def on(names):
    return pytest.mark.parametrize("model", names, indirect=True)


def frames_of(model, count=64):
    return torch.tensor(model.record.sample.frames[:count], dtype=torch.float32)


def disagreement(module, encode, frames):
    """The squared error, as a share of the latents' variance."""
    found, latents = module(torch.as_tensor(frames)).detach().numpy(), np.asarray(encode(frames))
    assert found.shape == latents.shape
    return np.square(found - latents).sum(1).mean() / (latents.var(0).sum() or 1)


@on([*RUNS, *LATER_RUNS])
def test_it_agrees_with_encode_and_has_a_gradient_on_every_row(model):
    module, frames = model.module(), frames_of(model).requires_grad_()
    assert disagreement(module, model.encode, model.record.sample.frames) < 1e-4
    latents = module(frames)
    assert latents.dtype == torch.float32
    latents.sum().backward()
    assert frames.grad.isfinite().all() and (frames.grad.flatten(1).abs().amax(1) > 0).all()
    assert all(parameter.grad.isfinite().all() for parameter in module.parameters())
    assert module(frames[:0]).shape == (0, model.structure.latent_dim)


@on([*RUNS, *LATER_RUNS])
def test_it_moves_between_dtypes_and_devices(model):
    module, frames = model.module(), frames_of(model)
    assert not any(tensor.dtype == torch.float64 for tensor in module.buffers())
    latents = module(frames)
    torch.testing.assert_close(module.double()(frames.double()), latents.double(), atol=1e-3, rtol=1e-3)
    assert module.to("meta", torch.float32)(frames.to("meta")).shape == latents.shape


@on([*KINDS[1:], "table-noisy"])
def test_its_gradient_is_the_derivative_of_its_output(model):
    module = model.module().double()
    assert torch.autograd.gradcheck(module, frames_of(model, 2).double().requires_grad_(), atol=1e-8, fast_mode=True)


@on([name if name in KINDS[:2] else pytest.param(name, marks=pytest.mark.slow) for name in (*RUNS, *LATER_RUNS)])
def test_it_exports_with_any_batch_size(model):
    module, frames = model.module(), frames_of(model)
    exported = torch.export.export(module, (frames[:4],), dynamic_shapes=({0: torch.export.Dim("batch")},))
    for count in (1, 7):
        torch.testing.assert_close(exported.module()(frames[:count]), module(frames[:count]))


@pytest.mark.slow
@on(KINDS)
def test_an_export_is_saved_and_loaded(model):
    module, frames, file = model.module(), frames_of(model, 4), io.BytesIO()
    torch.export.save(torch.export.export(module, (frames,)), file)
    file.seek(0)
    torch.testing.assert_close(torch.export.load(file).module()(frames), module(frames))


@on([*KINDS, "least-squares"])
def test_fine_tuning_lowers_a_loss_and_leaves_the_model_alone(model):
    module, frames = model.module().train(), frames_of(model, 16)
    before, target = copy.deepcopy(model.codec.arrays()), 0.5 * module(frames).detach() + 0.1
    optimiser, losses = torch.optim.Adam(module.parameters(), 1e-3), []
    for _ in range(30):
        optimiser.zero_grad()
        losses.append(nn.functional.mse_loss(module(frames), target))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.95 * losses[0]
    for tensor in module.buffers():
        tensor.zero_()
    np.testing.assert_equal(model.codec.arrays(), before)


@on(KINDS[:2])
def test_it_is_the_same_each_time_and_leaves_no_trace(model, capfd):
    def state():
        return torch.get_rng_state().tolist(), random.getstate(), torch.get_num_threads(), torch.get_default_dtype()

    before, first = state(), model.module()
    with torch.inference_mode():
        second = model.module()
    assert state() == before and capfd.readouterr() == ("", "")
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)
    assert second(frames_of(model)).requires_grad


@on(["table"])
def test_a_wrong_shape_is_refused(model):
    with pytest.raises(symfactor.InputError, match=r"pass x\[None\]"):
        model.module()(frames_of(model)[0])


@on(["table-images"])
def test_descent_on_a_picture_leads_to_another_state(model):
    module, frames = model.module(), frames_of(model)
    pictures, goals = frames.clone().requires_grad_(), module(frames.flip(0)).detach()
    optimiser = torch.optim.Adam([pictures], 3.0)
    for _ in range(100):
        optimiser.zero_grad()
        (module(pictures) - goals).square().sum().backward()
        optimiser.step()
    assert not np.allclose(model.encode(frames), goals, atol=0.01)
    assert np.isclose(model.encode(pictures.detach()), goals, atol=0.01).all(1).mean() > 0.9


@on(["learnt-corrections"])
def test_close_calls_are_settled_as_encode_settles_them(model):
    frames = model.record.sample.frames.astype(np.float32)
    rng = np.random.default_rng(0)
    blends = (frames[rng.integers(len(frames), size=500)] + 1.1 * frames[rng.integers(len(frames), size=500)]) / 2.1
    classifier = model.codec.stage(Learned).network
    features = torch.tensor(model.codec.stage(Projection).encode(blends))
    assert (classifier.read(features)[0] != classifier.scores(features)[0].argmax(2)).any()
    assert disagreement(model.module(), model.encode, blends) < 1e-4


def test_it_agrees_on_fresh_noise():
    world = worlds.sensor_world([cyclic("x", 3), cyclic("y", 4)])
    model = symfactor.fit(worlds.noisy(worlds.random_walk(world, 400), 0.05).transitions())
    fresh = worlds.noisy(world, 0.05, seed=1).transitions().observations[:]
    assert model.structure.verdict == "verified"
    assert 0 < disagreement(model.module(), model.encode, fresh) < 1e-4


UNITS = {
    "UTM": lambda cells: 0.1 * cells + 5_317_000,
    "latitude": lambda cells: 1e-5 * cells + 47.3769,
    "milliseconds": lambda cells: cells.astype(np.int64) + 1_700_000_000_000,
    "logged in float32": lambda cells: (cells + 5_317_000).astype(np.float32),
    "below float32's range": lambda cells: 1e-60 * cells,
}


def assert_agrees_in_each_precision(module, encode, frames):
    torch.testing.assert_close(module(torch.tensor(frames)), torch.tensor(encode(frames)).float(), atol=1e-3, rtol=0)
    for other in (frames.astype(np.float32), frames.astype(np.float64)):
        # Where float32 holds nothing at all, `encode` has no answer either.
        if other.any():
            found = module(torch.tensor(other)).detach()
            np.testing.assert_allclose(found, encode(other), atol=1e-3)


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("kind", ["look-up", "pieces"])
def test_it_agrees_in_any_units(kind, units):
    if kind == "pieces":
        data = tokens(range(8)).shown_as(UNITS[units]).log(400)
    else:
        walk = Walk(rows=400, walls=True)
        data = walk.log(UNITS[units](walk.points))
    model, frames = symfactor.fit(data), data.observations[:200]
    assert model.structure.explained and model.codec.stage(PieceCodec if kind == "pieces" else NearestState)
    assert_agrees_in_each_precision(model.module(), model.encode, frames)


def test_a_large_offset_survives_casts_a_state_dict_and_an_export():
    walk = Walk(rows=600, walls=True)
    model = symfactor.fit(walk.log(UNITS["UTM"](walk.points), BY_THEMSELVES["battery"](walk) * 1e4 + 1.7e15))
    assert model.codec.stage(Mask)
    module, frames = model.module(), torch.tensor(walk.frames[:100], requires_grad=True)
    for tensor in module.state_dict().values():
        tensor.zero_()
    module.load_state_dict(model.module().state_dict())
    latents = torch.tensor(model.encode(frames))
    torch.testing.assert_close(module.double()(frames), latents, atol=1e-3, rtol=0)
    assert_agrees_in_each_precision(module.float(), model.encode, walk.frames[:100])
    exported = torch.export.export(module, (frames.detach(),)).module()
    torch.testing.assert_close(exported(frames), latents.float(), atol=1e-3, rtol=0)
    for inputs in (frames, frames.float()):
        (gradient,) = torch.autograd.grad(module(inputs).sum(), inputs)
        assert gradient[:, :2].abs().min() > 0


@on(["learnt-corrections", "continuous-circle-line", "pose", "paper-vectors", "least-squares"])
def test_a_network_agrees_behind_a_large_offset(model):
    frames, projection = model.record.sample.frames[:64].astype(np.float64), model.codec.stage(Projection)
    latents, offset = model.encode(frames), 1e8 * float(frames.std())
    projection.mean[:] += offset
    module = encoder_of(model.codec, frames + offset, model.structure.latent_dim)
    assert disagreement(module, lambda _: latents, frames + offset) < 1e-4


def test_convolutions_agree_behind_a_large_offset():
    pictures = np.random.default_rng(0).random((8, 16, 16)) + 1e9
    codec = Learned(Conv([16, 16], 3, 1e9, 1e9 + 1).standardised(torch.tensor(pictures)))
    assert_agrees_in_each_precision(encoder_of(codec, pictures, 3), lambda some: apply(codec.encode, some), pictures)


@pytest.mark.parametrize("numbers", [np.r_[:20_000], np.r_[:200, 10**6 : 10**6 + 200]], ids=["even", "far apart"])
def test_many_states_on_a_line_are_told_apart(numbers):
    numbers = numbers.astype(np.float32)[:, None]
    projection = Projection([1], np.zeros(1), np.full(1, 5000.0), np.zeros((1, 0)))
    codec = NearestState(projection, projection.encode(numbers), numbers.astype(float) % 7, numbers[:0])
    assert disagreement(encoder_of(codec, numbers[:9], 1), lambda some: some % 7, numbers[-200:]) < 1e-8


def test_a_network_without_a_twin_serves_as_a_stage_or_as_a_projection():
    pictures = torch.rand(4, 12, 12, 3, generator=torch.Generator().manual_seed(0))
    profiles, mask = Learned(Profiles([12, 12, 3], 5)), Mask(np.array([True, False, False]), np.zeros(3))
    lookup = NearestState(profiles, profiles.encode(mask.encode(pictures.numpy())), np.eye(4), pictures.numpy())
    module = encoder_of(Chain([mask, lookup]), pictures.numpy(), 4).double()
    latents = module(pictures.requires_grad_())
    torch.testing.assert_close(latents, torch.eye(4).double(), atol=1e-4, rtol=0)
    latents.sum().backward()
    assert (pictures.grad.abs().sum((0, 1, 2)) > 0).tolist() == [False, True, True]
    assert not any("projection" in name for name, _ in module.named_parameters())
    frames = pictures.detach()
    exported = torch.export.export(module.float(), (frames,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    torch.testing.assert_close(exported.module()(frames[:3]), module(frames[:3]))
