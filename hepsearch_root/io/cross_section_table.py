"""A table of theory cross-sections with their errors, from a text file."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.files import PathLike
from hepsearch_root.io.documents import naming, read_bytes
from hepsearch_root.io.text_tables import Layout, TextTable, decoded, read_numbers, split_table
from hepsearch_root.model.cross_sections import FEMTOBARNS, CrossSection, CrossSectionTable

MAX_ROWS = 100_000

_COLUMNS = "of a parameter and of the cross-section, such as: mass, xsec [fb], error [%]"
_CROSS_SECTION = r"(xs|x_?sec(tion)?|cross_?section|sigma|\N{GREEK SMALL LETTER SIGMA})"
_UNIT = re.compile(rf"(?<![a-z])(?:in_)?({'|'.join(FEMTOBARNS)}|percent|pct|[mgt]ev)(?![a-z])|%")
_ERROR = re.compile(r"(?<![a-z])(err(ors?)?|unc(ert(aint(y|ies))?)?|scale|pdf|alpha_?s)(?![a-z])|±")
_UP = re.compile(r"(?<![a-z])(up(per)?|plus|hi(gh)?)(?![a-z])")
_DOWN = re.compile(r"(?<![a-z])(down|dn|minus|lo|low(er)?)(?![a-z])")
_RELATIVE = re.compile(r"(?<![a-z])(rel(ative)?|frac(tion(al)?)?)(?![a-z])")
_PLUS_MINUS = re.compile(r"±|\+/?-")
_ERROR_IN_CELL = "error in the cell"
"""The column that the error in a cell such as '12.3 ± 0.4' is moved to."""


@dataclass(frozen=True)
class _Heading:
    """A column's `title` as it is written; its `words` in lower case, joined by '_'; and its `unit`, or ''."""

    title: str
    words: str
    unit: str

    @staticmethod
    def of(title: str) -> "_Heading":
        text = _PLUS_MINUS.sub(" ± ", title.casefold())
        text = re.sub(r"^\+|\+(?=\s*($|[\[(%]))", " up ", text)
        text = re.sub(r"^[-\N{MINUS SIGN}]|[-\N{MINUS SIGN}](?=\s*($|[\[(%]))", " down ", text)
        text = re.sub(r"[^\w±%]+", "_", text)
        units = list(_UNIT.finditer(text))
        unit = (units[-1][1] or "%") if units else ""
        words = re.sub(r"_+", "_", _UNIT.sub("_", text)).strip("_")
        return _Heading(title, words, "%" if unit in ("percent", "pct") else unit)

    @property
    def is_error(self) -> bool:
        has_side = _UP.search(self.words) or _DOWN.search(self.words)
        is_leading_order = self.words.endswith("_lo") and not _ERROR.search(self.words)
        return bool(_ERROR.search(self.words) or (has_side and not is_leading_order))

    @property
    def is_cross_section(self) -> bool:
        return bool(re.match(rf"{_CROSS_SECTION}(_|$)", self.words)) and not self.is_error


def read_cross_sections(path: PathLike, parameters: Sequence[str]) -> CrossSectionTable:
    """The table in a file, whose other columns are some of these `parameters`. Errors are added in quadrature."""
    if Path(path).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a spreadsheet: save its table as CSV")
    content, file = read_bytes(path)
    with naming(path):
        table = split_table(_with_separators(decoded(content)), Layout(_titles, _is_header, _COLUMNS, MAX_ROWS))
        if not table.rows:
            raise InputError("it has no rows below its header")
        headings = _headings(table.header)
        central = _central(headings)
        errors = [heading for heading in headings if heading.is_error and _parameter(heading, parameters) is None]
        others = [each for each in headings if each != central and each not in errors]
        axes = _axes([each for each in others if not _is_remarks(table, each)], parameters)
        errors += _split_off_errors(table, central)
        errors = [_without_percent_signs(table, error) for error in errors]
        _check_sides(errors)
        _read_all(table, [*axes.values(), central.title, *(error.title for error in errors)])
        places = _places(table, list(axes.values()))
        rows = []
        for place, cells in table.rows:
            with naming(place):
                rows.append(_cross_section(cells, central, errors))
    return CrossSectionTable(tuple(axes), places, rows, central.unit, file, (_note(path, errors, rows),))


def _with_separators(text: str) -> str:
    """Tabs in the place of spaces, in a table whose columns are only aligned. A unit stays with its heading."""
    lines = [line.strip() for line in text.splitlines()]
    last = next((line for line in reversed(lines) if line and not line.startswith("#")), "")
    if re.search(r"[,;\t|]", last):
        return text
    lines = [re.sub(r"^#\s+", "#", line) for line in lines]
    lines = [re.sub(r"(?<=\d)\s*(±|\+/?-)\s*(?=\d)", "±", line) for line in lines]
    return "\n".join(re.sub(r"\s+(?![\s\[(%])", "\t", line) for line in lines)


def _titles(cells: Iterable[str]) -> list[str]:
    return [cell.strip().lstrip("#").strip() for cell in cells]


def _is_header(titles: Sequence[str]) -> bool:
    """A sentence about cross-sections above the table is none: a header gives the unit, or the bare word."""
    headings = [_Heading.of(title) for title in titles if title]
    named = [each for each in headings if each.is_cross_section]
    return len(headings) > 1 and any(each.unit or re.fullmatch(_CROSS_SECTION, each.words) for each in named)


def _headings(titles: Sequence[str]) -> list[_Heading]:
    for title, count in Counter(filter(None, titles)).items():
        if count > 1:
            raise InputError(f"the column '{title}' appears {count} times")
    return [_Heading.of(title) for title in titles if title and "(ignored)" not in title.casefold()]


def _central(headings: Sequence[_Heading]) -> _Heading:
    found = [heading for heading in headings if heading.is_cross_section]
    if len(found) != 1:
        titles = ", ".join(f"'{heading.title}'" for heading in found)
        raise InputError(
            f"it needs one column of cross-sections, and has {titles or 'none'}. "
            "To leave one out, add '(ignored)' to its heading."
        )
    if found[0].unit not in FEMTOBARNS:
        raise InputError(f"the column '{found[0].title}' has no unit: write '{found[0].title} [fb]', or [pb]")
    return found[0]


def _parameter(heading: _Heading, parameters: Sequence[str]) -> str | None:
    """The parameter that a column is named after. The only parameter of a scan may be called its mass."""
    for name in parameters:
        if _Heading.of(name).words.replace("_", "") == heading.words.replace("_", ""):
            return name
    if len(parameters) == 1 and heading.words in ("m", "mass"):
        return parameters[0]
    return None


def _is_remarks(table: TextTable, heading: _Heading) -> bool:
    """Whether no cell of a column begins as a number does."""
    return not any(re.match(r"\W*\d", cells.get(heading.title, "")) for _, cells in table.rows)


def _axes(headings: Sequence[_Heading], parameters: Sequence[str]) -> dict[str, str]:
    """The title of each parameter's column."""
    axes: dict[str, str] = {}
    for heading in headings:
        name = _parameter(heading, parameters)
        if name is None:
            raise InputError(
                f"the column '{heading.title}' is neither an error nor a parameter of the scan. "
                f"{suggest(heading.words, parameters)} To leave it out, add '(ignored)' to its heading."
            )
        if axes.setdefault(name, heading.title) != heading.title:
            raise InputError(f"the columns '{axes[name]}' and '{heading.title}' both give {name}")
    if not axes:
        raise InputError(f"it has no column for a parameter of the scan. {suggest('', parameters)}")
    return axes


def _split_off_errors(table: TextTable, central: _Heading) -> list[_Heading]:
    """Give the errors in cells such as '12.3 ± 0.4' a column of their own."""
    found = []
    for _, cells in table.rows:
        value, *error = _PLUS_MINUS.split(cells.get(central.title, ""), maxsplit=1)
        if error:
            cells[central.title] = value.strip()
            cells[_ERROR_IN_CELL] = error[0].strip()
            found = [_Heading.of(_ERROR_IN_CELL)]
    return found


def _without_percent_signs(table: TextTable, error: _Heading) -> _Heading:
    """Strip the signs ± and % from a column's cells. The heading that is returned has the unit that they showed."""
    filled = [(place, cells) for place, cells in table.rows if error.title in cells]
    bare = [place for place, cells in filled if not cells[error.title].endswith("%")]
    for _, cells in filled:
        cells[error.title] = _PLUS_MINUS.sub("", cells[error.title]).removesuffix("%").strip()
    if len(bare) == len(filled) or error.unit == "%":
        return error
    if bare:
        raise InputError(f"{bare[0]}: '{error.title}' has no % sign, but it has one in other rows")
    return _Heading(error.title, error.words, "%")


def _check_sides(errors: Sequence[_Heading]) -> None:
    upward = [error.title for error in errors if _UP.search(error.words)]
    downward = [error.title for error in errors if _DOWN.search(error.words)]
    if len(upward) != len(downward):
        titles = ", ".join(f"'{title}'" for title in upward + downward)
        raise InputError(f"the errors up and down must come in pairs, and it has {titles}")
    totals = [error.title for error in errors if re.search(r"(?<![a-z])tot(al)?(?![a-z])", error.words)]
    if 0 < len(totals) < len(errors):
        raise InputError(
            f"it has the error '{totals[0]}' beside others, which would count twice. "
            "Add '(ignored)' to the headings of those that are part of it."
        )


def _read_all(table: TextTable, titles: Sequence[str]) -> None:
    for place, cells in table.rows:
        for title in titles:
            if title not in cells:
                raise InputError(f"{place}: '{title}' is missing")
    read_numbers(table, titles)


def _places(table: TextTable, titles: Sequence[str]) -> np.ndarray:
    rows: dict[tuple[float, ...], str] = {}
    for place, cells in table.rows:
        values = tuple(cells[title] for title in titles)
        if not all(map(math.isfinite, values)):
            raise InputError(f"{place}: {' and '.join(titles)} must be finite")
        if rows.setdefault(values, place) != place:
            raise InputError(f"{place} and {rows[values]} have the same {' and '.join(titles)}")
    return np.array(list(rows))


def _cross_section(cells: Mapping[str, float], central: _Heading, errors: Sequence[_Heading]) -> CrossSection:
    value = cells[central.title]
    if not 0 < value < math.inf:
        raise InputError(f"the cross-section must be above 0, not {value:g}")
    if not errors:
        return CrossSection(value)
    upward = []
    downward = []
    for error in errors:
        size = abs(cells[error.title]) * _error_unit(error, value, central.unit)
        if size >= value:
            raise InputError(
                f"'{error.title}' is {size / value:.0%} of the cross-section. It must be an error below 100%, not a "
                "varied cross-section. If it is in percent, add [%] to its heading."
            )
        if not _DOWN.search(error.words):
            upward.append(size)
        if not _UP.search(error.words):
            downward.append(size)
    if math.hypot(*downward) >= value:
        raise InputError("the errors add up to the whole cross-section or more")
    return CrossSection(value, value - math.hypot(*downward), value + math.hypot(*upward))


def _error_unit(error: _Heading, value: float, unit: str) -> float:
    """What a 1 in the column of an error means, in the unit of the cross-section."""
    if error.unit == "%":
        return value / 100
    if _RELATIVE.search(error.words):
        return value
    return FEMTOBARNS.get(error.unit, FEMTOBARNS[unit]) / FEMTOBARNS[unit]


def _note(path: PathLike, errors: Sequence[_Heading], rows: Sequence[CrossSection]) -> str:
    """How the table was understood."""
    source = f"The theory's cross-sections are those of {Path(path).name}"
    if not errors:
        return f"{source}, which gives no errors."
    shares = [abs(varied / row.value - 1) for row in rows for varied in (row.down, row.up) if varied]
    sizes = dict.fromkeys(f"{share:.1%}" for share in (min(shares), max(shares)))
    titles = ", ".join(f"'{error.title}'" for error in errors)
    added = ", added in quadrature" if len(errors) > 1 else ""
    return f"{source}, with errors of {' to '.join(sizes)} ({titles}{added})."
