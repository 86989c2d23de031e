"""What a source holds for a scan: a table, alternative signals, one model, or a background alone."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepsearch_root.api.edits import channel_choice, edited
from hepsearch_root.api.load import (
    SignalPoint,
    applicable,
    open_workspace,
    patch_set_members,
    tested_by,
)
from hepsearch_root.api.scan_files import is_list_of_files, plan_of_files
from hepsearch_root.errors import HepsearchError, InputError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.io import channel_table
from hepsearch_root.io.combine.reader import looks_like_card
from hepsearch_root.io.documents import read_json
from hepsearch_root.model.background import Background
from hepsearch_root.model.channel_choice import fitted_part
from hepsearch_root.model.counting_table import CountingTable
from hepsearch_root.model.edits import listed
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.options.declaration import given
from hepsearch_root.options.edits import ModelEdits
from hepsearch_root.options.sources import FileOptions, Reading
from hepsearch_root.procedures.scan import kinds
from hepsearch_root.procedures.scan.plan import Point, ScanPlan

if TYPE_CHECKING:
    from hepsearch_root.io.analysis import Analysis


@dataclass(frozen=True)
class Reader:
    """A source, with the options that say how to read and edit it."""

    source: Any
    options: FileOptions
    executor: Executor

    @cached_property
    def reading(self) -> dict[str, Any]:
        """The options for a reader that were given."""
        return given(Reading, self.options)

    def table(self) -> CountingTable | None:
        """The source's rows that the options keep, if it is a table."""
        if (table := self._whole_table()) is None:
            return None
        choice = channel_choice(self.options)
        names = dict.fromkeys(row.name for row in table.channels)
        if not (left_out := dict.fromkeys([*choice.dropped(names), *choice.validated(names)])):
            return table
        rows = [row for row in table.channels if row.name not in left_out]
        if not rows:
            raise InputError("every row is left out, so there is nothing to scan")
        return replace(table, channels=rows, changes=(f"Channels left out: {listed(left_out)}.",))

    @property
    def edits_of_rows(self) -> dict[str, Any]:
        """The edits that act within each row of a table."""
        choosing = ("keep_channel", "drop_channel", "validation")
        return {name: value for name, value in given(ModelEdits, self.options).items() if name not in choosing}

    def _whole_table(self) -> CountingTable | None:
        source = self.source
        if self._suffix in channel_table.SUFFIXES and not (self._suffix == ".txt" and looks_like_card(source)):
            applicable(self.reading, "a table")
            return channel_table.read_channel_table(source)
        if self._suffix in (".xlsx", ".xls", ".ods"):
            raise InputError(f"{source} is a spreadsheet: save its table as CSV")
        is_dict = isinstance(source, Mapping) and not {"channels", "distributions", "patches"} & source.keys()
        if (is_dict and self._loaded is None) or (hasattr(source, "columns") and hasattr(source, "keys")):
            applicable(self.reading, "a table")
            return channel_table.table_from_columns({key: source[key] for key in source})
        return None

    def hypotheses(self) -> ScanPlan | None:
        """The plan, if the source holds alternative signals and none was picked."""
        if is_list_of_files(self.source):
            return plan_of_files(self.source, None, self.options, self.executor)
        if self._loaded is not None:
            applicable(self.reading, "models that are already loaded")
            return self._over_hypotheses("hypotheses", self._loaded)
        if self._analysis is None:
            return self._patch_set()
        if "signal" in self.reading or self.signals < 2:
            return None
        from hepsearch_root.io.analysis import read_hypotheses

        applicable(self.reading, "an analysis file", "templates")
        found = read_hypotheses(self.source, self.executor, choice=channel_choice(self.options), **self.reading)
        name = self._analysis.name or (Path(self.source).stem if self._suffix else "")
        return self._over_hypotheses(name, [Point(x.name, x.workspace, x.position, dict(x.coordinates)) for x in found])

    def between_masses(self, masses: Sequence[float]) -> ScanPlan | None:
        """The plan at these masses, if the source holds alternative signals to interpolate between."""
        if self._analysis is None or "signal" in self.reading or self.signals < 2:
            return None
        from hepsearch_root.io.analysis import read_between_masses

        applicable(self.reading, "an analysis file", "templates")
        found = read_between_masses(
            self.source, masses, self.executor, choice=channel_choice(self.options), **self.reading
        )
        name = self._analysis.name or (Path(self.source).stem if self._suffix else "")
        return self._over_hypotheses(name, [Point(x.name, x.workspace, x.position) for x in found])

    def _over_hypotheses(self, name: str, points: list[Point]) -> ScanPlan:
        """Each hypothesis is edited as a model of its own."""
        points = [
            replace(point, source=fitted_part(edited(point.source, self.options)))
            if isinstance(point.source, Workspace)
            else point
            for point in points
        ]
        return kinds.over_hypotheses(name, points)

    @cached_property
    def model(self) -> Workspace:
        if self._loaded is not None:
            raise InputError("peaks and windows are scanned over one model, not over several")
        return fitted_part(open_workspace(self.source, self.options, self.executor))

    @cached_property
    def background(self) -> Workspace | Background:
        """The model, of which the signal is not needed."""
        if self._analysis is None or "signal" in self.reading or (self._is_edited and self.signals == 1):
            return self.model
        if self._is_edited:
            without_signal: Any = {**self.options, "background_only": True}
            return fitted_part(open_workspace(self.source, without_signal, self.executor))
        from hepsearch_root.io.analysis import read_background
        from hepsearch_root.io.analysis.plan import signals_by_formula

        if signals_by_formula(self._analysis):
            return self.model
        applicable(self.reading, "an analysis file", "templates")
        return read_background(self.source, self.executor, **self.reading)

    def simulated(self) -> tuple[dict[str, Array], str]:
        """By channel, the spectra without signal for a spurious-signal test, and what they are."""
        if self._analysis is None:
            counts = self.model.data.counts[0]
            open_bins = {x: bins for x, bins in self.model.model.channel_bins.items() if x not in self.model.blinded}
            return {name: counts[bins] for name, bins in open_bins.items()}, "what the source holds as data"
        from hepsearch_root.io.analysis import read_simulated

        templates = self.reading.get("templates")
        spectra = read_simulated(self.source, self.executor, templates=templates, choice=channel_choice(self.options))
        if not spectra:
            raise InputError("give the sample with the 'function' the 'files' or 'yields' of a simulated spectrum")
        scale = self.options["lumi_scale"] or 1.0
        scaled = {name: scale * spectrum for name, spectrum in spectra.items()}
        return scaled, "the function's own template, plus the other backgrounds"

    def regions(self, *, control: bool) -> list[str]:
        """The source's control regions, or its other channels."""
        if self._analysis is None or self._is_edited:
            model = self.background
            channels = model.spec.channels if isinstance(model, Workspace) else model.channels
            return [channel.name for channel in channels if (channel.role == "control") == control]
        return [name for name, channel in self._analysis.channels.items() if channel.control == control]

    @cached_property
    def signals(self) -> int:
        if self._analysis is None:
            return 1
        from hepsearch_root.io.analysis.plan import hypotheses

        return len(hypotheses(self._analysis))

    @property
    def _is_edited(self) -> bool:
        """Whether the model that is fitted differs from the one that is read."""
        channels = self._analysis.channels.values() if self._analysis else ()
        return bool(given(ModelEdits, self.options)) or any(channel.validation for channel in channels)

    @property
    def _suffix(self) -> str:
        return Path(self.source).suffix.lower() if isinstance(self.source, str | os.PathLike) else ""

    @cached_property
    def _analysis(self) -> "Analysis | None":
        if self._suffix in (".yml", ".yaml"):
            from hepsearch_root.io.analysis.document import read_document

            return read_document(self.source)[0]
        return self.source if hasattr(self.source, "signals") else None

    @cached_property
    def _loaded(self) -> list[Point] | None:
        """The points of a list of models, or of a mapping to models from their names or masses."""
        source = self.source
        if isinstance(source, Mapping) and source and all(isinstance(x, Workspace) for x in source.values()):
            return [
                Point(f"{float(key):.10g}", model, float(key)) if isinstance(key, Real) else Point(str(key), model)
                for key, model in source.items()
            ]
        if not isinstance(source, list | tuple):
            return None
        if is_list_of_files(source):
            raise InputError("peaks and windows are scanned over one model, not over several files")
        if not all(isinstance(x, Workspace | SignalPoint) for x in source):
            raise InputError("a list to scan must hold files, or workspaces, or the members of a patch set")
        return [
            Point(str(i), x) if isinstance(x, Workspace) else _member(x.name, x.position, x.workspace)
            for i, x in enumerate(source)
        ]

    def _patch_set(self) -> ScanPlan | None:
        if "patch" not in self.reading or "patch_name" in self.reading or isinstance(self.source, Workspace):
            return None
        patch = self.reading["patch"]
        if all(
            isinstance(read_json(path)[0], list) for path in (patch if isinstance(patch, list | tuple) else [patch])
        ):
            return None
        applicable(self.reading, "a patch set", "patch", "measurement")
        members = patch_set_members(self.source, **self.reading, **tested_by(self.options))
        points = [_member(str(x.name), x.position or {}, kinds.built(build)) for x, build in members]
        return self._over_hypotheses(Path(self.source).stem if self._suffix else "workspace", points)


def _member(name: str, coordinates: dict[str, float | str], model: Workspace | HepsearchError) -> Point:
    """A member of a patch set lies on an axis if the set has one label, which is a number."""
    values = list(coordinates.values())
    position = float(values[0]) if len(values) == 1 and isinstance(values[0], Real) else None
    return Point(name, model, position, coordinates)
