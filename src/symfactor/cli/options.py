"""The options that several commands share. Choices are enums, as Typer reads `Literal` only from 0.19 on."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

CoilDir = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of the COIL-100 photographs.")]
DataFile = Annotated[Path | None, typer.Option(metavar="FILE", help="The file of a world that needs one.")]


class Recipe(StrEnum):
    fast = "fast"
    paper = "paper"


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"
