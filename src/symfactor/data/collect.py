"""`collect`: transitions from a Gymnasium environment under a seeded random policy."""

import copy
import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import EnumType
from functools import reduce
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.faults import needing_extra
from symfactor.data.fields import Field
from symfactor.data.notes import listed
from symfactor.data.observations import as_array, column_names
from symfactor.data.options import Names, ReadOptions
from symfactor.data.rows import SelectedRows, episode_rows
from symfactor.data.spaces import ObservationFields, space_action_kind
from symfactor.data.steppers import stepper_for
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

DEFAULT_STEPS = 20_000
# Unless the user asks for a number of steps, large frames end the walk here.
DEFAULT_BYTES = 2**28
MAX_BYTES = 8 * limits.GIB


def collect(
    env: Any,
    steps: int | None = None,
    *,
    seed: int = 0,
    render: bool = False,
    actions: Sequence[int] | None = None,
    observations: Names = None,
    env_kwargs: Mapping[str, Any] | None = None,
    wrappers: Sequence[str] = (),
    progress: Callable[[str, int, int], None] | None = None,
) -> Transitions:
    """Walk at random in an environment, and start again whenever an episode ends.

    Args:
        env: a Gymnasium environment or a vector of them, Stable-Baselines3's too, which stays open; or an id,
            `module:Id-v0` or `module:Class`.
        steps: how many transitions; by default 20,000, or as many as fill 256 MiB.
        render: record the rendered frames, not the observations.
        actions: use only these actions of a Discrete space, or move only these coordinates of a Box.
        observations: use only these fields of a Dict observation.
        env_kwargs: arguments for making the environment from its id.
        wrappers: each as `module:Class`, to put round the environment in this order.
    """
    with recorder(env, seed, render, actions, observations, env_kwargs, wrappers) as taken:
        policy = _policy(taken.stepper.action_space, actions, seed)
        return taken.transitions(_walk(taken, policy, steps, seed, progress))


class Episode(NamedTuple):
    """The fields of each of T + 1 observations, and T actions."""

    frames: list[list[np.ndarray]]
    actions: list[Any]


class Recorder:
    """An environment that is ready to step. `choices` are the actions to use, if its space is Discrete."""

    def __init__(self, env: Any, render: bool, actions: Sequence[int] | None, observations: Names) -> None:
        from gymnasium.spaces import Discrete

        self.env, self.stepper = env, stepper_for(env, render)
        space, options = self.stepper.action_space, ReadOptions(observations=observations)
        self.kind = space_action_kind(space)
        self.fields = None if render else ObservationFields(self.stepper.observation_space, options)
        self.choices = _chosen(space, actions) if isinstance(space, Discrete) else []

    def look(self, observation: Any) -> list[np.ndarray]:
        return self.fields.pick(observation) if self.fields else [np.array(observation)]

    def legal_actions(self) -> list[int]:
        """By the action mask in a single environment's info or observation, or that it gives when asked."""
        masks = [
            part["action_mask"] for part in self.stepper.latest if isinstance(part, Mapping) and "action_mask" in part
        ]
        if not masks and getattr(self.env, "has_wrapper_attr", lambda _: False)("action_masks"):
            masks = [self.env.get_wrapper_attr("action_masks")()]
        space = self.stepper.action_space
        if not masks or np.shape(masks[0]) != (space.n,):
            return self.choices
        return [action for action in self.choices if masks[0][action - space.start]]

    def transitions(self, episodes: list[Episode]) -> Transitions:
        if not (episodes := [episode for episode in episodes if episode.actions]):
            raise InputError("There are no transitions: the environment's action mask allows no action at the start.")
        by_field = zip(*(seen for episode in episodes for seen in episode.frames), strict=True)
        seen, fields = [as_array(field, "the observations") for field in by_field], self.fields
        frames, widths = fields.observed(seen) if fields else (seen[0], {})
        rows, notes = episode_rows([len(episode.frames) for episode in episodes]), fields.notes if fields else []
        taken = [action for episode in episodes for action in episode.actions]
        before, after = SelectedRows(frames, rows), SelectedRows(frames, rows + 1)
        data = Transitions(before, taken, after, action_kind=self.kind, notes=notes)
        data.column_names = column_names(widths)
        data.source_fields = fields.fields if fields else [Field("", frames.shape[1:])]
        names = _action_names(self.env)
        if not data.continuous and all(label in names for label in data.labels):
            data.action_names = [names[label] for label in data.labels]
        return data


@contextmanager
def recorder(
    env: Any,
    seed: int,
    render: bool,
    actions: Sequence[int] | None,
    observations: Names,
    env_kwargs: Mapping[str, Any] | None,
    wrappers: Sequence[str],
) -> Iterator[Recorder]:
    """For the arguments of `collect`."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, and at least 0, not {seed!r}.")
    with _environment(env, dict(env_kwargs or {}), render) as made:
        yield Recorder(reduce(_wrapped, wrappers, made), render, actions, observations)


def step_budget(steps: int | None, first: list[np.ndarray]) -> int:
    """The steps that were asked for, or else the default for observations like the first."""
    if steps is not None and not (isinstance(steps, Real) and 0 < steps <= limits.MAX_ROWS):
        raise InputError(f"The number of steps must be from 1 to {limits.MAX_ROWS:,}.")
    size = max(1, sum(field.nbytes for field in first))
    steps = steps or max(1, min(DEFAULT_STEPS, DEFAULT_BYTES // size))
    limits.check_bytes(f"Collecting {steps:,} steps", steps * size, MAX_BYTES, "Take fewer steps, or smaller frames.")
    return steps


def _action_names(env: Any) -> dict[Any, str]:
    """By number: Atari's meanings, or the members of an enumeration such as MiniGrid's."""
    inner = getattr(getattr(env, "envs", [env])[0], "unwrapped", None)
    # A wrapper may number the actions anew.
    if getattr(inner, "action_space", None) != getattr(env, "single_action_space", env.action_space):
        return {}
    if callable(meanings := getattr(inner, "get_action_meanings", None)):
        return dict(enumerate(map(str, meanings())))
    members = getattr(inner, "actions", None)
    named: Mapping[str, Any] = members.__members__ if isinstance(members, EnumType) else {}
    return {member.value: member.name for member in named.values()}


def _walk(
    taken: Recorder,
    policy: Callable[[], Any],
    steps: int | None,
    seed: int,
    progress: Callable[[str, int, int], None] | None,
) -> list[Episode]:
    running = [Episode([taken.look(observation)], []) for observation in taken.stepper.reset(int(seed))]
    episodes, count, steps = list(running), 0, step_budget(steps, running[0].frames[0])
    while count < steps:
        actions = [policy() for _ in running]
        for lane, (reached, fresh) in enumerate(taken.stepper.step(list(map(copy.copy, actions)), taken.look)):
            if reached is not None and count < steps:
                running[lane].frames.append(reached)
                running[lane].actions.append(actions[lane])
                count += 1
                if progress and (count % 100 == 0 or count == steps):
                    progress("Collecting", count, steps)
            if fresh is not None:
                running[lane] = Episode([fresh], [])
                episodes.append(running[lane])
    return episodes


def _policy(space: Any, subset: Sequence[int] | None, seed: int) -> Callable[[], Any]:
    from gymnasium import spaces

    # The environment is seeded with `seed` itself, and must not draw the same numbers as the policy.
    random = np.random.default_rng([seed, 1])
    space = copy.deepcopy(space)
    space.seed(int(random.integers(2**31)))
    if subset is None:
        return space.sample
    chosen = _chosen(space, subset)
    if isinstance(space, spaces.Discrete):
        return lambda: chosen[random.integers(len(chosen))]
    moved = np.isin(np.arange(space.low.size), chosen).reshape(space.shape)
    return lambda: np.where(moved, space.sample(), 0).astype(space.dtype)


def _chosen(space: Any, subset: Sequence[int] | None) -> list[int]:
    """Actions of a Discrete space, or coordinates of a Box."""
    from gymnasium import spaces

    if not isinstance(space, spaces.Discrete | spaces.Box):
        raise InputError("A subset of the actions needs a Discrete or a Box action space.")
    first, count = (int(space.start), int(space.n)) if isinstance(space, spaces.Discrete) else (0, space.low.size)
    if subset is not None and (not len(subset) or any(action not in range(first, first + count) for action in subset)):
        raise InputError(f"The actions must be among {first} to {first + count - 1}, but are {listed(subset)}.")
    return sorted(set(map(int, range(first, first + count) if subset is None else subset)))


@contextmanager
def _environment(env: Any, arguments: dict[str, Any], render: bool) -> Iterator[Any]:
    with needing_extra("gym", "Collecting"):
        import gymnasium
    if not isinstance(env, str) and (arguments or not hasattr(env, "action_space")):
        raise InputError("Give a Gymnasium environment, or its id; env_kwargs go only with an id.")
    made = (
        _make(env, {"render_mode": "rgb_array", **arguments} if render else arguments) if isinstance(env, str) else env
    )
    try:
        yield made
    except gymnasium.error.Error as error:
        raise InputError(f"The environment failed: {error}") from error
    finally:
        if made is not env:
            made.close()


def _wrapped(env: Any, name: str) -> Any:
    try:
        return resolve_name(name)(env)
    except (ImportError, AttributeError, TypeError, ValueError, AssertionError) as error:
        raise InputError(f"The wrapper {name} cannot be used: {error}. Name it as module:Class.") from error


def _make(name: str, arguments: dict[str, Any]) -> Any:
    import gymnasium

    module, _, rest = name.rpartition(":")
    try:
        if name.startswith(("MiniGrid-", "BabyAI-")):
            importlib.import_module("minigrid")
        if name.startswith("MinAtar/") and name not in gymnasium.registry:
            importlib.import_module("minatar.gym").register_envs()
        if module and callable(maker := getattr(importlib.import_module(module), rest, None)):
            made = maker(**arguments)
        else:
            made = gymnasium.make(name, disable_env_checker=True, **arguments)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError, AssertionError) as error:
        raise InputError(f"The environment {name} cannot be made: {error}") from error
    if not all(hasattr(made, part) for part in ("action_space", "step", "close")):
        raise InputError(f"{name} is no Gymnasium environment.")
    return made
