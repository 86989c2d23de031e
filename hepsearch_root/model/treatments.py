"""Arithmetic on the variations of one sample in one channel: combining many, symmetrising, and pruning."""

from typing import Literal, NamedTuple

import numpy as np

from hepsearch_root.numerics.arrays import Array

Combination = Literal["envelope", "replicas", "hessian", "hessian_pairs"]
Symmetry = Literal["average", "maximum"]


class Sides(NamedTuple):
    """Yields, or factors, at +1 and -1 standard deviation."""

    up: Array
    down: Array


def combined(nominal: Array, members: Array, how: Combination, sigmas: float = 1.0) -> Sides:
    """The band that many variations span, bin by bin. `members` has a row for each, at `sigmas` standard deviations.

    "envelope" takes the highest and the lowest of them and the nominal. "replicas" takes their standard deviation.
    "hessian" adds their shifts in quadrature. "hessian_pairs" does so for each direction apart, with the larger shift
    of each two rows in turn.
    """
    shifts = members - nominal
    if how == "envelope":
        above = shifts.max(axis=0, initial=0.0)
        below = -shifts.min(axis=0, initial=0.0)
    elif how == "replicas":
        above = below = shifts.std(axis=0, ddof=1)
    elif how == "hessian":
        above = below = np.linalg.norm(shifts, axis=0)
    else:
        pairs = shifts.reshape(-1, 2, len(nominal))
        above = np.linalg.norm(pairs.max(axis=1, initial=0.0), axis=0)
        below = np.linalg.norm(pairs.min(axis=1, initial=0.0), axis=0)
    return Sides(nominal + above / sigmas, nominal - below / sigmas)


def symmetrized(nominal: Array, sides: Sides, how: Symmetry) -> Sides:
    """Equal and opposite shifts: half the distance between the sides ("average"), or the larger shift ("maximum")."""
    up = sides.up - nominal
    mirrored_down = nominal - sides.down
    if how == "average":
        shift = (up + mirrored_down) / 2
    else:
        shift = np.where(np.abs(up) >= np.abs(mirrored_down), up, mirrored_down)
    return Sides(nominal + shift, nominal - shift)


def pruned(
    nominal: Array, factors: Sides | None, shape: Sides | None, least_normalization: float, least_shape: float
) -> tuple[Sides | None, Sides | None]:
    """A systematic's `factors` and `shape`, without a part whose relative size is below its threshold on both sides.

    The normalisation part is the change of the total by both together. The shape part is the largest change of a bin
    that is left when the templates are scaled to the nominal total. What stays as it was is returned itself.
    """
    ratios = np.ones((2, 1))
    if shape is not None:
        totals = np.sum(shape, axis=1, keepdims=True)
        if nominal.sum() <= 0 or (totals <= 0).any():  # the two parts cannot be told apart
            return factors, shape
        ratios = totals / nominal.sum()
    overall = ratios if factors is None else ratios * np.array(factors)
    keeps_normalization = np.abs(overall - 1).max() >= least_normalization
    if shape is None:
        return (factors if keeps_normalization else None), None
    normalized = np.array(shape) / ratios
    if least_shape > 0 and (np.abs(normalized - nominal) <= least_shape * np.abs(nominal)).all():
        return (Sides(*overall) if keeps_normalization else None), None
    if keeps_normalization or (factors is None and np.allclose(ratios, 1, rtol=0, atol=1e-12)):
        return factors, shape
    return None, Sides(*normalized)
