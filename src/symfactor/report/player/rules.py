"""What assets/rules.js needs to follow a model's rules in any layout."""

from typing import Any

import numpy as np

from symfactor.algebra.lattice import keys
from symfactor.algebra.permutations import UNKNOWN
from symfactor.core.planning.graph import MOST_RISK
from symfactor.data.frames import distinct
from symfactor.kinds.rules.board import GONE, SymbolCodec
from symfactor.kinds.rules.dynamics import RuleDynamics
from symfactor.kinds.rules.rules import OFFSETS
from symfactor.kinds.rules.words import symbol_names
from symfactor.report.pictures import data_url
from symfactor.report.scene import MOST_PICTURES, Scene
from symfactor.report.symbols import tiles_of


def rules_data(scene: Scene) -> dict[str, Any]:
    dynamics, codec = scene.model.dynamics, scene.model.codec.stage(SymbolCodec)
    assert isinstance(dynamics, RuleDynamics) and codec
    rules, board, forest = dynamics.rules, dynamics.board, dynamics.rules.forest
    branches = [{int(value): int(own[value]) for value in np.flatnonzero(own != UNKNOWN)} for own in forest.children]
    nodes = zip(forest.features.tolist(), branches, forest.outcomes.tolist(), forest.doubts > MOST_RISK, strict=True)
    tables = {name: getattr(rules, name).tolist() for name in ("verbs", "directions", "moves", "trees", "blank")}
    is_placeable = (codec.headings == UNKNOWN) & (rules.classes == np.arange(len(rules.classes)))
    return tables | {
        "nodes": [[feature, children, outcome, bool(is_guess)] for feature, children, outcome, is_guess in nodes],
        "things": [np.flatnonzero(thing).tolist() for thing in dynamics.near.things],
        "offsets": OFFSETS.tolist(),
        "sides": list(board.sides),
        "wraps": list(board.wraps),
        "worn": codec.worn.tolist(),
        "placeable": np.flatnonzero(is_placeable).tolist(),
        "symbols": symbol_names(codec),
        "tiles": [data_url(tile) for tile in tiles_of(codec, scene.painter)] if board.cells > 1 else [],
        "codes": codec.codes.names,
        "actions": [scene.name(action) for action in range(len(scene.labels))],
        "layouts": new_layouts(scene, dynamics).tolist(),
    }


def new_layouts(scene: Scene, dynamics: RuleDynamics) -> np.ndarray:
    """(L, ·) logged states with different boards, each turned upside down and left to right."""
    board, sample = dynamics.board, scene.sample
    states = dynamics.states(scene.model.reader.encode(sample.frames[sample.sources[:400]]))
    states = states[states[:, 0] != GONE]
    states = states[distinct(keys(states if board.cells == 1 else states[:, board.cell_columns]))[0][:MOST_PICTURES]]
    states[:, board.cell_columns] = states[:, board.cell_columns][:, ::-1]
    states[:, :2] = np.array(board.sides) - 1 - states[:, :2]
    return states
