"""The learners of finite groups. Each imports torch only once it has something to train."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from symfactor.algebra.permutations import components
from symfactor.algebra.product import group_means
from symfactor.core.candidate import Candidate
from symfactor.core.codecs.codec import Chain, Codec, encode_frames
from symfactor.core.least_squares import least_squares
from symfactor.core.neighbours import nearest
from symfactor.core.states.lookup import MOST_LOOKED_UP, nearest_in_view, nearest_state
from symfactor.core.states.sorting import sorted_states
from symfactor.core.training_data import TrainingData
from symfactor.data.images import is_image
from symfactor.kinds.finite.blocks import exact_blocks
from symfactor.kinds.finite.checks import ProductCandidate
from symfactor.kinds.finite.fallback import table_without_a_group
from symfactor.kinds.finite.latent.factors import best_latent
from symfactor.kinds.finite.parts.split import with_all_parts
from symfactor.kinds.finite.reader.linear import ReadingTask
from symfactor.kinds.finite.reader.readers import point_readers
from symfactor.kinds.finite.table import TableReading, best_table, too_large

MOST_CLASSES = 6000
"""A network cannot learn to name more points than this, over all factors."""
MOST_LEFT_OUT = 0.2
"""The share of a table's states that may lie in components too small to show the group."""
_NO_PRODUCT = (
    "No learnt latent fell into states that the actions permute. The world may be no group, or the log too short or "
    "too noisy: more transitions of every action would help."
)


class TableOfStates:
    """For a log that comes back to its states.

    Once frames are sorted into states, A-VAE's losses have an exact minimum: an axis for each state, and for each
    action the permutation that the log shows. Nothing has to be trained, and the table is exact evidence.
    """

    title = "a table of states"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        reading = best_table(sorted_states(data), data)
        assert reading is not None
        if reading.is_group:
            yield from table_candidates(reading, data, self.title)
            return
        yield table_without_a_group(reading, data)
        if not reading.irregular:
            yield from self._without_small_components(reading.states.states, data)

    def _without_small_components(self, states: np.ndarray, data: TrainingData) -> Iterator[Candidate]:
        """A few states that no row joins to the rest close no loop. The encoder places them, as it does unseen ones."""
        sources, targets = states[data.train.sources], states[data.train.targets]
        parts = components(states.max() + 1, sources, targets)
        sizes = np.bincount(parts)[parts]
        is_small = sizes <= MOST_LEFT_OUT * sizes.max()
        if not 0 < is_small.mean() <= MOST_LEFT_OUT:
            return
        rest = data.only(np.flatnonzero(~is_small[sources]))
        if (reading := best_table(sorted_states(rest), rest)) and reading.is_group:
            for candidate in table_candidates(reading, rest, self.title):
                latents = encode_frames(candidate.codec, data.train)
                labels = np.column_stack(
                    [nearest(latents[:, dims], points)[0] for dims, points in candidate.claims.points]
                )
                yield replace(candidate, labels=labels, frame_states=states)


@dataclass(frozen=True)
class LinearDirections:
    """The principal components themselves: on many logs the actions are already linear in some of them."""

    may_train: bool
    title = "the principal components' nearly linear directions"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        return latent_candidates(self._latents(data), None, data, self.title)

    def _latents(self, data: TrainingData) -> Iterator[np.ndarray]:
        yield data.features
        if self.may_train:
            from symfactor.kinds.finite.latent.sharpening import sharpened

            yield from sharpened(data.features, data.features, data.train, data.context, "the components", raw=True)


@dataclass(frozen=True)
class TrainedAVAE:
    """An A-VAE whose matrices are solved by least squares at each step. A `longer` one is wider, too."""

    longer: bool = False

    @property
    def title(self) -> str:
        return "an A-VAE, trained for longer" if self.longer else "an A-VAE"

    def propose(self, data: TrainingData) -> Iterator[Candidate]:
        from symfactor.kinds.finite.latent.avae import trained_avae
        from symfactor.kinds.finite.latent.sharpening import sharpened

        backbone = trained_avae(data, self.longer, f"Step 1, {self.title}")
        first = backbone.latents(data.context)
        inputs = data.features if backbone.reads_features else first
        latents = chain([first], sharpened(first, inputs, data.train, data.context, self.title, raw=False))
        # A decoder straight from the points learns faster than one through this latent.
        return latent_candidates(latents, None if backbone.reads_features else backbone, data, self.title)


def table_candidates(reading: TableReading, data: TrainingData, title: str) -> Iterator[ProductCandidate]:
    """Exact blocks and a look-up. Networks serve only the states that the log never showed, or if they were given."""
    assert reading.product is not None
    data.context.announce("Step 3, building the model")
    states, labels = reading.states, reading.product.labels[reading.states.states]
    product, looks = with_all_parts(reading.product, labels, data), group_means(data.features, states.states)
    blocks = exact_blocks(product, data.labels, looks)
    latents, can_classify = blocks.latents(product.labels), sum(product.sizes) <= MOST_CLASSES
    looks_up = not states.view and (not can_classify or (data.networks is None and len(looks) <= MOST_LOOKED_UP))
    claims = replace(blocks.claims, sorts_frames=looks_up and states.sorts_frames, ignores_rest=bool(states.view))

    def candidate(codec: Codec) -> ProductCandidate:
        model = ProductCandidate(codec, blocks.dynamics, claims, product, labels)
        return replace(model, doubts=reading.doubts, evidence=reading.evidence, frame_states=states.states)

    if states.view and data.networks is None and product.has_every_state():
        yield candidate(nearest_in_view(data, states, latents))
        if states.view.is_trained:
            # A new network would only learn the same labels again.
            return
    elif looks_up and (product.has_every_state() or not can_classify):
        yield candidate(nearest_state(data, states, looks, latents))
        return
    profiles = None
    if looks_up and is_image(data.train.shape):
        from symfactor.kinds.finite.reader.new_combinations import profile_reader

        profiles = profile_reader(data, states.states, labels, product.sizes)
    reader = profiles and Chain([profiles, blocks.codebook()])
    task = ReadingTask(product, labels, np.zeros((len(labels), 0), np.float32), claims.ignores_rest)
    readers = point_readers(task, data, None, data.compressed, f"Step 3, {title}", prefers_components=True)
    for front, scorer, _ in readers:
        networks = Chain([scorer, blocks.codebook()])
        yield candidate(
            nearest_state(data, states, looks, latents, networks, reader) if looks_up else Chain([front, networks])
        )


def latent_candidates(
    latents: Iterable[np.ndarray], backbone: Any, data: TrainingData, title: str, *, ignores_rest: bool = False
) -> Iterator[Candidate]:
    """Exact blocks for the best product that any of the latents (F, d) shows, and networks that land on them.

    The networks go on from the `backbone` that gave the latents, if there is one.
    """
    reading = best_latent(latents, data, has_statics=not ignores_rest)
    if reading is None:
        yield least_squares(data, doubts=[_NO_PRODUCT])
        return
    if limits := too_large(reading.product, data.labels):
        yield least_squares(data, limits=limits)
        return
    data.context.announce("Step 3, building the model")
    product, free_dims = with_all_parts(reading.product, reading.product.labels, data), reading.statics.shape[1]
    blocks = exact_blocks(product, data.labels, data.features, free_dims)
    dynamics = replace(blocks.dynamics, static_tolerance=blocks.claims.gap / 2 if free_dims else 0.0)
    claims = replace(blocks.claims, ignores_rest=ignores_rest)
    task = ReadingTask(product, product.labels, reading.statics, ignores_rest)
    compressed = data.compressed if ignores_rest or backbone else data.detailed
    for front, scorer, labels in point_readers(task, data, backbone, compressed, f"Step 3, {title}", ignores_rest):
        codec = Chain([front, scorer, blocks.codebook()])
        yield ProductCandidate(codec, dynamics, claims, product, labels, evidence=reading.evidence)
