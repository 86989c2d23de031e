"""A theory's cross-section as a function of its parameters, from a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.model.workspace import InputFile
from hepsearch_root.numerics.arrays import Array

FEMTOBARNS = {"ab": 1e-3, "fb": 1.0, "pb": 1e3, "nb": 1e6}
"""The size of each unit."""

SAME_PLACE = 1e-9
"""Parameters that differ by less than this share are the same but for rounding."""


@dataclass(frozen=True)
class CrossSection:
    """A cross-section, and what it is one standard deviation `down` and `up`, if it has an error."""

    value: float
    down: float | None = None
    up: float | None = None


@dataclass(frozen=True, eq=False)
class CrossSectionTable:
    """Row i gives `rows[i]`, in `unit`, where the `parameters` have the values `places[i]`."""

    parameters: tuple[str, ...]
    places: Array
    rows: Sequence[CrossSection]
    unit: str
    file: InputFile
    notes: tuple[str, ...] = ()

    def at(self, place: Sequence[float]) -> CrossSection:
        """The row at this place. Between rows the logarithm is interpolated, and beyond them nothing is known."""
        same = np.flatnonzero(np.isclose(self.places, place, rtol=SAME_PLACE, atol=0).all(axis=1))
        if len(same):
            return self.rows[same[0]]
        logarithms = self._interpolated(place)
        if np.isnan(logarithms).any():
            asked = ", ".join(f"{name} = {value:g}" for name, value in zip(self.parameters, place, strict=True))
            ranges = zip(self.parameters, self.places.min(axis=0), self.places.max(axis=0), strict=True)
            covered = " and ".join(f"{name} from {low:g} to {high:g}" for name, low, high in ranges)
            raise InputError(f"{self.file.path} has no cross-section at {asked}: its rows have {covered}")
        return CrossSection(*np.exp(logarithms).tolist())

    @cached_property
    def _logarithms(self) -> Array:
        values = [[row.value] if row.up is None else [row.value, row.down, row.up] for row in self.rows]
        return np.log(np.array(values, dtype=float))

    def _interpolated(self, place: Sequence[float]) -> Array:
        """By a monotone cubic if one parameter varies, and linearly if several do. NaN outside the table."""
        from scipy import interpolate, spatial

        varies = np.ptp(self.places, axis=0) > 0
        matches = np.isclose(self.places[0], place, rtol=SAME_PLACE, atol=0)
        if len(self.rows) <= varies.sum() or not matches[~varies].all():
            return np.array([np.nan])
        places = self.places[:, varies]
        asked = np.asarray(place)[varies]
        if len(asked) == 1:
            order = np.argsort(places[:, 0])
            curve = interpolate.PchipInterpolator(places[order, 0], self._logarithms[order], extrapolate=False)
            return curve(asked[0])
        try:
            return interpolate.LinearNDInterpolator(places, self._logarithms, rescale=True)([asked])[0]
        except spatial.QhullError:  # the rows lie on a line
            return np.array([np.nan])
