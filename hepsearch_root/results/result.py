"""The base of all results and of their parts, and their JSON form."""

import dataclasses
import html
import json
import math
from collections.abc import Mapping
from typing import Any

from hepsearch_root.results.table import Cell, Table, cell_text

PRIVATE = {"json": False}
"""Field metadata for what is saved with a result, but is too bulky for `--json`, such as a covariance matrix."""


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
