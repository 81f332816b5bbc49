"""`explore`: transitions from an agent that goes where its log has most to learn."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xxhash

from symfactor.data.collect import Episode, Recorder, recorder, step_budget
from symfactor.data.options import Names
from symfactor.data.text import counted
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.recipes.fitting import fit

MOST_REPEATS, REPEATED_SHARE = 300, 0.5
"""Moves that are made again, to see whether they have one outcome: so many, or this share of all."""
LEAST_TRIES, CAUTION = 8, 3
"""Where outcomes differ: how often each move is tried before a model is fitted, and the random steps a surprise."""
LEAST_RESETS, RESETS_A_START = 50, 10
"""So many fresh episodes in a row must offer nothing new, for every start that was seen."""


def explore(
    env: Any,
    steps: int | None = None,
    seed: int = 0,
    *,
    render: bool = False,
    actions: Sequence[int] | None = None,
    observations: Names = None,
    env_kwargs: Mapping[str, Any] | None = None,
    wrappers: Sequence[str] = (),
    progress: Callable[[str, int, int], None] | None = None,
) -> Transitions:
    """Try every move that can be reached, by plans to those not yet tried, and stop when nothing is left.

    The arguments are those of `collect`, and `steps` is the most that it takes. The environment is a single one with
    discrete actions. Its action mask is obeyed, and an episode is given up once nothing new lies within its reach.
    """
    with recorder(env, seed, render, actions, observations, env_kwargs, wrappers) as taken:
        if not taken.choices or hasattr(taken.env, "num_envs"):
            raise InputError(
                "explore needs one environment with a Discrete action space. For any other, use `collect`."
            )
        first = taken.reset(int(seed))[0]
        explorer = Explorer(taken, first, np.random.default_rng([seed, 1]))
        is_done = explorer.run(step_budget(steps, first), seed, progress)
        data = explorer.log()
    left = "Nothing was left to try" if is_done else "The steps ran out before every move was known"
    data.notes.append(
        f"{left}: the log has {counted(len(explorer.outcomes), 'different move')} in {counted(len(data), 'row')}."
    )
    return data


class Explorer:
    """A state is an observation, by its digest. A move is a state and an action, and leads to states or to `None`.

    None stands for the end of an episode.
    """

    def __init__(self, taken: Recorder, first: list[np.ndarray], rng: np.random.Generator) -> None:
        self.recorder, self.rng = taken, rng
        self.outcomes: dict[tuple[int, int], Counter[int | None]] = {}
        self.legal: dict[int, list[int]] = {}
        self.entered_by: dict[int, int] = {}
        self.undoes: dict[int, Counter[int]] = defaultdict(Counter)
        self.episodes: list[Episode] = []
        self.masks: list[list[int]] = []
        self.starts: set[int] = set()
        self.spent: set[int] = set()
        self.plan: deque[tuple[int, int]] = deque()
        self.wanted_tries, self.repeats, self.surprises, self.horizon = 1, 0, 0, np.inf
        self.failures = self.random_steps = 0
        self.last: tuple[int, int] | None = None
        self._begin(first)

    def run(self, steps: int, seed: int, progress: Callable[[str, int, int], None] | None) -> bool:
        """Returns whether nothing is left to try."""
        idle_resets = 0
        while len(self.masks) < steps:
            if self.wanted_tries == 2 and not self.surprises and self._has_repeated_enough():
                return True
            if (action := self._next_action()) is not None:
                idle_resets = 0
                self._step(action)
                if progress and len(self.masks) % 100 == 0:
                    progress("Exploring", len(self.masks), steps)
            elif idle_resets < max(LEAST_RESETS, RESETS_A_START * len(self.starts)):
                idle_resets += 1
                self._begin(self.recorder.reset(None)[0])
            elif self._is_settled(seed):
                return True
            else:
                self.wanted_tries, idle_resets = 2 * self.wanted_tries, 0
                self.spent.clear()
        return False

    def log(self) -> Transitions:
        data = self.recorder.transitions(self.episodes)
        allowed = np.array([[label in legal for label in data.labels] for legal in self.masks])
        data.allowed = None if allowed.all() else allowed
        return data

    def _has_repeated_enough(self) -> bool:
        is_whole = all(move in self.outcomes for move in self.plan) and self._has_tried_all(self.state)
        return is_whole and self.repeats >= min(MOST_REPEATS, REPEATED_SHARE * len(self.outcomes))

    def _has_tried_all(self, state: int) -> bool:
        return all((state, action) in self.outcomes for action in self.legal[state])

    def _is_settled(self, seed: int) -> bool:
        """Once every move within reach was tried as often as is wanted. A table cannot tell that of a random world."""
        if not self.surprises or not self.masks:
            return self.wanted_tries > 1
        if self.wanted_tries < LEAST_TRIES:
            return False
        model = fit(self.log(), seed=seed)
        return model.structure.explained and not model.untried(1)

    def _begin(self, seen: list[np.ndarray]) -> None:
        if self.episodes and not self.episodes[-1].actions:
            self.episodes.pop()
        self.episodes.append(Episode([seen], []))
        self.state, self.last = self._noted(seen), None
        self.starts.add(self.state)
        self.plan.clear()

    def _noted(self, seen: list[np.ndarray]) -> int:
        state = _digest(seen)
        if state not in self.legal:
            self.spent.clear()
        self.legal[state] = self.recorder.legal_actions()
        return state

    def _step(self, action: int) -> None:
        source, episode = self.state, self.episodes[-1]
        self.masks.append(self.legal[source])
        ((reached, fresh),) = self.recorder.step([action])
        assert reached is not None
        episode.frames.append(reached)
        episode.actions.append(action)
        target = None if self.recorder.has_terminated else _digest(reached)
        outcomes = self.outcomes.setdefault((source, action), Counter())
        self.repeats += bool(outcomes)
        self.surprises += outcomes[target] < max(outcomes.values(), default=0)
        outcomes[target] += 1
        if fresh is not None:
            self.horizon = self.horizon if self.recorder.has_terminated else len(episode.actions)
            if target is not None:
                self.legal.setdefault(target, self.recorder.choices)
            self._begin(fresh)
            return
        self.state = self._noted(reached)
        if self.state != source:
            self.entered_by.setdefault(self.state, action)
            if self.last and self.last[0] == self.state:
                self.undoes[self.last[1]][action] += 1
            self.last = source, action

    def _next_action(self) -> int | None:
        """None if nothing is wanted that this episode could still reach."""
        if self.plan and (self.plan[0][0] != self.state or self.plan[0][1] not in self.legal[self.state]):
            # Among views that look alike, the same plan may fail for ever. So each failure adds a random step.
            self.failures += 1
            self.random_steps = self.failures - 1
            self.plan.clear()
        if self.random_steps and self.legal[self.state]:
            self.random_steps -= 1
            return int(self.rng.choice(self.legal[self.state]))
        if not (plan := self.plan or self._route()):
            return None
        # Choices that follow from the view alone would hide the group behind such views.
        if self.rng.random() < CAUTION * self.surprises / (1 + self.repeats):
            self.plan.clear()
            return int(self.rng.choice(self.legal[self.state]))
        self.plan = plan
        if len(plan) == 1:
            self.failures = 0
        return plan.popleft()[1]

    def _route(self) -> deque[tuple[int, int]]:
        """The moves to the nearest wanted one, breadth first over every outcome seen, the commonest first."""
        if self.state in self.spent:
            return deque()
        parents: dict[int, tuple[int, int] | None] = {self.state: None}
        level, age = [self.state], len(self.episodes[-1].actions)
        while level and age < self.horizon:
            following = []
            for state in level:
                if (wanted := self._wanted_action(state)) is not None:
                    route = deque([(state, wanted)])
                    while move := parents[route[0][0]]:
                        route.appendleft(move)
                    return route
                for action in self.legal[state]:
                    for target, _ in self.outcomes[state, action].most_common():
                        if target is not None and target not in parents:
                            parents[target] = state, action
                            following.append(target)
            level, age = following, age + 1
        self.spent.update(parents if not level else ())
        return deque()

    def _wanted_action(self, state: int) -> int | None:
        """The least tried. Among those, the way back comes last, so that a branch is tried whole first."""
        tries = {action: self.outcomes.get((state, action), Counter()).total() for action in self.legal[state]}
        if not (wanted := [action for action, count in tries.items() if count < self.wanted_tries]):
            return None
        came_by = self.last[1] if self.surprises and self.last else self.entered_by.get(state, -1)
        back = {action for action, _ in self.undoes[came_by].most_common(1)}
        return min(wanted, key=lambda action: (action in back, tries[action], self.rng.random()))


def _digest(seen: list[np.ndarray]) -> int:
    return xxhash.xxh3_64_intdigest(b"".join(field.tobytes() for field in seen))
