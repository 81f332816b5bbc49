"""A model's report: one offline page, and each of its plots as a Matplotlib figure.

Each plot is a figure that pyplot does not know of. `figure.get_label()` is its caption, which says what was left out.
Where the model holds nothing to draw, they raise `InputError`.
"""

from matplotlib.figure import Figure

from symfactor.errors import InputError
from symfactor.model import Model
from symfactor.report.figures import actions, cayley, latent, logged, pieces, predictions
from symfactor.report.figures.map import draw_map
from symfactor.report.page import render_report as render_report
from symfactor.report.scene import FEW, Scene


def plot_map(model: Model) -> Figure:
    """The lattice of a group with exceptions, with its walls, jumps, and terminal and unvisited cells."""
    return draw_map(Scene(model)).figure()


def plot_ignored(model: Model) -> Figure:
    """What a model keeps of the observations, and what it ignores because it changes by itself."""
    return logged.draw_ignored(Scene(model)).figure()


def plot_pieces(model: Model) -> Figure:
    """The sites of a world of pieces, with the piece and the orbit of each."""
    return pieces.draw_pieces(Scene(model)).figure()


def plot_moves(model: Model) -> Figure:
    """Where each action takes the pieces, and which it changes in place."""
    return pieces.draw_moves(Scene(model)).figure()


def plot_distances(model: Model) -> Figure:
    """The distances between the actions as a heat map, with their dendrogram."""
    return actions.draw_distances(Scene(model)).figure()


def plot_cayley_graph(model: Model, factor: int) -> Figure:
    """The Cayley graph of `model.structure.factors[factor]`; of an infinite group, the part near its identity."""
    return cayley.draw_cayley_graph(Scene(model), _checked(model, factor)).figure()


def plot_flows(model: Model, factor: int) -> Figure:
    """The predicted observations along each column of the continuous group `model.structure.factors[factor]`."""
    return latent.draw_flows(Scene(model), _checked(model, factor)).figure()


def plot_orbits(model: Model, factor: int | None = None) -> Figure:
    """A factor's orbit in the latent, or each of its parts', with decoded observations; by default eight factors'."""
    factors = range(len(model.structure.factors))[:FEW] if factor is None else [_checked(model, factor)]
    return latent.draw_orbits(Scene(model), *factors).figure()


def plot_matrices(model: Model) -> Figure:
    """The actions' matrices, or the generators of continuous ones, before and after disentangling."""
    return actions.draw_matrices(Scene(model)).figure()


def plot_predictions(model: Model) -> Figure:
    """Logged observations above those predicted from a walk's first observation and its actions."""
    return predictions.draw_predictions(Scene(model)).figure()


def plot_horizon(model: Model) -> Figure:
    """The error of a prediction against the number of steps predicted."""
    return predictions.draw_horizon(Scene(model))


def plot_contradictions(model: Model) -> list[Figure]:
    """The transitions that contradict a group action: a figure a contradiction, and none if there is none."""
    scene = Scene(model)
    return [logged.draw_contradiction(scene, found).figure() for found in model.record.evidence.contradictions]


def _checked(model: Model, factor: int) -> int:
    count = len(model.structure.factors)
    if factor not in range(-count, count):
        raise InputError(f"There is no factor {factor!r}: this model has {count}, counted from 0.")
    return int(factor) % count
