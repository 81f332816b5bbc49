from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper, ReseedWrapper, RGBImgObsWrapper
from report import mazes, toys

from symfactor import InputError, Transitions, collect, fit, report
from symfactor.kinds.lattice.chart import Kind
from symfactor.model import Model
from symfactor.report.figures.map import jumps_of, walls_of
from symfactor.report.figures.predictions import horizon_errors
from symfactor.report.lattice import Lattice
from symfactor.report.scene import Scene


def walls(model):
    """{(x, y, dx, dy): whether it is partial}, and the causes."""
    found = walls_of(Lattice(Scene(model)))
    keys = map(tuple, np.hstack([found.cells, found.shifts]).tolist())
    return dict(zip(keys, found.is_partial.tolist(), strict=True)), found.causes


def texts(figure):
    return {text.get_text() for text in figure.axes[0].texts}


def with_chart(model, **changes):
    dynamics = replace(model.dynamics, chart=replace(model.dynamics.chart, **changes))
    return Model(model.structure, model.codec, dynamics, model.record)


@pytest.mark.parametrize("make", [mazes.maze, mazes.steered])
def test_the_walls_are_those_of_the_drawing(make):
    drawing = ["..#", ".J.", "#.."]
    signs = {(x, y): sign for y, line in enumerate(drawing) for x, sign in enumerate(line)}
    expected = {
        (x, y, dx, dy): False
        for (x, y), sign in signs.items()
        for dx, dy in mazes.SQUARE
        if sign == "." and signs.get((x + dx, y + dy), "#") == "#"
    }
    model = make(drawing)
    assert walls(model) == (expected, [])
    jumps = jumps_of(Lattice(Scene(model)))
    assert len(jumps) == 4 and (jumps[:, 0] + jumps[:, 1] == 1).all() and (jumps[:, 2] == 0).all()


def test_a_door_is_dashed_and_the_caption_says_what_opens_it():
    model = mazes.maze()
    found, causes = walls(model)
    assert {wall for wall, is_partial in found.items() if is_partial} == {(1 - x, 1 - y, x, y) for x, y in mazes.SQUARE}
    assert causes == ["C3[turn]"]
    figure = report.plot_map(model)
    assert "depends on C3[turn]" in figure.get_label()
    assert {"wall", "wall in some states", "jump", "terminal", "never visited"} <= texts(figure)


def test_a_wall_that_blocks_one_way_says_so():
    model = mazes.maze(["..", ".."])
    chart, right = model.dynamics.chart, model.actions.index("right")
    kinds, moves, corner = chart.kinds.copy(), chart.moves.copy(), np.flatnonzero(~chart.coordinates[:, :2].any(1))
    kinds[right, corner], moves[right, corner] = Kind.BLOCKED, corner
    found, causes = walls(with_chart(model, kinds=kinds, moves=moves))
    assert found[0, 0, 1, 0] and causes == ["the direction of the move"]


def test_the_walled_coordinates_are_shown_even_beside_a_larger_dial():
    lattice = Lattice(Scene(mazes.maze(["...", ".#."], dial=12)))
    assert [found.group for found in lattice.shown] == ["Z", "Z"] and lattice.shape == (3, 2)


def test_up_is_up_whichever_way_the_coordinates_count():
    lattice = Lattice(Scene(model := mazes.maze(names=("north", "west", "south", "east"))))
    for name, shift in {"north": [0, -1], "east": [1, 0]}.items():
        assert (lattice.shifts[model.actions.index(name)] == shift).all()


def test_a_fitted_room_of_state_numbers_is_drawn_in_reading_order():
    states, actions = np.divmod(np.arange(4 * 30), 4)
    rows, columns = np.divmod(states, 6) + np.transpose(mazes.SQUARE)[:, actions]
    targets = np.where((states == 8) & (actions == 1), 8, 6 * rows.clip(0, 4) + columns.clip(0, 5))
    model = fit(Transitions(states, actions, targets))
    lattice, chart = Lattice(Scene(model)), model.dynamics.chart
    np.testing.assert_array_equal(lattice.cells @ [1, 6], model.decode(chart.latents).ravel().round())
    assert [wall for wall, is_partial in walls(model)[0].items() if is_partial] == [(2, 1, 1, 0)]
    assert "one-way wall" in texts(report.plot_map(model))
    assert ">8</text>" in report.render_report(model)


def test_six_headings_make_hexagons():
    hexagons, squares = (Lattice(Scene(mazes.steered(ways=ways))) for ways in (mazes.HEXAGON, mazes.SQUARE))
    assert len(hexagons.corners) == 6 and np.angle(hexagons.basis, deg=True) == pytest.approx([0, 60])
    assert len(squares.corners) == 4 and np.angle(squares.basis, deg=True) == pytest.approx([0, 90])


def test_the_other_figures_keep_to_the_world():
    model = mazes.maze(["#....", "..#.."])
    assert len(report.plot_orbits(model, 1).axes[0].images) == 5
    assert "without end" in report.plot_cayley_graph(model, 1).get_label()
    assert horizon_errors(Scene(model), model.record.sample.walks, np.array([1, 20]))[0].max() < 1e-9
    scene = Scene(model)
    placed = scene.placed([2, 3], scene.orbit(1).points)
    np.testing.assert_array_equal(placed, scene.chart.latents[scene.chart.locate(placed)])
    assert {"x: Z in z[1]", "heading: C4 in z[2–5]"} <= texts(report.plot_orbits(mazes.steered(), 0))


def test_a_label_cannot_turn_the_caption_round():
    caption = report.plot_map(mazes.maze(names=("\u202eright", "down" * 500, "left", "up"))).get_label()
    assert caption.isprintable() and "\\u202eright" in caption and len(caption) < 1000


def test_a_plain_group_has_no_map():
    with pytest.raises(InputError, match="no map"):
        report.plot_map(toys.finite([toys.cyclic(3, {"a": 1})]))


@pytest.mark.parametrize("view", [FullyObsWrapper, RGBImgObsWrapper])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_minigrid_room_has_the_environments_own_coordinates_and_is_drawn_by_them(view, is_named):
    env = ImgObsWrapper(view(gymnasium.make("MiniGrid-Empty-6x6-v0")))
    log = collect(env, 1500, actions=[0, 1, 2])
    log.action_names = log.action_names if is_named else []
    model, frame = fit(log), env.reset(seed=0)[0]
    for action in [2, 2, 1, 2, 1, 2, 1]:
        frame = env.step(action)[0]
        pose = [*np.subtract(env.unwrapped.agent_pos, 1), env.unwrapped.agent_dir]
        assert model.coordinates(frame[None]).tolist() == [pose]
    np.testing.assert_array_equal(Lattice(Scene(model)).cells, model.dynamics.chart.coordinates[:, :2])


def test_columns_named_x_and_y_are_the_axes_and_a_right_turn_turns_right():
    ways, names = np.array(mazes.SQUARE), ["left", "right", "forward"]
    y, x, heading, action = np.indices((3, 4, 4, 3)).reshape(4, -1)
    # Here y grows upwards, so the headings go round anticlockwise.
    ahead = (np.c_[x, y] + ways[heading] * (action == 2)[:, None]).clip(0, [3, 2])
    after = np.c_[ahead[:, ::-1], (heading + np.array([1, -1, 0])[action]) % 4]
    log = Transitions(np.c_[y, x, heading], np.array(names)[action], after)
    log.column_names = ["y", "x", "facing"]
    model = fit(log)
    assert [(part.name, part.states) for part in model.structure.factors[0].parts[:2]] == [("x", 4), ("y", 3)]
    frames = model.decode(model.dynamics.chart.latents).round()
    np.testing.assert_array_equal(Lattice(Scene(model)).cells, np.c_[frames[:, 1], 2 - frames[:, 0]])


def test_a_door_that_was_passed_once_is_no_jump_and_the_layer_is_not_called_static():
    env = ImgObsWrapper(FullyObsWrapper(ReseedWrapper(gymnasium.make("MiniGrid-DoorKey-5x5-v0"), seeds=[3])))
    with pytest.warns(UserWarning, match="seed"):
        model = fit(collect(env, 10_000))
    assert model.structure.explained and model.structure.static_dims and not model.structure.exceptions.jumps
    assert "which layer" in (table := model._repr_html_()) and "static" not in table
    assert "a move is not logged" in texts(report.plot_map(model))
