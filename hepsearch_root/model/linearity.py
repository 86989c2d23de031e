"""How the yields depend on a parameter: along a straight line, or along a curve that may turn back."""

import math
from collections import Counter
from collections.abc import Sequence

from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation, Value, degree, parameters_in


def degree_in(sample: d.Sample[d.Effect], name: str) -> float:
    """The degree of a sample's yields as a polynomial in a parameter. It is infinite if they are none."""
    acting = [effect for effect in sample.modifiers if name in effect.parameters]
    return sum(degree(effect.value, name) if isinstance(effect, d.Scale) else math.inf for effect in acting)


def only_shapes(spec: d.Description, name: str) -> bool:
    """Whether a parameter only shapes densities, as a mass or a width does. Then its value 0 does not mean no signal.

    The fraction of a part in a sum is a signal strength.
    """
    acting = (effect for _, _, effect in spec.effects() if name in effect.parameters)
    return all(isinstance(effect, d.Density) and not _is_fraction(effect, name) for effect in acting)


def _is_fraction(density: d.Density, name: str) -> bool:
    sums = [shape for shape in density.shape.walk() if shape.kind == "sum"]
    return any(name in parameters_in(fraction) for shape in sums for fraction in shape.arguments)


def bare_factors(spec: d.Description) -> set[str]:
    """The parameters to which some yield is proportional."""
    found: set[str] = set()
    for _, _, effect in spec.effects():
        if isinstance(effect, d.PerBin):
            found.update(effect.parameters)
        elif isinstance(effect, d.Scale):
            found |= _factors_of(effect.value)
    return found


def _factors_of(value: Value) -> set[str]:
    match value:
        case str():
            return {value}
        case Operation("multiply", arguments):
            return {name for argument in arguments for name in _factors_of(argument)}
        case Operation("divide", (numerator, _)):
            return _factors_of(numerator)
    return set()


def nonlinear_parameters(spec: d.Description, parameters: Sequence[d.Parameter], pois: Sequence[str]) -> set[str]:
    """The free parameters along which the likelihood can have several minima.

    They are the parameters of interest in which the yields are not linear, and others that a factor has as a power, or
    that a signal's factor has in any way but linearly.
    """
    free = {parameter.name for parameter in parameters if not (parameter.fixed or parameter.is_constrained)}
    found = set()
    for channel in spec.channels:
        for sample in channel.samples:
            factors = [effect for effect in sample.modifiers if isinstance(effect, d.Scale)]
            uses = Counter(name for effect in factors for name in effect.parameters)
            suspects = {name for name, count in uses.items() if count > 1}
            suspects.update(name for x in factors if isinstance(x.value, Operation) for name in x.parameters)
            acting_pois = set(pois).intersection(d.parameters_of(sample))
            for name in (suspects | acting_pois) & free:
                power = degree_in(sample, name)
                if power > 1 and (acting_pois or power < math.inf):
                    found.add(name)
    return found
