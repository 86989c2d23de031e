"""Names that are used once, for formats whose rules for names differ."""

from collections.abc import Sequence


def free_name(wanted: str, taken: set[str]) -> str:
    """`wanted`, or with a number added if it is taken. The result is then taken too."""
    (name,) = free_names(wanted, ["{}"], taken)
    return name


def free_names(stem: str, patterns: Sequence[str], taken: set[str]) -> list[str]:
    """The patterns filled with one stem, which gets a number if any of the names is taken. They are then taken too."""
    names = [pattern.format(stem) for pattern in patterns]
    number = 1
    while not taken.isdisjoint(names):
        number += 1
        names = [pattern.format(f"{stem}_{number}") for pattern in patterns]
    taken.update(names)
    return names
