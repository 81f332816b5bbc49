"""Trains a baseline on a log, with a JSON file of the arguments of `fit_method`, for the `speed` suite to time."""

import json
import sys
from pathlib import Path

from symfactor.data.read import read
from symfactor.methods import Told, fit_method

if __name__ == "__main__":
    log, request = map(Path, sys.argv[1:])
    arguments = json.loads(request.read_bytes())
    fit_method(data=read(log), **arguments | {"told": Told(**arguments["told"])})
