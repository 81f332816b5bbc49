"""`symfactor worlds` and `symfactor generate`."""

import numpy as np
import pytest

import symfactor
from symfactor.cli import main
from symfactor.errors import InputError
from symfactor.recipes.fitting import Fitting
from symfactor.recipes.paper_settings import PaperSettings, preset


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def test_worlds_lists_the_names_and_the_papers(capsys):
    assert run("worlds") == 0
    listing = capsys.readouterr().out
    assert all(name in listing for name in ("flatland-cyclic (FLC)", "coil3", "shapes-stand-in", "six-dials"))


@pytest.mark.parametrize(("world", "name"), [("FLP", "flp"), ("flatland_permutation", "flp"), ("one-way", "default")])
def test_a_world_has_its_published_settings_under_every_spelling(tmp_path, monkeypatch, world, name):
    used = []

    def stop(fitting, folder):
        used.append(PaperSettings(**fitting.config["settings"]))
        raise InputError("Far enough.")

    monkeypatch.setattr(Fitting, "run", stop)
    run("fit", world, "--recipe", "paper", "--out", tmp_path / "run")
    assert used == [preset(name)]
    assert preset("flp") != preset("default")


def test_a_generated_file_holds_no_truth_unless_asked(tmp_path):
    assert run("generate", "FLC", "--out", tmp_path / "plain.npz") == 0
    assert sorted(np.load(tmp_path / "plain.npz")) == ["actions", "next_observations", "observations"]
    data, expected = symfactor.read(tmp_path / "plain.npz"), symfactor.worlds.make("flc").transitions()
    assert np.array_equal(data.next_observations, expected.next_observations)
    assert np.array_equal(data.actions, expected.actions)
    assert run("generate", "dihedral", "--out", tmp_path / "more.npz", "--coverage", 2, "--with-factors") == 0
    assert np.load(tmp_path / "more.npz")["factors"].shape == (80, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["flatlnd"], "flatland-cyclic"), (["flc", "--count", 9], "--walk 9"), (["flc", "--coverage", 0], "1 to 6")],
)
def test_bad_requests_write_nothing(tmp_path, capsys, arguments, message):
    assert run("generate", *arguments, "--out", tmp_path / "out.npz") == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_file_is_not_overwritten(tmp_path):
    (tmp_path / "out.npz").write_text("mine")
    assert run("generate", "dihedral", "--out", tmp_path / "out.npz") == 2
    assert (tmp_path / "out.npz").read_text() == "mine"
