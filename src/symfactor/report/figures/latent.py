"""A factor in its block of the latent: its orbit, and the flows of a continuous one."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from symfactor.errors import InputError
from symfactor.report.figures.canvas import MUTED, RULE, Canvas, colour_of, picture_size
from symfactor.report.figures.cayley import (
    MOST_GENERATORS,
    draw_edges,
    draw_generator_key,
    generator_colours,
    generators,
)
from symfactor.report.figures.observations import draw_observations
from symfactor.report.orbits import clearest_plane
from symfactor.report.scene import MOST_FACTORS, MOST_STATES, Scene, spread
from symfactor.structure import Part, group_name
from symfactor.words.text import abridged, counted, number, shown, spans

MOST_PICTURES = 16
MOST_JOINED = 150
MOST_DOTS = 1000
FLOW_POINTS = 96
FLOW_STRIDES = 3
"""How far each way a column is followed where it has no period and no stop."""
RADIUS = 1.25


def draw_orbits(scene: Scene, factors: Sequence[int]) -> Figure:
    if not factors:
        raise InputError("This model has no factors, so it has no orbits.")
    subjects = [(factor, part) for factor in factors for part in _parts(scene, factor)]
    across = min(len(subjects), 4 if len(subjects) > 6 or len(subjects) == 4 else 3)
    rest = abridged(len(factors), len(scene.members), "factor") if len(factors) > 1 else ""
    return _draw_orbits(scene, subjects, across, rest)


def draw_orbit_panels(scene: Scene, factor: int) -> list[Figure]:
    """A factor's orbit, or that of each of its parts, in figures that fit a phone."""
    return [_draw_orbits(scene, [(factor, part)], 1, "") for part in _parts(scene, factor)]


def draw_flows(scene: Scene, factor: int) -> Figure:
    if not scene.model.continuous:
        raise InputError("A finite group has no flows. plot_cayley_graph shows its actions.")
    members = scene.members[factor][:MOST_GENERATORS]
    across = 4 if scene.painter.aspect >= 1.6 or len(members) == 1 else 6
    down = 3 if len(members) == 1 else 1
    width = min(3.9 / across - 0.07, 0.93 * scene.painter.aspect)
    size = complex(width, width / scene.painter.aspect)
    pitch = size.imag + 0.3
    canvas = Canvas((width + 0.07) * across, (pitch * down + 0.22) * len(members))
    chosen = spread(FLOW_POINTS, across * down)
    rows, columns = np.divmod(np.arange(len(chosen)), across)
    for row, position in enumerate(members):
        displacements, points = _flow(scene, factor, position)
        top = 1j * (pitch * down + 0.22) * row
        canvas.text(top + 0.03 + 0.11j, scene.name(position), colour=colour_of(factor), ha="left", weight="bold")
        centres = top + (width + 0.07) * (columns + 0.5) + 1j * (0.24 + size.imag / 2 + pitch * rows)
        latents = scene.placed(scene.blocks[factor], points[chosen])
        draw_observations(canvas, scene, centres, size, scene.decode(latents))
        for centre, displacement in zip(centres, displacements[chosen], strict=True):
            canvas.text(centre + 1j * (size.imag / 2 + 0.12), number(displacement), colour=MUTED)
    return canvas.finish(
        "Flows: the prediction after a displacement in one column, over its period or between its stops if it has any.",
        abridged(len(members), len(scene.members[factor]), "column"),
    )


def _parts(scene: Scene, factor: int) -> Sequence[Part | None]:
    """None stands for the whole factor."""
    found = scene.structure.factors[factor]
    if found.group == "SE(2)" and found.parts:
        x, y, heading = found.parts
        return [replace(x, name="x and y", group="R²", dims=x.dims + y.dims), heading]
    return [part for part in found.parts if part.dims][:MOST_FACTORS] or [None]


def _draw_orbits(scene: Scene, subjects: list[tuple[int, Part | None]], across: int, rest: str) -> Figure:
    titled = len(subjects) > 1 or subjects[0][1] is not None
    largest = picture_size(
        scene.painter.aspect, 0.16 if scene.painter.numbered else 0.42 if scene.painter.aspect < 2 else 0.5, 1.15
    )
    lines = [_is_line(scene, factor, part) for factor, part in subjects]
    half = largest.imag / 2 + 0.15 if all(lines) else 1.65
    panel = complex(2 * RADIUS + max(largest.real, 0.7) + 0.45, 2 * half + 0.4 + 0.3 * titled)
    canvas = Canvas(panel.real * across, panel.imag * math.ceil(len(subjects) / across))
    remarks = []
    for place, (factor, part) in enumerate(subjects):
        top = complex(panel.real * (place % across + 0.5), panel.imag * (place // across))
        if titled:
            found = scene.structure.factors[factor]
            name = f"{shown(part.name, 14)}: {part.group}" if part else group_name(found)
            title = f"{name} in z[{spans((part or found).dims or scene.blocks[factor])}]"
            canvas.text(top + 0.17j, title, size=11, colour=colour_of(factor), weight="bold")
        remarks += _draw_orbit(canvas, top + 1j * (half + 0.3 * titled), half, largest, scene, factor, part)
    return canvas.finish(
        "Orbit in the latent: each observation is decoded from its point.", *dict.fromkeys(remarks), rest
    )


def _is_line(scene: Scene, factor: int, part: Part | None) -> bool:
    return (part or scene.structure.factors[factor]).group in ("Z", "R")


def _draw_orbit(
    canvas: Canvas, centre: complex, half: float, largest: complex, scene: Scene, factor: int, part: Part | None
) -> list[str]:
    """Draw a factor or its part within `half` above and below `centre`, and return what its caption must add."""
    subject, colours = part or scene.structure.factors[factor], generator_colours(factor)
    dims = part.dims if part and not scene.model.continuous else scene.blocks[factor]
    if scene.model.continuous:
        flows = [_flow(scene, factor, position)[1] for position in scene.members[factor][:MOST_GENERATORS]]
        points = np.concatenate([flow[:: 8 if len(flows) == 1 else 12] for flow in flows])
        drawn, remarks = list(range(len(flows))), ["Lines follow each column, and grey dots are logged frames."]
        others = [scene.latents[:, dims], *flows]
        if part:
            # A column moves every part, so only the log shows one part over its range while the others rest.
            points = np.where(np.isin(dims, part.dims), scene.latents[:, dims], scene.start[dims])
    else:
        orbit = scene.orbit(factor, part)
        is_cut = bool(subject.states and subject.states > len(orbit.points))
        if not (orbit.closed or is_cut or scene.chart):
            orbit = orbit.first(40)
        moving = np.flatnonzero(((orbit.table >= 0) & (orbit.table != np.arange(len(orbit.points)))).any(1))
        points, drawn, others, remarks = orbit.points, moving[generators(orbit.table[moving])].tolist(), [], []
        if part and part.steps_by_heading:
            drawn = []
            remarks.append("The heading decides which way an action moves this part.")
        if scene.chart and len(points) < MOST_STATES:
            remarks.append("Only positions that the world has are drawn, and no walls." * (not orbit.closed))
        elif not orbit.closed:
            remarks.append(f"The orbit goes on beyond these {counted(len(points), 'point')}.")
        if orbit.rounded:
            remarks.append("The matrices are approximate: an arrow ends at the nearest point.")

    # Matrices that also move other dimensions are still best seen in the factor's own.
    own = np.isin(dims, subject.dims or dims)
    plane = np.zeros(len(dims), complex)
    plane[own] = clearest_plane(points[:, own]) @ np.array([1, -1j])
    if is_line := _is_line(scene, factor, part):
        # The block is (position, 1), and the constant would only lift the line off the page.
        plane = np.eye(len(dims), dtype=complex)[(own * np.ptp(points, axis=0)).argmax()]
    flat = np.concatenate([points, *others]) @ plane
    middle = complex(flat.real.min() + flat.real.max(), flat.imag.min() + flat.imag.max()) / 2
    # Keep the origin in the middle where the orbit goes round it.
    middle = 0 if abs(middle) < 0.4 * np.abs(flat).max() and not is_line else middle
    scale = RADIUS / (np.abs(flat - middle).max() or 1.0)
    places, *other_places = (centre + scale * (some @ plane - middle) for some in (points, *others))
    if is_line:
        canvas.lines([[centre - RADIUS, centre + RADIUS]], RULE, 0.6, zorder=0)
    elif not middle:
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
        draw_generator_key(canvas, centre + 1j * (half + 0.09), scene, factor, drawn)

    is_crowded = bool(part and scene.model.continuous)
    if is_crowded:
        # The flows are short, and pictures would hide them.
        offsets = places[:, None] - np.concatenate(other_places[1:])
        is_clear = ((np.abs(offsets.real) > largest.real / 2) | (np.abs(offsets.imag) > largest.imag / 2)).all(1)
        places, points = (some[is_clear] if is_clear.sum() > 8 else some for some in (places, points))
    size, pictured = _room_for_pictures(places, largest, scene.affordable(5 if is_crowded else MOST_PICTURES, 4))
    draw_observations(
        canvas, scene, places[pictured], size, scene.decode(scene.placed(dims, points[pictured])), colours[0]
    )
    if own.sum() > 2:
        remarks.append(f"Its {own.sum()} dimensions are projected onto a plane.")
    if not own.all() and not part:
        remarks.append("Its actions also move dimensions outside this block.")
    if len(pictured) < len(points) and not scene.model.continuous:
        remarks.append(f"There is room to show {len(pictured)} of the {counted(len(points), 'point')}.")
    return remarks


def _flow(scene: Scene, factor: int, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Displacements (p,) in one column, and the points (p, k) of the factor's block that they lead to."""
    period, dims, dynamics = scene.period(position), scene.blocks[factor], scene.model.dynamics
    ends = (0, period) if period else tuple(FLOW_STRIDES * scene.stride(position) * np.array([-1, 1]))
    rates, bounds = (dynamics.matrices[position] @ scene.start)[dims], scene.bounds[:, dims]
    if (is_stopped := np.isfinite(bounds).any(0) & (rates != 0)).any():
        # From the first stop that the column meets one way to the first the other way.
        reaches = np.sort((bounds - scene.start[dims])[:, is_stopped] / rates[is_stopped], axis=0)
        stops = np.array([reaches[0].max(), reaches[1].min()])
        ends = tuple(np.where(np.isfinite(stops), stops, ends))
    displacements = ends[0] + (ends[1] - ends[0]) * (np.arange(FLOW_POINTS + 1) / FLOW_POINTS)
    actions = np.outer(displacements, np.eye(len(scene.labels))[position])
    points = dynamics.advance(np.tile(scene.start, (len(actions), 1)), actions)[:, dims]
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
