import numpy as np
import pytest
import torch

from symfactor.experiments.learners import told_for
from symfactor.methods import METHODS, find_method, fit_method
from symfactor.recipes.paper import fit_gmavae
from symfactor.recipes.paper_settings import preset
from symfactor.training import FitContext, resolve_device
from symfactor.worlds import make

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_auto_takes_the_gpu():
    assert resolve_device("auto") == "cuda"


@pytest.mark.parametrize("name", METHODS)
def test_a_method_trains_on_the_gpu_and_comes_back_to_the_cpu(name):
    world = make("flatland-cyclic")
    fitted = fit_method(name, world.transitions(), told=told_for(world), steps=20, device="cuda")
    assert all(value.device.type == "cpu" for value in fitted.method.state_dict().values())
    assert np.isfinite(list(fitted.losses.values())).all() and np.isfinite(fitted.encode(world.frames)).all()


def test_a_users_method_is_called_at_every_step_and_may_read_values():
    seen = []

    class Reading(find_method("ae")):
        capturable = True

        def losses(self, batch, progress):
            seen.append(float(progress))
            return super().losses(batch, progress)

    fit_method(Reading, make("flatland-cyclic").transitions(), steps=11, device="cuda")
    np.testing.assert_allclose(seen, np.linspace(0, 1, 11), atol=1e-6)


def test_checkpoints_from_a_gpu_load_on_the_cpu(tmp_path):
    data, settings = make("flatland-cyclic").transitions(), preset("flc").override(step_scale=1e-3)
    on_gpu, on_cpu = (
        fit_gmavae(
            data, np.reshape(data.labels, (3, 2)).tolist(), settings, FitContext(device=device, checkpoints=tmp_path)
        )
        for device in ("cuda", "cpu")
    )
    np.testing.assert_array_equal(on_gpu.matrices, on_cpu.matrices)
