"""NumPy's files: an .npz or an .npy. Headers are checked first, and nothing is unpickled."""

import math
import struct
import zipfile
import zlib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays
from symfactor.data.containers.faults import refusing
from symfactor.data.rows import Rows
from symfactor.data.stored import file_rows, streamed_rows
from symfactor.errors import InputError

# Deflate cannot pack tighter than this, so a larger claim is false.
_BEST_DEFLATE_RATIO = 1032
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, SyntaxError, TokenError, OSError)


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype
    length: int

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def load(self, name: str, file: IO[bytes]) -> np.ndarray:
        limits.check_bytes(name, self.size, limits.MAX_LOADED_BYTES, "Save it in C order, with np.ascontiguousarray.")
        file.seek(0)
        return np.atleast_1d(npy.read_array(file, allow_pickle=False))

    @property
    def stays_on_disk(self) -> bool:
        return self.size > limits.SMALL_BYTES and bool(self.shape) and not self.fortran


def npz_arrays(path: Path) -> Arrays:
    with _undamaged("The archive"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        limits.check_array_count(len(members), limits.MAX_EPISODE_ARRAYS)
        return {member.filename.removesuffix(".npy"): partial(_member, path, member) for member in members}


def npy_arrays(path: Path) -> Arrays:
    """One array without a name: in a folder, it takes that of its file."""
    return {"": partial(_file, path)}


def _undamaged(name: str) -> AbstractContextManager[None]:
    return refusing(
        _DAMAGE, f"{name} is damaged, cut short or not from NumPy", "Copy it again, or write it with NumPy."
    )


def _header(name: str, file: IO[bytes], file_size: int) -> _Header:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    header = _Header(*read(file), length=file.tell())
    if header.dtype.hasobject:
        raise InputError(
            f"{name} is an array of Python objects, which would have to be unpickled. "
            "Save it as numbers or strings, for example with np.stack or astype(str)."
        )
    if min(header.shape, default=0) < 0 or header.length + header.size > file_size:
        raise ValueError(f"its header declares the shape {header.shape}, but it has only {file_size:,} bytes")
    limits.check_size(name, header.shape, header.dtype)
    return header


def _file(path: Path) -> Rows:
    with _undamaged(path.name), path.open("rb") as file:
        header = _header(path.name, file, path.stat().st_size)
        if header.stays_on_disk:
            return file_rows(path, header.length, header.shape, header.dtype)
        return header.load(path.name, file)


def _member(path: Path, member: zipfile.ZipInfo) -> Rows:
    name, stored = member.filename.removesuffix(".npy"), member.compress_type == zipfile.ZIP_STORED
    with _undamaged(name), zipfile.ZipFile(path) as archive:
        if not stored and member.compress_type != zipfile.ZIP_DEFLATED:
            raise ValueError("NumPy does not use its compression method")
        packed_size = min(member.compress_size, path.stat().st_size)
        file = archive.open(member)
        header = _header(name, file, min(member.file_size, packed_size * (1 if stored else _BEST_DEFLATE_RATIO)))
        if not header.stays_on_disk:
            with file:
                return header.load(name, file)
        if stored:
            file.close()
            return file_rows(path, _data_offset(path, member) + header.length, header.shape, header.dtype)
    limits.check_bytes(f"Unpacked, {name}", header.size, limits.MAX_UNPACKED_BYTES, "Save it uncompressed, or as HDF5.")

    def read(size: int) -> bytes:
        with _undamaged(name):
            return file.read(size)

    return streamed_rows(name, read, header.shape, header.dtype)


def _data_offset(path: Path, member: zipfile.ZipInfo) -> int:
    """Where a member's bytes start: after a local header of 30 bytes, which ends with the lengths of two fields."""
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)
        return member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
