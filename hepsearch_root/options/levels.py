"""The levels of tests, intervals and limits."""

from dataclasses import replace
from typing import Annotated, TypedDict

from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Level, Number

MAX_DISCOVERY_Z = 20.0

DISCOVERY_Z = Option(
    Number(above=0, at_most=MAX_DISCOVERY_Z), "The threshold of a discovery, in standard deviations.", default=5.0
)
INTERVAL_CL = Option(Level(), "The level of the two-sided interval.", default=0.68)
CL = Option(Level(), "The confidence or credibility level.", default=0.95)


class DiscoveryLevel(TypedDict, total=False):
    discovery_z: Annotated[float, DISCOVERY_Z]


class ConfidenceLevel(TypedDict, total=False):
    cl: Annotated[float, CL]


class IntervalLevel(TypedDict, total=False):
    interval_cl: Annotated[float, INTERVAL_CL]


class PowerLevel(TypedDict, total=False):
    cl: Annotated[float, replace(CL, help="The power that the sensitivity region asks for.")]
