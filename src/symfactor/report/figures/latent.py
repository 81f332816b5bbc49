"""A factor in its block of the latent: its orbit, and the flows of a continuous one."""

from dataclasses import replace

import numpy as np

from symfactor.data.text import abridged, counted, number, shown, spans
from symfactor.errors import InputError
from symfactor.report.figures.canvas import FAINT, GAP, MUTED, NARROW_CARD, PHONE_WIDTH, RULE, Canvas, Plot, colour_of
from symfactor.report.figures.cayley import draw_edges, generator_colours, generators
from symfactor.report.orbits import clearest_plane
from symfactor.report.scene import FEW, MANY, MOST_MARKS, MOST_NODES, MOST_PICTURES, MOST_STATES, Scene, spread
from symfactor.structure import Factor, Part, group_name

FLOW_POINTS = 96
FLOW_STRIDES = 3
"""How far each way a column is followed where it has no period and no stop."""
RADIUS = 1.25


def draw_flows(scene: Scene, factor: int) -> Plot:
    if not scene.model.continuous:
        raise InputError("A finite group has no flows. plot_cayley_graph shows its actions.")
    canvas, members, aspect = Canvas(), scene.members[factor][:FEW], scene.painter.aspect
    across, down = (4, 3) if len(members) == 1 else (4 if aspect >= 1.6 else 6, 1)
    size = min((PHONE_WIDTH - 2 * GAP) / across - GAP, 0.93 * aspect) * complex(1, 1 / aspect)
    chosen, top = spread(FLOW_POINTS, across * down), 0j
    for position in members:
        displacements, points = _flow(scene, factor, position)
        canvas.text(top - size.real / 2, scene.name(position), colour_of(factor), ha="left", weight="bold")
        cards = scene.painter.cards(scene.decode(scene.placed(scene.blocks[factor], points[chosen])))
        for place, (card, displacement) in enumerate(zip(cards, displacements[chosen], strict=True)):
            row, column = divmod(place, across)
            bottom = top + complex((size.real + GAP) * column, (size.imag + 0.3) * row + size.imag + 0.13)
            canvas.card(bottom - 0.5j * size.imag, size, card)
            canvas.text(bottom + 0.12j, number(displacement), MUTED)
        top = 1j * (canvas.bounds.y1 + 0.2)
    caption = [
        "Flows: the prediction after a displacement in one column, over its period or between its stops if it has any.",
        abridged(len(members), len(scene.members[factor]), "column"),
    ]
    return Plot([canvas], caption)


def draw_orbits(scene: Scene, *factors: int) -> Plot:
    """A panel for each factor, or for each of its parts."""
    if not factors:
        raise InputError("This model has no factors, so it has no orbits.")
    panels, caption = [], ["Orbit in the latent: each observation is decoded from its point."]
    for factor in factors:
        for found in _parts(scene.structure.factors[factor]):
            panels.append(canvas := Canvas())
            caption += (_draw_curves if scene.model.continuous else _draw_points)(canvas, scene, factor, found)
            canvas.key()
            dims = found.dims or scene.blocks[factor]
            caption.append(f"Its {len(dims)} dimensions are projected onto a plane." * (len(dims) > 2))
            if isinstance(found, Factor) and len(dims) < len(scene.blocks[factor]):
                caption.append("Its actions also move dimensions outside this block.")
            if len(factors) > 1 or isinstance(found, Part):
                name = f"{shown(found.name, 14)}: {found.group}" if isinstance(found, Part) else group_name(found)
                title = f"{name} in z[{spans(dims)}]"
                canvas.text(1j * (canvas.bounds.y0 - 0.15), title, colour_of(factor), size=11, weight="bold")
    rest = abridged(len(factors), len(scene.members), "factor") if len(factors) > 1 else ""
    return Plot(panels, [*dict.fromkeys(caption), rest])


def _parts(factor: Factor) -> list[Factor] | list[Part]:
    """Its parts, or else the whole of it."""
    if factor.group == "SE(2)" and factor.parts:
        x, y, heading = factor.parts
        return [replace(x, name="x and y", group="R²", dims=x.dims + y.dims), heading]
    return [part for part in factor.parts if part.dims][:FEW] or [factor]


def _draw_points(canvas: Canvas, scene: Scene, factor: int, found: Factor | Part) -> list[str]:
    """Draw a finite orbit, and return what its caption must add."""
    part = found if isinstance(found, Part) else None
    dims, orbit = part.dims if part else scene.blocks[factor], scene.orbit(factor, part)
    is_cut = (found.states or 0) > len(orbit.points)
    if not (orbit.closed or is_cut or scene.chart):
        # It should have closed, and did not.
        orbit = orbit.first(MANY)
    count, is_steered = len(orbit.points), bool(part and part.steps_by_heading)
    moving = np.flatnonzero(((orbit.table >= 0) & (orbit.table != np.arange(count))).any(1))
    drawn = [] if is_steered or count > MOST_NODES else moving[generators(orbit.table[moving])].tolist()

    (places,) = _project(canvas, found, dims, [orbit.points])
    draw_edges(canvas, scene, factor, places, {row: orbit.table[row] for row in drawn})
    canvas.marks(places[spread(count, MOST_MARKS)], colour_of(factor), 5 if count <= 30 else 3 if drawn else 1.6)
    pictured = _draw_pictures(canvas, scene, factor, dims, orbit.points, places, MOST_PICTURES)

    unclosed = f"The orbit goes on beyond these {counted(count, 'point')}."
    if scene.chart and count < MOST_STATES:
        unclosed = "Only positions that the world has are drawn, and no walls."
    return [
        "The heading decides which way an action moves this part." if is_steered else "",
        "" if orbit.closed else unclosed,
        "The matrices are approximate: an arrow ends at the nearest point." if orbit.rounded else "",
        abridged(MOST_MARKS, count, "point"),
        f"There is room to show {pictured} of the {counted(count, 'point')}." if pictured < count else "",
    ]


def _draw_curves(canvas: Canvas, scene: Scene, factor: int, found: Factor | Part) -> list[str]:
    """As `_draw_points`, for the flows of continuous actions."""
    dims, members, is_part = scene.blocks[factor], scene.members[factor][:FEW], isinstance(found, Part)
    logged, flows = scene.latents[:, dims], [_flow(scene, factor, position)[1] for position in members]
    if is_noisy := scene.model.record.evidence.tracked is not None:
        # A few wild frames would shrink the orbit to a speck.
        logged = logged[(lengths := np.linalg.norm(logged, axis=1)) <= np.quantile(lengths, 0.9)]
    if is_part:
        # A column moves every part, so only the log shows one part over its range while the others rest.
        points = np.where(np.isin(dims, found.dims), logged, scene.start[dims])
    else:
        points = np.concatenate([flow[:: 8 if len(flows) == 1 else 12] for flow in flows])

    is_sphere = found.group == "SO(3)" and len(dims) == 3
    poles = np.linalg.norm(scene.start[dims]) * np.eye(4, 3, -1) if is_sphere else points[:0]
    places, dots, poles, *curves = _project(canvas, found, dims, [points, logged, poles, *flows])
    if is_sphere:
        rim = np.linalg.norm(poles[1:] - poles[0]) / np.sqrt(2) * np.exp(2j * np.pi * np.linspace(0, 1, FLOW_POINTS))
        canvas.shapes([poles[0] + rim], "#eef1f6", zorder=0.5)
    canvas.marks(dots, FAINT, 2.6, zorder=1)
    for position, curve, colour in zip(members, curves, generator_colours(factor), strict=False):
        canvas.lines([curve], colour, 1.5, scene.title(position, 30))
    # A part's flows are short, and pictures would hide them.
    is_clear = _pictures_apart(scene, places[:, None] - np.concatenate(curves)).min(1) > 0.5
    if is_part and is_clear.sum() > FEW:
        places, points = places[is_clear], points[is_clear]
    _draw_pictures(canvas, scene, factor, dims, points, places, FEW if is_part else MOST_PICTURES)
    return [
        "Lines follow each column, and grey dots are logged frames.",
        "The tenth of the frames that lie furthest out are not drawn." * is_noisy,
        "The shaded disc is the sphere that the columns turn." * is_sphere,
    ]


def _project(canvas: Canvas, found: Factor | Part, dims: list[int], sets: list[np.ndarray]) -> list[np.ndarray]:
    """Draw the axes of the plane that suits the first of the `sets` (n, k) in `dims`; give their places (n,)."""
    # Matrices that also move other dimensions are still best seen in their own.
    own, plane = np.isin(dims, found.dims or dims), np.zeros(len(dims), complex)
    if is_line := found.group in ("Z", "R"):
        # The block is (position, 1), and the constant would only lift the line off the page.
        plane[(own * np.ptp(sets[0], axis=0)).argmax()] = 1
    else:
        plane[own] = clearest_plane(sets[0][:, own]) @ np.array([1, -1j])
    flat = np.concatenate(sets) @ plane
    middle = complex(flat.real.min() + flat.real.max(), flat.imag.min() + flat.imag.max()) / 2
    if is_line:
        canvas.lines([[-RADIUS, RADIUS]], RULE, 0.6, zorder=0)
    elif abs(middle) < 0.4 * np.abs(flat).max():
        # The orbit goes round the origin.
        middle = 0
        canvas.lines(1.2 * RADIUS * np.array([[-1, 1], [-1j, 1j]])[: own.sum()], RULE, 0.6, zorder=0)
    return [RADIUS * (points @ plane - middle) / (np.abs(flat - middle).max() or 1.0) for points in sets]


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
    return scene.painter.size(0.42, NARROW_CARD)


def _pictures_apart(scene: Scene, offsets: np.ndarray) -> np.ndarray:
    """How many pictures of the largest size would fit along each of the `offsets`."""
    size = _largest_picture(scene)
    return np.maximum(np.abs(offsets.real) / size.real, np.abs(offsets.imag) / size.imag)


def _draw_pictures(
    canvas: Canvas, scene: Scene, factor: int, dims: list[int], points: np.ndarray, places: np.ndarray, most: int
) -> int:
    """Of the `points` (n, k) whose `places` (n,) are furthest apart, or of all if they nearly fit. Says how many."""
    most, room, tightest = scene.affordable(most, FEW // 2), np.full(len(places), np.inf), np.inf
    chosen: list[int] = []
    while len(chosen) < most and room.max() > (0.62 if len(places) <= most else 0.85):
        chosen.append(int(room.argmax()))
        tightest, room = room.max(), np.minimum(room, _pictures_apart(scene, places - places[chosen[-1]]))
    size = _largest_picture(scene) * min(1, max(tightest / 1.3, min(0.6, tightest / 1.08)))
    if scene.model.record.evidence.tracked is not None and not scene.painter.numbered:
        # Under noise the cloud of frames is the evidence, and large pictures would hide it.
        size *= 0.55
    cards = scene.painter.cards(scene.decode(scene.placed(dims, points[chosen])))
    for place, card in zip(places[chosen], cards, strict=True):
        canvas.card(place, size, card, colour_of(factor))
    return len(chosen)
