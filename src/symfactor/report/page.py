"""The report as one HTML page that needs no other file and no network."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from symfactor.core.record import Record
from symfactor.core.words import groups, overview
from symfactor.core.words.advice import next_steps
from symfactor.data import text
from symfactor.errors import InputError
from symfactor.model import Model
from symfactor.report.figures import cayley, contradictions, distances, latent, matrices, pieces, predictions
from symfactor.report.figures.canvas import PANEL_WIDTH, colour_of
from symfactor.report.figures.gaps import draw_gaps
from symfactor.report.figures.ignored import draw_ignored
from symfactor.report.figures.map import draw_map
from symfactor.report.figures.tracking import draw_tracking
from symfactor.report.inline import SVG_SETTINGS, Drawing, inline
from symfactor.report.player import player_data
from symfactor.report.player.rules import rules_data
from symfactor.report.scene import MOST_FACTORS, Scene
from symfactor.structure import group_name

MOST_CONTRADICTIONS = 8


def render_report(model: Model) -> str:
    """The whole of `report.html`."""
    with matplotlib.style.context(["default", SVG_SETTINGS]), warnings.catch_warnings(), np.errstate(all="ignore"):
        # Matplotlib only measures the text; the browser has fonts for the scripts that it lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        parts = _parts(Scene(model))
    environment = Environment(
        loader=PackageLoader("symfactor.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    filters = (colour_of, group_name, groups.meaning, text.counted, text.shown, text.spans, text.word)
    environment.filters.update({function.__name__: function for function in filters})
    environment.tests["missing"] = lambda part: isinstance(part, Missing)
    environment.tests["worth_showing"] = lambda part: not isinstance(part, Missing) or part.is_bug
    page = environment.get_template("report.html").render(
        model=model,
        structure=model.structure,
        record=model.record,
        overview=overview,
        abridged=text.abridged,
        steps=next_steps(model.structure),
        log=_log(model.record),
        **parts,
    )
    # A label or a file name may hold a lone surrogate, which no file could store.
    return page.encode(errors="backslashreplace").decode()


def _log(record: Record) -> str:
    """The log's name, without the folders above it: a page is passed on, and run.json has the whole path."""
    source = record.source or {}
    if "world" in source:
        return f"the built-in world {source['world']}"
    name = re.split(r"[/\\]", str(source.get("path", "")).rstrip("/\\"))[-1]
    return text.shown(name) if name else "a log given in Python"


def _parts(scene: Scene) -> dict[str, Any]:
    def drawn(name: str, draw: Callable[..., Figure | list[Figure]], *arguments: Any) -> Drawing | Missing:
        return _attempt(lambda: inline(name, draw(scene, *arguments)))

    def factor_figures(factor: int) -> list[Drawing | Missing]:
        name = groups.in_words(scene.structure.factors[factor])
        if scene.is_giant(factor) or scene.has_rules:
            return []
        if scene.model.continuous:
            group = drawn(f"Flows of {name}", latent.draw_flows, factor)
        else:
            group = drawn(f"Cayley graph of {name}", cayley.draw_cayley_graph, factor)
        return [group, drawn(f"Orbit of {name} in the latent", latent.draw_orbit_panels, factor)]

    found = scene.model.record.evidence.contradictions[:MOST_CONTRADICTIONS]
    return {
        "scene": scene,
        "map": drawn("Map of the states, with walls and jumps", draw_map),
        "gaps": drawn("States with actions that were never tried", draw_gaps),
        "ignored": drawn("What is kept and what is ignored", draw_ignored),
        "tracking": drawn("The coordinates over time", draw_tracking),
        "pieces": [
            drawn("The pieces and their orbits", pieces.draw_pieces),
            drawn("What each action does to the pieces", pieces.draw_move_panels),
        ]
        if scene.has_pieces
        else [],
        "distances": drawn(f"Heat map of the distances between the {scene.noun}s", distances.draw_distances),
        "factors": [factor_figures(factor) for factor in range(len(scene.members))[:MOST_FACTORS]],
        "matrices": drawn(f"Matrices of the {scene.noun}s", matrices.draw_matrix_panels),
        "predictions": drawn("Logged and predicted observations", predictions.draw_prediction_panels),
        "horizon": drawn("Error against the number of steps predicted", predictions.draw_horizon),
        "contradictions": [
            drawn(f"Rows {text.listed(some.rows, 6)} of the log", contradictions.draw_contradiction, some, PANEL_WIDTH)
            for some in found
        ],
        "player": _attempt(partial(rules_data if scene.has_rules else player_data, scene)),
    }


@dataclass(frozen=True)
class Missing:
    """Stands in for a part of the page, and says why."""

    reason: str
    is_bug: bool = False


def _attempt(make: Callable[[], Any]) -> Any:
    """A run is stored together with its report, so a part that cannot be made must not cost the user the fit."""
    try:
        return make()
    except InputError as error:
        return Missing(str(error))
    except Exception as error:
        return Missing(f"This part failed, which is a bug in symfactor: {error!r}", is_bug=True)
