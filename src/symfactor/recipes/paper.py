"""The `paper` recipe: one attempt, by the published method. Each of its steps can also be called alone."""

from collections.abc import Sequence

import numpy as np

from symfactor.data.groups import check_groups
from symfactor.data.transitions import Transitions
from symfactor.errors import InputError
from symfactor.kinds.registry import Chooser
from symfactor.methods.fitted import Fitted
from symfactor.recipes.paper_settings import PRESETS, PaperSettings, preset
from symfactor.recipes.paper_steps import PaperMethod, step_one, step_three, step_two
from symfactor.structure import Label
from symfactor.training import FitContext
from symfactor.training.inputs import Inputs, prepare

__all__ = ["PRESETS", "PaperSettings", "find_groups", "fit_avae", "fit_gmavae", "preset"]

NEEDS_LABELS = "The paper recipe needs action labels, not continuous actions. Use the fast recipe."
_DEFAULTS, _CONTEXT = PaperSettings(), FitContext()


def paper(settings: PaperSettings, log: Transitions) -> list[Chooser]:
    """The recipe for this log."""
    if not isinstance(settings, PaperSettings):
        raise InputError("Settings are a PaperSettings for the paper recipe. The fast recipe has none.")
    if log.continuous:
        raise InputError(NEEDS_LABELS)
    return [lambda data, history: [PaperMethod(settings)]]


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


def _inputs(log: Transitions, settings: PaperSettings, context: FitContext) -> Inputs:
    if log.continuous:
        raise InputError(NEEDS_LABELS)
    return prepare(log, "conv" if settings.convolves(log.observation_shape) else "mlp", context.seed)
