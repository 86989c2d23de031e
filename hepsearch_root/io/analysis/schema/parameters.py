"""The keys of free factors, and of the settings of parameters."""

import math
from typing import Any, Self

from pydantic import model_validator

from hepsearch_root.io.analysis.schema.fields import Name, Number, Positive, Real, Section, Several
from hepsearch_root.io.analysis.schema.systematics import Scope


class NormFactor(Scope):
    """A free factor on some samples, or with `per_bin` one for each bin, shared by the channels."""

    samples: Several[Name]
    value: Number | None = None
    bounds: tuple[Real, Real] = (0.0, math.inf)
    fixed: bool = False
    per_bin: bool = False


class Constraint(Section):
    """A measurement that gave a parameter's `value`: with the error `gaussian`, or by counting `poisson` events."""

    gaussian: Positive | None = None
    poisson: Positive | None = None

    @classmethod
    def _expand(cls, value: Any) -> Any:
        if isinstance(value, str | int | float):
            raise ValueError("write {gaussian: ERROR} or {poisson: EVENTS}")
        return value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.gaussian is None) == (self.poisson is None):
            raise ValueError("give one of 'gaussian' and 'poisson'")
        return self


class Parameter(Section):
    """A parameter for formulas, or with `formula` a name for one. In YAML, plain text stands for a `formula`."""

    value: Number | None = None
    bounds: tuple[Real, Real] | None = None
    fixed: bool = False
    constraint: Constraint | None = None
    formula: Name | None = None

    @classmethod
    def _expand(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            raise ValueError(f"write {{value: {value}}} for a free parameter, and add 'fixed: true' for a constant")
        return {"formula": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.formula is not None and len(self.model_fields_set) > 1:
            raise ValueError("a 'formula' follows from other parameters, and takes no other key")
        if self.value is None and (self.fixed or self.constraint is not None):
            raise ValueError("a fixed or constrained parameter needs its 'value'")
        if self.constraint is not None and self.constraint.poisson and not (self.value or 0) > 0:
            raise ValueError("a Poisson constraint needs a 'value' above 0")
        return self
