"""What step 1 hands to step 2: numbers for the F training frames, on which the actions act simply."""

from dataclasses import dataclass

import numpy as np

from symfactor.algebra.decomposition import Partition
from symfactor.algebra.lie_blocks import Block
from symfactor.networks.codec import Codec
from symfactor.problem.backbones import Backbone


@dataclass(frozen=True, eq=False)
class View:
    """The `features` (F, k) of what the actions control, and the `encoder` that takes an observation to them.

    The encoder is a `network` behind a fixed front, or else it is linear.
    """

    encoder: Codec
    features: np.ndarray
    network: Codec | None = None


@dataclass(frozen=True, eq=False)
class States:
    """Each frame's state (F,), which the actions permute.

    Attributes:
        noisy: whether frames of one state differ by more than rounding.
        is_clear: whether any state lies well apart from all others, so that a clash is no frame put with the wrong one.
        noise_spans_a_step: whether frames of one state differ as much as an action changes a frame.
        view: set if the states are those of the controlled part alone.
    """

    states: np.ndarray
    noisy: bool = False
    is_clear: bool = True
    noise_spans_a_step: bool = False
    view: View | None = None

    @property
    def is_partial(self) -> bool:
        return self.view is not None


@dataclass(frozen=True, eq=False)
class Latent:
    """Latents (F, d) on which the actions are nearly linear, and the networks that they came from.

    A partial latent holds only what the actions control.
    """

    latents: np.ndarray
    backbone: Backbone
    is_partial: bool = False


@dataclass(frozen=True, eq=False)
class MaskedLatent:
    """A latent whose blocks and matrices were trained with it. Actions are positions; one in no part is the identity.

    Attributes:
        codec: observations in the user's units to the latent and back.
        matrices: (m, d, d), with the masks rounded.
        parts, dims: each subgroup's actions, and its latent dimensions.
        distances, entangled: d_G (m, m) and A-VAE's matrices (m, d₁, d₁); None where the groups were given.
    """

    codec: Codec
    matrices: np.ndarray
    parts: Partition
    dims: list[list[int]]
    distances: np.ndarray | None = None
    entangled: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Flows:
    """Blocks that continuous actions move, and for how many `steps` networks should be trained for them.

    With 0 steps, linear maps do.
    """

    blocks: list[Block]
    steps: int


@dataclass(frozen=True, eq=False)
class Pieces:
    """The D columns of an observation as S sites with a few values each. A value of a site is one of A marks.

    Attributes:
        owners: (D,) each column's site, or -1.
        looks: (K, D) every site at each of its values.
        sizes: (S,) how many values each site has.
        values: (·, S) in a spread of the frames.
        moves: (m, A) the mark that each action makes of each.
        open: the actions whose moves are guesses.
        is_drawn: whether the look of every mark is known.
    """

    owners: np.ndarray
    looks: np.ndarray
    sizes: np.ndarray
    values: np.ndarray
    moves: np.ndarray
    open: list[int]
    is_drawn: bool


Embedding = States | Latent | MaskedLatent | Flows | Pieces
