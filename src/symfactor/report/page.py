"""The report as one HTML page that needs no other file and no network."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from symfactor.core.words import overview
from symfactor.core.words.advice import next_steps
from symfactor.data import text
from symfactor.errors import InputError
from symfactor.model import Model
from symfactor.report.figures import actions, cayley, latent, logged, pieces, predictions
from symfactor.report.figures.canvas import LABEL_SIZE, POINTS_AN_INCH, Plot, colour_of
from symfactor.report.figures.map import draw_map
from symfactor.report.player import player_data
from symfactor.report.scene import FEW, Scene
from symfactor.structure import group_name

SMALLEST_TEXT = 10.2
"""In pixels. A figure that would have to shrink its labels further scrolls sideways instead."""
# Text stays text, in the reader's fonts, and a fixed salt makes the same page from the same model.
SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "symfactor"}


@dataclass(frozen=True)
class Missing:
    """Stands in for a part of the page, and says why."""

    reason: str
    is_bug: bool = False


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
    filters = (colour_of, group_name, overview.meaning, text.counted, text.shown, text.spans, text.word)
    environment.filters.update({function.__name__: function for function in filters})
    environment.tests["missing"] = lambda part: isinstance(part, Missing)
    environment.tests["worth_showing"] = lambda part: not isinstance(part, Missing) or part.is_bug
    environment.globals.update(overview=overview, abridged=text.abridged)
    parts |= {"model": model, "structure": model.structure, "record": model.record}
    template = environment.get_template("report.html")
    page = template.render(parts, steps=next_steps(model.structure), log=_log(model.record.source or {}))
    # A label or a file name may hold a lone surrogate, which no file could store.
    return page.encode(errors="backslashreplace").decode()


def _log(source: dict[str, Any]) -> str:
    """The log's name, without the folders above it: a page is passed on, and run.json has the whole path."""
    if "world" in source:
        return f"the built-in world {source['world']}"
    name = re.split(r"[/\\]", str(source.get("path", "")).rstrip("/\\"))[-1]
    return text.shown(name) if name else "a log given in Python"


def _parts(scene: Scene) -> dict[str, Any]:
    def drawn(name: str, draw: Callable[..., Plot | Figure | list[Figure]], *arguments: Any) -> Any:
        return _attempt(lambda: _inline(name, draw(scene, *arguments)))

    def factor_figures(factor: int) -> list[Any]:
        name = overview.in_words(scene.structure.factors[factor])
        if scene.is_giant(factor) or scene.has_rules:
            return []
        if scene.model.continuous:
            group = drawn(f"Flows of {name}", latent.draw_flows, factor)
        else:
            group = drawn(f"Cayley graph of {name}", cayley.draw_cayley_graph, factor)
        return [group, drawn(f"Orbit of {name} in the latent", latent.draw_orbits, factor)]

    of_pieces = {"The pieces and their orbits": pieces.draw_pieces, "What each action does to them": pieces.draw_moves}
    return {
        "scene": scene,
        "map": drawn("Map of the states, with walls and jumps", Scene.once, draw_map),
        "gaps": drawn("States with actions that were never tried", logged.draw_gaps),
        "ignored": drawn("What is kept and what is ignored", logged.draw_ignored),
        "tracking": drawn("The coordinates over time", predictions.draw_tracking),
        "pieces": [drawn(name, draw) for name, draw in of_pieces.items() if scene.has_pieces],
        "distances": drawn(f"Heat map of the distances between the {scene.noun}s", actions.draw_distances),
        "factors": [factor_figures(factor) for factor in range(len(scene.members))[:FEW]],
        "matrices": drawn(f"Matrices of the {scene.noun}s", actions.draw_matrices),
        "predictions": drawn("Logged and predicted observations", predictions.draw_predictions),
        "horizon": drawn("Error against the number of steps predicted", predictions.draw_horizon),
        "contradictions": [
            drawn(f"Rows {text.listed(some.rows, FEW)} of the log", logged.draw_contradiction, some)
            for some in scene.model.record.evidence.contradictions[:FEW]
        ],
        "player": _attempt(lambda: player_data(scene)),
    }


def _inline(name: str, drawn: Plot | Figure | list[Figure]) -> dict[str, Any]:
    """A caption, and SVGs with their natural `width` in pixels and their `least`. `name` is for a screen reader."""
    figures = drawn.rows() if isinstance(drawn, Plot) else [drawn] if isinstance(drawn, Figure) else drawn
    panels = []
    for number, figure in enumerate(figures, 1):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(file := io.StringIO(), format="svg", metadata=metadata)
        # Matplotlib has escaped every piece of text, so these patterns match only its own elements.
        svg = re.sub(r'<path d="[^"]*"', _shortened, file.getvalue().partition("<svg ")[2])
        label = escape(f"{name}, {number} of {len(figures)}" if len(figures) > 1 else name)
        least = POINTS_AN_INCH * figure.get_figwidth() * SMALLEST_TEXT / LABEL_SIZE
        sizes = {"width": round(figure.bbox.width), "least": round(least)}
        panels.append({"svg": Markup(f'<svg role="img" aria-label="{label}" {svg}')} | sizes)
    return {"panels": panels, "caption": figures[0].get_label()}


def _shortened(path: re.Match[str]) -> str:
    """A path to a hundredth of a point, which halves the size of a large map."""
    return re.sub(r"(\.\d\d)\d+", r"\1", path[0]).replace(" \n", "")


def _attempt(make: Callable[[], Any]) -> Any:
    """A run is stored together with its report, so a part that cannot be made must not cost the user the fit."""
    try:
        return make()
    except InputError as error:
        return Missing(str(error))
    except Exception as error:
        return Missing(f"This part failed, which is a bug in symfactor: {error!r}", is_bug=True)
