"""One small world, C3 × C4, as episodes, and helpers for the tests of the readers."""

import re

import numpy as np
import pytest

import symfactor
from symfactor.cli import main

MOVES = {"left": (-1, 0), "right": (1, 0), "arrière": (0, -1), "up": (0, 1)}


def episodes(count=4, steps=12, seed=0):
    """Pairs of states (T + 1, 2) and labels (T,)."""
    random = np.random.default_rng(seed)
    walks = []
    for _ in range(count):
        labels = random.choice(list(MOVES), steps)
        states = np.cumsum([random.integers(0, 12, 2), *(MOVES[label] for label in labels)], axis=0) % (3, 4)
        walks.append((states, labels))
    return walks


def vectors(states):
    return states * [1.25, -1000.5] + [0.5, 2.0]


def pictures(states):
    images = np.zeros((len(states), 6, 8, 3), np.uint8)
    for image, (row, column) in zip(images, states, strict=True):
        image[2 * row : 2 * row + 2, 2 * column : 2 * column + 2] = (250, 120, 30)
    return images


def triples(render=vectors, **settings):
    walks = episodes(**settings)
    return {
        "observations": np.concatenate([render(states[:-1]) for states, _ in walks]),
        "actions": np.concatenate([labels for _, labels in walks]),
        "next_observations": np.concatenate([render(states[1:]) for states, _ in walks]),
    }


def steps(render=vectors):
    """A row a step. An episode's last row has an action that nothing follows."""
    walks = episodes()
    counter = np.concatenate([np.arange(len(states)) for states, _ in walks])
    return {
        "observations": np.concatenate([render(states) for states, _ in walks]),
        "actions": np.concatenate([[*labels, "left"] for _, labels in walks]),
        "episode": np.cumsum(counter == 0),
        "step": counter,
        "terminals": counter == counter.max(),
    }


def assert_same(data, expected):
    np.testing.assert_array_equal(data.observations, expected["observations"])
    np.testing.assert_array_equal(data.next_observations, expected["next_observations"])
    assert data.actions.tolist() == np.asarray(expected["actions"]).tolist()


def saved(folder, **arrays):
    np.savez(folder / "log.npz", **arrays)
    return folder / "log.npz"


def assert_refused(path, *words, **options):
    with pytest.raises(symfactor.InputError, match=re.escape(str(path))) as caught:
        symfactor.read(path, **options)
    for word in words:
        assert word in str(caught.value).replace(str(path), "")


def run(capsys, *arguments):
    """The exit status, standard output and standard error of a command."""
    with pytest.raises(SystemExit) as caught:
        main([str(argument) for argument in arguments])
    return caught.value.code, *capsys.readouterr()
