"""A table of plain text and numbers, as a terminal and a notebook show it."""

import dataclasses
import html
from collections.abc import Sequence

Cell = str | float | int | bool | None


LONGEST_RULE = 40


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows of plain text and numbers. Each output format does its own rounding and escaping.

    `name` is that of its files, if the title will not do: a name must not change with the result.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    name: str = ""

    def __str__(self) -> str:
        header, *lines = ([cell_text(cell) for cell in row] for row in (self.columns, *self.rows))
        widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
        if any(header):
            rule = ["-" * min(width, LONGEST_RULE) for width in widths]
            lines = [header, rule, *lines]
        body = ("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join((cell_text(self.title), *body))

    @staticmethod
    def compact(title: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]], name: str = "") -> "Table":
        """A table without the columns that are empty. Rows may be short."""
        padded = [[*row, *[None] * (len(columns) - len(row))] for row in rows]
        kept = [i for i in range(len(columns)) if any(row[i] not in (None, "") for row in padded)]
        return Table(title, [columns[i] for i in kept], [[row[i] for i in kept] for row in padded], name)

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[Cell]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell_text(cell))}</{tag}>" for cell in cells) + "</tr>"

        header = row("th", self.columns) if any(self.columns) else ""
        body = header + "".join(row("td", cells) for cells in self.rows)
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(self.title)}</caption>{body}</table>'
        )


def cell_text(cell: Cell) -> str:
    """A cell for reading: four significant digits, and no character that a terminal would obey."""
    if cell is None:
        return "-"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e7 else f"{cell:.4g}"
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(cell))
