"""The report as one HTML page that needs no other file and no network."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from symfactor.errors import InputError
from symfactor.model import Model
from symfactor.report.figures import cayley, contradictions, distances, latent, matrices, predictions
from symfactor.report.player import player_data
from symfactor.report.scene import MOST_FACTORS, Scene
from symfactor.structure import group_name
from symfactor.words import text

MOST_CONTRADICTIONS = 8
PIXELS_AN_INCH = 100
# Text stays text, in the reader's fonts, and a fixed salt makes the same page from the same model.
SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "symfactor"}
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Drawing:
    """A figure as inline SVG, `width` pixels wide at its natural size."""

    svg: Markup
    width: int
    caption: str


@dataclass(frozen=True)
class Missing:
    """Stands in for a part of the page, and says why."""

    reason: str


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
    environment.filters.update({f.__name__: f for f in (group_name, text.counted, text.shown, text.spans, text.word)})
    environment.tests["missing"] = lambda part: isinstance(part, Missing)
    page = environment.get_template("report.html").render(
        model=model, structure=model.structure, record=model.record, abridged=text.abridged, **parts
    )
    # A label or a file name may hold a lone surrogate, which no file could store.
    return page.encode(errors="backslashreplace").decode()


def _parts(scene: Scene) -> dict[str, Any]:
    def drawn(draw: Callable[..., Figure], *arguments: Any) -> Drawing | Missing:
        return _attempt(lambda: _inline(draw(scene, *arguments)))

    draw_group = latent.draw_flows if scene.model.continuous else cayley.draw_cayley_graph
    factors = range(len(scene.members))[:MOST_FACTORS]
    found = scene.model.record.evidence.contradictions[:MOST_CONTRADICTIONS]
    return {
        "scene": scene,
        "distances": drawn(distances.draw_distances),
        "factors": [(drawn(draw_group, factor), drawn(latent.draw_orbits, [factor])) for factor in factors],
        "matrices": drawn(matrices.draw_matrices),
        "predictions": drawn(predictions.draw_predictions),
        "horizon": drawn(predictions.draw_horizon),
        "contradictions": [drawn(contradictions.draw_contradiction, contradiction) for contradiction in found],
        "player": _attempt(partial(player_data, scene)),
    }


def _attempt(make: Callable[[], Any]) -> Any:
    """A run is stored together with its report, so a part that cannot be made must not cost the user the fit."""
    try:
        return make()
    except InputError as error:
        return Missing(str(error))
    except Exception as error:
        return Missing(f"This part failed, which is a bug in symfactor: {error!r}")


def _inline(figure: Figure) -> Drawing:
    file = io.StringIO()
    figure.savefig(file, format="svg", metadata=NO_METADATA)
    svg = file.getvalue()
    # Matplotlib has escaped every piece of text.
    return Drawing(
        Markup(svg[svg.index("<svg") :]), round(PIXELS_AN_INCH * figure.get_figwidth()), str(figure.get_label())
    )
