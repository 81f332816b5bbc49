"""The agent is the thing whose place shifts with the action. Its symbols may show a heading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.clock import check_time
from symfactor.core.independence import SIGNIFICANT, cell_surprise
from symfactor.core.statistics import evenly
from symfactor.data.frames import FrameGraph
from symfactor.kinds.rules.grid import LONGEST_SIDE, Grid, possible_grids, symbols_in

DIRECTIONS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
"""The step of each heading. With y downwards, they go round clockwise."""
REACH = 3
"""A rule reads and changes the cells within so many steps of the agent."""
NEARLY_ALWAYS = 0.98
SELDOM = 0.2
"""An action that moves the agent this much less often than another does has no step of its own."""
SEARCH_VALUES, LEAST_ROWS, MOST_ROWS = 10**6, 150, 2000
_NAMED_STEPS = {"left": (0, -1), "right": (0, 1), "up": (1, -1), "down": (1, 1)}


@dataclass(frozen=True, eq=False)
class Agent:
    """Its `symbols` (S,) as a mask, its cell (F,) in each frame or UNKNOWN, and how surely the actions move it."""

    symbols: np.ndarray
    cells: np.ndarray
    surprise: float


@dataclass(frozen=True, eq=False)
class Motion:
    """What each of m actions does to the agent when nothing is in the way.

    Attributes:
        headings: (S,) of each of the agent's symbols, all 0 if it has no heading; UNKNOWN for the other symbols.
        steps: (m, 3) added to x, y and the heading, at heading 0.
        wraps: whether a step off each axis comes back at its other end.
    """

    headings: np.ndarray
    steps: np.ndarray
    wraps: list[bool]


def find_grid(log: FrameGraph) -> Grid | None:
    """The way of cutting frames into cells that shows an agent with the fewest symbols."""
    rows = int(np.clip(SEARCH_VALUES // np.prod(log.shape), LEAST_ROWS, MOST_ROWS))
    changing = np.flatnonzero(log.sources != log.targets)
    if not len(changing):
        return None
    some = log.subgraph(changing[evenly(len(changing), rows)])
    frames, glances = some.frames(slice(None)), list[tuple[int, int, int, Grid]]()
    for grid in possible_grids(log.shape, log.fields):
        check_time()
        if found := symbols_in(grid, iter([frames[evenly(len(frames), 8)]])):
            glances.append((len(found[1]), found[0].size, len(glances), grid))
    for *_, grid in sorted(glances):
        check_time()
        if (found := symbols_in(grid, iter([frames]))) and (agent := find_agent(found[0], some)):
            grid = _folded(grid, agent, some)
            # A lone mark on a blank grid is a one-hot number, which shows nothing that a rule could read.
            if max(grid.sides) <= LONGEST_SIDE and (~agent.symbols).sum() > 1 and _moves_nearby(grid, some, frames):
                return grid
    return None


def find_agent(symbols: np.ndarray, log: FrameGraph) -> Agent | None:
    """Among the `symbols` (F, cells) of the log's frames, a set of which each frame shows one."""
    kinds = int(symbols.max()) + 1
    counts = symbol_counts(symbols, kinds)
    is_shown, agents, tried = (counts == 1) & (counts.max(0) == 1), [], np.zeros(kinds, bool)
    for seed in np.flatnonzero(is_shown.any(0)).tolist():
        if tried[seed]:
            continue
        own = _with_successors(seed, is_shown, log)
        is_there = np.asarray(is_shown[:, own].any(1))
        if is_there[log.sources].mean() >= NEARLY_ALWAYS:
            tried |= own
            cells = np.where(is_there, own[symbols].argmax(1), UNKNOWN)
            shifts, worn = cells[log.targets] - cells[log.sources], symbols[log.sources, cells[log.sources]]
            # Among rows that all change the frame, an action that only turns shows by moving nothing.
            agents.append(Agent(own, cells, cell_surprise(log.actions, shifts, worn)))
    best = max(agents, key=lambda agent: agent.surprise, default=None)
    return best if best and best.surprise > SIGNIFICANT else None


def symbol_counts(symbols: np.ndarray, kinds: int) -> np.ndarray:
    """(F, kinds) for symbols (F, cells)."""
    return np.array([np.count_nonzero(symbols == kind, axis=1) for kind in range(kinds)]).T.reshape(-1, kinds)


def _with_successors(seed: int, is_shown: np.ndarray, log: FrameGraph) -> np.ndarray:
    """(S,) the seed, and each symbol that comes when those go, or goes when they come, and never stands beside them."""
    own = np.arange(is_shown.shape[1]) == seed
    while True:
        is_there = np.asarray(is_shown[:, own].any(1))
        ends = np.stack([log.sources, log.targets])
        ends = ends[:, is_there[ends[0]] != is_there[ends[1]]]
        votes = is_shown[ends[~is_there[ends]]].sum(0) * ~is_shown[is_there].any(0)
        if not votes.any():
            return own
        own[votes.argmax()] = True


def _folded(grid: Grid, agent: Agent, log: FrameGraph) -> Grid:
    """A strip, cut into rows as long as the agent's commonest long step."""
    cells, (before, after) = max(grid.sides), agent.cells[[log.sources, log.targets]]
    leaps = np.abs(after - before)[(before != UNKNOWN) & (after != UNKNOWN)]
    leaps = leaps[(leaps > 1) & (cells % leaps.clip(1) == 0)]
    if min(grid.sides) > 1 or not len(leaps):
        return grid
    across, channels = int(np.bincount(leaps).argmax()), grid.columns.shape[2]
    sides = [cells // across, across]
    return replace(grid, shape=[channels, *sides] if grid.channels_first else [*sides, channels])


def _moves_nearby(grid: Grid, log: FrameGraph, frames: np.ndarray) -> bool:
    found = symbols_in(grid, iter([frames]))
    if not (found and (agent := find_agent(found[0], log))):
        return False
    lengths = np.abs(_shifts(grid, agent, log)).sum(1)
    return bool(2 * np.count_nonzero(lengths > REACH) < np.count_nonzero(lengths))


def motion_of(grid: Grid, symbols: np.ndarray, agent: Agent, log: FrameGraph) -> Motion:
    shifts, actions, count = _shifts(grid, agent, log), log.actions, len(log.labels)
    before, after = (symbols[ends, agent.cells[ends]] for ends in (log.sources, log.targets))
    is_known = (agent.cells[log.sources] != UNKNOWN) & (agent.cells[log.targets] != UNKNOWN)
    headings = _headings(shifts, actions, before, agent.symbols)
    is_known &= (headings[before] != UNKNOWN) & (headings[after] != UNKNOWN)
    turns = np.where(is_known, (headings[after] - headings[before]) % 4, 0)
    moves = np.column_stack([turned(shifts, -headings[before]), turns])
    steps = _usual(moves[is_known], actions[is_known], log.counts[is_known], count)
    if (steps[:, 2] % 2 == 1).any() and (turns == steps[actions, 2])[is_known].mean() > 0.75:
        # A symbol that was never seen to walk, as in a doorway or on the goal, has the heading that it was given.
        for _ in DIRECTIONS:
            rows = np.flatnonzero((headings[before] != UNKNOWN) & (headings[after] == UNKNOWN) & agent.symbols[after])
            headings[after[rows]] = (headings[before[rows]] + steps[actions[rows], 2]) % 4
        return Motion(np.where(agent.symbols, headings.clip(0), UNKNOWN), steps, [False, False])
    steps = _usual(np.pad(shifts, ((0, 0), (0, 1))), actions, log.counts, count)
    own, sides = steps[actions, :2], np.array(grid.sides)
    wraps = ((shifts == own - np.sign(own) * sides) & (own != 0) & (sides > 2)).any(0)
    return Motion(np.where(agent.symbols, 0, UNKNOWN), steps, wraps.tolist())


def turned(shifts: np.ndarray, quarters: np.ndarray | int) -> np.ndarray:
    """Shifts (…, 2) after so many quarter turns (…)."""
    return shifts[..., :1] * DIRECTIONS[quarters % 4] + shifts[..., 1:] * DIRECTIONS[(quarters + 1) % 4]


def _shifts(grid: Grid, agent: Agent, log: FrameGraph) -> np.ndarray:
    """(E, 2), and 0 where a frame lacks the agent."""
    before, after = agent.cells[[log.sources, log.targets]]
    shifts = np.subtract(np.divmod(after, grid.sides[1]), np.divmod(before, grid.sides[1])).T
    return shifts * ((before != UNKNOWN) & (after != UNKNOWN))[:, None]


def _headings(shifts: np.ndarray, actions: np.ndarray, worn: np.ndarray, is_agent: np.ndarray) -> np.ndarray:
    """(S,) the way that the action which moves the agent most takes each of its symbols, or UNKNOWN."""
    rows = np.flatnonzero(shifts.any(1))
    rows = rows[actions[rows] == np.bincount(actions[rows], minlength=1).argmax()]
    votes = np.zeros((len(is_agent), 4))
    np.add.at(votes, (worn[rows], (shifts[rows] @ DIRECTIONS.T).argmax(1)), 1)
    return np.where(votes.any(1), votes.argmax(1), UNKNOWN)


def _usual(moves: np.ndarray, actions: np.ndarray, counts: np.ndarray, count: int) -> np.ndarray:
    """(m, 3) each action's commonest among the moves (E, 3) within reach, apart from staying."""
    steps, rates = np.zeros((count, 3), np.int64), np.zeros(count)
    is_move = moves.any(1) & (np.abs(moves[:, :2]).sum(1) <= REACH)
    for action in np.unique(actions[is_move]):
        own = is_move & (actions == action)
        _, firsts, kinds = np.unique(keys(moves[own]), return_index=True, return_inverse=True)
        totals = np.bincount(kinds, counts[own])
        steps[action], rates[action] = (
            moves[own][firsts[totals.argmax()]],
            totals.max() / counts[actions == action].sum(),
        )
    # No wall stops a turn, so in a cramped room a step is measured only against other steps.
    is_step = steps[:, :2].any(1)
    rivals = np.where(is_step, rates[is_step].max(initial=0), rates.max())
    return steps * (rates >= SELDOM * rivals)[:, None]


def is_mirrored(grid: Grid, motion: Motion, names: Sequence[str]) -> bool:
    """Whether x and y should change places, for the actions' `names` to mean what they say."""
    votes = 0
    for name, step in zip(names, motion.steps.tolist(), strict=True):
        if name.casefold() in _NAMED_STEPS:
            axis, sign = _NAMED_STEPS[name.casefold()]
            votes += (step[1 - axis] != 0) - (step[axis] != 0) + (step[2] == -sign % 4) - (step[2] == sign % 4)
    # Without names, a picture is as it looks, and an array that is indexed by x and y is the usual one with a heading.
    return votes > 0 or (not votes and grid.tile == 1 and bool(motion.steps[:, 2].any()))
