"""Datasets: the observation, an Asimov set, toys and an enumerated sample space are all `Data`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hepsearch_root.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Data:
    """A batch of datasets. A row holds the `bins` main counts, then one auxiliary value for each constraint."""

    values: Array
    bins: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.require(np.atleast_2d(self.values), np.float64, ["C", "W"]))

    @property
    def counts(self) -> Array:
        return self.values[:, : self.bins]

    @property
    def auxiliary(self) -> Array:
        return self.values[:, self.bins :]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Data":
        return Data(self.values[rows], self.bins)
