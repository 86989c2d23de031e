"""File names made from titles that hold users' text."""

import re
from collections.abc import Iterable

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
