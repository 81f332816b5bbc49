import json

import numpy as np
import pandas as pd
import pytest
import torch
from data.logs import assert_same, episodes, triples, vectors

from symfactor import InputError, Transitions


def with_actions(actions, **options):
    rows = np.arange(2.0 * len(actions)).reshape(-1, 2)
    return Transitions(rows, actions, rows + 1, **options)


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        (np.array([7, -3, 7, 100], np.int8), [7, -3, 7, 100]),
        (np.array([2.0, -1.0, 2.0], np.float16), [2, -1, 2]),
        (np.array([[2], [5]]), [2, 5]),
        (np.array([[2.0], [5.0]]), [2, 5]),
        (np.array([2**63 + 1, 1], np.uint64), [2**63 + 1, 1]),
        (["up", "é", "<b>"], ["up", "é", "<b>"]),
        ([["up"], ["down"]], ["up", "down"]),
        (np.array(["é".encode(), b"up"]), ["é", "up"]),
        (np.array(["b", "a"], np.dtypes.StringDType()), ["b", "a"]),
        (pd.Series(["b", "a"], index=[5, 3]), ["b", "a"]),
        (pd.Series(["b", "a"], dtype="category"), ["b", "a"]),
        (pd.Series([4, 2], dtype="Int64"), [4, 2]),
        (["wait", 1, "1"], ["wait", 1, "1"]),
        (pd.Series([[0, 1], [1, 0]]), [1, 0]),
        ([True, False], [1, 0]),
        (np.eye(4)[[3, 0, 3]], [3, 0, 3]),
        (np.eye(3, dtype=bool)[[2, 1]], [2, 1]),
        (torch.tensor([4, 1]), [4, 1]),
    ],
)
def test_labels_come_back_as_given(actions, expected):
    data = with_actions(actions)
    assert not data.continuous
    assert json.dumps([data.labels[position] for position in data.action_index]) == json.dumps(expected)
    assert data.actions.tolist() == expected
    assert data.labels == sorted(set(expected), key=lambda label: (isinstance(label, str), label))


@pytest.mark.parametrize(
    ("actions", "kind", "coordinates", "noted"),
    [
        ([0.5, 1.0], "auto", 1, False),
        ([[0.5, 0.0], [0.0, 1.0]], "auto", 2, False),
        ([[3, 0, 0], [0, -2, 1]], "auto", 3, True),
        ([[1, 0], [0, 1]], "continuous", 2, False),
        ([5, 10], "continuous", 1, False),
    ],
)
def test_displacements(actions, kind, coordinates, noted):
    data = with_actions(actions, action_kind=kind)
    assert data.continuous
    assert data.labels == list(range(coordinates))
    assert data.actions.dtype == np.float64
    np.testing.assert_array_equal(data.actions, np.reshape(actions, (2, -1)))
    assert bool(data.notes) == noted


def test_rows_and_fractions_can_be_labels():
    assert with_actions([[1, 0], [-1, 0], [1, 0]], action_kind="discrete").actions.tolist() == ["1,0", "-1,0", "1,0"]
    assert with_actions([0.5, -0.0, 0.0], action_kind="discrete").labels == ["0.0", "0.5"]


def test_hundreds_of_actions_work_and_too_many_are_refused():
    assert len(with_actions(np.arange(900)).labels) == 900
    with pytest.raises(InputError, match=r"5,000 distinct actions.*continuous"):
        with_actions(np.arange(5000))


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([1.0, np.nan], "actions has NaN in row 1"),
        (["a", None], "None in row 1"),
        (["a", float("nan")], "nan in row 1"),
        (pd.Series(["a", pd.NA], dtype="string"), "row 1"),
        ([1j, 2j], "complex"),
        ([[1, 2], [3]], "differ in shape"),
        (np.zeros((2, 2, 2)), "shape"),
        (["a" * 2000, "b"], "characters"),
    ],
)
def test_bad_actions(actions, message):
    with pytest.raises(InputError, match=message):
        with_actions(actions)


@pytest.mark.parametrize("name", ["observations", "next_observations"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "an infinite value")])
def test_one_bad_value_is_refused_with_its_array_and_row(name, value, word):
    arrays = triples()
    arrays[name][17, 1] = value
    with pytest.raises(InputError, match=f"^{name} has {word} in row 17"):
        Transitions(**arrays)


@pytest.mark.parametrize(
    ("before", "count", "after", "message"),
    [
        (np.zeros((3, 2)), 2, np.zeros((3, 2)), "3, 2 and 3"),
        (np.zeros((3, 2)), 3, np.zeros((3, 4)), "same shape"),
        (np.zeros((0, 2)), 0, np.zeros((0, 2)), "no rows"),
        ([], 0, [], "no rows"),
        (np.zeros((3, 0)), 3, np.zeros((3, 0)), "empty"),
        (np.zeros((3, 2), complex), 3, np.zeros((3, 2)), "complex"),
        ([[1, 2], [3]], 2, np.zeros((2, 2)), "differ in shape"),
        ([[1, None]], 1, np.zeros((1, 2)), "real numbers"),
        (["a"], 1, ["b"], "only text"),
        (None, 1, None, "must be an array"),
    ],
)
def test_bad_observations(before, count, after, message):
    with pytest.raises(InputError, match=message):
        Transitions(before, [0] * count, after)


def test_scalars_booleans_and_foreign_byte_order():
    assert Transitions([1, 2], [0, 0], [2, 3]).observations.tolist() == [[1], [2]]
    assert Transitions(np.eye(2, dtype=bool), [0, 0], np.eye(2, dtype=bool)).observations.dtype == np.uint8
    assert Transitions(np.eye(2, dtype=">f4"), [0, 0], np.eye(2)).observations.dtype == np.float32


def test_arrays_are_not_copied():
    arrays = triples()
    assert Transitions(**arrays).observations is arrays["observations"]


def test_torch_tensors():
    arrays = triples()
    before = torch.tensor(arrays["observations"], requires_grad=True)
    assert_same(Transitions(before, arrays["actions"], list(torch.tensor(arrays["next_observations"]))), arrays)
    halves = torch.ones(2, 3, dtype=torch.bfloat16)
    assert Transitions(halves, [0, 1], halves).observations.tolist() == [[1, 1, 1]] * 2


def test_a_text_field_is_left_out_with_a_note():
    rows = [{"image": np.full((2, 2), n), "mission": "go", "more": {"angle": n / 2}} for n in range(3)]
    data = Transitions(rows[:2], [0, 1], rows[1:])
    assert data.next_observations.tolist() == [[1, 1, 1, 1, 0.5], [2, 2, 2, 2, 1]]
    assert "mission" in data.notes[0]


def test_endless_nesting_is_refused():
    nest = {}
    nest["again"] = nest
    with pytest.raises(InputError, match="nested"):
        Transitions(nest, [0], nest)


def test_episodes_in_each_form():
    pairs = [(vectors(states), labels) for states, labels in episodes()]
    assert_same(Transitions.from_episodes(iter(pairs)), triples())
    assert_same(Transitions.from_episodes([{"observations": o, "actions": list(a)} for o, a in pairs]), triples())
    assert_same(Transitions.from_episodes(*zip(*pairs, strict=True)), triples())


def test_an_episode_with_as_many_observations_as_actions_loses_the_last():
    data = Transitions.from_episodes([([0, 1, 2], ["a", "b", "c"]), ([9], []), ([5, 6], ["a"])])
    assert_same(data, {"observations": [[0], [1], [5]], "actions": list("aba"), "next_observations": [[1], [2], [6]]})
    assert "last action" in data.notes[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([([0, 1, 2, 3], [0])], "4 observations and 1 actions"),
        ([([0, 1], [0]), ([[0, 1], [1, 2]], [0])], "episode 1 differ"),
        ([([0, 1], [0]), ([0, np.nan], [0])], "episode 1's observations has NaN in row 1"),
        ([], "no transitions"),
        ([3], "must be a pair"),
    ],
)
def test_bad_episodes(given, message):
    with pytest.raises(InputError, match=message):
        Transitions.from_episodes(given)


def test_a_factor_grid_with_holes_and_repeats():
    random = np.random.default_rng(0)
    full = np.indices((5, 2, 1, 4)).reshape(4, -1).T
    factors = random.permutation(np.repeat(full[random.random(len(full)) < 0.7], 2, axis=0))
    data = Transitions.from_factor_grid(factors, factors * 0.1 - 7, ["hue", "shape", "still", "size"])
    moves = {"hue+1": (1, 0, 0, 0), "hue-1": (-1, 0, 0, 0), "shape+1": (0, 1, 0, 0)}
    moves |= {"size+1": (0, 0, 0, 1), "size-1": (0, 0, 0, -1)}
    cells = set(map(tuple, factors))
    steps = {(cell, label, tuple(np.add(cell, move) % (5, 2, 1, 4))) for cell in cells for label, move in moves.items()}
    found = zip(map(tuple, data.observations), data.actions, map(tuple, data.next_observations), strict=True)
    assert set(found) == {step for step in steps if step[2] in cells}
