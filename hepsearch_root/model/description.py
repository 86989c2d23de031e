"""The description of a binned likelihood, in which nothing is implied.

Every parameter is declared, and none is singled out as the one of interest. A bin expects the sum over its samples of

    (yields + shifts, floored and normalised if the sample says so) x all other effects,

plus its bin errors. Every reader ends here and every writer starts here. The conventions in which tools differ are
fields of a sample or an effect, so models from different tools can be joined.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Generic, Literal, Self, TypeVar

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.model.densities import Shape, bin_shares
from hepsearch_root.model.formulas import Value, parameters_in, substitute

Values = Any
"""A per-bin field: it takes any list of numbers, and holds a read-only `Array`."""

NormInterpolation = Literal["polynomial", "exponential", "linear", "blended"]
ShapeInterpolation = Literal["polynomial", "linear", "quadratic"]
Role = Literal["signal", "control", "validation"]
Kind = Literal["factor", "systematic", "staterror", "shapesys", "shapefactor", "smooth", "other"]

FOR_READERS = {"likelihood": False}
"""Field metadata for what serves plots, tables and exports, and changes no fit."""


def freeze_arrays(owner: Any, *names: str) -> None:
    """Turn these fields of a frozen dataclass into read-only float arrays. One that is so already is shared."""
    for name in names:
        if (value := getattr(owner, name)) is not None and not _is_frozen(value):
            try:
                array = np.array(value, dtype=np.float64, ndmin=1)
            except (TypeError, ValueError) as error:
                raise ModelError(f"'{getattr(owner, 'name', '')}': {name} must be a list of numbers") from error
            array.flags.writeable = False
            object.__setattr__(owner, name, array)


def _is_frozen(value: Any) -> bool:
    is_own_array = type(value) is np.ndarray and value.ndim > 0 and value.base is None
    return is_own_array and value.dtype == np.float64 and not value.flags.writeable


@dataclass(frozen=True)
class Gaussian:
    """An auxiliary measurement: Normal(parameter, sigma).

    With `sigma_below`, that is the width where the parameter is below its measurement, and `sigma` that above it.
    """

    sigma: float
    sigma_below: float | None = None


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
    """A parameter, which starts at `value`.

    `nominal` is the value at which it changes nothing. Its auxiliary measurement is the one expected there, unless the
    workspace gives another. `kind` and `groups` sort it in tables, and `kind` chooses its default prior.

    With `penalties` it is discrete: it takes the values 0, 1, ..., each of which adds its penalty to the NLL.
    """

    name: str
    value: float
    bounds: tuple[float, float] = (-np.inf, np.inf)
    fixed: bool = False
    constraint: Constraint = Unconstrained()
    nominal: float = 0.0
    kind: Kind = field(default="other", metadata=FOR_READERS)
    groups: tuple[str, ...] = field(default=(), metadata=FOR_READERS)
    penalties: tuple[float, ...] = ()

    @property
    def family(self) -> str:
        """The name without a bin's index: `stat` for `stat[3]`."""
        stem, bracket, index = self.name.rpartition("[")
        return stem if bracket and index[:-1].isdigit() else self.name

    @property
    def is_constrained(self) -> bool:
        return not isinstance(self.constraint, Unconstrained)


class _Effect(ABC):
    """What every kind of effect can do. The edits of a model are written in these terms."""

    @property
    @abstractmethod
    def parameters(self) -> tuple[str, ...]:
        """The parameters that it depends on."""

    @abstractmethod
    def substituted(self, new: Mapping[str, Any]) -> Self:
        """The effect with its parameters replaced by other names; or in a formula or a density, by any values."""

    @abstractmethod
    def without(self, values: Mapping[str, float]) -> Self | None:
        """What is left once these parameters, some of which it has, are removed at these values; if anything is."""

    @abstractmethod
    def in_bin(self, index: int) -> Self:
        """The effect on one bin alone."""

    def scaled(self, factor: float) -> Self:
        """The same relative effect, on a sample with `factor` times the events."""
        return self


def free_factor(name: str, kind: Kind = "factor") -> Parameter:
    """A factor that starts at 1, and floats in [0, inf)."""
    return Parameter(name, 1.0, (0.0, np.inf), nominal=1.0, kind=kind)


def unit_gaussian(name: str, kind: Kind = "systematic") -> Parameter:
    """A parameter in standard deviations."""
    return Parameter(name, 0.0, constraint=Gaussian(1.0), kind=kind)


@dataclass(frozen=True)
class Scale(_Effect):
    """A factor on all bins: a parameter, a number or a formula."""

    value: Value
    kind: Literal["scale"] = "scale"

    @property
    def parameters(self) -> tuple[str, ...]:
        return parameters_in(self.value)

    def substituted(self, new: Mapping[str, Any]) -> Self:
        return replace(self, value=substitute(self.value, new))

    def without(self, values: Mapping[str, float]) -> Self | None:
        left = self.substituted(values)
        return None if left == Scale(1.0) else left

    def in_bin(self, index: int) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class PerBin(_Effect):
    """A factor for each bin: the parameter named, or 1 for `None`.

    `errors` are the sample's own absolute errors, from which the constraints were made, if they are known.
    """

    factors: tuple[str | None, ...]
    errors: Values | None = field(default=None, metadata=FOR_READERS)
    kind: Literal["per_bin"] = "per_bin"

    def __post_init__(self) -> None:
        freeze_arrays(self, "errors")

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(name for name in self.factors if name is not None)

    def substituted(self, new: Mapping[str, Any]) -> Self:
        return replace(self, factors=tuple(name and new.get(name, name) for name in self.factors))

    def without(self, values: Mapping[str, float]) -> Self | None:
        left = self.substituted(dict.fromkeys(values))
        return left if left.parameters else None

    def in_bin(self, index: int) -> Self:
        errors = None if self.errors is None else self.errors[index]
        return replace(self, factors=(self.factors[index],), errors=errors)

    def scaled(self, factor: float) -> Self:
        return self if self.errors is None else replace(self, errors=factor * self.errors)


class _Interpolated(_Effect):
    """An effect that is given at -1 and +1 of one parameter."""

    parameter: str

    @property
    def parameters(self) -> tuple[str, ...]:
        return (self.parameter,)

    def substituted(self, new: Mapping[str, Any]) -> Self:
        return replace(self, parameter=new.get(self.parameter, self.parameter))  # type: ignore[type-var]

    def without(self, values: Mapping[str, float]) -> None:
        return None


@dataclass(frozen=True)
class Overall(_Interpolated):
    """A factor on all bins that is `up` at +1 and `down` at -1.

    "exponential" is a power law on each side (HistFactory's code 1), and "linear" a straight line (code 0).
    "polynomial" joins the two power laws by a sixth-degree polynomial inside [-1, 1] (code 4). "blended" joins their
    logarithms inside [-1/2, 1/2], as an asymmetric lnN does in Combine.
    """

    parameter: str
    up: float
    down: float
    interpolation: NormInterpolation = "polynomial"
    kind: Literal["overall"] = "overall"

    def in_bin(self, index: int) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Shift(_Interpolated):
    """A shift along the straight lines that reach the yields `up` at +1 and `down` at -1.

    Inside [-width, width], "polynomial" joins them in sixth degree (ROOT's code 4, pyhf's code4p). "quadratic" is a
    parabola inside [-1, 1] (code 2), and "linear" has a corner at 0 (code 0).
    """

    parameter: str
    up: Values
    down: Values
    interpolation: ShapeInterpolation = "polynomial"
    width: float = 1.0
    kind: Literal["shift"] = "shift"

    def __post_init__(self) -> None:
        freeze_arrays(self, "up", "down")

    def in_bin(self, index: int) -> Self:
        return replace(self, up=self.up[index], down=self.down[index])

    def scaled(self, factor: float) -> Self:
        return replace(self, up=factor * self.up, down=factor * self.down)


@dataclass(frozen=True, eq=False)
class LogShift(_Interpolated):
    """A factor for each bin, whose logarithm is `up` at +1 and `down` at -1, and is interpolated as a `Shift` is."""

    parameter: str
    up: Values
    down: Values
    width: float = 1.0
    kind: Literal["log_shift"] = "log_shift"

    def __post_init__(self) -> None:
        freeze_arrays(self, "up", "down")

    def in_bin(self, index: int) -> Self:
        return replace(self, up=self.up[index], down=self.down[index])


@dataclass(frozen=True, eq=False)
class BinError(_Effect):
    """For each bin, a parameter x (or `None`) that adds x times the bin's error to the yield.

    The errors scale with the sample's `Scale` and `Overall` effects. Where several samples name the same parameter,
    their errors add in quadrature. Such a parameter acts in one bin, and in no other way.
    """

    terms: tuple[str | None, ...]
    errors: Values
    kind: Literal["bin_error"] = "bin_error"

    def __post_init__(self) -> None:
        freeze_arrays(self, "errors")

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(name for name in self.terms if name is not None)

    def substituted(self, new: Mapping[str, Any]) -> Self:
        return replace(self, terms=tuple(name and new.get(name, name) for name in self.terms))

    def without(self, values: Mapping[str, float]) -> Self | None:
        left = self.substituted(dict.fromkeys(values))
        return left if left.parameters else None

    def in_bin(self, index: int) -> Self:
        return replace(self, terms=(self.terms[index],), errors=self.errors[index])

    def scaled(self, factor: float) -> Self:
        return replace(self, errors=factor * self.errors)


@dataclass(frozen=True, eq=False)
class Density(_Effect):
    """A factor for each bin: its share of a density. The sample's `yields` are then its total, the same in each bin.

    `edges` are those of the channel. The density is normalised over `range`, by default that of the edges. With a wider
    one, several channels can be parts of one spectrum, and a peak can lie partly outside the bins.
    """

    shape: Shape
    edges: Values
    range: tuple[float, float] | None = None
    kind: Literal["density"] = "density"

    def __post_init__(self) -> None:
        freeze_arrays(self, "edges")

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.shape.parameters

    def substituted(self, new: Mapping[str, Any]) -> Self:
        return replace(self, shape=self.shape.substituted(new))

    def without(self, values: Mapping[str, float]) -> Self:
        return self.substituted(values)

    def in_bin(self, index: int) -> Self:
        return replace(self, edges=self.edges[index : index + 2], range=self.limits)

    @property
    def limits(self) -> tuple[float, float]:
        """The range over which it is normalised."""
        return self.range or (float(self.edges[0]), float(self.edges[-1]))

    def shares(self, parameters: Mapping[str, Any]) -> Any:
        """The factors at these parameters; see `bin_shares`."""
        return bin_shares(self.shape, self.edges, self.limits, parameters)


Effect = Scale | PerBin | Overall | Shift | LogShift | BinError | Density

AnyModifier = TypeVar("AnyModifier", covariant=True)


@dataclass(frozen=True, eq=False)
class Sample(Generic[AnyModifier]):
    """One process in one channel. In a `Description`, its `modifiers` are effects.

    With a `floor`, the yields plus their shifts are raised to at least that; ROOT's is 0. If the sample is
    `normalised`, they are then scaled back to the total of `yields`, and so are its `LogShift` effects.

    Figures show it by its `label`, typeset if that `is_latex`, in its `colour`, and below those of a lower `order`.
    """

    name: str = field(metadata=FOR_READERS)
    yields: Values
    modifiers: tuple[AnyModifier, ...] = ()
    floor: float | None = None
    normalised: bool = False
    label: str = field(default="", metadata=FOR_READERS)
    is_latex: bool = field(default=False, metadata=FOR_READERS)
    colour: str = field(default="", metadata=FOR_READERS)
    order: int | None = field(default=None, metadata=FOR_READERS)

    def __post_init__(self) -> None:
        freeze_arrays(self, "yields")
        object.__setattr__(self, "modifiers", tuple(self.modifiers))


@dataclass(frozen=True, eq=False)
class Channel(Generic[AnyModifier]):
    """Samples over one list of bins. `label` is the title of the axis, which is typeset if it `is_latex`.

    A scan fits a channel whose `role` is "control" together with each of the others.
    """

    name: str = field(metadata=FOR_READERS)
    samples: tuple[Sample[AnyModifier], ...]
    edges: Values | None = None
    label: str = field(default="", metadata=FOR_READERS)
    bin_labels: tuple[str, ...] | None = field(default=None, metadata=FOR_READERS)
    role: Role = "signal"
    is_latex: bool = field(default=False, metadata=FOR_READERS)

    def __post_init__(self) -> None:
        freeze_arrays(self, "edges")
        object.__setattr__(self, "samples", tuple(self.samples))

    @property
    def bins(self) -> int:
        return len(self.samples[0].yields)


@dataclass(frozen=True, eq=False)
class Description:
    """A whole model."""

    channels: tuple[Channel[Effect], ...]
    parameters: tuple[Parameter, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))
        object.__setattr__(self, "parameters", tuple(self.parameters))

    @cached_property
    def by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    def effects(self) -> Iterator[tuple[Channel[Effect], Sample[Effect], Effect]]:
        """Every effect, with where it acts."""
        for channel in self.channels:
            for sample in channel.samples:
                for effect in sample.modifiers:
                    yield channel, sample, effect


def parameters_of(*samples: Sample[Effect]) -> list[str]:
    """The parameters that act on these samples, in the order of their first use."""
    return list(dict.fromkeys(name for sample in samples for effect in sample.modifiers for name in effect.parameters))


def checksum_of(*parts: Any) -> str:
    """A checksum of descriptions and arrays, as far as they define a likelihood.

    Numbers count in single precision, so that rounding on another machine does not change it. A field that has its
    default does not count, so that adding a field to the description does not change it either.
    """
    checksum = hashlib.sha256()

    def add(part: Any) -> None:
        if part is None or isinstance(part, str):
            checksum.update(f"{part!r},".encode())
        elif is_dataclass(part):
            checksum.update(type(part).__name__.encode())
            for declared in fields(part):
                value = getattr(part, declared.name)
                is_default = not isinstance(value, np.ndarray) and value == declared.default
                if declared.metadata.get("likelihood", True) and not is_default:
                    add((declared.name, value))
        elif isinstance(part, tuple | list):
            checksum.update(f"{len(part)}:".encode())
            for item in part:
                add(item)
        else:
            checksum.update((np.asarray(part, dtype="<f4") + np.float32(0)).tobytes() + b";")

    with np.errstate(over="ignore"):
        add(parts)
    return checksum.hexdigest()
