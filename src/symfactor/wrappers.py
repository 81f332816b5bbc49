"""A model inside a Gymnasium environment. It needs the extra `gym`."""

import math
from typing import Any

import gymnasium
import numpy as np

from symfactor.core.dynamics.base import Tracker
from symfactor.data.forms import ObservationForms
from symfactor.data.options import Names, ReadOptions
from symfactor.data.spaces import ObservationFields
from symfactor.errors import InputError
from symfactor.model import Model

__all__ = ["LatentObservation"]


class LatentObservation(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Gives the model's latent (d,) of each observation, as float32.

    Where states look alike, it keeps what the episode has shown, and gives the mean latent of the states that fit.
    Where the sensor is noisy, it gives the filter's.

    The model may have been fitted on the observations as they are, or as `collect` writes them. If its log holds only
    some fields of a Dict and does not say which, name them in `observations`.
    """

    def __init__(self, env: gymnasium.Env, model: Model, observations: Names = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, model=model, observations=observations, _disable_deepcopy=True
        )
        super().__init__(env)
        self._model, space, shape = model, env.observation_space, model.forms.shape
        is_plain = space.shape is not None and (space.shape or (1,)) == shape
        fields = [] if is_plain else ObservationFields(space, ReadOptions(observations=observations)).fields
        is_known = model.forms.fields and not observations and {*model.forms.fields} <= {*fields}
        self._forms = model.forms if is_known else ObservationForms(shape, None, fields)
        width = sum(field.width for field in self._forms.fields)
        if not is_plain and width != math.prod(shape):
            raise InputError(
                f"The model reads observations of shape {shape}, and this environment gives {width:,} values. If it "
                "was fitted on rendered frames, put gymnasium.wrappers.AddRenderObservation round the environment "
                "first. If on some fields of a Dict, name them in `observations`."
            )
        self._tracker, self._action = model.dynamics.tracker(), list[Any]()
        widest = np.finfo(np.float32).max
        self.observation_space = gymnasium.spaces.Box(-widest, widest, (model.structure.latent_dim,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        self._tracker, self._action = self._model.dynamics.tracker(), []
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[np.ndarray, Any, bool, bool, dict]:
        self._action = [action]
        return super().step(action)

    def observation(self, observation: Any) -> np.ndarray:
        frames = self._forms.one(observation, "observation")
        # An action that the log never had must not stop a model that needs no history.
        actions = [] if type(self._tracker) is Tracker else self._action
        return self._model.followed(self._tracker, frames, actions).latents[0].astype(np.float32)
