"""Sources that keep each episode's arrays apart, in a group, a file or a numbered name. They are joined end to end."""

import re
from collections import defaultdict
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays, Contents
from symfactor.data.conventions import USUAL, Convention
from symfactor.data.names import natural_order, plain_name
from symfactor.data.options import ReadOptions, as_list
from symfactor.data.rows import LazyRows, Rows, StackedRows, row_bytes, total_bytes
from symfactor.data.stored import BlockRows
from symfactor.errors import InputError

_NAMING_OPTIONS = ("observations", "actions", "next_observations", "episode", "ends", "ignore", "factors", "targets")


def joined_episodes(
    contents: Contents, options: ReadOptions, convention: Convention, preview: bool
) -> tuple[Contents, ReadOptions]:
    """One array for each name within the episodes, and the options in terms of those names."""
    arrays = contents.arrays
    is_numbered = convention.episodes and (convention.tool or not options.actions)
    episodes = _numbered(arrays, convention.episodes) if is_numbered else _grouped(arrays, options)
    if not episodes:
        return contents, options
    order = sorted(episodes, key=natural_order)
    inside = {name for members in episodes.values() for name in members.values()}
    outside = {name: opener for name, opener in arrays.items() if name not in inside}
    options = replace(options, **{name: _within(order, getattr(options, name)) for name in _NAMING_OPTIONS})  # type: ignore[arg-type]
    if len(order) == 1:
        own = {name: arrays[stored] for name, stored in episodes[order[0]].items()}
        counts = order[0][-1].isdigit() and (name := _actions_among(list(own), options))
        return replace(
            contents, arrays=outside | own, lengths=np.array([len(own[name]())]) if counts else None
        ), options
    names = list(dict.fromkeys(name for members in episodes.values() for name in members))
    stack = _Stack(arrays, {episode: episodes[episode] for episode in order}, _actions_among(names, options), preview)
    joined = {name: partial(stack.rows, name) for name in names}
    return Contents(outside | joined, stack.lengths, contents.share * stack.share, contents.notes), options


def _numbered(arrays: Arrays, pattern: str) -> dict[str, dict[str, str]]:
    """For each episode, the stored name of each of its arrays."""
    episodes: dict[str, dict[str, str]] = defaultdict(dict)
    for stored in arrays:
        if match := re.fullmatch(pattern, stored):
            episodes[match["episode"]]["/".join(filter(None, (match["name"], match["field"])))] = stored
    return episodes


def _grouped(arrays: Arrays, options: ReadOptions) -> dict[str, dict[str, str]]:
    """The outermost groups that hold actions, and their like. A group that lacks them was cut short."""
    holders = _holders(arrays, options)
    if "" in holders or (options.actions and len(holders) == 1):
        return {}
    kinds = {re.sub(r"\d+", "0", holder) for holder in holders}
    episodes: dict[str, dict[str, str]] = defaultdict(dict)
    for stored in arrays:
        steps = stored.split("/")
        for depth in range(1, len(steps)):
            episode = "/".join(steps[:depth])
            if episode in holders or (not options.actions and re.sub(r"\d+", "0", episode) in kinds):
                episodes[episode]["/".join(steps[depth:])] = stored
                break
    return episodes


def _holders(arrays: Arrays, options: ReadOptions) -> set[str]:
    plain, holders = cache(plain_name), set()
    wanted = [plain(pattern).strip("/").split("/") for pattern in as_list(options.actions)[:1]]
    for stored in arrays:
        steps = stored.split("/")
        words = [plain(step) for step in steps]
        if not wanted:
            places = [place for place, word in enumerate(words) if word in USUAL["actions"].split()]
        elif len(words) >= len(wanted[0]) > 1 and all(map(fnmatchcase, words, wanted[0])):
            varying = [place + 1 for place, step in enumerate(wanted[0][:-1]) if "*" in step or "?" in step]
            places = varying[-1:] or [0]
        else:
            last = len(words) - len(wanted[0])
            places = [place for place in range(last + 1) if all(map(fnmatchcase, words[place:], wanted[0]))]
        holders |= {"/".join(steps[:place]) for place in places[:1]}
    return holders


def _within(episodes: list[str], chosen: str | list[str] | None) -> str | list[str] | None:
    """`data/*/obs` becomes `obs`."""
    if not chosen:
        return chosen
    depth, patterns = episodes[0].count("/") + 1, []
    for pattern in as_list(chosen):
        *groups, name = pattern.strip("/").split("/", depth)
        patterns.append(name if len(groups) == depth and fnmatchcase(episodes[0], "/".join(groups)) else pattern)
    return patterns


def _actions_among(names: list[str], options: ReadOptions) -> str:
    wanted = [plain_name(pattern) for pattern in as_list(options.actions)[:1]] or USUAL["actions"].split()
    found = (name for pattern in wanted for name in names if fnmatchcase(f"{plain_name(name)}/", f"{pattern}/*"))
    return next(found, names[0])


class _Stack:
    """The episodes' arrays, each with a row for every action, or one more. Large ones are opened as they are read."""

    def __init__(self, arrays: Arrays, episodes: dict[str, dict[str, str]], actions: str, preview: bool) -> None:
        self._arrays, self._episodes, self._actions_name = arrays, episodes, actions
        order = list(episodes)[: limits.PREVIEW_EPISODES] if preview else list(episodes)
        self._actions = {episode: self._open(episode, actions) for episode in order}
        self.share = len(order) / len(episodes)
        self._order = [episode for episode in order if len(self._actions[episode])] or order[:1]
        self.lengths = np.array([len(self._actions[episode]) for episode in self._order])
        limits.check_size(actions, (int(self.lengths.sum()),), np.dtype(bool))

    def rows(self, name: str) -> Rows:
        longest = self._order[int(self.lengths.argmax())]
        model = self._open(longest, name)
        extra = len(model) - int(self.lengths.max())
        if extra not in (0, 1):
            raise InputError(f"{longest} has {len(model):,} rows of {name} for {self.lengths.max():,} actions.")

        def part(number: int) -> Rows:
            rows = self._actions[self._order[number]] if name == self._actions_name else None
            rows = self._open(self._order[number], name) if rows is None else rows
            if rows.shape != (shape := (int(self.lengths[number]) + extra, *model.shape[1:])):
                raise InputError(
                    f"{self._order[number]} has {name} of the shape {rows.shape}, where the other episodes call for "
                    f"{shape}. Remove that episode, or write it again."
                )
            return rows

        starts = np.cumsum([0, *(self.lengths + extra)])
        if isinstance(model, LazyRows) and total_bytes(model) > limits.MAX_LOADED_BYTES // 4:
            return StackedRows([part(number) for number in range(len(self._order))])
        if model.dtype.kind in "biuf" and starts[-1] * row_bytes(model) > limits.SMALL_BYTES:
            return BlockRows(starts, model.shape[1:], model.dtype, lambda number: part(number)[:])
        parts = [part(number)[:] for number in range(len(self._order))]
        is_mixed = len({rows.dtype.kind in "biuf" for rows in parts}) > 1
        return np.concatenate(parts, dtype=object if is_mixed else None)

    def _open(self, episode: str, name: str) -> Rows:
        if name not in self._episodes[episode]:
            raise InputError(f"{episode} lacks {name}, which other episodes have. Remove it, or write it again.")
        return self._arrays[self._episodes[episode][name]]()
