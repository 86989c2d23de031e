"""Priors of the signal strength. Each may depend on the signal and background of every bin, and so on the nuisances."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import stats

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Tangent:
    """The expected counts at one mu, and their derivative in mu."""

    counts: Array
    slope: Array


@dataclass(frozen=True, eq=False)
class Yields:
    """The signal for mu = 1 and the background, with bins along the last axis. Only bins with signal count.

    With a `tangent`, the signal is not mu times `signal`, and these yields serve only the mu at which that was taken.
    """

    signal: Array
    background: Array
    tangent: Tangent | None = None

    def counts(self, mu: float) -> Array:
        return self.background + mu * self.signal if self.tangent is None else self.tangent.counts

    def strength(self, mu: float) -> Array | float:
        """Each bin's signal, in units of `signal`. For a linear one, that is mu."""
        return mu if self.tangent is None else self._per_signal(self.tangent.counts - self.background, 1.0)

    @property
    def speed(self) -> Array | float:
        """The derivative of that strength in mu."""
        return 1.0 if self.tangent is None else self._per_signal(self.tangent.slope, 0.0)

    def _per_signal(self, values: Array, elsewhere: float) -> Array:
        return np.divide(values.clip(0), self.signal, out=np.full(values.shape, elsewhere), where=self.signal > 0)

    @cached_property
    def shares(self) -> Array:
        """Each bin's share of the signal."""
        signal = self.signal.clip(0)
        total = signal.sum(axis=-1, keepdims=True)
        return np.divide(signal, total, out=np.zeros(signal.shape), where=total > 0)

    @cached_property
    def parity(self) -> Array:
        """The mu at which each bin's signal equals its background."""
        ratio = np.ones(np.broadcast_shapes(self.signal.shape, self.background.shape))
        return np.divide(self.background.clip(0), self.signal, out=ratio, where=self.signal > 0)


def intrinsic_density(mu: Array | float, parity: Array) -> Array:
    """Berger's b/(s+b)^2 for one bin, as a density in mu."""
    return parity / (mu + parity) ** 2


class Prior(ABC):
    """An improper prior is known up to a constant, and serves for estimation alone."""

    name: ClassVar[str]

    def __str__(self) -> str:
        return self.name

    @abstractmethod
    def density(self, mu: float, yields: Yields) -> Array:
        """One value for each row of the yields."""


class ProperPrior(Prior):
    @abstractmethod
    def below(self, mu: float, yields: Yields) -> Array:
        """The probability of mu or less."""


@dataclass(frozen=True)
class Flat(Prior):
    name = "flat"

    def density(self, mu: float, yields: Yields) -> Array:
        return np.ones(len(yields.signal))


@dataclass(frozen=True)
class Jeffreys(Prior):
    """The root of the Fisher information at known nuisance parameters: (s+b)^-1/2 for one bin."""

    name = "jeffreys"

    def density(self, mu: float, yields: Yields) -> Array:
        if (tangent := yields.tangent) is None:
            return np.sqrt((yields.signal.clip(0) / (mu + yields.parity)).sum(axis=-1))
        terms = np.divide(
            tangent.slope**2, tangent.counts, out=np.zeros(tangent.counts.shape), where=tangent.counts > 0
        )
        return np.sqrt(terms.sum(axis=-1))


@dataclass(frozen=True)
class Inverse(Prior):
    """1/(s+b), averaged over the bins by their shares of the signal."""

    name = "inverse"

    def density(self, mu: float, yields: Yields) -> Array:
        return (yields.shares * yields.speed / (yields.strength(mu) + yields.parity)).sum(axis=-1)


@dataclass(frozen=True)
class Intrinsic(ProperPrior):
    """b/(s+b)^2, averaged over the bins by their shares of the signal, and stretched in s by `scale`.

    As a bin's background goes to 0, its share of the prior closes in on mu = 0, and that limit is used at 0.
    """

    name = "intrinsic"
    scale: float = 1.0

    def density(self, mu: float, yields: Yields) -> Array:
        by_bin = yields.speed * intrinsic_density(yields.strength(mu) / self.scale, yields.parity)
        return np.einsum("...i,...i", yields.shares, by_bin) / self.scale

    def below(self, mu: float, yields: Yields) -> Array:
        strength = yields.strength(mu)
        return (yields.shares * strength / (strength + self.scale * yields.parity)).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class Elicited:
    """A user's proper prior, the same for all nuisance parameters: a scipy distribution, cut to the `range` of mu."""

    law: Any
    label: str
    scale: float = 1.0
    range: tuple[float, float] = (0.0, math.inf)

    def __str__(self) -> str:
        return self.label

    def log_density(self, mu: Array) -> Array:
        return self.law.logpdf(mu / self.scale) - math.log(self.scale * self._mass)

    def below(self, mu: Array | float) -> Array:
        return (self.law.cdf(mu / self.scale) - self.law.cdf(self.range[0] / self.scale)) / self._mass

    def above(self, mu: float) -> float:
        return (self._tail(mu) - self._tail(self.range[1])) / self._mass

    def quantiles(self, above: Array) -> Array:
        """The values of mu that have these probabilities above them."""
        inverse = self.law.isf if hasattr(self.law, "isf") else self.law.iccdf
        return np.clip(self.scale * inverse(np.clip(above * self._mass + self._tail(self.range[1]), 0, 1)), *self.range)

    def within(self, bounds: tuple[float, float]) -> "Elicited":
        """The same law, cut to another range."""
        prior = replace(self, range=bounds)
        if not prior._mass > 0:
            raise InputError(f"the prior {self} has no mass between {bounds[0]:g} and {bounds[1]:g}")
        return prior

    @cached_property
    def _mass(self) -> float:
        return self._tail(self.range[0]) - self._tail(self.range[1])

    def _tail(self, mu: float) -> float:
        x = mu / self.scale
        return float(self.law.sf(x) if hasattr(self.law, "sf") else self.law.ccdf(x))


SignalPrior = Prior | Elicited
TestPrior = Intrinsic | Elicited

OBJECTIVE: dict[str, Prior] = {prior.name: prior for prior in (Flat(), Jeffreys(), Inverse(), Intrinsic())}

_FAMILIES: dict[str, tuple[tuple[str, ...], Any]] = {
    "uniform": (("lower", "upper"), lambda lower, upper: stats.uniform(lower, upper - lower)),
    "loguniform": (("lower", "upper"), stats.loguniform),
    "normal": (("mean", "sd"), stats.norm),
    "halfnormal": (("sd",), lambda sd: stats.halfnorm(scale=sd)),
    "halfcauchy": (("scale",), lambda scale: stats.halfcauchy(scale=scale)),
    "exponential": (("mean",), lambda mean: stats.expon(scale=mean)),
    "gamma": (("shape", "scale"), lambda shape, scale: stats.gamma(shape, scale=scale)),
    "lognormal": (("median", "sigma"), lambda median, sigma: stats.lognorm(sigma, scale=median)),
}


def signal_prior(given: Any) -> SignalPrior:
    """A prior from its name, from text such as "uniform:0,10" or "uniform(0, 10)", or from a scipy distribution."""
    if not isinstance(given, str):
        return _checked(given, label_of(given))
    name, _, rest = given.strip().removesuffix(")").replace("(", ":", 1).partition(":")
    name = name.strip().lower()
    if name in OBJECTIVE:
        if rest.strip():
            raise InputError(
                f"the {name} prior takes no parameters. For a flat one with ends, give uniform:LOWER,UPPER"
            )
        return OBJECTIVE[name]
    if name not in _FAMILIES:
        raise InputError(f"unknown prior '{given}'. {suggest(name, [*OBJECTIVE, *_FAMILIES])}")
    names, make = _FAMILIES[name]
    try:
        values = dict(zip(names, map(float, rest.split(",")), strict=True))
    except ValueError:
        raise InputError(f"write the prior '{given}' as {name}:{','.join(names).upper()}, with numbers") from None
    label = f"{name}({', '.join(f'{key}={value:g}' for key, value in values.items())})"
    return _checked(make(*values.values()), label)


def testing_prior(given: Any) -> TestPrior:
    """As `signal_prior`, for a Bayes factor."""
    prior = signal_prior(given)
    if not isinstance(prior, Intrinsic | Elicited):
        raise InputError(
            f"the {prior} prior is improper: it is defined only up to a constant, which would multiply the Bayes "
            "factor. Test with the intrinsic prior or a proper one, such as uniform:0,10. Improper priors serve as "
            "the interval prior."
        )
    return prior


def label_of(law: Any) -> str:
    """A scipy distribution as it would be typed."""
    if not hasattr(law, "dist"):
        return str(law)
    arguments = [*map(str, law.args), *(f"{key}={value}" for key, value in law.kwds.items())]
    return f"{law.dist.name}({', '.join(arguments)})"


def _checked(law: Any, label: str) -> Elicited:
    if not all(hasattr(law, method) for method in ("logpdf", "cdf")) or hasattr(law, "freeze"):
        raise InputError(
            "a prior is a name, or a continuous scipy distribution with its parameters, such as "
            f"scipy.stats.expon(scale=2), not {type(law).__name__}"
        )
    prior = Elicited(law, label)
    with np.errstate(all="ignore"):
        middle = prior.quantiles(np.array(0.5))
    if np.ndim(middle) or not 0 < middle < math.inf:
        raise InputError(f"the prior {label} is not a proper distribution with mass above 0: check its parameters")
    return prior
