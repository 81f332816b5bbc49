"""Text tables, as programs and spreadsheets save them."""

import re
import tempfile
from array import array
from collections import Counter
from fnmatch import fnmatchcase
from itertools import chain, islice
from pathlib import Path
from typing import IO

import charset_normalizer
import duckdb
import numpy as np

from symfactor.data import limits
from symfactor.data.formats import cells
from symfactor.data.formats.columns import ACTION_COLUMN, TableLayout
from symfactor.data.formats.table import as_text, connection, literal
from symfactor.data.names import Roles, plain_name
from symfactor.data.options import ReadOptions
from symfactor.errors import InputError

SEPARATORS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NO_NAME = re.compile(r'[ "]*([-+.,\d][-+.,\deE]*)?[ "\n]*')
HEADER_LINES = 100
MAX_LINE_BYTES = 2**22
# DuckDB lets an unclosed quote run to the end of the file, so a last row of our own shows that it got there.
_LAST_ROW = "end of the table"


def open_csv(path: Path, options: ReadOptions) -> TableLayout:
    limits.check_bytes("The table", path.stat().st_size, limits.MAX_TEXT_BYTES, "Save it as Parquet, .npz or HDF5.")
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be a point or a comma, not {options.decimal!r}.")
    notes: list[str] = []
    with tempfile.TemporaryDirectory() as folder, connection("Check its quotes and separators.") as database:
        body = Path(folder, "body.csv")
        try:
            with (
                _open_text(path, options.encoding, notes) as source,
                body.open("w", encoding="utf-8", newline="") as target,
            ):
                separator, width, lines = _copy_table(source, target, options)
        except (UnicodeError, LookupError) as error:
            raise InputError(f"Its text cannot be decoded ({error}). Save it as UTF-8, or give --encoding.") from error
        rows = _load(database, body, separator, width, lines)

        def place(row: int) -> str:
            # A line break inside quotes makes rows and lines part ways.
            return f"line {lines[row + 1]}" if rows == len(lines) - 1 else f"row {row + 1} below the header"

        columns = _typed_columns(database, options, place)
    return TableLayout(path, columns, place, options, notes)


def _open_text(path: Path, encoding: str | None, notes: list[str]) -> IO[str]:
    if encoding is None:
        matches = charset_normalizer.from_path(path, cp_isolation=ENCODINGS, threshold=10)
        encoding = min((match.encoding for match in matches), key=ENCODINGS.index, default="utf_8")
        if encoding == "cp1252":
            notes.append("The file is not UTF-8, and was read as Windows-1252. If labels look wrong, give --encoding.")
    return path.open(encoding=encoding)


def _copy_table(source: IO[str], target: IO[str], options: ReadOptions) -> tuple[str, int, array]:
    """Copy the header and the rows below it, but no empty ones. Gives the separator, width and line numbers."""
    stripped = (line.lstrip("\ufeff") for line in source)
    filled = ((n, line) for n, line in enumerate(stripped, start=1) if line.strip(f'{SEPARATORS} "\n\x1a'))
    top = list(islice(filled, HEADER_LINES))
    if not top:
        raise InputError("There are no transitions: the table is empty.")
    start, separator = _header([line for _, line in top], options)
    width = top[start][1].count(separator) + 1
    limits.check_array_count(width)
    numbers = array("q")
    for number, line in chain(top[start:], filled):
        if not line.startswith("```"):
            numbers.append(number)
            target.write(line.rstrip(f"{separator} \n") + "\n")
    target.write(f"{_LAST_ROW}\n")
    if len(numbers) * width * 8 > limits.MAX_LOADED_BYTES:
        raise InputError(f"The table has {len(numbers):,} rows of {width:,} cells, which is past the limit. Use HDF5.")
    return separator, width, numbers


def _header(lines: list[str], options: ReadOptions) -> tuple[int, str]:
    """The line and the separator that give the most column names, with that of the actions among them."""
    chosen = options.actions or options.factors or ()
    patterns = [plain_name(name) for name in (chosen.split(",") if isinstance(chosen, str) else chosen)]
    separators = {"tab": "\t", "\\t": "\t"}.get(options.separator or "", options.separator) or SEPARATORS
    if options.separator and len(separators) != 1:
        raise InputError(f"--separator must be one character, or the word tab, not {options.separator!r}.")

    def score(choice: tuple[int, str]) -> tuple[bool, int]:
        parts = lines[choice[0]][:MAX_LINE_BYTES].split(choice[1], limits.MAX_ARRAYS)
        names = [plain_name(part.strip(' "\n')) for part in parts if not _NO_NAME.fullmatch(part)]
        known = any(ACTION_COLUMN.fullmatch(name) or any(fnmatchcase(name, p) for p in patterns) for name in names)
        return known and len(names) > 1, len(names)

    return max(((number, separator) for number in range(len(lines)) for separator in separators), key=score)


def _load(database: duckdb.DuckDBPyConnection, body: Path, separator: str, width: int, lines: array) -> int:
    """Fill the table `cells` with text, and give the number of its rows below the header."""
    columns = {f"c{number}": "VARCHAR" for number in range(width)}
    dialect: dict = {"sep": separator, "quotechar": '"', "escapechar": '"', "header": False, "null_padding": True}
    try:
        table = database.read_csv(
            literal(body), columns=columns, auto_detect=False, parallel=False, max_line_size=MAX_LINE_BYTES, **dialect
        )
        table.create("cells")
    except duckdb.InvalidInputException as error:
        if not (found := re.search(r"Line: (\d+)", str(error))):
            raise
        line = lines[min(int(found[1]), len(lines)) - 1]
        if "Expected Number of Columns" in str(error):
            cure = f"Quote the cells that hold {separator!r}, such as numbers with a decimal comma."
            raise InputError(f"Line {line} has more cells than the header in line {lines[0]}. {cure}") from error
        raise InputError(f"Line {line} has an unclosed quote, or is longer than 4 MiB. Repair it.") from error
    rows = database.table("cells").count("*").fetchall()[0][0] - 1
    if database.execute("delete from cells where rowid = ? and c0 = ?", [rows, _LAST_ROW]).fetchall() != [(1,)]:
        raise InputError(f"Near line {lines[min(max(rows, 0), len(lines) - 1)]}, a quote is never closed. Repair it.")
    return rows - 1


def _typed_columns(
    database: duckdb.DuckDBPyConnection, options: ReadOptions, place: cells.Place
) -> dict[str, np.ndarray]:
    """Numbers where a whole column is plainly numeric, and text elsewhere."""
    header = cells.trimmed(np.array(database.table("cells").limit(1).fetchall()[0], object))
    names = {f"c{number}": name or f"Unnamed: {number}" for number, name in enumerate(header)}
    name, count = Counter(names.values()).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are named {name!r:.60}. Give each a name of its own.")
    body = database.sql("select * from cells offset 1")

    def text(keys: list[str]) -> dict[str, np.ndarray]:
        fetched = body.select(", ".join(keys)).fetchnumpy() if keys else {}
        return {names[key]: cells.trimmed(as_text(np.ma.asarray(column))) for key, column in fetched.items()}

    cast = {
        key: np.ma.filled(column, np.nan)
        for key, column in body.select("try_cast(columns(*) as double)").fetchnumpy().items()
    }
    # Labels and episode numbers keep their spelling, and all their digits.
    roles = Roles(list(names.values()), options)
    spelt = {*roles.find("actions"), *roles.find("episode")}
    as_written = [key for key, name in names.items() if name in spelt or np.isnan(cast[key]).any()]
    texts = text(as_written)
    if options.decimal == "," or any(map(cells.has_comma_numbers, texts.values())):
        texts |= text([key for key, name in names.items() if name not in texts])
    texts = cells.with_plain_numbers(texts, options.decimal, place)
    return {name: texts[name] if name in texts else cast[key] for key, name in names.items()}
