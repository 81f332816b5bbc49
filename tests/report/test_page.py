import re
from dataclasses import replace

import numpy as np
import pytest
from report import mazes, toys

import symfactor
from symfactor.cli import main
from symfactor.report import render_report
from symfactor.report.figures import actions
from symfactor.report.figures.predictions import horizon_errors
from symfactor.report.player import player_data
from symfactor.report.scene import Scene
from symfactor.structure import Factor


def dial(shape=(12,), **options):
    return toys.finite([toys.cyclic(5, {"left": -1, "right": 1})], shape, **options)


def bare():
    evidence = {"distances": None, "entangled": None, "checks": []}
    return toys.changed(dial(), evidence=evidence, sample={"walks": np.empty((0, 0), int)})


def guessed():
    """Dense matrices, and a factor of which nothing is known but its actions."""
    structure = {"verdict": "inconclusive", "factors": [Factor(["left"], [])]}
    return toys.changed(toys.failed(dial(static=4)), structure=structure)


# Each model, with words that its page must hold.
MODELS = {
    "one action": (lambda: toys.finite([toys.cyclic(2, {7: 1})], (1,)), "fewer than two actions"),
    "no factors": (lambda: toys.finite([], identities=["wait"], static=1), "no action changes anything"),
    "no evidence": (bare, "one step long"),
    "odd shape": (lambda: dial((1, 131, 2), scale=300, offset=150), "laid flat"),
    "large images": (lambda: dial((3, 300, 400), dtype=np.uint8, scale=9e3, offset=128, steps=2), "5 in all"),
    "64 factors": (lambda: toys.finite([toys.cyclic(2, {k: 1}) for k in range(64)], (64,)), "8 of 64 factors"),
    "500 actions": (lambda: toys.finite([toys.cyclic(501, {k: k for k in range(1, 501)})]), "160 of 500 actions"),
    "long orbit": (lambda: toys.finite([toys.cyclic(100_000, {"a": 1})]), "The orbit goes on"),
    "noise pictures": (lambda: toys.finite([toys.cyclic(40, {k: 1}) for k in "ab"], (64, 64, 3)), "of the 1,600"),
    "diverging": (lambda: toys.failed(dial((20, 20), static=300, steps=300), 30), "diverged"),
    "collapsing": (lambda: toys.failed(dial(), 0), "2 in all"),
    "guessed factor": (guessed, "no Cayley graph"),
    "approximate": (lambda: toys.blurred(dial(), 0.01), "each step is rounded"),
    "continuous": (toys.continuous, "period 360"),
    "continuous, failed": (lambda: toys.failed(toys.continuous()), "row 101"),
    "hexagons": (lambda: mazes.steered(ways=mazes.HEXAGON), "a heading that steers 2 axes (ZxZ:C6)"),
    "lone surrogate": (lambda: toys.changed(dial(), structure={"notes": ["file \udce9"]}), "file \\udce9"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", MODELS)
def test_any_model_gets_a_whole_page_of_bounded_size(name):
    make, words = MODELS[name]
    page = render_report(make())
    assert b'<meta name="generator" content="symfactor">' in page.encode()[:500]
    assert "bug in symfactor" not in page
    assert words in page
    assert 'id="player-data"' in page
    assert "NaN" not in page.split('id="player-data"')[1].split('"source"')[0]
    assert len(page) < 5_000_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_units_change_only_the_numbers(scale):
    plain, scaled = (toys.blurred(dial((4,), scale=unit), 0.01) for unit in (1.0, scale))
    walks, horizons = plain.record.sample.walks, np.array([1, 20])
    expected, found = (horizon_errors(Scene(model), walks, horizons) for model in (plain, scaled))
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-9)
    page = render_report(scaled)
    assert "bug in symfactor" not in page
    numbers = np.array([row.split() for row in player_data(Scene(scaled))["numbers"]], float)
    np.testing.assert_allclose(numbers[0] / scale, plain.record.sample.frames[0], atol=0.01)


def test_a_failed_page_names_its_log_and_leads_with_the_fault_the_next_step_and_the_rows():
    model = toys.changed(toys.failed(dial()), evidence={"distances": None})
    model.record = replace(model.record, source={"path": "/home/someone/<b>walk.npz", "options": {}})
    page = render_report(model).split("<body>")[1]
    marks = ["&lt;b&gt;walk.npz", "What is wrong", "What to do next", "a red frame", "row 100", "do not clear this run"]
    assert sorted(marks, key=page.index) == marks
    assert "someone" not in page
    assert re.findall(r'<section id="(\w+)"', page) == ["contradictions", "run", "matrices", "predictions", "player"]


def test_a_large_maze_is_mapped_and_walked_whole_in_a_small_page():
    signs = np.where(np.random.default_rng(0).random((100, 100)) < 0.25, "#", ".")
    signs[:3, :3] = "."
    page = render_report(mazes.maze(list(map("".join, signs)), dial=1))
    assert "bug in symfactor" not in page and 'id="map"' in page
    assert int(re.search(r"of the ([\d,]+) states that these", page)[1].replace(",", "")) > 7000
    assert len(page) < 2_000_000 and page.count("<path") < 1000


def test_a_number_reads_the_same_wherever_it_stands():
    model = toys.continuous()
    first, *rest = model.structure.factors
    page = render_report(toys.changed(model, structure={"factors": [replace(first, states=10**30), *rest]}))
    assert set(re.findall(r"period (6\.\d+)", page)) == {"6.2832"}
    assert "states 1.000e+30" in page and "1.000e+30 states" in page


def test_a_part_that_fails_is_named_and_the_rest_is_kept(monkeypatch):
    monkeypatch.setattr(actions, "draw_matrices", lambda scene: 1 / 0)
    page = render_report(dial())
    assert "bug in symfactor: ZeroDivisionError" in page
    assert "Cayley graph" in page


def test_the_command_writes_the_same_page_again(tmp_path, capsys):
    model, page = dial(), tmp_path / "run" / "report.html"
    model.save(tmp_path / "run")
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(tmp_path / "run")])
    assert capsys.readouterr().out.strip() == str(page)
    assert page.read_text("utf-8") == render_report(model)


def test_the_command_refuses_a_folder_without_a_run(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["report", str(tmp_path)])
    assert str(tmp_path) in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_real_fit_gets_every_section_and_every_state():
    page = render_report(symfactor.fit(symfactor.worlds.make("flatland-permutation").transitions()))
    assert page.count("<figure") == 4 + 2 * 3
    assert page.count("Cayley graph: one node per element") == 3
    assert "150 in all" in page
    assert "Abridged" not in page


def test_a_real_wall_is_shown_by_its_rows():
    model = symfactor.fit(symfactor.worlds.flawed(symfactor.worlds.make("flatland-cyclic"), "wall", 0).transitions())
    page = render_report(model)
    assert "bug in symfactor" not in page
    for row in model.record.evidence.contradictions[0].rows:
        assert f">row {row}</text>" in page


def test_the_action_that_couples_a_factor_is_named():
    page = render_report(symfactor.fit(symfactor.worlds.make("s4-swaps").transitions()))
    assert page.count("Without &#39;row-swap23&#39;") == 1


def test_an_explained_page_keeps_the_stored_verdict_for_the_checks():
    text = render_report(mazes.maze()).split("<body>")[1]
    before, checks = text.split('<section id="run">')
    assert "passed" in before.split("</header>")[0] and "not-a-group" not in before and "not-a-group" in checks


def test_a_page_without_checks_gives_the_values_of_its_rows_and_blames_no_check():
    model = symfactor.fit(log := symfactor.collect("CartPole-v1", 1500))
    page, row = render_report(model), model.record.evidence.contradictions[0].rows[0]
    assert not model.record.evidence.checks and "pass the checks" not in page
    assert "The world has momentum" in page and "on no failed measurement" in page
    assert all(f">{frames[:][row, 0]:.4g}</text>" in page for frames in (log.observations, log.next_observations))


def test_a_vector_of_stickers_is_coloured_cells_and_cycles():
    model = symfactor.fit(symfactor.worlds.make("cube-3x3").transitions())
    scene, page = Scene(model), render_report(model)
    assert "one factor, a puzzle with 4.3 × 10^19 positions." in page and "An arrow takes" not in page
    assert len(re.findall(r">\d+→\d+→\d+→\d+</text>", page)) == 2 * 12
    for picture in scene.painter.paint(model.record.sample.frames[:5]):
        areas = np.unique(picture.reshape(-1, 3), axis=0, return_counts=True)[1]
        # Six colours of eight moving stickers each, and last the white between them.
        assert len(areas) == 7 and np.ptp(areas[:-1]) == 0
