"""What all results share: a JSON form whose keys are their attributes, and tables to read."""

import dataclasses
import html
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

PRIVATE = {"json": False}
"""Field metadata for what a result carries for later use (a model, a fit), but leaves out of its JSON."""

Cell = str | float | int | bool | None
LONGEST_RULE = 40


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows of plain text and numbers. Each output format does its own rounding and escaping."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def __str__(self) -> str:
        header, *lines = ([cell_text(cell) for cell in row] for row in (self.columns, *self.rows))
        widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
        if any(header):
            lines[:0] = header, ["-" * min(width, LONGEST_RULE) for width in widths]
        body = ("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join((cell_text(self.title), *body))

    @staticmethod
    def compact(title: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> "Table":
        """A table without the columns that are empty. Rows may be short."""
        padded = [[*row, *[None] * (len(columns) - len(row))] for row in rows]
        kept = [i for i in range(len(columns)) if any(row[i] not in (None, "") for row in padded)]
        return Table(title, [columns[i] for i in kept], [[row[i] for i in kept] for row in padded])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[Cell]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell_text(cell))}</{tag}>" for cell in cells) + "</tr>"

        body = row("th", self.columns) * any(self.columns) + "".join(row("td", cells) for cells in self.rows)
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


def jsonable(value: Any) -> Any:
    """Plain data for strict JSON: infinities become "inf" and "-inf", and NaN becomes null."""
    if hasattr(value, "json_value"):
        return jsonable(value.json_value())
    if dataclasses.is_dataclass(value):
        kept = (field.name for field in dataclasses.fields(value) if field.metadata.get("json", True))
        return {name: jsonable(getattr(value, name)) for name in kept}
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        if getattr(value, "ndim", 0) == 1 and value.dtype.kind == "f" and math.isfinite(value.sum()):
            return value.tolist()
        return jsonable(value.tolist())
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


class Result:
    """Base of the result dataclasses. Declare them with `@dataclass(frozen=True, repr=False)`."""

    def tables(self) -> list[Table]:
        """The result for reading. By default, one row for each field."""
        rows = [(key, _flat(value)) for key, value in self.to_dict().items() if key != "warnings"]
        return [Table(type(self).__name__, ("quantity", "value"), rows)]

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return jsonable(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def __repr__(self) -> str:
        notes = [f"Warning: {cell_text(text)}" for text in getattr(self, "warnings", ())]
        return "\n\n".join([*map(str, self.tables()), *notes])

    def _repr_html_(self) -> str:
        notes = [f"<p><b>Warning:</b> {html.escape(text)}</p>" for text in getattr(self, "warnings", ())]
        return "".join([*(table._repr_html_() for table in self.tables()), *notes])


def _flat(value: Any) -> Cell:
    if isinstance(value, list | dict) and len(value) > 8:
        return f"({len(value)} entries)"
    if isinstance(value, list):
        return "[" + ", ".join(cell_text(_flat(item)) for item in value) + "]"
    if isinstance(value, dict):
        return ", ".join(f"{key}: {cell_text(_flat(item))}" for key, item in value.items())
    return value
