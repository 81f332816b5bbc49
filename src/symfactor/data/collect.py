"""`collect`: transitions from a Gymnasium environment under a seeded random policy."""

import copy
import importlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from enum import EnumType
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from symfactor.data import limits
from symfactor.data.fields import Field
from symfactor.data.notes import listed, needing_extra, refusing
from symfactor.data.observations import as_array, column_names
from symfactor.data.options import Names, ReadOptions
from symfactor.data.rows import SelectedRows, episode_rows
from symfactor.data.spaces import ObservationFields, space_action_kind
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

DEFAULT_STEPS = 20_000
# Unless the user asks for a number of steps, large frames end the walk here.
DEFAULT_BYTES = 2**28
MAX_BYTES = 8 * limits.GIB

Seen = list[np.ndarray]
"""A copy of each field of one observation."""
Outcome = tuple[Seen | None, Seen | None]
"""What an action led to, unless the step was spent on a reset; and the first observation of a new episode, if any."""

_MISUSE = (ImportError, AttributeError, TypeError, ValueError, KeyError, AssertionError)
_OLD_API = (
    "This environment has the old Gym API, or Gym's spaces. Gymnasium's reset gives (observation, info), and its step "
    "five values. Port it, or wrap it with Shimmy: shimmy.GymV21CompatibilityV0(env=env), or GymV26CompatibilityV0."
)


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
        policy = _policy(taken.action_space, actions, seed)
        running = [Episode([seen], []) for seen in taken.reset(int(seed))]
        episodes, count, steps = list(running), 0, step_budget(steps, running[0].frames[0])
        while count < steps:
            chosen = [policy() for _ in running]
            for lane, (reached, fresh) in enumerate(taken.step(list(map(copy.copy, chosen)))):
                if reached is not None and count < steps:
                    running[lane].frames.append(reached)
                    running[lane].actions.append(chosen[lane])
                    count += 1
                    if progress and (count % 100 == 0 or count == steps):
                        progress("Collecting", count, steps)
                if fresh is not None:
                    running[lane] = Episode([fresh], [])
                    episodes.append(running[lane])
        return taken.transitions(episodes)


class Episode(NamedTuple):
    """The fields of each of T + 1 observations, and T actions."""

    frames: list[Seen]
    actions: list[Any]


class Recorder:
    """An environment that is ready to step. With `render`, its rendered frames stand for its observations.

    `choices` are the actions to use, if its space is Discrete. `has_terminated` is about its last step.
    """

    def __init__(self, env: Any, render: bool, actions: Sequence[int] | None, observations: Names) -> None:
        from gymnasium.spaces import Discrete

        self.env, self.action_space = env, getattr(env, "single_action_space", env.action_space)
        self.kind = space_action_kind(self.action_space)
        space = getattr(env, "single_observation_space", env.observation_space)
        self.fields = None if render else ObservationFields(space, ReadOptions(observations=observations))
        self.choices = _chosen(self.action_space, actions) if isinstance(self.action_space, Discrete) else []
        self.has_terminated = False

    def reset(self, seed: int | None) -> list[Seen]:
        """Each environment's first observation."""
        with _refusing_the_old_api(TypeError, "seed|unpack"):
            self._latest = result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise InputError(_OLD_API)
        return [self._look(result[0])]

    def step(self, actions: list[Any]) -> list[Outcome]:
        # Gymnasium's own wrappers unpack the result too.
        with _refusing_the_old_api(ValueError, "expected 5, got 4"):
            observation, _, terminated, truncated, info = self.env.step(actions[0])
        self._latest, self.has_terminated = (observation, info), bool(terminated)
        # Resetting at once also keeps an autoreset wrapper from spending a step on it.
        return [(self._look(observation), self.reset(None)[0] if terminated or truncated else None)]

    def _look(self, observation: Any) -> Seen:
        """A copy, since the next step or a reset may overwrite it."""
        if self.fields:
            return self.fields.pick(observation)
        if self.env.render_mode != "rgb_array" or (frame := self.env.render()) is None:
            raise InputError('The environment renders no frames. Make it with render_mode="rgb_array".')
        return [as_array(frame, "the frames").copy()]

    def legal_actions(self) -> list[int]:
        """By the action mask in a single environment's info or observation, or that it gives when asked."""
        masks = [part["action_mask"] for part in self._latest if isinstance(part, Mapping) and "action_mask" in part]
        if not masks and getattr(self.env, "has_wrapper_attr", lambda _: False)("action_masks"):
            masks = [self.env.get_wrapper_attr("action_masks")()]
        if not masks or np.shape(masks[0]) != (self.action_space.n,):
            return self.choices
        return [action for action in self.choices if masks[0][action - self.action_space.start]]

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


class _VectorRecorder(Recorder):
    """Gymnasium's resets in the step after an end, in the same step, or when asked; Stable-Baselines3's in the same."""

    def reset(self, seed: int | None) -> list[Seen]:
        self._is_sb3 = hasattr(self.env, "step_wait") and not hasattr(self.env, "single_action_space")
        mode = "SameStep" if self._is_sb3 else self.env.metadata.get("autoreset_mode", "NextStep")
        self._mode, self._ended = getattr(mode, "value", mode), np.zeros(self.env.num_envs, bool)
        if self._mode == "SameStep" and not self.fields:
            cure = "Use next-step autoreset, or a single environment."
            raise InputError(f"With same-step autoreset, as Stable-Baselines3's, no final frame is rendered. {cure}")
        if self._is_sb3:
            self.env.seed(seed)
        return self._each(self.env.reset() if self._is_sb3 else self.env.reset(seed=seed)[0])

    def step(self, actions: list[Any]) -> list[Outcome]:
        observations, _, *flags, infos = self.env.step(np.array(actions))
        seen, ended = self._each(observations), np.any(flags, axis=0)
        if self._mode == "NextStep":
            were_reset, self._ended = self._ended, ended
            return [(None, now) if was else (now, None) for now, was in zip(seen, were_reset, strict=True)]
        if self._mode == "SameStep":
            finals = [one.get("terminal_observation") for one in infos] if self._is_sb3 else infos.get("final_obs")
            return [(self._look(finals[at]), now) if ended[at] else (now, None) for at, now in enumerate(seen)]
        fresh = self._each(self.env.reset(options={"reset_mask": ended})[0]) if ended.any() else []
        return [(now, fresh[at] if ended[at] else None) for at, now in enumerate(seen)]

    def _each(self, batch: Any) -> list[Seen]:
        return [list(fields) for fields in zip(*self._look(batch), strict=True)]


@contextmanager
def _refusing_the_old_api(kind: type[Exception], words: str) -> Iterator[None]:
    try:
        yield
    except kind as error:
        if re.search(words, str(error)):
            raise InputError(_OLD_API) from error
        raise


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
    with needing_extra("gym", "Collecting"):
        import gymnasium
    if not isinstance(env, str) and (env_kwargs or not hasattr(env, "action_space")):
        raise InputError("Give a Gymnasium environment, or its id; env_kwargs go only with an id.")
    with ExitStack() as stack:
        if isinstance(env, str):
            env = _make(env, {**({"render_mode": "rgb_array"} if render else {}), **(env_kwargs or {})})
            stack.callback(env.close)
        stack.enter_context(refusing((gymnasium.error.Error,), "The environment failed", ""))
        for name in wrappers:
            with refusing(_MISUSE, f"The wrapper {name} cannot be used", "Name it as module:Class."):
                env = resolve_name(name)(env)
        if not isinstance(env.action_space, gymnasium.Space):
            raise InputError(_OLD_API)
        is_vector = isinstance(env, gymnasium.vector.VectorEnv) or hasattr(env, "step_wait")
        yield (_VectorRecorder if is_vector else Recorder)(env, render, actions, observations)


def step_budget(steps: int | None, first: Seen) -> int:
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


def _make(name: str, arguments: dict[str, Any]) -> Any:
    import gymnasium

    module, _, rest = name.rpartition(":")
    with refusing((gymnasium.error.Error, *_MISUSE), f"The environment {name} cannot be made", ""):
        if name.startswith(("MiniGrid-", "BabyAI-")):
            importlib.import_module("minigrid")
        if name.startswith("MinAtar/") and name not in gymnasium.registry:
            importlib.import_module("minatar.gym").register_envs()
        if module and callable(maker := getattr(importlib.import_module(module), rest, None)):
            made = maker(**arguments)
        else:
            made = gymnasium.make(name, disable_env_checker=True, **arguments)
    if not all(hasattr(made, part) for part in ("action_space", "step", "close")):
        raise InputError(f"{name} is no Gymnasium environment.")
    return made
