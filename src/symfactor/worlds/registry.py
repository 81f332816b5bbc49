"""The built-in worlds by name. Listing them builds nothing."""

import os
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from symfactor.errors import InputError
from symfactor.worlds.base import World, WorldOptions

_ALIASES = {"FLC": "flatland-cyclic", "FLP": "flatland-permutation", "arm": "arm-stand-in"}
_COIL = "COIL-100"


@dataclass(frozen=True)
class Entry:
    """`builder` is "module:function" within this package; the function takes `WorldOptions` and gives a `World`."""

    name: str
    builder: str
    group: str
    summary: str
    needs: str = ""

    @property
    def names(self) -> list[str]:
        return [self.name, *self.aliases]

    @property
    def aliases(self) -> list[str]:
        return [alias for alias, name in _ALIASES.items() if name == self.name]


WORLDS = [
    Entry("flatland-cyclic", "flatland:flatland_cyclic", "C5 × C5 × C3", "a disc that moves and changes colour"),
    Entry("flatland-permutation", "flatland:permuted", "C5 × C5 × S3", "the disc's channels are permuted"),
    Entry("flatland-backgrounds", "flatland:on_backgrounds", "C5 × C5 × C3", "the disc on three fixed backgrounds"),
    Entry("coil2", "coil:coil", "C7 × C5 × C2", "two photographed objects that turn and swap", _COIL),
    Entry("coil3", "coil:coil", "C5 × C5 × C3 × S3", "three objects that turn and change places", _COIL),
    Entry("coil-irregular-a", "coil:irregular", "C7 × C5 × C3 × C2", "one-way shifts and a no-op", _COIL),
    Entry("coil-irregular-b", "coil:irregular", "C7 × C3 × C5 × C2", "other shifts and a no-op", _COIL),
    Entry("coil-irregular-c", "coil:irregular", "C7 × C5 × C3 × C3 × C4", "four objects", _COIL),
    Entry("3dshapes", "shapes:shapes", "C5 × C5 × C5 × C4 × C2 × C7", "a slice of 3DShapes", "3dshapes.h5"),
    Entry("shapes-stand-in", "shapes:stand_in", "C5 × C5 × C5 × C4 × C2 × C7", "a rendered stand-in for 3DShapes"),
    Entry("s3-swaps", "synthetic:named", "S3 × C5", "three items in a row, by two adjacent swaps"),
    Entry("s4-swaps", "synthetic:named", "S4 × C3", "four items in a row, by three adjacent swaps"),
    Entry("s4-positions", "synthetic:named", "S4 × C5", "one item on four positions"),
    Entry("s8-positions", "synthetic:named", "S8 × C3", "one item on eight positions"),
    Entry("a4-cycles", "synthetic:named", "A4 × C5", "four items in a row, by 3-cycles"),
    Entry("dihedral", "synthetic:named", "D5 × C4", "a pentagon that turns and flips"),
    Entry("quaternion", "synthetic:named", "Q8 × C3", "multiplication by i and j"),
    Entry("c72-shifts", "synthetic:named", "C72 × C3", "a dial moved by +1 and +10"),
    Entry("one-way", "synthetic:named", "C7 × C4", "dials with no inverse action"),
    Entry("two-labels", "synthetic:named", "C5 × C4", "one action under two labels"),
    Entry("torus-2x3", "synthetic:named", "C2 × C3 × C5", "a 2×3 torus beside a dial"),
    Entry("six-cycle", "synthetic:named", "C6 × C5", "the same group as that torus, by ±1"),
    Entry("random", "synthetic:random", "by the seed", "two to four small groups, random generators"),
    Entry("maze-and-dial", "random_mazes:named", "Z × Z × C5", "an 11×11 maze beside a dial"),
    Entry("maze-large", "random_mazes:named", "Z × Z", "a 100×100 maze, in a million rows"),
    Entry("king-torus", "random_mazes:named", "C30", "king moves on a 6×5 torus"),
    Entry("king-room", "random_mazes:named", "ZxZ", "king moves among walls"),
    Entry("hexagon-walker", "random_mazes:named", "ZxZ:C6", "an agent with six headings, among walls"),
    Entry("random-exceptions", "random_mazes:with_exceptions", "by the seed", "walls, jumps, slips and other actions"),
    Entry("random-pillars", "random_mazes:with_pillars", "two dials", "a torus with pillars, thin walls or holes"),
    Entry("random-coupled", "random_mazes:with_coupled_actions", "by the seed", "king moves, controls or a heading"),
    Entry("random-structureless", "random_mazes:without_structure", "none", "random graphs and shuffled logs"),
    Entry("dials-and-battery", "distractors:dials", "C5 × C4 × C3", "dials beside a battery's column and a clock's"),
    Entry("dials-and-clock", "distractors:dials", "C5 × C4 × C3", "a clock's hand, mixed into every column"),
    Entry("dials-and-drift", "distractors:dials", "C5 × C4 × C3", "four random walks, through a nonlinear sensor"),
    Entry("dials-and-drain", "distractors:dials", "none", "a battery that one dial drains faster: no distractor"),
    Entry("flatland-light", "distractors:pictures", "C5 × C5 × C3", "the disc under drifting light"),
    Entry("flatland-photo", "distractors:pictures", "C5 × C5 × C3", "the disc on a photograph that pans"),
    Entry("flatland-shaky", "distractors:pictures", "C5 × C5 × C3", "new light and a jitter in every frame"),
    Entry("flatland-clutter", "distractors:pictures", "C5 × C5 × C3", "a small ring among blots, on new photographs"),
    Entry("coil-shaky", "distractors:pictures", "C7 × C5 × C2", "coil2 with new light and a jitter", _COIL),
    Entry("coil-and-stranger", "distractors:pictures", "C7 × C5 × C2", "a third object turns by itself", _COIL),
    Entry("six-dials", "large:six_dials", "C8 × C9 × … × C13", "1,235,520 states, sampled"),
    Entry("switches", "large:switches", "C2 × … × C2", "64 switches, sampled"),
    Entry("switches-sensor", "large:sensed_switches", "C2 × … × C2", "the same through a nonlinear sensor"),
    Entry("s5-dial", "large:s5_dial", "S5 × C7", "all 119 permutations of five items, sampled"),
    Entry("coil-large", "large:coil_large", "C12 × C12 × C12 × S3", "noisy and sampled", _COIL),
    Entry("cube-2x2", "puzzles:cube", "3,674,160 elements", "a 2×2 cube's stickers, under R, U and F"),
    Entry("cube-3x3", "puzzles:cube", "4.3e19 elements", "a Rubik's cube's stickers, under quarter turns"),
    Entry("cube-2x2-pictures", "puzzles:cube", "3,674,160 elements", "noisy pictures of the unfolded 2×2"),
    Entry("cube-3x3-pictures", "puzzles:cube", "4.3e19 elements", "noisy pictures of the unfolded 3×3"),
    Entry("cube-two-faces", "puzzles:cube", "73,483,200 elements", "the 3×3 under R and U alone"),
    Entry("cube-half-turns", "puzzles:cube", "663,552 elements", "the 3×3 under half turns"),
    Entry("cube-and-dial", "puzzles:cube_and_dial", "3,674,160 elements × C5", "the 2×2 beside a dial"),
    Entry("lights-out", "puzzles:lights_out", "C2^23", "Lights Out on a 5×5 board"),
    Entry("tokens", "puzzles:tokens", "S12", "twelve tokens in a row, by adjacent swaps"),
    Entry("arm-stand-in", "continuous:arm", "SO(2) × SO(2)", "a rendered two-joint arm, a stand-in for MPI3D"),
    Entry("arm-stand-in-noisy", "continuous:arm", "SO(2) × SO(2)", "the arm, with 0.1 rad of action noise"),
    Entry("coil-turntables", "continuous:coil_turntables", "SO(2) × SO(2)", "two objects, 72 views", _COIL),
    Entry("coil-turntables-noisy", "continuous:coil_turntables", "SO(2) × SO(2)", "with action noise", _COIL),
    Entry("mpi3d", "continuous:mpi3d", "SO(2) × SO(2)", "a slice of MPI3D, its axes wrapped round", "MPI3D .npz"),
    Entry("mpi3d-noisy", "continuous:mpi3d", "SO(2) × SO(2)", "with action noise", "MPI3D .npz"),
    Entry("body-and-dial", "continuous:named", "SO(3) × SO(2)", "a rigid body beside a dial"),
    Entry("slider-and-dials", "continuous:named", "R × SO(2) × SO(2)", "a slider beside two dials"),
    Entry("rover-and-dial", "continuous:named", "SE(2) × SO(2)", "a pose in the plane beside a dial"),
    Entry("stops-and-dial", "continuous:named", "R × R × SO(2)", "a slider and a hinge with end stops, a dial"),
    Entry("unicycle", "continuous:named", "SE(2)", "a robot driven by distance and turn"),
    Entry("differential-drive", "continuous:named", "SE(2)", "a robot driven by its two wheels"),
    Entry("mixed-dials", "continuous:mixed", "SO(2) × SO(2) × SO(2)", "each column turns all three dials"),
    Entry("mixed-joints", "continuous:mixed", "SO(2) × SO(2) × R", "each column moves two dials and a slider"),
]


def find(name: str) -> Entry | None:
    """The entry for a name or an alias, in any letter case."""
    wanted = name.strip().casefold().replace("_", "-")
    return next((entry for entry in WORLDS if wanted in map(str.casefold, entry.names)), None)


def entry_for(name: str) -> Entry:
    if (entry := find(name)) is None:
        raise InputError(f"There is no world {name!r}. The worlds are {', '.join(entry.name for entry in WORLDS)}.")
    return entry


def is_world(name: str) -> bool:
    """Whether `make` knows the name."""
    return find(name) is not None


def make(
    name: str,
    coil_dir: str | os.PathLike[str] | None = None,
    *,
    data_file: str | os.PathLike[str] | None = None,
    seed: int = 0,
    count: int | None = None,
) -> World:
    """Build a world by its name or the paper's.

    `coil_dir` and `data_file` say where the pictures of a world that needs some are. `seed` and `count`, the number
    of transitions, matter to the worlds that sample theirs.
    """
    entry = entry_for(name)
    if seed < 0 or (count is not None and count < 1):
        raise InputError("A world's seed must be 0 or more, and its number of transitions 1 or more.")
    folder, file = (Path(path) if path else None for path in (coil_dir, data_file))
    options = WorldOptions(folder, file, seed, count, entry.name)
    return resolve_name(f"{__package__}.{entry.builder}")(options)
