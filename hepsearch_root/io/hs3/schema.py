"""The parts of an HS3 document that a binned HistFactory model uses. Other keys are let through."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

VERSION = "0.2"

_NUMBERS = ConfigDict(strict=True, allow_inf_nan=False)

Whole = Annotated[int, Field(strict=False)]
"""Some writers give every number a decimal point."""


class Axis(TypedDict):
    name: str
    min: NotRequired[float]
    max: NotRequired[float]
    nbins: NotRequired[Annotated[Whole, Field(gt=0, le=1_000_000)]]
    edges: NotRequired[list[float]]


class Contents(TypedDict):
    contents: list[float]
    errors: NotRequired[list[float]]


class _Scalar(TypedDict):
    name: str
    parameter: NotRequired[str]
    constraint: NotRequired[str]
    constraint_name: NotRequired[str]
    constraint_type: NotRequired[str]
    interpolation: NotRequired[Whole]


class NormFactor(_Scalar):
    type: Literal["normfactor"]


class Factors(TypedDict):
    hi: float
    lo: float


class NormSys(_Scalar):
    type: Literal["normsys"]
    data: Factors


class Templates(TypedDict):
    hi: Contents
    lo: Contents


class HistoSys(_Scalar):
    type: Literal["histosys"]
    data: Templates


class Widths(TypedDict):
    vals: list[float]


class PerBin(TypedDict):
    type: Literal["staterror", "shapesys", "shapefactor"]
    name: NotRequired[str]
    parameters: NotRequired[list[str]]
    constraint: NotRequired[str]
    constraint_type: NotRequired[str]
    constraints: NotRequired[Any]
    data: NotRequired[Widths]


class Custom(TypedDict):
    type: Literal["custom"]
    name: str


Modifier = Annotated[NormFactor | NormSys | HistoSys | PerBin | Custom, Field(discriminator="type")]


class Sample(TypedDict):
    name: str
    data: Contents
    modifiers: NotRequired[list[Modifier]]


class StatConfig(TypedDict):
    relThreshold: NotRequired[float]
    constraint: NotRequired[str]


@with_config(_NUMBERS)
class Channel(TypedDict):
    name: str
    axes: Annotated[list[Axis], Field(min_length=1, max_length=3)]
    samples: Annotated[list[Sample], Field(min_length=1)]
    staterror: NotRequired[StatConfig]


@with_config(ConfigDict(strict=True, extra="allow"))
class Node(TypedDict):
    """A distribution or function of any type."""

    name: str
    type: str


class Data(TypedDict):
    name: str
    type: str
    axes: NotRequired[list[Axis]]
    contents: NotRequired[list[float]]
    entries: NotRequired[list[list[float]]]
    weights: NotRequired[list[float]]


class Likelihood(TypedDict):
    name: str
    distributions: list[str]
    data: NotRequired[list[str]]
    aux_distributions: NotRequired[list[str]]


class Analysis(TypedDict):
    likelihood: str
    parameters_of_interest: NotRequired[list[str]]


class Domain(TypedDict):
    name: str
    axes: NotRequired[list[Axis] | None]


class Value(TypedDict):
    name: str
    value: float
    const: NotRequired[bool]


class Point(TypedDict):
    name: str
    parameters: list[Value]


class Metadata(TypedDict):
    hs3_version: NotRequired[str]


@with_config(_NUMBERS)
class Document(TypedDict):
    distributions: list[Node]
    functions: NotRequired[list[Node]]
    data: NotRequired[list[Data]]
    likelihoods: NotRequired[list[Likelihood]]
    analyses: NotRequired[list[Analysis]]
    domains: NotRequired[list[Domain]]
    parameter_points: NotRequired[list[Point]]
    metadata: NotRequired[Metadata]


DOCUMENT = TypeAdapter(Document)
CHANNEL = TypeAdapter(Channel)
