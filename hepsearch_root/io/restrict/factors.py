"""Steps for the factors on all bins of a sample: formulas, and interpolated rates."""

from dataclasses import replace

from hepsearch_root.io.expressions.formulas import formula_text, parse_formula
from hepsearch_root.io.restrict.steps import Restricted, Sample, cannot, edited_effects, edited_samples, rebuilt, scaled
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation, Value, evaluate, parameters_in
from hepsearch_root.model.workspace import Workspace

_STEP = "(abs(x) < 0.5 ? x * (3.75 + x * x * (12.0 * x * x - 10.0)) : (x < 0 ? -1.0 : 1.0))"
"""(15 u - 10 u^3 + 3 u^5) / 8 at u = 2 x, and beyond that the sign of x."""

INTERPOLATIONS = {
    "linear": "max(1 + x * (x < 0 ? 1 - down : up - 1), 0)",
    "exponential": "exp(x * (x < 0 ? -log(down) : log(up)))",
    "blended": f"exp(x * (log(up / down) / 2 + log(up * down) / 2 * {_STEP}))",
}
"""The rate systematics that are short as a formula."""


def factors_of(value: Value) -> list[Value]:
    """The factors of a product, nested ones included. Anything else is its own one factor."""
    if isinstance(value, Operation) and value.kind == "multiply":
        return [factor for argument in value.arguments for factor in factors_of(argument)]
    return [value]


def split_products(workspace: Workspace) -> Restricted:
    """Make each factor of a product an effect of its own, and put numbers into the yields."""

    def split(sample: Sample) -> Sample:
        effects: list[d.Effect] = []
        number = 1.0
        for effect in sample.modifiers:
            if not isinstance(effect, d.Scale):
                effects.append(effect)
                continue
            for factor in factors_of(effect.value):
                if parameters_in(factor):
                    effects.append(d.Scale(factor))
                else:
                    number *= float(evaluate(factor, {}))
        if number < 0 and sample.floor is not None:
            raise cannot(f"the negative factor {number:g} on sample '{sample.name}', which has a floor")
        if tuple(effects) == sample.modifiers:
            return sample
        return scaled(replace(sample, modifiers=tuple(effects)), number)

    return rebuilt(workspace, edited_samples(workspace, split)), []


def without_formulas(workspace: Workspace) -> Restricted:
    """Evaluate formulas of fixed parameters, turn kappa^x into a rate systematic, and refuse all others."""
    fixed = {x.name: x.value for x in workspace.parameters if x.fixed and x.name not in workspace.pois}

    def replaced(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        if not isinstance(effect, d.Scale):
            return [effect]
        match effect.value:
            case Operation() if fixed.keys() >= set(effect.parameters):
                return [d.Scale(float(evaluate(effect.value, fixed)))]
            case Operation("power", (float(kappa), str(name))) if kappa > 0:
                return [d.Overall(name, kappa, 1 / kappa, "exponential")]
            case Operation():
                raise cannot(f"the formula {formula_text(effect.value)} on sample '{sample.name}'")
        if isinstance(effect.value, str) and sample.modifiers.count(effect) > 1:
            raise cannot(f"a power of '{effect.value}', as on sample '{sample.name}'")
        return [effect]

    return split_products(rebuilt(workspace, edited_effects(workspace, replaced)))


def powers_as_formulas(workspace: Workspace) -> Restricted:
    """Join the factors that a sample has more than once."""

    def joined(sample: Sample) -> Sample:
        effects: list[d.Effect] = []
        for position, effect in enumerate(sample.modifiers):
            if not isinstance(effect, d.Scale) or (count := sample.modifiers.count(effect)) == 1:
                effects.append(effect)
            elif sample.modifiers.index(effect) == position:
                effects.append(d.Scale(Operation("multiply", (effect.value,) * count)))
        return sample if len(effects) == len(sample.modifiers) else replace(sample, modifiers=tuple(effects))

    return rebuilt(workspace, edited_samples(workspace, joined)), []


def blends_as_formulas(workspace: Workspace) -> Restricted:
    """Write out the blended interpolation, which only Combine has. A symmetric one is a plain power."""

    def written_out(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        if not isinstance(effect, d.Overall) or effect.interpolation != "blended":
            return [effect]
        if abs(effect.up * effect.down - 1) < 1e-14:
            return [replace(effect, interpolation="exponential")]
        return [_as_formula(effect)]

    return rebuilt(workspace, edited_effects(workspace, written_out)), []


def free_rates_as_formulas(workspace: Workspace) -> Restricted:
    """Write out the rate systematics of each parameter that has no constraint, since a normsys would imply one."""
    free = {parameter.name for parameter in workspace.spec.parameters if not parameter.is_constrained}
    for _, _, effect in workspace.spec.effects():
        if isinstance(effect, d.Shift) or (
            isinstance(effect, d.Overall) and effect.interpolation not in INTERPOLATIONS
        ):
            free.discard(effect.parameter)

    def written_out(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        return [_as_formula(effect) if isinstance(effect, d.Overall) and effect.parameter in free else effect]

    return rebuilt(workspace, edited_effects(workspace, written_out)), []


def _as_formula(effect: d.Overall) -> d.Scale:
    names: dict[str, Value] = {"x": effect.parameter, "up": float(effect.up), "down": float(effect.down)}
    return d.Scale(parse_formula(INTERPOLATIONS[effect.interpolation], names))


def polynomial_overalls(workspace: Workspace) -> Restricted:
    """Give every rate systematic HistFactory's default interpolation."""
    changes: list[str] = []

    def polynomial(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        return [_polynomial(effect, changes) if isinstance(effect, d.Overall) else effect]

    return rebuilt(workspace, edited_effects(workspace, polynomial)), changes


def one_linear_overall(workspace: Workspace) -> Restricted:
    """ROOT adds a linear rate systematic to the product of those before it, so only a sample's first can be one."""
    changes: list[str] = []

    def is_linear(effect: d.Effect) -> bool:
        return isinstance(effect, d.Overall) and effect.interpolation == "linear"

    def reordered(sample: Sample) -> Sample:
        effects = list(sample.modifiers)
        if not any(map(is_linear, effects)):
            return sample
        first = effects.pop(next(i for i, effect in enumerate(effects) if is_linear(effect)))
        others = [_polynomial(x, changes) if isinstance(x, d.Overall) and is_linear(x) else x for x in effects]
        return replace(sample, modifiers=(first, *others))

    return rebuilt(workspace, edited_samples(workspace, reordered)), changes


def _polynomial(effect: d.Overall, changes: list[str]) -> d.Overall:
    if effect.interpolation == "polynomial":
        return effect
    if (least := min(effect.up, effect.down)) <= 0:
        raise cannot(f"the factor {least:g} of normsys '{effect.parameter}'")
    if not effect.up == effect.down == 1:
        changes.append(f"the {effect.interpolation} interpolation of normsys '{effect.parameter}' is polynomial")
    return replace(effect, interpolation="polynomial")


def without_repeated_systematics(workspace: Workspace) -> Restricted:
    """HistFactory lets a parameter have one normsys and one histosys on a sample. Shifts add, and rates multiply."""
    changes = []

    def merged(sample: Sample) -> Sample:
        effects: dict[object, d.Effect] = {}
        for position, effect in enumerate(sample.modifiers):
            key = (effect.kind, effect.parameter) if isinstance(effect, d.Overall | d.Shift) else position
            match effects.get(key), effect:
                case d.Shift() as first, d.Shift():
                    up = first.up + effect.up - sample.yields
                    effect = replace(first, up=up, down=first.down + effect.down - sample.yields)
                case d.Overall() as first, d.Overall():
                    effect = replace(first, up=first.up * effect.up, down=first.down * effect.down)
                    changes.append(f"the normsys '{effect.parameter}' of sample '{sample.name}' are joined into one")
            effects[key] = effect
        return sample if len(effects) == len(sample.modifiers) else replace(sample, modifiers=tuple(effects.values()))

    return rebuilt(workspace, edited_samples(workspace, merged)), changes
