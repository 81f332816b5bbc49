"""What the suites share: their worlds, their methods, and how a job is written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from symfactor.experiments.jobs import Job
from symfactor.experiments.suite import Choices
from symfactor.recipes.paper_settings import preset
from symfactor.worlds.variants import Variant

OURS, PAPER = "ours", "paper"
_CONVOLUTIONS = {"convolutions": True, "walks": 48, "rate": 1.5e-3, "retry_scale": 0}
PAPER_RECIPES: dict[str, tuple[str, dict]] = {
    PAPER: ("paper (quick)", {}),
    "paper-conv": ("paper (quick, convolutions)", _CONVOLUTIONS),
    "paper-coil2": ("paper (published, perceptrons)", preset("coil2").model_dump() | {"convolutions": False}),
}
"""Whole fits by the paper's three steps, told nothing: each one's title, and its changes to the preset `quick`."""
WHOLE_FITS = (OURS, *PAPER_RECIPES)
"""The methods that go through `symfactor.fit` and get a verdict. Any other is a baseline."""
FLC, FLP, STAND_IN = "flatland-cyclic", "flatland-permutation", "shapes-stand-in"
PAPER_WORLDS = (FLC, FLP, "coil2", "coil3")
QUICK_WORLDS = (FLC, FLP, "coil2")
HORIZONS = (1, 10, 100, 1_000, 10_000)

WITH_ACTIONS = ("a-vae-gradient", "gma-vae", "gma-vae-unpruned", "forward-vae", "sobdrl", "lsbd-vae", "lsbd-vae-star")
IMAGES_ONLY = ("ae", "beta-vae", "factor-vae", "dip-vae-i", "dip-vae-ii")

_TASK = "symfactor.experiments.measures:run"


@dataclass(frozen=True)
class Case:
    """One way of logging a world. `scored` adds the true-factor metrics; with `groups`, a fit is told the partition."""

    name: str = "complete"
    variant: Variant = field(default_factory=Variant)
    scored: bool = False
    groups: bool = False

    def jobs(
        self, choices: Choices, worlds: Sequence[str], methods: Sequence[str], seeds: Sequence[int]
    ) -> Iterator[Job]:
        for world, seed, method in product(worlds, seeds, methods):
            settings = settings_for(choices, method) | {"scored": self.scored}
            if method in WHOLE_FITS:
                settings["groups"] = self.groups
            yield Job(_TASK, world, method, seed, self.name, self.variant, settings=settings)


def settings_for(choices: Choices, method: str = OURS) -> dict[str, object]:
    """What a job needs to train the method."""
    own = {"recipe": choices.recipe} if method == OURS else {"steps": choices.training_steps}
    return {"device": choices.device, **own}


def methods_or(choices: Choices, usual: Sequence[str]) -> Sequence[str]:
    """The chosen methods by their canonical names. An unknown one is refused before any job runs."""
    return list(dict.fromkeys(map(_canonical, choices.methods))) or usual


def limited(actions_per_state: int) -> Case:
    return Case(f"coverage {actions_per_state}", Variant(coverage=actions_per_state))


def _canonical(name: str) -> str:
    if name.casefold() in WHOLE_FITS:
        return name.casefold()
    from symfactor.methods import find_method

    find_method(name)
    return name if ":" in name else name.lower()
