"""Which array or column plays which role, by its usual name or by the user's choice."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from symfactor.data.options import Names, ReadOptions, flag
from symfactor.errors import InputError

USUAL = {
    "observations": "observations observation obs images image imgs states state frames frame",
    "actions": "actions action acts act",
    "next_observations": "next_observations next_observation next_obs next_images next_image next_states next_state "
    "next_frames next_frame observations_next observation_next obs_next new_obs",
    "episode": "episode episodes episode_id episode_ids episode_index episode_idx episode_number episode_no ep ep_id "
    "eps_id trajectory trajectory_id traj traj_id rollout rollout_id",
    "ends": "terminals terminal terminated terminations termination timeouts timeout truncated truncations truncation "
    "dones done is_last is_terminal is_done episode_end",
    "starts": "episode_starts episode_start is_first",
    "step": "step steps timestep timesteps time_step step_id step_index step_idx step_number frame_index t",
    "factors": "factors latents_classes labels",
}


def plain_name(name: str) -> str:
    """The name without regard to letter case, camel case, spaces or hyphens: `Next Obs` is `next_obs`."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", unicodedata.normalize("NFKC", name).strip())
    return re.sub(r"[\s_-]+", "_", name.casefold())


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    names = [f"{name!s:.60}" for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "") or "nothing"


class Roles:
    """Hands out each name once. A group such as `obs` stands for its members, `obs/image` and `obs/position`."""

    def __init__(self, names: Sequence[str], options: ReadOptions) -> None:
        self.names = list(names)
        self._plain = {name: plain_name(name) for name in names}
        self.taken: dict[str, list[str]] = {}
        self.role_of: dict[str, str] = {}
        for role in ("ignore", *USUAL):
            if chosen := getattr(options, role, None):
                self.take(role, self._chosen(role, chosen))

    @property
    def free(self) -> list[str]:
        return [name for name in self.names if name not in self.role_of]

    def take(self, role: str, names: Sequence[str]) -> list[str]:
        if names:
            self.taken[role] = list(names)
            self.role_of |= dict.fromkeys(names, role)
        return list(names)

    def release(self, role: str) -> None:
        for name in self.taken.pop(role):
            del self.role_of[name]

    def find(self, role: str) -> list[str]:
        """The names that the user chose for a role, or else those of its first usual name; all of them for flags."""
        if role in self.taken:
            return self.taken[role]
        free = self.free
        found = [members for usual in USUAL[role].split() if (members := self._members(usual, free))]
        if role == "ends":
            return self.take(role, [name for members in found for name in members])
        if found and len(twins := [name for name in found[0] if "/" not in name]) > 1:
            raise InputError(f"{listed(twins)} could each be the {role}. Rename or ignore all but one.")
        return self.take(role, found[0] if found else [])

    def require(self, role: str) -> list[str]:
        if names := self.find(role):
            return names
        raise InputError(
            f"Nothing is named {' or '.join(USUAL[role].split()[:2])}; found {listed(self.names)}. "
            f"Name the {role} with {flag(role)}."
        )

    def report(self) -> dict[str, list[str]]:
        """The names by role, with every other one under `left_out`."""
        used = {role: names for role, names in self.taken.items() if role != "ignore"}
        left_out = {*self.free, *self.taken.get("ignore", [])}
        return {**used, "left_out": [name for name in self.names if name in left_out]}

    def _members(self, plain: str, names: Sequence[str]) -> list[str]:
        return [name for name in names if f"{self._plain[name]}/".startswith(f"{plain}/")]

    def _chosen(self, role: str, chosen: Names) -> list[str]:
        if isinstance(chosen, str):
            chosen = [chosen] if chosen in self.names else chosen.split(",")
        free, found = self.free, []
        for pattern in map(str, chosen or ()):
            plain = plain_name(pattern).strip("/")
            matches = [pattern] if pattern in free else self._members(plain, free)
            matches = matches or [name for name in free if fnmatchcase(self._plain[name], plain)]
            if not matches:
                raise InputError(f"{flag(role)} names {pattern!r}, which is not among {listed(free)}.")
            found += matches
        return list(dict.fromkeys(found))
