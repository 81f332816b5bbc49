"""Values of Gymnasium spaces as arrays, for `collect` and for Minari."""

from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.fields import Field
from symfactor.data.names import Roles
from symfactor.data.notes import Notes, listed
from symfactor.data.observations import Observed, joined_fields
from symfactor.data.options import ActionKind, ReadOptions
from symfactor.errors import InputError

Keys = tuple[Any, ...]


def _leaves(space: Any, path: Keys) -> Iterator[tuple[Keys, Any]]:
    """The keys that lead to each field of a nested Dict or Tuple, and its space."""
    from gymnasium import spaces

    limits.check_nesting("The observation space", len(path))
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in sorted(space.items()) if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*path, key))
    else:
        yield path, space


class ObservationFields:
    """The numeric `fields` of an observation space, with their `names` in messages and the `keys` that lead to them."""

    def __init__(self, space: Any, options: ReadOptions) -> None:
        from gymnasium import spaces

        numeric = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)
        leaves = {"/".join(map(str, keys)) or "observations": (keys, leaf) for keys, leaf in _leaves(space, ())}
        roles, self.notes = Roles(list(leaves), options), Notes()
        chosen = roles.taken.get("observations") or roles.free
        self.names = [name for name in chosen if isinstance(leaves[name][1], numeric)]
        self.left_out = [name for name in leaves if name not in self.names]
        self.keys = [leaves[name][0] for name in self.names]
        self.fields = [_field(*leaves[name]) for name in self.names]
        if not self.names:
            raise InputError(f"The observations ({listed(chosen)}) hold no numbers. Use rendered frames, or wrap them.")
        if text := [name for name in chosen if name not in self.names]:
            self.notes.warn(f"Left out, as text or another kind without numbers: {listed(text)}.")
        if len(self.names) > 1:
            self.notes.append(f"The fields {listed(self.names)} are joined into one vector.")

    def pick(self, observation: Any) -> list[np.ndarray]:
        """Copies of the fields of one observation or of a batch, since an environment may reuse its arrays."""
        return [np.array(reduce(getitem, keys, observation)) for keys in self.keys]

    def observed(self, batches: list[np.ndarray], owner: str = "") -> Observed:
        """One array (N, …) from a batch (N, …) of each field, and the widths of those that a Dict or a Tuple names."""
        parts = zip(self.names, self.fields, batches, strict=True)
        fields = {owner + name: field.encoded(batch) for name, field, batch in parts}
        rows, widths = joined_fields(fields, "observations", [], prefix=owner)
        return rows[:], widths if any(self.keys) else {}


def space_action_kind(space: Any, asked: ActionKind = "auto") -> ActionKind:
    """A Box of floats holds displacements; the other flat spaces hold labels."""
    from gymnasium import spaces

    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete | spaces.Text):
        raise InputError(f"Actions of a {type(space).__name__} space cannot be used. Wrap them as Discrete or Box.")
    if asked != "auto" or (isinstance(space, spaces.Box) and np.dtype(space.dtype).kind != "f"):
        return asked
    return "continuous" if isinstance(space, spaces.Box) else "discrete"


def _field(keys: Keys, space: Any) -> Field:
    from gymnasium import spaces

    name, shape = "/".join(map(str, keys)), tuple(map(int, space.shape))
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Field(name, shape)
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    return Field(name, shape, tuple(sizes), tuple(np.ravel(space.start).tolist()))
