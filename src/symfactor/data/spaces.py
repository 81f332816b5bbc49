"""Values of Gymnasium spaces as arrays, for `collect` and for Minari."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.fields import Field
from symfactor.data.names import Roles
from symfactor.data.notes import Caution, listed
from symfactor.data.observations import Observed, joined_fields
from symfactor.data.options import ActionKind, ReadOptions
from symfactor.errors import InputError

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
    """The numeric fields of an observation space."""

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
    def fields(self) -> list[Field]:
        return [_field(name if self._leaves[name][0] else "", self._leaves[name][1]) for name in self.names]

    @property
    def keys(self) -> list[Keys]:
        return [self._leaves[name][0] for name in self.names]

    def pick(self, observation: Any) -> list[np.ndarray]:
        """Copies of the fields of one observation or of a batch, since an environment may reuse its arrays."""
        return [np.array(reduce(getitem, keys, observation)) for keys in self.keys]

    def observed(self, batches: list[np.ndarray], owner: str = "") -> Observed:
        """One array (N, …) from a batch (N, …) of each field, and the widths of those that a Dict or a Tuple names."""
        fields = {
            owner + name: field.encoded(batch)
            for name, field, batch in zip(self.names, self.fields, batches, strict=True)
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


def _field(name: str, space: Any) -> Field:
    from gymnasium import spaces

    shape = tuple(map(int, space.shape))
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Field(name, shape)
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    return Field(name, shape, tuple(sizes), tuple(np.ravel(space.start).tolist()))
