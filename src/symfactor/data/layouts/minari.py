"""Minari datasets of version 0.4 and later, in any of their storage formats, an episode at a time."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.actions import action_array
from symfactor.data.containers.contents import Contents
from symfactor.data.containers.faults import needing_extra, refusing
from symfactor.data.containers.images import decoded_images
from symfactor.data.conventions import Convention
from symfactor.data.layouts.arrays import Layout
from symfactor.data.observations import column_names
from symfactor.data.options import ReadOptions
from symfactor.data.rows import Rows, loaded_if_small, row_bytes
from symfactor.data.spaces import Keys, ObservationFields, space_action_kind
from symfactor.data.stored import BlockRows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

MAX_METADATA_BYTES = 2**28
MAIN_FILE = "main_data.hdf5"
_SPACES = ("observation_space", "action_space")

Field = Callable[[int, Keys], np.ndarray]
"""The stored values of an episode, by the keys that lead to them."""


def open_minari(path: Path, options: ReadOptions, preview: bool) -> "MinariLayout":
    folder = path.parent if path.is_file() else path / "data" if (path / "data").is_dir() else path
    with _undamaged():
        return MinariLayout(folder, options, preview)


@contextmanager
def _undamaged() -> Iterator[None]:
    # Minari reports damage by assertions, and each storage in its own way.
    with (
        refusing((Exception,), "Minari cannot read this dataset", "Copy or write it again."),
        needing_extra("gym", "Reading a Minari dataset"),
    ):
        yield


class MinariLayout(Layout):
    """Episodes of T actions and T + 1 observations. A large dataset keeps its observations on disk."""

    needs_marks = may_hold_factors = False

    def __init__(self, folder: Path, options: ReadOptions, preview: bool) -> None:
        from minari.serialization import deserialize_space

        metadata = _metadata(folder)
        space, action_space = (deserialize_space(metadata[key]) for key in _SPACES)
        kind, self._fields = space_action_kind(action_space, options.action_kind), ObservationFields(space, options)
        storage = metadata.get("data_format", "hdf5")
        self._stored = _hdf5_field(folder) if storage == "hdf5" else _arrow_field(folder, storage)
        self._has_jpeg, total = False, int(metadata["total_episodes"])
        if total < 1:
            raise InputError("There are no transitions: the dataset has no episodes.")
        first = self._frames(0)
        most = limits.PREVIEW_BYTES // 2 // row_bytes(first) if preview else limits.MAX_ROWS
        actions, steps = list[np.ndarray](), 0
        while len(actions) < (min(total, limits.PREVIEW_EPISODES) if preview else total) and steps <= most:
            taken = self._stored(len(actions), ("actions",))
            # Arrow pads the actions to the length of the observations.
            taken = taken if storage == "hdf5" else taken[:-1]
            actions.append(action_array(taken.astype("T") if taken.dtype == object else taken))
            steps += len(taken)
        lengths, declared = np.array([len(taken) for taken in actions]), int(metadata["total_steps"])
        limits.check_size("The dataset", (steps,), np.dtype(bool))
        if len(actions) == total and steps < declared:
            raise InputError(f"It holds {steps:,} of the {declared:,} steps that it declares. Copy or write it again.")
        frames = BlockRows(np.cumsum([0, *lengths + 1]), first.shape[1:], first.dtype, partial(self._episode, lengths))
        arrays: dict[str, Callable[[], Rows]] = {
            "observations": partial(loaded_if_small, frames),
            "actions": partial(np.concatenate, actions),
        }
        notes = list(self._fields.notes)
        if self._has_jpeg:
            notes.append("Minari stored the images as JPEG, so they differ a little from what the environment showed.")
        kept = ReadOptions(action_kind=kind, targets=options.targets, image_size=options.image_size)
        kept = replace(kept, action_leads=options.action_leads, lag=options.lag, resets=options.resets)
        share = 1.0 if len(actions) == total else steps / max(declared, steps + 1)
        super().__init__(Contents(arrays, lengths, share), kept, Convention(documented=True), notes)

    def described(self, data: Transitions) -> Transitions:
        data = super().described(data)
        data.fields = {"observations": self._fields.names, "actions": ["actions"], "left_out": self._fields.left_out}
        data.column_names, data.source_fields = column_names(self._widths), self._fields.fields
        return data

    def settle_arrays(self) -> None:
        self.roles.find("observations")

    def _episode(self, lengths: np.ndarray, number: int) -> np.ndarray:
        if len(frames := self._frames(number)) != lengths[number] + 1:
            raise InputError(f"Episode {number} has {len(frames):,} observations for {lengths[number]:,} actions.")
        return frames

    def _frames(self, number: int) -> np.ndarray:
        with _undamaged():
            batches = []
            for keys, field in zip(self._fields.keys, self._fields.fields, strict=True):
                values = self._stored(number, ("observations", *keys))
                # Some versions pack images as JPEG and do not say so; others do neither.
                if values.dtype == object or values[0].size != np.prod(field.shape):
                    values, self._has_jpeg = decoded_images(map(bytes, values), f"Episode {number}"), True
                batches.append(values.reshape(len(values), *field.shape))
            frames, self._widths = self._fields.observed(batches, f"episode {number}'s ")
            return frames[:]


def _metadata(folder: Path) -> dict[str, Any]:
    file = folder / "metadata.json"
    if file.is_file():
        limits.check_bytes(file.name, file.stat().st_size, MAX_METADATA_BYTES, "It is no Minari dataset's.")
        metadata = dict(json.loads(file.read_bytes()))
    else:
        import h5py

        with h5py.File(folder / MAIN_FILE, "r") as episodes:
            metadata = dict(episodes.attrs)
    # Without its spaces, Minari would import and run the environment that the metadata name.
    if not all(isinstance(metadata.get(key), str) for key in _SPACES):
        raise InputError("Its metadata lacks the observation and action spaces. Write it with Minari 0.4 or later.")
    limits.check_size("The dataset", (int(max(metadata["total_steps"], metadata["total_episodes"])),), np.dtype(bool))
    return metadata


def _hdf5_field(folder: Path) -> Field:
    import h5py

    from symfactor.data.containers.hdf5 import own_dataset

    def field(number: int, keys: Keys) -> np.ndarray:
        name = "/".join([f"episode_{number}", *(f"_index_{key}" if isinstance(key, int) else key for key in keys)])
        with h5py.File(folder / MAIN_FILE, "r") as file:
            dataset = own_dataset(file, name)
            limits.check_bytes(name, dataset.nbytes, limits.MAX_LOADED_BYTES, "Write shorter episodes.")
            return dataset.asstr()[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()]

    return field


def _arrow_field(folder: Path, storage: str) -> Field:
    import pyarrow as pa
    import pyarrow.dataset

    def field(number: int, keys: Keys) -> np.ndarray:
        files = sorted(str(file) for file in (folder / str(number)).glob(f"part-*.{storage}"))
        if not files:
            raise InputError(f"Episode {number} is missing. The dataset is incomplete; copy it again.")
        # The whole table: a long episode comes in several batches.
        values = pyarrow.dataset.dataset(files, format=storage).to_table([keys[0]])[0].combine_chunks()
        for key in keys[1:]:
            values = values.field(str(key))
        if pa.types.is_fixed_size_list(values.type) or pa.types.is_list(values.type):
            return values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1)
        return values.to_numpy(zero_copy_only=False)

    return field
