"""The arrays of an HDF5 file. Only data inside the file are read."""

from functools import partial
from pathlib import Path

import h5py
import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays
from symfactor.data.notes import refusing
from symfactor.data.rows import BLOCK_BYTES, Rows, total_bytes
from symfactor.data.stored import RawFile, dataset_rows
from symfactor.errors import InputError

_DAMAGE = (OSError, KeyError, RuntimeError, ValueError, TypeError, SystemError)
_undamaged = partial(refusing, _DAMAGE, "It is damaged, cut short or not HDF5")


def hdf5_arrays(path: Path) -> Arrays:
    with _undamaged():
        try:
            file = h5py.File(path, "r", rdcc_nbytes=BLOCK_BYTES)
        except BlockingIOError as error:
            raise InputError("Another program has the file open for writing. Close it there first.") from error
        return {name: partial(_rows, path, file, name) for name in _leaves(file)}


def _leaves(file: h5py.File) -> list[str]:
    """The paths of the datasets and links in a file. No link is followed, and each group is visited once."""
    names: list[str] = []

    # The low-level calls open no dataset, which a file of many episodes would take minutes for.
    def visit(name: bytes, link: h5py.h5l.LinkInfo) -> bool | None:
        deep = name.count(b"/") >= limits.MAX_NESTING
        if deep or link.type != h5py.h5l.TYPE_HARD or h5py.h5g.get_objinfo(file.id, name).type == h5py.h5g.DATASET:
            names.append(name.decode(errors="surrogateescape"))
        return deep or len(names) > limits.MAX_EPISODE_ARRAYS or None  # anything but None ends the visit

    if file.id.links.visit(visit, info=True):
        limits.check_nesting(f"{names[-1]:.60}", names[-1].count("/") + 1)
        limits.check_array_count(len(names), limits.MAX_EPISODE_ARRAYS)
    return names


def own_dataset(file: h5py.File, name: str) -> h5py.Dataset:
    """The dataset, unless its data lie in another file or were never written."""
    elsewhere = InputError(f"{name} refers to another file, which is never followed. Copy its data into this file.")
    node, steps, hops = file, name.split("/"), 0
    while steps:
        step = steps.pop(0)
        link = node.get(step, getlink=True)
        if isinstance(link, h5py.SoftLink):
            limits.check_nesting(f"The link {name}", hops := hops + 1)
            node = file if link.path.startswith("/") else node
            steps[:0] = [part for part in link.path.split("/") if part not in ("", ".")]
        elif isinstance(link, h5py.ExternalLink):
            raise elsewhere
        else:
            node = node[step]
    if not isinstance(node, h5py.Dataset) or node.shape is None:
        raise InputError(f"{name} is no array. Name the datasets themselves.")
    if node.is_virtual or node.external:
        raise elsewhere
    limits.check_size(name, node.shape, node.dtype)
    if node.chunks:
        chunk_bytes = int(np.prod(node.chunks)) * node.dtype.itemsize
        limits.check_loaded(f"A chunk of {name}", chunk_bytes, "Write smaller chunks.")
    if node.nbytes > limits.SMALL_BYTES and node.id.get_storage_size() * limits.BEST_RATIO < node.nbytes:
        raise InputError(f"{name} has the shape {node.shape}, but next to none of it was written. Write it again.")
    return node


def _rows(path: Path, file: h5py.File, name: str) -> Rows:
    with _undamaged():
        dataset = own_dataset(file, name)
        if dataset.dtype.kind not in "biuf" or not dataset.shape or total_bytes(dataset) <= limits.SMALL_BYTES:
            limits.check_loaded(name, dataset.nbytes)
            if h5py.check_string_dtype(dataset.dtype):
                return np.atleast_1d(dataset.asstr("utf-8", "backslashreplace")[()]).astype("T")
            return np.atleast_1d(dataset[()])
        offset = dataset.id.get_offset()
        if offset is not None and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype):
            return RawFile(path).rows(dataset.shape, dataset.dtype, offset)
        return dataset_rows(dataset)
