"""NumPy's files: an .npz or an .npy. Headers are checked first, and nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays
from symfactor.data.notes import refusing
from symfactor.data.rows import Rows
from symfactor.data.stored import RawFile, temporary_room
from symfactor.errors import InputError

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, SyntaxError, TokenError, OSError)

OnDisk = Callable[[tuple[int, ...], np.dtype, int], Rows]
"""From a shape, a type and the length of a header, the rows that follow that header."""


def npz_arrays(path: Path) -> Arrays:
    with _undamaged("The archive"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        limits.check_array_count(len(members), limits.MAX_EPISODE_ARRAYS)
        return {member.filename.removesuffix(".npy"): partial(_member, path, member) for member in members}


def npy_arrays(path: Path) -> Arrays:
    """One array without a name: in a folder, it takes that of its file."""
    return {"": partial(_file, path)}


def _undamaged(name: str) -> AbstractContextManager[None]:
    return refusing(_DAMAGE, f"{name} is damaged, cut short or not from NumPy")


def _rows(name: str, file: IO[bytes], file_size: int, on_disk: OnDisk) -> Rows:
    """A small array is loaded, as is one in Fortran's order."""
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(file)
    if dtype.hasobject:
        raise InputError(
            f"{name} is an array of Python objects, which would have to be unpickled. "
            "Save it as numbers or strings, for example with np.stack or astype(str)."
        )
    size = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or file.tell() + size > file_size:
        raise ValueError(f"its header declares the shape {shape}, but it has only {file_size:,} bytes")
    limits.check_size(name, shape, dtype)
    if size > limits.SMALL_BYTES and shape and not is_fortran:
        return on_disk(shape, dtype, file.tell())
    limits.check_loaded(name, size, "Save it in C order, with np.ascontiguousarray.")
    with file:
        file.seek(0)
        return np.atleast_1d(npy.read_array(file, allow_pickle=False))


def _file(path: Path) -> Rows:
    with _undamaged(path.name), path.open("rb") as file:
        return _rows(path.name, file, path.stat().st_size, RawFile(path).rows)


def _member(path: Path, member: zipfile.ZipInfo) -> Rows:
    name, is_stored = member.filename.removesuffix(".npy"), member.compress_type == zipfile.ZIP_STORED

    def in_place(shape: tuple[int, ...], dtype: np.dtype, header: int) -> Rows:
        # A member's bytes start after a local header of 30 bytes, which ends with the lengths of two fields.
        lengths = np.fromfile(path, "<u2", 2, offset=member.header_offset + 26).tolist()
        return RawFile(path).rows(shape, dtype, member.header_offset + 30 + sum(lengths) + header)

    def unpacking(shape: tuple[int, ...], dtype: np.dtype, header: int) -> Rows:
        size, cure = math.prod(shape) * dtype.itemsize, "Save it uncompressed, or point TMPDIR at a larger disk."
        limits.check_bytes(f"Unpacked, {name}", size, limits.MAX_UNPACKED_BYTES, "Save it uncompressed, or as HDF5.")
        limits.check_bytes(f"Unpacked into the temporary folder, {name}", size, temporary_room(), cure)
        return RawFile(stream=read).rows(shape, dtype)

    def read(size: int) -> bytes:
        with _undamaged(name):
            return file.read(size)

    with _undamaged(name), zipfile.ZipFile(path) as archive:
        if not is_stored and member.compress_type != zipfile.ZIP_DEFLATED:
            raise ValueError("NumPy does not use its compression method")
        most = min(member.compress_size, path.stat().st_size) * (1 if is_stored else limits.BEST_DEFLATE_RATIO)
        file = archive.open(member)
        return _rows(name, file, min(member.file_size, most), in_place if is_stored else unpacking)
