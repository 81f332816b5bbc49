"""Values of Gymnasium spaces as arrays, for `collect` and for Minari."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.names import Roles
from symfactor.data.notes import Caution, listed
from symfactor.data.observations import Observed, joined_fields
from symfactor.data.options import ActionKind, ReadOptions
from symfactor.errors import InputError

MAX_ONE_HOT = 1024

Keys = tuple[Any, ...]


def leaf_spaces(space: Any, name: str, path: Keys = ()) -> Iterator[tuple[str, Keys, Any]]:
    """The name, the keys that lead to it, and the space of each field of a nested Dict or Tuple."""
    from gymnasium import spaces

    limits.check_nesting("The observation space", len(path))
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: dict[Any, Any] = dict(sorted(space.items()) if isinstance(space, spaces.Dict) else enumerate(space))
        for key, part in parts.items():
            yield from leaf_spaces(part, f"{name}/{key}" if name else str(key), (*path, key))
    else:
        yield name or "observations", path, space


class ObservationFields:
    """The numeric fields of an observation space. Categories become one-hot, so that their numbering means nothing."""

    def __init__(self, space: Any, options: ReadOptions) -> None:
        from gymnasium import spaces

        numeric = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)
        self._leaves = {name: (path, leaf) for name, path, leaf in leaf_spaces(space, "")}
        roles = Roles(list(self._leaves), options)
        chosen = roles.taken.get("observations") or roles.free
        self.names = [name for name in chosen if isinstance(self._leaves[name][1], numeric)]
        self.left_out = [name for name in self._leaves if name not in self.names]
        self.notes: list[str] = []
        if not self.names:
            raise InputError(f"The observations ({listed(chosen)}) hold no numbers. Use rendered frames, or wrap them.")
        if text := [name for name in chosen if name not in self.names]:
            self.notes.append(Caution(f"Left out, as text or another kind without numbers: {listed(text)}."))
        if len(self.names) > 1:
            self.notes.append(f"The fields {listed(self.names)} are joined into one vector.")

    @property
    def spaces(self) -> list[Any]:
        return [self._leaves[name][1] for name in self.names]

    @property
    def keys(self) -> list[Keys]:
        return [self._leaves[name][0] for name in self.names]

    def pick(self, observation: Any) -> list[np.ndarray]:
        """Copies of the fields of one observation or of a batch, since an environment may reuse its arrays."""
        return [np.array(reduce(getitem, keys, observation)) for keys in self.keys]

    def join(self, batches: list[np.ndarray]) -> np.ndarray:
        """One array (N, …) from a batch (N, …) of each field."""
        return self.observed(batches).rows[:]

    def observed(self, batches: list[np.ndarray], owner: str = "") -> Observed:
        """The same with the widths of the fields, which only a Dict or a Tuple names."""
        fields = {
            owner + name: _spread(space, batch)
            for name, space, batch in zip(self.names, self.spaces, batches, strict=True)
        }
        rows, widths = joined_fields(fields, "observations", []).without_prefix(owner)
        return Observed(rows[:], widths if any(self.keys) else {})


def space_action_kind(space: Any, asked: ActionKind = "auto") -> ActionKind:
    """A Box of floats holds displacements; the other flat spaces hold labels."""
    from gymnasium import spaces

    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete | spaces.Text):
        raise InputError(f"Actions of a {type(space).__name__} space cannot be used. Wrap them as Discrete or Box.")
    if asked != "auto" or (isinstance(space, spaces.Box) and np.dtype(space.dtype).kind != "f"):
        return asked
    return "continuous" if isinstance(space, spaces.Box) else "discrete"


def _spread(space: Any, batch: np.ndarray) -> np.ndarray:
    from gymnasium import spaces

    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return batch
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    columns = (batch.reshape(len(batch), -1).astype(np.int64) - np.ravel(space.start)).T
    parts = []
    for size, column in zip(sizes, columns, strict=True):
        if column.min() < 0 or column.max() >= size:
            raise InputError(f"An observation lies outside its space, {space}.")
        # Past the limit, binary digits still keep every state apart.
        digits = np.arange(size if size <= MAX_ONE_HOT else (size - 1).bit_length())
        parts.append(column[:, None] == digits if size <= MAX_ONE_HOT else column[:, None] >> digits & 1)
    return np.concatenate(parts, axis=1, dtype=np.uint8, casting="unsafe")
