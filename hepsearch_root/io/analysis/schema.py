"""What an analysis can say. These classes are both the keys of the YAML file and the Python builder."""

import itertools
import math
from collections.abc import Mapping
from enum import Enum
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hepsearch_root.errors import suggest
from hepsearch_root.io.binning import Flow
from hepsearch_root.io.documents import explained, naming
from hepsearch_root.model.densities import KINDS
from hepsearch_root.model.functions import MAX_DEGREE, Form
from hepsearch_root.model.spec import ConstraintKind
from hepsearch_root.model.treatments import Combination, Symmetry
from hepsearch_root.model.validation import MAX_BINS
from hepsearch_root.options.figures import is_colour

T = TypeVar("T")


MAX_RELATIVE_ERROR = 0.5
MIN_PERCENTAGE = 2.0
"""Factors that are all below the first, or all above the second, were more likely meant as 0.1 for 10%, or as 10."""
MAX_MEMBERS = 1000
"""The variations in one set: as many as the largest sets of PDF replicas have."""


class Empty(Enum):
    """What the YAML reader gives for a key with nothing after it."""

    EMPTY = "empty"


def _text(value: Any) -> Any:
    """YAML reads `selection: 1` and `[2018, 0.50]` as numbers, and Python users pass paths."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float) or hasattr(value, "__fspath__"):
        return getattr(value, "written", str(value))
    return value


def _colour(text: str) -> str:
    if not is_colour(text):
        raise ValueError(f"expected a colour, such as orange or '#3f90da', not '{text}'")
    return text


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _listed(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple) else [value]


def _per_axis(value: Any) -> Any:
    """A list for one axis, or one list for each axis."""
    items = _listed(value)
    nested = items and hasattr(items[0], "__iter__") and not isinstance(items[0], str)
    return items if nested else [items]


def _edges(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return _listed(value)
    even = _EvenBins.model_validate(value)
    # Rounding makes the edge 0.3 the number that a user would type, and not 0.30000000000000004.
    return [float(f"{even.low + (even.high - even.low) * i / even.bins:.15g}") for i in range(even.bins + 1)]


def _rising(edges: list[float]) -> list[float]:
    if len(edges) < 2 or not all(low < high for low, high in itertools.pairwise(edges)):
        raise ValueError("needs two or more numbers, in rising order")
    return edges


def _named(value: Any) -> Any:
    """A list of names stands for entries with no settings, as does a name with nothing after it."""
    if isinstance(value, list | tuple) and all(isinstance(name, str | int | float) for name in value):
        entries = [(name, None) for name in value]
    elif isinstance(value, Mapping):
        entries = list(value.items())
    else:
        return value
    named: dict[Any, Any] = {}
    for name, item in entries:
        if _text(name) in named:
            raise ValueError(f"has the name '{_text(name)}' twice")
        named[_text(name)] = {} if item is None or item is Empty.EMPTY else item
    return named


Text = Annotated[str, BeforeValidator(_text)]
Name = Annotated[Text, Field(min_length=1)]
Real = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
Positive = Annotated[Number, Field(gt=0)]
Several = Annotated[list[T], BeforeValidator(_listed), Field(min_length=1)]
Named = Annotated[dict[Name, T], BeforeValidator(_named)]
Edges = Annotated[list[Real], BeforeValidator(_edges), AfterValidator(_rising)]
PerAxis = Annotated[list[T], BeforeValidator(_per_axis), Field(max_length=3)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, /, **keys: Any) -> None:
        with naming(type(self).__name__), explained(keys):
            super().__init__(**keys)

    # Otherwise pydantic would call it for every nested section, and each would begin the message anew.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        value = cls._expand(value)
        if isinstance(value, Mapping):
            for key, item in value.items():
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
                if item is Empty.EMPTY:
                    raise ValueError(f"'{key}' has no value. Give it one, or remove the key.")
        return value

    @classmethod
    def _expand(cls, value: Any) -> Any:
        """The full form of a short one."""
        return value


class _EvenBins(Section):
    bins: Annotated[Whole, Field(ge=1, le=MAX_BINS)]
    low: Number
    high: Number


class GeneratedWeight(Section):
    """Where each file keeps its sum of generated weights: a `bin` of a `histogram`, or a `sum` over a `tree`."""

    histogram: Text | None = None
    bin: Annotated[int | str | None, BeforeValidator(_not_boolean)] = None
    tree: Text | None = None
    sum: Text | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if {key for key, value in self if value is not None} not in ({"histogram", "bin"}, {"tree", "sum"}):
            raise ValueError("give 'histogram' and 'bin', or 'tree' and 'sum'")
        return self


class Scaled(Section):
    """The yields are multiplied by `scale`, and by `cross_section` x luminosity / `generated_weight`."""

    scale: Number | None = None
    cross_section: Positive | None = None
    generated_weight: Positive | GeneratedWeight | None = None


class Files(Scaled):
    """A path, glob or URL with a scale of its own. The generated weight is summed over the files that match."""

    path: Name

    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(_text(value), str) else value


class Friend(Section):
    """A tree with more branches for the same events. Its `files` pair with the sample's, in order."""

    tree: Name
    files: Several[Name] | None = None
    alias: Name | None = None


class Source(Scaled):
    """Where yields come from. In Python, `histogram` also takes a `hist` or boost-histogram object."""

    files: Several[Files] | None = None
    tree: Name | None = None
    friends: Annotated[list[Friend], BeforeValidator(_listed)] | None = None
    variable: Annotated[Several[Name], Field(max_length=3)] | None = None
    selection: Text | None = None
    weight: Text | None = None
    histogram: Annotated[Any, BeforeValidator(_text)] = None
    yields: Several[Number] | None = None
    errors: Several[Annotated[Number, Field(ge=0)]] | None = None
    luminosity: Positive | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for value in (self.tree, self.histogram, self.yields)) > 1:
            raise ValueError("give only one of 'tree', 'histogram' and 'yields'")
        if self.errors is not None and len(self.errors) != len(self.yields or ()):
            raise ValueError("'errors' needs 'yields' of the same length")
        return self


class Simulated(Source):
    mc_statistics: bool | None = None


class Binned(Simulated):
    """The settings that all samples of a channel share."""

    edges: PerAxis[Edges] | None = None
    range: PerAxis[Annotated[Edges, Field(max_length=2)]] | None = None
    rebin: Several[Annotated[Whole, Field(ge=1)]] | None = None
    bins: Several[Name] | None = None
    flow: Flow | None = None
    label: Text | None = None
    per_object: bool | None = None
    blind: bool | None = None
    blind_window: Annotated[Edges, Field(max_length=2)] | None = None
    spurious_signal: Annotated[Number, Field(ge=0)] | None = None
    mc_constraint: ConstraintKind | None = None
    mc_threshold: Annotated[Number, Field(ge=0)] | None = None


class Channel(Binned):
    """A region. A `control` region is not blinded by a `blind` at the top, nor cut by candidate selections.

    A `validation` region is predicted by the fit to the others, and is not fitted. It is blinded as any other.
    `may_overlap` names channels whose events in common with this one are knowingly counted twice.
    """

    control: bool = False
    validation: bool = False
    may_overlap: Several[Name] | None = None


class Data(Source):
    """The observed events. Weights and scales set at the top or on a channel do not apply to them."""

    overrides: Named[Source] = {}


class Function(Section):
    """A smooth background. `degree` counts its shape parameters; `energy` is the dijet form's collision energy."""

    form: Form
    degree: Annotated[Whole, Field(ge=0, le=MAX_DEGREE)] | None = None
    energy: Positive | None = None


_LISTS = {
    "polynomial": "coefficients",
    "chebychev": "coefficients",
    "bernstein": "coefficients",
    "histogram": "contents",
    "sum": "fractions",
}
"""The key that lists the arguments, for each form that takes any number of them."""


class Density(Section):
    """A shape of the channel's variable. Each argument is a number, or a formula of parameters.

    It is normalised over its `range`, by default that of the channel. A `formula` calls the variable x.
    """

    form: Name
    range: tuple[Real, Real] | None = None
    mean: Name | None = None
    sigma: Name | None = None
    sigma_below: Name | None = None
    sigma_above: Name | None = None
    alpha: Name | None = None
    alpha_below: Name | None = None
    alpha_above: Name | None = None
    n: Name | None = None
    n_below: Name | None = None
    n_above: Name | None = None
    width: Name | None = None
    location: Name | None = None
    scale: Name | None = None
    median: Name | None = None
    k: Name | None = None
    slope: Name | None = None
    exponent: Name | None = None
    end: Name | None = None
    power: Name | None = None
    formula: Name | None = None
    coefficients: Several[Name] | None = None
    contents: Several[Name] | None = None
    edges: Edges | None = None
    fractions: Several[Name] | None = None
    parts: Annotated[list["Density"], Field(min_length=2)] | None = None

    @property
    def arguments(self) -> tuple[str, ...]:
        """The keys that hold the arguments of its form, in order."""
        return KINDS[self.form].arguments or (_LISTS[self.form],)

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        forms = [form for form in KINDS if form != "choice"]
        if self.form not in forms:
            raise ValueError(f"unknown form '{self.form}'. {suggest(self.form, forms)}")
        needed = [*self.arguments, *{"sum": ["parts"], "histogram": ["edges"]}.get(self.form, [])]
        given = [key for key, value in self if value is not None and key not in ("form", "range")]
        if set(given) != set(needed):
            raise ValueError(f"the form '{self.form}' takes {', '.join(needed)}, but has {', '.join(given) or 'none'}")
        if any(part.range for part in self.parts or ()):
            raise ValueError("the parts of a sum have its 'range', and none of their own")
        return self


class SampleSettings(Simulated):
    """What a sample can change in a single channel. `factor` is a formula of parameters that multiplies its yields.

    A sample with a `density` has no template. It has `events` in all, before its scales and factors.
    """

    factor: Name | None = None
    density: Density | None = None
    events: Positive | None = None

    @classmethod
    def _expand(cls, value: Any) -> Any:
        is_plain = type(value) is Simulated
        return {key: getattr(value, key) for key in value.model_fields_set} if is_plain else value


class Sample(SampleSettings):
    """A process, in all channels or in `channels`. `overrides` changes its settings in single channels.

    A list under `function` is an envelope: each fit takes the best of them. Figures show it by its `label`, in its
    `colour`, and below the samples of a lower `order`.
    """

    signal: bool = False
    function: Annotated[list[Function], BeforeValidator(_listed), Field(min_length=1)] | None = None
    channels: Several[Name] | None = None
    overrides: Named[SampleSettings] = {}
    label: Name | None = None
    colour: Annotated[Text, AfterValidator(_colour)] | None = None
    order: Whole | None = None


class Signal(Sample):
    """One of several alternative signals. Those that name the same `hypothesis` are added up."""

    signal: Literal[True] = True
    function: None = None
    mass: Number | None = None
    coordinates: dict[Name, Number] = {}
    hypothesis: Name | None = None


class Variation(Source):
    """What differs from the nominal. `replace` swaps branches in all expressions; `weight_factor` multiplies."""

    replace: dict[Name, Name] = {}
    weight_factor: Text | None = None


class _IndexRange(Section):
    first: Annotated[Whole, Field(ge=0)]
    last: Annotated[Whole, Field(ge=0)]


def _indices(value: Any) -> Any:
    if not isinstance(value, Mapping | range):
        return _listed(value)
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


class Analysis(Binned):
    """A whole analysis, whose keywords are the keys of an analysis file. Paths start from the working folder.

    A section is a dict, or one of the classes of `hepsearch_root.builder`. A list under one name in `systematics` gives
    that parameter several effects.

    Examples
    --------
    >>> samples = {"stop": {"signal": True, "yields": [8]}, "top": {"yields": [3]}}
    >>> analysis = hs.Analysis(channels=["SR"], data={"yields": [7]}, samples=samples)
    >>> round(hs.fit(analysis).fit.mu_hat, 2)
    0.5
    """

    version: Literal[1] = 1
    name: Text | None = None
    poi: Name | Annotated[list[Name], Field(min_length=1)] = "mu"
    parameters: Named[Parameter] = {}
    channels: Annotated[Named[Channel], Field(min_length=1)]
    data: Data | None = None
    samples: Named[Sample] = {}
    signals: Named[Signal] = {}
    systematics: Named[Several[Systematic]] = {}
    treatments: Annotated[list[Treatment], BeforeValidator(_listed)] = []
    normfactors: Named[NormFactor] = {}

    @property
    def pois(self) -> tuple[str, ...]:
        """The parameters of interest. The first is tested, and scales the samples that are marked as signal."""
        return (self.poi,) if isinstance(self.poi, str) else tuple(self.poi)

    @classmethod
    def _expand(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        sections = ("data", "samples", "signals", "systematics", "normfactors", "parameters")
        left_open = [key for key in sections if key in value and (value[key] is None or value[key] is Empty.EMPTY)]
        return {**value, **{key: {} for key in left_open}}
