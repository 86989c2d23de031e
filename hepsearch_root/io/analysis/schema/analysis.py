"""The keys at the top of an analysis."""

# ruff: noqa: RUF012 (pydantic copies the defaults, which ruff cannot tell from a base class in another file)

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from hepsearch_root.io.analysis.schema.fields import Empty, Name, Named, Several, Text, as_list
from hepsearch_root.io.analysis.schema.parameters import NormFactor, Parameter
from hepsearch_root.io.analysis.schema.samples import Binned, Channel, Data, Sample, Signal
from hepsearch_root.io.analysis.schema.systematics import Systematic, Treatment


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
    treatments: Annotated[list[Treatment], BeforeValidator(as_list)] = []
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
