"""The parameters that a card declares, with their constraints, and the formulas of them."""

import difflib
import graphlib
import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from hepsearch_root.errors import InputError, NotApplicableError, suggest
from hepsearch_root.io.combine import card as c
from hepsearch_root.io.combine import findings as f
from hepsearch_root.io.combine.card import Card, at_line
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Value

PARAM_REACH = 4.0
"""A `param` with no range has one of so many widths on each side."""

TRG_REACH = 7.0
GMM_REACH = 5.0
GMM_LOWEST = 0.01
"""Combine's ranges: a trG within so many widths; a gmM within so many, and above this factor."""

MISTYPED = 0.75
"""Two names that are so alike, by difflib's ratio, differ by about one slip in four letters."""


class Parameters:
    """`declared` has every parameter by name, and `auxiliary` the measurements that are not at their nominal values.

    `values` says what each name stands for in a rateParam line: a parameter, a formula, or the mass for MH.
    `new_names` has the `param` lines that an edit renamed. What they constrain is renamed with them.
    """

    def __init__(self, card: Card, pois: Sequence[d.Parameter], mass: float | None, findings: f.Findings) -> None:
        self._card = card
        self._findings = findings
        self._pois = [poi.name for poi in pois]
        self._lines: dict[str, int] = {}
        self.declared: dict[str, d.Parameter] = {}
        self.auxiliary: dict[str, float] = {}
        for nuisance in card.nuisances:
            with at_line(nuisance.line, f"'{nuisance.name}'"):
                self._declare_nuisance(nuisance)
        for param in card.params:
            with at_line(param.line, f"'{param.name}'"):
                self._constrain(_gaussian(param), param.line)
        params = {param.name for param in card.params}
        self.new_names = {old: new for old, new in card.renamed.items() if new in params and old not in self._lines}
        for name, definition in card.definitions.items():
            with at_line(definition.line, f"'{name}'"):
                self._define(replace(definition, name=self.new_names.get(name, name)))
        for poi in pois:
            if poi.name in self._lines or isinstance(card.definitions.get(poi.name), c.Formula):
                raise InputError(
                    f"'{poi.name}' is a parameter of interest, so no nuisance or formula can have that name"
                )
            self.declared[poi.name] = poi
        self.values: dict[str, Value] = {} if mass is None else {"MH": mass}
        self.values |= {name: name for name in self.declared}
        self.values |= self.new_names
        self._read_formulas()

    def final(self, used: Collection[str]) -> list[d.Parameter]:
        """The parameters that are in use, frozen and in groups as the card says."""
        card = self._card
        groups: dict[str, list[str]] = {}
        known = {*self.declared, *card.names} - self.new_names.keys()
        for group, members in card.groups.items():
            for written, line in members.items():
                name = written if written in known else c.parameter_name(written)
                name = name if name in known else card.renamed.get(name, name)
                if name not in known:
                    raise InputError(
                        f"line {line}: the group '{group}' has no '{name}' to hold. {suggest(name, known)}"
                    )
                groups.setdefault(name, []).append(group)
        frozen = {card.renamed.get(name, name) for name in card.frozen} | card.frozen
        idle = {param.name: param.line for param in card.params if param.name not in used}
        found = []
        for name, parameter in self.declared.items():
            if name not in used:
                if name not in idle:
                    self._findings.add(f.UNUSED, f"'{name}'")
                continue
            in_groups = tuple(dict.fromkeys([*parameter.groups, *groups.get(name, ())]))
            found.append(replace(parameter, fixed=parameter.fixed or name in frozen, groups=in_groups))
        for name, line in idle.items():
            self._check_not_mistyped(name, line, found)
            self._findings.add(f.IDLE_CONSTRAINT, f"line {line}, '{name}'")
        return found

    def _check_not_mistyped(self, name: str, line: int, in_use: Sequence[d.Parameter]) -> None:
        """Refuse a `param` line that constrains nothing, if a parameter of nearly its name floats freely."""
        card = self._card
        arguments = [x for each in card.definitions.values() if isinstance(each, c.Formula) for x in each.arguments]
        if name in (*card.definitions, *arguments, *self.new_names.values()):
            return  # another line spells it alike
        meant_to_float = {*card.flat_params, *self._pois, *self._lines}
        free = [x.name for x in in_use if not (x.is_constrained or x.fixed or x.name in meant_to_float)]
        by_case = {other.casefold(): other for other in free}
        if close := difflib.get_close_matches(name.casefold(), by_case, n=1, cutoff=MISTYPED):
            meant = by_case[close[0]]
            raise InputError(
                f"line {line}, '{name}': this param line constrains nothing, and '{meant}' has no constraint. Did you "
                f"mean '{meant}'? If not, remove the line, or add '{meant} flatParam'."
            )

    def _declare_nuisance(self, nuisance: c.Nuisance) -> None:
        name = nuisance.name
        standard = d.Parameter(name, 0.0, constraint=d.Gaussian(1.0), kind="systematic")
        sizes = [entry.value for entry in nuisance.entries.values()]
        match nuisance.type:
            case "lnU" | "shapeU":
                parameter = replace(standard, bounds=(-1.0, 1.0), constraint=d.Unconstrained())
            case "unif":
                low, high = nuisance.arguments
                if low >= high:
                    raise InputError(f"its range from {low:g} to {high:g} does not rise")
                parameter = d.Parameter(name, (low + high) / 2, (low, high), kind="systematic")
            case "trG":  # no factor 1 + k x may go below 0
                low = max([-TRG_REACH, *(-1 / size for size in sizes if size > 0)])
                high = min([TRG_REACH, *(-1 / size for size in sizes if size < 0)])
                parameter = replace(standard, bounds=(low, high))
            case "gmN":
                count = nuisance.arguments[0]
                parameter = d.Parameter(name, count + 1, (0.0, math.inf), False, d.Poisson(1.0), 1.0, "factor")
                self._measure(name, count)
            case "gmM" if not sizes:
                return
            case "gmM":
                parameter = gamma_factor(name, sizes)
                self._measure(name, sizes[0] ** -2 - 1)
            case _:
                parameter = standard
        self._constrain(parameter, nuisance.line)

    def _measure(self, name: str, count: float) -> None:
        if self.auxiliary.setdefault(name, count) != count:
            raise InputError(f"line {self._lines[name]} gives it another constraint")

    def _constrain(self, parameter: d.Parameter, line: int) -> None:
        """Lines of one name must agree on its constraint. It keeps within the ranges of them all."""
        first = self.declared.get(parameter.name, parameter)
        first_line = self._lines.setdefault(parameter.name, line)
        if (first.constraint, first.value) != (parameter.constraint, parameter.value):
            raise InputError(f"line {first_line} gives it another constraint")
        low = max(first.bounds[0], parameter.bounds[0])
        high = min(first.bounds[1], parameter.bounds[1])
        self.declared[parameter.name] = replace(first, bounds=(low, high))

    def _define(self, definition: c.Variable | c.Formula | c.Imported) -> None:
        name = definition.name
        if isinstance(definition, c.Imported):
            raise NotApplicableError(f"it comes from the RooWorkspace {definition.source}, which a card cannot use")
        if name in self._lines:
            if isinstance(definition, c.Formula):
                raise InputError(f"it is a formula here, and a parameter on line {self._lines[name]}")
            constrained = self.declared[name]
            has_own_range = definition.bounds not in ((-math.inf, math.inf), constrained.bounds)
            if has_own_range or definition.value != constrained.value:
                place = f"'{name}' has the start and range of line {self._lines[name]}, not line {definition.line}"
                self._findings.add(f.REDEFINED, place)
            self.declared[name] = replace(constrained, fixed=constrained.fixed or definition.fixed)
        elif isinstance(definition, c.Variable):
            low, high = definition.bounds
            if not low <= definition.value <= high:
                raise InputError(f"its value {definition.value:g} is outside its range [{low:g},{high:g}]")
            is_fixed = definition.fixed or low == high
            self.declared[name] = d.Parameter(name, definition.value, (low, high), is_fixed, nominal=1.0, kind="factor")

    def _read_formulas(self) -> None:
        formulas = {name: each for name, each in self._card.definitions.items() if isinstance(each, c.Formula)}
        if not formulas:
            return
        from hepsearch_root.io.roofit.formulas import read_formula

        uses = {name: [other for other in formula.arguments if other in formulas] for name, formula in formulas.items()}
        try:
            order = list(graphlib.TopologicalSorter(uses).static_order())
        except graphlib.CycleError as error:
            circle = error.args[1]
            raise InputError(f"line {formulas[circle[0]].line}: formulas use each other: {', '.join(circle)}") from None
        for name in order:
            formula = formulas[name]
            with at_line(formula.line, f"'{name}'"):
                arguments = {argument: self._argument(argument) for argument in formula.arguments}
                numbered = {f"@{i}": arguments[argument] for i, argument in enumerate(formula.arguments)}
                self.values[name] = read_formula(formula.text, arguments | numbered)

    def _argument(self, name: str) -> Value:
        name = name if name in self.values else self._card.renamed.get(name, name)
        if name not in self.values:
            advice = "Give it with --mass." if name == "MH" else suggest(name, self.values)
            raise InputError(f"its argument '{name}' is not defined. {advice}")
        return self.values[name]


def _gaussian(param: c.Param) -> d.Parameter:
    usual = (param.mean - PARAM_REACH * param.sigma_below, param.mean + PARAM_REACH * param.sigma_above)
    low, high = param.bounds or usual
    constraint = d.Gaussian(param.sigma_above, None if param.sigma_below == param.sigma_above else param.sigma_below)
    start = min(max(param.mean, low), high)
    return d.Parameter(param.name, start, (low, high), low == high, constraint, param.mean, "systematic")


def gamma_factor(name: str, widths: Sequence[float]) -> d.Parameter:
    """A factor of mean 1 and width w has the gamma density that a count of 1 / w^2 - 1 gives it."""
    width = widths[0]
    if len(set(widths)) > 1:
        raise InputError("all entries of a gmM must be the same")
    if not 1e-100 < width <= 1:
        raise InputError(f"a gmM is a relative width of at most 1, such as 0.3; not {width:g}")
    bounds = (max(GMM_LOWEST, 1 - GMM_REACH * width), 1 + GMM_REACH * width)
    return d.Parameter(name, 1.0, bounds, False, d.Poisson(width**-2), 1.0, "systematic")
