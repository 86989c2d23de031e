"""The description of a binned likelihood: channels, samples, modifiers and parameters.

The expected count of a bin is the sum over its samples of (nominal + shifts) x factors. Modifiers of one name share
their parameter. A per-bin modifier `name` has the parameters `name[0]`, `name[1]`, ...

Every convention in which ROOT and pyhf differ is a field here. Readers set them; nothing below `io` knows a format.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ModelError

Array = NDArray[np.float64]
Values = Any
"""A per-bin field: it takes any list of numbers, and holds a read-only `Array`."""

ConstraintKind = Literal["gaussian", "poisson"]
NormInterpolation = Literal["polynomial", "exponential", "linear"]
ShapeInterpolation = Literal["polynomial", "linear", "quadratic"]


def freeze_arrays(owner: Any, *names: str) -> None:
    """Turn these fields of a frozen dataclass into read-only float arrays of its own."""
    for name in names:
        if (value := getattr(owner, name)) is not None:
            try:
                array = np.array(value, dtype=np.float64, ndmin=1)
            except (TypeError, ValueError) as error:
                raise ModelError(f"'{getattr(owner, 'name', '')}': {name} must be a list of numbers") from error
            array.flags.writeable = False
            object.__setattr__(owner, name, array)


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
    its own, numbered on.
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


Modifier = NormFactor | Lumi | NormSys | HistoSys | StatError | ShapeSys | ShapeFactor | SmoothShape


@dataclass(frozen=True)
class Gaussian:
    """An auxiliary measurement: Normal(parameter, sigma)."""

    sigma: float


@dataclass(frozen=True)
class Poisson:
    """An auxiliary count: Poisson(scale x parameter)."""

    scale: float


@dataclass(frozen=True)
class Unconstrained:
    """No auxiliary measurement."""


Constraint = Gaussian | Poisson | Unconstrained


@dataclass(frozen=True)
class Parameter:
    """Settings for a parameter; `None` keeps what its modifier implies.

    `name` is one parameter, such as `stat[3]`, or a per-bin modifier, for all its bins. By default factors start at 1
    and lie in [0, inf), and other parameters start at 0 and have no bounds. The parameter of interest always floats in
    [0, inf): its declared range is kept only for export.
    """

    name: str
    value: float | None = None
    bounds: tuple[float, float] | None = None
    fixed: bool | None = None
    constraint: Constraint | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    yields: Values
    modifiers: tuple[Modifier, ...] = ()

    def __post_init__(self) -> None:
        freeze_arrays(self, "yields")
        object.__setattr__(self, "modifiers", tuple(self.modifiers))


@dataclass(frozen=True, eq=False)
class Channel:
    """Samples over one list of bins. `edges`, `label` (the axis title) and `bin_labels` serve plots and exports."""

    name: str
    samples: tuple[Sample, ...]
    edges: Values | None = None
    label: str = ""
    bin_labels: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self, "edges")
        object.__setattr__(self, "samples", tuple(self.samples))

    @property
    def bins(self) -> int:
        return len(self.samples[0].yields)


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A whole model. `poi` names the `NormFactor` of the signal.

    With `clip_samples`, a sample's yield is set to 0 where its shifts would make it negative, as ROOT does.
    """

    channels: tuple[Channel, ...]
    poi: str = "mu"
    parameters: tuple[Parameter, ...] = ()
    clip_samples: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))
        object.__setattr__(self, "parameters", tuple(self.parameters))

    def clips(self, sample: Sample) -> bool:
        """Whether the sample is kept from going negative. One that has no shifts keeps its negative yields."""
        return self.clip_samples and any(isinstance(modifier, HistoSys) for modifier in sample.modifiers)

    def is_signal(self, sample: Sample) -> bool:
        return any(isinstance(modifier, NormFactor) and modifier.name == self.poi for modifier in sample.modifiers)
