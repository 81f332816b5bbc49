"""Which array or column plays which role, by its usual name, its tool's convention or the user's choice."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from symfactor.data.conventions import BOOKKEEPING, OUTCOMES, USUAL, Convention
from symfactor.data.notes import listed
from symfactor.data.options import Names, ReadOptions, as_list, flag
from symfactor.errors import InputError

_NO_CONVENTION = Convention()
_STATE_LETTER = re.compile(r"s(?=$|[_./\[\d])")


def plain_name(name: str) -> str:
    """The name without regard to letter case, camel case, spaces or hyphens: `Next Obs` is `next_obs`."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", unicodedata.normalize("NFKC", name).strip())
    return re.sub(r"[\s_-]+", "_", name.casefold())


def natural_order(name: str) -> list[tuple[int, str]]:
    """A key by which `demo_2` comes before `demo_10`."""
    parts = re.split(r"(\d+)", name)
    return [(len(part.lstrip("0")), part.lstrip("0")) if odd % 2 else (0, part) for odd, part in enumerate(parts)]


def names_actions(names: Iterable[str], options: ReadOptions, usual: re.Pattern[str]) -> bool:
    """Whether any of the names, or a group within one, is that of the actions."""
    words = {plain_name(word) for name in names for word in name.split("/")}
    if chosen := [plain_name(pattern).rpartition("/")[2] for pattern in as_list(options.actions)]:
        return any(fnmatchcase(word, pattern) for word in words for pattern in chosen)
    return "a" in words or any(map(usual.fullmatch, words))


class Roles:
    """Hands out each name once. A group such as `obs` stands for its members, `obs/image` and `obs/position`."""

    def __init__(self, names: Sequence[str], options: ReadOptions, convention: Convention = _NO_CONVENTION) -> None:
        self.names, self.convention = list(names), convention
        self._plain = {name: plain_name(name) for name in names}
        self.taken: dict[str, list[str]] = {}
        self.role_of: dict[str, str] = {}
        for role in ("ignore", *USUAL):
            if chosen := getattr(options, role, None):
                self.take(role, self.named(role, chosen, self.free))
        self.add("ignore", self._conventional("ignore"))
        self._take_single_letters()

    def _take_single_letters(self) -> None:
        """Beside `s` and `sp`, the textbook's `a` is the action, `r` the reward and `d` the flag."""
        states = [name for name in self.free if _STATE_LETTER.match(self._plain[name])]
        if not self.partners(states):
            return
        for role, pattern in (("actions", r"a(_?\d+|[_./\[].+)?"), ("ignore", "r"), ("ends", "d")):
            if role == "ignore" or not (role in self.taken or self._usual(role)):
                self.add(role, self.matching(pattern))

    @property
    def free(self) -> list[str]:
        return [name for name in self.names if name not in self.role_of]

    @property
    def unexplained(self) -> list[str]:
        """The free names that could be part of an observation."""
        known = {name for role in USUAL if role not in ("observations", "filled") for name in USUAL[role].split()}
        plain = ((name, self._plain[name]) for name in self.free)
        return [name for name, word in plain if word.split("/")[0] not in known and not BOOKKEEPING.fullmatch(word)]

    @property
    def doubtful(self) -> list[str]:
        """The free names that are state if the actions change their values."""
        return [name for name in self.free if not OUTCOMES.fullmatch(self._plain[name])]

    def matching(self, pattern: str | re.Pattern[str]) -> list[str]:
        return [name for name in self.free if re.fullmatch(pattern, self._plain[name])]

    def take(self, role: str, names: Iterable[str]) -> list[str]:
        """Give a role to these names alone."""
        for name in self.taken.pop(role, ()):
            self.role_of.pop(name, None)
        if chosen := list(names):
            self.taken[role] = chosen
            self.role_of |= dict.fromkeys(chosen, role)
        return chosen

    def add(self, role: str, names: list[str]) -> None:
        self.take(role, [*self.taken.get(role, []), *names])

    def find(self, role: str) -> list[str]:
        """The names that the user chose for a role, or else those of its first usual name; all of them for flags."""
        if role in self.taken:
            return self.taken[role]
        if role in self.convention.names:
            return self.take(role, self._conventional(role))
        found = self._usual(role)
        if role == "ends":
            return self.take(role, [name for members in found for name in members])
        if role in ("time", "action_names"):
            return self.take(role, found[0][:1] if found else [])
        if found and len(twins := [name for name in found[0] if "/" not in name]) > 1:
            raise InputError(f"{listed(twins)} could each be the {role}. Rename or ignore all but one.")
        return self.take(role, found[0] if found else [])

    def within_groups(self, role: str) -> list[str]:
        """The names such as `infos/action_mask`, whether or not they have another role."""
        inner = (name for name in self.names if self._plain[name].rpartition("/")[2] in USUAL[role].split())
        return [name for name in inner if self.role_of.get(name) != "ignore" and not name.startswith("next")]

    def require(self, role: str) -> list[str]:
        if names := self.find(role):
            return names
        usual = " or ".join(USUAL[role].split()[:2])
        raise InputError(f"Nothing is named {usual}; found {listed(self.names)}. Name the {role} with {flag(role)}.")

    def partners(self, names: Sequence[str]) -> dict[str, str]:
        """For those of the observations' names that have one, the free name of its next value."""
        free = {self._plain[name]: name for name in self.free}
        # Where `obs` stands beside `next_observations`, the two can only mean each other.
        others = {*self.free, *names}
        heads = {self._plain[name].split("/")[0] for name in others} & set(USUAL["observations"].split())
        found = {}
        for name in names:
            plain = self._plain[name]
            head, slash, tail = plain.partition("/")
            spellings = [f"next{mark}{plain}" for mark in ("_", "", ".", "/")]
            spellings += [f"{head}_next{slash}{tail}", f"new_{plain}", f"{plain}'"]
            if _STATE_LETTER.match(plain):
                spellings += [f"{letters}{plain[1:]}" for letters in ("sp", "s'", "ns", "s_next", "s_prime")]
                spellings += ["s2"] * (plain == "s" and "s1" not in free)
            if heads == {head}:
                spellings += [f"{usual}{slash}{tail}" for usual in USUAL["next_observations"].split()]
            if partner := next((free[spelling] for spelling in spellings if spelling in free), None):
                found[name] = partner
        return found

    def report(self) -> dict[str, list[str]]:
        """The names by role, with every other one under `left_out`."""
        used = {role: names for role, names in self.taken.items() if role != "ignore"}
        return used | {"left_out": [name for name in self.names if self.role_of.get(name, "ignore") == "ignore"]}

    def named(self, option: str, chosen: Names, among: Sequence[str]) -> list[str]:
        """The names that the user means by the value of an option."""
        found = []
        for pattern in [chosen] if isinstance(chosen, str) and chosen in self.names else as_list(chosen):
            plain = plain_name(pattern).strip("/")
            matches = [pattern] if pattern in among else self._members(plain, among)
            matches = matches or [name for name in among if fnmatchcase(self._plain[name], plain)]
            endings = [name for name in among if self._plain[name].endswith((f"/{plain}", f".{plain}"))]
            # The last word is enough for a camera or a field: `top` for `observation.images.top`.
            matches = matches or [name for name in endings if not self._plain[name].startswith("next")]
            if not matches:
                raise InputError(f"{flag(option)} names {pattern!r}, which is not among {listed(among)}.")
            found += matches
        return list(dict.fromkeys(found))

    def _usual(self, role: str) -> list[list[str]]:
        free = self.free
        return [members for usual in USUAL[role].split() if (members := self._members(usual, free))]

    def _conventional(self, role: str) -> list[str]:
        free = self.free
        if role == "observations":
            free = [name for name in self.unexplained if not name.startswith("next/")]
        for choice in self.convention.names.get(role, "").split("|"):
            if found := [name for name in free if any(fnmatchcase(name, pattern) for pattern in choice.split())]:
                return found
        return []

    def _members(self, plain: str, names: Sequence[str]) -> list[str]:
        return [name for name in names if f"{self._plain[name]}/".startswith(f"{plain}/")]
