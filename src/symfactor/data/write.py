"""Writing transitions as an .npz that `read` and `np.load` open."""

import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from symfactor.data import limits
from symfactor.data.actions import parse_actions
from symfactor.data.conventions import FIELDS_KEY, KIND_KEY, NAMES_KEY
from symfactor.data.files import written_whole
from symfactor.data.rows import Rows, blocks, total_bytes
from symfactor.data.text import joined
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError


def check_target(path: str | os.PathLike[str], overwrite: bool = False, suffixes: Sequence[str] = (".npz",)) -> Path:
    """Refuse a place that cannot be written, before any work is spent on the data."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file, such as transitions.npz.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: transitions are written as {joined(suffixes, 'or')}. Give a name that ends so.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or give --overwrite to replace it.")
    return path


def write_npz(
    data: Transitions,
    path: str | os.PathLike[str],
    overwrite: bool = False,
    *,
    extra: Mapping[str, np.ndarray] | None = None,
) -> Path:
    """Write the three arrays, and any `extra` ones. The file appears whole or not at all."""
    path = check_target(path, overwrite)
    actions = data.actions.astype(str) if data.actions.dtype == object else data.actions
    arrays: dict[str, Rows] = {
        **(extra or {}),
        "observations": data.observations,
        "actions": actions,
        "next_observations": data.next_observations,
    }
    if data.continuous and not _reads_as_continuous(actions):
        arrays[KIND_KEY] = np.array(["continuous"])
    if data.column_names:
        arrays[NAMES_KEY] = np.array(data.column_names)
    if data.source_fields:
        arrays[FIELDS_KEY] = np.array([json.dumps(asdict(field)) for field in data.source_fields])
    if data.action_names and not data.continuous and (numbers := np.array(data.labels)).min() >= 0:
        named = dict(zip(data.labels, data.action_names, strict=True))
        arrays["action_names"] = np.array([named.get(number, "") for number in range(numbers.max() + 1)])
    if data.allowed is not None and all(isinstance(label, int) and label >= 0 for label in data.labels):
        arrays["action_mask"] = mask = np.zeros((len(data), int(max(data.labels)) + 1), bool)
        mask[:, np.array(data.labels)] = data.allowed
    # Large arrays stay uncompressed, so that they can be read in place. Images gain most from compression.
    limit = limits.GIB if data.observations.dtype == np.uint8 else limits.SMALL_BYTES
    small = total_bytes(data.observations) <= limit
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED if small else zipfile.ZIP_STORED, compresslevel=1) as to:
            for name, rows in arrays.items():
                write_array(to, name, rows)
        check_target(path, overwrite)  # a file may have appeared there meanwhile
    return path


def _reads_as_continuous(actions: np.ndarray) -> bool:
    return bool((actions != np.round(actions)).any()) or (actions.shape[1] > 1 and parse_actions(actions).continuous)


def write_array(archive: zipfile.ZipFile, name: str, rows: Rows) -> None:
    if rows.dtype.hasobject:
        raise InputError(f"{name} holds Python objects, which cannot be written without pickling them.")
    header = {"descr": npy.dtype_to_descr(rows.dtype), "fortran_order": False, "shape": tuple(map(int, rows.shape))}
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, header)
        for block in blocks(rows):
            member.write(rows[block].tobytes())
