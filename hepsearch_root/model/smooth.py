"""Backgrounds that are a smooth function with free parameters: choosing its degree, or an envelope of several."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.functions import DEGREES, Family, Fitted, Spectrum, check_family, fit_function
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.f_test import LOOK_AHEAD, Candidate, Choice, f_test

PENALTY = 0.5
"""What each parameter of a function adds to the NLL in an envelope. Dauncey et al. found it to cover best."""

_SPARE_BINS = 2
"""The F-test leaves so many filled bins over: one for a signal, and one to judge the fit by."""

_PEAK_Z = 4.0
"""The local significance from which a peak may take the place of a higher degree."""

_NARROWEST_PEAK = 0.003
_WIDEST_PEAK = 0.08
"""Standard deviations, as shares of the bins. A wider peak cannot be told from the function."""

_PEAK_WIDTHS = 14
_PEAK_STEPS = 8
_SMALL_GAIN = 0.01
"""The height of a peak has been found when a step lowers the deviance by less than this."""


class Smooth(NamedTuple):
    """A sample, the parameters that it needs, and the deviance of each of its functions at its best fit."""

    sample: d.Sample[d.Effect]
    parameters: tuple[d.Parameter, ...]
    deviances: tuple[float, ...]


def smooth_sample(name: str, spectrum: Spectrum, families: Sequence[Family], prefix: str | None = None) -> Smooth:
    """A sample with the free factor `PREFIX_norm`, which starts at its best fit to the spectrum.

    One family has the shape parameters `PREFIX_shape[k]`. Several make an envelope, in which the discrete parameter
    `PREFIX_function` chooses among them, and each has parameters such as `PREFIX_bernstein3[k]`.

    >>> spectrum = Spectrum([100, 110, 120, 130, 140], [90, 62, 41, 30])
    >>> smooth = smooth_sample("qcd", spectrum, [Family("exponential_sum", 1), Family("power_sum", 1)])
    >>> [parameter.name for parameter in smooth.parameters]
    ['qcd_norm', 'qcd_function', 'qcd_exponential_sum1[0]', 'qcd_power_sum1[0]']
    """
    prefix = prefix or name
    families = [
        replace(family, degree=choose_degree(prefix, spectrum, family).value) if family.degree is None else family
        for family in families
    ]
    labels = [f"{family.form}{family.degree}" for family in families] if len(families) > 1 else ["shape"]
    fits = {}
    for label, family in zip(labels, families, strict=True):
        if label in fits:
            raise ModelError(f"the envelope '{prefix}' has the {family.form} function of degree {family.degree} twice")
        fits[label] = fit_function(f"{prefix}_{label}", spectrum, family)
    candidates = list(fits.values())
    penalties = tuple(PENALTY * len(fit.parameters) for fit in candidates)
    deviances = tuple(fit.deviance for fit in candidates)
    best = int(np.argmin(np.array(deviances) / 2 + penalties))

    norm = d.free_factor(f"{prefix}_norm")
    parameters = [norm]
    shape = candidates[0].make_shape()
    if len(candidates) > 1:
        choice = d.Parameter(f"{prefix}_function", best, nominal=best, penalties=penalties)
        parameters.append(choice)
        shape = Shape("choice", (choice.name,), tuple(fit.make_shape() for fit in candidates))
    parameters += [parameter for fit in candidates for parameter in fit.parameters]
    total = np.full(len(spectrum.counts), candidates[best].yields.sum())
    sample: d.Sample[d.Effect] = d.Sample(name, total, (d.Scale(norm.name), d.Density(shape, spectrum.edges)))
    return Smooth(sample, tuple(parameters), deviances)


@dataclass(frozen=True)
class Degree:
    """A chosen degree, with the F-test of the background-only fits, and that of the fits with a peak if it decided."""

    value: int
    without_peak: Choice
    with_peak: Choice | None = None

    def __str__(self) -> str:
        steps = f"Without a signal, {self.without_peak}."
        if self.with_peak is None:
            return steps
        return f"{steps} But one narrow peak fits better than the higher degree. With a peak, {self.with_peak}."


def choose_degree(name: str, spectrum: Spectrum, family: Family) -> Degree:
    """The degree that an F-test picks for the background-only fit to a spectrum.

    A real signal would drive that test up until the function swallowed it. So the test is repeated with a narrow peak
    in every fit. Its lower degree stands if that peak is significant, and fits better than the higher degree alone.
    That holds only for a simple spectrum: in one that needs many terms anyway, a peak may just be standing in for more.
    """
    check_family(f"the smooth background '{name}'", spectrum, family)
    usual, *higher = DEGREES[family.form]
    highest = spectrum.filled_bins - 1 - _SPARE_BINS
    seen = spectrum.seen
    counts = spectrum.counts[seen]

    def fit(degree: int, peak: Array | float = 0.0) -> Fitted:
        return fit_function(name, replace(spectrum, others=spectrum.others + peak), replace(family, degree=degree))

    @cache
    def deviance(degree: int) -> float:
        return fit(degree).deviance

    def deviance_with_peak(degree: int) -> float:
        """The peak's height is found by Gauss-Newton steps, with the function fitted again after each."""
        best = fit(degree)
        shape = np.zeros(len(seen))
        shape[seen] = _likeliest_peak(counts, (best.yields + spectrum.others)[seen], best.derivatives[seen])
        height = 0.0
        for _ in range(_PEAK_STEPS):
            means = (best.yields + spectrum.others + height * shape)[seen]
            errors = np.sqrt(np.maximum(means, np.finfo(float).tiny))
            design = np.column_stack([shape, best.derivatives])[seen] / errors[:, None]
            design_sizes = np.linalg.norm(design, axis=0).clip(np.finfo(float).tiny)
            step = np.linalg.lstsq(design / design_sizes, (counts - means) / errors)[0][0] / design_sizes[0]
            height = float(np.clip(height + step, 0, 0.9 * spectrum.excess / shape.sum()))
            trial = fit(degree, height * shape)
            if trial.deviance > best.deviance - _SMALL_GAIN:
                return min(trial.deviance, best.deviance)
            best = trial
        return best.deviance

    def candidates(deviance_of: Callable[[int], float]) -> Iterator[Candidate]:
        yield Candidate(f"degree {usual}", usual + 1, deviance_of(usual))
        with suppress(ModelError):  # the spectrum does not determine so many parameters
            for degree in higher:
                if degree <= highest:
                    yield Candidate(f"degree {degree}", degree + 1, deviance_of(degree))

    plain = f_test(candidates(deviance))
    degree = plain.chosen.parameters - 1
    if degree > usual:
        with suppress(ModelError):  # no fit with a peak exists, so none is better
            peaked = f_test(islice(candidates(deviance_with_peak), 2 + LOOK_AHEAD))
            lower = peaked.chosen.parameters - 1
            to_beat = min(plain.chosen.deviance, deviance(lower) - _PEAK_Z**2)
            if lower < degree and lower <= higher[0] and peaked.chosen.deviance < to_beat:
                return Degree(lower, plain, peaked)
    return Degree(degree, plain)


def _likeliest_peak(counts: Array, means: Array, derivatives: Array) -> Array:
    """The Gaussian of height 1, among those of many places and widths in bins, that the residuals resemble most.

    In units of each bin's error, a peak p has the significance r.p / |p|, for the residuals r, once both have lost
    what the function's `derivatives`, as (bin, parameter), can absorb.
    """
    bins = np.arange(len(counts))
    errors = np.sqrt(np.maximum(means, 1.0))
    basis, _ = np.linalg.qr(derivatives / errors[:, None])
    residuals = np.sign(counts - means) * np.sqrt(2 * special.kl_div(counts, np.maximum(means, 1e-300)).clip(0))
    narrowest = max(_NARROWEST_PEAK * len(bins), 0.3)
    found = []
    for width in np.geomspace(narrowest, max(_WIDEST_PEAK * len(bins), narrowest), _PEAK_WIDTHS):
        shapes = np.exp(-0.5 * ((bins - np.arange(0, len(bins) - 1, width / 3)[:, None]) / width) ** 2)
        scaled = shapes / errors
        scaled -= scaled @ basis @ basis.T
        significances = scaled @ residuals / np.linalg.norm(scaled, axis=1).clip(1e-300)
        found.append((significances.max(), shapes[significances.argmax()].copy()))
    return max(found, key=lambda pair: pair[0])[1]
