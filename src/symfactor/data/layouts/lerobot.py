"""A LeRobot dataset, version 2 or 3: Parquet files and videos, as one array for each feature."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, Self

import numpy as np

from symfactor.data import limits
from symfactor.data.containers.contents import Contents
from symfactor.data.containers.database import blobs_of, columns_of
from symfactor.data.containers.images import IMAGE_SIZE, decoded_images, video_rows
from symfactor.data.files import read_json
from symfactor.data.layouts.arrays import Layout, array_layout
from symfactor.data.notes import Caution, refusing
from symfactor.data.options import ReadOptions
from symfactor.data.rows import Rows
from symfactor.data.stored import BlockRows
from symfactor.errors import InputError

DEPTH_CODES = 2**12
_ALWAYS = ("episode_index", "frame_index")
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, OverflowError, FileNotFoundError)
_undamaged = partial(refusing, _DAMAGE, "The files in meta are damaged or missing", "Copy the dataset again.")


def open_lerobot(path: Path, options: ReadOptions, preview: bool) -> Layout:
    with _undamaged():
        info = read_json(path / "meta/info.json")
        episodes = sorted(_listed_episodes(path, info), key=lambda episode: int(episode["episode_index"]))
        declared = int(info.get("total_episodes", len(episodes)))
        if not 0 < len(episodes) <= declared:
            counts = f"meta lists {len(episodes):,} episodes, and info.json counts {declared}"
            raise InputError(f"{counts}. The recording is empty or was not finished. Finish it, or copy it again.")
        dataset = _Dataset(path, info, episodes, declared, options.image_size or IMAGE_SIZE).downloaded("")
        limits.check_rows("The dataset", sum(dataset.lengths))
        videos, part_names = dataset.features("video"), dataset.part_names()
    layout = array_layout(dataset.contents(limits.SAMPLE_ROWS if preview else np.inf), options, preview)
    chosen = layout.roles.find("observations")
    cameras = [name for name in chosen if name in dataset.features("video", "image")]
    if cameras and (options.observations or cameras == chosen):
        dataset = reduce(_Dataset.downloaded, [name for name in cameras if name in videos], dataset)
        most_frames = limits.PREVIEW_BYTES / (3 * IMAGE_SIZE**2) if preview else np.inf
        layout = array_layout(dataset.contents(most_frames), options, preview)
    layout.videos, layout.part_names = set(videos), part_names
    return layout


def _listed_episodes(root: Path, info: dict[str, Any]) -> list[dict[str, Any]]:
    if not (version := str(info["codebase_version"]).lstrip("v")).startswith(("2", "3")) or float(info["fps"]) <= 0:
        raise InputError(f"This is version {version!r:.20} of LeRobot's format. Convert it to 2.1 or 3.0.")
    if version.startswith("2"):
        return read_json(root / "meta/episodes.jsonl", by_line=True)
    files = sorted(root.glob("meta/episodes/*/*.parquet"))
    wanted = re.compile(r"episode_index|length|(data|videos/.*)/(chunk_index|file_index|from_timestamp)")
    columns = columns_of(files, wanted.fullmatch) if files else {}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@dataclass(frozen=True)
class _Dataset:
    """Some `episodes`, of so many that were `declared`. Pictures are scaled down to a `longest` side."""

    root: Path
    info: dict[str, Any]
    episodes: list[dict[str, Any]]
    declared: int
    longest: int

    @cached_property
    def lengths(self) -> list[int]:
        return [int(episode["length"]) for episode in self.episodes]

    def features(self, *kinds: str) -> list[str]:
        return [name for name, feature in self.info["features"].items() if feature["dtype"] in kinds]

    def downloaded(self, camera: str) -> Self:
        """Only the episodes that have their file. A download may hold just some."""
        if not (found := [episode for episode in self.episodes if self._file(episode, camera).is_file()]):
            name = self._file(self.episodes[0], camera).relative_to(self.root)
            raise InputError(f"{name} is missing, as are the other episodes'. Copy the dataset again.")
        return replace(self, episodes=found)

    def part_names(self) -> dict[str, list[str]]:
        """The names of each vector's numbers. Older datasets list them under a word such as `motors`."""
        found = {}
        for name, feature in self.info["features"].items():
            given = feature.get("names")
            groups = list(given.values()) if isinstance(given, dict) else [given]
            parts = [str(part) for group in groups if isinstance(group, list) for part in group]
            if feature.get("shape") == [len(parts)] == [len(set(parts))]:
                found[name] = parts
        return found

    def contents(self, most_frames: float) -> Contents:
        """Of the first episodes that reach so many frames."""
        part = replace(self, episodes=self.episodes[: np.searchsorted(np.cumsum(self.lengths), most_frames) + 1])
        arrays = {name: partial(part._column, name) for name in (*self.info["features"], *_ALWAYS)}
        arrays |= {name: partial(part._images, name) for name in self.features("image")}
        arrays |= {name: partial(part._video, name) for name in self.features("video")}
        note = f"Only {len(self.episodes):,} of the dataset's {self.declared:,} episodes are here, and were read."
        notes = [Caution(note)] * (len(self.episodes) < self.declared)
        return Contents(arrays, share=sum(part.lengths) / max(1, sum(self.lengths)), notes=notes)

    def _file(self, episode: dict[str, Any], camera: str = "") -> Path:
        """The episode's Parquet file, or its video by a camera."""

        def value(key: str) -> object:
            if key == "episode_chunk":
                return int(episode["episode_index"]) // (int(self.info["chunks_size"]) or 1)
            place = "" if key == "episode_index" else f"videos/{camera}/" if camera else "data/"
            return camera if key == "video_key" else int(episode[place + key])

        with _undamaged():
            # Not str.format, which would look up whatever attributes the template names.
            template = self.info["video_path" if camera else "data_path"]
            name = re.sub(r"\{(\w+)(?::0?(\d)d)?\}", lambda at: str(value(at[1])).zfill(int(at[2] or 0)), template)
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"info.json names {name!r:.200}, outside the dataset, which is never followed.")
        return self.root / name

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        cameras, numbers = self.features("video", "image"), [int(one["episode_index"]) for one in self.episodes]
        files = list(dict.fromkeys(map(self._file, self.episodes)))
        columns = columns_of(files, lambda name: name.split("/")[0] not in cameras)
        # A file of version 3 holds several episodes, and maybe more than are wanted.
        wanted = np.isin(stored := columns.get("episode_index", np.empty(0)), numbers)
        if not np.array_equal(stored[wanted], np.repeat(numbers, self.lengths)):
            fault = f"The data files do not hold the {sum(self.lengths):,} rows of the episodes that meta lists"
            raise InputError(f"{fault}. The recording was not finished. Finish it, or copy it again.")
        return {name: (own.astype("T") if own.dtype == object else own)[wanted] for name, own in columns.items()}

    def _column(self, name: str) -> Rows:
        if name not in self._columns:
            raise InputError(f"info.json lists {name}, which the data files lack. Give --ignore.")
        return self._columns[name]

    def _images(self, name: str) -> Rows:
        """Pictures that the Parquet files hold themselves, decoded an episode at a time."""
        files, starts = list(map(self._file, self.episodes)), np.cumsum([0, *self.lengths])

        def decode(number: int) -> np.ndarray:
            file, length = files[number], self.lengths[number]
            skipped = int(starts[number] - starts[files.index(file)])
            pictures = decoded_images(blobs_of(file, name, skipped, length), name, self.longest)
            if len(pictures) != length or (number and pictures.shape[1:] != first.shape[1:]):
                raise InputError(f"{file.name} lacks pictures of {name}, or they differ in size. Copy it again.")
            return pictures

        first = decode(0)
        return BlockRows(starts, first.shape[1:], first.dtype, decode)

    def _video(self, name: str) -> Rows:
        with _undamaged():
            feature, fps = self.info["features"][name], float(self.info["fps"])
            sides = [int(side) for side in feature["shape"]]
            height, width = sides[1:] if sides[0] <= 4 else sides[:2]
            # In version 3 a file holds several episodes.
            is_packed = str(self.info["codebase_version"]).lstrip("v").startswith("3")
            clips = []
            for episode, length in zip(self.episodes, self.lengths, strict=True):
                start = float(episode[f"videos/{name}/from_timestamp"]) if is_packed else 0
                clips.append((self._file(episode, name), start + np.arange(length) / fps))
            depths = _depths(feature.get("info") or feature.get("video_info") or {})
        return video_rows(clips, (height, width), fps, self.longest, depths)


def _depths(info: dict[str, Any]) -> np.ndarray | None:
    """(4096,) the millimetres that each code of a depth video stands for, or the codes if the dataset does not say."""
    if not str(info.get("video.pix_fmt")).startswith("gray12"):
        return None
    if "video.depth_max" not in info:
        return np.arange(DEPTH_CODES, dtype=np.float32)
    least, most, shift = (float(info.get(f"video.{key}", 0)) for key in ("depth_min", "depth_max", "shift"))
    spaced = np.geomspace if info.get("video.use_log") else np.linspace
    return (1000 * (spaced(least + shift, most + shift, DEPTH_CODES) - shift)).astype(np.float32)
