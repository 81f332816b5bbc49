"""A LeRobot dataset, version 2 or 3: Parquet files and videos, as one array for each feature."""

import json
import re
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.cameras import IMAGE_SIZE
from symfactor.data.containers.contents import Contents
from symfactor.data.containers.faults import refusing
from symfactor.data.containers.images import decoded_images
from symfactor.data.containers.parquet import blobs_of, columns_of
from symfactor.data.containers.video import DEPTH_CODES, Clip, depth_rows, video_rows
from symfactor.data.layouts.arrays import Layout, array_layout
from symfactor.data.notes import Caution
from symfactor.data.options import ReadOptions
from symfactor.data.rows import Rows
from symfactor.data.stored import BlockRows
from symfactor.errors import InputError

PREVIEW_FRAMES = 100_000
PREVIEW_VIDEO_FRAMES = 1_000
_ALWAYS = ("episode_index", "frame_index")
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, OverflowError, RecursionError, FileNotFoundError)


def open_lerobot(path: Path, options: ReadOptions, preview: bool) -> Layout:
    with _undamaged():
        dataset = _Dataset(path, options.image_size or IMAGE_SIZE)
    layout = array_layout(dataset.contents(PREVIEW_FRAMES if preview else None), options, preview)
    chosen = layout.roles.find("observations")
    cameras = [name for name in chosen if name in dataset.cameras]
    if cameras and (options.observations or cameras == chosen):
        dataset.keep_downloaded(*dataset.videos.intersection(cameras))
        layout = array_layout(dataset.contents(PREVIEW_VIDEO_FRAMES if preview else None), options, preview)
    layout.videos, layout.part_names = dataset.videos, dataset.part_names()
    return layout


def _undamaged() -> AbstractContextManager[None]:
    return refusing(_DAMAGE, "The files in meta are damaged or missing", "Copy the dataset again.")


class _Dataset:
    def __init__(self, root: Path, longest: int) -> None:
        self._root, self._longest = root, longest
        self._info = json.loads(self._text("meta/info.json"))
        self.fps, self._features = float(self._info["fps"]), dict(self._info["features"])
        self.cameras = [name for name, feature in self._features.items() if feature["dtype"] in ("video", "image")]
        self.videos = {name for name in self.cameras if self._features[name]["dtype"] == "video"}
        if not (version := str(self._info["codebase_version"]).lstrip("v")).startswith(("2", "3")) or self.fps <= 0:
            raise InputError(f"This is version {version!r:.20} of LeRobot's format. Convert it to 2.1 or 3.0.")
        self._is_packed = version.startswith("3")
        self.episodes = sorted(self._listed_episodes(), key=lambda episode: int(episode["episode_index"]))
        self._declared = int(self._info.get("total_episodes", len(self.episodes)))
        if not 0 < len(self.episodes) <= self._declared:
            raise InputError(
                f"meta lists {len(self.episodes):,} episodes, and info.json counts {self._declared}. The recording is "
                "empty or was not finished. Finish it, or copy it again."
            )
        limits.check_size("The dataset", (sum(int(episode["length"]) for episode in self.episodes),), np.dtype(bool))
        self.keep_downloaded("")

    def keep_downloaded(self, *cameras: str) -> None:
        """Only the episodes that have these files. A download may hold just some."""
        for camera in cameras:
            if not (found := [episode for episode in self.episodes if self.file(episode, camera).is_file()]):
                name = self.file(self.episodes[0], camera).relative_to(self._root)
                raise InputError(f"{name} is missing, as are the other episodes'. Copy the dataset again.")
            self.episodes = found

    def part_names(self) -> dict[str, list[str]]:
        """The names of each vector's numbers. Older datasets list them under a word such as `motors`."""
        found = {}
        for name, feature in self._features.items():
            given = feature.get("names")
            groups = list(given.values()) if isinstance(given, dict) else [given]
            parts = [str(part) for group in groups if isinstance(group, list) for part in group]
            if name not in self.cameras and feature.get("shape") == [len(parts)] == [len(set(parts))]:
                found[name] = parts
        return found

    def contents(self, most_frames: int | None) -> Contents:
        """Of the first episodes that reach so many frames, or of all."""
        lengths = np.array([int(episode["length"]) for episode in self.episodes])
        count = np.searchsorted(np.cumsum(lengths), most_frames or np.inf) + 1
        part = _Episodes(self, self.episodes[:count])
        names = dict.fromkeys([*self._features, *_ALWAYS])
        arrays = {name: partial(self._feature, part, name) for name in names}
        note = Caution(f"Only {len(lengths):,} of the dataset's {self._declared:,} episodes are here, and were read.")
        notes = (note,) if len(lengths) < self._declared else ()
        return Contents(arrays, share=float(lengths[:count].sum() / lengths.sum()), notes=notes)

    def file(self, episode: dict[str, Any], camera: str = "") -> Path:
        """The episode's Parquet file, or its video by a camera."""
        with _undamaged():
            number, place = int(episode["episode_index"]), f"videos/{camera}" if camera else "data"
            values: dict[str, Any] = {"video_key": camera, "episode_index": number}
            if self._is_packed:
                values |= {key: int(episode[f"{place}/{key}"]) for key in ("chunk_index", "file_index")}
            else:
                values["episode_chunk"] = number // (int(self._info["chunks_size"]) or 1)
            # Not str.format, which would look up whatever attributes the template names.
            template = self._info["video_path" if camera else "data_path"]
            name = re.sub(r"\{(\w+)(?::0?(\d)d)?\}", lambda at: str(values[at[1]]).zfill(int(at[2] or 0)), template)
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"info.json names {name!r:.200}, outside the dataset, which is never followed.")
        return self._root / name

    def _text(self, name: str) -> str:
        limits.check_bytes(name, (self._root / name).stat().st_size, limits.SMALL_BYTES, "It is no LeRobot dataset's.")
        return (self._root / name).read_text(encoding="utf-8-sig")

    def _listed_episodes(self) -> list[dict[str, Any]]:
        if not self._is_packed:
            return [json.loads(line) for line in self._text("meta/episodes.jsonl").splitlines() if line.strip()]
        files = sorted(self._root.glob("meta/episodes/*/*.parquet"))
        wanted = re.compile(r"episode_index|length|(data|videos/.*)/(chunk_index|file_index|from_timestamp)")
        columns = columns_of(files, wanted.fullmatch) if files else {}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _feature(self, part: "_Episodes", name: str) -> Rows:
        if name not in self.cameras:
            return part.column(name)
        if name not in self.videos:
            return part.images(name, self._longest)
        with _undamaged():
            sides = [int(side) for side in self._features[name]["shape"]]
            height, width = sides[1:] if sides[0] <= 4 else sides[:2]
            depths = _depths(self._features[name].get("info") or self._features[name].get("video_info") or {})
            offsets = [
                float(episode[f"videos/{name}/from_timestamp"]) if self._is_packed else 0 for episode in part.episodes
            ]
        clips = [
            Clip(self.file(episode, name), offset + np.arange(int(episode["length"])) / self.fps)
            for episode, offset in zip(part.episodes, offsets, strict=True)
        ]
        if depths is not None:
            return depth_rows(clips, (height, width), self.fps, depths)
        return video_rows(clips, (height, width), self.fps, self._longest)


def _depths(info: dict[str, Any]) -> np.ndarray | None:
    """(4096,) the millimetres that each code of a depth video stands for, or the codes if the dataset does not say."""
    if not str(info.get("video.pix_fmt")).startswith("gray12"):
        return None
    if "video.depth_max" not in info:
        return np.arange(DEPTH_CODES, dtype=np.float32)
    least, most, shift = (float(info.get(f"video.{key}", 0)) for key in ("depth_min", "depth_max", "shift"))
    spaced = np.geomspace if info.get("video.use_log") else np.linspace
    return (1000 * (spaced(least + shift, most + shift, DEPTH_CODES) - shift)).astype(np.float32)


class _Episodes:
    """The rows of some first episodes."""

    def __init__(self, dataset: _Dataset, episodes: list[dict[str, Any]]) -> None:
        self._dataset, self.episodes = dataset, episodes
        self._lengths = [int(episode["length"]) for episode in episodes]

    @cached_property
    def _file_of(self) -> list[Path]:
        return [self._dataset.file(episode) for episode in self.episodes]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        cameras, count = tuple(self._dataset.cameras), sum(self._lengths)
        files, numbers = list(dict.fromkeys(self._file_of)), [int(one["episode_index"]) for one in self.episodes]
        columns = columns_of(files, lambda name: name.split("/")[0] not in cameras)
        if "episode_index" in columns:
            # A file of version 3 holds several episodes, and maybe more than are wanted.
            wanted = np.isin(columns["episode_index"], numbers)
            columns = {name: values[wanted] for name, values in columns.items()}
        expected = np.repeat(numbers, self._lengths)
        if not np.array_equal(columns.get("episode_index", ()), expected):
            raise InputError(
                f"The data files do not hold the {count:,} rows of the episodes that meta lists. The recording was "
                "not finished. Finish it, or copy it again."
            )
        return columns

    def column(self, name: str) -> np.ndarray:
        if name not in self._columns:
            raise InputError(f"info.json lists {name}, which the data files lack. Give --ignore.")
        values = self._columns[name]
        return values.astype("T") if values.dtype == object else values

    def images(self, name: str, longest: int) -> Rows:
        """Pictures that the Parquet files hold themselves, decoded an episode at a time."""

        def decode(number: int) -> np.ndarray:
            file = self._file_of[number]
            skipped = sum(self._lengths[self._file_of.index(file) : number])
            pictures = decoded_images(blobs_of(file, name, skipped, self._lengths[number]), name, longest)
            if len(pictures) != self._lengths[number] or (number and pictures.shape[1:] != first.shape[1:]):
                raise InputError(f"{file.name} lacks pictures of {name}, or they differ in size. Copy it again.")
            return pictures

        first = decode(0)
        return BlockRows(np.cumsum([0, *self._lengths]), first.shape[1:], first.dtype, decode)
