"""What all results share: a JSON form whose keys are their attributes, and the forms in which they are shown."""

from hepsearch_root.results.result import PRIVATE, Result, jsonable
from hepsearch_root.results.table import Cell, Table, cell_text

__all__ = ["PRIVATE", "Cell", "Result", "Table", "cell_text", "jsonable"]
