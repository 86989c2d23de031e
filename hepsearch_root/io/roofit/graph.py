"""Reading a graph of RooFit's functions and distributions: as formulas, effects, shapes and constraints."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from hepsearch_root.errors import InputError, ModelError
from hepsearch_root.io.restrict.constraints import width_of
from hepsearch_root.io.restrict.factors import factors_of
from hepsearch_root.io.roofit.classes import CLASSES, NORM_CODES, Node
from hepsearch_root.io.roofit.declarations import Declarations
from hepsearch_root.io.roofit.formulas import names_in, read_formula
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.formulas import OBSERVABLE, Operation, Value, degree, evaluate, parameters_in, substitute
from hepsearch_root.numerics.arrays import Array

MAX_NESTING = 40
MAX_NODES = 1000
"""The limits on how deep functions may use each other, and on the terms of one product or one shape."""

GAUSSIANS = ("gaussian_dist", "bifurkated_gaussian_dist")
CONSTRAINTS = (*GAUSSIANS, "poisson_dist")

NORM_INTERPOLATIONS: dict[int, Any] = {code: name for name, code in NORM_CODES.items()} | {5: "polynomial"}


class Templates(NamedTuple):
    """Binned samples, with the edges of each of their observables."""

    edges: dict[str, Array]
    samples: list[d.Sample[d.Effect]]


class Refusal(ModelError):
    """A node that cannot be read, by its class and name."""


def refuse(node: Mapping[str, Any], why: str = "") -> Refusal:
    why = why or "it is not among the classes that can be read, which the manual's page on RooFit lists"
    return Refusal(f"{node.get('class', node['type'])} '{node['name']}' cannot be represented: {why}")


def negative(value: Value) -> Value:
    if isinstance(value, Operation) and value.kind == "negative":
        return value.arguments[0]
    return Operation("negative", (value,)) if parameters_in(value) else -float(evaluate(value, {}))


class Graph(ABC):
    """The nodes of one file. `declared` collects the parameters of the samples that are read from it."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self.nodes = nodes
        self.declared = Declarations()
        self.paired: dict[str, float] = {}  # the data that a likelihood gives a constraint, in place of its x
        self.constrained: dict[str, str] = {}  # the parameter of each constraint
        self._constrained_by: dict[str, str] = {}
        self._values: dict[tuple[str, str | None], Value] = {}
        self._path: list[str] = []
        self._visits = 0

    @abstractmethod
    def variable(self, name: str) -> d.Parameter | None:
        """The variable of this name as the file declares it, if there is one."""

    @abstractmethod
    def templates(self, node: Node) -> Templates | None:
        """The samples of a distribution, if it is a sum of binned ones."""

    def node(self, name: Any) -> Node:
        if not isinstance(name, str) or name not in self.nodes:
            raise ModelError(f"{name!r} is not among the distributions or functions of the file")
        return self.nodes[name]

    def distributions(self, name: str) -> list[Node]:
        """The distributions whose product `name` is."""
        found = []
        waiting = [name]
        products = set()
        while waiting:
            node = self.node(waiting.pop())
            if node["type"] != "product_dist":
                found.append(node)
            elif node["name"] in products:
                raise refuse(node, "it contains itself, or is a factor twice")
            else:
                products.add(node["name"])
                waiting += reversed(node["factors"])
        return found

    def value(self, item: Any, observable: str | None = None) -> Value:
        """A number, variable or function as a formula of the variables."""
        if not isinstance(item, str):
            return float(item)
        if item == observable:
            return OBSERVABLE
        if item not in self.nodes:
            if self.variable(item) is not None:
                return item
            with suppress(ValueError):
                if math.isfinite(float(item)):  # ROOT names a constant by its value
                    return float(item)
            raise ModelError(f"'{item}' is not among the variables or functions of the file")
        if (item, observable) not in self._values:
            with self.inside(item) as node:
                self._values[item, observable] = self.function(node, observable)
        return self._values[item, observable]

    def function(self, node: Node, observable: str | None) -> Value:
        def values(key: str) -> tuple[Value, ...]:
            return tuple(self.value(item, observable) for item in node[key])

        match node["type"]:
            case "sum":
                return Operation("add", values("summands") or (0.0,))
            case "product":
                return Operation("multiply", values("factors") or (1.0,))
            case "generic_function":
                return self._formula(node, observable)
            case "polynomial":
                x = self.value(node["x"], observable)
                total: Value = 0.0
                for coefficient in reversed(values("coefficients")):
                    total = Operation("add", (coefficient, Operation("multiply", (x, total))))
                return total
            case "recursive_fraction":
                first, *earlier = values("fractions")
                return Operation("multiply", (first, *(Operation("subtract", (1.0, x)) for x in earlier)))
            case "interpolation0d":
                raise refuse(node, "it can only be a factor of a sample's yield")
        raise refuse(node)

    def effects(self, item: Any) -> list[d.Effect]:
        """A yield or a factor, as the effects whose product it is."""
        found: list[d.Effect] = []
        waiting = [item]
        for _ in range(MAX_NODES):
            if not waiting:
                return found
            factor = waiting.pop()
            node = self.node(factor) if isinstance(factor, str) and factor in self.nodes else None
            if node and node["type"] == "product":
                waiting += reversed(node["factors"])
            elif node and node["type"] == "interpolation0d":
                found += self._overalls(node)
            else:
                found += map(d.Scale, factors_of(self.value(factor)))
        raise ModelError(f"the product '{item}' contains itself, or has more than {MAX_NODES} factors")

    def parameter(self, item: Any, node: Mapping[str, Any]) -> str:
        """The name of an input that must be a plain variable."""
        if not isinstance(value := self.value(item), str):
            raise refuse(node, f"its parameter {item!r} must be a plain variable")
        return value

    def shape(self, name: str, observable: str) -> Shape:
        """A distribution as a density of the observable."""
        with self.inside(name) as node:
            match node["type"]:
                case "binsampling_dist" | "extend_pdf":
                    return self.shape(node["pdf"], observable)
                case "mixture_dist":
                    return self._sum(node, observable)
                case "generic_dist":
                    return Shape("formula", (self._formula(node, observable),))
                case "uniform_dist" if node["x"] in (observable, [observable]):
                    return Shape("polynomial", (1.0,))
                case "histogram_dist" if node.get("x") == [observable] and "edges" in node:
                    return Shape("histogram", tuple(node["contents"]), edges=tuple(node["edges"]))
                case "histogram_dist":
                    raise refuse(node, f"it must be a histogram of '{observable}' alone, that is not interpolated")
                case "product_dist" | "poisson_dist" | "weighted_sum_dist" | "histfactory_dist" | "uniform_dist":
                    raise refuse(node, f"it cannot be a shape in '{observable}' inside another distribution")
            return self._library_shape(node, observable)

    def declare(self, samples: Iterable[d.Sample[d.Effect]]) -> None:
        """Declare the variables that these samples use."""
        for name in d.parameters_of(*samples):
            if name not in self.declared.parameters and (variable := self.variable(name)) is not None:
                self.declared.declare(variable)

    def constrain(self, name: str, parameter: str | None = None) -> None:
        """Apply the distribution of this name to the one parameter that it measures."""
        node = self.node(name)
        if node["type"] == "uniform_dist":  # a constant
            return
        if node["type"] not in CONSTRAINTS:
            raise refuse(node, "a constraint must be a Gaussian, with one width or two, or a Poisson distribution")
        x: Value = self.paired[name] if name in self.paired else self.value(node["x"])
        mean = self.value(node["mean"])
        if name in self.paired and node["x"] in self.declared.parameters:
            raise refuse(node, f"it is paired with data, but its x is the parameter '{node['x']}'")
        used = [each for value in (x, mean) for each in parameters_in(value) if each in self.declared.parameters]
        free = [each for each in used if not self.declared.parameters[each].fixed] or used
        if not free and parameter is None:
            for value in x, mean:
                self._constant(value, node)
            return
        if len(free) != 1 or parameter not in (None, free[0]):
            raise refuse(node, "a constraint must compare one parameter of the samples with a constant")
        parameter = free[0]
        if self._constrained_by.setdefault(parameter, name) != name:
            raise refuse(node, f"'{parameter}' already has a constraint")
        self.constrained[name] = parameter
        is_swapped = parameter in parameters_in(x)
        given, moving = (mean, x) if is_swapped else (x, mean)
        offset = self._constant(substitute(moving, {parameter: 0.0}), node)
        slope = self._constant(substitute(moving, {parameter: 1.0}), node) - offset
        measured = self._constant(given, node)
        is_poisson = node["type"] == "poisson_dist"
        if degree(moving, parameter) != 1 or slope == 0 or (is_poisson and (is_swapped or offset != 0)):
            wanted = "its mean must be proportional to" if is_poisson else "it must be linear in"
            raise refuse(node, f"as a constraint, {wanted} '{parameter}'")
        if not is_poisson:
            self.declared.change(parameter, constraint=self._gaussian(node, slope, is_swapped))
            measured = (measured - offset) / slope
        elif node.get("integer") and measured % 1:
            raise refuse(node, "it rounds its global observable down")
        else:
            self.declared.change(parameter, constraint=d.Poisson(slope))
        self.declared.measured[parameter] = measured
        if isinstance(given, str) and moving == parameter and (variable := self.variable(given)) is not None:
            self.declared.measurable[parameter] = variable.bounds

    def width(self, name: str) -> float:
        return width_of(self.declared.parameters[name])

    @contextmanager
    def inside(self, name: str) -> Iterator[Node]:
        """Read a node, within the limits, and put its name to any error."""
        node = self.node(name)
        if name in self._path or len(self._path) > MAX_NESTING:
            raise refuse(node, f"it contains itself, or is nested more than {MAX_NESTING} deep")
        if node["type"].endswith(("_dist", "_pdf")):
            self._visits = self._visits + 1 if self._path else 0
            if self._visits > MAX_NODES:
                raise refuse(node, f"it is part of a sum of more than {MAX_NODES} distributions")
        self._path.append(name)
        try:
            yield node
        except Refusal:
            raise
        except InputError as error:
            raise refuse(node, str(error)) from error
        finally:
            self._path.pop()

    def _formula(self, node: Node, observable: str | None) -> Value:
        text = node["expression"]
        arguments = node.get("arguments", ())
        names = {f"@{i}": self.value(item, observable) for i, item in enumerate(arguments)}
        for word in names_in(text):
            if word in arguments or (not arguments and (word in self.nodes or self.variable(word) is not None)):
                names[word] = self.value(word, observable)
        return read_formula(text, names)

    def _overalls(self, node: Node) -> Iterator[d.Overall]:
        codes = node.get("interpolationCodes", [0] * len(node["vars"]))
        if node["nom"] != 1 or not NORM_INTERPOLATIONS.keys() >= set(codes) or 0 in codes[1:]:
            raise refuse(node, f"its interpolation codes {sorted(set(codes))} do not make a product of factors")
        if not len(codes) == len(node["vars"]) == len(node["high"]) == len(node["low"]):
            raise refuse(node, "it needs a code, a high and a low value for each of its variables")
        for item, up, down, code in zip(node["vars"], node["high"], node["low"], codes, strict=True):
            yield d.Overall(self.parameter(item, node), up, down, NORM_INTERPOLATIONS[code])

    def _sum(self, node: Node, observable: str) -> Shape:
        parts = tuple(self.shape(name, observable) for name in node["summands"])
        fractions = node.get("coefficients") or []
        if not fractions and len(parts) > 1:
            summands = [self.node(name) for name in node["summands"]]
            if any(summand["type"] != "extend_pdf" for summand in summands):
                raise refuse(node, "inside another sum, it needs coefficients")
            fractions = [summand["norm"] for summand in summands]
        return Shape("sum", tuple(self.value(item, observable) for item in fractions), parts)

    def _library_shape(self, node: Node, observable: str) -> Shape:
        entry = CLASSES.get(node["type"])
        if entry is None or entry.shape is None:
            raise refuse(node)
        kind = entry.shape
        x, *keys = entry.inputs
        if kind == "gaussian" and node["mean"] == observable:  # it is symmetric in the two
            x = "mean"
            keys = ["x", "sigma"]
        if kind == "double_crystal_ball" and "alpha_R" not in node:
            kind = "crystal_ball"
            keys = ["m0", "sigma_L", "alpha_L", "n_L"]
        if node[x] != observable:
            raise refuse(node, f"its variable must be the observable '{observable}' itself, and is {node[x]!r}")
        items = node["coefficients"] if keys == ["coefficients"] else [node[key] for key in keys]
        arguments = [self.value(item, observable) for item in items]
        if kind == "exponential" and node.get("standard", True):  # HS3's is exp(-c x)
            arguments = [negative(arguments[0])]
        if kind == "lognormal" and node.get("standard", True):  # HS3's has the mean and width of ln x
            arguments = [Operation("exp", (argument,)) for argument in arguments]
        return Shape(kind, tuple(arguments))

    def _gaussian(self, node: Node, slope: float, is_swapped: bool) -> d.Gaussian:
        keys = ["sigma"] if node["type"] == "gaussian_dist" else ["sigmaL", "sigmaR"]
        sigmas = [self._constant(self.value(node[key]), node) / abs(slope) for key in keys]
        # sigmaL holds where x is below the mean. As the mean, a parameter is then above its measurement.
        return d.Gaussian(*(reversed(sigmas) if is_swapped == (slope > 0) else sigmas))

    def _constant(self, value: Value, node: Node) -> float:
        values = {}
        for name in parameters_in(value):
            variable = self.declared.parameters.get(name) or self.variable(name)
            if variable is None or not variable.fixed:
                raise refuse(node, f"it needs a number or a constant where it has {name!r}")
            values[name] = variable.value
        return float(evaluate(value, values))
