"""COIL worlds: photographed objects side by side. Each turns, and they change places."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symfactor.worlds.base import WorldOptions
from symfactor.worlds.coil_photos import OBJECTS, SIDE, coil_folder, views
from symfactor.worlds.components import Component, arrangements, cyclic, permutations, regular, symmetric
from symfactor.worlds.finite import FiniteWorld, product_world
from symfactor.worlds.recording import Render

# For each world, the number of views of each object; and in the irregular ones, the shifts among so many views.
_VIEWS = {"coil2": (7, 5), "coil3": (5, 5, 3)}
_SHIFTS: dict[str, dict[int, tuple[int, ...]]] = {
    "coil-irregular-a": {7: (1, 3), 5: (3, 4), 3: (1,)},
    "coil-irregular-b": {7: (2, 6), 3: (2,), 5: (1,)},
}


def coil(options: WorldOptions) -> FiniteWorld:
    """Each object turns both ways, and they stand in any order."""
    return product_world(options.name, *shelf(options, _VIEWS[options.name]))


def shelf(options: WorldOptions, orders: Sequence[int]) -> tuple[list[Component], Render]:
    """A dial an object and every permutation of their places, with the function that draws them."""
    places = regular(symmetric("places", len(orders), every=True)) if len(orders) > 2 else _swap()
    dials = [cyclic(f"obj{number}", order) for number, order in zip(OBJECTS, orders, strict=False)]
    return [*dials, places], _side_by_side(options, orders, arrangements(len(orders)))


def irregular(options: WorldOptions) -> FiniteWorld:
    """One-way shifts, one swap and a no-op."""
    shifts = _SHIFTS[options.name]
    dials = [cyclic(f"obj{number}", order, shifts[order]) for number, order in zip(OBJECTS, shifts, strict=False)]
    render = _side_by_side(options, list(shifts), np.array([[0, 1, 2], [1, 0, 2]]))
    world = product_world(options.name, [*dials, _swap()], render)
    table = np.column_stack([world.table, np.arange(len(world.table))])
    return replace(world, labels=[*world.labels, "wait"], table=table)


def four_objects(options: WorldOptions) -> FiniteWorld:
    """One-way shifts, and two permutations of the four places, which are a 4-cycle and its inverse."""
    orders, shifts = (7, 5, 3, 3), ((1, 3), (3, 4), (1,), (2,))
    dials = [cyclic(f"obj{number}", order, own) for number, order, own in zip(OBJECTS, orders, shifts, strict=True)]
    places = regular(permutations({f"places-{number}": arrangements(4)[number] for number in (17, 22)}))
    return product_world(options.name, [*dials, places], _side_by_side(options, orders, places.features.astype(int)))


def _swap() -> Component:
    return permutations({"swap": [1, 0]})


def _side_by_side(options: WorldOptions, orders: Sequence[int], layouts: np.ndarray) -> Render:
    """`layouts` (L, objects) says which object stands in each place. A turn belongs to an object, not to a place."""
    folder = coil_folder(options.coil_dir)
    photos = np.concatenate([views(folder, number, order) for number, order in zip(OBJECTS, orders, strict=False)])
    firsts = np.cumsum([0, *orders[:-1]])

    def render(factors: np.ndarray) -> np.ndarray:
        shown = np.take_along_axis(factors[:, :-1] + firsts, layouts[factors[:, -1]], axis=1)
        return photos[shown].swapaxes(1, 2).reshape(len(factors), SIDE, SIDE * len(orders), 3)

    return render
