"""Densities of one observable x, and their shares of each bin. The formulas of each kind are in `integrals`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import integrals
from hepsearch_root.model.formulas import Operation, Value, evaluate, parameters_in, substitute
from hepsearch_root.model.integrals import FAR, Integrals
from hepsearch_root.numerics.arrays import Array

MAX_NESTING = 20
"""The limit on sums within sums."""


@dataclass(frozen=True)
class Shape:
    """A density up to its norm. Each of its `arguments` is a number, a parameter's name or a formula.

    `KINDS` lists the arguments of each kind. Beside those of fixed length:

    - "polynomial" has the coefficients of 1, x, x^2, ...
    - "chebychev" has those of T_1, T_2, ... on the range; that of T_0 is 1.
    - "bernstein" has those of all the basis polynomials of one degree on the range.
    - "histogram" has the contents of the bins between its `edges`, and is flat in each.
    - "formula" has one formula of `OBSERVABLE`.
    - "sum" has the fractions of its `parts`, each of which is normalised over the range. With one fraction fewer than
      parts, the last part takes the rest. With as many, they are scaled to a total of 1.
    - "choice" is the one of its `parts` that its argument counts, from 0: a discrete parameter (see `envelope`).

    `quoted` names the values that describe it in a table of results, if those are not its arguments.

    Examples
    --------
    >>> core = Shape("gaussian", ("mass", 1.5))
    >>> Shape("sum", ("core_fraction",), parts=(core, Shape("gaussian", ("mass", 4.0)))).parameters
    ('core_fraction', 'mass')
    """

    kind: str
    arguments: tuple[Value, ...] = ()
    parts: tuple["Shape", ...] = ()
    edges: tuple[float, ...] = ()
    quoted: tuple[tuple[str, Value], ...] = field(default=(), metadata={"likelihood": False})

    def __post_init__(self) -> None:
        arguments = tuple(x if isinstance(x, str | Operation) else float(x) for x in self.arguments)
        vars(self).update(arguments=arguments, parts=tuple(self.parts), edges=tuple(map(float, self.edges)))
        _check(self)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The parameters that it depends on, in the order of their first use."""
        return self.acting({})

    def acting(self, chosen: Mapping[str, int]) -> tuple[str, ...]:
        """The parameters that it depends on when these discrete parameters have these values."""
        own = [name for argument in self.arguments for name in parameters_in(argument)]
        parts = [self.parts[chosen[own[0]]]] if self.kind == "choice" and own and own[0] in chosen else self.parts
        return tuple(dict.fromkeys(own + [name for part in parts for name in part.acting(chosen)]))

    def walk(self) -> Iterator["Shape"]:
        """The shape, and all shapes within it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def is_peak(self) -> bool:
        """Whether it can be normalised over an infinite range."""
        return all(part.is_peak for part in self.parts) if self.parts else KINDS[self.kind].is_peak

    @property
    def is_template(self) -> bool:
        """Whether it is made of histograms alone."""
        return all(part.is_template for part in self.parts) if self.parts else self.kind == "histogram"

    def substituted(self, replacements: Mapping[str, Value]) -> "Shape":
        """The shape with these parameters replaced, by other names, numbers or formulas."""
        return replace(
            self,
            arguments=tuple(substitute(argument, replacements) for argument in self.arguments),
            parts=tuple(part.substituted(replacements) for part in self.parts),
            quoted=tuple((name, substitute(value, replacements)) for name, value in self.quoted),
        )


def bin_shares(shape: Shape, edges: ArrayLike, limits: tuple[float, float], parameters: Mapping[str, Any]) -> Any:
    """The share of each bin in a density that is normalised between `limits`. NaN if it is negative or undefined.

    >>> bin_shares(Shape("gaussian", ("mass", 2.0)), [123, 125, 127], (-np.inf, np.inf), {"mass": 125}).round(4)
    array([0.3413, 0.3413])
    """
    found = bin_integrals(shape, edges, limits, parameters, parameters)
    with np.errstate(all="ignore"):
        return found.bins / found.total


def bin_integrals(
    shape: Shape,
    edges: ArrayLike,
    limits: tuple[float, float],
    parameters: Mapping[str, Any],
    start: Mapping[str, float],
) -> Integrals:
    """The shares before their division, which the compiler makes once for all bins.

    `parameters` may be traced. `start` has numbers for them, at which choices such as that of a quadrature are made.
    """
    edges = np.asarray(edges, dtype=np.float64)
    below = [limits[0]] if limits[0] < edges[0] else []
    above = [limits[1]] if limits[1] > edges[-1] else []
    all_edges = np.concatenate([below, edges, above]).clip(-FAR, FAR)
    with np.errstate(all="ignore"):
        found = _over_range(shape, all_edges, parameters, start)
    return Integrals(found.bins[len(below) : len(below) + len(edges) - 1], found.total)


def _over_range(shape: Shape, edges: Array, parameters: Mapping[str, Any], start: Mapping[str, float]) -> Integrals:
    """The integrals of bins that fill the whole range."""
    if shape.kind == "formula":
        return integrals.with_sum(integrals.of_formula(shape.arguments[0], edges, parameters, start))
    arguments = [evaluate(argument, parameters) for argument in shape.arguments]
    between = KINDS[shape.kind].integrals
    match shape.kind:
        case "choice":
            return _choice(arguments[0], shape.parts, lambda part: _over_range(part, edges, parameters, start))
        case "sum":
            parts = [_over_range(part, edges, parameters, start) for part in shape.parts]
            return integrals.weighted_sum(parts, arguments)
        case "histogram":
            return integrals.with_sum(integrals.histogram(edges, np.array(shape.edges), arguments))
        case "argus":
            return integrals.with_sum(integrals.argus(edges, *arguments))
        case "polynomial" | "chebychev" | "bernstein":
            return between(edges, *arguments)
        case "gaussian" | "crystal_ball":
            between = partial(between, start=[evaluate(argument, start) for argument in shape.arguments])
    return Integrals(between(edges, *arguments), between(edges[[0, -1]], *arguments)[0])


def _choice(index: Any, parts: Sequence[Shape], integrals_of: Callable[[Shape], Integrals]) -> Integrals:
    if not hasattr(index, "tape"):
        return integrals_of(parts[int(index)])
    chosen = integrals_of(parts[0])
    for number, part in enumerate(parts[1:], start=1):
        pairs = zip(integrals_of(part), chosen, strict=True)
        chosen = Integrals(*(np.where(index == number, new, old) for new, old in pairs))
    return chosen


class Kind(NamedTuple):
    """A kind of shape: the names of its arguments (`None` for any number), and its integrals between edges."""

    arguments: tuple[str, ...] | None
    integrals: Callable[..., Any]
    is_peak: bool = False


KINDS: dict[str, Kind] = {
    "gaussian": Kind(("mean", "sigma"), integrals.gaussian, is_peak=True),
    "bifurcated_gaussian": Kind(("mean", "sigma_below", "sigma_above"), integrals.bifurcated_gaussian, is_peak=True),
    "crystal_ball": Kind(("mean", "sigma", "alpha", "n"), integrals.crystal_ball, is_peak=True),
    "double_crystal_ball": Kind(
        ("mean", "sigma_below", "sigma_above", "alpha_below", "n_below", "alpha_above", "n_above"),
        integrals.double_crystal_ball,
        is_peak=True,
    ),
    "breit_wigner": Kind(("mean", "width"), integrals.breit_wigner, is_peak=True),
    "voigtian": Kind(("mean", "width", "sigma"), integrals.voigtian, is_peak=True),
    "landau": Kind(("location", "scale"), integrals.landau, is_peak=True),
    "lognormal": Kind(("median", "k"), integrals.lognormal, is_peak=True),
    "exponential": Kind(("slope",), integrals.exponential),
    "power": Kind(("exponent",), integrals.power_law),
    "argus": Kind(("end", "slope", "power"), integrals.argus),
    "polynomial": Kind(None, integrals.polynomial),
    "chebychev": Kind(None, integrals.chebychev),
    "bernstein": Kind(None, integrals.bernstein),
    "histogram": Kind(None, integrals.histogram, is_peak=True),
    "formula": Kind(("formula",), integrals.of_formula),
    "sum": Kind(None, integrals.weighted_sum),
    "choice": Kind(("index",), _choice),
}


def _check(shape: Shape) -> None:
    if shape.kind not in KINDS:
        raise ModelError(f"there is no shape '{shape.kind}'. {suggest(shape.kind, KINDS)}")
    where = f"the shape '{shape.kind}'"
    given = len(shape.arguments)
    names = KINDS[shape.kind].arguments
    if names is not None and given != len(names):
        raise ModelError(f"{where} takes {len(names)} arguments ({', '.join(names)}), not {given}")
    if shape.kind in ("polynomial", "bernstein", "histogram") and not given:
        raise ModelError(f"{where} needs at least one argument")
    if shape.kind != "formula" and any(getattr(x, "uses_observable", False) for x in shape.arguments):
        raise ModelError(f"{where}: its arguments cannot depend on the observable")
    if bool(shape.parts) != (shape.kind in ("sum", "choice")) or bool(shape.edges) != (shape.kind == "histogram"):
        raise ModelError(f"{where}: only a sum or a choice has parts, and only a histogram has edges")
    if shape.kind == "sum" and len(shape.parts) - given not in (0, 1):
        raise ModelError(f"{where} has {len(shape.parts)} parts, so it needs as many fractions or one fewer: {given}")
    if shape.edges and (len(shape.edges) != given + 1 or not (np.diff(shape.edges) > 0).all()):
        raise ModelError(f"{where}: its {given} bins need {given + 1} rising edges")
    if _nesting(shape) > MAX_NESTING:
        raise ModelError(f"{where} has sums within sums more than {MAX_NESTING} deep, which is the limit")


def _nesting(shape: Shape) -> int:
    return max((1 + _nesting(part) for part in shape.parts), default=0)
