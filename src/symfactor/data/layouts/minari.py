"""Minari datasets of version 0.4 and later, in any of their storage formats, an episode at a time."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from symfactor.data import limits
from symfactor.data.actions import action_array
from symfactor.data.containers.contents import Arrays, Contents
from symfactor.data.containers.hdf5 import own_dataset
from symfactor.data.containers.images import decoded_images
from symfactor.data.conventions import Convention
from symfactor.data.files import read_json
from symfactor.data.layouts.arrays import Layout
from symfactor.data.layouts.joining import stacked_episodes
from symfactor.data.notes import needing_extra, refusing
from symfactor.data.observations import Observed, column_names
from symfactor.data.options import ReadOptions
from symfactor.data.rows import total_bytes
from symfactor.data.spaces import Keys, ObservationFields, space_action_kind
from symfactor.errors import InputError

MAIN_FILE = "main_data.hdf5"
_SPACES = ("observation_space", "action_space")
# Minari reports damage by assertions, and each storage in its own way.
_undamaged = partial(refusing, (Exception,), "Minari cannot read this dataset")


def open_minari(path: Path, options: ReadOptions, preview: bool) -> Layout:
    """Episodes of T actions and T + 1 observations. A large dataset keeps its observations on disk."""
    with _undamaged(), needing_extra("gym", "Reading a Minari dataset"):
        from minari.serialization import deserialize_space

        folder = path.parent if path.is_file() else path / "data" if (path / "data").is_dir() else path
        metadata = _metadata(folder)
        space, action_space = (deserialize_space(metadata[key]) for key in _SPACES)
        total, steps = int(metadata["total_episodes"]), int(metadata["total_steps"])
        kind = space_action_kind(action_space, options.action_kind)
        dataset = _Dataset(folder, metadata.get("data_format", "hdf5"), fields := ObservationFields(space, options))
        first, widths = dataset.observed(0)
        most = min(limits.PREVIEW_EPISODES, 1 + limits.PREVIEW_BYTES // 2 // total_bytes(first)) if preview else total
        count = min(most, total)
        arrays, lengths = stacked_episodes({f"Episode {at}": dataset.arrays(at) for at in range(count)}, "actions")
    if count == total and lengths.sum() < steps:
        raise InputError(f"It holds {lengths.sum():,} of the {steps:,} steps that it declares. Copy or write it again.")
    share = 1.0 if count == total else float(lengths.sum() / max(steps, lengths.sum() + 1))
    kept = {name: getattr(options, name) for name in ("targets", "image_size", "action_leads", "lag", "resets")}
    options = ReadOptions(action_kind=kind, env_axis="none", **kept)
    layout = Layout(Contents(arrays, lengths, share, fields.notes), options, Convention(documented=True))
    if dataset.has_jpeg:
        layout.notes.append("Minari stored the images as JPEG, so they differ a little from the environment's own.")
    layout.stated_names, layout.source_fields = column_names(widths), fields.fields
    layout.stated_roles = {"observations": fields.names, "left_out": fields.left_out}
    return layout


def _metadata(folder: Path) -> dict[str, Any]:
    if (folder / "metadata.json").is_file():
        metadata = dict(read_json(folder / "metadata.json"))
    else:
        with h5py.File(folder / MAIN_FILE, "r") as episodes:
            metadata = dict(episodes.attrs)
    # Without its spaces, Minari would import and run the environment that the metadata name.
    if not all(isinstance(metadata.get(key), str) for key in _SPACES):
        raise InputError("Its metadata lacks the observation and action spaces. Write it with Minari 0.4 or later.")
    if metadata["total_episodes"] < 1:
        raise InputError("There are no transitions: the dataset has no episodes.")
    limits.check_rows("The dataset", metadata["total_steps"])
    limits.check_array_count(metadata["total_episodes"], limits.MAX_EPISODE_ARRAYS)
    return metadata


@dataclass
class _Dataset:
    folder: Path
    storage: str
    fields: ObservationFields
    has_jpeg: bool = False

    def arrays(self, episode: int) -> Arrays:
        return {"observations": lambda: self.observed(episode)[0], "actions": partial(self._actions, episode)}

    def observed(self, episode: int) -> Observed:
        with _undamaged():
            batches = []
            for keys, field in zip(self.fields.keys, self.fields.fields, strict=True):
                values = self._stored(episode, ("observations", *keys))
                # Some versions pack images as JPEG and do not say so; others do neither.
                if values.dtype == object or values[0].size != np.prod(field.shape):
                    values, self.has_jpeg = decoded_images(map(bytes, values), f"episode {episode}"), True
                batches.append(values.reshape(len(values), *field.shape))
            return self.fields.observed(batches, f"episode {episode}'s ")

    def _actions(self, episode: int) -> np.ndarray:
        # Arrow pads the actions to the length of the observations.
        taken = self._stored(episode, ("actions",))[: None if self.storage == "hdf5" else -1]
        return action_array(taken.astype("T") if taken.dtype == object else taken)

    def _stored(self, episode: int, keys: Keys) -> np.ndarray:
        """The values of an episode, by the keys that lead to them."""
        if self.storage == "hdf5":
            name = "/".join([f"episode_{episode}", *(f"_index_{key}" if isinstance(key, int) else key for key in keys)])
            with h5py.File(self.folder / MAIN_FILE, "r") as file:
                limits.check_loaded(name, (dataset := own_dataset(file, name)).nbytes, "Write shorter episodes.")
                return dataset.asstr()[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()]
        import pyarrow.dataset

        if not (files := sorted(map(str, (self.folder / str(episode)).glob(f"part-*.{self.storage}")))):
            raise InputError(f"Episode {episode} is missing. The dataset is incomplete; copy it again.")
        # The whole table: a long episode comes in several batches.
        values = pyarrow.dataset.dataset(files, format=self.storage).to_table([keys[0]])[0].combine_chunks()
        for key in keys[1:]:
            values = values.field(str(key))
        if pyarrow.types.is_fixed_size_list(values.type) or pyarrow.types.is_list(values.type):
            return values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1)
        return values.to_numpy(zero_copy_only=False)
