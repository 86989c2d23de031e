"""The lines of a card below `rate`: for each parameter, the type of line that gives it its constraint."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from hepsearch_root.io.combine.card import Column, Range
from hepsearch_root.io.combine.parameters import gamma_factor
from hepsearch_root.io.combine.poi_map import DEFAULT_POI
from hepsearch_root.io.combine.writing.names import Names
from hepsearch_root.io.expressions.formulas import formula_text
from hepsearch_root.io.restrict.constraints import nearest_gaussian
from hepsearch_root.io.restrict.ranges import reach
from hepsearch_root.io.restrict.steps import cannot
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation, Value, parameters_in, substitute
from hepsearch_root.model.workspace import Workspace

UNFELT = 4.0
"""A bound so many widths from the measurement counts as none. Combine itself keeps a shape within this."""

WIDEST_PARAM = 10.0
"""In widths: the range of a `param` that has no bounds, since Combine needs some."""

_RESERVED = ("MH", "nuisance")


def text_of(number: float) -> str:
    return f"{number:.12g}"


@dataclass
class NuisanceLine:
    """A line with an entry for each column. The parameter is `unit` times the one that the line defines."""

    type: str
    count: float | None = None
    unit: float = 1.0
    entries: dict[Column, str] = field(default_factory=dict)


class Lines:
    """`nuisances` has a line for each parameter that one can hold. All others are a `rateParam` or an `extArg`."""

    def __init__(self, workspace: Workspace, changes: list[str]) -> None:
        self._workspace = workspace
        self._changes = changes
        self.pois = [each.name for each in workspace.parameters if each.name in workspace.pois and not each.fixed]
        self.names = Names([*_RESERVED, DEFAULT_POI])
        self._effects: dict[str, list[d.Effect]] = defaultdict(list)
        for _, _, effect in workspace.spec.effects():
            for name in () if isinstance(effect, d.PerBin | d.BinError) else effect.parameters:
                self._effects[name].append(effect)
        self._parameters = {each.name: each for each in workspace.parameters if each.name in self._effects}
        self._written = {name: self.names.of(name) for name in self._parameters if [name] != self.pois}
        lines = {name: self._line(parameter) for name, parameter in self._parameters.items()}
        self.nuisances = {name: line for name, line in lines.items() if line is not None}
        self._factors: list[tuple[Column, Value]] = []

    def name(self, parameter: str) -> str:
        """A parameter's name in the card."""
        return self._written.get(parameter, DEFAULT_POI)

    def start(self, name: str) -> float:
        """Where Combine starts a parameter, in the model's own units."""
        parameter = self._parameters[name]
        line = self.nuisances.get(name)
        if line is not None and line.count is not None:
            return line.unit * (line.count + 1)
        if line is not None and line.type == "gmM":
            return line.unit
        if parameter.is_constrained and not parameter.fixed:
            return nearest_gaussian(parameter, self._workspace)[0]
        return 1.0 if [name] == self.pois else parameter.value

    def multiply(self, column: Column, value: Value) -> None:
        """Give a column a factor that no nuisance line holds."""
        self._factors.append((column, value))

    def rows(self, columns: list[Column]) -> list[list[str]]:
        """The words of each nuisance line that has an entry."""
        found = []
        for name, line in self._in_use.items():
            kind = line.type if line.count is None else f"{line.type} {line.count:.0f}"
            found.append([self.name(name), kind, *(line.entries.get(column, "-") for column in columns)])
        return found

    def others(self) -> list[str]:
        """The lines that have no columns. Call this once, when all columns are done."""
        units = {name: line.unit for name, line in self._in_use.items() if line.unit != 1}
        rescaled: dict[str, Value] = {name: Operation("multiply", (unit, name)) for name, unit in units.items()}
        variables = [name for name in self._parameters if name not in self._in_use]
        formulas: dict[Value, str] = {}
        as_factor = set()
        in_formula: set[str] = set()
        found = []
        for column, value in dict.fromkeys(self._merged_factors()):
            if isinstance(value, str) and value in variables and value not in self.pois:
                as_factor.add(value)
                name = self.name(value)
                definition = self._definition(self._parameters[value])
            else:
                arguments = parameters_in(value)
                in_formula.update(arguments)
                if value not in formulas:
                    formulas[value] = self.names.new(f"{self.name(arguments[0])}_factor")
                name = formulas[value]
                text = formula_text(substitute(value, rescaled), {x: f"@{i}" for i, x in enumerate(arguments)})
                definition = f"{text.replace(' ', '')} {','.join(map(self.name, arguments))}"
            found.append(f"{name} rateParam {column.channel} {column.process} {definition}")
        used = as_factor | in_formula | self._in_use.keys()
        for name in variables:
            parameter = self._parameters[name]
            if name not in used or [name] == self.pois:
                continue
            if parameter.is_constrained and not parameter.fixed:
                found.append(self._param(parameter))
            elif name not in as_factor:
                found.append(f"{self.name(name)} extArg {self._definition(parameter)}")
        return found + self._groups_and_freezes([each for each in self._parameters.values() if each.name in used])

    @cached_property
    def _in_use(self) -> dict[str, NuisanceLine]:
        return {name: line for name, line in self.nuisances.items() if line.entries}

    def _merged_factors(self) -> list[tuple[Column, Value]]:
        """A factor that a column has several times is written once, as a product."""
        times: dict[tuple[Column, Value], int] = defaultdict(int)
        for factor in self._factors:
            times[factor] += 1
        return [(x, value if n == 1 else Operation("multiply", (value,) * n)) for (x, value), n in times.items()]

    def _groups_and_freezes(self, parameters: list[d.Parameter]) -> list[str]:
        members = defaultdict(list)
        for parameter in parameters:
            for group in parameter.groups:
                members[group].append(self.name(parameter.name))
        groups = Names()
        found = [f"{groups.of(group)} group = {' '.join(names)}" for group, names in members.items()]
        return found + [f"nuisance edit freeze {self.name(each.name)}" for each in parameters if each.fixed]

    def _line(self, parameter: d.Parameter) -> NuisanceLine | None:
        effects = self._effects[parameter.name]
        kinds = {type(effect) for effect in effects}
        is_at_zero = parameter.fixed and parameter.value == 0
        is_unit = not parameter.fixed and parameter.constraint == d.Gaussian(1.0) and self._is_centred(parameter)
        is_uniform = not (parameter.fixed or parameter.is_constrained) and parameter.bounds == (-1, 1)
        if kinds & {d.Shift, d.LogShift}:
            return self._shape_line(parameter, kinds, is_at_zero or is_unit, is_uniform)
        if parameter.name in self.pois:
            return None
        if d.Overall in kinds and (is_at_zero or is_unit):
            return NuisanceLine("lnN")
        if d.Overall in kinds and is_uniform:
            return NuisanceLine("lnU")
        if isinstance(parameter.constraint, d.Poisson) and not parameter.fixed:
            return self._gamma_line(parameter, parameter.constraint.scale)
        return None

    def _is_centred(self, parameter: d.Parameter) -> bool:
        low, high = parameter.bounds
        return self._workspace.measurement(parameter) == 0 and low <= -UNFELT and high >= UNFELT

    def _shape_line(self, parameter: d.Parameter, kinds: set[type], is_unit: bool, is_uniform: bool) -> NuisanceLine:
        name = parameter.name
        is_free = not (parameter.is_constrained or parameter.fixed)
        if name in self.pois:
            raise cannot(f"a shape that depends on the parameter of interest '{name}'")
        if d.LogShift in kinds and (is_free or d.Shift in kinds):
            raise cannot(f"the exponential shape '{parameter.family}'")
        if is_free:
            if not is_uniform:
                self._changes.append(f"the free shape parameter '{name}' is kept between -1 and 1")
            return NuisanceLine("shapeU")
        if not is_unit and parameter.fixed:
            self._changes.append(f"the shape parameter '{name}' is fixed at 0, not at {parameter.value:g}")
        elif not is_unit:
            self._changes.append(f"the shape parameter '{name}' is constrained to 0 +- 1, without its own bounds")
        return NuisanceLine("shapeN" if d.LogShift in kinds else "shape")

    def _gamma_line(self, parameter: d.Parameter, scale: float) -> NuisanceLine:
        """A gmN takes a whole count. A gmM takes any, but has a range of its own."""
        count = self._workspace.measurement(parameter)
        unit = (count + 1) / scale
        low, high = (bound / unit for bound in parameter.bounds)
        of_gmm = gamma_factor(parameter.name, [(count + 1) ** -0.5]).bounds
        if math.isclose(low, of_gmm[0]) and math.isclose(high, of_gmm[1]):
            return NuisanceLine("gmM", unit=unit)
        if not math.isclose(count, round(count), rel_tol=1e-9):
            self._changes.append(
                f"'{parameter.name}' has a count of {count:g}, which is not whole, so it is a gmM: that is kept "
                f"between {unit * of_gmm[0]:.3g} and {unit * of_gmm[1]:.3g}"
            )
            return NuisanceLine("gmM", unit=unit)
        spread = UNFELT / math.sqrt(count + 1)
        if low > max(1 - spread, 1e-6) or high < 1 + spread:
            self._changes.append(f"'{parameter.name}' is a gmN, which loses its bounds")
        return NuisanceLine("gmN", round(count), 1 / scale)

    def gmm_entry(self, name: str) -> str:
        return text_of((self._workspace.measurement(self._parameters[name]) + 1) ** -0.5)

    def _param(self, parameter: d.Parameter) -> str:
        mean, below, above = self._gaussian(parameter)
        if isinstance(parameter.constraint, d.Poisson):
            self._changes.append(f"'{parameter.name}' has a Gaussian constraint in place of its Poisson one")
        width = text_of(above) if below == above else f"-{text_of(below)}/+{text_of(above)}"
        return f"{self.name(parameter.name)} param {text_of(mean)} {width} {_range_text(self._range(parameter))}"

    def _gaussian(self, parameter: d.Parameter) -> tuple[float, float, float]:
        """The mean of a parameter's `param` line, and its widths below and above."""
        mean, sigma = nearest_gaussian(parameter, self._workspace)
        match parameter.constraint:
            case d.Gaussian(above, float(below)):
                return mean, below, above
        return mean, sigma, sigma

    def _definition(self, parameter: d.Parameter) -> str:
        """The start and the range, as a rateParam or an extArg has them."""
        if parameter.fixed:
            return text_of(parameter.value)
        if parameter.is_constrained:  # its param line has the range
            return text_of(nearest_gaussian(parameter, self._workspace)[0])
        if parameter.bounds == (-math.inf, math.inf):
            return text_of(parameter.value)
        return f"{text_of(parameter.value)} {_range_text(self._range(parameter))}"

    def poi_numbers(self, name: str) -> str:
        """The [START,LOW,HIGH] of a poi map."""
        parameter = self._parameters[name]
        return f"[{','.join(map(text_of, (parameter.value, *self._range(parameter))))}]"

    def _range(self, parameter: d.Parameter) -> Range:
        """The bounds, with a far one in place of each that is infinite."""
        low, high = parameter.bounds
        if parameter.is_constrained:
            centre, *widths = self._gaussian(parameter)
            far = WIDEST_PARAM * max(widths)
        else:
            centre = 0.0
            far = self._reach[parameter.name]
        return centre - far if math.isinf(low) else low, centre + far if math.isinf(high) else high

    @cached_property
    def _reach(self) -> dict[str, float]:
        return reach(self._workspace)


def _range_text(bounds: Range) -> str:
    return f"[{text_of(bounds[0])},{text_of(bounds[1])}]"
