"""Text tables, as programs and spreadsheets save them: with separators or as JSON, and maybe gzipped."""

import codecs
import gzip
import io
import re
import tempfile
import zlib
from array import array
from collections import Counter
from itertools import chain, islice
from pathlib import Path
from typing import IO

import charset_normalizer
import duckdb
import numpy as np

from symfactor.data import limits
from symfactor.data.containers import cells
from symfactor.data.containers.contents import Place, Table
from symfactor.data.containers.database import as_text, connection, fetched_columns, literal
from symfactor.data.containers.header import MAX_LINE_BYTES, SEPARATORS, Header, find_header, tidy
from symfactor.data.fields import spelt_out
from symfactor.data.names import Roles
from symfactor.data.notes import refusing
from symfactor.data.options import ReadOptions
from symfactor.errors import InputError

HEADER_LINES = 100
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# DuckDB lets an unclosed quote run to the end of the file, so a last row of our own shows that it got there.
_LAST_ROW = "end of the table"


def csv_table(path: Path, options: ReadOptions, preview: bool) -> Table:
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be a point or a comma, not {options.decimal!r}.")
    notes, (content, share) = list[str](), _file_bytes(path, preview)
    with tempfile.TemporaryDirectory() as folder, connection("Check its quotes and separators.") as database:
        with (
            refusing((UnicodeError, LookupError), "Its text cannot be decoded", "Save it as UTF-8 or give --encoding."),
            (body := Path(folder, "body.csv")).open("w", encoding="utf-8", newline="") as target,
        ):
            header, lines = _copy_table(_decoded(content, options.encoding, notes), target, options, notes)
        rows = _load(database, body, header, lines)

        def place(row: int) -> str:
            # A line break inside quotes makes rows and lines part ways.
            return f"line {lines[row + 1]}" if rows == len(lines) - 1 else f"row {row + 1} below the header"

        return Table(_typed_columns(database, options, place), None, share, notes, place)


def json_table(path: Path, options: ReadOptions, preview: bool) -> Table:
    """An object a line, or one list of objects."""
    content, share = _file_bytes(path, preview and ".json" not in path.suffixes[-2:])
    cure = "Write one JSON object a line, in UTF-8."
    with tempfile.TemporaryDirectory() as folder, connection(cure) as database:
        (copy := Path(folder, "table.json")).write_bytes(content.removeprefix(codecs.BOM_UTF8))
        settings = {"sample_size": -1, "map_inference_threshold": -1, "field_appearance_threshold": 0.0}
        table = database.read_json(literal(copy), records="true", **settings)  # type: ignore[arg-type]
        columns = fetched_columns(table).items()
    return Table({name: cells.trimmed(own) if own.dtype == object else own for name, own in columns}, share=share)


def _file_bytes(path: Path, preview: bool) -> tuple[bytes, float]:
    """The content, or for a preview its first lines, and about what share of it that is."""
    size, cure = path.stat().st_size, "Save it as Parquet, .npz or HDF5."
    limits.check_bytes("The table", size, limits.MAX_TEXT_BYTES, cure)
    damaged = refusing((gzip.BadGzipFile, EOFError, zlib.error), "It is cut short, or not gzip", "Copy it again.")
    with path.open("rb") as stored, damaged:
        file = gzip.GzipFile(fileobj=stored) if path.suffix.lower() == ".gz" else stored
        content = file.read((limits.PREVIEW_BYTES if preview else limits.MAX_TEXT_BYTES) + 1)
        share = stored.tell() / size if size else 1.0
    if not preview or len(content) <= limits.PREVIEW_BYTES:
        limits.check_bytes("Unpacked, the table", len(content), limits.MAX_TEXT_BYTES, cure)
        return content, 1.0
    start = content[: limits.PREVIEW_BYTES // 2]
    end = max(start.rfind(b"\n"), start.rfind(b"\r")) + 1 or len(start)
    # In UTF-16 a line break has a second byte, and a row that ends inside quotes goes on.
    while start.count(b'"', 0, end) % 2 and (earlier := start.rfind(b"\n", 0, start.rfind(b'"', 0, end)) + 1):
        end = earlier
    return start[: end + (end % 2 and start[end : end + 1] == b"\0")], share / 2


def _decoded(content: bytes, encoding: str | None, notes: list[str]) -> IO[str]:
    if encoding is None:
        matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=10)
        encoding = min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")
        if encoding == "cp1252":
            notes.append("The file is not UTF-8, and was read as Windows-1252. If labels look wrong, give --encoding.")
    return io.TextIOWrapper(io.BytesIO(content), encoding)


def _copy_table(source: IO[str], target: IO[str], options: ReadOptions, notes: list[str]) -> tuple[Header, array]:
    """Copy the header and the rows below it, but no empty ones and no comments. Gives their line numbers too."""
    stripped = (line.lstrip("\ufeff") for line in source)
    filled = ((n, line) for n, line in enumerate(stripped, start=1) if line.strip(f'{SEPARATORS} "\n\x1a'))
    top = list(islice(filled, HEADER_LINES))
    if not top:
        raise InputError("There are no transitions: the table is empty.")
    header = find_header([line for _, line in top], options)
    limits.check_array_count(header.width)
    numbers = array("q", [top[max(0, header.first_row - 1)][0]])
    target.write(f"{header.line}\n")
    rows = [row for row in top[header.first_row :] if not header.is_remark(row[1])]
    if len(rows) > 3 and [bool(re.search(r"(?<![\w^])\d", line)) for _, line in rows[:4]] == [False, True, True, True]:
        notes.append(f"Line {rows.pop(0)[0]} holds no number, and is taken for a row of units.")
    for number, line in chain(rows, filled):
        # A program that appends to its log may write its header again.
        if not header.is_remark(line) and (row := tidy(line, header.separator)) != header.line:
            numbers.append(number)
            target.write(row + "\n")
    target.write(f"{_LAST_ROW}\n")
    limits.check_loaded("As numbers, the table", 8 * len(numbers) * header.width, "Save it as HDF5.")
    return header, numbers


def _load(database: duckdb.DuckDBPyConnection, body: Path, header: Header, lines: array) -> int:
    """Fill the table `cells` with text, and give the number of its rows below the header."""
    columns, separator = {f"c{number}": "VARCHAR" for number in range(header.width)}, header.delimiter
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


def _typed_columns(database: duckdb.DuckDBPyConnection, options: ReadOptions, place: Place) -> dict[str, np.ndarray]:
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
    # Labels, episode numbers and states that are strings of digits keep their spelling, and all their digits.
    roles = Roles(list(names.values()), options)
    spelt = {*roles.find("actions"), *roles.find("episode")}
    digits = body.limit(HEADER_LINES).aggregate("bool_and(regexp_full_match(trim(columns(*)), '[0-9]{3,}'))")
    long = text([key for key, is_long in zip(names, digits.fetchall()[0], strict=True) if is_long])
    spelt |= {name for name, column in long.items() if spelt_out(name, set(column) - {None})}
    as_written = [key for key, name in names.items() if name in spelt or np.isnan(cast[key]).any()]
    texts = text(as_written)
    if options.decimal == "," or any(map(cells.has_comma_numbers, texts.values())):
        texts |= text([key for key, name in names.items() if name not in texts])
    texts = cells.with_plain_numbers(texts, options.decimal, place)
    return {name: texts[name] if name in texts else cast[key] for key, name in names.items()}
