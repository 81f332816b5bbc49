import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from report import toys

from symfactor import InputError, report
from symfactor.kinds.continuous.dynamics import LieDynamics
from symfactor.report.figures.predictions import horizon_errors
from symfactor.report.orbits import exact_orbit
from symfactor.report.scene import Scene
from symfactor.structure import Factor, Structure

S3 = {"swap": (1, 0, 2), "cycle": (1, 2, 0)}


@pytest.fixture(scope="module")
def model():
    return toys.finite([toys.cyclic(5, {"left": -1, "right": 1}), toys.symmetric(3, S3)], (8, 8))


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def nodes(figure):
    return next(len(line.get_xdata()) for line in figure.axes[0].lines if line.get_marker() == "o")


def test_the_cayley_graph_has_a_node_an_element_and_the_orbit_a_picture_a_state(model):
    assert [nodes(report.plot_cayley_graph(model, factor)) for factor in (0, 1)] == [5, 6]
    assert [len(report.plot_orbits(model, factor).axes[0].images) for factor in (0, 1)] == [5, 3]
    assert len(report.plot_orbits(model).axes[0].images) == 8


def test_a_large_group_is_drawn_by_its_states_or_near_its_identity_and_says_so():
    moves = {"swap": (1, 0, 2, 3, 4, 5), "cycle": (1, 2, 3, 4, 5, 0)}
    by_states = report.plot_cayley_graph(toys.finite([toys.symmetric(6, moves)]), 0)
    assert nodes(by_states) == 6
    assert "Schreier" in by_states.get_label()
    near_identity = report.plot_cayley_graph(toys.finite([toys.symmetric(6, moves, regular=True)]), 0)
    assert f"Abridged to {nodes(near_identity)} of 720 elements" in near_identity.get_label()


def test_approximate_matrices_still_close_an_orbit_and_say_so():
    model = toys.blurred(toys.finite([toys.cyclic(7, {"a": 1, "b": -1})]), 0.01)
    assert nodes(report.plot_cayley_graph(model, 0)) == 7
    assert "approximate" in report.plot_orbits(model, 0).get_label()


def test_a_short_drive_is_not_rounded_away_beside_a_turn():
    generators = np.zeros((2, 4, 4))
    generators[0, [0, 1], [2, 3]], generators[1, [3, 2], [2, 3]] = 1, [1, -1]
    pose = Factor([0, 1], [0, 1, 2, 3], "SE(2)", periods=[None, 2 * np.pi], group_dimension=3)
    steps = np.random.default_rng(0).uniform(-0.02, 0.02, (5, 4, 2))
    robot = toys.around(
        Structure("verified", [], 4, [pose]),
        LieDynamics([0, 1], generators, step_range=np.array([[-1, -1], [1, 1]])),
        np.eye(4)[2],
        steps,
        (6,),
    )
    assert len(Scene(robot).orbit(0).points) > 100


def test_an_orbits_table_agrees_with_its_matrices():
    matrices = np.stack([toys.turn(1 / 3000), toys.turn(10 / 3000)])
    orbit = exact_orbit(matrices, np.array([1.0, 0]), 4000)
    assert len(orbit.points) == 3000
    np.testing.assert_allclose(orbit.points[orbit.table], orbit.points @ matrices.swapaxes(1, 2), atol=1e-9)
    assert not exact_orbit(matrices, np.array([1.0, 0]), 100).closed


def test_the_dendrogram_puts_a_factors_actions_side_by_side():
    model = toys.finite([toys.cyclic(5, {"a": 1, "c": 2}), toys.cyclic(3, {"b": 1, "d": 2})])
    names = texts(report.plot_distances(model))[:8:2]
    assert {frozenset(names[:2]), frozenset(names[2:])} == {frozenset("ac"), frozenset("bd")}


def test_rounding_error_in_the_brackets_is_not_drawn_as_structure():
    exact, noisy = (
        toys.changed(toys.continuous(), evidence={"distances": size * np.eye(5)[::-1]}) for size in (0, 1e-4)
    )
    shades = [report.plot_distances(model).axes[0].images[0].get_array() for model in (exact, noisy)]
    np.testing.assert_array_equal(*shades)


def test_scattered_dimensions_are_drawn_as_one_block(model):
    shuffle = np.array([2, 0, 3, 1, 4])
    factors = [replace(factor, dims=np.argsort(shuffle)[factor.dims].tolist()) for factor in model.structure.factors]
    matrices = model.dynamics.matrices[:, shuffle][:, :, shuffle]
    scattered = report.plot_matrices(toys.changed(model, matrices=matrices, structure={"factors": factors}))
    for one, other in zip(scattered.axes[0].images, report.plot_matrices(model).axes[0].images, strict=True):
        np.testing.assert_array_equal(one.get_array(), other.get_array())
    assert "sorted by factor" in scattered.get_label()


def test_the_error_against_the_horizon_is_that_of_predict(model):
    model = toys.blurred(model, 0.05)
    sample = model.record.sample
    errors = horizon_errors(Scene(model), sample.walks, np.array([1, 20]))
    for column, steps in enumerate((1, 20)):
        actions = np.array(model.actions)[sample.actions[sample.walks[:, :steps]]]
        predicted = model.predict(sample.frames[sample.sources[sample.walks[:, 0]]], actions)
        error = np.square(predicted - sample.frames[sample.targets[sample.walks[:, steps - 1]]]).mean()
        assert errors[0, column] == pytest.approx(error / sample.frames.var(0).mean())
    assert errors[1].max() < 1e-9 < errors[0].min()


def test_a_walks_padding_is_not_scored(model):
    walks = model.record.sample.walks.copy()
    walks[1:, 3:] = -1
    assert horizon_errors(Scene(model), walks, np.array([1, 4, 20]))[0].max() < 1e-9


def test_contradictions_show_their_rows(model):
    assert report.plot_contradictions(model) == []
    (figure,) = report.plot_contradictions(toys.failed(model))
    assert {"row 100", "row 101"} <= set(texts(figure))
    assert len(figure.axes[0].images) == 4


@pytest.mark.filterwarnings("ignore:Glyph")
def test_labels_are_not_read_as_mathematics():
    model = toys.failed(toys.finite([toys.cyclic(9, {label: k + 1 for k, label in enumerate(toys.AWKWARD)})]))
    for figure in (report.plot_distances(model), report.plot_matrices(model), report.plot_predictions(model)):
        figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert {"$x_1$", "$\\bad{$"} <= set(texts(report.plot_matrices(model)))


def test_asking_for_what_a_model_lacks_is_a_clear_error(model):
    for plot, message in [
        (lambda: report.plot_orbits(model, 2), "no factor 2"),
        (lambda: report.plot_flows(model, 0), "plot_cayley_graph"),
        (lambda: report.plot_cayley_graph(toys.continuous(), 0), "plot_flows"),
        (lambda: report.plot_orbits(toys.failed(model)), "no factors"),
        (lambda: report.plot_distances(toys.changed(model, evidence={"distances": None})), "no distances"),
    ]:
        with pytest.raises(InputError, match=message):
            plot()


def test_a_report_leaves_the_process_as_it_was(model, tmp_path):
    model.save(tmp_path / "run")
    script = """
import sys, matplotlib, numpy, symfactor
model = symfactor.load(sys.argv[1])
matplotlib.rcParams.update({"text.usetex": True, "savefig.bbox": "tight", "svg.image_inline": False})
before, random = dict(dict.items(matplotlib.rcParams)), numpy.random.get_state()[1].copy()
page = symfactor.report.render_report(model)
assert "bug in symfactor" not in page
assert dict(dict.items(matplotlib.rcParams)) == before and (numpy.random.get_state()[1] == random).all()
assert "matplotlib.pyplot" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script, "run"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_the_orbit_of_rotations_lies_on_its_sphere():
    axes = report.plot_orbits(toys.continuous(), 0).axes[0]
    rim = max((patch.get_path().vertices for patch in axes.patches), key=len)[:-1] @ [1, 1j]
    middle = complex(rim.real.min() + rim.real.max(), rim.imag.min() + rim.imag.max()) / 2
    flows = np.concatenate([line.get_xydata()[:-1] for line in axes.lines if line.get_linewidth() == 1.5])
    assert 0.9 < np.abs(flows @ [1, 1j] - middle).max() / np.abs(rim - middle).mean() < 1.01
