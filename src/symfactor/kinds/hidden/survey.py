"""A beam search along a walk. A hypothesis is a cell, with the views and walls that it has met and the map lacks.

Only what all hypotheses agree on is drawn. Where they cannot agree, the walk goes on in a new patch.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.clock import check_time
from symfactor.kinds.hidden.cover import Cells
from symfactor.kinds.hidden.relations import Expectations
from symfactor.kinds.hidden.walk import END, Walk

ODDS, RIVAL = 1e-3, 20
"""The usual odds below which a hypothesis is dropped, and the factor on those at which it casts doubt on its cell."""
MOST_HYPOTHESES, MOST_OPEN_STEPS = 32, 80
DOOR, UNEXPECTED = 8, 0.25
"""The factor on the odds that a link between known cells has opened or shut, and the share of a view that is a miss."""
MEMORY = 12
"""The search is lost if too many views are unexpected within so many steps, and then takes those back."""

Link = tuple[int, int]


@dataclass(eq=False)
class Patch:
    """A map: the cell at some moments, how often each cell showed each view, and each link's moves and stops."""

    path: dict[int, int] = field(default_factory=dict)
    views: defaultdict[int, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    links: dict[Link, list[int]] = field(default_factory=dict)

    def usual_views(self) -> dict[int, int]:
        return {cell: max(seen, key=seen.__getitem__) for cell, seen in self.views.items()}


class _Hypothesis(NamedTuple):
    """`trail` holds its cells since the last that was drawn, and `misses` the moments of its unexpected views."""

    odds: float
    cell: int
    met: dict[int | Link, int]
    trail: list[int]
    misses: tuple[int, ...]


_Option = tuple[float, int, int, Link, int, bool, _Hypothesis]
"""Its odds, a number that breaks ties, its cell and link, whether it is blocked or a miss, and what it goes on from."""


class Surveyor:
    """`odds` are also the chance that a known view or wall turns out otherwise, without noise."""

    def __init__(self, walk: Walk, cells: Cells, expected: Expectations, odds: float = ODDS) -> None:
        self.cells, self.odds, self.noise = cells, odds, max(odds, 1.5 * expected.noise)
        self.views, self.actions, self.shares = walk.views.tolist(), walk.actions.tolist(), walk.shares.tolist()
        self.walls, self.new_views = expected.walls.tolist(), expected.views.tolist()
        self.most_misses = 1 + math.ceil(3 * MEMORY * expected.noise)

    def patches(self) -> Iterator[Patch]:
        """The whole walk, in as few maps as the search can keep together."""
        start = 0
        while start < len(self.views):
            start = self.follow(patch := Patch(), start, 0)
            if patch.path:
                yield patch

    def follow(self, patch: Patch, start: int, cell: int) -> int:
        """Draw the walk from a moment at a cell, until it ends, is lost or is drawn. Gives the moment to go on."""
        beam, first, moment = [_Hypothesis(1.0, cell, {cell: self.views[start]}, [cell], ())], start, start
        while self.actions[moment] != END and moment + 1 not in patch.path:
            if not moment % 1024:
                check_time()
            if len(beam) == 1:
                first = self._draw(patch, first, beam)
                beam[0].met.clear()
            beam, moment = self._step(patch, beam, moment), moment + 1
            if len(beam[0].misses) > self.most_misses:
                for drawn in range(first - 1, max(start, beam[0].misses[0] - MEMORY) - 1, -1):
                    self._count(patch, drawn, -1)
                return max(start + 1, beam[0].misses[0])
            if len(beam) > MOST_HYPOTHESES or moment - first >= MOST_OPEN_STEPS:
                first, was_open = self._draw(patch, first, beam), first
                if first == was_open or len(beam) > MOST_HYPOTHESES:
                    return max(first, min(moment, start + MOST_OPEN_STEPS // 4))
        self._draw(patch, first, beam)
        return moment + 1

    def _options(self, patch: Patch, beam: list[_Hypothesis], moment: int) -> list[_Option]:
        """For each hypothesis, that the step is made and that it is blocked. The likeliest come first."""
        action, view, options = self.actions[moment], self.views[moment + 1], list[_Option]()
        for one in beam:
            target = self.cells.move(one.cell, action)
            link = (one.cell, target) if one.cell < target else (target, one.cell)
            wall = self.walls[moment] if target != one.cell else 0.0
            if tally := patch.links.get(link) or (link in one.met and [1 - one.met[link], one.met[link]]):
                change = DOOR * self.odds if target in patch.views else self.odds
                wall = (1 - change) * tally[1] / sum(tally) + change * wall
            for is_blocked, cell, chance in ((0, target, 1 - wall), (1, one.cell, wall)):
                if seen := patch.views.get(cell):
                    expected = seen.get(view, 0) / seen.total()
                else:
                    expected = one.met.get(cell) == view
                is_new = not seen and cell not in one.met
                chance *= self.new_views[moment] if is_new else expected + self.noise * self.shares[view]
                is_miss = not is_new and expected < UNEXPECTED
                options.append((one.odds * chance, len(options), cell, link, is_blocked, is_miss, one))
        options.sort(reverse=True)
        return [option for option in options if option[0] > self.odds * options[0][0]]

    def _step(self, patch: Patch, beam: list[_Hypothesis], moment: int) -> list[_Hypothesis]:
        """The best first. Those that arrive at one cell become one, which keeps what they agree on."""
        options = self._options(patch, beam, moment)
        view, best = self.views[moment + 1], options[0][0]
        arrived: dict[int, _Hypothesis] = {}
        for odds, _, cell, link, is_blocked, is_miss, one in options:
            if (rival := arrived.get(cell)) and odds < RIVAL * self.odds * rival.odds * best:
                continue
            met, trail = (one.met, one.trail) if len(options) == 1 else (dict(one.met), list(one.trail))
            met[link] = is_blocked
            met.setdefault(cell, view)
            trail.append(cell)
            if rival:
                met = dict(met.items() & rival.met.items())
                trail = [own if own == other else UNKNOWN for own, other in zip(trail, rival.trail, strict=True)]
                arrived[cell] = _Hypothesis(rival.odds + odds / best, cell, met, trail, rival.misses)
            else:
                misses = (*(miss for miss in one.misses if miss > moment - MEMORY), *[moment + 1] * is_miss)
                arrived[cell] = _Hypothesis(odds / best, cell, met, trail, misses)
        return list(arrived.values())

    def _draw(self, patch: Patch, first: int, beam: list[_Hypothesis]) -> int:
        """The trails, from the moment `first`, as far as they agree on anything. Gives the first moment left."""
        agreed = [
            cells[0] if len(set(cells)) == 1 else UNKNOWN for cells in zip(*(one.trail for one in beam), strict=True)
        ]
        while agreed and agreed[-1] == UNKNOWN:
            agreed.pop()
        for moment, cell in enumerate(agreed, first):
            if cell != UNKNOWN and moment not in patch.path:
                patch.path[moment] = cell
                self._count(patch, moment, 1)
        for one in beam:
            del one.trail[: len(agreed)]
        return first + len(agreed)

    def _count(self, patch: Patch, moment: int, sign: int) -> None:
        """Add a moment of the path to the map, with the step to it; or take it off both."""
        if (cell := patch.path.get(moment)) is None:
            return
        view, before, action = self.views[moment], patch.path.get(moment - 1), self.actions[moment - 1]
        patch.views[cell][view] += sign
        if before is not None and action != END:
            target = self.cells.move(before, action)
            link = (before, target) if before < target else (target, before)
            tally = patch.links.setdefault(link, [0, 0])
            tally[cell != target] += sign
            if min(tally) < 0 or not any(tally):
                del patch.links[link]
        if sign < 0:
            del patch.path[moment]
            patch.views[cell] += Counter()
            if not patch.views[cell]:
                del patch.views[cell]

    def nats(self) -> float:
        """The length of the walk's views, given its actions and its maps, and of those maps."""
        total = -sum(math.log(self.shares[view]) for view in self.views)
        for patch in self.patches():
            for cell, view in patch.usual_views().items():
                usual, others = patch.views[cell][view], patch.views[cell].total() - patch.views[cell][view]
                total += (usual - 1) * math.log(self.shares[view]) - others * math.log(self.noise)
            total += sum(bool(stops) - min(moves, stops) * math.log(self.odds) for moves, stops in patch.links.values())
        return total
