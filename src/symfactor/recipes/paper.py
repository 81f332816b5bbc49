"""The `paper` recipe: one attempt, by the published method. Each of its steps can also be called alone."""

from collections.abc import Sequence

import numpy as np

from symfactor.data.frames import FrameGraph
from symfactor.data.groups import check_groups
from symfactor.data.transitions import Transitions
from symfactor.discovery.embedding import MaskedLatent as Learnt
from symfactor.embed.paper import PaperMethod, all_steps, step_one, step_three, step_two
from symfactor.embed.strategy import Recipe
from symfactor.errors import InputError
from symfactor.methods.fitted import Fitted
from symfactor.methods.inputs import Inputs, prepare
from symfactor.networks.codec import Codec
from symfactor.recipes.paper_settings import PRESETS, PaperSettings, preset
from symfactor.structure import Label
from symfactor.training import FitContext

__all__ = ["PRESETS", "Learnt", "PaperSettings", "find_groups", "fit_avae", "fit_gmavae", "preset", "train_paper"]

NEEDS_LABELS = "The paper recipe needs action labels, not continuous actions. Use the fast recipe."
_DEFAULTS, _CONTEXT = PaperSettings(), FitContext()


def paper(settings: PaperSettings) -> Recipe:
    return lambda problem, attempts: [PaperMethod(settings)]


def train_paper(
    graph: FrameGraph,
    groups: list[list[int]] | None,
    settings: PaperSettings,
    context: FitContext,
    networks: Codec | None = None,
) -> Learnt:
    """All three steps, with no verdict. Raises `DivergedError` if a loss becomes NaN."""
    return all_steps(_inputs(graph, settings, context, networks), groups, settings, context, networks)


def fit_avae(data: Transitions, settings: PaperSettings = _DEFAULTS, context: FitContext = _CONTEXT) -> Fitted:
    """Step 1: a latent on which every action is a matrix."""
    return step_one(_inputs(data, settings, context), settings, context)


def find_groups(avae: Fitted, settings: PaperSettings = _DEFAULTS) -> tuple[list[list[Label]], np.ndarray]:
    """Step 2: the action labels in groups, without the identities, and d_G (m, m)."""
    parts, distances = step_two(avae, settings)
    return [[avae.labels[action] for action in part] for part in parts], distances


def fit_gmavae(
    data: Transitions,
    groups: Sequence[Sequence[Label]],
    settings: PaperSettings = _DEFAULTS,
    context: FitContext = _CONTEXT,
) -> Fitted:
    """Step 3: a latent with a block for each group of labels. `.method.dims()` lists the blocks."""
    return step_three(_inputs(data, settings, context), check_groups(groups, data.labels), settings, context)


def _inputs(
    data: Transitions | FrameGraph, settings: PaperSettings, context: FitContext, networks: Codec | None = None
) -> Inputs:
    log = data.data if isinstance(data, FrameGraph) else data
    if log.continuous:
        raise InputError(NEEDS_LABELS)
    if networks is None:
        return prepare(data, "conv" if settings.convolves(log.observation_shape) else "mlp", context.seed)
    return prepare(data, networks)
