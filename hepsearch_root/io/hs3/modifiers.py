"""The samples of an HS3 channel, with their modifiers."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.io.documents import naming
from hepsearch_root.io.hs3 import schema
from hepsearch_root.io.hs3.variables import Variables, refuse
from hepsearch_root.io.roofit import flat as f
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

    def samples(self) -> list[f.FlatSample]:
        for sample in self.channel["samples"]:
            contents = sample["data"]["contents"]
            for values in contents, sample["data"].get("errors", contents):
                if len(values) != self.bins:
                    raise ModelError(f"sample '{sample['name']}' has {len(values)} entries for {self.bins} bins")
        return [self._sample(sample) for sample in self.channel["samples"]]

    def _sample(self, sample: schema.Sample) -> f.FlatSample:
        terms: list[f.Term] = []
        with naming(f"sample '{sample['name']}'"):
            for position, modifier in enumerate(sample.get("modifiers", ())):
                terms += self._terms(modifier, f"{self.name}_{sample['name']}_{position}")
            overall = [term.interpolation for term in terms if isinstance(term, f.Overall)]
            if "linear" in overall[1:]:
                raise ModelError("ROOT adds linear normsys terms, which cannot be represented")
        return f.FlatSample(sample["name"], sample["data"]["contents"], terms, sample["data"].get("errors"))

    def _terms(self, modifier: schema.Modifier, unique_name: str) -> list[f.Term]:
        if modifier["type"] == "custom":
            return self._product(modifier["name"])
        if modifier["type"] == "normfactor":
            return [f.Factor(self._parameter(modifier))]
        if modifier["type"] == "normsys":
            factors = modifier["data"]
            interpolation = self._interpolation(modifier, NORM_SCHEMES)
            return [f.Overall(self._parameter(modifier), factors["hi"], factors["lo"], interpolation)]
        if modifier["type"] == "histosys":
            up = modifier["data"]["hi"]["contents"]
            down = modifier["data"]["lo"]["contents"]
            return [f.Shift(self._parameter(modifier), up, down, self._interpolation(modifier, SHAPE_SCHEMES))]
        if modifier["type"] == "staterror":
            return [self._staterror(modifier)]
        return [self._shapesys(modifier, modifier.get("name", unique_name))]

    def _product(self, name: str) -> list[f.Term]:
        factors = self.variables.factors(name)
        if not all(isinstance(factor, str) for factor in factors):
            raise refuse(self.variables.nodes[name], "it is not a product of parameters")
        return [f.Factor(self.variables.declare(factor, f.Variable(1.0, 0.0))) for factor in factors]

    def _parameter(self, modifier: schema.Scalar) -> str:
        """Declare the one parameter of a modifier, with its constraint."""
        parameter = _parameter_name(modifier)
        is_factor = modifier["type"] == "normfactor"
        nominal = 1.0 if is_factor else 0.0
        default = f.Variable(nominal, 0.0 if is_factor else -math.inf)
        if not is_factor and "constraints" not in modifier and self.variables.implies_gaussians:
            default.constraint = s.Gaussian(1.0)
        self.variables.declare(parameter, default)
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

    def _staterror(self, modifier: schema.StatError) -> f.PerBin:
        name = f"stat_{self.name}"
        config = self.channel.get("staterror", {})
        if (constraints := modifier.get("constraints", config.get("constraints"))) is not None:
            return self._with_named_constraints(name, modifier, constraints)
        carriers = []
        for sample in self.channel["samples"]:
            if any(other["type"] == "staterror" for other in sample.get("modifiers", ())):
                if "errors" not in sample["data"]:
                    raise ModelError(f"sample '{sample['name']}' has a staterror, but no errors")
                carriers.append(f.FlatSample(sample["name"], sample["data"]["contents"], [], sample["data"]["errors"]))
        kind = _constraint_kind(name, _constraint_type(modifier) or _constraint_type(config) or "Poisson")
        if kind is None:
            return self._with_gammas(name, modifier, self._constant_gammas())
        return self._with_gammas(name, modifier, f.mc_gammas(carriers, kind, config.get("relThreshold", 0.0)))

    def _shapesys(self, modifier: schema.ShapeSys, name: str) -> f.PerBin:
        if "constraints" in modifier:
            return self._with_named_constraints(name, modifier, modifier["constraints"])
        data = modifier.get("data")
        widths = data["vals"] if data else []
        kind = _constraint_kind(name, _constraint_type(modifier) or "Gauss")
        if kind is None:
            return self._with_gammas(name, modifier, self._constant_gammas())
        if widths:
            return self._with_gammas(name, modifier, [f.gamma(width, kind) for width in widths])
        if _constraint_type(modifier):
            raise ModelError(f"modifier '{name}' has a type of constraint, but no 'vals' that give its widths")
        return self._with_gammas(name, modifier, self._free_gammas())

    def _constant_gammas(self) -> list[f.Variable]:
        return [f.Variable(1.0, 0.0, fixed=True) for _ in range(self.bins)]

    def _free_gammas(self) -> list[f.Variable]:
        return [f.Variable(1.0, 0.0) for _ in range(self.bins)]

    def _with_gammas(
        self, name: str, modifier: schema.StatError | schema.ShapeSys, gammas: list[f.Variable]
    ) -> f.PerBin:
        parameters = self._gamma_names(name, modifier)
        if len(parameters) != self.bins or len(gammas) != self.bins:
            raise ModelError(f"modifier '{name}' needs a parameter and a value for each of the {self.bins} bins")
        for i in self.order:
            gammas[i].upper = math.inf  # unless a domain declares one
            self.variables.declare_gamma(parameters[i], gammas[i])
        return f.PerBin(name, tuple(parameters[i] for i in self.order), name.startswith("stat_"))

    def _with_named_constraints(
        self, name: str, modifier: schema.StatError | schema.ShapeSys, constraints: list[str | None]
    ) -> f.PerBin:
        term = self._with_gammas(name, modifier, self._free_gammas())
        self._constrain(self._gamma_names(name, modifier), constraints)
        return term

    def _gamma_names(self, name: str, modifier: schema.StatError | schema.ShapeSys) -> list[str]:
        return modifier.get("parameters") or [f"gamma_{name}_bin_{i}" for i in range(self.bins)]

    def _constrain(self, parameters: list[str], constraints: list[str | None]) -> None:
        if len(constraints) != len(parameters):
            raise ModelError(f"'constraints' needs a name or null for each of {', '.join(parameters)}")
        for parameter, constraint in zip(parameters, constraints, strict=True):
            if constraint is not None:
                self.variables.constrain(constraint, parameter)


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
