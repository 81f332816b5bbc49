"""One way to step a single environment or a vector of them, however it resets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from symfactor.errors import InputError

Look = Callable[[Any], list[np.ndarray]]
Outcome = tuple[list[np.ndarray] | None, list[np.ndarray] | None]
"""What an action led to, unless the step was spent on a reset; and the first observation of a new episode, if any."""

_OLD_API = (
    "This environment has the old Gym API, or Gym's spaces. Gymnasium's reset gives (observation, info), and its step "
    "five values. Port it, or wrap it with Shimmy: shimmy.GymV21CompatibilityV0(env=env), or GymV26CompatibilityV0."
)


class Stepper(ABC):
    """The spaces are those of one environment. With `render`, its rendered frames stand for its observations.

    For a single one, `latest` is its observation and info now, and `has_terminated` is about its last step.
    """

    latest: tuple[Any, Mapping[str, Any]] = None, {}
    has_terminated = False

    def __init__(self, env: Any, render: bool) -> None:
        self.env, self.render = env, render
        self.observation_space = getattr(env, "single_observation_space", env.observation_space)
        self.action_space = getattr(env, "single_action_space", env.action_space)

    @abstractmethod
    def reset(self, seed: Any) -> list[Any]:
        """Each environment's first observation."""

    @abstractmethod
    def step(self, actions: list[Any], look: Look) -> list[Outcome]:
        """`look` copies an observation, before a reset can overwrite it."""

    def _frames(self) -> Any:
        frames = self.env.render() if self.env.render_mode == "rgb_array" else None
        if frames is None:
            raise InputError('The environment renders no frames. Make it with render_mode="rgb_array".')
        return frames


def stepper_for(env: Any, render: bool) -> Stepper:
    import gymnasium

    if not isinstance(env.action_space, gymnasium.Space):
        raise InputError(_OLD_API)
    if isinstance(env, gymnasium.vector.VectorEnv):
        return _Vector(env, render)
    return _BaselinesVector(env, render) if hasattr(env, "step_wait") else _Single(env, render)


class _Single(Stepper):
    def reset(self, seed: int | None) -> list[Any]:
        try:
            result = self.env.reset(seed=seed)
        except TypeError as error:
            if "seed" in str(error) or "unpack" in str(error):
                raise InputError(_OLD_API) from error
            raise
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise InputError(_OLD_API)
        self.latest = result
        return [self._frames() if self.render else result[0]]

    def step(self, actions: list[Any], look: Look) -> list[Outcome]:
        try:
            observation, _, terminated, truncated, info = self.env.step(actions[0])
        except ValueError as error:
            # Gymnasium's own wrappers unpack the result too.
            if "expected 5, got 4" in str(error):
                raise InputError(_OLD_API) from error
            raise
        self.latest, self.has_terminated = (observation, info), bool(terminated)
        reached = look(self._frames() if self.render else observation)
        # Resetting at once also keeps an autoreset wrapper from spending a step on it.
        return [(reached, look(self.reset(None)[0]) if terminated or truncated else None)]


class _Vector(Stepper):
    """Gymnasium's, which resets in the step after an end, in the same step, or when asked."""

    def __init__(self, env: Any, render: bool) -> None:
        super().__init__(env, render)
        mode = env.metadata.get("autoreset_mode", "NextStep")
        self._mode, self._ended = getattr(mode, "value", mode), np.zeros(env.num_envs, bool)
        if render and self._mode == "SameStep":
            raise InputError("With same-step autoreset no final frame can be rendered. Use next-step autoreset.")

    def reset(self, seed: int) -> list[Any]:
        return self._each(self.env.reset(seed=seed)[0])

    def step(self, actions: list[Any], look: Look) -> list[Outcome]:
        observations, _, terminated, truncated, infos = self.env.step(np.array(actions))
        seen, ended = [look(one) for one in self._each(observations)], np.logical_or(terminated, truncated)
        if self._mode == "NextStep":
            were_reset, self._ended = self._ended, ended
            return [(None, now) if was else (now, None) for now, was in zip(seen, were_reset, strict=True)]
        if self._mode == "SameStep":
            return [(look(infos["final_obs"][at]), now) if ended[at] else (now, None) for at, now in enumerate(seen)]
        fresh = self._each(self.env.reset(options={"reset_mask": ended})[0]) if ended.any() else []
        return [(now, look(fresh[at]) if ended[at] else None) for at, now in enumerate(seen)]

    def _each(self, observations: Any) -> list[Any]:
        return list(self._frames()) if self.render else _split(observations, range(self.env.num_envs))


class _BaselinesVector(Stepper):
    """Stable-Baselines3's, which resets in the same step and keeps the final observation in its infos."""

    def reset(self, seed: int) -> list[Any]:
        if self.render:
            raise InputError("A Stable-Baselines3 vector renders no final frames. Give a single environment.")
        self.env.seed(seed)
        return _split(self.env.reset(), range(self.env.num_envs))

    def step(self, actions: list[Any], look: Look) -> list[Outcome]:
        observations, _, ended, infos = self.env.step(np.array(actions))
        seen = map(look, _split(observations, range(self.env.num_envs)))
        return [
            (look(infos[at]["terminal_observation"]), now) if ended[at] else (now, None) for at, now in enumerate(seen)
        ]


def _split(batch: Any, places: Iterable[int]) -> list[Any]:
    def one(values: Any, place: int) -> Any:
        if isinstance(values, Mapping):
            return {key: one(value, place) for key, value in values.items()}
        is_fields = isinstance(values, tuple) and not isinstance(values[0], str)
        return tuple(one(value, place) for value in values) if is_fields else values[place]

    return [one(batch, place) for place in places]
