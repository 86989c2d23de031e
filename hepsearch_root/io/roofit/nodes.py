"""Writing formulas, densities and constraints as nodes of a graph, for HS3 and for a RooWorkspace."""

import math
from collections.abc import Iterable
from typing import Any

from hepsearch_root.io.names import free_name
from hepsearch_root.io.restrict.steps import Channel, Sample, has
from hepsearch_root.io.roofit.classes import CLASSES, NORM_CODES, TYPE_OF_SHAPE, Node
from hepsearch_root.io.roofit.conventions import RESERVED
from hepsearch_root.io.roofit.formulas import root_formula
from hepsearch_root.io.roofit.graph import negative
from hepsearch_root.model import description as d
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.formulas import OBSERVABLE, Operation, Value, evaluate, parameters_in
from hepsearch_root.model.workspace import Workspace

Input = str | float

BIN_PRECISION = 1e-10
"""The relative precision that RooFit is asked for when it integrates a density over a bin."""


def kinds_in(shape: Shape) -> set[str]:
    return {shape.kind}.union(*map(kinds_in, shape.parts))


def _has_moving_histogram(shape: Shape) -> bool:
    """Whether some histogram in it has parameters for contents, which a RooHistPdf cannot have."""
    if shape.kind == "histogram":
        return bool(shape.parameters)
    return any(map(_has_moving_histogram, shape.parts))


def why_no_pdf(sample: Sample, density: d.Density) -> str | None:
    """What keeps a sample from being a pdf times a yield, if anything does."""
    if has(sample, d.PerBin, d.Shift, d.LogShift, d.BinError) or (sample.yields != sample.yields[0]).any():
        return ", together with effects on single bins"
    if kinds := kinds_in(density.shape) - {*TYPE_OF_SHAPE, "power", "formula", "histogram", "sum"}:
        return f", and has the shape '{min(kinds)}'"
    if _has_moving_histogram(density.shape):
        return ", and has a histogram whose contents are not numbers"
    if density.limits != (density.edges[0], density.edges[-1]):
        return ", and is normalised over more than the channel's bins"
    return None


class NodeWriter:
    """Collects the nodes of a workspace that has ROOT's names. Each comes after those that it uses.

    With `is_standard`, only HS3's types and parametrisations are used.
    """

    def __init__(self, workspace: Workspace, is_standard: bool) -> None:
        self.workspace = workspace
        self.is_standard = is_standard
        self.nodes: list[Node] = []
        names = workspace.spec.by_name
        observables = [f"obs_x_{channel.name}" for channel in workspace.spec.channels]
        self._taken = {*RESERVED, *names, *(f"nom_{name}" for name in names), *observables}
        self._functions: dict[Value, str] = {}
        self._constraints: dict[str, str] = {}

    def add(self, kind: str, name: str, **keys: Any) -> str:
        """Add a node, and return its name, which is its own: ROOT takes objects of one name for one object."""
        name = free_name(name, self._taken)
        self.nodes.append({"name": name, "type": kind, **keys})
        return name

    def input(self, value: Value, name: str) -> Input:
        """A number, a variable, or a function that is called `name` if it is new."""
        if not parameters_in(value):
            return float(evaluate(value, {}))
        return value if isinstance(value, str) else self.function(value, name)

    def function(self, value: Value, name: str) -> str:
        if value not in self._functions:
            arguments = list(parameters_in(value))
            if arguments:
                made = self.add("generic_function", name, expression=root_formula(value), arguments=arguments)
            else:
                made = self.add("product", name, factors=[float(evaluate(value, {}))])
            self._functions[value] = made
        return self._functions[value]

    def rate(self, sample: Sample, stem: str, number: float = 1.0) -> str:
        """The product of a number and of the sample's factors on all bins."""
        factors = [self.input(x.value, f"{stem}_factor") for x in sample.modifiers if isinstance(x, d.Scale)]
        overalls = [effect for effect in sample.modifiers if isinstance(effect, d.Overall)]
        groups: list[list[d.Overall]] = [[]]
        for effect in overalls:  # within one FlexibleInterpVar, linear terms would add, and a parameter has one code
            if effect.interpolation == "linear":
                groups.insert(0, [effect])
            elif any(other.parameter == effect.parameter for other in groups[-1]):
                groups.append([effect])
            else:
                groups[-1].append(effect)
        for group in filter(None, groups):
            keys = {
                "vars": [effect.parameter for effect in group],
                "nom": 1.0,
                "high": [effect.up for effect in group],
                "low": [effect.down for effect in group],
                "interpolationCodes": [NORM_CODES[effect.interpolation] for effect in group],
            }
            factors.append(self.add("interpolation0d", f"{stem}_epsilon", **keys))
        if number != 1 or not factors:
            factors.insert(0, number)
        return self.add("product", f"{stem}_scaleFactors", factors=factors)

    def densities(self, channel: Channel, name: str, is_integrated: bool = True) -> str:
        """The sum of the channel's samples that are densities."""
        observable = f"obs_x_{channel.name}"
        pdfs = []
        yields = []
        for sample in channel.samples:
            for density in (effect for effect in sample.modifiers if isinstance(effect, d.Density)):
                stem = f"{sample.name}_{channel.name}"
                pdfs.append(self.shape(density.shape, observable, f"{stem}_shape"))
                yields.append(self.rate(sample, stem, float(sample.yields[0])))
        keys = {"summands": pdfs, "coefficients": yields, "extended": True}
        if not is_integrated:
            return self.add("mixture_dist", name, **keys)
        total = self.add("mixture_dist", f"{channel.name}_densities", **keys)
        return self.add("binsampling_dist", name, observable=observable, pdf=total, epsilon=BIN_PRECISION)

    def shape(self, shape: Shape, observable: str, name: str) -> str:
        kind = shape.kind
        arguments = list(shape.arguments)
        if kind == "breit_wigner" and self.is_standard:
            offset = Operation("subtract", (OBSERVABLE, arguments[0]))
            squares = Operation("multiply", (offset, offset)), Operation("multiply", (0.25, *arguments[1:] * 2))
            kind = "formula"
            arguments = [Operation("divide", (1.0, Operation("add", squares)))]
        if kind == "power":
            kind = "formula"
            arguments = [Operation("power", (OBSERVABLE, arguments[0]))]
        if kind == "formula":
            expression = root_formula(arguments[0], {OBSERVABLE: observable})
            if not getattr(arguments[0], "uses_observable", False):
                expression = f"{expression} + 0.0 * {observable}"
            used = [observable, *parameters_in(arguments[0])]
            return self.add("generic_dist", name, expression=expression, arguments=used)
        if kind == "histogram":
            contents = [float(evaluate(argument, {})) for argument in arguments]
            data = {"axes": [{"name": observable, "edges": list(shape.edges)}], "contents": contents}
            return self.add("histogram_dist", name, data=data)
        if self.is_standard and kind == "exponential":
            arguments = [negative(arguments[0])]
        if self.is_standard and kind == "lognormal":
            arguments = [Operation("log", (argument,)) for argument in arguments]
        inputs = [self.input(argument, f"{name}_{i}") for i, argument in enumerate(arguments)]
        if kind == "sum":
            parts = [self.shape(part, observable, f"{name}_part_{i}") for i, part in enumerate(shape.parts)]
            return self.add("mixture_dist", name, summands=parts, coefficients=inputs, extended=False)
        x, *keys = CLASSES[TYPE_OF_SHAPE[kind]].inputs
        named = {"coefficients": inputs} if keys == ["coefficients"] else dict(zip(keys, inputs, strict=True))
        return self.add(TYPE_OF_SHAPE[kind], name, **{x: observable}, **named)

    def constraints(self, names: Iterable[str]) -> list[str]:
        """The constraints of those of these parameters that have one."""
        parameters = [self.workspace.spec.by_name[name] for name in names]
        for parameter in parameters:
            if parameter.is_constrained and parameter.name not in self._constraints:
                self._constraints[parameter.name] = self._constraint(parameter)
        return [self._constraints[parameter.name] for parameter in parameters if parameter.is_constrained]

    def global_observable(self, parameter: d.Parameter) -> d.Parameter:
        """RooFit normalises a constraint over this variable, so a range would change the constraint's shape."""
        lower = 0.0 if isinstance(parameter.constraint, d.Poisson) else -math.inf
        measured = self.workspace.measurement(parameter)
        return d.Parameter(f"nom_{parameter.name}", measured, (lower, math.inf), fixed=True)

    def _constraint(self, parameter: d.Parameter) -> str:
        name = parameter.name
        title = name + ("_constraint" if name.startswith("gamma_") else "Constraint")
        x = f"nom_{name}"
        constraint = parameter.constraint
        if isinstance(constraint, d.Poisson):
            mean = self.add("product", f"{name}_poisMean", factors=[name, constraint.scale])
            return self.add("poisson_dist", title, x=x, mean=mean, integer=False)
        assert isinstance(constraint, d.Gaussian)
        if constraint.sigma_below is None:
            return self.add("gaussian_dist", title, x=x, mean=name, sigma=constraint.sigma)
        widths = {"sigmaL": constraint.sigma, "sigmaR": constraint.sigma_below}  # x is left of a parameter above it
        return self.add("bifurkated_gaussian_dist", title, x=x, mean=name, **widths)
