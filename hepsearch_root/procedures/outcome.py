"""What the result of every command holds: its kind, a summary of the model, and where it came from."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, ClassVar, TypeVar

from hepsearch_root.model.description import Gaussian, Poisson
from hepsearch_root.model.edits import listed
from hepsearch_root.model.what_if import SIMULATED
from hepsearch_root.model.workspace import InputFile, Workspace
from hepsearch_root.results import PRIVATE, Result, Table, jsonable
from hepsearch_root.version import __version__

Item = TypeVar("Item")


@dataclass(frozen=True)
class Provenance:
    """Where a result came from.

    `version` is the release that computed it, and `seeds` are those of all its random numbers. `notes` say how the
    inputs were read and treated. `changes` say how the model or the data were changed after reading, and
    `is_simulated` that the data are not real ones. `is_migrated` marks a result from a ROOT file of release 0.1.0.
    If only some of the data are simulated, `simulated_channels` and `real_channels` say which.
    """

    version: str = __version__
    seeds: tuple[int, ...] = ()
    inputs: tuple[InputFile, ...] = ()
    notes: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    is_simulated: bool = False
    is_migrated: bool = False
    simulated_channels: tuple[str, ...] = ()
    real_channels: tuple[str, ...] = ()

    @staticmethod
    def of(*workspaces: Workspace, seeds: Iterable[int | None] = (), notes: Iterable[str] = ()) -> "Provenance":
        """The record of a result that rests on these workspaces. `notes` are added to theirs."""
        record = Provenance(
            seeds=tuple(sorted({seed for seed in seeds if seed is not None})),
            inputs=_distinct(file for workspace in workspaces for file in workspace.inputs),
            notes=_distinct([*(note for workspace in workspaces for note in workspace.notes_for_results), *notes]),
            changes=_distinct(change for workspace in workspaces for change in workspace.changes),
        )
        return record.with_data_of(workspaces)

    def with_data_of(self, workspaces: Sequence[Workspace]) -> "Provenance":
        """With the record of which data of these workspaces are simulated."""
        if not any(workspace.is_simulated for workspace in workspaces):
            return self
        simulated = _distinct(name for each in workspaces for name in each.channels_with_data(simulated=True))
        real = _distinct(name for each in workspaces for name in each.channels_with_data(simulated=False))
        real = tuple(name for name in real if name not in simulated)
        if not real:
            return replace(self, is_simulated=True)
        if not simulated:  # those channels were dropped from a combination
            return self
        return replace(self, is_simulated=True, simulated_channels=simulated, real_channels=real)

    @property
    def data_name(self) -> str:
        """What legends and tables call the data."""
        if self.real_channels:
            return "partly simulated data"
        return "simulated data" if self.is_simulated else "data"

    def data_name_in(self, channel: str) -> str:
        """What they call the data of one channel. Any other name, such as that of a sum, stands for all the data."""
        if channel in self.real_channels:
            return "data"
        return "simulated data" if channel in self.simulated_channels else self.data_name

    @property
    def caveats(self) -> tuple[str, ...]:
        """What every output must say, since the result is not that of the inputs as they are.

        That the data are simulated comes first, since a figure has room only for the beginning.
        """
        simulated = [change for change in self.changes if change.startswith(SIMULATED)]
        others = [change for change in self.changes if not change.startswith(SIMULATED)]
        if self.real_channels:
            simulated = [f"The data of {listed(self.simulated_channels)} are simulated, and the others are real."]
        elif self.is_simulated and not simulated:
            simulated = [f"{SIMULATED}."]
        return (*simulated, *others)


@dataclass(frozen=True)
class Style:
    """How the figures of a result look. The fields are those of `options/figures.py`, with the marks taken off.

    `latex` holds the labels that are typeset. All other text stays as it is written.
    """

    experiment: str | None = None
    luminosity: float | None = None
    energy: float | None = None
    style: str | None = None
    axis_label: str | None = None
    y_scale: str = "auto"
    sample_labels: dict[str, str] = field(default_factory=dict)
    sample_colours: dict[str, str] = field(default_factory=dict)
    sample_order: tuple[str, ...] = ()
    latex: tuple[str, ...] = ()

    @staticmethod
    def of(*workspaces: Workspace) -> "Style":
        """What the models say of their samples and axes."""
        channels = [channel for workspace in workspaces for channel in workspace.spec.channels]
        samples = [sample for channel in channels for sample in channel.samples]
        places = {sample.name: sample.order for sample in samples if sample.order is not None}
        return Style(
            sample_labels={sample.name: sample.label for sample in samples if sample.label},
            sample_colours={sample.name: sample.colour for sample in samples if sample.colour},
            sample_order=tuple(sorted(places, key=places.__getitem__)),
            latex=_distinct(each.label for group in (channels, samples) for each in group if each.is_latex),
        )


@dataclass(frozen=True)
class ModelSize:
    """`nuisances` counts the floating ones by their constraint: "Gaussian", "Poisson" or "free".

    `bin_by_bin` of them describe the uncertainty of one bin.
    """

    channels: int
    bins: int
    nuisances: dict[str, int]
    bin_by_bin: int


@dataclass(frozen=True)
class ModelSummary:
    """What tables, words and figures need to know of the model.

    The first of `pois` is tested, within `poi_range` and in `unit`. It `is_strength` if the yields are linear in it.
    `blinded` names channels. `size` is `None` for a result that rests on several models, or on none. `free` and
    `constrained` name the parameters that are not those of one bin. `two_sided` is said of the discovery test.
    """

    name: str = ""
    unit: str = ""
    pois: tuple[str, ...] = ("mu",)
    poi_range: tuple[float, float] = (0.0, math.inf)
    is_strength: bool = True
    blinded: tuple[str, ...] = ()
    size: ModelSize | None = None
    two_sided: bool = False
    free: tuple[str, ...] = field(default=(), metadata=PRIVATE)
    constrained: tuple[str, ...] = field(default=(), metadata=PRIVATE)
    style: Style = field(default_factory=Style, metadata=PRIVATE)

    @property
    def poi(self) -> str:
        """The name of the parameter that is tested."""
        return self.pois[0] if self.pois else "mu"

    @property
    def tests_an_excess(self) -> bool:
        """Whether only more events can be significant. A signal that is not linear may also take events away."""
        return self.is_strength and not self.two_sided

    @property
    def is_background_only(self) -> bool:
        return not self.pois

    @staticmethod
    def of(workspace: Workspace) -> "ModelSummary":
        spanning = [each for each in workspace.parameters if each.kind not in ("staterror", "shapesys", "shapefactor")]
        return ModelSummary(
            name=workspace.name,
            unit=workspace.unit,
            pois=workspace.pois,
            poi_range=workspace.parameters[0].bounds if workspace.pois else (0.0, 0.0),
            is_strength=not workspace.pois or workspace.is_linear_in(workspace.poi),
            blinded=workspace.blinded,
            size=_size_of(workspace),
            two_sided=workspace.two_sided,
            free=tuple(each.name for each in spanning if not each.is_constrained),
            constrained=tuple(each.name for each in spanning if each.is_constrained),
            style=Style.of(workspace),
        )


@dataclass(frozen=True, repr=False, kw_only=True)
class Outcome(Result):
    """What a command returns. It is plain data, so it can be saved, and shown again without the inputs.

    `kind` names the module of `report/kinds` that presents it. `released_keys` are attributes that are no fields, but
    that release 0.1.0 had in its JSON.
    """

    kind: ClassVar[str]
    released_keys: ClassVar[tuple[str, ...]] = ()

    warnings: list[str]
    model: ModelSummary
    provenance: Provenance

    @property
    def version(self) -> str:
        return self.provenance.version

    @property
    def inputs(self) -> tuple[InputFile, ...]:
        return self.provenance.inputs

    @property
    def notes(self) -> tuple[str, ...]:
        return self.provenance.notes

    def to_dict(self) -> dict[str, Any]:
        released = {key: jsonable(getattr(self, key)) for key in self.released_keys}
        return {"kind": self.kind, **super().to_dict(), **released}

    def tables(self) -> list[Table]:
        """The tables that it prints as. This is the one call upwards, to the layer that presents results."""
        return import_module("hepsearch_root.report.presentation").printed_tables(self)


def _size_of(workspace: Workspace) -> ModelSize:
    constraints = {Gaussian: "Gaussian", Poisson: "Poisson"}
    floating = [each for each in workspace.parameters if not each.fixed and each.name not in workspace.pois[:1]]
    counts = Counter(constraints.get(type(each.constraint), "free") for each in floating)
    return ModelSize(
        channels=len(workspace.spec.channels),
        bins=sum(channel.bins for channel in workspace.spec.channels),
        nuisances=dict(counts.most_common()),
        bin_by_bin=sum(each.kind in ("staterror", "shapesys") for each in floating),
    )


def _distinct(items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(items))
