"""HistFactory's way to write a model: channels, samples, and modifiers that imply their parameters.

The expected count of a bin is the sum over its samples of (nominal + shifts) x factors. Modifiers of one name share
their parameter. A per-bin modifier `name` has the parameters `name[0]`, `name[1]`, ...

A `Workspace` expands a `ModelSpec` once, into the explicit `Description` that everything else works on.
"""

from dataclasses import dataclass
from typing import Literal

from hepsearch_root.model import description
from hepsearch_root.model.description import (
    Channel,
    Constraint,
    Effect,
    Gaussian,
    NormInterpolation,
    Poisson,
    Sample,
    ShapeInterpolation,
    Unconstrained,
    Values,
    freeze_arrays,
)

__all__ = [
    "Channel",
    "Constraint",
    "Gaussian",
    "HistoSys",
    "Lumi",
    "ModelSpec",
    "Modifier",
    "NormFactor",
    "NormSys",
    "Parameter",
    "Poisson",
    "Sample",
    "ShapeFactor",
    "ShapeSys",
    "SmoothShape",
    "StatError",
    "Unconstrained",
]

ConstraintKind = Literal["gaussian", "poisson"]


@dataclass(frozen=True, eq=False)
class NormFactor:
    """A factor that is the parameter itself: free in [0, inf), unless a `Parameter` says otherwise.

    Listing it twice on a sample squares it.
    """

    name: str


@dataclass(frozen=True, eq=False)
class Lumi:
    """A factor that is the parameter itself, measured as 1 with a Gaussian error `sigma`."""

    name: str
    sigma: float


@dataclass(frozen=True, eq=False)
class NormSys:
    """A factor that is `up` at +1 and `down` at -1 of a unit Gaussian parameter.

    "polynomial" is a power law outside [-1, 1] and a matching sixth-degree polynomial inside (ROOT's and pyhf's
    default, "code 4"). "exponential" is the power law throughout (code 1), and "linear" two straight lines (code 0).
    """

    name: str
    up: float
    down: float
    interpolation: NormInterpolation = "polynomial"


@dataclass(frozen=True, eq=False)
class HistoSys:
    """A shift that makes the yields `up` at +1 and `down` at -1 of a unit Gaussian parameter.

    All three interpolations are straight lines outside [-1, 1]. Inside, "polynomial" is of sixth degree (ROOT's code 4,
    pyhf's code4p), "quadratic" a parabola (code 2), and "linear" has a corner at 0 (code 0).
    """

    name: str
    up: Values
    down: Values
    interpolation: ShapeInterpolation = "polynomial"

    def __post_init__(self) -> None:
        freeze_arrays(self, "up", "down")


@dataclass(frozen=True, eq=False)
class StatError:
    """One factor per bin for the simulation's statistical error, shared by the channel's samples that carry it.

    `errors` are absolute. The relative width is their quadrature sum over the sum of those samples' yields. A bin whose
    width is zero, or below `threshold`, has a fixed factor. If several channels use the name, each has parameters of
    its own, numbered on. Where the yields cancel, a factor would do nothing, so the error is added instead.
    """

    name: str
    errors: Values
    constraint: ConstraintKind = "gaussian"
    threshold: float = 0.0

    def __post_init__(self) -> None:
        freeze_arrays(self, "errors")


@dataclass(frozen=True, eq=False)
class ShapeSys:
    """One constrained factor per bin of one sample. `errors` are absolute; a bin with none has a fixed factor."""

    name: str
    errors: Values
    constraint: ConstraintKind = "poisson"

    def __post_init__(self) -> None:
        freeze_arrays(self, "errors")


@dataclass(frozen=True, eq=False)
class ShapeFactor:
    """One free factor per bin, shared by all samples and channels that carry it."""

    name: str


@dataclass(frozen=True, eq=False)
class SmoothShape:
    """The factor exp(sum over k of `name[k]` x `basis[k, bin]`), with free parameters that start at 0.

    An exponential of a polynomial, a power law and the dijet function all have this form.
    """

    name: str
    basis: Values

    def __post_init__(self) -> None:
        freeze_arrays(self, "basis")


Modifier = NormFactor | Lumi | NormSys | HistoSys | StatError | ShapeSys | ShapeFactor | SmoothShape | Effect
"""An explicit effect may stand among them. A `Parameter` declares what it uses, unless another modifier implies it."""


@dataclass(frozen=True)
class Parameter:
    """Settings for a parameter; `None` keeps what its modifier implies.

    `name` is one parameter, such as `stat[3]`, or a per-bin modifier, for all its bins. By default factors start at 1
    and lie in [0, inf), and other parameters start at 0 and have no bounds. For the range of a parameter of
    interest, see `Workspace.parameters`.
    """

    name: str
    value: float | None = None
    bounds: tuple[float, float] | None = None
    fixed: bool | None = None
    constraint: Constraint | None = None


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A whole model. `poi` names the parameter of interest, or several, or with `()` none.

    With `clip_samples`, a sample's yield is set to 0 where its shifts would make it negative, as ROOT does.
    Among the `parameters` may be whole declarations, for what explicit effects use.
    """

    channels: tuple[Channel[Modifier], ...]
    poi: str | tuple[str, ...] = "mu"
    parameters: tuple[Parameter | description.Parameter, ...] = ()
    clip_samples: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))
        object.__setattr__(self, "parameters", tuple(self.parameters))

    @property
    def pois(self) -> tuple[str, ...]:
        return (self.poi,) if isinstance(self.poi, str) else tuple(self.poi)
