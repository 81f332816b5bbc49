"""Trains one baseline in a process of its own, so that the `speed` suite can time it as it times `symfactor fit`."""

import json
import sys
from pathlib import Path

import numpy as np

from symfactor.data.read import read
from symfactor.methods import Told, fit_method


def main(log: Path, request: Path) -> None:
    """`request` is a JSON file of the arguments of `fit_method`."""
    arguments = json.loads(request.read_bytes())
    told = arguments.pop("told")
    if told["representation"] is not None:
        told["representation"] = np.array(told["representation"])
    fit_method(data=read(log), told=Told(**told), **arguments)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
