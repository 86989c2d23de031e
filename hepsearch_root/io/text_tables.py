"""Tables in text files as people and spreadsheets save them: finding the header, the rows and the numbers."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hepsearch_root.errors import InputError

MAX_TITLE_ROWS = 100

Row = tuple[str, dict[str, Any]]
"""Where a row is, and its cells by column."""


@dataclass(frozen=True)
class Layout:
    """What a kind of table looks like.

    `names` turns the titles of a row into names of columns, and `is_header` says whether those make a header.
    `columns` describes a header, for a message. If the table `has_names`, a row of numbers that starts with # is
    kept, since "#mu#mu" can be a name.
    """

    names: Callable[[Iterable[str]], list[str]]
    is_header: Callable[[Sequence[str]], bool]
    columns: str
    most_rows: int
    has_names: bool = False


@dataclass(frozen=True)
class TextTable:
    """The rows hold text, and lack their empty cells."""

    separator: str
    header: list[str]
    rows: list[Row]


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8 text; save the table as 'CSV UTF-8'") from error


def split_table(text: str, layout: Layout) -> TextTable:
    """Commas, semicolons, tabs or bars may separate the columns. A title, empty rows and `#` comments are skipped."""
    try:
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            candidates = map(layout.names, islice(reader, MAX_TITLE_ROWS))
            if header := next(filter(layout.is_header, candidates), None):
                return TextTable(separator, header, _rows(reader, separator, header, layout))
    except csv.Error as error:
        raise InputError(f"not a CSV table: {error}") from error
    raise InputError(f"none of its first {MAX_TITLE_ROWS} rows is a header with the columns {layout.columns}")


def _rows(reader: Any, separator: str, header: list[str], layout: Layout) -> list[Row]:
    rows: list[Row] = []
    for cells in reader:
        place = f"line {reader.line_num}"
        cells = [cell.strip() for cell in cells]
        if not any(cells):
            continue
        may_be_named = layout.has_names and any(map(is_numeric, cells[1:]))
        is_comment = cells[0].startswith("#") and not may_be_named
        if is_comment or (layout.names(cells[:1]) == header[:1] and layout.names(cells) == header):
            continue
        unnamed = [cell for name, cell in zip(header[1:], cells[1:], strict=False) if not name]
        if any(cells[len(header) :]) or any(unnamed):
            hint = " If commas mark decimals, separate the columns with semicolons." if separator == "," else ""
            raise InputError(f"{place} has a cell under no heading.{hint}")
        if len(cells) == 1:
            raise InputError(f"{place} holds only '{cells[0][:40]}'. Remove it, or start it with # as a comment.")
        rows.append((place, {name: cell for name, cell in zip(header, cells, strict=False) if cell}))
        if len(rows) > layout.most_rows:
            raise InputError(f"it has more than {layout.most_rows:,} rows, which is the limit")
    return rows


def is_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+\d.,eE]*\d[-+\d.,eE]*", cell))


def read_numbers(table: TextTable, columns: Collection[str]) -> None:
    """Turn the cells of these columns into numbers, all with one decimal mark."""
    mark = _decimal_mark(table, columns)
    for place, cells in table.rows:
        cells |= {key: _number(place, key, cells[key], mark) for key in columns if key in cells}


def _value(text: str, mark: str) -> float | None:
    """The number, if it is well formed with this decimal mark. The other mark or a space may group thousands."""
    grouping = "[" + ".,".replace(mark, "") + r"\s'’]"  # noqa: RUF001
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    text = text.replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(rf"[-+]?({whole}(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?", text):
        return None
    return float(re.sub(grouping, "", text).replace(mark, "."))


def _decimal_mark(table: TextTable, columns: Collection[str]) -> str:
    """The mark that some number can only be read with. If none tells, no number may depend on it."""
    proof: dict[str, str] = {}
    doubt = None
    for place, cells in table.rows:
        for text in (cells[key] for key in columns if key in cells and not cells[key].isdigit()):
            point = _value(text, ".")
            comma = _value(text, ",")
            if (point is None) != (comma is None):
                proof.setdefault("," if point is None else ".", f"{place} has '{text}'")
            elif point != comma and (table.separator != "," or "," in text):
                doubt = doubt or f"{place}: '{text}' could have decimals or thousands"
    if len(proof) > 1:
        raise InputError(f"it mixes decimal points and decimal commas: {' and '.join(proof.values())}")
    if doubt and not proof:
        raise InputError(f"{doubt}. Write it with no thousands separator, or with a fourth decimal.")
    return next(iter(proof), ".")


def _number(place: str, key: str, text: str, mark: str) -> float:
    if (value := _value(text, mark)) is None:
        raise InputError(f"{place}: {key} must be a number, not '{text[:40]}'")
    return value
