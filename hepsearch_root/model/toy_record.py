"""Toys and their fits as plain arrays: what a toy file holds."""

from dataclasses import dataclass

from hepsearch_root.numerics.arrays import Array

OF_ARRAYS = "arrays:"
"""Marks a digest of toy format 1. It cannot be computed again, so such toys are recognised by their fits."""


@dataclass(frozen=True, eq=False)
class ToyRecord:
    """The toys of one generating ensemble and one seed. A fit that has not been made is NaN.

    `nll` maps each mu to the profile NLL there. `statuses` counts the fits by how they ended.
    """

    label: str
    seed: int
    means: Array
    values: Array
    best_nll: Array
    best_mu: Array
    nll: dict[float, Array]
    statuses: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ToyTable:
    """Toys of which only some numbers are kept: those of one label and one seed, with a row of `values` each.

    They were thrown around `means`. For each chunk of them, `statuses` counts the fits by how they ended.
    """

    label: str
    seed: int
    means: Array
    values: Array
    statuses: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class ToySet:
    """`digest` identifies the model and the observed data that the toys were thrown for."""

    digest: str
    records: tuple[ToyRecord, ...] = ()
    tables: tuple[ToyTable, ...] = ()

    @property
    def seeds(self) -> set[int]:
        return {record.seed for record in self.records} | {table.seed for table in self.tables}

    @property
    def count(self) -> int:
        """The number of toys."""
        return sum(len(record.best_nll) for record in self.records) + sum(len(table.values) for table in self.tables)
