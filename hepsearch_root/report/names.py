"""File names made from titles that hold users' text."""

import re
from collections.abc import Iterable

from hepsearch_root.results import Table

LONGEST = 80


def file_stems(titles: Iterable[str]) -> list[str]:
    """A name for each title, of letters, digits and underscores, that no other has in any letter case."""
    stems: dict[str, None] = {}
    for title in titles:
        stem = plain = re.sub(r"[^a-z0-9]+", "_", title.lower())[:LONGEST].strip("_") or "unnamed"
        count = 1
        while stem in stems:
            count += 1
            stem = f"{plain}_{count}"
        stems[stem] = None
    return list(stems)


def table_name(table: Table) -> str:
    """The table's own name; or its title, less the remarks after a bracket, comma or colon, which may hold results."""
    return table.name or re.split(r"[(,:]", table.title)[0]


def table_stems(tables: Iterable[Table]) -> list[str]:
    return file_stems(map(table_name, tables))
