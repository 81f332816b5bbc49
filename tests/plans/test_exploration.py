"""`explore` tries every move and stops, and `untried` lists what a log lacks."""

import gymnasium
import numpy as np
import pytest

import symfactor
from benchmarks.exploration import Maze, knows_maze, knows_taxi
from symfactor.data.write import write_npz
from symfactor.report import render_report


def moves_of(log):
    return {(*frame, action) for frame, action in zip(log.observations[:].tolist(), log.actions.tolist(), strict=True)}


@pytest.mark.parametrize("settings", [{}, {"doors": 0}, {"doors": 2}, {"episode": 80}], ids=str)
def test_every_move_of_a_maze_is_tried_within_twice_their_number(settings):
    log = symfactor.explore(Maze(**settings), 100_000)
    assert len(moves_of(log)) == 900
    assert len(log) <= 1800
    assert "Nothing was left" in log.notes[-1]
    model = symfactor.fit(log)
    assert knows_maze(model, Maze(**settings))
    assert model.untried() == []


def test_the_steps_are_a_limit_and_the_seed_decides():
    one, same, other = (symfactor.explore(Maze(), 100, seed) for seed in (0, 0, 1))
    assert len(one) == 100
    assert one.actions.tolist() == same.actions.tolist() != other.actions.tolist()


def test_slips_are_sampled_until_the_map_is_sure():
    log = symfactor.explore(Maze(6, slips=0.1), 50_000)
    assert len(log) < 10_000
    assert knows_maze(symfactor.fit(log), Maze(6))


def test_a_mask_is_obeyed_and_saved_and_episodes_end(tmp_path):
    log = symfactor.read(write_npz(symfactor.explore("Taxi-v4", 50_000), tmp_path / "taxi.npz"))
    assert len(log) < 3000
    assert log.allowed[np.arange(len(log)), log.action_index].all()
    assert knows_taxi(symfactor.fit(log), gymnasium.make("Taxi-v4"))


def test_continuous_actions_are_refused():
    with pytest.raises(symfactor.InputError, match="use `collect`"):
        symfactor.explore("Pendulum-v1", 100)


def on_a_torus(rows):
    actions = np.random.default_rng(0).integers(4, size=rows)
    places = np.cumsum([(0, 0), *Maze.STEPS[actions]], 0) % (5, 4)
    return symfactor.Transitions(places[:-1], actions, places[1:])


@pytest.mark.parametrize(
    "log", [lambda: on_a_torus(12), lambda: on_a_torus(150), lambda: symfactor.collect(Maze(6, doors=1), 500)]
)
def test_untried_moves_are_not_in_the_log_and_survive_saving(log, tmp_path):
    symfactor.fit(log := log()).save(tmp_path / "run")
    model = symfactor.load(tmp_path / "run")
    pairs = [(*frame.round().tolist(), action) for frame, action in model.untried(5)]
    assert len(set(pairs)) == 5
    assert moves_of(log).isdisjoint(pairs)
    assert "What the log lacks" in render_report(model)
    assert model.structure.explained or any("To learn most, try" in note for note in model.structure.notes)
