"""Logs with hundreds of actions: the costly search sees only a few of them, and a limit is named where one is met."""

from itertools import product

import numpy as np
import pytest
from exceptions.walks import fit, groups, has_coordinates

from symfactor.core.words.advice import next_steps
from symfactor.kinds.lattice import shifts
from symfactor.kinds.lattice.loops import FEW_ACTIONS


def leaps(side, reach):
    """Every move of up to `reach` cells each way, from every cell of a square room. A wall refuses it."""
    cells, moves = (np.array([*product(values, repeat=2)]) for values in (range(side), range(-reach, reach + 1)))
    before, actions = np.tile(cells, (len(moves), 1)), np.arange(len(moves)).repeat(len(cells))
    after = before + moves[actions]
    return before, actions, np.where(((after >= 0) & (after < side)).all(1, keepdims=True), after, before)


def test_relations_are_sought_among_a_few_actions_and_all_get_their_step(monkeypatch):
    searched, relations = [], shifts.relations
    monkeypatch.setattr(
        shifts, "relations", lambda free, *rest: searched.append(len(free.steps)) or relations(free, *rest)
    )
    before, actions, after = leaps(8, 5)
    model = fit(before, actions, after)
    assert max(searched) <= FEW_ACTIONS
    assert groups(model) == [("Z", 8), ("Z", 8)] and has_coordinates(model, before, before, "ZZ")
    # The longest moves are refused in 55 cells of 64, and are shifts all the same.
    assert [len(factor.actions) for factor in model.structure.factors] == [120]
    assert model.structure.exceptions.blocked == (before == after).all(1).sum() - 64
    assert model.structure.exceptions.jumps == 0


def test_a_seam_that_only_rare_actions_cross_closes_the_dial():
    """Thirty actions step along a ring of 40 that has a wall in it. The four that leap it are tried less often."""
    rows = [(x, a, x + a % 3 + 1 if x + a % 3 + 1 < 40 else x) for x in range(40) for a in range(30)]
    rows += [(x, a, (x + a - 20) % 40) for x in range(20, 40) for a in range(30, 34)]
    model = fit(*np.transpose(rows))
    assert groups(model) == [("C40", 40)] and model.structure.exceptions.jumps == 0


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("limits.MOST_ACTIONS", 80, "81 actions, and the limit is 80."),
        ("limits.MOST_RANDOM", 8100, "of 81 actions with random outcomes, and the limit is 100."),
        ("shifts.MOST_SEARCHED", 20, "that it needs to join its states, and the limit is 20."),
    ],
)
def test_a_limit_of_the_search_is_the_first_reason(limit, value, reason, monkeypatch):
    monkeypatch.setattr(f"symfactor.kinds.lattice.{limit}", value)
    before, actions, after = (np.concatenate([part, part[:1]]) for part in leaps(6, 4))
    after[-1] = 5
    structure = fit(before, actions, after).structure
    assert not structure.explained and structure.reasons[0].endswith(reason)
    assert next_steps(structure)[0].startswith("Log more" if "join" in reason else "Fit the rows of fewer actions")
