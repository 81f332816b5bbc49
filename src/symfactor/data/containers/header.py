"""Where a text table's header stands, what it names, and what separates the cells."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from symfactor.data import limits
from symfactor.data.conventions import ACTION_COLUMN
from symfactor.data.names import plain_name
from symfactor.data.options import ReadOptions, as_list
from symfactor.errors import InputError

SEPARATORS = ",;\t|"
SPACE = " "
MAX_LINE_BYTES = 2**22
_NO_NAME = re.compile(r'[ "]*([-+.,\d][-+.,\deE]*)?[ "\n]*')
_COMMENT = re.compile(r"\s*(#+|%+|//+)\s*")
_BRACKETS = re.compile(r"(?:array)?[(\[](?:[^()\[\]]|[(\[][^()\[\]]*[)\]])*[)\]]")
_SPACED_CELL = re.compile(r'"(?:[^"]|"")*"|\S+')
_WORDS = {"tab": "\t", "\\t": "\t", "space": SPACE, "spaces": SPACE, "whitespace": SPACE, "\\s+": SPACE}


@dataclass(frozen=True)
class Header:
    """The `line` of the column names, as `tidy` gives it, and the place of the first row among the top lines."""

    line: str
    separator: str
    first_row: int

    @property
    def delimiter(self) -> str:
        """What separates the cells of a tidy line."""
        return "\t" if self.separator == SPACE else self.separator

    @property
    def width(self) -> int:
        return self.line.count(self.delimiter) + 1

    def is_remark(self, line: str) -> bool:
        """Whether a line below the header is a comment. A first cell such as `#1` is none."""
        if line[0] not in "#%/`":
            return False
        mark = _COMMENT.match(line)
        return line.startswith("```") or bool(mark and (mark[0] != mark[1] or len(_cells(line, self.separator)) < 2))


def tidy(line: str, separator: str) -> str:
    """A line with quotes around cells such as (1, 2), and with single tabs for separating spaces."""
    if ("(" in line or "[" in line) and '"' not in line:
        edge = re.escape(separator)
        line = re.sub(rf"(?:^|(?<={edge})) *({_BRACKETS.pattern})(?= *(?:{edge}|$))", r'"\1"', line)
    if separator == SPACE:
        return "\t".join(_SPACED_CELL.findall(line) if '"' in line else line.split())
    return line.rstrip(f"{separator} \n")


def find_header(lines: list[str], options: ReadOptions) -> Header:
    """The line and the separator that give the most column names, with that of the actions among them."""
    separators = _WORDS.get((options.separator or "").lower(), options.separator) or SEPARATORS + SPACE
    if options.separator and len(separators) != 1:
        raise InputError(f"--separator must be one character, or the word tab or space, not {options.separator!r}.")
    if options.columns:
        return _given(lines, as_list(options.columns), separators)
    patterns = [plain_name(name) for name in as_list(options.actions or options.factors)]

    def score(choice: tuple[int, str]) -> tuple[bool, bool, bool, int]:
        number, separator = choice
        names = [plain_name(cell) for cell in _cells(_uncommented(lines[number], separator), separator)]
        names = [name for name in names if not _NO_NAME.fullmatch(name)]
        known = any(ACTION_COLUMN.fullmatch(name) or any(fnmatchcase(name, p) for p in patterns) for name in names)
        # A title is words between spaces too, but has no rows of that width below it.
        is_remark = _COMMENT.match(lines[number]) is not None
        fits = _row_separator(lines, number, len(names), separators if is_remark else separator) is not None
        counts = len(names) > 1 and (fits or separator != SPACE)
        return known and counts, counts and separator != SPACE, fits and counts, len(names) * counts

    number, separator = max(((line, separator) for line in range(len(lines)) for separator in separators), key=score)
    is_known, *_, count = score((number, separator))
    names = _cells(_uncommented(lines[number], separator), separator)
    is_data = not is_known and (not count or any(_NO_NAME.fullmatch(name) and name.strip() for name in names))
    if is_data and any(len(_cells(lines[-1], mark)) > 1 for mark in separators):
        raise InputError(
            "The table has no header that names its columns. Name them in order with --columns, such as "
            "--columns episode,x,y,action; or, if it has one, name its --actions."
        )
    if _COMMENT.match(lines[number]) and (below := _row_separator(lines, number, len(names), separator + separators)):
        # np.savetxt takes a header as it is typed, whatever separates the rows.
        return Header(("\t" if below == SPACE else below).join(names), below, number + 1)
    line = tidy(_uncommented(lines[number], separator), separator)
    rows = [row for row in lines[number + 1 :] if not _COMMENT.match(row)]
    if separator == SPACE and rows and all(len(_cells(row, SPACE)) == len(names) + 1 for row in rows):
        line = f"index\t{line}"  # R and pandas print a row's number under no name
    return Header(line, separator, number + 1)


def _given(lines: list[str], names: list[str], separators: str) -> Header:
    for number, line in enumerate(lines):
        separator = next((mark for mark in separators if len(_cells(line, mark)) == len(names)), None)
        if separator and not _COMMENT.match(line) and re.search(r"(?<![\w.])\d", line):
            quoted = ['"' + name.strip().replace('"', '""') + '"' for name in names]
            return Header(("\t" if separator == SPACE else separator).join(quoted), separator, number)
    raise InputError(f"--columns names {len(names):,} columns, but no row near the top has that many cells.")


def _row_separator(lines: list[str], header: int, width: int, separators: str) -> str | None:
    """The separator with which the first rows below a line have about this many cells, and a number among them."""
    rows = [line for line in lines[header + 1 : header + 12] if not _COMMENT.match(line)][:3]
    for separator in separators:
        counts = [len(_cells(row, separator)) for row in rows]
        if counts and max(counts) in (width, width + 1) and min(counts) > 1 and re.search(r"\d", rows[0]):
            return separator
    return None


def _uncommented(line: str, separator: str) -> str:
    """A `#` that stands alone in its cell names the column of row numbers."""
    mark = _COMMENT.match(line)
    is_name = mark and separator != SPACE and line[mark.end(1) :].lstrip(" ").startswith(separator)
    return line[mark.end() :] if mark and not is_name else line


def _cells(line: str, separator: str) -> list[str]:
    plain = re.sub(r'"[^"]*"', lambda cell: cell[0].replace(separator, "_"), tidy(line[:MAX_LINE_BYTES], separator))
    return [cell.strip(' "\n') for cell in plain.split("\t" if separator == SPACE else separator, limits.MAX_ARRAYS)]
