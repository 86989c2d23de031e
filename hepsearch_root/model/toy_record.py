"""Toys and their fits as plain arrays: what a toy file holds."""

from dataclasses import dataclass

from hepsearch_root.model.spec import Array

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
class ToySet:
    """`digest` identifies the model and the observed data that the toys were thrown for."""

    digest: str
    records: tuple[ToyRecord, ...] = ()

    @property
    def seeds(self) -> set[int]:
        return {record.seed for record in self.records}
