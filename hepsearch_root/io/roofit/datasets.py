"""RooFit's datasets: their counts, and telling observed data from Asimov data, which RooFit does only by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.numerics.arrays import Array

OBSERVED = ("obsData", "data_obs")
"""The names that HistFactory and Combine give to the observation."""

SIMULATED = ("asimov", "toy", "pseudo")

SAME_PLACE = 1e-4
"""Two edges or centres are one if they differ by less than this share of the narrowest bin."""


@dataclass(frozen=True)
class Dataset:
    """Weighted entries, with a column for each observable. A binned one has `edges`, and an entry at each centre."""

    name: str
    columns: Mapping[str, Array]
    weights: Array
    edges: Mapping[str, Array] | None = None

    def column(self, observable: str) -> Array:
        if observable not in self.columns:
            raise ModelError(f"dataset '{self.name}' does not have the observable '{observable}'")
        return self.columns[observable]

    def counts(self, edges: Mapping[str, Array], channel: str) -> Array:
        """The sums of the weights in these bins, of which the last axis runs fastest."""
        for observable, wanted in edges.items():
            values = self.column(observable)
            if not ((values >= wanted[0]) & (values <= wanted[-1])).all():
                raise ModelError(f"dataset '{self.name}' has an entry outside the bins of channel '{channel}'")
            if self.edges is not None and not _are_among(wanted, self.edges[observable], self.edges[observable]):
                raise ModelError(f"dataset '{self.name}' is binned differently from channel '{channel}'")
        points = np.column_stack([self.columns[observable] for observable in edges])
        return np.histogramdd(points, list(edges.values()), weights=self.weights)[0].ravel()

    def own_edges(self, observable: str, axis: Array) -> Array | None:
        """The data's bins on an observable that has the bins `axis`, or `None` if they are unbinned.

        Entries that all lie at the centres of the observable's bins are binned data too.
        """
        values = self.column(observable)
        if self.edges is None:
            return axis if len(values) and _are_among(values, (axis[1:] + axis[:-1]) / 2, axis) else None
        edges = self.edges[observable]
        if not _are_among(axis[[0, -1]], edges[[0, -1]], edges):
            raise ModelError(f"the bins of dataset '{self.name}' do not span the range of '{observable}'")
        return edges

    def measurements(self, observable: str) -> Array:
        """The values of an observable that is itself a count or a measurement."""
        values = self.column(observable)
        if not len(values) or (self.weights != 1).any():
            raise ModelError(f"dataset '{self.name}' must hold '{observable}' in one or more entries without weights")
        return values


def _are_among(values: Array, rising: Array, edges: Array) -> bool:
    tolerance = SAME_PLACE * np.diff(edges).min()
    nearest = rising[np.searchsorted(rising, values - tolerance).clip(max=len(rising) - 1)]
    return bool((np.abs(nearest - values) <= tolerance).all())


def is_simulated_name(dataset: str | None) -> bool:
    """Whether a dataset's name says that it was not observed, as `asimovData` does."""
    return any(word in (dataset or "").casefold() for word in SIMULATED)


def choose_dataset(names: Sequence[str], wanted: str | None) -> tuple[str | None, list[str]]:
    """The dataset to fit, or `None` if nothing was observed, with any warning that the choice deserves."""
    real = [name for name in names if not is_simulated_name(name)]
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"there is no dataset '{wanted}'. {suggest(wanted, names)}")
        warning = f"The dataset '{wanted}' is simulated, by its name: results called observed are not observations."
        return wanted, [] if wanted in real else [warning]
    usual = [name for name in real if name in OBSERVED]
    if len(candidates := usual or real) > 1:
        raise InputError(f"the observed data could be {' or '.join(candidates)}: name one with the dataset option")
    if candidates:
        return candidates[0], [] if usual else [f"The dataset '{candidates[0]}' was taken as the observed data."]
    simulated = f" The dataset option selects simulated data: {', '.join(names)}." if names else ""
    return None, [f"There are no observed data, so the model is treated as blinded.{simulated}"]
