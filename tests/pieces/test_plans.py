"""From a cube's log on disk to plans that solve real cubes."""

import warnings

import magiccube
import numpy as np
import pytest
from pieces.puzzles import CUBE_3, cube, noisy, stickers, unfolded

import symfactor

SMALL, LARGE = cube(2, "RUF"), cube(3)


def fitted_by_the_command(puzzle, rows, folder, command):
    before, actions, after = puzzle.arrays(rows)
    np.savez(folder / "log.npz", observations=before, actions=actions, next_observations=after)
    assert command("fit", folder / "log.npz", "--out", folder / "run").status == 0
    return symfactor.load(folder / "run")


def solve_real_cubes(model, puzzle, size, count):
    """The lengths of the plans, each carried out on a cube that `magiccube` scrambled."""
    lengths = []
    for seed in range(count):
        real = magiccube.Cube(size)
        real.rotate(" ".join(puzzle.moves(100 + seed, [seed, 7])))
        plan = puzzle.plan(model, stickers(real), puzzle.solved)
        real.rotate(" ".join(plan))
        assert real.is_done()
        lengths.append(len(plan))
    return lengths


@pytest.fixture(scope="module")
def large():
    return symfactor.fit(LARGE.log(400))


def test_the_command_fits_a_small_cube_and_its_plans_are_shortest(tmp_path, command):
    model = fitted_by_the_command(SMALL, 300, tmp_path, command)
    with warnings.catch_warnings(action="error"):
        assert max(solve_real_cubes(model, SMALL, 2, 20)) <= 14
    shell, seen = {tuple(SMALL.solved)}, set()
    for distance in range(1, 6):
        seen |= shell
        shell = {tuple(SMALL.step(np.array(state), label)) for state in shell for label in SMALL.labels} - seen
        assert len(SMALL.plan(model, min(shell), SMALL.solved)) == distance


@pytest.mark.slow
@pytest.mark.parametrize("puzzle", [LARGE, LARGE.shown_as(unfolded, noisy(0.05))], ids=["stickers", "pictures"])
def test_the_command_fits_a_cube_and_its_plans_solve_twenty_of_twenty(puzzle, tmp_path, command):
    model = fitted_by_the_command(puzzle, 2000, tmp_path, command)
    assert model.structure.factors[0].order == CUBE_3
    with pytest.warns(symfactor.PlanWarning):
        assert max(solve_real_cubes(model, puzzle, 3, 20)) <= 40


def test_a_long_plan_is_valid_and_says_that_it_may_not_be_shortest():
    puzzle = cube(3, "RUF")
    model = symfactor.fit(puzzle.log(300))
    with pytest.warns(symfactor.PlanWarning, match="may not be the shortest"):
        assert solve_real_cubes(model, puzzle, 3, 1)[0] <= 45
    assert any("may not be the shortest" in note for note in model.structure.notes)


def test_a_near_goal_gets_the_shortest_plan_even_in_a_giant_group(large):
    with warnings.catch_warnings(action="error"):
        assert LARGE.plan(large, LARGE.after(LARGE.solved, ["R", "U", "F'", "D"]), LARGE.solved) == [
            "D'",
            "F",
            "U'",
            "R'",
        ]


@pytest.mark.parametrize(
    "cycles",
    [[(8, 27, 20)], [(7, 19)], [(7, 5), (19, 28)], [(4, 22)], [(8, 27)]],
    ids=["twisted corner", "flipped edge", "two edges swapped", "centres swapped", "mirrored corner"],
)
def test_a_goal_outside_the_group_is_refused(large, cycles):
    goal = LARGE.solved.copy()
    for cycle in cycles:
        goal[list(cycle)] = np.roll(goal[list(cycle)], 1)
    with pytest.raises(symfactor.UnreachableGoalError):
        LARGE.plan(large, LARGE.scrambled(0), goal)


def test_a_twist_of_the_corner_that_never_moves_is_seen_through_noise(tmp_path):
    puzzle = SMALL.shown_as(unfolded, noisy(0.05))
    symfactor.fit(puzzle.log(300)).save(tmp_path)
    model, start, goal = symfactor.load(tmp_path), SMALL.scrambled(3), SMALL.solved.copy()
    assert (SMALL.after(start, puzzle.plan(model, start, goal)) == goal).all()
    fixed = np.flatnonzero(np.ptp(SMALL.arrays(200)[0], axis=0) == 0)
    goal[fixed] = np.roll(goal[fixed], 1)
    with pytest.raises(symfactor.UnreachableGoalError):
        puzzle.plan(model, start, goal)
