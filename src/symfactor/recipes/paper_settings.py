"""The settings of the `paper` recipe, and the published ones for each world."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from symfactor.data.images import is_image
from symfactor.errors import InputError

Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Steps = Annotated[int, Field(ge=1, le=10**9)]
Width = Annotated[int, Field(ge=1, le=1024)]


class PaperSettings(BaseModel):
    """The defaults are for data of unknown structure. `override` changes settings, and reads numbers from text.

    Attributes:
        avae_dim, avae_action_weight, avae_steps: step 1's d, λ_act and length.
        threshold, max_power: step 2's η and M. With `threshold` None, η is derived from step 1's model.
        gma_dim, gma_action_weight, gma_steps: the same for step 3. With `gma_dim` None, d is `dims_a_group` a group.
        entropy_weight: λ_dis.
        anneal_start, anneal_end: the shares of step 3 between which the target entropy falls.
        step_scale: multiplies the length of both steps, and so of the annealing.
        retry_scale: if above 0, a model that fails the judge's checks is trained again, this many times as long.
        walks, walk_length: a batch is this many random walks of this many steps.
        convolutions: whether images go through the paper's networks, or perceptrons on their principal components.
        eased: whether training has the aids that let a short run converge: a latent of unit size, errors as shares of
            the variance, a rising λ_act, a one-cycle rate that is higher for the matrices, and masks rounded in time.
        prune: whether step 3 ends by dropping spare dimensions and making its matrices exact. The paper does not.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    avae_dim: Width = 15
    avae_action_weight: Weight = 0.1
    avae_steps: Steps = 100_000
    threshold: Positive | None = 0.1
    max_power: Annotated[int, Field(ge=1, le=100)] = 3
    gma_dim: Width | None = None
    gma_action_weight: Weight = 0.3
    gma_steps: Steps = 100_000
    entropy_weight: Weight = 1e-3
    anneal_start: Share = 0.5
    anneal_end: Share = 0.6
    step_scale: Annotated[float, Field(gt=0, le=1000)] = 1.0
    retry_scale: Annotated[float, Field(ge=0, le=1000)] = 0.0
    rate: Positive = 1e-3
    noise: Weight = 0.1
    walks: Annotated[int, Field(ge=1, le=4096)] = 16
    walk_length: Annotated[int, Field(ge=1, le=100)] = 5
    dims_a_group: Width = 3
    convolutions: bool = True
    eased: bool = False
    prune: bool = False

    @model_validator(mode="after")
    def _anneals_forwards(self) -> Self:
        if self.anneal_start >= self.anneal_end:
            raise ValueError("anneal_start must be below anneal_end")
        return self

    def override(self, /, **changes: Any) -> "PaperSettings":
        try:
            return PaperSettings(**self.model_dump() | changes)
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"] == "extra_forbidden":
                names = ", ".join(PaperSettings.model_fields)
                raise InputError(f"The paper recipe has no setting {fault['loc'][0]!r}. It has {names}.") from None
            place = f"{fault['loc'][0]}={fault['input']!r}" if fault["loc"] else "these settings"
            raise InputError(f"Cannot use {place}: {fault['msg'].removeprefix('Value error, ')}.") from None

    def stored(self) -> dict[str, Any]:
        """As JSON. A setting that the first release lacked is left out at its default, so that its runs resume."""
        optional = {"dims_a_group", "convolutions", "eased", "prune", "retry_scale"}
        return self.model_dump(mode="json", exclude=optional - set(self.model_dump(exclude_defaults=True)))

    def convolves(self, shape: Sequence[int]) -> bool:
        return self.convolutions and is_image(shape)

    def scaled(self, steps: int) -> int:
        return max(1, round(steps * self.step_scale))


_COLUMNS = (
    "avae_dim",
    "avae_action_weight",
    "avae_steps",
    "gma_dim",
    "gma_action_weight",
    "anneal_start",
    "anneal_end",
)
_PUBLISHED = {
    "flc": (13, 0.01, 100_000, 6, 0.1, 0.7, 0.8),
    "flp": (13, 0.003, 100_000, 6, 0.03, 0.7, 0.8),
    "coil2": (13, 0.1, 50_000, 5, 0.3, 0.7, 0.8),
    "coil3": (13, 0.3, 100_000, 8, 0.3, 0.5, 0.6),
    "3dshapes": (15, 0.1, 200_000, 12, 0.3, 0.5, 0.6),
}
_QUICK = PaperSettings(
    avae_dim=20,
    avae_action_weight=0.5,
    avae_steps=3000,
    threshold=None,
    gma_action_weight=1.0,
    gma_steps=3000,
    entropy_weight=1e-2,
    anneal_start=0.4,
    anneal_end=0.6,
    retry_scale=4,
    rate=8e-3,
    walks=128,
    walk_length=1,
    dims_a_group=6,
    convolutions=False,
    eased=True,
    prune=True,
)
PRESETS = (
    {"default": PaperSettings()}
    | {name: PaperSettings().override(**dict(zip(_COLUMNS, row, strict=True))) for name, row in _PUBLISHED.items()}
    | {"quick": _QUICK}
)
_LONG_NAMES = {"flatland-cyclic": "flc", "flatland-permutation": "flp"}


def preset(name: str = "default") -> PaperSettings:
    """The preset of this name, in any letter case."""
    key = _LONG_NAMES.get(name.lower(), name.lower())
    if key not in PRESETS:
        raise InputError(f"Unknown preset {name!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[key]
