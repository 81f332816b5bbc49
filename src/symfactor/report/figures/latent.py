"""A factor in its block of the latent: its orbit, and the flows of a continuous one."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from symfactor.errors import InputError
from symfactor.report.figures.canvas import MUTED, RULE, Canvas, picture_size
from symfactor.report.figures.cayley import (
    MOST_GENERATORS,
    draw_edges,
    draw_generator_key,
    generator_colours,
    generators,
)
from symfactor.report.orbits import clearest_plane
from symfactor.report.scene import Scene, spread
from symfactor.structure import group_name
from symfactor.words.text import abridged, counted, number, spans

MOST_PICTURES = 16
MOST_JOINED = 150
MOST_DOTS = 1000
FLOW_POINTS = 96
RADIUS = 1.25


def draw_orbits(scene: Scene, factors: Sequence[int]) -> Figure:
    if not factors:
        raise InputError("This model has no factors, so it has no orbits.")
    titled, across = len(factors) > 1, min(len(factors), 4 if len(factors) > 6 or len(factors) == 4 else 3)
    largest = picture_size(scene.painter.aspect, 0.42 if scene.painter.aspect < 2 else 0.5)
    panel = complex(2 * RADIUS + max(largest.real, 0.7) + 0.45, 3.7 + 0.3 * titled)
    canvas = Canvas(panel.real * across, panel.imag * -(-len(factors) // across))
    remarks = []
    for place, factor in enumerate(factors):
        top = complex(panel.real * (place % across + 0.5), panel.imag * (place // across))
        if titled:
            found = scene.structure.factors[factor]
            title = f"{group_name(found)} in z[{spans(found.dims or scene.blocks[factor])}]"
            canvas.text(top + 0.17j, title, size=11, colour=scene.colour(factor), weight="bold")
        remarks += _draw_orbit(canvas, top + 1j * (1.65 + 0.3 * titled), largest, scene, factor)
    return canvas.finish(
        "Orbit in the latent: each picture is decoded from its point.",
        *dict.fromkeys(remarks),
        abridged(len(factors), len(scene.members), "factor") if titled else "",
    )


def draw_flows(scene: Scene, factor: int) -> Figure:
    if not scene.model.continuous:
        raise InputError("A finite group has no flows. plot_cayley_graph shows its actions.")
    members = scene.members[factor][:MOST_GENERATORS]
    across = 4 if scene.painter.aspect >= 1.6 or len(members) == 1 else 6
    down = 3 if len(members) == 1 else 1
    width = min(4.0 / across - 0.07, 0.93 * scene.painter.aspect)
    size = complex(width, width / scene.painter.aspect)
    pitch = size.imag + 0.32
    canvas = Canvas(0.45 + (width + 0.07) * across, pitch * down * len(members) + 0.05)
    chosen = spread(FLOW_POINTS, across * down)
    for row, (position, colour) in enumerate(zip(members, generator_colours(scene, factor), strict=False)):
        displacements, points = _flow(scene, factor, position)
        first = 1j * (pitch * row + 0.05 + size.imag / 2)
        canvas.text(0.17 + first, scene.name(position), colour=colour, size=10, weight="bold")
        pictures = scene.decoded_pictures(scene.placed(scene.blocks[factor], points[chosen]))
        for place, (picture, displacement) in enumerate(zip(pictures, displacements[chosen], strict=True)):
            centre = first + complex(0.42 + (width + 0.07) * (place % across + 0.5), pitch * (place // across))
            canvas.picture(centre, size, picture)
            canvas.text(centre + 1j * (size.imag / 2 + 0.12), number(displacement), colour=MUTED, size=8)
    return canvas.finish(
        "Flows: the prediction after a displacement along one coordinate, over its period if it has one.",
        abridged(len(members), len(scene.members[factor]), "coordinate"),
    )


def _draw_orbit(canvas: Canvas, centre: complex, largest: complex, scene: Scene, factor: int) -> list[str]:
    """Draw one factor around `centre`, and return what its caption must add."""
    dims, colours = scene.blocks[factor], generator_colours(scene, factor)
    if scene.model.continuous:
        flows = [_flow(scene, factor, position)[1] for position in scene.members[factor][:MOST_GENERATORS]]
        points = np.concatenate([flow[:: 8 if len(flows) == 1 else 12] for flow in flows])
        drawn, remarks = list(range(len(flows))), ["Lines follow each coordinate, and grey dots are logged frames."]
        others = [scene.latents[:, dims], *flows]
    else:
        orbit = scene.orbit(factor)
        total = scene.structure.factors[factor].states
        if not orbit.closed and not (total and total > len(orbit.points)):
            orbit = orbit.first(40)
        points, drawn, others, remarks = orbit.points, generators(orbit.table), [], []
        if not orbit.closed:
            remarks.append(f"The orbit goes on beyond these {counted(len(points), 'point')}.")
        if orbit.rounded:
            remarks.append("The matrices are approximate: an arrow ends at the nearest point.")

    # Matrices that also move other dimensions are still best seen in the factor's own.
    own = np.isin(dims, scene.structure.factors[factor].dims or dims)
    plane = np.zeros(len(dims), complex)
    plane[own] = clearest_plane(points[:, own]) @ np.array([1, -1j])
    flat = np.concatenate([points, *others]) @ plane
    middle = complex(flat.real.min() + flat.real.max(), flat.imag.min() + flat.imag.max()) / 2
    # Keep the origin in the middle where the orbit goes round it.
    middle = 0 if abs(middle) < 0.4 * np.abs(flat).max() else middle
    scale = RADIUS / (np.abs(flat - middle).max() or 1.0)
    places, *other_places = (centre + scale * (some @ plane - middle) for some in (points, *others))
    if not middle:
        canvas.lines([[centre - 1.5, centre + 1.5], [centre - 1.5j, centre + 1.5j]][: own.sum()], RULE, 0.6, zorder=0)
    if scene.model.continuous:
        canvas.dots(other_places[0], "#b4bdc9", 2.6, zorder=1)
        for curve, colour in zip(other_places[1:], colours, strict=False):
            canvas.lines([curve], colour, 1.5)
    else:
        drawn = drawn if len(points) <= MOST_JOINED else []
        for row, colour in zip(drawn, colours, strict=False):
            draw_edges(canvas, places, orbit.table[row], colour)
        canvas.dots(places[spread(len(places), MOST_DOTS)], colours[0], 5 if len(points) <= 30 else 3 if drawn else 1.6)
        remarks.append(abridged(MOST_DOTS, len(points), "point"))
    if drawn:
        draw_generator_key(canvas, centre + 1.74j, scene, factor, drawn)

    size, pictured = _room_for_pictures(places, largest, scene.affordable(MOST_PICTURES, 4))
    for place, picture in zip(
        places[pictured], scene.decoded_pictures(scene.placed(dims, points[pictured])), strict=True
    ):
        canvas.picture(place, size, picture, colours[0])
    if own.sum() > 2:
        remarks.append(f"Its {own.sum()} dimensions are projected onto a plane.")
    if not own.all():
        remarks.append("Its actions also move dimensions outside this block.")
    if len(pictured) < len(points) and not scene.model.continuous:
        remarks.append(f"There is room for pictures of {len(pictured)} of the {counted(len(points), 'point')}.")
    return remarks


def _flow(scene: Scene, factor: int, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Displacements (p,) along one coordinate, and the points (p, k) of the factor's block that they lead to."""
    from scipy.linalg import expm

    period, dims = scene.period(position), scene.blocks[factor]
    ends = (0, period) if period else (-3 * scene.stride(position), 3 * scene.stride(position))
    displacements = ends[0] + (ends[1] - ends[0]) * (np.arange(FLOW_POINTS + 1) / FLOW_POINTS)
    generator = scene.model.dynamics.matrices[position][np.ix_(dims, dims)]
    points, step = [expm(ends[0] * generator) @ scene.start[dims]], expm((displacements[1] - ends[0]) * generator)
    for _ in range(FLOW_POINTS):
        points.append(step @ points[-1])
    return displacements, np.nan_to_num(points).clip(-1e30, 1e30)


def _room_for_pictures(places: np.ndarray, largest: complex, most: int) -> tuple[complex, list[int]]:
    """A size of picture, and which of the `places` (n,) get one: all of them if a slightly smaller size allows it."""
    # How many pictures of the largest size would fit between each place and the nearest that has one.
    room = np.full(len(places), np.inf)
    chosen: list[int] = []
    tightest = np.inf
    while len(chosen) < most and room.max() > (0.62 if len(places) <= most else 0.85):
        chosen.append(int(room.argmax()))
        tightest = room.max()
        offsets = places - places[chosen[-1]]
        room = np.minimum(room, np.maximum(np.abs(offsets.real) / largest.real, np.abs(offsets.imag) / largest.imag))
    return largest * min(1, max(tightest / 1.3, min(0.6, tightest / 1.08))), chosen
