"""A model as RooFit sees it: every parameter is a named variable with settings of its own, and nothing is implied.

XML, HS3 and RooWorkspaces are all read into this form, and every format is written from it. It holds plain lists, and
travels to and from ROOT's Python as JSON.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from hepsearch_root.model import histfactory
from hepsearch_root.model import spec as s

GAMMA_MEASURABLE = (0.0, 10.0)
"""The range that HistFactory gives to the global observable of a Gaussian per-bin factor."""


@dataclass
class Variable:
    """A parameter. With a constraint, `measured` is its global observable, which ROOT keeps in `measurable`."""

    value: float
    lower: float = -math.inf
    upper: float = math.inf
    fixed: bool = False
    constraint: s.Gaussian | s.Poisson | None = None
    measured: float = 0.0
    measurable: tuple[float, float] = (-math.inf, math.inf)

    @property
    def width(self) -> float:
        """The standard deviation that the constraint gives the parameter, or 0 with none. Poisson: at a value of 1."""
        if isinstance(self.constraint, s.Poisson):
            return self.constraint.scale**-0.5
        return self.constraint.sigma if self.constraint else 0.0


def gamma(width: float, kind: s.ConstraintKind, threshold: float = 0.0) -> Variable:
    """The factor that HistFactory makes for one bin of this relative error."""
    width = abs(width)  # an error divided by a negative yield
    if not width > 0:
        return Variable(1.0, 0.0, 10.0, fixed=True)
    if kind == "poisson":
        return Variable(1.0, 0.0, 1 + 5 * width, width < threshold, s.Poisson(width**-2), width**-2)
    return Variable(1.0, 0.0, 1 + 5 * width, width < threshold, s.Gaussian(width), 1.0, GAMMA_MEASURABLE)


@dataclass(frozen=True)
class Factor:
    parameter: str
    kind: Literal["factor"] = "factor"


@dataclass(frozen=True)
class Overall:
    parameter: str
    up: float
    down: float
    interpolation: s.NormInterpolation = "polynomial"
    kind: Literal["overall"] = "overall"


@dataclass(frozen=True)
class Shift:
    parameter: str
    up: list[float]
    down: list[float]
    interpolation: s.ShapeInterpolation = "polynomial"
    kind: Literal["shift"] = "shift"


@dataclass(frozen=True)
class PerBin:
    """One factor for each bin. `statistical` marks the simulation's statistical error."""

    name: str
    parameters: tuple[str, ...]
    statistical: bool = False
    kind: Literal["per_bin"] = "per_bin"


@dataclass(frozen=True)
class Smooth:
    name: str
    parameters: tuple[str, ...]
    basis: list[list[float]]
    kind: Literal["smooth"] = "smooth"


Term = Annotated[Factor | Overall | Shift | PerBin | Smooth, Field(discriminator="kind")]


@dataclass
class FlatSample:
    """`errors` are the absolute MC errors, where the file gives them."""

    name: str
    yields: list[float]
    terms: list[Term]
    errors: list[float] | None = None


@dataclass
class FlatChannel:
    """`observed` is `None` for a blinded channel. `edges` is `None` for bins that lie on no one axis."""

    name: str
    samples: list[FlatSample]
    observed: list[float] | None
    edges: list[float] | None = None
    label: str = ""

    @property
    def bins(self) -> int:
        return len(self.samples[0].yields)

    @property
    def axis(self) -> list[float]:
        """The edges, or 0, 1, 2, ... where there are no finite ones."""
        finite = self.edges is not None and all(map(math.isfinite, self.edges))
        return self.edges if self.edges and finite else [float(i) for i in range(self.bins + 1)]


@dataclass
class FlatModel:
    """With `clip`, a sample that has a `Shift` is set to 0 where it would be negative."""

    channels: list[FlatChannel]
    variables: dict[str, Variable]
    poi: str
    clip: bool = False
    warnings: list[str] = field(default_factory=list)

    def terms(self) -> Iterator[tuple[FlatChannel, FlatSample, Term]]:
        for channel in self.channels:
            for sample in channel.samples:
                for term in sample.terms:
                    yield channel, sample, term


def cancelled_bins(samples: list[FlatSample]) -> list[int]:
    """The bins whose yields add up to 0 although they have an MC error, which no factor can carry."""
    total, error = _total_with_error(samples)
    return np.flatnonzero(histfactory.cancelled_bins(total, error)).tolist()


def mc_gammas(samples: list[FlatSample], kind: s.ConstraintKind, threshold: float) -> list[Variable]:
    """The factors for the MC errors of these samples. That of a cancelled bin floats, and is left to the model."""
    total, error = _total_with_error(samples)
    widths = np.divide(error, total, out=np.zeros(len(total)), where=total != 0)
    gammas = [gamma(width, kind, threshold) for width in widths.tolist()]
    for i in cancelled_bins(samples):
        gammas[i].fixed = False
    return gammas


def _total_with_error(samples: list[FlatSample]) -> tuple[s.Array, s.Array]:
    total = np.sum([sample.yields for sample in samples], axis=0)
    errors = np.array([sample.errors or [0.0] * len(total) for sample in samples])
    return total, np.linalg.norm(errors, axis=0)


def truncation_warnings(variables: dict[str, Variable]) -> list[str]:
    """RooStats normalises a Gaussian over the range of its global observable. We, pyhf and a plain fitTo do not."""
    names = []
    for name, variable in variables.items():
        low, high = variable.measurable
        if isinstance(variable.constraint, s.Gaussian) and not variable.fixed and variable.width < high - low:
            margin = min(variable.measured - low, high - variable.measured)
            if margin < 3 * variable.width:
                names.append(name)
    shown = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    warning = (
        f"The Gaussian constraints of {shown} reach beyond the range of their global observables. RooStats cuts them "
        "off there and this package does not, so their fits can differ slightly."
    )
    return [warning] if names else []


def parameters_of(term: Term) -> tuple[str, ...]:
    return term.parameters if isinstance(term, PerBin | Smooth) else (term.parameter,)


def share_width(widths: list[float], samples: list[FlatSample]) -> list[s.Array]:
    """Absolute errors for each of the samples, whose quadrature sum has these widths relative to their total."""
    yields = np.array([sample.yields for sample in samples])
    size = np.abs(yields).sum(axis=0)
    share = np.divide(np.abs(yields), size, out=np.zeros_like(yields), where=size > 0)
    return list(np.multiply(widths, np.abs(yields.sum(axis=0))) * np.sqrt(share))


def free_name(wanted: str, taken: set[str]) -> str:
    """`wanted`, or with a number added if it is taken. The result is then taken too."""
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}_{number}"
    taken.add(name)
    return name
