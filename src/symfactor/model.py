"""The fitted result: encode, decode, predict and plan."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.codecs.codec import Codec
from symfactor.core.dynamics.base import Dynamics, Tracker
from symfactor.core.dynamics.labelled import LabelledDynamics
from symfactor.core.legal_actions import allowed_by
from symfactor.core.newest_frame import NewestFrame
from symfactor.core.planning import untried
from symfactor.core.planning.planner import Planner
from symfactor.core.reading.familiarity import spread_of
from symfactor.core.reading.reader import Predicate, Reader, Reading
from symfactor.core.record import Record, Untried
from symfactor.core.words.notebook import as_html
from symfactor.core.words.overview import rules_of
from symfactor.data.actions import is_one_hot
from symfactor.data.fields import Field
from symfactor.data.forms import ObservationForms, checked_rows
from symfactor.data.frames import chunks
from symfactor.data.observations import as_array
from symfactor.errors import InputError, UnfamiliarWarning
from symfactor.structure import Label, Structure, quoted

if TYPE_CHECKING:
    from torch import nn


class Model:
    """An encoder h, a decoder and a matrix A_g an action, with h(x') ≈ A_g h(x). Made by `fit` or `load`.

    Every method takes observations in any form that the log could have had, and gives an `UnfamiliarWarning` for those
    that it cannot read.
    """

    def __init__(self, structure: Structure, codec: Codec, dynamics: Dynamics, record: Record) -> None:
        self.structure = structure
        self.record = record
        self.codec = codec
        self.dynamics = dynamics
        self.reader = Reader(self.codec, record.sample.frames, has_states=not self.continuous)
        fields = [Field.of(stored) for stored in record.config.get("source_fields", [])]
        self.newest = NewestFrame.of(stored) if (stored := record.config.get("newest_frame")) else None
        shape = self.newest.shape if self.newest else record.observation_shape
        self.forms = ObservationForms(shape, record.config.get("column_names"), fields)

    @property
    def actions(self) -> list[Label]:
        """The action labels, sorted; the column numbers for continuous actions."""
        return list(self.dynamics.labels)

    @property
    def continuous(self) -> bool:
        return self.dynamics.continuous

    @property
    def rules(self) -> list[str]:
        """Sentences: what each action does, and when."""
        return rules_of(self.structure)

    def encode(self, observations: Any) -> np.ndarray:
        """Observations (N, …) to latents (N, d)."""
        return self.sized_for(observations)._read(observations).latents

    def decode(self, latents: Any) -> np.ndarray:
        """Latents (N, d) to floats (N, …), in the shape and units of the fitted observations."""
        latents = checked_rows("latents", latents, (self.structure.latent_dim,)).astype(np.float64)
        return self._as_logged(self.reader.decode(latents))

    def matrix(self, action: Any) -> np.ndarray:
        """The matrix (d, d) of a label, or of displacements (n,): encode(x') ≈ matrix(g) @ encode(x)."""
        return self.dynamics.matrix(self._labels(action, 1))

    def predict(self, observations: Any, actions: Any) -> np.ndarray:
        """The observations (N, …) after the last of the actions (N,) or (N, T); continuous: (N, n) or (N, T, n).

        Exceptions are respected. Where actions slip, each step has its likeliest outcome.
        """
        if (sized := self.sized_for(observations)) is not self:
            return sized.predict(observations, actions)
        starts, actions = self._read(observations), self._labels(actions, 2)
        latents = self.dynamics.roll(starts.latents, actions)
        if not np.isfinite(latents).all():
            raise InputError("The rollout diverged: this model's matrices are not exact. Predict fewer steps.")
        predicted = self.reader.decode(latents)
        # Where no group passed, the matrices only approximate the log's own moves.
        rows, outcomes = self._planner.logged_outcomes(starts, actions)
        predicted[rows] = outcomes
        return self._as_logged(predicted)

    def plan(self, observation: Any, goal: Any, guess: bool = False) -> list[Any]:
        """A shortest list of action labels from one observation to the goal; continuous: of displacements (n,).

        The goal is an observation, or a function from predicted observations (N, …) to (N,) booleans. The plan uses
        moves that were logged, or that the log leaves in no real doubt, so it arrives unless the world has changed or
        an action slips. With `guess`, a goal that has no such plan gets the likeliest one, and a `PlanWarning`.

        Raises:
            UnreachableGoalError: if there is no plan. It says whether the goal is impossible or only unknown.
        """
        if (sized := self.sized_for(observation)) is not self:
            return sized.plan(observation, goal, guess)
        start = self._warned(self._reading(self.forms.one(observation, "observation")), "The observation")
        if callable(goal):
            is_goal = _checked_predicate(lambda frames: goal(self._as_logged(frames)))
            return self._planner.plan(start, is_goal, guess=guess)
        end = self._warned(self._reading(self.forms.one(goal, "goal")), "The goal")
        return self._planner.plan(start, end, guess=guess)

    def route(self, start: Any, goal: Any, guess: bool = False) -> list[Any]:
        """As `plan`, between two rows (K,) of `coordinates`. None in the goal stands for any value.

        Where actions have labels, the start may also be an observation. A grid with a new layout needs that.
        """
        if not self.continuous and not _is_row(start, len(self.coordinate_names)):
            sized, wanted = self.sized_for(start), self._coordinate_row("goal", goal)
            if (reading := sized._observed_start(start)) is not None:
                return sized._planner.plan(reading, sized._planner.having(wanted), guess=guess)
        first, last = self._coordinate_row("start", start), self._coordinate_row("goal", goal)
        if None in first:
            raise InputError("start needs a value for every coordinate. Only the goal may hold None.")
        return self._planner.route(first, last, guess=guess)

    @property
    def coordinate_names(self) -> list[str]:
        return self.structure.coordinate_names

    def coordinates(self, observations: Any) -> np.ndarray:
        """(N, K) positions: a column a factor or part, and then a column a variable, as `coordinate_names` lists them.

        A dial or an axis counts its steps from 0, another finite factor numbers its points, and a continuous coordinate
        is in the units of the log's actions. An observation that cannot be read has -1, or NaN if they are continuous.
        """
        if (sized := self.sized_for(observations)) is not self:
            return sized.coordinates(observations)
        return self.locate(self._read(observations))

    def track(self, observations: Any, actions: Any) -> np.ndarray:
        """(T + 1, K) the coordinates along one walk of T + 1 observations and T actions, each from its past alone.

        They are -1, or NaN if they are continuous, while the state is not known.
        """
        if (sized := self.sized_for(observations)) is not self:
            return sized.track(observations, actions)
        count, steps = len(frames := self.forms.batch(observations)), len(self._steps(actions))
        if count != steps + 1:
            raise InputError(f"A walk has T + 1 observations for T actions, not {count:,} for {steps:,}.")
        return self.locate(self.followed(self.dynamics.tracker(), frames, actions))

    def followed(self, tracker: Tracker, observations: Any, actions: Any) -> Reading:
        """The next observations of the walk that a tracker follows. An action leads to each but the walk's first."""
        reading = self._read(observations, by_itself=False)
        return Reading(reading.frames, *tracker.follow(reading.latents, reading.is_familiar, self._steps(actions)))

    def untried(self, count: int = 10) -> list[tuple[np.ndarray, Any]]:
        """Up to `count` pairs of an observation and an action whose outcome would teach most, the best first.

        They are moves that the log lacks, or leaves in doubt. Those that an action mask forbids are left out.
        """
        if isinstance(count, bool) or not isinstance(count, Integral) or count < 0:
            raise InputError(f"count must be a whole number from 0, not {count!r}.")
        if self.continuous:
            frames, steps = untried.by_columns(self.record.sample, count * (self.structure.verdict == "inconclusive"))
            return list(zip(self._as_logged(frames), steps, strict=True))
        if table := self._planner.table:
            states, actions = untried.in_table(table)
        else:
            kept = self.record.untried or Untried(self.reader.logged[:0], np.zeros(0, int))
            states, actions = np.arange(len(kept.actions)), kept.actions
        pairs: list[tuple[np.ndarray, Any]] = []
        for part in chunks(len(states), (64, *self.record.observation_shape)):
            frames = table.observations(states[part], self.reader) if table else kept.frames[part]
            is_legal = np.ones((len(frames), len(self.actions)), bool)
            if self.record.legal:
                is_legal = allowed_by(self.record.legal, self.reader.encode(frames), is_legal)
            moves = zip(self._as_logged(frames), actions[part].tolist(), is_legal, strict=True)
            pairs += [(frame, self.actions[action]) for frame, action, legal in moves if legal[action]]
            if len(pairs) >= count:
                break
        return pairs[:count]

    def allowed(self, observations: Any) -> np.ndarray:
        """(N, m) for the `actions`: False where one is known to be blocked, or the log's action mask forbids it."""
        if (sized := self.sized_for(observations)) is not self:
            return sized.allowed(observations)
        reading = self._read(observations)
        allowed = self.dynamics.allowed(reading.latents)
        if self.record.legal:
            allowed = allowed_by(self.record.legal, reading.latents, allowed)
        return allowed | ~reading.is_familiar[:, None]

    def familiar(self, observations: Any) -> np.ndarray:
        """(N,) False where an observation is unlike the log's, and the model should not be trusted on it."""
        sized = self.sized_for(observations)
        return sized._reading(sized.forms.batch(observations)).is_familiar

    def module(self) -> "nn.Module":
        """A new torch module from observations (N, …) in the log's units to float32 latents (N, d), close to `encode`.

        It has gradients and can be exported. It shares nothing with the model, so it is yours to move and fine-tune.
        """
        from symfactor.storage.export import encoder_of

        return encoder_of(self.codec, spread_of(self.record.sample.frames), self.structure.latent_dim, self.newest)

    def save(self, directory: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run, all of it or none. A run already there is replaced only with `overwrite`."""
        from symfactor.storage.folder import RunFolder
        from symfactor.storage.format import serialise

        files = serialise(self.structure, self.codec, self.dynamics, self.record)
        RunFolder(Path(directory)).write(files, overwrite=overwrite)

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.structure, self.dynamics, self.reader, self.record)

    def _steps(self, actions: Any) -> np.ndarray:
        """The actions of one walk as the dynamics take them: positions (T,) in `actions`, or displacements (T, n)."""
        if isinstance(self.dynamics, LabelledDynamics):
            return self.dynamics.positions(self._labels(actions, 2)).ravel()
        steps, shape = as_array(actions, "actions"), (len(self.actions),)
        return checked_rows("actions", steps if steps.size else steps.reshape(0, *shape), shape)

    def locate(self, reading: Reading) -> np.ndarray:
        """(N, K) the coordinates of what `followed` gave."""
        found = self._planner.coordinates(reading.latents[reading.is_familiar], reading.frames[reading.is_familiar])
        coordinates = np.full((len(reading.latents), found.shape[1]), np.nan if self.continuous else UNKNOWN)
        coordinates[reading.is_familiar] = found
        return coordinates

    def _read(self, observations: Any, *, by_itself: bool = True) -> Reading:
        """A frame that could be several states cannot be read `by_itself`."""
        reading = self._warned(self._reading(self.forms.batch(observations)), depth=4)
        if not by_itself or not (is_alike := reading.is_familiar & ~self.dynamics.shows_state(reading.latents)).any():
            return reading
        message = f"{is_alike.sum():,} of the observations could each be several states. `model.track` tells which."
        warnings.warn(message, UnfamiliarWarning, stacklevel=3)
        return reading._replace(is_familiar=reading.is_familiar & ~is_alike)

    def _reading(self, observations: np.ndarray) -> Reading:
        return self.reader.read(self.newest.reduced(observations) if self.newest else observations)

    def _as_logged(self, frames: np.ndarray) -> np.ndarray:
        return self.newest.restored(frames) if self.newest else frames

    def _warned(self, reading: Reading, name: str = "", depth: int = 3) -> Reading:
        if len(strange := np.flatnonzero(~reading.is_familiar)):
            name = name or f"{len(strange):,} of the observations, the first in row {strange[0]},"
            message = f"{name} {'is' if len(strange) == 1 else 'are'} unlike the log, and cannot be read."
            warnings.warn(f"{message} See `model.familiar`.", UnfamiliarWarning, stacklevel=depth)
        return reading

    def _observed_start(self, start: Any) -> Reading | None:
        try:
            return self._warned(self._reading(self.forms.one(start, "start")), "The start", depth=4)
        except InputError:
            return None

    def sized_for(self, observations: Any) -> "Model":
        """This model, or one with its rules for a grid of the size that the observations have."""
        if not (self.codec.is_exact and (found := self.forms.resized(observations))):
            return self
        array, forms = found
        if not (parts := self.dynamics.resized(self.codec, array, forms.shape)):
            return self
        sample = replace(self.record.sample, frames=np.zeros((1, *forms.shape), self.reader.logged.dtype))
        model = Model(self.structure, *parts, replace(self.record, sample=sample, moves=None, legal=None))
        model.forms = forms
        return model

    def _coordinate_row(self, name: str, row: Any) -> list[Any]:
        names = self.coordinate_names
        values = np.array(row, dtype=object).ravel().tolist()
        if not names or len(values) != len(names) or not all(v is None or isinstance(v, Real) for v in values):
            raise InputError(f"{name} must be one row of coordinates. This model has {quoted(names) or 'none'}.")
        given = np.array([value for value in values if value is not None], float)
        if not np.isfinite(given).all() or not (self.continuous or ((given >= 0) & (given % 1 == 0)).all()):
            raise InputError(f"No state has the coordinates {values}. An unreadable observation has -1 or NaN.")
        return values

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

    def __repr__(self) -> str:
        return f"<symfactor.Model: {self.structure.summary()}>"

    def _repr_html_(self) -> str:
        return as_html(self.structure)


def load(
    directory: str | os.PathLike[str], *, encoder: "nn.Module | None" = None, decoder: "nn.Module | None" = None
) -> Model:
    """Open a saved run. One fitted with your own `encoder` and `decoder` needs modules of the same shapes again."""
    from symfactor.storage.folder import RunFolder
    from symfactor.storage.format import deserialise

    return Model(*deserialise(RunFolder(Path(directory)), encoder, decoder))


def _is_row(given: Any, length: int) -> bool:
    return isinstance(given, Sequence | np.ndarray) and np.array(given, object).shape in ((length,), (1, length))


def _checked_predicate(goal: Callable[[np.ndarray], Any]) -> Predicate:
    def is_goal(observations: np.ndarray) -> np.ndarray:
        answers, count = as_array(goal(observations), "the goal's answers"), len(observations)
        if answers.dtype != bool or answers.shape not in ((count,), (count, 1)):
            raise InputError(
                f"The goal must give ({count},) booleans for observations {observations.shape}, not {answers.dtype} "
                f"of shape {answers.shape}."
            )
        return answers.ravel()

    return is_goal
