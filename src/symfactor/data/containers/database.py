"""What the CSV and Parquet readers share: a DuckDB connection that stays in memory and off the network."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np

from symfactor.errors import InputError

_SETTINGS: dict = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}


@contextmanager
def connection(cure: str) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with duckdb.connect(config=_SETTINGS) as database:
            database.execute("set enable_progress_bar = false")
            yield database
    except (duckdb.Error, RuntimeError, UnicodeError) as error:
        # The file that DuckDB names may be a temporary copy.
        fault = re.sub(r' in file "[^"]*"', "", str(error).splitlines()[0])
        raise InputError(f"The table cannot be read ({fault:.200}). {cure}") from error


def literal(path: Path) -> str:
    """The path, so that DuckDB reads neither a pattern nor an address into it."""
    return glob.escape(str(path.absolute()))


def as_text(column: np.ndarray) -> np.ndarray:
    """A column of strings from DuckDB, with None where it is null."""
    return np.where(np.ma.getmaskarray(column), np.array(None), np.ma.getdata(column).astype(object))
