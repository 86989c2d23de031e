"""The parts of an HS3 document that can be read.

A key that is not listed could change the likelihood, so it is refused. Only `metadata` and `misc` may hold anything.
"""

from functools import cache
from typing import Annotated, Any, Literal, NotRequired, Required

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from hepsearch_root.io.documents import STRICT
from hepsearch_root.io.roofit.classes import CLASSES

VERSION = "0.2"

Whole = Annotated[int, Field(strict=False)]
"""Some writers give every number a decimal point."""


class _Annotations(TypedDict, total=False):
    """Keys that describe an object to its reader, and change nothing."""

    title: Any
    label: Any
    description: Any
    comment: Any
    unit: Any


class Axis(_Annotations):
    """The bins of an observable, or the range of a parameter. A bound that is absent or null is infinite."""

    name: str
    min: NotRequired[float | None]
    max: NotRequired[float | None]
    nbins: NotRequired[Annotated[Whole, Field(gt=0, le=1_000_000)]]
    edges: NotRequired[list[float]]


class DataAxis(Axis):
    value: NotRequired[float]  # the value that the observable happened to have when ROOT wrote it


class Contents(TypedDict):
    contents: list[float]
    errors: NotRequired[list[float]]


Interpolation = TypedDict("Interpolation", {"type": str, "in": str, "out": NotRequired[str | None]})


class ConstraintType(TypedDict, total=False):
    """Two spellings of one key."""

    constraint: str
    constraint_type: str


class _Modifier(_Annotations, ConstraintType, total=False):
    name: str
    parameters: list[str]
    constraints: list[str | None]


class _Scalar(_Modifier, total=False):
    parameter: str
    constraint_name: str


class NormFactor(_Scalar):
    type: Literal["normfactor"]
    data: NotRequired[None]


class Factors(TypedDict):
    hi: float
    lo: float


class NormSys(_Scalar):
    type: Literal["normsys"]
    data: Factors
    interpolation: NotRequired[Whole | Interpolation]


class Templates(TypedDict):
    hi: Contents
    lo: Contents


class HistoSys(_Scalar):
    type: Literal["histosys"]
    data: Templates
    interpolation: NotRequired[Whole | Interpolation]


class Widths(TypedDict):
    vals: list[float]


class StatError(_Modifier):
    type: Literal["staterror"]
    data: NotRequired[None]


class ShapeSys(_Modifier):
    type: Literal["shapesys", "shapefactor"]
    data: NotRequired[Widths | None]


class Custom(_Annotations):
    type: Literal["custom"]
    name: str


Scalar = NormFactor | NormSys | HistoSys
Modifier = Annotated[Scalar | StatError | ShapeSys | Custom, Field(discriminator="type")]


class Sample(_Annotations):
    name: str
    data: Contents
    modifiers: NotRequired[list[Modifier]]


class StatConfig(ConstraintType, total=False):
    relThreshold: float
    constraints: list[str | None]


@with_config(STRICT)
class Channel(_Annotations):
    name: str
    type: str
    axes: Annotated[list[Axis], Field(min_length=1, max_length=3)]
    samples: Annotated[list[Sample], Field(min_length=1)]
    staterror: NotRequired[StatConfig]
    default_interpolation: NotRequired[Interpolation]


@with_config(ConfigDict(strict=True, extra="allow"))
class Node(TypedDict):
    """A distribution or function of any type. Its other keys are checked if the likelihood uses it."""

    name: str
    type: str


CONSTRAINTS = ("gaussian_dist", "normal_dist", "bifurkated_gaussian_dist", "poisson_dist")

SYNONYMS = {
    "normal_dist": "gaussian_dist",
    "argus_dist": "ARGUS_dist",
    "rate_extended_dist": "extend_pdf",
    "binsampling": "binsampling_dist",
}
KEY_SYNONYMS = {("extend_pdf", "rate"): "norm", ("extend_pdf", "distribution"): "pdf"}
"""Where the standard, ROOT's exporter and its importer have different words for one thing."""


class Histogram(TypedDict):
    axes: Annotated[list[Axis], Field(min_length=1)]
    contents: list[float]


Input = float | str

NODE_KEYS: dict[str, dict[str, Any]] = {
    **{kind: dict.fromkeys(entry.inputs, Input) for kind, entry in CLASSES.items() if entry.shape},
    **{
        kind: {"x": Input, "coefficients": list[Input]}
        for kind in ("polynomial_dist", "chebychev_dist", "bernstein_poly_dist", "polynomial")
    },
    "uniform_dist": {"x": str | list[str]},
    "histogram_dist": {"data": Histogram},
    "generic_dist": {"expression": str},
    "poisson_dist": {"x": Input, "mean": Input, "integer": NotRequired[bool]},
    "mixture_dist": {
        "summands": Annotated[list[str], Field(min_length=1)],
        "coefficients": NotRequired[list[Input] | None],
        "extended": NotRequired[bool],
    },
    "extend_pdf": {"pdf": str, "norm": Input},
    "product_dist": {"factors": Annotated[list[str], Field(min_length=1)]},
    "binsampling_dist": {"pdf": str, "observable": str, "epsilon": NotRequired[float]},
    "sum": {"summands": list[Input]},
    "product": {"factors": list[Input]},
    "generic_function": {"expression": str},
    "interpolation0d": {
        "vars": list[str],
        "nom": float,
        "high": list[float],
        "low": list[float],
        "interpolationCodes": NotRequired[list[Whole]],
    },
}
NODE_KEYS["crystalball_doublesided_dist"] |= {"alpha_R": NotRequired[Input], "n_R": NotRequired[Input]}


@cache
def node_adapter(kind: str) -> TypeAdapter[Any]:
    """The check of one type of distribution or function."""
    annotations = dict.fromkeys(_Annotations.__annotations__, NotRequired[Any])
    keys = TypedDict(kind, {"name": str, "type": str, **annotations, **NODE_KEYS[kind]})  # type: ignore[misc]
    return TypeAdapter(with_config(STRICT)(keys))


class Data(_Annotations):
    name: str
    type: str
    axes: NotRequired[list[DataAxis]]
    contents: NotRequired[list[float]]
    entries: NotRequired[list[list[float]]]
    weights: NotRequired[list[float]]
    value: NotRequired[float]
    # Error bars of the data, which a likelihood does not use.
    errors: NotRequired[Any]
    uncertainty: NotRequired[Any]


class Likelihood(_Annotations):
    name: str
    distributions: list[str]
    data: NotRequired[list[str | float] | None]
    aux_distributions: NotRequired[list[str]]


class Analysis(_Annotations, total=False):
    name: str
    likelihood: Required[str]
    parameters_of_interest: list[str]
    parameter_of_interest: list[str]  # the standard uses both spellings
    init: str
    domain: str
    domains: list[str]
    aux_likelihood_terms: list[str]
    prior: str


class Domain(_Annotations):
    name: str
    type: NotRequired[Literal["product_domain"]]
    axes: NotRequired[list[Axis] | None]


class Value(_Annotations):
    name: str
    value: float
    const: NotRequired[bool]
    # ROOT's step size for Minuit, and its bins for plots.
    err: NotRequired[float]
    relErr: NotRequired[float]
    nbins: NotRequired[Annotated[Whole, Field(gt=0, le=1_000_000)]]


class Point(_Annotations):
    name: str
    parameters: list[Value]


@with_config(ConfigDict(strict=True, extra="ignore"))
class Metadata(TypedDict):
    hs3_version: NotRequired[str]
    packages: NotRequired[Any]
    description: NotRequired[Any]


@with_config(STRICT)
class Document(_Annotations):
    distributions: list[Node]
    functions: NotRequired[list[Node]]
    data: NotRequired[list[Data]]
    likelihoods: NotRequired[list[Likelihood]]
    analyses: NotRequired[list[Analysis]]
    domains: NotRequired[list[Domain]]
    parameter_points: NotRequired[list[Point]]
    metadata: NotRequired[Metadata]
    misc: NotRequired[Any]


@with_config(ConfigDict(extra="ignore"))
class Versioned(TypedDict):
    """What every version of HS3 has."""

    metadata: NotRequired[Metadata]


VERSIONED = TypeAdapter(Versioned)
DOCUMENT = TypeAdapter(Document)
CHANNEL = TypeAdapter(Channel)
