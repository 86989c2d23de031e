"""The keys of systematics, and of their treatments."""

# ruff: noqa: RUF012 (pydantic copies the defaults, which ruff cannot tell from a base class in another file)

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hepsearch_root.io.analysis.schema.fields import (
    Name,
    Named,
    Number,
    Positive,
    Section,
    Several,
    Text,
    Whole,
    as_list,
)
from hepsearch_root.io.analysis.schema.samples import Source
from hepsearch_root.model.treatments import Combination, Symmetry

MAX_RELATIVE_ERROR = 0.5
MIN_PERCENTAGE = 2.0
"""Factors that are all below the first, or all above the second, were more likely meant as 0.1 for 10%, or as 10."""
MAX_MEMBERS = 1000
"""The variations in one set: as many as the largest sets of PDF replicas have."""


class Variation(Source):
    """What differs from the nominal. `replace` swaps branches in all expressions; `weight_factor` multiplies."""

    replace: dict[Name, Name] = {}
    weight_factor: Text | None = None


class _IndexRange(Section):
    first: Annotated[Whole, Field(ge=0)]
    last: Annotated[Whole, Field(ge=0)]


def _indices(value: Any) -> Any:
    if not isinstance(value, Mapping | range):
        return as_list(value)
    if isinstance(value, Mapping):
        ends = _IndexRange.model_validate(value)
        value = range(ends.first, ends.last + 1)
    if value[MAX_MEMBERS:] or not value:
        raise ValueError(f"must hold from 1 to {MAX_MEMBERS:,} indices")
    return list(value)


def _with_index(value: Any, index: int) -> Any:
    """The same settings, with the index in place of `{i}` in every text."""
    if isinstance(value, Section):
        return value.model_copy(update={key: _with_index(getattr(value, key), index) for key in value.model_fields_set})
    if isinstance(value, dict):
        return {key: _with_index(item, index) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_index(item, index) for item in value]
    return value.replace("{i}", str(index)) if isinstance(value, str) else value


class Members(Variation):
    """One variation of a set, or one for each index of `i`: a list or `{first: 1, last: 100}`. It replaces `{i}`."""

    i: Annotated[list[Annotated[Whole, Field(ge=0)]], Field(min_length=1), BeforeValidator(_indices)] | None = None

    @classmethod
    def _expand(cls, value: Any) -> Any:
        is_plain = type(value) is Variation
        return {key: getattr(value, key) for key in value.model_fields_set} if is_plain else value

    @model_validator(mode="after")
    def _uses_its_indices(self) -> Self:
        has_placeholder = _with_index(self, 0) != self
        if self.i is None and has_placeholder:
            raise ValueError("'{i}' needs the indices, as in 'i: [0, 1, 3]' or 'i: {first: 1, last: 100}'")
        if self.i is not None and not has_placeholder:
            raise ValueError("nothing uses the indices 'i'. Write them as '{i}', as in \"LHEScaleWeight[{i}]\".")
        if self.i is not None and len(set(self.i)) < len(self.i):
            raise ValueError("'i' has an index twice")
        return self

    def each(self) -> list[Variation]:
        return [self] if self.i is None else [_with_index(self, index) for index in self.i]


class TwoSided(Section):
    """A side that is left out mirrors the other: by its difference, by its ratio, or (`none`) not at all."""

    symmetrize: Literal["difference", "ratio", "none"] = "difference"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        self._check_sides()
        return self

    def _check_sides(self) -> None:
        sides = sum(getattr(self, side) is not None for side in ("up", "down"))
        if sides == 0:
            raise ValueError("give 'up', 'down' or both")
        if sides == 2 and "symmetrize" in self.model_fields_set and self.symmetrize != "none":
            raise ValueError(
                "'symmetrize' makes the missing side, but both are given. Two sides are symmetrised under 'treatments'."
            )


def _factor(value: float) -> float:
    if value <= 0:
        raise ValueError(f"must be a factor above 0, such as 0.95 for -5%, not {value:g}")
    return value


class Normalization(TwoSided):
    """The factors on the yield at +1 and -1 standard deviation. In YAML, `10%` stands for 1.1 and 0.9.

    A side can also be a percentage with its sign, such as `-5%`.
    """

    up: Annotated[Number, AfterValidator(_factor)] | None = None
    down: Annotated[Number, AfterValidator(_factor)] | None = None

    @classmethod
    def _expand(cls, value: Any) -> Any:
        if isinstance(value, str) and value.rstrip().endswith("%"):
            share = float(value.rstrip()[:-1]) / 100
            return {"up": 1 + share, "down": 1 - share}
        if isinstance(value, int | float | str):
            raise ValueError("give factors, as in {up: 1.1, down: 0.9}, or a percentage, as in 10%")
        if not isinstance(value, Mapping):
            return value
        _check_are_factors([value[side] for side in ("up", "down") if value.get(side) is not None])
        return {key: _from_percentage(item) for key, item in value.items()}


def _check_are_factors(sides: list[Any]) -> None:
    if not sides or not all(isinstance(side, int | float) and side > 0 for side in sides):
        return
    two_sided = len(sides) == 2
    relative = max(sides) < MAX_RELATIVE_ERROR or (two_sided and max(sides) == MAX_RELATIVE_ERROR)
    percentages = two_sided and min(sides) >= MIN_PERCENTAGE
    if relative or percentages:
        raise ValueError(
            f"'up' and 'down' are factors, so {sides[0]:g} would change the yield by {sides[0] - 1:+.0%}. "
            f"For +5%, write 1.05. If it is meant, write {sides[0] - 1:+.0%}."
        )


def _from_percentage(side: Any) -> Any:
    if not (isinstance(side, str) and side.rstrip().endswith("%")):
        return side
    if not side.lstrip().startswith(("+", "-")):
        raise ValueError(f"the percentage of one side needs a sign: +{side} or -{side}")
    return 1 + float(side.rstrip()[:-1]) / 100


class Shape(TwoSided):
    """The templates at +1 and -1 standard deviation, or a set of `variations` and how to `combine` them into those.

    The members of a set stand for `sigmas` standard deviations. With `normalize`, each template that is read is scaled
    to the nominal total.
    """

    up: Variation | None = None
    down: Variation | None = None
    variations: Several[Members] | None = None
    combine: Combination | None = None
    sigmas: Positive = 1.0
    normalize: bool = False

    @property
    def given(self) -> dict[str, Variation]:
        """The templates to read: "up" and "down", or "variation 0", "variation 1", ..."""
        if self.variations is None:
            return {side: variation for side in ("up", "down") if (variation := getattr(self, side)) is not None}
        members = (member for entry in self.variations for member in entry.each())
        return {f"variation {number}": member for number, member in enumerate(members)}

    def _check_sides(self) -> None:
        if self.variations is None:
            if self.combine is not None or self.sigmas != 1:
                raise ValueError("'combine' and 'sigmas' need a set of 'variations'")
            super()._check_sides()
            return
        if self.up is not None or self.down is not None or self.symmetrize != "difference":
            raise ValueError("a set of 'variations' makes both sides, so it takes no 'up', 'down' or 'symmetrize'")
        if self.combine is None:
            raise ValueError(f"say how to 'combine' the variations: {', '.join(get_args(Combination))}")
        members = sum(len(entry.i or [0]) for entry in self.variations)
        if not 2 <= members <= MAX_MEMBERS:
            raise ValueError(f"a set has from 2 to {MAX_MEMBERS:,} variations, not {members:,}")
        if self.combine == "hessian_pairs" and members % 2:
            raise ValueError(f"{members} variations do not make pairs. Leave out the central member.")


class Scope(Section):
    """The samples and channels that something acts on: names or patterns such as `zprime_*`; by default, all."""

    samples: Several[Name] | None = None
    channels: Several[Name] | None = None


class Effect(Section):
    """`scale` and `resolution` are factors on the position and the width of a density."""

    normalization: Normalization | None = None
    shape: Shape | None = None
    scale: Normalization | None = None
    resolution: Normalization | None = None


class Systematic(Scope, Effect):
    """A source of uncertainty. `overrides` changes its effect in single channels."""

    overrides: Named[Effect] = {}


def _threshold(value: Any) -> float:
    """Only a percentage is taken, since 0.5 could mean 0.5% or 50%."""
    if not (isinstance(value, str) and value.rstrip().endswith("%")):
        raise ValueError("give a percentage, as in 0.5%")
    share = float(value.rstrip()[:-1]) / 100
    if not 0 <= share < 1:
        raise ValueError(f"must be 0% or more and below 100%, not {value}")
    return share


class Prune(Section):
    """The sizes below which the two parts of a systematic are dropped. In YAML, one percentage stands for both."""

    normalization: Annotated[float, BeforeValidator(_threshold)] | None = None
    shape: Annotated[float, BeforeValidator(_threshold)] | None = None

    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {"normalization": value, "shape": value} if isinstance(value, str | int | float) else value


class Treatment(Scope):
    """What to do to some `systematics`, by default all, on each sample in each channel. Later treatments win."""

    systematics: Several[Name] | None = None
    smooth: bool | None = None
    symmetrize: Literal[Symmetry, "none"] | None = None
    prune: Prune | None = None
    decorrelate: Several[Literal["channel", "sample", "none"]] | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if all(step is None for step in (self.smooth, self.symmetrize, self.prune, self.decorrelate)):
            raise ValueError("give 'smooth', 'symmetrize', 'prune' or 'decorrelate'")
        return self
