"""A table of counting channels, from a CSV file as people and spreadsheets save it, or from columns in memory."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.documents import naming, read_bytes
from hepsearch_root.model.counting_table import CountingChannel, CountingTable

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_CHANNELS = 1_000_000
MAX_TITLE_ROWS = 100

_NUMBERS = ("n", "b", "b_error", "m", "tau", "mass", "weight")
_SPREAD = r"(sd|std|std_?dev|stdev|standard_deviation)"
_ERROR = rf"({_SPREAD}|err|error|unc|uncertainty|sigma)"
_ERROR_OF_B = re.compile(rf"b_?{_ERROR}|({_ERROR}|d|delta)_?b")
_BARE_ERROR = re.compile(rf"{_SPREAD}|\+/?_|±")
"""These name no quantity, so they are the error of b only just after b. A heading's '-' has become '_'."""
_IGNORED = re.compile(r"(?<![a-z])ignored?(?![a-z])")
_LIKE_AN_ERROR = re.compile(r"err|unc|sigma|sys|stat|^d(elta)?_?b$|^tau|^m_|^b_")
_TOTAL = re.compile(r"(grand |sub)?(total|sum)s?:?", re.IGNORECASE)
_LAYOUT = "name, n, b; or name, n, b, b_error; or name, n, m, tau"

Row = tuple[str, dict[str, Any]]
"""Where a row is, and its cells by column."""


def read_channel_table(path: PathLike) -> CountingTable:
    """Commas, semicolons, tabs or bars may separate the columns. A title, empty rows and `#` comments are skipped."""
    content, file = read_bytes(path)
    with naming(path):
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"byte {error.start} is not UTF-8 text; save the table as 'CSV UTF-8'") from error
        try:
            separator, header, rows = _split(text)
        except csv.Error as error:
            raise InputError(f"not a CSV table: {error}") from error
        warnings = _unused(header, {name for _, cells in rows for name, cell in cells.items() if _has_a_number(cell)})
        mark = _decimal_mark(rows, separator)
        for place, cells in rows:
            cells |= {key: _number(place, key, cells[key], mark) for key in _NUMBERS if key in cells}
        return CountingTable(Path(path).stem, _channels(rows), (file,), warnings)


def table_from_columns(columns: Mapping[str, Any]) -> CountingTable:
    """From a mapping of columns, such as a dict or a data frame. A number serves for a whole column; NaN is empty."""
    header = _header(map(str, columns))
    named = {name: columns[key] for name, key in zip(header, columns, strict=True)}
    given = {name: values for name, values in named.items() if name in ("name", *_NUMBERS)}
    numeric = set()
    for name in named.keys() - given.keys():
        values = named[name] if _is_column(named[name]) else [named[name]]
        if any(_has_a_number(str(cell)) for cell in values):
            numeric.add(name)
    warnings = _unused(header, numeric)
    lists = {key: list(x) for key, x in given.items() if _is_column(x)}
    if len(sizes := {len(values) for values in lists.values()}) != 1:
        raise InputError(f"the columns must be lists of one length, and have {sorted(sizes) or 'none'}")
    rows: list[Row] = []
    for i in range(sizes.pop()):
        cells = {key: lists[key][i] if key in lists else value for key, value in given.items()}
        cells = {key: x for key, x in cells.items() if not (x is None or (isinstance(x, float) and math.isnan(x)))}
        rows.append((f"row {i}", cells))
    return CountingTable("table", _channels(rows), (), warnings)


def _is_column(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _column(title: str) -> str:
    name = re.sub(r"[\s-]+", "_", title.strip().lstrip("#").strip().casefold())
    if _ERROR_OF_B.fullmatch(name):
        return "b_error"
    return "name" if name == "channel" else name


def _header(titles: Iterable[str]) -> list[str]:
    names = [_column(title) for title in titles]
    for i in range(1, len(names)):
        if names[i - 1] == "b" and _BARE_ERROR.fullmatch(names[i]):
            names[i] = "b_error"
    return names


def _split(text: str) -> tuple[str, list[str], list[Row]]:
    """The separator, the header, and the rows below it."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        titles = map(_header, islice(reader, MAX_TITLE_ROWS))
        if header := next((names for names in titles if "n" in names and {"b", "m"} & set(names)), None):
            break
    else:
        raise InputError(f"none of its first {MAX_TITLE_ROWS} rows is a header with the columns {_LAYOUT}")
    rows: list[Row] = []
    for cells in reader:
        place = f"line {reader.line_num}"
        cells = [cell.strip() for cell in cells]
        comment = bool(cells) and cells[0].startswith("#") and not any(map(_is_numeric, cells[1:]))
        if comment or not any(cells) or (_column(cells[0]) == header[0] and _header(cells) == header):
            continue
        if any(cells[len(header) :]) or any(
            cell for name, cell in zip(header[1:], cells[1:], strict=False) if not name
        ):
            hint = " If commas mark decimals, separate the columns with semicolons." if separator == "," else ""
            raise InputError(f"{place} has a cell under no heading.{hint}")
        if len(cells) < len(header) and {"name", *_NUMBERS} & set(header[len(cells) :]) and len(cells) == 1:
            raise InputError(f"{place} holds only '{cells[0][:40]}'. Remove it, or start it with # as a comment.")
        rows.append((place, {name: cell for name, cell in zip(header, cells, strict=False) if cell}))
        if len(rows) > MAX_CHANNELS:
            raise InputError(f"it has more than {MAX_CHANNELS:,} rows, which is the limit")
    return separator, header, rows


def _unused(header: Sequence[str], numeric: set[str]) -> tuple[str, ...]:
    """Warnings about the columns that are not read. One with numbers is an error, unless it is marked as ignored."""
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise InputError(f"the column '{name}' appears {count} times")
    unknown = [name for name in header if name and name not in ("name", *_NUMBERS) and not _IGNORED.search(name)]
    for name in unknown:
        if name in numeric or _LIKE_AN_ERROR.search(name):
            raise InputError(
                f"unknown column '{name}', which may hold an uncertainty. The columns are {_LAYOUT}. "
                "To leave one out, add '(ignored)' to its heading."
            )
    return tuple(f"The column '{name}' is not used." for name in unknown)


def _has_a_number(cell: str) -> bool:
    """Whether the cell is a number, perhaps dressed as an error: 4, ±4, (4), +4/-3 or 10%."""
    return _is_numeric(re.sub(r"[\s±/()%\N{MINUS SIGN}]", "", cell))


def _is_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+\d.,eE]*\d[-+\d.,eE]*", cell))


def _value(text: str, mark: str) -> float | None:
    """The number, if it is well formed with this decimal mark. The other mark or a space may group thousands."""
    grouping = "[" + ".,".replace(mark, "") + r"\s'’]"  # noqa: RUF001
    whole = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)"
    text = text.replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(rf"[-+]?({whole}(\{mark}\d*)?|\{mark}\d+)([eE][-+]?\d+)?", text):
        return None
    return float(re.sub(grouping, "", text).replace(mark, "."))


def _decimal_mark(rows: Sequence[Row], separator: str) -> str:
    """The mark that some number can only be read with. If none tells, no number may depend on it."""
    proof: dict[str, str] = {}
    doubt = None
    for place, cells in rows:
        for text in (cells[key] for key in _NUMBERS if key in cells and not cells[key].isdigit()):
            point = _value(text, ".")
            comma = _value(text, ",")
            if (point is None) != (comma is None):
                proof.setdefault("," if point is None else ".", f"{place} has '{text}'")
            elif point != comma and (separator != "," or "," in text):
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


def _check_complete(cells: Mapping[str, Any], has_errors: bool) -> None:
    """Refuse a row that lacks a number. If any row `has_errors` on b, an empty error is no zero."""
    has_sideband = "m" in cells or "tau" in cells
    needed = ["n"]
    if "b" not in cells:
        needed += ["m", "tau"] if has_sideband else ["b"]
    for key in needed:
        if key not in cells:
            raise InputError(f"{key} is missing")
    if has_errors and not has_sideband and "b_error" not in cells:
        raise InputError("b_error is missing. Write 0 if b is known exactly.")


def _channels(rows: Sequence[Row]) -> list[CountingChannel]:
    if not 0 < len(rows) <= MAX_CHANNELS:
        raise InputError(f"the table has {len(rows):,} channels; it needs from 1 to {MAX_CHANNELS:,}")
    channels = []
    places = dict[str, str]()
    has_errors = any("b_error" in cells for _, cells in rows)
    for index, (place, cells) in enumerate(rows):
        name = str(cells.get("name", f"channel_{index}"))
        with naming(f"{place}, channel '{name}'"):
            if places.setdefault(name, place) != place:
                raise InputError(f"{places[name]} has the same name")
            if _TOTAL.fullmatch(name):
                raise InputError("a total would count every event twice. Remove the row, or rename it if it is none.")
            _check_complete(cells, has_errors)
            channels.append(CountingChannel(name, **{key: cells[key] for key in _NUMBERS if key in cells}))
    for key in "weight", "mass":
        if 0 < len(lacking := [x for x in channels if getattr(x, key) is None]) < len(channels):
            raise InputError(f"{places[lacking[0].name]} has no {key}, but other rows have")
    return channels
