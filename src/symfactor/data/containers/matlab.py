"""MATLAB's .mat files, up to version 7. A struct is a group, and an array of structs holds an episode each."""

import math
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays
from symfactor.data.notes import refusing


def matlab_arrays(path: Path) -> Arrays:
    fault, cure = "It is damaged, cut short or not a .mat file of version 7 or earlier", "Save it with save -v7."
    # SciPy reports damage by many kinds of error.
    with refusing((Exception,), fault, cure), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        size = sum(8 * math.prod(shape) for _, shape, _ in whosmat(file))
        limits.check_loaded("As doubles, its content", size, "Save it as HDF5.")
        variables = loadmat(file, simplify_cells=True)
    return dict(_members({name: value for name, value in variables.items() if not name.startswith("__")}, ""))


def _members(struct: dict[str, Any], group: str) -> Iterator[tuple[str, Any]]:
    limits.check_nesting(f"{group:.60}", group.count("/"))
    sizes = [np.shape(value) for value in struct.values() if isinstance(value, np.ndarray) and value.size]
    steps = max((shape[0] for shape in sizes if len(shape) == 1), default=max(map(max, filter(None, sizes)), default=0))
    for name, value in struct.items():
        if isinstance(value, list) and all(isinstance(part, dict) for part in value):
            value = {str(number): part for number, part in enumerate(value)}
        if isinstance(value, dict):
            yield from _members(value, f"{group}{name}/")
        else:
            yield group + name, partial(_rows, name, value, steps)


def _rows(name: str, value: Any, steps: int) -> np.ndarray:
    """With the steps along the first axis. MATLAB's users often put them last."""
    with refusing((ValueError,), f"The cells of {name} differ in shape", "Save them as one matrix."):
        array = np.atleast_1d(np.array(value.tolist()) if getattr(value, "dtype", None) == object else value)  # noqa: E721
    if array.dtype.kind == "U":
        return np.strings.rstrip(array)  # the rows of a char matrix are padded
    is_last = abs(array.shape[-1] - steps) <= 1 < abs(len(array) - steps)
    return np.ascontiguousarray(np.moveaxis(array, -1, 0) if is_last else array)
