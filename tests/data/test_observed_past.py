"""What RL logs hold beside the state: stacked frames, the last action, an action mask and the actions' names."""

import numpy as np
import pytest
from data.logs import run
from data.tools import STEPS, Walk, npz

import symfactor
from symfactor.core.newest_frame import newest_frame

WALK = Walk(1, 1200)
CELLS, ACTIONS = WALK.cells[0], WALK.actions[0]


def stacked(frames, lags=(3, 2, 1, 0)):
    return [frames[np.maximum(np.arange(len(frames)) - lag, 0)] for lag in lags]


def groups(model):
    return sorted(factor.group for factor in model.structure.factors) if model.structure.explained else None


LAST = np.eye(5)[np.append(4, ACTIONS), :4]
PICTURES = np.eye(20, dtype=np.uint8)[CELLS @ (4, 1)].reshape(-1, 5, 4, 1).repeat(2, 1).repeat(2, 2) * np.uint8(
    [9, 5, 1]
)
FORMS = {
    "first axis": np.stack(stacked(CELLS), 1),
    "one vector, newest first": np.hstack(stacked(WALK.seen[0], (0, 1, 2))),
    "channels": np.concatenate(stacked(PICTURES), 3),
    "last action": np.c_[CELLS, LAST],
    "a stack and the last action": np.hstack([*stacked(CELLS), LAST]),
    "a stack of both": np.stack(stacked(np.c_[CELLS, np.append(0, ACTIONS)]), 1),
}


@pytest.mark.parametrize("seen", FORMS.values(), ids=FORMS)
def test_the_newest_frame_gives_the_factors(tmp_path, seen):
    symfactor.fit(symfactor.Transitions(seen[:-1], ACTIONS, seen[1:]), time_limit=20).save(tmp_path / "run")
    model = symfactor.load(tmp_path / "run")
    assert groups(model) == ["C4", "C5"]
    assert len(np.unique(np.c_[model.coordinates(seen), CELLS], axis=0)) == 20
    predicted = model.predict(seen[:9], ACTIONS[:9])
    np.testing.assert_allclose(model.encode(predicted), model.encode(seen[1:10]), atol=1e-4)
    assert ((CELLS[9] + STEPS[model.plan(seen[9], seen[700])].sum(0) - CELLS[700]) % (5, 4) == 0).all()


def test_a_run_on_stacks_has_its_report_scores_and_module(tmp_path, capsys):
    import torch

    seen = FORMS["first axis"]
    path = npz(tmp_path / "log", obs=seen[:-1], actions=ACTIONS, next_obs=seen[1:], action_names=list("EWNS"))
    assert run(capsys, "fit", path, "--out", tmp_path / "run")[0] == run(capsys, "evaluate", tmp_path / "run")[0] == 0
    model = symfactor.load(tmp_path / "run")
    latents = model.module()(torch.tensor(seen[:9])).detach().numpy()
    np.testing.assert_allclose(latents, model.encode(seen[:9]), atol=1e-3)
    assert model.actions == [0, 1, 2, 3] and "action 3" not in (tmp_path / "run/report.html").read_text()


def test_a_stack_that_shows_a_speed_is_kept():
    places = np.cumsum(np.cumsum(np.append(0, ACTIONS % 2 * 2 - 1)) % 5) % 5
    seen = np.stack(stacked(places, (1, 0)), 1)
    assert newest_frame(symfactor.Transitions(seen[:-1], ACTIONS % 2, seen[1:])) is None


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("is_early", [False, True])
def test_an_action_mask_gives_allowed_and_the_walls(tmp_path, wraps, is_early):
    def legal(cell):
        targets = (cell + STEPS) % (5, 4) if wraps else cell + STEPS
        return ((targets >= 0) & (targets < (5, 4))).all(1) & (targets != (2, 2)).any(1)

    random, cells, actions = np.random.default_rng(0), [np.zeros(2, int)], []
    for _ in range(300):
        actions.append(random.choice(np.flatnonzero(legal(cells[-1]))))
        cells.append((cells[-1] + STEPS[actions[-1]]) % (5, 4))
    cells, masks = np.array(cells), np.array([legal(cell) for cell in cells])
    arrays = {"obs": cells[:-1], "actions": actions, "next_obs": cells[1:]}
    path = npz(tmp_path / "log", **arrays, action_mask=masks[1:] if is_early else masks[:-1])
    symfactor.fit(symfactor.read(path), time_limit=20).save(tmp_path / "run")
    model = symfactor.load(tmp_path / "run")
    np.testing.assert_array_equal(model.allowed(cells[:-1]), masks[:-1])
    rows, forbidden = np.nonzero(~masks[:-1])
    np.testing.assert_allclose(model.predict(cells[rows], forbidden), cells[rows], atol=1e-4)


def test_a_mask_that_the_log_contradicts_is_not_used(tmp_path):
    data = symfactor.read(npz(tmp_path / "log", obs=CELLS, actions=ACTIONS, action_mask=np.eye(4)[ACTIONS] == 0))
    assert data.allowed is None and any("action_mask was not used" in note for note in data.notes)


def test_an_environments_names_of_actions_reach_its_file(tmp_path, capsys):
    run(capsys, "collect", "MiniGrid-Empty-5x5-v0", "--steps", 50, "--actions", "0,2", "--out", tmp_path / "log.npz")
    data = symfactor.read(tmp_path / "log.npz")
    assert (data.labels, data.action_names) == ([0, 2], ["left", "forward"])
    assert "2 forward" in run(capsys, "inspect", tmp_path / "log.npz")[1]
