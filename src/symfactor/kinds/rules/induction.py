"""Rules from a log: for each verb a tree for the agent's move, one for each thing that changes, and one for the end."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import components
from symfactor.core.independence import LEVEL, SIGNIFICANT
from symfactor.core.planning.graph import GUESS
from symfactor.data.frames import distinct
from symfactor.kinds.rules.agent import turned
from symfactor.kinds.rules.board import GONE, POSE
from symfactor.kinds.rules.experience import Experience
from symfactor.kinds.rules.rules import (
    ACTION,
    CELLS,
    CHANGE,
    DIRECTION,
    END,
    MOVE,
    OFFSETS,
    VANISHES,
    Neighbourhoods,
    Rules,
)
from symfactor.kinds.rules.tree import NOTHING, Examples, Forest, Node

LEAST_ROWS_BY_CHANCE = 30
"""In fewer rows, what no rule foretells could not be shown to be chance."""


class Induction:
    """The `trees`, by verb and target, for symbols that count as their `classes` (S,).

    Where the agent `slips`, its tree says only whether the group's move is the usual outcome. Plans assume that it is.
    """

    def __init__(self, experience: Experience, classes: np.ndarray, *, slips: bool = False) -> None:
        self.experience, self.classes, self.near, self.slips = experience, classes, experience.near, slips
        self.verbs, self.directions, self.own_steps = _verbs(experience.steps, self.near.board.has_heading)
        before, after = (self.near.controlled(states, classes) for states in (experience.before, experience.after))
        is_gone, cells = after[:, 0] == GONE, self.near.board.cell_columns
        shown = np.unique(after[is_gone, cells])
        self.blank = shown[: int(len(shown) == 1)]
        if len(self.blank):
            after[is_gone, cells] = before[is_gone, cells]
        facing = (before[:, 2] + self.directions[experience.log.actions]) % 4
        self.moves, outcomes = self._agent_moves(facing)
        stances, rows = self.near.stances(before, facing), np.arange(len(before))
        given = [experience.log.actions, facing, outcomes, 0 * outcomes]
        read = [
            [self.near.read(own, ends, rows, stances) for own in range(CELLS, self.near.count)]
            for ends in (before, after)
        ]
        self.features, self.later = (np.array([*given, *own], np.uint8).T.copy() for own in read)
        own = slice(CELLS, self.near.first_code)
        self.features[:, CHANGE] = ((self.later + 1) * (self.later != self.features))[:, own].max(1)
        self.trees: dict[tuple[int, int], Node] = {}
        self._end_leaves: list[tuple[Node, np.ndarray]] = []
        for verb in range(len(self.own_steps)):
            self._learn_verb(
                verb, np.flatnonzero((self.verbs[experience.log.actions] == verb) & (before[:, 0] != GONE))
            )
        self._doubt_chancy_ends()

    @property
    def rules(self) -> Rules:
        forest = Forest.of(list(self.trees.values()), int(self.features.max()) + 2)
        return Rules(
            self.verbs, self.directions, self.moves, np.array(list(self.trees)), self.classes, self.blank, forest
        )

    @property
    def nats(self) -> float:
        """The length of the trees, with the outcomes that they leave open."""
        return sum(tree.nats for (_, target), tree in self.trees.items() if target != END)

    def with_obstacles(self) -> "Induction":
        """Nobody can say where what moves by itself will be, so any move that it was seen to stop is a guess."""
        for (_, target), tree in self.trees.items():
            for _, leaf in tree.leaves() if target == MOVE else ():
                leaf.doubt = max(leaf.doubt, GUESS) if leaf.doubt else 0.0
        return self

    def _agent_moves(self, facing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct moves (k, 3), staying first, and the one (E,) in each row. A leap is kept as another staying."""
        experience = self.experience
        turns = (experience.after[:, 2].astype(np.int64) - experience.before[:, 2]) % 4
        moves = np.column_stack([turned(experience.shifts, -facing.astype(np.int64)), turns])
        moves[experience.after[:, 0] == GONE], moves[experience.is_leap] = VANISHES, (0, 0, 4)
        moves = np.vstack([[0, 0, 0], self.own_steps, moves])
        firsts, outcomes, _ = distinct(keys(moves))
        return moves[firsts], outcomes[1 + len(self.own_steps) :]

    def _learn_verb(self, verb: int, rows: np.ndarray) -> None:
        if not len(rows):
            self.trees[verb, MOVE] = Node(rows, NOTHING, doubt=1.0, nats=0.0)
            return
        step, features, later = self.own_steps[verb], self.features[rows], self.later[rows]
        entered = [CELLS + int((step[:2] == OFFSETS).all(1).argmax())] if step[:2].any() else []
        # A situation that the log repeats is no new evidence of what its outcome depends on.
        counts = self.experience.log.counts[rows]
        situations = distinct(keys(np.delete(features, [MOVE, CHANGE], axis=1)))[1]
        weights = counts / np.bincount(situations, counts)[situations]
        examples = Examples(features, features[:, MOVE], weights, _costs(self.near, unread=[MOVE, CHANGE]))
        own = int((self.moves == step).all(1).argmax())
        unslipped = replace(examples, outcomes=own * (examples.outcomes == own), few=0.0)
        self.trees[verb, MOVE] = tree = _tree(unslipped if self.slips else examples, entered)
        if entered:
            # Before a symbol that it never met, the agent is guessed to move as the group says.
            tree.outcome = own
        for _, leaf in tree.leaves() if self.slips else ():
            leaf.doubt = 0.0
        for target in (
            CELLS + np.flatnonzero((features != later)[:, CELLS : self.near.first_presence].any(0))
        ).tolist():
            changes = np.where(features[:, target] == later[:, target], NOTHING, later[:, target].astype(np.int64) + 1)
            self.trees[verb, target] = _tree(replace(examples, outcomes=changes, own=target), [MOVE])
        if self.experience.shows_ends:
            seen = np.hstack([features[:, : self.near.first_presence], later[:, self.near.first_presence :]])
            self._learn_ends(verb, seen, self.experience.stops[:, rows], entered)

    def _learn_ends(self, verb: int, features: np.ndarray, stops: np.ndarray, entered: list[int]) -> None:
        """A time limit stops walks anywhere, so no stop is learnt by heart."""
        went_on, rows = np.nonzero(stops)
        if not len(rows):
            return
        counts, situations = stops[went_on, rows], distinct(keys(features[rows]))[1]
        weights = counts / np.bincount(situations, counts)[situations]
        examples = Examples(features[rows], 1 - went_on, weights, _costs(self.near), few=0.0)
        self.trees[verb, END] = tree = examples.tree([MOVE, CHANGE, *entered])
        for _, leaf in tree.leaves():
            self._end_leaves.append((leaf, np.bincount(went_on[leaf.rows], counts[leaf.rows], 2)))

    def _doubt_chancy_ends(self) -> None:
        """A step is in doubt where walks stop clearly more often than the time limit stops them elsewhere."""
        if not self._end_leaves:
            return
        stopped, continued = np.transpose([counts for _, counts in self._end_leaves])
        elsewhere = betaincinv(stopped + 1, continued + 1, 1 - LEVEL).min()
        for (leaf, _), least in zip(self._end_leaves, betaincinv(stopped + 1, continued + 1, LEVEL), strict=True):
            leaf.doubt = GUESS if leaf.outcome == NOTHING and least > elsewhere else 0.0


def induce(experience: Experience) -> Induction:
    """Symbols that keep turning into each other, for no reason that a rule or an action gives, count as one."""
    near, before, after = experience.near, experience.before, experience.after
    induction, own = Induction(experience, np.arange(near.symbols, dtype=np.uint8)), near.board.cell_columns
    predicted = induction.rules.step(near, before, experience.log.actions).states
    # Where the agent itself is mispredicted, so is what it would have moved.
    is_placed = (predicted[:, :POSE] == after[:, :POSE]).all(1)
    rows, cells = np.nonzero((before != after)[:, own] & (predicted != after)[:, own] & is_placed[:, None])
    if len(np.unique(rows)) >= LEAST_ROWS_BY_CHANCE:
        sets = components(near.symbols, before[:, own][rows, cells], after[:, own][rows, cells])
        classes = np.unique(sets, return_index=True)[1][sets].astype(np.uint8)
        if experience.surprise_of_influence(classes) <= SIGNIFICANT:
            return Induction(experience, classes).with_obstacles()
    if experience.log.counts[~is_placed].sum() >= LEAST_ROWS_BY_CHANCE:
        return Induction(experience, induction.classes, slips=True)
    return induction


def _verbs(steps: np.ndarray, has_heading: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the actions' steps (m, 3): their verbs and directions (m,), and each verb's step (v, 3), seen from ahead."""
    seen = turned(steps[:, None, :2], -np.arange(4))
    directions = ((seen[..., 0] > 0) & (seen[..., 1] >= 0) & (not has_heading)).argmax(1)
    own = np.column_stack([turned(steps[:, :2], -directions), steps[:, 2]])
    is_alone = has_heading | ~own.any(1)
    firsts, verbs, _ = distinct(np.column_stack([own, np.where(is_alone, np.arange(len(own)), -1)]))
    return verbs, directions, own[firsts]


def _costs(near: Neighbourhoods, unread: Sequence[int] = ()) -> np.ndarray:
    """The nats for reading each feature. A near cell is a likelier cause than a far one, or than a symbol anywhere."""
    distances = np.abs(OFFSETS).sum(1)
    cells = np.log(np.bincount(distances)[distances]) + distances + 0.5
    codes = np.full(near.board.codes, math.log(near.board.codes + 1) + 2 * (near.board.cells > 1))
    costs = np.concatenate(
        [np.full(CELLS, 2.0), cells, codes, np.full(len(near.things), math.log(len(near.things)) + 2.5)]
    )
    costs[list(unread)] = np.inf
    return costs


def _tree(examples: Examples, first: list[int]) -> Node:
    """Where the direction matters at all, what was seen in one direction says nothing of the others."""
    tree = examples.tree(first)
    used = {node.feature for _, node in tree.walk() if not node.is_by_heart} & {ACTION, DIRECTION}
    if not used:
        return tree
    costs = np.where(np.isin(np.arange(len(examples.costs)), [ACTION, DIRECTION]), np.inf, examples.costs)
    alike = replace(examples, costs=costs).tree(first)
    return alike if alike.nats <= tree.nats else examples.tree([*first, *sorted(used)])
