"""A table of counting channels, from a CSV file as people and spreadsheets save it, or from columns in memory."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.documents import naming, read_bytes
from hepsearch_root.io.text_tables import Layout, Row, TextTable, decoded, is_numeric, read_numbers, split_table
from hepsearch_root.model.counting_table import CountingChannel, CountingTable

SUFFIXES = (".csv", ".tsv", ".txt")
MAX_CHANNELS = 1_000_000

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


def read_channel_table(path: PathLike) -> CountingTable:
    """The channels in a text table, one in each row."""
    content, file = read_bytes(path)
    with naming(path):
        table = split_table(decoded(content), Layout(_header, _is_header, _LAYOUT, MAX_CHANNELS, has_names=True))
        _check_no_row_commented_out(table)
        numeric = {name for _, cells in table.rows for name, cell in cells.items() if _has_a_number(cell)}
        warnings = _unused(table.header, numeric)
        read_numbers(table, _NUMBERS)
        return CountingTable(Path(path).stem, _channels(table.rows), (file,), warnings)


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


def _check_no_row_commented_out(table: TextTable) -> None:
    """Refuse a row that starts with #, unless all do: it may be a channel such as "#mu#mu", or one to leave out."""
    first_cells = {place: cells.get(table.header[0], "") for place, cells in table.rows}
    marked = [place for place, cell in first_cells.items() if cell.startswith("#")]
    if table.header[0] not in _NUMBERS and 0 < len(marked) < len(table.rows):
        raise InputError(
            f"{marked[0]} starts with # as a comment does, but has the numbers of a channel. Remove the row, or the #."
        )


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


def _is_header(names: Sequence[str]) -> bool:
    return "n" in names and ("b" in names or "m" in names)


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
    return is_numeric(re.sub(r"[\s±/()%\N{MINUS SIGN}]", "", cell))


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
