from dataclasses import replace
from pathlib import Path

import pytest
from report import mazes, toys

import symfactor
from symfactor.cli.show import print_structure
from symfactor.core.words.advice import BY_PHRASE, next_steps
from symfactor.core.words.notebook import as_html
from symfactor.core.words.overview import in_words
from symfactor.structure import Exceptions, Factor, Part, Structure


def printed(structure, capsys):
    print_structure(structure)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (Factor([], [], "C5"), "a dial with 5 positions (C5)"),
        (Factor([], [], "S3"), "all orderings of 3 things (S3)"),
        (Factor([], [], "Z"), "an axis with two ends (Z)"),
        (Factor([], [], "C2xC4"), "2 dials that move together (C2xC4)"),
        (Factor([], [], "R", limits=[0, None]), "a joint with an end stop (R)"),
        (Factor([], [], None, 10**400), "a group of 1.000e+400 elements"),
        (Factor([], []), "an unidentified group"),
    ],
)
def test_a_group_is_said_in_plain_words(factor, words):
    assert in_words(factor) == words


def test_the_terminal_shows_what_each_action_does_to_each_part(capsys):
    structure = replace(mazes.steered().structure, exceptions=Exceptions(3, other_actions=["open"]))
    lines = printed(structure, capsys)
    assert "x: an axis with two ends (Z) 4 1 +1/0/-1/0 by forward" in lines
    assert "heading: a dial with 4 positions (C4) 4 2–5 +1 by turn" in lines
    assert "other actions open" in lines
    assert any(line.startswith("- Use the model") for line in lines)


def test_a_long_step_round_a_dial_is_not_rounded(capsys):
    parts = [Part("a", "C5000", [0, 1], 5000, [1001, 1002]), Part("b", "C2", [2], 2, [1, 0])]
    lines = printed(Structure("verified", [], 3, [Factor(["p", "q"], [0, 1, 2], parts=parts)]), capsys)
    assert any(line.endswith("+1001 by p; +1002 by q") for line in lines)


def test_labels_that_differ_only_in_what_cannot_be_seen_are_spelt_out(capsys):
    structure = Structure("verified", [], 2, [Factor(["", "up", "up ", "\u202eup"], [0, 1], "C5")])
    assert any(line.endswith("'', up, 'up ', '\\u202eup'") for line in printed(structure, capsys))
    assert as_html(structure).isprintable()


def test_a_notebook_does_not_typeset_labels():
    html = as_html(Structure("verified", [], 2, [Factor(["+$1", "-$1"], [0, 1], "C5")]))
    assert html.startswith('<div class="tex2jax_ignore mathjax_ignore">') and html.endswith("</div>")


def test_continuous_actions_are_columns(capsys):
    lines = printed(toys.stopped().structure, capsys)
    assert "5 columns form" in lines[0] and lines[2].endswith("columns")
    assert lines[0] in repr(toys.stopped())
    assert "a joint with two end stops (R) 0 to 3 5–6 4" in lines


@pytest.mark.parametrize(
    ("verdict", "reason", "advice"),
    [
        ("inconclusive", "The time limit was reached. A longer one may give a better model.", "--time-limit"),
        ("not-a-group", "Action 0 has two outcomes from one state (rows 1 and 2).", "--resets"),
        ("inconclusive", "A reason of a later version.", "Log more"),
    ],
)
def test_every_failure_has_a_next_step(verdict, reason, advice):
    assert advice in next_steps(Structure(verdict, [reason], 1, []))[0]
    assert next_steps(Structure("verified", [], 1, [])) == []


def test_each_phrase_that_picks_advice_is_still_said_somewhere():
    files = [
        file for file in Path(symfactor.__file__).parent.rglob("*.py") if file.parent.name not in ("words", "report")
    ]
    source = " ".join(file.read_text("utf-8") for file in files)
    assert [phrase for phrase in BY_PHRASE if phrase not in source] == []
