"""Tables as CSV, LaTeX and rows for a page.

A column whose name ends in "error", or in "error of" and the name of the column before it, holds the errors of that
column. Such pairs are rounded by the PDG rule.
"""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from numbers import Real

from hepsearch_root.report.rounding import Rounded, pdg
from hepsearch_root.results import Cell, Table, cell_text

LATEX_MARK = "% A table of hepsearch_root, which the next run may replace."

_GREEK = re.findall(
    r"\w+",
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
)
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
"""Those that LaTeX sets on a Latin letter with no package."""

_END_OF_LATIN = 0x180


def _greek_letter(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_LATEX = {
    **{char: "\\" + char for char in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "\N{MINUS SIGN}": "$-$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "→": r"$\to$",
    "∞": r"$\infty$",
    "\N{SCRIPT SMALL L}": r"$\ell$",
    "\N{MICRO SIGN}": r"$\mu$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    **{_greek_letter(name): f"$\\{name}$" for name in _GREEK},
}


def to_csv(table: Table) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    rows = [[_csv_cell(name) for name in table.columns]] if any(table.columns) else []
    for row in table.rows:
        cells = [_csv_cell(cell) for cell in row]
        for i, pair in _pairs(table.columns, row):
            power = f"e{pair.exponent}" if pair.exponent else ""
            cells[i : i + 2] = pair.value + power, pair.errors[0] + power
        rows.append(cells)
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def to_exact_csv(table: Table) -> str:
    """For programs to read: every number has all its digits, and all text is quoted, so that "007" is no number."""
    text = io.StringIO()
    rows = ([_csv_cell(x) if isinstance(x, str | bool) else x for x in row] for row in (table.columns, *table.rows))
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()


def to_latex(table: Table, caveats: str = "") -> str:
    """A `table` environment that needs no package. The `caveats` end its caption."""
    caption = f"{table.title}. {caveats}" if caveats else table.title
    columns, rows = merged(table)

    def line(cells: Sequence[Cell | Rounded]) -> str:
        return " & ".join(map(_latex_cell, cells)) + r" \\"

    header = [line(columns), r"\hline"] if any(columns) else []
    return "\n".join(
        [
            LATEX_MARK,
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(caption)}}}",
            rf"\begin{{tabular}}{{{'l' * len(columns)}}}",
            r"\hline",
            *header,
            *map(line, rows),
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def merged(table: Table) -> tuple[list[str], list[list[Cell | Rounded]]]:
    """The columns and rows, with each error joined to its value."""
    joined = {i + 1 for i in _value_columns(table.columns)}
    rows: list[list[Cell | Rounded]] = [list(row) for row in table.rows]
    for row, cells in zip(table.rows, rows, strict=True):
        for i, pair in _pairs(table.columns, row):
            cells[i : i + 2] = pair, None
    # An error column stays if it holds something other than 0 that could not be joined, such as text.
    kept = [i for i in range(len(table.columns)) if i not in joined or any(row[i] for row in rows)]
    paired = {i for row in rows for i, cell in enumerate(row) if isinstance(cell, Rounded)}
    names = [
        table.columns[i] + (f" ± {table.columns[i + 1].partition(' of ')[0]}" if i in paired else "") for i in kept
    ]
    return names, [[row[i] for i in kept] for row in rows]


def latex_text(text: str) -> str:
    return "".join(map(_latex_character, cell_text(text))).replace("--", "-{}-")


def _latex_character(char: str) -> str:
    """One that would stop pdflatex is given by its code point."""
    if char in _LATEX:
        return _LATEX[char]
    parts = unicodedata.normalize("NFD", char)
    is_accented = len(parts) == 2 and parts[0].isascii() and parts[1] in _ACCENTS and ord(char) < _END_OF_LATIN
    return char if char.isascii() or is_accented else f"{{[}}U+{ord(char):04X}{{]}}"


def _value_columns(columns: Sequence[str]) -> list[int]:
    pairs = enumerate(pairwise(columns))
    return [i for i, (value, name) in pairs if f" {name}".endswith((" error", f" error of {value}"))]


def _pairs(columns: Sequence[str], row: Sequence[Cell]) -> Iterator[tuple[int, Rounded]]:
    for i in _value_columns(columns):
        value, error = row[i : i + 2]
        if isinstance(value, float | int) and isinstance(error, float) and math.isfinite(value + error) and error > 0:
            yield i, pdg(value, error)


def _csv_cell(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return f"{cell:.15g}" if cell.is_integer() else f"{cell:.6g}"
    text = cell_text(cell)
    return "'" + text if isinstance(cell, str) and re.match(r"\s*[=+\-@]", text) else text


def _latex_cell(cell: Cell | Rounded) -> str:
    if isinstance(cell, Rounded):
        pair = rf"{cell.value} \pm {cell.errors[0]}"
        return rf"$({pair}) \times 10^{{{cell.exponent}}}$" if cell.exponent else f"${pair}$"
    if isinstance(cell, Real) and not isinstance(cell, bool):
        text = cell_text(cell).replace("inf", r"\infty")
        return "$" + re.sub(r"e(.\d+)", lambda power: rf" \times 10^{{{int(power[1])}}}", text) + "$"
    return "--" if cell is None else latex_text(cell_text(cell))
