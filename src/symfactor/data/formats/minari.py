"""Minari datasets, in any of their storage formats, read through Minari an episode at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.actions import action_array
from symfactor.data.options import ReadOptions
from symfactor.data.rows import Rows, SelectedRows, StackedRows, episode_rows, row_bytes
from symfactor.data.spaces import GYM_EXTRA, ObservationFields, space_action_kind
from symfactor.data.stored import BlockRows
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError

MAX_METADATA_BYTES = 2**28


def open_minari(path: Path, options: ReadOptions) -> "MinariLayout":
    folder = path.parent if path.is_file() else path
    with _undamaged():
        return MinariLayout(folder if (folder / "metadata.json").is_file() else folder / "data", options)


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"Reading a Minari dataset needs Minari ({error}). {GYM_EXTRA}") from error
    except Exception as error:  # Minari reports damage by assertions and by whatever its storage raises
        cause = f"{type(error).__name__}: {error!s:.200}"
        raise InputError(f"Minari cannot read this dataset ({cause}). Copy or write it again.") from error


class MinariLayout:
    """Episodes of T actions and T + 1 observations. A large dataset keeps its observations on disk."""

    def __init__(self, folder: Path, options: ReadOptions) -> None:
        from minari.dataset.minari_storage import MinariStorage

        _check_files(folder)
        self._storage, self._options = MinariStorage.read(folder), options
        self._fields = ObservationFields(self._storage.observation_space, options)

    def true_factors(self) -> None:
        return None

    def transitions(self) -> Transitions:
        from minari.dataset.minari_storage import is_image_space

        kind = space_action_kind(self._storage.action_space, self._options.action_kind)
        notes = list(self._fields.notes)
        if getattr(self._storage, "jpeg_encoding", True) and any(map(is_image_space, self._fields.spaces)):
            notes.append("Minari stored the images as JPEG, so they differ a little from what the environment showed.")
        with _undamaged():
            frames, lengths, actions = self._episodes(notes)
        rows = episode_rows(lengths)
        before, after = SelectedRows(frames, rows), SelectedRows(frames, rows + 1)
        data = Transitions(before, actions, after, action_kind=kind, notes=notes)
        data.fields = {"observations": self._fields.names, "actions": ["actions"], "left_out": self._fields.left_out}
        return data

    def _episodes(self, notes: list[str]) -> tuple[Rows, list[int], np.ndarray]:
        """Every observation, how many each episode has, and every action."""
        kept: list[Rows] = []
        lengths, actions = [], []
        for number in range(self._storage.total_episodes):
            frames, taken = self._episode(number)
            lengths.append(len(frames))
            actions.append(taken)
            if number == 0 or self._storage.total_steps * row_bytes(frames) <= limits.SMALL_BYTES:
                kept.append(frames)
        if not kept:
            raise InputError("There are no transitions: the dataset has no episodes.")
        if (steps := sum(map(len, actions))) < self._storage.total_steps:
            notes.append(f"Minari gave {steps:,} of the {self._storage.total_steps:,} steps that the dataset declares.")
        if len(kept) == len(lengths):
            return StackedRows(kept), lengths, np.concatenate(actions)
        starts = np.cumsum([0, *lengths])
        on_disk = BlockRows(starts, kept[0].shape[1:], kept[0].dtype, lambda number: self._episode(number)[0])
        return on_disk, lengths, np.concatenate(actions)

    def _episode(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        with _undamaged():
            episode = next(iter(self._storage.get_episodes([number])))
            frames = self._fields.join(self._fields.pick(episode["observations"]), f"episode {number}'s ")
            actions = action_array(episode["actions"])
        if len(frames) - len(actions) not in (0, 1):
            raise InputError(f"Episode {number} has {len(frames):,} observations for {len(actions):,} actions.")
        return frames, actions[: len(frames) - 1]


def _check_files(folder: Path) -> None:
    file = folder / "metadata.json"
    limits.check_bytes(file.name, file.stat().st_size, MAX_METADATA_BYTES, "It is no Minari dataset's.")
    metadata: dict[str, Any] = json.loads(file.read_bytes())
    # Without its spaces, Minari would import and run the environment that the metadata name.
    if not all(isinstance(metadata.get(key), str) for key in ("observation_space", "action_space")):
        raise InputError("metadata.json lacks the observation and action spaces. Write the dataset with Minari 0.5.")
    limits.check_header("The dataset", (max(metadata["total_steps"], metadata["total_episodes"]),), np.dtype(bool))
    if metadata["data_format"] == "hdf5":
        import h5py

        from symfactor.data.formats.hdf5 import leaves, own_dataset

        with h5py.File(folder / "main_data.hdf5", "r") as episodes:
            for name in leaves(episodes, limits.MAX_ROWS):
                size = own_dataset(episodes, name).nbytes
                limits.check_bytes(name, size, limits.MAX_LOADED_BYTES, "Write shorter episodes.")
