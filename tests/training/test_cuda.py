import numpy as np
import pytest
import torch

from symfactor.data.frames import frame_graph
from symfactor.experiments.learners import told_for
from symfactor.methods import METHODS, find_method, fit_method
from symfactor.recipes.paper import preset, train_paper
from symfactor.training import FitContext, loop, resolve_device
from symfactor.worlds import make

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_auto_takes_the_gpu():
    assert resolve_device("auto") == "cuda"


@pytest.mark.parametrize("name", METHODS)
def test_a_captured_step_trains_as_an_eager_one(name, monkeypatch):
    world = make("flatland-cyclic")

    def latents():
        fitted = fit_method(name, world.transitions(), told=told_for(world), steps=20, device="cuda")
        assert all(value.device.type == "cpu" for value in fitted.method.state_dict().values())
        return fitted.encode(world.frames)

    captured = latents()
    monkeypatch.setattr(find_method(name), "capturable", False)
    np.testing.assert_allclose(captured, latents(), atol=0.02)


@pytest.mark.parametrize("name", METHODS)
def test_no_step_waits_for_the_host(name, monkeypatch):
    descend = loop._Step._descend

    def strictly(step):
        torch.cuda.set_sync_debug_mode("error")
        try:
            descend(step)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(loop._Step, "_descend", strictly)
    world = make("flatland-cyclic")
    fitted = fit_method(name, world.transitions(), told=told_for(world), steps=3, device="cuda")
    assert np.isfinite(list(fitted.losses.values())).all()


def test_checkpoints_from_a_gpu_load_on_the_cpu(tmp_path):
    graph, settings = frame_graph(make("flatland-cyclic").transitions()), preset("flc").override(step_scale=1e-3)
    on_gpu, on_cpu = (
        train_paper(graph, [[0, 1], [2, 3], [4, 5]], settings, FitContext(device=device, checkpoints=tmp_path))
        for device in ("cuda", "cpu")
    )
    np.testing.assert_array_equal(on_gpu.matrices, on_cpu.matrices)
