"""Rules in plain words."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.planning.graph import MOST_RISK
from symfactor.data.text import counted, joined, number, sentence, titled
from symfactor.kinds.rules.board import SymbolCodec
from symfactor.kinds.rules.induction import Induction
from symfactor.kinds.rules.rules import ACTION, CELLS, CHANGE, DIRECTION, END, MOVE, OFFSETS, VANISHES
from symfactor.kinds.rules.tree import NOTHING, Node, Path
from symfactor.structure import Label

MOST_CASES, MOST_VALUES, MOST_CHANNELS = 6, 12, 4
_WAYS = ("right", "down", "left", "up")

Case = dict[int, list[int]]
"""For some features, the values that each may have."""
Clause = Callable[[int, list[int]], str]


def symbol_names(codec: SymbolCodec) -> list[str]:
    """A symbol goes by its values, by the channels that are set, or as a tile by its number."""
    looks = codec.looks.tolist()
    if codec.looks.shape[1] > 2 and np.isin(codec.looks, (0, 1)).all() and codec.grid.tile == 1:
        return ["{" + ", ".join(map(str, np.flatnonzero(look))) + "}" for look in looks]
    if codec.looks.shape[1] > MOST_CHANNELS:
        return [f"tile {symbol}" for symbol in range(len(looks))]
    return [f"[{', '.join(number(value, 6) for value in look)}]" for look in looks]


def action_names(labels: Sequence[Label], names: Sequence[str]) -> list[str]:
    """As they stand in a sentence."""
    own = [repr(label) if isinstance(label, str) else titled(label, "action") for label in labels]
    return [f"{title} ({name})" for title, name in zip(own, names, strict=True)] if names else own


def where(tree: Node, outcome: int, clause: Clause) -> str:
    """The cases in which a tree gives an outcome, as ", where …"; empty if it gives no other."""
    paths = [path for path, leaf in tree.leaves() if leaf.outcome == outcome]
    cases = _merged([{feature: [value] for feature, value in _telling(tree, path)} for path in paths])
    spelt = list(dict.fromkeys(joined([text for item in case.items() if (text := clause(*item))]) for case in cases))
    if not all(spelt):
        return ""
    more = f"; and in {counted(len(spelt) - MOST_CASES, 'more case')}" * (len(spelt) > MOST_CASES)
    return f", where {'; or '.join(spelt[:MOST_CASES])}{more}"


def either(values: Sequence[object]) -> str:
    names = [
        *map(str, values[:MOST_VALUES]),
        *[f"one of {len(values) - MOST_VALUES} more"] * (len(values) > MOST_VALUES),
    ]
    return joined(names, "or")


def _telling(tree: Node, path: Path) -> Iterator[tuple[int, int]]:
    """The steps of the path at which another branch would have had another outcome."""
    for feature, value in path:
        if len({leaf.outcome for _, leaf in tree.leaves()}) > 1 and len(tree.children) > 1:
            yield feature, value
        tree = tree.children[value]


def _merged(cases: list[Case]) -> list[Case]:
    """Cases that differ in one feature become one."""
    for feature in dict.fromkeys(feature for case in cases for feature in reversed(case)):
        merged: dict[str, Case] = {}
        for case in cases:
            own = merged.setdefault(str([(key, key == feature or values) for key, values in case.items()]), case)
            if feature in own:
                own[feature] = sorted({*own[feature], *case[feature]})
        cases = list(merged.values())
    return cases


class Phrasing:
    """A sentence for each outcome of each tree."""

    def __init__(self, induction: Induction, codec: SymbolCodec, codes: np.ndarray) -> None:
        """Only these `codes` are spoken of. The others repeat the heading."""
        self.codec, self.silent = codec, np.setdiff1d(np.arange(codec.board.codes), codes) + induction.near.first_code
        self.induction, self.near, self.codes = induction, induction.near, codec.codes.names
        self.symbols, self.is_agent = [*symbol_names(codec), "off the grid"], codec.headings != UNKNOWN
        self.actions = action_names(induction.experience.log.labels, induction.experience.log.action_names)

    def sentences(self) -> list[str]:
        found = []
        for (verb, target), tree in self.induction.trees.items():
            members = np.flatnonzero(self.induction.verbs == verb)
            subject = f"{'each of ' * (len(members) > 1)}{joined([self.actions[action] for action in members])}"
            for effect in self._effects(tree, target, verb) if target not in self.silent else ():
                found.append(sentence(f"{subject} {effect}"))
        return [*self._legend(), *found]

    def _legend(self) -> Iterator[str]:
        if self.near.board.cells == 1:
            return
        yield f"The agent is {either(sorted(self.symbols[symbol] for symbol in np.flatnonzero(self.is_agent)))}."
        if not self.near.board.has_heading:
            moving = np.flatnonzero(self.induction.experience.steps.any(1))
            ways = [f"{_WAYS[self.induction.directions[action]]} for {self.actions[action]}" for action in moving]
            yield f"Ahead is {joined(ways)}."
        classes = self.induction.classes
        if len(movers := np.flatnonzero((classes != np.arange(len(classes))) & ~self.is_agent)):
            yield f"What comes and goes by itself is ignored: {either([self.symbols[symbol] for symbol in movers])}."

    def _effects(self, tree: Node, target: int, verb: int) -> Iterator[str]:
        changing = [(path, leaf) for path, leaf in tree.leaves() if leaf.outcome != NOTHING]
        outcomes = sorted({leaf.outcome for _, leaf in changing})
        if CELLS <= target < self.near.first_code and len(outcomes) > 2:
            copied = set.intersection(
                *({f for f, value in path if value == leaf.outcome - 1} for path, leaf in changing)
            )
            if copied:
                condition = self._clause(MOVE, sorted({dict(path)[MOVE] for path, _ in changing}))
                yield f"puts into {self._place(target)} what was in {self._place(min(copied))}, where {condition}"
                return
        for outcome in outcomes:
            is_guess = all(leaf.doubt > MOST_RISK for _, leaf in changing if leaf.outcome == outcome)
            yield f"{'probably ' * is_guess}{self._effect(verb, target, outcome)}{where(tree, outcome, self._clause)}"

    def _effect(self, verb: int, target: int, outcome: int) -> str:
        if target == END:
            return "ends the episode"
        if target == MOVE:
            return self._move(outcome)
        if target >= self.near.first_code:
            return f"sets {self.codes[target - self.near.first_code]} to {outcome - 1}"
        is_entered = (OFFSETS[target - CELLS] == self.induction.own_steps[verb, :2]).all()
        worn = self.codec.worn[0, outcome - 1]
        if self.is_agent[outcome - 1] or (is_entered and self.codec.under[worn] == outcome - 1):
            is_plain = worn == self.codec.worn[0].min() and not self.is_agent[outcome - 1] and target != CELLS
            shown = outcome - 1 if self.is_agent[outcome - 1] else worn
            return (
                f"covers what is in {self._place(target)}" if is_plain else f"shows the agent as {self.symbols[shown]}"
            )
        return f"leaves {self.symbols[outcome - 1]} in {self._place(target)}"

    def _move(self, outcome: int) -> str:
        ahead, right, turn = move = tuple(self.induction.moves[outcome].tolist())
        if move == VANISHES:
            return "takes the agent off the grid"
        effects = [f"moves the agent {_offset(ahead, right)}"] * bool(ahead or right)
        turning = ["", "turns the agent right", "turns the agent round", "turns the agent left", "moves the agent far"]
        return joined([*effects, turning[turn]] if turn else effects) or "leaves the agent where it is"

    def _place(self, feature: int) -> str:
        offset = OFFSETS[feature - CELLS].tolist()
        return f"the cell {_offset(*offset).removeprefix('1 ')}" if any(offset) else "the agent's cell"

    def _clause(self, feature: int, values: list[int]) -> str:
        if feature == ACTION:
            return f"it is {either([self.actions[value] for value in values])}"
        if feature == DIRECTION:
            return f"ahead is {either([_WAYS[value] for value in values])}"
        if feature == MOVE:
            return f"it {either([self._move(value) for value in values])}"
        if feature < self.near.first_code and feature != CHANGE:
            return f"{self._place(feature)} is {either(sorted(self.symbols[value] for value in values))}"
        if CELLS <= feature < self.near.first_presence:
            return f"{self.codes[feature - self.near.first_code]} is {either(values)}"
        if feature == CHANGE:
            return (
                f"it leaves {either([self.symbols[value - 1] if value else 'every cell as it is' for value in values])}"
            )
        if len(values) > 1:
            return ""
        thing = either(
            sorted(self.symbols[own] for own in np.flatnonzero(self.near.things[feature - self.near.first_presence]))
        )
        return f"there is {'a' if values[0] else 'no'} {thing} on the grid"


def _offset(ahead: int, right: int) -> str:
    lengthwise, sideways = "ahead" if ahead > 0 else "behind", f"to the {'right' if right > 0 else 'left'}"
    return " and ".join(f"{abs(steps)} {way}" for steps, way in ((ahead, lengthwise), (right, sideways)) if steps)
