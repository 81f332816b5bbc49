"""The one problem that every strategy receives."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.data.frames import FrameGraph
from symfactor.networks.custom import Custom
from symfactor.networks.mask import Mask
from symfactor.networks.projection import MOST_COMPONENTS, Compressed, compress, encode_frames
from symfactor.problem.free_columns import without_free_columns
from symfactor.problem.influence import steered_directions
from symfactor.problem.moves import Motion, motion
from symfactor.problem.noise import clashes_beyond_noise, is_noise_free
from symfactor.problem.rare_frames import at_rare_frames, with_rare_axes
from symfactor.problem.split import comes_back, split, thinned
from symfactor.problem.transition_table import Clash
from symfactor.problem.walks import walked_edges
from symfactor.training import FitContext

COMPONENTS = 160
MOST_LOST = 0.005
"""The share of variance, noise aside, that principal components may lose and still draw the frames."""
LEARNING_VALUES, LEAST_FRAMES, MOST_FRAMES = 2 * 10**9, 60_000, 200_000
"""Learning uses as many frames as hold this many values, within these bounds, whatever the size of the log."""
MOST_TABLE_FRAMES = 10**6
MOST_STEERING_ROWS = 30_000
HURRIED_VALUES, HURRIED_FRAMES = 2 * 10**6, 2000


@dataclass(frozen=True, eq=False)
class Problem:
    """A log and its three parts. Strategies learn from `train` and tune on `validation`; `test` is the judge's.

    Attributes:
        compressed: the principal components of the training frames.
        noise_free: whether frames, and outcomes, repeat exactly.
        is_table: whether they repeat so often that only transitions that close a cycle are held out.
        clashes: where the log's very frames contradict a group action, by more than noise.
        groups, networks: the user's, if they gave any.
        unmasked, mask: the log as it came, and the columns that `log` holds still, if any.
    """

    log: FrameGraph
    train: FrameGraph
    validation: FrameGraph
    test: FrameGraph
    compressed: Compressed
    noise_free: bool
    is_table: bool
    clashes: list[Clash]
    groups: Partition | None
    networks: Custom | None
    context: FitContext
    unmasked: FrameGraph
    mask: Mask | None

    @property
    def features(self) -> np.ndarray:
        """(F, p) for the training frames."""
        return self.compressed.features

    @cached_property
    def detailed(self) -> Compressed:
        """With more components, if the first ones are too few to draw the frames."""
        if self.compressed.lost <= MOST_LOST:
            return self.compressed
        self.context.announce("Compressing the frames, in more detail")
        most = 2 * MOST_COMPONENTS if self.log.data.continuous else MOST_COMPONENTS
        return compress(self.train, self.context.seed_for("projection"), most)

    @cached_property
    def walked(self) -> np.ndarray:
        """(N,) the first training transitions, in the order in which they were walked."""
        return walked_edges(self.train)[:MOST_STEERING_ROWS]

    @cached_property
    def steered(self) -> tuple[np.ndarray, np.ndarray]:
        """The directions (p, k) of the features that labelled actions bear on, and by how much (k,)."""
        train, edges = self.train, self.walked
        before, after = (self.features[ends[edges]] - self.features.mean(0) for ends in (train.sources, train.targets))
        return steered_directions(before, after, train.actions[edges], self.context.rng("steered"))

    @cached_property
    def motion(self) -> Motion:
        """Continuous actions in units of their typical step, between the features of their frames."""
        return motion(self.train, self.validation, self.networks or self.detailed, self.context)


def prepare(
    log: FrameGraph,
    groups: Partition | None,
    networks: Custom | None,
    context: FitContext,
    *,
    hurried: bool = False,
    whole: bool = False,
) -> Problem:
    """Split the log, and compress its training frames. If `hurried`, those are as few as take no time.

    Columns that change by themselves are masked, unless the log is to be taken `whole`.
    """
    context.announce("Compressing the frames")
    unmasked, (log, mask) = log, (log, None) if hurried or whole else without_free_columns(log, context.rng("columns"))
    continuous, values = log.data.continuous, math.prod(log.data.observation_shape)
    noise_free = not (continuous or log.data.from_video) and is_noise_free(log)
    is_table = noise_free and comes_back(log)
    validation, test = split(log, is_table, context.rng("split"))
    frames = int(np.clip(LEARNING_VALUES / values, LEAST_FRAMES, MOST_FRAMES))
    if hurried:
        frames = int(np.clip(HURRIED_VALUES / values, 16, HURRIED_FRAMES))
    elif is_table:
        frames = int(np.clip(LEARNING_VALUES / values, MOST_FRAMES, MOST_TABLE_FRAMES))

    def learnable(chosen: np.ndarray, most: int) -> FrameGraph:
        return thinned(log.subgraph(np.flatnonzero(chosen)), most, context.rng("learning"))

    train = learnable(~validation & ~test, frames)
    compressed = compress(train, context.seed_for("projection"), MOST_COMPONENTS if continuous else COMPONENTS)
    clashes = [] if continuous else clashes_beyond_noise(log, compressed.projection, noise_free)
    held = validation | test
    is_noisy = not (continuous or noise_free) and compressed.lost < min(MOST_LOST, compressed.dropped)
    may_hide_states = is_noisy and log.frame_count <= frames
    # Outcomes that vary in a log which rarely comes back may be a distractor's, and then a model can be confirmed.
    if clashes and noise_free and (is_table or not any(clash.shares_source for clash in clashes)):
        # No model can be confirmed, so the best one may as well know every row.
        held[:] = False
    elif may_hide_states and held.any():
        # As in a table, the only sight of a state cannot be spared.
        held[held] = ~at_rare_frames(compressed, log.subgraph(np.flatnonzero(held)))
    if (held != (validation | test)).any():
        validation, test, train = validation & held, test & held, learnable(~held, frames)
        compressed = replace(compressed, features=encode_frames(compressed.projection, train))
    compressed = with_rare_axes(compressed, train) if may_hide_states else compressed
    parts = train, learnable(validation, frames // 10), log.subgraph(np.flatnonzero(test))
    return Problem(log, *parts, compressed, noise_free, is_table, clashes, groups, networks, context, unmasked, mask)
