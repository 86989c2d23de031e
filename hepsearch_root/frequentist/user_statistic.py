"""A test statistic that the user writes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.errors import InputError
from hepsearch_root.fitting.fits import Fits, Rows
from hepsearch_root.model.data import Data
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.statistics import Statistic

UserFunction = Callable[[Data], ArrayLike]
"""Takes a batch of datasets, whose `counts` and `auxiliary` have a row for each, and gives a number for each."""

_PROBES = 200


@dataclass(frozen=True)
class UserStatistic(Statistic):
    """A function of the data that is larger for data more like signal."""

    function: UserFunction
    name = "user's statistic"

    @staticmethod
    def checked(function: UserFunction, experiment: Experiment) -> "UserStatistic":
        """Refuses a function that would give wrong results in silence: one that is too flat, or falls with signal."""
        statistic = UserStatistic(function)
        rng = np.random.default_rng(0)
        family = experiment.post_fit
        background, signal = (
            statistic.of(experiment.model.observables.sample(family.at(mu).centre, rng, _PROBES))
            for mu in (0.0, 5 * experiment.scale)
        )
        both = np.concatenate([background, signal])
        if np.isfinite(both).all() and np.ptp(both) < (least := 1e4 * experiment.fitter.noise):
            raise InputError(
                f"the statistic varies by only {np.ptp(both):.2g} between datasets, and would count them as ties: "
                f"scale it to vary by {least:g} or more"
            )
        if (signal[:, None] < background).mean() > (signal[:, None] > background).mean() + 0.3:
            raise InputError("the statistic falls as the signal grows, but larger must mean more signal: negate it")
        return statistic

    def values(self, fits: Fits, rows: Rows) -> Array:
        return fits.remember(self, rows, lambda missing: self.of(fits.data[missing]))

    def of(self, data: Data) -> Array:
        return one_for_each("statistic", self.function(data), len(data))


def one_for_each(what: str, output: ArrayLike, datasets: int) -> Array:
    """The output of a user's function, which must be one number for each dataset."""
    try:
        values = np.asarray(output, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what} must return numbers: {error}") from error
    if values.shape != (datasets,):
        raise InputError(
            f"the {what} must return one number for each row, but for {datasets} rows its result has the shape "
            f"{values.shape}. To sum over bins, use axis=1."
        )
    if np.isnan(values).any():
        raise InputError(f"the {what} is NaN for {np.isnan(values).sum()} of {datasets} datasets")
    return values
