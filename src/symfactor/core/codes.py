"""The columns of a vector that hold codes: whole numbers, or one-hot runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symfactor.core.codecs.codec import Codec
from symfactor.data.fields import MAX_ONE_HOT, Field

LARGEST_CODE = 10**6


@dataclass(frozen=True, eq=False)
class Codes(Codec, kind="codes"):
    """(N, D) to whole numbers (N, V) from 0 up, one for each of the `names`.

    Attributes:
        owners: (D,) the code that each column shows, or -1.
        digits: (D,) the value at which a column of a one-hot run is 1, or -1 for a column that holds the number.
        origins: (D,) what a column holds at the code 0, or always if it shows no code.
    """

    names: list[str]
    owners: list[int]
    digits: list[int]
    origins: list[float]

    @cached_property
    def weights(self) -> np.ndarray:
        """(D, V) the linear map from the columns, less their origins, to the codes."""
        is_own = np.equal.outer(self.owners, np.arange(len(self.names)))
        return is_own * np.abs(np.array(self.digits, float))[:, None]

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return np.rint((inputs - np.array(self.origins)) @ self.weights).astype(np.int64)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        values, digits = np.pad(outputs, ((0, 0), (0, 1)))[:, self.owners], np.array(self.digits)
        return np.array(self.origins) + np.where(digits < 0, values, values == digits)

    def only(self, kept: Sequence[int]) -> "Codes":
        """For reading just these codes."""
        owners = [kept.index(owner) if owner in kept else -1 for owner in self.owners]
        return Codes([self.names[code] for code in kept], owners, self.digits, self.origins)


def codes_of(frames: np.ndarray, names: Sequence[str] | None, runs: Sequence[range] = ()) -> Codes:
    """The codes that vary among the frames (F, D). The source states that the `runs` of columns are one-hot."""
    frames, width = frames.astype(float), frames.shape[1]
    varies, is_binary = np.ptp(frames, axis=0) > 0, np.asarray(np.isin(frames, (0, 1)).all(0))
    is_whole = ((frames % 1 == 0) & (np.abs(frames) < LARGEST_CODE)).all(0)
    owners, digits, origins, found = np.full(width, -1), np.full(width, -1), frames[0].copy(), list[str]()
    stated, column = {run.start: run for run in runs}, 0
    while column < width:
        run = stated.get(column) or _one_hot_run(frames, column, is_binary)
        if varies[run].any() and is_whole[run].all():
            owners[run], origins[run] = len(found), min(0, frames[:, run].min())
            digits[run] = np.arange(len(run)) if len(run) > 1 else -1
            name = names[column] if names else f"column {column}"
            found.append(name.rpartition("[")[0] if len(run) > 1 and _is_whole_field(names, run) else name)
        column = run.stop
    return Codes(found, owners.tolist(), digits.tolist(), origins.tolist())


def one_hot_runs(fields: Sequence[Field]) -> list[range]:
    """The columns of each category among a source's fields."""
    runs, start = [], 0
    for field in fields:
        sizes = [len(field.words)] if field.words and not field.places else field.sizes
        if sizes and max(sizes) <= MAX_ONE_HOT:
            runs += [range(end - size, end) for size, end in zip(sizes, start + np.cumsum(sizes), strict=True)]
        start += field.width
    return runs


def _one_hot_run(frames: np.ndarray, first: int, is_binary: np.ndarray) -> range:
    """The columns from the `first` of which exactly one is 1 in each frame, or else that column alone."""
    total = np.zeros(len(frames))
    for column in range(first, frames.shape[1]):
        total += frames[:, column]
        if not is_binary[column] or total.max() > 1 or not frames[:, first].any():
            break
        if total.min() == 1:
            return range(first, column + 1)
    return range(first, first + 1)


def _is_whole_field(names: Sequence[str] | None, run: range) -> bool:
    if not names or not (stem := names[run.start].rpartition("[")[0]):
        return False
    return [column for column, name in enumerate(names) if name.startswith(f"{stem}[")] == list(run)
