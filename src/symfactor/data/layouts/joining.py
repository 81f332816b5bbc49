"""Sources that keep each episode's arrays apart, in a group, a file or a numbered name. They are joined end to end."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Arrays, Contents
from symfactor.data.conventions import USUAL, Convention
from symfactor.data.names import natural_order, plain_name
from symfactor.data.options import Names, ReadOptions, as_list
from symfactor.data.rows import LazyRows, Rows, StackedRows, concatenated, row_bytes, total_bytes
from symfactor.data.stored import BlockRows
from symfactor.errors import InputError

_NAMING_OPTIONS = ("observations", "actions", "next_observations", "episode", "ends", "ignore", "factors", "targets")


def joined_episodes(
    contents: Contents, options: ReadOptions, convention: Convention, preview: bool
) -> tuple[Contents, ReadOptions]:
    """One array for each name within the episodes, and the options in terms of those names."""
    is_numbered = convention.episodes and (convention.tool or not options.actions)
    found = _numbered(contents.arrays, convention.episodes) if is_numbered else _grouped(contents.arrays, options)
    outside, episodes = dict(contents.arrays), defaultdict[str, dict](dict)
    for stored, episode, name in found:
        episodes[episode][name] = outside.pop(stored)
    if not (order := sorted(episodes, key=natural_order)):
        return contents, options
    options = replace(options, **{name: _within(order[0], getattr(options, name)) for name in _NAMING_OPTIONS})  # type: ignore[arg-type]
    actions = _actions_among(list(dict.fromkeys(chain(*episodes.values()))), options)
    if len(order) == 1:
        own = episodes[order[0]]
        lengths = np.array([len(own[actions]())]) if order[0][-1].isdigit() else None
        return replace(contents, arrays=outside | own, lengths=lengths), options
    chosen = order[: limits.PREVIEW_EPISODES] if preview else order
    arrays, lengths = stacked_episodes({episode: episodes[episode] for episode in chosen}, actions)
    return Contents(outside | arrays, lengths, contents.share * len(chosen) / len(order), contents.notes), options


def _numbered(arrays: Arrays, pattern: str) -> Iterator[tuple[str, str, str]]:
    """The stored name of each array that belongs to an episode, that episode, and the array's name within it."""
    for match in filter(None, map(re.compile(pattern).fullmatch, arrays)):
        yield match[0], match["episode"], "/".join(filter(None, (match["name"], match["field"])))


def _grouped(arrays: Arrays, options: ReadOptions) -> Iterator[tuple[str, str, str]]:
    """The same for the outermost groups that hold actions, and their like. A group that lacks them was cut short."""
    holders = _holders(arrays, options)
    if "" in holders or (options.actions and len(holders) == 1):
        return
    kinds = set() if options.actions else {re.sub(r"\d+", "0", holder) for holder in holders}
    for stored in arrays:
        groups = (stored[: slash.start()] for slash in re.finditer("/", stored))
        if episode := next((group for group in groups if group in holders or re.sub(r"\d+", "0", group) in kinds), ""):
            yield stored, episode, stored.removeprefix(f"{episode}/")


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


def _within(episode: str, chosen: Names) -> list[str]:
    """`data/*/obs` becomes `obs`."""
    depth, patterns = episode.count("/") + 1, []
    for pattern in as_list(chosen):
        *groups, name = pattern.strip("/").split("/", depth)
        patterns.append(name if len(groups) == depth and fnmatchcase(episode, "/".join(groups)) else pattern)
    return patterns


def _actions_among(names: list[str], options: ReadOptions) -> str:
    wanted = [plain_name(pattern) for pattern in as_list(options.actions)[:1]] or USUAL["actions"].split()
    found = (name for pattern in wanted for name in names if fnmatchcase(f"{plain_name(name)}/", f"{pattern}/*"))
    return next(found, names[0])


def stacked_episodes(episodes: Mapping[str, Arrays], actions: str) -> tuple[dict[str, Any], np.ndarray]:
    """The episodes' arrays end to end, and their lengths. Each has a row for every one of the `actions`, or one more.

    Large ones are opened as they are read.
    """

    def opened(episode: str, name: str) -> Rows:
        if name not in episodes[episode]:
            raise InputError(f"{episode} lacks {name}, which other episodes have. Remove it, or write it again.")
        return episodes[episode][name]()

    taken = {episode: opened(episode, actions) for episode in episodes}
    order = [episode for episode in episodes if len(taken[episode])] or list(episodes)[:1]
    lengths = np.array([len(taken[episode]) for episode in order])
    limits.check_rows(actions, lengths.sum())

    def stacked(name: str) -> Rows:
        model = opened(longest := order[lengths.argmax()], name)
        if (extra := len(model) - int(lengths.max())) not in (0, 1):
            raise InputError(f"{longest} has {len(model):,} rows of {name} for {lengths.max():,} actions.")

        def part(number: int) -> Rows:
            rows = taken[order[number]] if name == actions else opened(order[number], name)
            if rows.shape != (shape := (int(lengths[number]) + extra, *model.shape[1:])):
                fault = f"{name} of the shape {rows.shape}, where the other episodes call for {shape}"
                raise InputError(f"{order[number]} has {fault}. Remove that episode, or write it again.")
            return rows

        starts = np.cumsum([0, *(lengths + extra)])
        if isinstance(model, LazyRows) and total_bytes(model) > limits.MAX_LOADED_BYTES // 4:
            return StackedRows([part(number) for number in range(len(order))])
        if model.dtype.kind in "biuf" and starts[-1] * row_bytes(model) > limits.SMALL_BYTES:
            return BlockRows(starts, model.shape[1:], model.dtype, lambda number: part(number)[:])
        return concatenated([part(number)[:] for number in range(len(order))])

    return {name: partial(stacked, name) for name in dict.fromkeys(chain(*episodes.values()))}, lengths
