"""What a scan looks at: its points, and how their data are related."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

from hepsearch_root.errors import HepsearchError, InputError, suggest
from hepsearch_root.frequentist.exclusion.axes import Boundary
from hepsearch_root.frequentist.exclusion.results import Axis
from hepsearch_root.frequentist.look_elsewhere.shared_data import SharedData
from hepsearch_root.model.counting_table import CountingChannel
from hepsearch_root.model.workspace import InputFile, Workspace
from hepsearch_root.procedures.exclusion.theory import Theory
from hepsearch_root.procedures.outcome import ModelSummary, Provenance, Style

MAX_MODELS = 10_000
"""The limit on masses, windows or hypotheses."""

MASS = "mass"
"""The name of a position, as a parameter of the signal."""


@dataclass(frozen=True, eq=False)
class Point:
    """`source` is the point's model, or the reason why it has none. `weight` is its share of the prior.

    If that model leaves out data that bear on its nuisance parameters, `all_data` builds one that has them.
    `signal_cross_section` is what a signal strength of 1 stands for, and `theory` what is predicted.
    """

    name: str
    source: Workspace | CountingChannel | HepsearchError
    position: float | None = None
    coordinates: dict[str, float | str] = field(default_factory=dict)
    weight: float = 1.0
    all_data: Callable[[], Workspace] | None = None
    theory: Theory | None = None
    signal_cross_section: float | None = None

    def workspace(self) -> Workspace:
        if isinstance(self.source, HepsearchError):
            raise self.source
        return self.source if isinstance(self.source, Workspace) else self.source.workspace()


@dataclass(frozen=True, eq=False, kw_only=True)
class ScanPlan:
    """`dependence` says why the points' tests are not independent, if they are not.

    Their toys are then drawn from `shared`, if it is given; or else from the background-only fit of `whole`, a model
    that holds all their data; or else from that of the first point.

    If a point's model holds only a part of the spectrum, `spectrum` gives two that hold all of it: one to show, and
    one whose goodness of fit decides. `origin` is the workspace that the points were made from, if there is one.

    The points lie along one of the `axes`, or in the plane of two, where the model may end at a `boundary`.
    """

    kind: str
    name: str
    points: Sequence[Point]
    axis: str = ""
    unit: str = ""
    dependence: str | None = None
    shared: SharedData | None = None
    whole: Workspace | None = None
    spectrum: Callable[[Point], tuple[Workspace, Workspace]] | None = None
    inputs: tuple[InputFile, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    origin: Workspace | None = None
    axes: tuple[Axis, ...] = ()
    boundary: Boundary | None = None
    cross_section_unit: str = ""
    changes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.points:
            raise InputError("there is nothing to scan")
        name, count = Counter(point.name for point in self.points).most_common(1)[0]
        if count > 1:
            raise InputError(f"{count} points of the scan are named '{name}'")
        for point in self.points:
            if not (isinstance(point.weight, Real) and 0 <= point.weight < math.inf):
                raise InputError(f"the weight of '{point.name}' must be a number, 0 or more, not {point.weight!r}")
        if not any(point.weight for point in self.points):
            raise InputError("every weight is 0")

    @property
    def workspaces(self) -> list[Workspace]:
        """The models that are at hand."""
        sources = [self.origin, self.whole, *(point.source for point in self.points)]
        return [source for source in sources if isinstance(source, Workspace)]

    def parameters_at(self, point: Point) -> dict[str, float | str]:
        """The parameters of a point's signal: its coordinates, or else its position as a mass."""
        if self.kind == "hypotheses" and point.coordinates:
            return point.coordinates
        return {} if point.position is None else {MASS: point.position}

    def summary(self) -> ModelSummary:
        """What the points' models have in common."""
        models = [point.source for point in self.points if isinstance(point.source, Workspace)]
        style = Style.of(*self.workspaces[:1])
        style = replace(style, latex=(*style.latex, *(axis.title for axis in self.axes if axis.is_latex)))
        common = ModelSummary(name=self.name, unit=self.unit, style=style)
        if not models:
            return common
        first = ModelSummary.of(models[0])
        return replace(
            common,
            pois=first.pois,
            poi_range=first.poi_range,
            is_strength=first.is_strength,
            two_sided=first.two_sided,
            blinded=tuple(dict.fromkeys(name for model in models for name in model.blinded)),
        )

    def provenance(self, seed: int) -> Provenance:
        changes = dict.fromkeys(change for workspace in self.workspaces for change in workspace.changes)
        record = Provenance(
            seeds=(seed,),
            inputs=self.inputs,
            notes=self.notes,
            changes=(*self.changes, *changes),
        )
        return record.with_data_of(self.workspaces)

    def weighted(self, weights: Mapping[str, float] | Sequence[float]) -> "ScanPlan":
        """With a weight for each point in turn, or new weights for the points named."""
        names = [point.name for point in self.points]
        if not isinstance(weights, Mapping):
            if len(weights) != len(names):
                raise InputError(f"there are {len(weights):,} weights for {len(names):,} points")
            weights = dict(zip(names, weights, strict=True))
        for name in weights.keys() - set(names):
            raise InputError(f"there is a weight for '{name}', which is not a point. {suggest(str(name), names)}")
        return replace(self, points=[replace(x, weight=weights.get(x.name, x.weight)) for x in self.points])


def check_size(count: float, what: str) -> None:
    if count > MAX_MODELS:
        raise InputError(f"the scan has {count:,.0f} {what}, and the limit is {MAX_MODELS:,}")
