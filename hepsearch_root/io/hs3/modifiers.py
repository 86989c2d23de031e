"""The samples of an HS3 channel, with their modifiers."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.io.documents import naming
from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.hs3.variables import Variables
from hepsearch_root.io.roofit.conventions import gamma
from hepsearch_root.io.roofit.declarations import mc_gammas
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s

Scheme = int | tuple[str, str, str]
"""An interpolation: ROOT's code, or the standard's way of combining and its functions inside and outside +-1."""

DEFAULT_CODE = 4
NORM_SCHEMES: dict[Scheme, s.NormInterpolation] = {
    0: "linear",
    1: "exponential",
    4: "polynomial",
    5: "polynomial",
    ("add", "poly1", "poly1"): "linear",
    ("mult", "exp", "exp"): "exponential",
    ("mult", "poly6", "exp"): "polynomial",
}
SHAPE_SCHEMES: dict[Scheme, s.ShapeInterpolation] = {
    4: "polynomial",
    ("add", "poly1", "poly1"): "linear",
    ("add", "poly2", "poly1"): "quadratic",
    ("add", "poly6", "poly1"): "polynomial",
}

Interpolation = TypeVar("Interpolation")


class SampleReader:
    """Reads the samples of one channel, and declares the variables that they use."""

    def __init__(self, channel: schema.Channel, shape: tuple[int, ...], variables: Variables) -> None:
        self.channel = channel
        self.name = channel["name"].removeprefix("model_")
        self.variables = variables
        self.bins = math.prod(shape)
        # ROOT writes contents with the last axis fastest, but per-bin parameters and relative errors with the first.
        self.order: list[int] = np.arange(self.bins).reshape(shape[::-1]).T.ravel().tolist()

    def samples(self) -> list[d.Sample[d.Effect]]:
        for sample in self.channel["samples"]:
            contents = sample["data"]["contents"]
            for values in contents, sample["data"].get("errors", contents):
                if len(values) != self.bins:
                    raise ModelError(f"sample '{sample['name']}' has {len(values)} entries for {self.bins} bins")
        return [self._sample(sample) for sample in self.channel["samples"]]

    def _sample(self, sample: schema.Sample) -> d.Sample[d.Effect]:
        effects: list[d.Effect] = []
        with naming(f"sample '{sample['name']}'"):
            for position, modifier in enumerate(sample.get("modifiers", ())):
                effects += self._effects(modifier, sample, f"{self.name}_{sample['name']}_{position}")
            overall = [effect.interpolation for effect in effects if isinstance(effect, d.Overall)]
            if "linear" in overall[1:]:
                raise ModelError("ROOT adds linear normsys terms, which cannot be represented")
        is_shifted = any(isinstance(effect, d.Shift) for effect in effects)  # ROOT clips what it interpolates
        return d.Sample(sample["name"], sample["data"]["contents"], tuple(effects), 0.0 if is_shifted else None)

    def _effects(self, modifier: schema.Modifier, sample: schema.Sample, unique_name: str) -> list[d.Effect]:
        if modifier["type"] == "custom":
            return self.variables.effects(modifier["name"])
        if modifier["type"] == "normfactor":
            if (name := _parameter_name(modifier)) in self.variables.nodes:
                return self.variables.effects(name)
            return [d.Scale(self._parameter(modifier))]
        if modifier["type"] == "normsys":
            factors = modifier["data"]
            interpolation = self._interpolation(modifier, NORM_SCHEMES)
            return [d.Overall(self._parameter(modifier), factors["hi"], factors["lo"], interpolation)]
        if modifier["type"] == "histosys":
            up = modifier["data"]["hi"]["contents"]
            down = modifier["data"]["lo"]["contents"]
            return [d.Shift(self._parameter(modifier), up, down, self._interpolation(modifier, SHAPE_SCHEMES))]
        if modifier["type"] == "staterror":
            errors = sample["data"].get("errors")
            return [replace(self._staterror(modifier), errors=None if errors is None else np.abs(errors))]
        return [self._shapesys(modifier, modifier.get("name", unique_name))]

    def _parameter(self, modifier: schema.Scalar) -> str:
        """Declare the one parameter of a modifier, with its constraint."""
        parameter = _parameter_name(modifier)
        is_factor = modifier["type"] == "normfactor"
        nominal = 1.0 if is_factor else 0.0
        default = d.Parameter(parameter, nominal, (0.0 if is_factor else -math.inf, math.inf))
        if not is_factor and "constraints" not in modifier and self.variables.implies_gaussians:
            default = replace(default, constraint=d.Gaussian(1.0))
        self.variables.declare_with(default)
        if "constraints" in modifier:
            self._constrain([parameter], modifier["constraints"])
        elif constraint := modifier.get("constraint_name") or _constraint_type(modifier):
            if constraint == "Gauss":
                self.variables.constrain_to_unit_gaussian(parameter, nominal)
            else:
                self.variables.constrain(constraint, parameter)
        return parameter

    def _interpolation(
        self, modifier: schema.NormSys | schema.HistoSys, known: Mapping[Scheme, Interpolation]
    ) -> Interpolation:
        given = modifier.get("interpolation", self.channel.get("default_interpolation", DEFAULT_CODE))
        scheme = given if isinstance(given, int) else (given["type"], given["in"], given.get("out") or given["in"])
        if scheme not in known:
            where = f"{modifier['type']} '{_parameter_name(modifier)}'"
            raise ModelError(f"{where}: the interpolation {scheme} cannot be read from HS3")
        return known[scheme]

    def _staterror(self, modifier: schema.StatError) -> d.PerBin:
        name = f"stat_{self.name}"
        names = self._gamma_names(name, modifier)
        config = self.channel.get("staterror", {})
        if (constraints := modifier.get("constraints", config.get("constraints"))) is not None:
            return self._with_named_constraints(name, names, constraints)
        yields = []
        errors = []
        for sample in self.channel["samples"]:
            if any(other["type"] == "staterror" for other in sample.get("modifiers", ())):
                if "errors" not in sample["data"]:
                    raise ModelError(f"sample '{sample['name']}' has a staterror, but no errors")
                yields.append(sample["data"]["contents"])
                errors.append(sample["data"]["errors"])
        kind = _constraint_kind(name, _constraint_type(modifier) or _constraint_type(config) or "Poisson")
        if kind is None:
            return self._with_gammas(name, _plain_gammas(names, fixed=True))
        return self._with_gammas(name, mc_gammas(names, yields, errors, kind, config.get("relThreshold", 0.0)))

    def _shapesys(self, modifier: schema.ShapeSys, name: str) -> d.PerBin:
        names = self._gamma_names(name, modifier)
        if "constraints" in modifier:
            return self._with_named_constraints(name, names, modifier["constraints"])
        data = modifier.get("data")
        widths = data["vals"] if data else []
        kind = _constraint_kind(name, _constraint_type(modifier) or "Gauss")
        if kind is None:
            return self._with_gammas(name, _plain_gammas(names, fixed=True))
        if widths and len(widths) != self.bins:
            raise ModelError(f"modifier '{name}' needs a value for each of the {self.bins} bins")
        if widths:
            return self._with_gammas(name, [gamma(*pair, kind) for pair in zip(names, widths, strict=True)])
        if _constraint_type(modifier):
            raise ModelError(f"modifier '{name}' has a type of constraint, but no 'vals' that give its widths")
        return self._with_gammas(name, _plain_gammas(names, fixed=False))

    def _with_gammas(self, name: str, gammas: list[d.Parameter]) -> d.PerBin:
        for i in self.order:
            self.variables.declare_gamma(replace(gammas[i], bounds=(0.0, math.inf)))  # unless a domain declares one
        effect = d.PerBin(tuple(gammas[i].name for i in self.order))
        self.variables.declared.families.setdefault(effect.factors, name)
        return effect

    def _with_named_constraints(self, name: str, names: list[str], constraints: list[str | None]) -> d.PerBin:
        effect = self._with_gammas(name, _plain_gammas(names, fixed=False))
        self._constrain(names, constraints)
        return effect

    def _gamma_names(self, name: str, modifier: schema.StatError | schema.ShapeSys) -> list[str]:
        names = modifier.get("parameters") or [f"gamma_{name}_bin_{i}" for i in range(self.bins)]
        if len(names) != self.bins:
            raise ModelError(f"modifier '{name}' needs a parameter for each of the {self.bins} bins")
        return names

    def _constrain(self, parameters: list[str], constraints: list[str | None]) -> None:
        if len(constraints) != len(parameters):
            raise ModelError(f"'constraints' needs a name or null for each of {', '.join(parameters)}")
        for parameter, constraint in zip(parameters, constraints, strict=True):
            if constraint is not None:
                self.variables.constrain(constraint, parameter)


def _plain_gammas(names: list[str], fixed: bool) -> list[d.Parameter]:
    return [d.Parameter(name, 1.0, fixed=fixed) for name in names]


def _parameter_name(modifier: schema.Scalar) -> str:
    names = set(modifier.get("parameters", ()))
    if "parameter" in modifier:
        names.add(modifier["parameter"])
    if not names and "name" in modifier:
        return modifier["name"] if modifier["type"] == "normfactor" else f"alpha_{modifier['name']}"
    if len(names) != 1:
        raise ModelError(f"a {modifier['type']} needs a name or one parameter, and has {len(names)} parameters")
    return names.pop()


def _constraint_type(entry: schema.ConstraintType) -> str | None:
    first = entry.get("constraint")
    second = entry.get("constraint_type")
    if first and second and first != second:
        raise ModelError(f"'constraint' is {first}, but 'constraint_type' is {second}")
    return first or second


def _constraint_kind(name: str, word: str) -> s.ConstraintKind | None:
    """The constraint of per-bin factors, or `None` if they are constant."""
    kinds: dict[str, s.ConstraintKind | None] = {"Gauss": "gaussian", "Poisson": "poisson", "Const": None}
    if word not in kinds:
        raise ModelError(f"modifier '{name}': its constraint must be of the type Gauss, Poisson or Const")
    return kinds[word]
