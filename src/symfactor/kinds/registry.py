"""The kinds of world, in the order in which their learners are tried: the cheapest first."""

from collections.abc import Callable, Iterable

from symfactor.core.candidate import Learner
from symfactor.core.judge.verdict import History
from symfactor.core.training_data import TrainingData
from symfactor.kinds.continuous import choice as continuous
from symfactor.kinds.controlled import choice as controlled
from symfactor.kinds.finite import choice as finite
from symfactor.kinds.hidden import learner as hidden
from symfactor.kinds.lattice import learner as lattice
from symfactor.kinds.pieces import learner as pieces
from symfactor.kinds.rules import learner as rules

Chooser = Callable[[TrainingData, History], Iterable[Learner]]
"""Those of a kind's learners that are worth trying, given how the models so far did. Each is tried before the next is
asked for. Importing a chooser imports its kind's dynamics and codecs, which a saved run needs, and never torch."""

FAST: tuple[Chooser, ...] = (
    finite.tables,
    rules.for_new_layouts,
    lattice.learners,
    pieces.learners,
    rules.for_the_rest,
    hidden.learners,
    controlled.likely_learners,
    finite.latents,
    controlled.other_learners,
    continuous.learners,
)
