"""What a datacard says, line by line, before any shapes file is opened."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from hepsearch_root.errors import InputError

Range = tuple[float, float]

LOG_NORMALS = ("lnN", "lnU")
LINEAR = ("trG", "unif")
SHAPES = ("shape", "shapeN", "shape?", "shapeU")
TYPES = (*LOG_NORMALS, *LINEAR, "gmN", "gmM", *SHAPES)
"""The types of the lines that have an entry for each column."""

DATA = "data_obs"
"""The process under which the observed histogram is looked up."""

FROM_HISTOGRAM = -1.0
"""As a rate or an observation, this stands for the integral of the histogram."""

FLOOR = 1e-9
"""Combine raises each bin of a template to this: as a share of its total, or under autoMCStats in events."""

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Column(NamedTuple):
    """One process in one channel."""

    channel: str
    process: str

    def __str__(self) -> str:
        return f"channel '{self.channel}', process '{self.process}'"


class Entry(NamedTuple):
    """What a nuisance line has in one column: `value`, or `down/value`.

    `template` is the name in its histograms, which a later edit of the nuisance's name does not change.
    """

    value: float
    down: float | None
    template: str

    @property
    def kappas(self) -> tuple[float, float]:
        """As a log-normal: the factors at -1 and +1."""
        return 1 / self.value if self.down is None else self.down, self.value


@dataclass
class Nuisance:
    """A line with an entry for each column. `entries` has only those with an effect.

    `arguments` are the numbers before the entries: the count of a gmN, and the range of a unif.
    """

    line: int
    name: str
    type: str
    arguments: tuple[float, ...]
    entries: dict[Column, Entry]


@dataclass
class Shapes:
    """A `shapes` line. `nominal` and `varied` are the patterns of the paths in the file."""

    line: int
    file: str
    nominal: str = ""
    varied: str = ""


@dataclass
class Param:
    """A `param` line: a Gaussian constraint."""

    line: int
    name: str
    mean: float
    sigma_below: float
    sigma_above: float
    bounds: Range | None


@dataclass
class Variable:
    """The parameter that a `rateParam` or `extArg` line defines."""

    line: int
    name: str
    value: float
    bounds: Range = (-math.inf, math.inf)
    fixed: bool = False


@dataclass
class Formula:
    """The formula that a `rateParam` line defines. `@0` in its text is the first of the arguments."""

    line: int
    name: str
    text: str
    arguments: tuple[str, ...]


@dataclass
class Imported:
    """A `rateParam` or `extArg` line that takes its object from `file.root:workspace`."""

    line: int
    name: str
    source: str


@dataclass
class McStats:
    """An `autoMCStats` line."""

    line: int
    threshold: float
    include_signal: bool
    hist_mode: int


@dataclass
class Card:
    """A whole card. `observed` has every channel in order, with `None` if the card has no data.

    `rate_params` has, for each column, the names in `definitions` that multiply it. `groups` has the members of each
    group, and the line that names each. `renamed` has the new name of each parameter that an edit renamed everywhere.
    """

    observed: dict[str, float | None]
    rates: dict[Column, float]
    signals: set[str]
    shapes: dict[Column, Shapes]
    observation_line: int
    rate_line: int
    nuisances: list[Nuisance] = field(default_factory=list)
    params: list[Param] = field(default_factory=list)
    definitions: dict[str, Variable | Formula | Imported] = field(default_factory=dict)
    rate_params: dict[Column, list[str]] = field(default_factory=dict)
    mc_stats: dict[str, McStats] = field(default_factory=dict)
    groups: dict[str, dict[str, int]] = field(default_factory=dict)
    flat_params: set[str] = field(default_factory=set)
    discretes: dict[str, int] = field(default_factory=dict)
    frozen: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """All that the card gives a name to: parameters and formulas."""
        constrained = [each.name for each in self.nuisances] + [each.name for each in self.params]
        return list(dict.fromkeys([*constrained, *self.definitions, *sorted(self.flat_params), *self.discretes]))


@contextmanager
def at_line(line: int, about: object = "") -> Iterator[None]:
    """Begin the message of an input error in the block with the line's number, and with what it is about."""
    try:
        yield
    except InputError as error:
        place = f"line {line}, {about}" if about else f"line {line}"
        raise type(error)(f"{place}: {error}") from error


def is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None and math.isfinite(float(word))


def number(word: str, what: str) -> float:
    if not is_number(word):
        raise InputError(f"{what} must be a number, not '{word}'")
    return float(word)


def parameter_name(word: str) -> str:
    """The name that Combine gives to the nuisance parameter of a line that begins with this word."""
    name = word.removesuffix("[nofloat]")
    return f"theta{name}" if re.match("[0-9]", name) else name


def read_entry(word: str, kind: str, name: str) -> Entry | None:
    """One entry of a nuisance line of this type, or `None` if it has no effect."""
    if not word.strip("-"):
        return None
    if "/" in word:
        if kind not in (*LOG_NORMALS, "shape?"):
            raise InputError(f"'{word}' is asymmetric, which only lnN, lnU and shape? can be")
        below, _, above = word.partition("/")
        down = number(below, "the down factor")
        up = number(above, "the up factor")
        if min(down, up) <= 0:
            raise InputError(f"both factors of '{word}' must be above 0")
        return None if down == up == 1 else Entry(up, down, name)
    value = number(word, "an entry")
    if value < 0 and kind not in LINEAR:
        raise InputError(f"the entry {word} is negative, which one of type {kind} cannot be")
    if value == 0 or (value == 1 and kind in LOG_NORMALS):
        return None
    return Entry(value, None, name)
