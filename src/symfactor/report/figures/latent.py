"""A factor in its block of the latent: its orbit, and the flows of a continuous one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from symfactor.data.text import abridged, counted, number, shown, spans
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
from symfactor.structure import Factor, Part, group_name

MOST_PICTURES, MOST_BESIDE_FLOWS, FEWEST_PICTURES = 16, 5, 4
MOST_UNCLOSED = 40
"""The points drawn of an orbit that should have closed and did not."""
MOST_JOINED = 150
MOST_DOTS = 1000
FLOW_POINTS = 96
FLOW_STRIDES = 3
"""How far each way a column is followed where it has no period and no stop."""
RADIUS = 1.25


@dataclass(frozen=True)
class Subject:
    """What one panel shows: the factor at this position in `Structure.factors`, or one of its parts."""

    factor: int
    found: Factor | Part

    @property
    def part(self) -> Part | None:
        return self.found if isinstance(self.found, Part) else None

    @property
    def name(self) -> str:
        found = self.found
        return f"{shown(found.name, 14)}: {found.group}" if isinstance(found, Part) else group_name(found)

    @property
    def is_line(self) -> bool:
        return self.found.group in ("Z", "R")

    def own(self, dims: list[int]) -> np.ndarray:
        """(k,) which of the `dims` are its own. Matrices that also move others are still best seen in these."""
        return np.isin(dims, self.found.dims or dims)


def draw_orbits(scene: Scene, factors: Sequence[int]) -> Figure:
    if not factors:
        raise InputError("This model has no factors, so it has no orbits.")
    subjects = [subject for factor in factors for subject in _subjects(scene, factor)]
    across = min(len(subjects), 4 if len(subjects) > 6 or len(subjects) == 4 else 3)
    rest = abridged(len(factors), len(scene.members), "factor") if len(factors) > 1 else ""
    return _draw_orbits(scene, subjects, across, rest)


def draw_orbit_panels(scene: Scene, factor: int) -> list[Figure]:
    """A factor's orbit, or that of each of its parts, in figures that fit a phone."""
    return [_draw_orbits(scene, [subject], 1, "") for subject in _subjects(scene, factor)]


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


def _subjects(scene: Scene, factor: int) -> list[Subject]:
    """The factor's parts, or else the whole of it."""
    found = scene.structure.factors[factor]
    parts = [part for part in found.parts if part.dims][:MOST_FACTORS]
    if found.group == "SE(2)" and found.parts:
        x, y, heading = found.parts
        parts = [replace(x, name="x and y", group="R²", dims=x.dims + y.dims), heading]
    return [Subject(factor, one) for one in parts] or [Subject(factor, found)]


def _draw_orbits(scene: Scene, subjects: list[Subject], across: int, rest: str) -> Figure:
    titled = len(subjects) > 1 or subjects[0].part is not None
    largest = _largest_picture(scene)
    half = largest.imag / 2 + 0.15 if all(subject.is_line for subject in subjects) else 1.65
    panel = complex(2 * RADIUS + max(largest.real, 0.7) + 0.45, 2 * half + 0.4 + 0.3 * titled)
    canvas = Canvas(panel.real * across, panel.imag * math.ceil(len(subjects) / across))
    draw, remarks = _draw_curves if scene.model.continuous else _draw_points, []
    for place, subject in enumerate(subjects):
        top = complex(panel.real * (place % across + 0.5), panel.imag * (place // across))
        if titled:
            title = f"{subject.name} in z[{spans(subject.found.dims or scene.blocks[subject.factor])}]"
            canvas.text(top + 0.17j, title, size=11, colour=colour_of(subject.factor), weight="bold")
        centre = top + 1j * (half + 0.3 * titled)
        remarks += draw(canvas, centre, centre + 1j * (half + 0.09), scene, subject)
    return canvas.finish(
        "Orbit in the latent: each observation is decoded from its point.", *dict.fromkeys(remarks), rest
    )


def _draw_points(canvas: Canvas, centre: complex, key: complex, scene: Scene, subject: Subject) -> list[str]:
    """Draw a finite orbit round `centre` with its key at `key`, and return what its caption must add."""
    factor, part, colours = subject.factor, subject.part, generator_colours(subject.factor)
    dims, orbit = part.dims if part else scene.blocks[factor], scene.orbit(factor, part)
    is_cut = (subject.found.states or 0) > len(orbit.points)
    if not (orbit.closed or is_cut or scene.chart):
        orbit = orbit.first(MOST_UNCLOSED)
    points, is_steered = orbit.points, bool(part and part.steps_by_heading)
    moving = np.flatnonzero(((orbit.table >= 0) & (orbit.table != np.arange(len(points)))).any(1))
    drawn = [] if is_steered or len(points) > MOST_JOINED else moving[generators(orbit.table[moving])].tolist()

    (places,) = _project(canvas, centre, subject, dims, [points])
    for row, colour in zip(drawn, colours, strict=False):
        draw_edges(canvas, places, orbit.table[row], colour)
    canvas.dots(places[spread(len(places), MOST_DOTS)], colours[0], 5 if len(points) <= 30 else 3 if drawn else 1.6)
    if drawn:
        draw_generator_key(canvas, key, scene, factor, drawn)
    size, pictured = _room_for_pictures(scene, places, MOST_PICTURES)
    observations = scene.decode(scene.placed(dims, points[pictured]))
    draw_observations(canvas, scene, places[pictured], size, observations, colours[0])

    total = counted(len(points), "point")
    unclosed = f"The orbit goes on beyond these {total}."
    if scene.chart and len(points) < MOST_STATES:
        unclosed = "Only positions that the world has are drawn, and no walls."
    return [
        "The heading decides which way an action moves this part." if is_steered else "",
        "" if orbit.closed else unclosed,
        "The matrices are approximate: an arrow ends at the nearest point." if orbit.rounded else "",
        abridged(MOST_DOTS, len(points), "point"),
        *_about_projection(subject, dims),
        f"There is room to show {len(pictured)} of the {total}." if len(pictured) < len(points) else "",
    ]


def _draw_curves(canvas: Canvas, centre: complex, key: complex, scene: Scene, subject: Subject) -> list[str]:
    """As `_draw_points`, for the flows of continuous actions."""
    factor, part, colours = subject.factor, subject.part, generator_colours(subject.factor)
    dims = scene.blocks[factor]
    logged, radius = scene.latents[:, dims], np.linalg.norm(scene.start[dims])
    if is_noisy := scene.model.record.evidence.tracked is not None:
        # A few wild frames would shrink the orbit to a speck.
        logged = logged[(lengths := np.linalg.norm(logged, axis=1)) <= np.quantile(lengths, 0.9)]
    flows = [_flow(scene, factor, position)[1] for position in scene.members[factor][:MOST_GENERATORS]]
    if part:
        # A column moves every part, so only the log shows one part over its range while the others rest.
        points = np.where(np.isin(dims, part.dims), logged, scene.start[dims])
    else:
        points = np.concatenate([flow[:: 8 if len(flows) == 1 else 12] for flow in flows])

    is_sphere = subject.found.group == "SO(3)" and len(dims) == 3
    poles = radius * np.eye(4, 3, -1) if is_sphere else points[:0]
    places, dots, poles, *curves = _project(canvas, centre, subject, dims, [points, logged, poles, *flows])
    if is_sphere:
        rim = np.linalg.norm(poles[1:] - poles[0]) / np.sqrt(2) * np.exp(2j * np.pi * np.linspace(0, 1, FLOW_POINTS))
        canvas.shapes(poles[0] + rim[None], "#eef1f6", zorder=0.5)
    canvas.dots(dots, "#b4bdc9", 2.6, zorder=1)
    for curve, colour in zip(curves, colours, strict=False):
        canvas.lines([curve], colour, 1.5)
    draw_generator_key(canvas, key, scene, factor, list(range(len(flows))))
    if part:
        # The flows are short, and pictures would hide them.
        offsets, reach = places[:, None] - np.concatenate(curves), _largest_picture(scene) / 2
        is_clear = ((np.abs(offsets.real) > reach.real) | (np.abs(offsets.imag) > reach.imag)).all(1)
        if is_clear.sum() > 8:
            places, points = places[is_clear], points[is_clear]
    size, pictured = _room_for_pictures(scene, places, MOST_BESIDE_FLOWS if part else MOST_PICTURES)
    observations = scene.decode(scene.placed(dims, points[pictured]))
    # Under noise the cloud of frames is the evidence, and large pictures would hide it.
    size *= 0.55 if is_noisy and not scene.painter.numbered else 1
    draw_observations(canvas, scene, places[pictured], size, observations, colours[0])
    return [
        "Lines follow each column, and grey dots are logged frames.",
        "The tenth of the frames that lie furthest out are not drawn." * is_noisy,
        "The shaded disc is the sphere that the columns turn." * is_sphere,
        *_about_projection(subject, dims),
    ]


def _project(
    canvas: Canvas, centre: complex, subject: Subject, dims: list[int], sets: list[np.ndarray]
) -> list[np.ndarray]:
    """Draw the axes of the plane that suits the first of the `sets` (n, k) in `dims`; give their places (n,)."""
    own, plane = subject.own(dims), np.zeros(len(dims), complex)
    if subject.is_line:
        # The block is (position, 1), and the constant would only lift the line off the page.
        plane[(own * np.ptp(sets[0], axis=0)).argmax()] = 1
    else:
        plane[own] = clearest_plane(sets[0][:, own]) @ np.array([1, -1j])
    flat = np.concatenate(sets) @ plane
    middle = complex(flat.real.min() + flat.real.max(), flat.imag.min() + flat.imag.max()) / 2
    # Keep the origin in the middle where the orbit goes round it.
    middle = 0 if abs(middle) < 0.4 * np.abs(flat).max() and not subject.is_line else middle
    if subject.is_line:
        canvas.lines([[centre - RADIUS, centre + RADIUS]], RULE, 0.6, zorder=0)
    elif not middle:
        canvas.lines([[centre - 1.5, centre + 1.5], [centre - 1.5j, centre + 1.5j]][: own.sum()], RULE, 0.6, zorder=0)
    scale = RADIUS / (np.abs(flat - middle).max() or 1.0)
    return [centre + scale * (points @ plane - middle) for points in sets]


def _about_projection(subject: Subject, dims: list[int]) -> list[str]:
    own = subject.own(dims)
    return [
        f"Its {own.sum()} dimensions are projected onto a plane." if own.sum() > 2 else "",
        "" if own.all() or subject.part else "Its actions also move dimensions outside this block.",
    ]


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
    actions = scene.bias + np.outer(displacements, np.eye(len(scene.labels))[position])
    points = dynamics.advance(np.tile(scene.start, (len(actions), 1)), actions)[:, dims]
    return displacements, np.nan_to_num(points).clip(-1e30, 1e30)


def _largest_picture(scene: Scene) -> complex:
    painter = scene.painter
    return picture_size(painter.aspect, 0.16 if painter.numbered else 0.42 if painter.aspect < 2 else 0.5, 1.15)


def _room_for_pictures(scene: Scene, places: np.ndarray, most: int) -> tuple[complex, list[int]]:
    """A size of picture, and which of the `places` (n,) get one: all of them if a slightly smaller size allows it."""
    largest, most = _largest_picture(scene), scene.affordable(most, FEWEST_PICTURES)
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
