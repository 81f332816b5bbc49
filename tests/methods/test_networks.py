import json

import numpy as np
import pytest
import torch
from torch import nn

from symfactor.data.frames import frame_graph
from symfactor.data.images import is_image
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError, RunError
from symfactor.methods import fit_method, prepare
from symfactor.training.networks.conv import Conv, value_range
from symfactor.training.networks.custom import attach, wrap
from symfactor.training.networks.network import Stack, build, infer

IMAGES = np.random.default_rng(0).integers(256, size=(4, 20, 33, 3), dtype=np.uint8)


def graph_of(frames):
    return frame_graph(Transitions(frames, np.zeros(len(frames), int), np.roll(frames, 1, 0)))


def rebuilt(codec):
    return build(json.loads(json.dumps(codec.config())))


def own_networks(width=2):
    return nn.Sequential(nn.Flatten(), nn.Linear(1980, width)), nn.Linear(width, 1980)


@pytest.mark.parametrize("shape", [(64, 64, 3), (3, 64, 192), (28, 28), (1, 9, 9), (4, 84, 84, 3)])
def test_images(shape):
    assert is_image(shape)
    codec = Conv(shape, 5)
    assert codec.decode(codec.encode(torch.zeros(2, *shape))).shape == (2, *shape)


@pytest.mark.parametrize("shape", [(4096,), (1, 131, 2), (100, 3), (64, 64, 64)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(InputError, match="need images"):
        Conv(shape, 5)


@pytest.mark.parametrize(
    "convert",
    [lambda x: x.transpose(0, 3, 1, 2), lambda x: (x / 255).astype(np.float32), lambda x: x / 100 + 1e9],
    ids=["channels first", "unit floats", "large offset"],
)
def test_layout_and_units_change_nothing(convert):
    other = convert(IMAGES)
    plain = Conv(IMAGES.shape[1:], 5, *value_range(graph_of(IMAGES)))
    converted = rebuilt(Conv(other.shape[1:], 5, *value_range(graph_of(other))))
    converted.load_state_dict(plain.state_dict())
    latents = infer(plain.encode, IMAGES)
    np.testing.assert_allclose(infer(converted.encode, other), latents, atol=1e-5)
    expected = convert(infer(plain.decode, latents).astype(np.float64))
    np.testing.assert_allclose(infer(converted.decode, latents), expected, atol=1e-5 * np.ptp(other), rtol=0)


def test_own_networks_see_unit_floats_and_stay_untouched():
    encoder, decoder = own_networks()
    before, codec = encoder[1].weight.clone(), wrap(encoder, decoder, IMAGES)
    latents = encoder(torch.tensor(IMAGES) / 255)
    torch.testing.assert_close(codec.encode(torch.tensor(IMAGES)), latents)
    torch.testing.assert_close(codec.decode(latents), 255 * decoder(latents).view(IMAGES.shape))
    with torch.no_grad():
        codec.encoder[1].weight.zero_()
    assert codec.outputs == 2 and torch.equal(encoder[1].weight, before) and encoder.training


def test_own_networks_come_back_only_with_their_code():
    codec = Stack([wrap(*own_networks(), IMAGES)])
    again = rebuilt(codec)
    with pytest.raises(RunError, match="not their code"):
        attach(again, None, None)
    with pytest.raises(RunError, match="gave 2 latent dimensions"):
        attach(again, *own_networks(3))
    attach(again, *own_networks())
    again.load_state_dict(codec.state_dict())
    np.testing.assert_array_equal(infer(again.encode, IMAGES), infer(codec.encode, IMAGES))


@pytest.mark.parametrize(
    ("encoder", "decoder", "message"),
    [
        (nn.Flatten(), None, "both be instances"),
        (nn.Linear(7, 2), nn.Identity(), r"encoder failed on .* \(3, 20, 33, 3\)"),
        (nn.Identity(), nn.Identity(), r"latents \(N, d\)"),
        (nn.Flatten(), nn.Linear(1980, 5), r"gave \(3, 5\)"),
        (nn.Sequential(nn.Flatten(), nn.GRU(1980, 2)), nn.Identity(), "not a tuple"),
    ],
)
def test_faulty_networks_get_a_clear_error(encoder, decoder, message):
    with pytest.raises(InputError, match=message):
        wrap(encoder, decoder, IMAGES)


def test_frames_read_from_the_log_train_as_frames_held(monkeypatch):
    frames = np.random.default_rng(0).integers(256, size=(200, 8, 8), dtype=np.uint8)
    held = prepare(graph_of(frames), "conv")
    monkeypatch.setattr("symfactor.training.inputs.RESIDENT_BYTES", 0)
    read = prepare(graph_of(frames), "conv")
    assert read.frames is None and held.frames.dtype == np.uint8
    first, second = (fit_method("a-vae", each, steps=3) for each in (held, read))
    np.testing.assert_array_equal(first.matrices, second.matrices)
