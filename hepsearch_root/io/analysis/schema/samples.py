"""The keys of channels, data and samples, and of the files that they are read from."""

# ruff: noqa: RUF012 (pydantic copies the defaults, which ruff cannot tell from a base class in another file)

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hepsearch_root.errors import suggest
from hepsearch_root.io.analysis.schema.fields import (
    Edges,
    Name,
    Named,
    Number,
    PerAxis,
    Positive,
    Real,
    Section,
    Several,
    Text,
    Whole,
    as_list,
    as_text,
    checked_colour,
    not_boolean,
)
from hepsearch_root.io.binning import Flow
from hepsearch_root.model.densities import KINDS
from hepsearch_root.model.functions import MAX_DEGREE, Form
from hepsearch_root.model.spec import ConstraintKind


class GeneratedWeight(Section):
    """Where each file keeps its sum of generated weights: a `bin` of a `histogram`, or a `sum` over a `tree`."""

    histogram: Text | None = None
    bin: Annotated[int | str | None, BeforeValidator(not_boolean)] = None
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
        return {"path": value} if isinstance(as_text(value), str) else value


class Friend(Section):
    """A tree with more branches for the same events. Its `files` pair with the sample's, in order."""

    tree: Name
    files: Several[Name] | None = None
    alias: Name | None = None


class Source(Scaled):
    """Where yields come from. In Python, `histogram` also takes a `hist` or boost-histogram object."""

    files: Several[Files] | None = None
    tree: Name | None = None
    friends: Annotated[list[Friend], BeforeValidator(as_list)] | None = None
    variable: Annotated[Several[Name], Field(max_length=3)] | None = None
    selection: Text | None = None
    weight: Text | None = None
    histogram: Annotated[Any, BeforeValidator(as_text)] = None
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
    function: Annotated[list[Function], BeforeValidator(as_list), Field(min_length=1)] | None = None
    channels: Several[Name] | None = None
    overrides: Named[SampleSettings] = {}
    label: Name | None = None
    colour: Annotated[Text, AfterValidator(checked_colour)] | None = None
    order: Whole | None = None


class Signal(Sample):
    """One of several alternative signals. Those that name the same `hypothesis` are added up."""

    signal: Literal[True] = True
    function: None = None
    mass: Number | None = None
    coordinates: dict[Name, Number] = {}
    hypothesis: Name | None = None
