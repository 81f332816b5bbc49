"""One walk on a 5 × 4 torus, saved as RL tools and robots save their logs."""

import json

import av
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import zarr

STEPS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
SIZES = np.array([5, 4])


class Walk:
    """E episodes of T steps: `cells` (E, T + 1, 2), `seen` (E, T + 1, 6) and `actions` (E, T)."""

    def __init__(self, episodes=12, steps=40, seed=0, noise=0.0):
        random = np.random.default_rng(seed)
        self.actions = random.integers(4, size=(episodes, steps))
        self.cells = np.concatenate([random.integers(SIZES, size=(episodes, 1, 2)), STEPS[self.actions]], 1).cumsum(1)
        self.cells %= SIZES
        self.seen = random.normal(size=(*SIZES, 6))[self.cells[..., 0], self.cells[..., 1]]
        self.seen = (self.seen + noise * random.normal(size=self.seen.shape)).astype(np.float32)
        self.before, self.after = self.seen[:, :-1], self.seen[:, 1:]
        self.episode, self.step = np.indices(self.actions.shape)
        self.last = self.step == steps - 1

    @property
    def pictures(self):
        """(E, T + 1, 64, 80, 3)"""
        cells = np.eye(20, dtype=np.uint8)[self.cells @ (1, 5)].reshape(*self.cells.shape[:2], 4, 5, 1)
        return cells.repeat(16, 2).repeat(16, 3) * np.uint8([250, 120, 30])

    def transitions(self, rows=slice(None)):
        arrays = {"observations": self.before, "actions": self.actions, "next_observations": self.after}
        return {name: flat(values)[rows] for name, values in arrays.items()}


def flat(array):
    return array.reshape(-1, *array.shape[2:])


def padded(array, value=0, front=False):
    return np.pad(array, [(0, 0), (1, 0) if front else (0, 1)] + [(0, 0)] * (array.ndim - 2), constant_values=value)


def lanes(array, count=3):
    """(steps, environments, …), each environment running its share of the episodes."""
    return flat(array).reshape(count, -1, *array.shape[2:]).swapaxes(0, 1)


def npz(path, **arrays):
    with path.with_suffix(".npz").open("wb") as file:
        np.savez(file, **arrays)
    return path.with_suffix(".npz")


def hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def next_step_autoreset(walk, path):
    seen, actions, ends = lanes(walk.seen), lanes(padded(walk.actions)), lanes(padded(walk.last))
    return npz(path, obs=seen[:-1], next_obs=seen[1:], actions=actions[:-1], truncations=ends[:-1])


def one_more_observation(walk, path):
    seen, actions, ends = lanes(walk.seen), lanes(padded(walk.actions)), lanes(padded(walk.last))
    return npz(path, obs=seen, actions=actions[:-1], dones=ends[:-1])


def flattened_environments(walk, path):
    with np.load(next_step_autoreset(walk, path)) as arrays:
        rows = {name: flat(values) for name, values in arrays.items()}
    return npz(path, **rows)


def final_observations(walk, path):
    seen, finals = flat(walk.before), flat(np.where(walk.last[..., None], walk.after, np.nan))
    rest = {"actions": flat(walk.actions), "dones": flat(walk.last), "final_obs": finals}
    return npz(path, obs=seen, next_obs=np.roll(seen, -1, 0), **rest)


def replay_buffer(walk, path):
    arrays = {"observations": walk.before, "next_observations": walk.after, "actions": walk.actions[..., None]}
    arrays = {name: lanes(values) for name, values in (arrays | {"dones": walk.last.astype(np.float32)}).items()}
    return npz(path, **{name: np.concatenate([values, 0 * values[:50]]) for name, values in arrays.items()})


def episode_axis(walk, path):
    return npz(path, observations=walk.seen, actions=walk.actions)


def _dreamer_arrays(walk):
    first = padded(np.zeros_like(walk.last), True, front=True)
    actions = padded(np.eye(4, dtype=np.float32)[walk.actions], front=True)
    return {"image": walk.seen, "action": actions, "is_first": first, "is_last": padded(walk.last, front=True)}


def dreamer(walk, path):
    return npz(path, **{name: flat(values) for name, values in _dreamer_arrays(walk).items()})


def dreamer_folder(walk, path):
    path.mkdir()
    for number in range(len(walk.seen)):
        episode = {name: values[number] for name, values in _dreamer_arrays(walk).items()}
        np.savez_compressed(path / f"20240101T{number}-41.npz", discount=np.ones(41), **episode)
    return path


def _torchrl_arrays(walk):
    arrays = {"observation": walk.before, "action": np.eye(4, dtype=np.int64)[walk.actions]}
    arrays |= {"done": np.zeros_like(walk.last)[..., None], "step_count": walk.step[..., None]}
    return arrays | {"next/observation": walk.after, "next/done": walk.last[..., None]}


def torchrl(walk, path):
    return hdf5(path, _torchrl_arrays(walk))


def torchrl_buffer(walk, path):
    described = {}
    for name, values in _torchrl_arrays(walk).items():
        file, values = path / "storage" / f"{name}.memmap", np.concatenate([flat(values), flat(values)[:9]])
        file.parent.mkdir(parents=True, exist_ok=True)
        values.tofile(file)
        described.setdefault(file.parent, {})[file.stem] = {"shape": values.shape, "dtype": f"torch.{values.dtype}"}
    for folder, entries in described.items():
        (folder / "meta.json").write_text(json.dumps(entries))
    (path / "storage" / "storage_metadata.json").write_text(json.dumps({"len": walk.last.size}))
    return path


def rllib(walk, path):
    columns = {"eps_id": walk.episode, "obs": walk.before, "actions": walk.actions, "new_obs": walk.after}
    columns |= {"terminateds": 0 * walk.last, "truncateds": walk.last, "t": walk.step, "action_prob": 0.25 + walk.last}
    pq.write_table(pa.table({name: flat(values).tolist() for name, values in columns.items()}), path)
    return path


def d3rlpy(walk, path):
    arrays = {"columns": [b"observations", b"actions", b"terminated"], "num_episodes": len(walk.seen), "version": "2.1"}
    for number, (seen, actions) in enumerate(zip(walk.seen, padded(walk.actions), strict=True)):
        arrays |= {f"observations_{number}_0": seen[:, :4], f"observations_{number}_1": seen[:, 4:]}
        arrays |= {f"actions_{number}": actions[:, None], f"terminated_{number}": False}
    return hdf5(path, arrays)


def robomimic(walk, path):
    arrays = {"mask/train": [b"demo_0"]}
    for number, actions in enumerate(walk.actions):
        demo = {"actions": actions[:, None], "dones": walk.step[number] > 35, "states": walk.cells[number, :-1]}
        for name, rows in (("obs", walk.before[number]), ("next_obs", walk.after[number])):
            demo |= {f"{name}/joint_pos": rows[:, :4], f"{name}/object": rows[:, 4:]}
        arrays |= {f"data/demo_{number}/{name}": values for name, values in demo.items()}
    return hdf5(path, arrays)


def diffusion_policy(walk, path, version=2):
    store = zarr.open_group(path, mode="w", zarr_format=version)
    for name, values in {"action": padded(walk.actions), "state": walk.seen, "img": walk.pictures}.items():
        store.create_array(f"data/{name}", data=flat(values), chunks=(100, *values.shape[2:]))
    store.create_array("meta/episode_ends", data=np.arange(1, len(walk.seen) + 1) * walk.seen.shape[1])
    return path


def zarr_3(walk, path):
    return diffusion_policy(walk, path, 3)


def _film(path, pictures):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=10, options={"g": "7", "crf": "15", "preset": "veryfast"})
        stream.height, stream.width = pictures.shape[1:3]
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


def lerobot(walk, path, version="v2.1", actions=None, cameras=("top",)):
    count, length = walk.seen.shape[:2]
    episode, step = np.indices((count, length))
    columns = {"action": padded(walk.actions) if actions is None else actions, "observation.state": walk.seen}
    columns |= {"timestamp": step / 10, "frame_index": step, "episode_index": episode, "next.done": step == length - 1}
    features = {name: {"dtype": str(values.dtype), "shape": values.shape[2:]} for name, values in columns.items()}
    features |= {f"observation.images.{name}": {"dtype": "video", "shape": [64, 80, 3]} for name in cameras}
    episodes = [{"episode_index": number, "length": length} for number in range(count)]
    each = 1 if version == "v2.1" else 5
    if version == "v2.1":
        data, video = "chunk-{episode_chunk:03d}/", "episode_{episode_index:06d}"
        data, video = f"data/{data}{video}.parquet", f"videos/{data}{{video_key}}/{video}.mp4"
    else:
        data = "chunk-{chunk_index:03d}/file-{file_index:03d}"
        data, video = f"data/{data}.parquet", f"videos/{{video_key}}/{data}.mp4"
    for number in range(0, count, each):
        place = {"episode_chunk": number // 10, "episode_index": number, "chunk_index": 0, "file_index": number // each}
        file, part = path / data.format(**place), slice(number, number + each)
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({name: flat(values[part]).tolist() for name, values in columns.items()}), file)
        keys = [f"observation.images.{name}" for name in cameras]
        for key in keys:
            _film(path / video.format(video_key=key, **place), flat(walk.pictures[part]))
        for at, entry in enumerate(episodes[part] if each > 1 else ()):
            for kind in ("data", *(f"videos/{key}" for key in keys)):
                entry |= {f"{kind}/chunk_index": 0, f"{kind}/file_index": number // each}
            entry |= {f"videos/{key}/from_timestamp": at * length / 10 for key in keys}
    (path / "meta/episodes/chunk-000").mkdir(parents=True)
    if version == "v2.1":
        (path / "meta/episodes.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in episodes))
    else:
        pd.DataFrame(episodes).to_parquet(path / "meta/episodes/chunk-000/file-000.parquet")
    info = {"codebase_version": version, "fps": 10, "total_episodes": count, "chunks_size": 10, "features": features}
    (path / "meta/info.json").write_text(json.dumps(info | {"data_path": data, "video_path": video}))
    return path


def lerobot_3(walk, path, **settings):
    return lerobot(walk, path, "v3.0", **settings)


def table_folder(walk, path):
    path.mkdir()
    for number, (seen, actions) in enumerate(zip(walk.seen, walk.actions, strict=True)):
        table = pd.DataFrame(seen.astype(float)).add_prefix("x").assign(action=[*actions, "NA"])
        table.to_csv(path / f"run {number}.csv", index=False)
    return path


def subfolders(walk, path):
    for number, (seen, actions) in enumerate(zip(walk.seen, walk.actions, strict=True)):
        (path / f"episode_{number}").mkdir(parents=True)
        np.save(path / f"episode_{number}" / "obs.npy", seen)
        np.save(path / f"episode_{number}" / "actions.npy", actions)
    return path


WRITERS = [
    next_step_autoreset,
    one_more_observation,
    final_observations,
    replay_buffer,
    episode_axis,
    dreamer,
    dreamer_folder,
    torchrl,
    torchrl_buffer,
    rllib,
    d3rlpy,
    robomimic,
    diffusion_policy,
    zarr_3,
    lerobot,
    lerobot_3,
    table_folder,
    subfolders,
]
