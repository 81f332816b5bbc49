"""The text in a table's cells as numbers, vectors or labels. A column of text holds str, and None where empty."""

import math
import re
import unicodedata
from collections.abc import Mapping

import numpy as np

from symfactor.data import limits
from symfactor.data.actions import FEW_LABELS
from symfactor.data.containers.contents import MISSING, Place
from symfactor.data.fields import Field
from symfactor.errors import InputError

_GROUPING = {".": ", '’\u00a0\u202f", ",": ". '’\u00a0\u202f"}
_NUMBER = {
    mark: re.compile(rf"[-+−]?(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+|(?=.\d))([{mark}]\d*)?([eE][-+−]?\d+)?")
    for mark, grouping in _GROUPING.items()
}
_PLAIN = {mark: str.maketrans(f"{mark}−", ".-", grouping) for mark, grouping in _GROUPING.items()}
_WORDS = {"true": 1.0, "false": 0.0}
# How Python, NumPy, torch and PostgreSQL print a row of numbers; or numbers with only spaces or commas between them.
_LIST = re.compile(r"[\[({]|(np\.|numpy\.)?(array|tensor|u?int\d+|float\d+)\(|[-+.\d][-+.\deE]*(,\s|[\s;])\s*[-+.\d]")
_WRAPPING = re.compile(r"(dtype|device)=[^,)]*|(np\.|numpy\.)?(array|tensor|u?int\d+|float\d+)\(|[\[\](){},;]")


def trimmed(cells: np.ndarray) -> np.ndarray:
    """The cells without the spaces around them, and with accents in one spelling."""
    clean = {cell: unicodedata.normalize("NFC", cell).strip(" \t\0\u00a0") or None for cell in set(cells) if cell}
    return np.array([clean.get(cell) for cell in cells], object)


def has_comma_numbers(cells: np.ndarray) -> bool:
    return any("," in cell and _marks(cell) for cell in set(cells) if cell)


def with_plain_numbers(columns: Mapping[str, np.ndarray], decimal: str | None, place: Place) -> dict[str, np.ndarray]:
    """The columns with `1.234,5` and `1,234.5` spelt `1234.5`. Other columns settle one that fits both marks."""
    fits = {
        name: {cell: marks for cell in set(cells) if cell and (marks := _marks(cell))}
        for name, cells in columns.items()
    }
    possible = {name: set(".,").intersection(*marks.values()) for name, marks in fits.items()}
    settled = set().union(*(marks for marks in possible.values() if len(marks) == 1))
    if not any("," in cell for marks in fits.values() for cell in marks):
        settled = {"."}
    plain = {}
    for name, cells in columns.items():
        marks = {decimal} if decimal else possible[name] if len(possible[name]) == 1 else settled
        if len(marks) != 1 and (doubtful := {cell for cell in fits[name] if "," in cell or "." in cell}):
            row = next(row for row, cell in enumerate(cells) if cell in doubtful)
            raise InputError(
                f"{name} has {cells[row]!r} in {place(row)}, and the file leaves open whether the point or the comma "
                "is its decimal mark. Give --decimal . or --decimal ,"
            )
        mark = min(marks, default=".")
        spelt = {cell: cell.translate(_PLAIN[mark]) for cell, fit in fits[name].items() if mark in fit}
        plain[name] = np.array([spelt.get(cell, cell) for cell in cells], object)
    return plain


def holds_numbers(column: np.ndarray) -> bool:
    """Whether any cell is a number. One is enough, so that a damaged column is refused and not left out."""
    if column.dtype != object:
        return column.dtype.kind != "f" or not np.isnan(column).all()
    return any(math.isfinite(value) for cell in set(column) if cell for value in _values(cell))


def numbers(name: str, column: np.ndarray, place: Place, *, blanks: bool = False) -> np.ndarray:
    """Finite numbers (N,), or (N, n) for cells such as `[0.5, 1]`; with `blanks`, an empty cell is NaN."""
    values = column
    if column.dtype == object:
        parsed = {cell: _values(cell) for cell in set(column) if cell}
        width = next((len(found) for cell in column if (found := parsed.get(cell))), 1)
        usable = {cell: found for cell, found in parsed.items() if len(found) == width}
        limits.check_loaded(name, 8 * width * len(column), "Save it as HDF5 or .npz.")
        values = np.array([usable.get(cell, [np.nan] * width) for cell in column]).reshape(len(column), width)
        values = values[:, 0] if width == 1 else values
    bad = ~np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
    for row in np.flatnonzero(bad):
        cell = column[row]
        is_text = isinstance(cell, str)
        if not blanks or (is_text and cell.lower() not in MISSING):
            what = "is empty" if cell is None else f"has {repr(cell) if is_text else str(cell):.60}"
            raise InputError(
                f"{name} {what} in {place(int(row))}, where a finite number belongs. "
                "Repair or remove that row, or leave the column out with --ignore."
            )
    return values


def encoded(field: Field, column: np.ndarray, place: Place) -> np.ndarray:
    """Text as the field's columns (N, width)."""
    limits.check_loaded(field.name, field.width * len(column), "Give its values as numbers.")
    if len(empty := np.flatnonzero(np.equal(column, np.array(None)))):
        raise InputError(f"{field.name} is empty in {place(int(empty[0]))}. Fill it in, or leave it out with --ignore.")
    return field.encoded(column)


def labels_or_numbers(name: str, column: np.ndarray, place: Place) -> np.ndarray:
    """Actions: numbers where the cells are numbers, but text such as `+1` or `007` stays as it was written."""
    if column.dtype != object:
        return column
    cells = [cell for cell in set(column) if cell and cell.lower() != "nan"]
    # Among numbers, a word such as NA is no label.
    if (present := [cell for cell in cells if cell.lower() not in MISSING]) and all(map(_values, present)):
        cells = present
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", cell) for cell in cells):
        whole = {cell: int(cell) for cell in cells}
        return np.array([whole.get(cell) for cell in column], object)
    if len(cells) <= min(FEW_LABELS, len(column) / 2) and all(_LIST.match(cell) and cell[0] != "[" for cell in cells):
        return column
    found = [values for cell in cells if cell.lower() not in _WORDS and (values := _values(cell))]
    fractions = sum(value % 1 != 0 for values in found for value in values)
    all_plain = len(found) == len(cells) and not any(re.match(r"\+|-?0\d", cell) for cell in cells)
    return numbers(name, column, place, blanks=True) if all_plain or 2 * fractions > len(cells) else column


def _marks(cell: str) -> set[str]:
    """The decimal marks with which the cell is a number."""
    return {mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)}


def _values(cell: str) -> list[float]:
    """The number in a cell, or those of a list; none for other text."""
    if cell.lower() in _WORDS:
        return [_WORDS[cell.lower()]]
    parts = _WRAPPING.sub(" ", cell).split() if _LIST.match(cell) else [cell]
    try:
        return [] if any("_" in part for part in parts) else [float(_WORDS.get(part.lower(), part)) for part in parts]
    except ValueError:
        return []
