"""The `parameters` of an analysis, and the formulas that use them."""

import graphlib
import math
from dataclasses import dataclass, field

from hepsearch_root.errors import InputError
from hepsearch_root.io.analysis import schema
from hepsearch_root.io.documents import naming
from hepsearch_root.io.expressions.formulas import parse_formula
from hepsearch_root.model import spec as s
from hepsearch_root.model.formulas import OBSERVABLE, Value, parameters_in, substitute
from hepsearch_root.model.workspace import Range


@dataclass
class Formulas:
    """Reads the formulas of one analysis, and remembers which names they have used."""

    analysis: schema.Analysis
    _names: dict[str, Value] = field(default_factory=dict)
    _inputs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    _written_out: dict[str, Value] = field(default_factory=dict)
    _used: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        analysis = self.analysis
        _check_declarations(analysis)
        factors = [name for name, factor in analysis.normfactors.items() if not factor.per_bin]
        self._names = {name: name for name in (*analysis.pois, *analysis.parameters, *factors, *analysis.systematics)}
        definitions = {}
        for name, parameter in analysis.parameters.items():
            if parameter.formula is not None:
                with naming(f"parameter '{name}'"):
                    definitions[name] = parse_formula(parameter.formula, self._names)
                self._inputs[name] = parameters_in(definitions[name])
        try:
            in_order = list(graphlib.TopologicalSorter(self._inputs).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"the formulas refer to each other in a cycle: {' -> '.join(error.args[1])}") from None
        for name in in_order:
            if name in definitions:
                with naming(f"parameter '{name}'"):
                    self._written_out[name] = substitute(definitions[name], self._written_out)

    def read(self, text: str, *, with_observable: bool = False) -> Value:
        """The formula, with the named formulas in it written out. The observable is called x."""
        if with_observable and "x" in self._names:
            raise InputError("in a density's formula, x is the observable, so no parameter can have that name")
        value = parse_formula(text, {**self._names, "x": OBSERVABLE} if with_observable else self._names)
        waiting = list(parameters_in(value))
        while waiting:
            if (name := waiting.pop()) not in self._used:
                self._used.add(name)
                waiting += self._inputs.get(name, ())
        return substitute(value, self._written_out)

    def check_all_used(self, also_used: list[str]) -> None:
        """Refuse a parameter that no formula has used, and that is not among `also_used`."""
        for name in (*self.analysis.parameters, *self.analysis.pois[1:]):
            if name not in self._used and name not in also_used:
                raise InputError(
                    f"nothing uses the parameter '{name}'. Put it in a sample's 'factor' or 'density', or remove it."
                )


def _check_declarations(analysis: schema.Analysis) -> None:
    for name, parameter in analysis.parameters.items():
        for section in "systematics", "normfactors":
            if name in getattr(analysis, section):
                raise InputError(f"'{name}' is under both 'parameters' and '{section}'")
        if name in analysis.pois and (parameter.formula is not None or parameter.constraint is not None):
            raise InputError(f"'{name}' is a parameter of interest, so it can have no formula and no constraint")


def uses_poi(value: Value | None, analysis: schema.Analysis) -> bool:
    return value is not None and not set(analysis.pois).isdisjoint(parameters_in(value))


def parameter_settings(analysis: schema.Analysis) -> tuple[s.Parameter, ...]:
    """What `normfactors` and `parameters` say of each parameter."""
    settings = [s.Parameter(name, x.value, x.bounds, x.fixed) for name, x in analysis.normfactors.items()]
    for name, parameter in analysis.parameters.items():
        if parameter.formula is None:
            settings.append(_setting(name, parameter))
    return tuple(settings)


def _setting(name: str, parameter: schema.Parameter) -> s.Parameter:
    given = parameter.constraint
    bounds = parameter.bounds
    constraint: s.Constraint | None = None
    if given is not None and given.gaussian is not None:
        constraint = s.Gaussian(given.gaussian)
    elif given is not None and given.poisson is not None and parameter.value is not None:
        constraint = s.Poisson(given.poisson / parameter.value)
        bounds = bounds or (0.0, math.inf)
    return s.Parameter(name, parameter.value, bounds, parameter.fixed, constraint)


def poi_ranges(analysis: schema.Analysis) -> dict[str, Range]:
    """The ranges of the parameters of interest that are declared fixed, or signed."""
    ranges = {}
    for name in analysis.pois:
        parameter = analysis.parameters.get(name, schema.Parameter())
        if parameter.fixed and parameter.value is not None:
            ranges[name] = (parameter.value, parameter.value)
        elif parameter.bounds is not None and parameter.bounds[0] < 0:
            ranges[name] = (parameter.bounds[0], math.inf)
    return ranges


def values_without_signal(analysis: schema.Analysis) -> dict[str, float]:
    """The parameters of interest at 0, and all others where they start."""
    values = dict.fromkeys(analysis.systematics, 0.0)
    for setting in parameter_settings(analysis):
        values[setting.name] = 1.0 if setting.value is None else setting.value
    return values | dict.fromkeys(analysis.pois, 0.0)
