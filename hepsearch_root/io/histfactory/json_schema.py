"""The shape of a HistFactory JSON workspace, version 1.0.0."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from hepsearch_root.io.documents import STRICT

VERSION = "1.0.0"


class Factor(TypedDict):
    name: str
    type: Literal["normfactor", "shapefactor", "lumi"]
    data: NotRequired[None]


class Errors(TypedDict):
    name: str
    type: Literal["staterror", "shapesys"]
    data: list[float]


class Factors(TypedDict):
    hi: float
    lo: float


class NormSys(TypedDict):
    name: str
    type: Literal["normsys"]
    data: Factors


class Templates(TypedDict):
    hi_data: list[float]
    lo_data: list[float]


class HistoSys(TypedDict):
    name: str
    type: Literal["histosys"]
    data: Templates


Modifier = Annotated[Factor | Errors | NormSys | HistoSys, Field(discriminator="type")]


class Sample(TypedDict):
    name: str
    data: list[float]
    modifiers: list[Modifier]


class Channel(TypedDict):
    name: str
    samples: list[Sample]


class Observation(TypedDict):
    name: str
    data: list[float]


class Setting(TypedDict):
    name: str
    inits: NotRequired[list[float]]
    bounds: NotRequired[list[Annotated[list[float], Field(min_length=2, max_length=2)]]]
    fixed: NotRequired[bool]
    auxdata: NotRequired[list[float]]
    sigmas: NotRequired[list[float]]
    factors: NotRequired[list[float]]


class Config(TypedDict):
    poi: str
    parameters: list[Setting]


class Measurement(TypedDict):
    name: str
    config: Config


@with_config(STRICT)
class Document(TypedDict):
    channels: list[Channel]
    observations: list[Observation]
    measurements: list[Measurement]
    version: NotRequired[Literal["1.0.0"]]


DOCUMENT = TypeAdapter(Document)
