import copy

import pytest
import torch
from torch import nn

from symfactor.errors import InputError, RunError
from symfactor.training import DivergedError, FitContext, Schedule, loop, resolve_device, train
from symfactor.training.device import seeded


class Regression(nn.Module):
    def __init__(self, inputs=3):
        super().__init__()
        self.first, self.norm, self.second = nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.Linear(8, 1)
        self.unused = nn.Parameter(torch.ones(2))
        self.progresses = []

    def losses(self, batch, progress):
        self.progresses.append(float(progress))
        guess = self.second(self.norm(self.first(batch).tanh()))
        return {"fit": (guess[:, 0] - batch.sum(1)).square().mean(), "size": 1e-3 * guess.square().mean()}


class Killed(Exception):
    pass


def fresh(inputs=3):
    with seeded(FitContext(), "weights"):
        return Regression(inputs)


def draw():
    return torch.randn(32, 3)


def same(first, second):
    return all(torch.equal(value, second.state_dict()[name]) for name, value in first.state_dict().items())


def test_it_learns_and_reports():
    module, seen = fresh(), []
    result = train(module, draw, Schedule(205, 3e-2), FitContext(progress=lambda *call: seen.append(call)), "fit")
    assert (result.steps, list(result.losses)) == (205, ["fit", "size"])
    assert result.losses["fit"] < 0.3
    assert (seen[0], seen[-1]) == (("fit", 0, 205), ("fit", 205, 205))
    assert (module.progresses[0], module.progresses[102], module.progresses[-1]) == (0, 0.5, 1)
    assert not module.training


def test_steps_equal_those_of_torch_adam_with_its_own_groups():
    module, batch = fresh(), draw()
    twin = copy.deepcopy(module)
    schedule = Schedule(20, 1e-2, one_cycle=False, rates={"second": 1e-1}, betas={"second": (0.5, 0.9)})
    train(module, lambda: batch, schedule, FitContext(), "fit")
    slow, quick = [*twin.first.parameters(), *twin.norm.parameters()], twin.second.parameters()
    optimiser = torch.optim.Adam([{"params": slow}, {"params": quick, "lr": 1e-1, "betas": (0.5, 0.9)}], 1e-2)
    for _ in range(20):
        optimiser.zero_grad()
        sum(twin.losses(batch, 0).values()).backward()
        optimiser.step()
    torch.testing.assert_close(module.state_dict(), twin.state_dict(), atol=1e-4, rtol=1e-3)


def test_one_cycle_rises_to_the_peak_and_falls_to_nothing():
    factors = [Schedule(100).factor(step) for step in range(100)]
    assert factors[0] == pytest.approx(1 / 25) and factors[15] == 1 and factors[-1] < 1e-3
    assert factors[:16] == sorted(factors[:16]) and factors[15:] == sorted(factors[15:], reverse=True)


def test_a_rate_for_no_parameter_is_refused():
    with pytest.raises(InputError, match="'firs'"):
        train(fresh(), draw, Schedule(1, rates={"firs": 1.0}), FitContext(), "fit")


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_seed_alone_decides_and_the_callers_state_is_kept(mode):
    modules, before = [fresh() for _ in range(3)], torch.get_rng_state()
    train(modules[0], draw, Schedule(5), FitContext(1), "fit")
    with mode():
        train(modules[1], draw, Schedule(5), FitContext(1), "fit")
        assert not torch.is_grad_enabled()
    train(modules[2], draw, Schedule(5), FitContext(2), "fit")
    assert same(modules[0], modules[1]) and not same(modules[0], modules[2])
    assert torch.equal(before, torch.get_rng_state())


def test_one_nan_between_looks_raises_and_is_never_saved(tmp_path):
    batches = iter([draw(), draw() * torch.nan, *[draw()] * 50])
    with pytest.raises(DivergedError, match="fit"):
        train(fresh(), lambda: next(batches), Schedule(50), FitContext(checkpoints=tmp_path), "fit")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("killed_at", "steps_left"), [(("a/1", 20), 70), (("a/1", 45), 45), (("b", 30), 15)])
def test_a_killed_fit_ends_as_an_unbroken_one(tmp_path, monkeypatch, killed_at, steps_left):
    def fit(context):
        module = fresh()
        return module, [train(module, draw, Schedule(45), context, stage) for stage in ("a/1", "b")]

    def kill(stage, done, total):
        if (stage, done) == killed_at:
            raise Killed

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(Killed):
        fit(FitContext(progress=kill, checkpoints=tmp_path))
    (resumed, results), (unbroken, expected) = fit(FitContext(checkpoints=tmp_path)), fit(FitContext())
    assert same(resumed, unbroken) and results == expected
    assert len(resumed.progresses) == steps_left
    assert [path.suffix for path in tmp_path.iterdir()] == [".safetensors"] * 2


def test_a_foreign_or_cut_checkpoint_is_refused(tmp_path):
    context = FitContext(checkpoints=tmp_path)
    train(fresh(), draw, Schedule(2), context, "fit")
    with pytest.raises(RunError, match="another fit"):
        train(fresh(4), draw, Schedule(2), context, "fit")
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(RunError, match="damaged"):
        train(fresh(), draw, Schedule(2), context, "fit")


def test_devices_without_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto") == resolve_device("cpu") == "cpu"
    with pytest.raises(InputError, match="cuda is not available"):
        resolve_device("cuda")
    with pytest.raises(InputError, match="auto, cpu or cuda"):
        resolve_device("tpu")
