"""The fitted result: encode, decode, predict and plan."""

import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from symfactor.data.actions import is_one_hot
from symfactor.data.frames import chunks
from symfactor.data.observations import as_array, column_names, observed
from symfactor.dynamics import Dynamics, LieDynamics
from symfactor.errors import InputError, UnfamiliarWarning, UnreachableGoalError
from symfactor.familiarity import Familiarity, spread_of
from symfactor.networks.codec import Codec, apply, as_tensor
from symfactor.networks.mask import Mask
from symfactor.networks.pieces import PieceCodec
from symfactor.record import Record
from symfactor.structure import Label, Structure
from symfactor.words.notebook import as_html


class Model:
    """An encoder h, a decoder and a matrix A_g an action, with h(x') ≈ A_g h(x). Made by `fit` or `load`."""

    def __init__(self, structure: Structure, codec: Codec, dynamics: Dynamics, record: Record) -> None:
        self.structure = structure
        self.record = record
        self.codec = codec.cpu().eval()
        self.dynamics = dynamics

    @property
    def actions(self) -> list[Label]:
        """The action labels, sorted; the column numbers for continuous actions."""
        return list(self.dynamics.labels)

    @property
    def continuous(self) -> bool:
        return isinstance(self.dynamics, LieDynamics)

    def encode(self, observations: Any) -> np.ndarray:
        """Observations (N, …) to latents (N, d)."""
        return apply(self.codec.encode, self._checked(observations)).astype(np.float64)

    def decode(self, latents: Any) -> np.ndarray:
        """Latents (N, d) to floats (N, …), in the shape and units of the fitted observations."""
        latents = _rows("latents", latents, (self.structure.latent_dim,)).astype(np.float64)
        logged = self.record.sample.frames.dtype
        narrow = logged.itemsize <= 2 or logged == np.float32
        return apply(
            lambda part: self.codec.decode(part).float() if narrow else self.codec.decode(part).double(),
            latents,
            self.record.observation_shape,
        )

    def matrix(self, action: Any) -> np.ndarray:
        """The matrix (d, d) of a label, or of displacements (n,): encode(x') ≈ matrix(g) @ encode(x)."""
        return self.dynamics.matrix(self._labels(action, 1))

    def predict(self, observations: Any, actions: Any) -> np.ndarray:
        """The observations (N, …) after the last of the actions (N,) or (N, T); continuous: (N, n) or (N, T, n).

        Exceptions are respected. Where actions slip, each step has its likeliest outcome.
        """
        starts, is_familiar = self._read(self._checked(observations))
        latents = self.dynamics.roll(starts, self._labels(actions, 2))
        if len(strange := np.flatnonzero(~is_familiar)):
            _warn(f"{len(strange):,} of the observations, the first in row {strange[0]},", len(strange))
        if not np.isfinite(latents).all():
            raise InputError("The rollout diverged: this model's matrices are not exact. Predict fewer steps.")
        return self.decode(latents)

    def plan(self, observation: Any, goal: Any) -> list[Any]:
        """A shortest list of action labels from one observation (…) to another; continuous: of displacements (n,).

        Raises `UnreachableGoalError` when there is none. Where a factor is too large to search, the list may be longer
        than it need be, and a `PlanWarning` says so.
        """
        pair = np.concatenate([self._one("observation", observation), self._one("goal", goal)])
        (start, end), is_familiar = self._read(pair)
        for name in compress(("The observation", "The goal"), ~is_familiar):
            _warn(name, 1)
        pieces = self.codec.stage(PieceCodec)
        if pieces and not pieces.share_a_world(as_tensor(self._heeded(pair))):
            raise UnreachableGoalError(
                "The goal cannot be reached: it differs from the start in something that no action changes, or one of "
                "them shows a piece where the log has none like it."
            )
        return self.dynamics.plan(self.structure, start, end)

    @property
    def coordinate_names(self) -> list[str]:
        return self.structure.coordinate_names

    def coordinates(self, observations: Any) -> np.ndarray:
        """(N, K) positions: a column a factor, or a part where there are parts, as `coordinate_names` lists them.

        A dial or an axis counts its steps from 0, another finite factor numbers its points, and a continuous coordinate
        is in the units of the log's actions.
        """
        return self.dynamics.coordinates(self.structure, self.encode(observations), self._anchors)

    def allowed(self, observations: Any) -> np.ndarray:
        """(N, m) for the `actions`: False where one is known to be blocked."""
        return self.dynamics.allowed(self.encode(observations))

    def familiar(self, observations: Any) -> np.ndarray:
        """(N,) False where an observation is unlike the log's, and the model should not be trusted on it."""
        return self._read(self._checked(observations))[1]

    def module(self) -> nn.Module:
        """A new torch module from observations (N, …) in the log's units to float32 latents (N, d), close to `encode`.

        It has gradients and can be exported. It shares nothing with the model, so it is yours to move and fine-tune.
        """
        from symfactor.networks.twins import encoder_of

        return encoder_of(self.codec, spread_of(self.record.sample.frames), self.structure.latent_dim)

    def save(self, directory: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run, all of it or none. A run already there is replaced only with `overwrite`."""
        from symfactor.storage.folder import RunFolder
        from symfactor.storage.format import serialise

        files = serialise(self.structure, self.codec, self.dynamics, self.record)
        RunFolder(Path(directory)).write(files, overwrite=overwrite)

    def _checked(self, observations: Any) -> np.ndarray:
        return _rows("observations", self._in_columns(observations), self.record.observation_shape)

    def _in_columns(self, observations: Any) -> Any:
        """A mapping of fields or a data frame as one array, in the order of the log's columns if it has those."""
        if not (isinstance(observations, Mapping) or hasattr(observations, "columns")):
            return observations
        rows, widths = observed(observations, "observations", [])
        names, logged = column_names(widths), self.record.config.get("column_names", [])
        return rows[:][:, [*map(names.index, logged)]] if logged and set(logged) <= set(names) else rows[:]

    def _read(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latents (N, d) of checked observations (N, …), and which of them (N,) are familiar."""
        latents, doubts = self._encode_with_doubt(observations)
        is_familiar = np.zeros(len(latents), bool)
        for part in chunks(len(latents), self.record.observation_shape):
            drawn = self.decode(np.nan_to_num(latents[part]))
            is_familiar[part] = self._familiarity.accepts(self._heeded(observations[part]), drawn, doubts[part])
        return latents, is_familiar

    def _encode_with_doubt(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = apply(lambda part: torch.column_stack(self.codec.encode_with_doubt(part)).double(), observations)
        return both[:, :-1], both[:, -1]

    def _heeded(self, observations: np.ndarray) -> np.ndarray:
        """With the columns that change by themselves at their usual values."""
        return mask.applied(observations) if (mask := self.codec.stage(Mask)) else observations

    @cached_property
    def _familiarity(self) -> Familiarity:
        frames = spread_of(self.record.sample.frames)
        latents, doubts = self._encode_with_doubt(frames)
        return Familiarity.of(frames, self.decode(np.nan_to_num(latents)), doubts, not self.continuous)

    @cached_property
    def _anchors(self) -> np.ndarray:
        """The latents (A, d) of the stored frames, that of the least first: state 0, where states are numbers."""
        frames = self.record.sample.frames
        return self.encode(frames[np.lexsort(frames.reshape(len(frames), -1)[:, :64].T[::-1])])

    def _labels(self, actions: Any, least_axes: int) -> Any:
        """Labels for an array of one-hot rows, if the log had such. A list always holds labels."""
        if not (self.record.config.get("one_hot_actions") and len(getattr(actions, "shape", ())) >= least_axes):
            return actions
        array = as_array(actions, "actions")
        if (
            array.dtype.kind not in "biuf"
            or array.shape[-1] <= max(1, *map(int, self.actions))
            or not is_one_hot(array)
        ):
            return actions
        if array.dtype.kind in "iu" and array.ndim == least_axes == 2:
            raise InputError(
                "These actions could be one-hot rows, or sequences of the labels 0 and 1. Pass actions.argmax(-1) for "
                "the first, or actions.tolist() for the second."
            )
        return array.argmax(-1)

    def _one(self, name: str, observation: Any) -> np.ndarray:
        array, shape = np.atleast_1d(as_array(observation, name)), self.record.observation_shape
        if array.shape not in (shape, (1, *shape)):
            raise InputError(f"{name} must be one observation of shape {shape}, not {array.shape}.")
        return self._checked(array.reshape(1, *shape))

    def __repr__(self) -> str:
        return f"<symfactor.Model: {self.structure.summary()}>"

    def _repr_html_(self) -> str:
        return as_html(self.structure)


def load(
    directory: str | os.PathLike[str], *, encoder: nn.Module | None = None, decoder: nn.Module | None = None
) -> Model:
    """Open a saved run. One fitted with your own `encoder` and `decoder` needs modules of the same shapes again."""
    from symfactor.storage.folder import RunFolder
    from symfactor.storage.format import deserialise

    return Model(*deserialise(RunFolder(Path(directory)), encoder, decoder))


def _warn(what: str, count: int) -> None:
    message = (
        f"{what} {'is' if count == 1 else 'are'} unlike the log, so the result may be wrong. See `model.familiar`."
    )
    warnings.warn(message, UnfamiliarWarning, stacklevel=3)


def _rows(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = as_array(values, name)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype}.")
    if array.ndim == 1 and shape == (1,):
        array = array[:, None]
    if array.ndim == 0 or array.shape[1:] != shape:
        wanted = ", ".join(["N", *map(str, shape)])
        raise InputError(f"{name} must have shape ({wanted}), not {array.shape}. For a single one, pass x[None].")
    if array.dtype.kind == "f" and array.size and not np.isfinite([array.min(), array.max()]).all():
        row = np.flatnonzero(~np.isfinite(array).reshape(len(array), -1).all(1))[0]
        raise InputError(f"{name} holds NaN or an infinite value in row {row}.")
    return array
