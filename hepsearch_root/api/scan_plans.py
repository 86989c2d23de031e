"""From a source to the plan of each kind of scan."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

from hepsearch_root.api.edits import edited_by_keywords
from hepsearch_root.api.load import (
    applicable,
    refuse_other_tests,
)
from hepsearch_root.api.scan_files import is_card_of_masses, is_list_of_files, plan_of_files
from hepsearch_root.api.scan_sources import Reader
from hepsearch_root.errors import InputError
from hepsearch_root.model.counting_table import CountingTable
from hepsearch_root.model.edits import signal_yields
from hepsearch_root.model.peaks import Peak, Width
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.options.declaration import given
from hepsearch_root.options.scan import PeakShape
from hepsearch_root.procedures.scan import kinds
from hepsearch_root.procedures.scan.plan import ScanPlan, check_size
from hepsearch_root.procedures.scan.windows import Windows, over_windows

MASS_PARAMETERS = ("mass", "MH")
"""The names by which a model's own signal is moved. The second is Combine's."""


def plan_of_source(reader: Reader, control: Sequence[str]) -> ScanPlan:
    """The rows of a table, the alternative signals of a source, or else its channels."""
    table = reader.table()
    plan = reader.hypotheses() if table is None else _plan_of_table(table, reader.edits_of_rows)
    if plan is None:
        if not reader.signals:
            raise InputError("the analysis has no signal: give masses and a resolution, or a window")
        return kinds.over_channels(reader.model, [*control, *reader.regions(control=True)])
    if control:
        raise InputError("control regions apply only to a scan over the channels of one model")
    return plan


def _plan_of_table(table: CountingTable, edits: Mapping[str, Any]) -> ScanPlan:
    """A row that is edited becomes a model of its own."""
    plan = replace(kinds.over_table(table), changes=table.changes)
    if not edits:
        return plan
    check_size(len(plan.points), "edited rows")
    return replace(plan, points=[replace(x, source=edited_by_keywords(x.workspace(), edits)) for x in plan.points])


def plan_of_windows(reader: Reader, windows: Windows, channel: str | None) -> ScanPlan:
    refuse_other_tests(reader.options, "windows")
    if (table := reader.table()) is None:
        return over_windows(reader.background, windows, channel)
    applicable(reader.edits_of_rows, "windows over a table")
    return replace(over_windows(table, windows, channel), changes=table.changes)


def plan_of_masses(reader: Reader, masses: str | Iterable[float], options: PeakShape) -> ScanPlan:
    """A peak of the given resolution, or else the source's own signal at each mass."""
    grid = _masses(masses)
    if options["resolution"] is None and (is_list_of_files(reader.source) or is_card_of_masses(reader.source)):
        return plan_of_files(reader.source, grid, reader.options, reader.executor)
    if reader.table():
        if options["resolution"] is None:
            raise InputError("the masses option needs the resolution option too")
        raise InputError("a table has no bin edges, so a peak cannot be placed in it: scan it with a window")
    if (resolution := options["resolution"]) is not None:
        return _plan_of_peaks(reader, grid, resolution, options)
    for name in given(PeakShape, options):
        raise InputError(f"the {name} option needs the resolution option too")
    if (plan := reader.between_masses(grid)) is not None:
        return plan
    for name in MASS_PARAMETERS if reader.signals else ():
        if name in reader.model.spec.by_name:
            return kinds.over_own_mass(reader.model, name, grid)
    raise InputError(
        "the masses option needs the resolution option too, unless the signal depends on a parameter called "
        f"{' or '.join(MASS_PARAMETERS)}, or is simulated at several masses"
    )


def _plan_of_peaks(
    reader: Reader, grid: Sequence[float], resolution: Width | Mapping[str, Width], options: PeakShape
) -> ScanPlan:
    """By default, channels share a peak as they share the model's own signal."""
    shares = options["shares"]
    several = shares is None and len(reader.regions(control=False)) > 1
    if several and reader.signals != 1 and "signal" not in reader.reading:
        names = ", ".join(reader.regions(control=False))
        raise InputError(f"give the shares of the peak among the channels {names}")
    model = reader.model if several else reader.background
    if isinstance(model, Workspace) and model.pois and model.parameters[0].fixed:
        raise InputError(f"a peak replaces the model's signal, so '{model.poi}' cannot be fixed")
    if shares is None and isinstance(model, Workspace) and model.pois:
        signal = signal_yields(model)
        control = reader.regions(control=True)
        shares = {name: float(yields.sum()) for name, yields in signal.items() if name not in control}
    elif shares is None:
        shares = dict.fromkeys(reader.regions(control=False), 1.0)
    uncertainties = {name: _relative(name, size) for name, size in (options["peak_uncertainty"] or {}).items()}
    return kinds.over_masses(model, Peak(resolution, shares, options["peak"], options["tail"], uncertainties), grid)


def _relative(name: str, size: float | str) -> float:
    text = str(size).strip()
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise InputError(f"the peak's {name} uncertainty must be a share, such as 0.05 or 5%, not '{size}'") from None


def _masses(masses: str | Iterable[float]) -> list[float]:
    """From numbers, or from text such as "110:150:2,160", whose ranges include their ends."""
    found: list[Any] = []
    if not isinstance(masses, str):
        found = list(masses) if isinstance(masses, Iterable) else [masses]
    for part in masses.split(",") if isinstance(masses, str) else ():
        try:
            first, *rest = map(Decimal, part.split(":"))
            last, step = rest or (first, Decimal(1))
            if not (step > 0 and first <= last and (last - first + step).is_finite()):
                raise ValueError(part)
        except (ValueError, ArithmeticError):
            raise InputError(f"masses are numbers or FIRST:LAST:STEP, as in 110:150:2,160; not '{part}'") from None
        check_size(len(found) + float((last - first) / step) + 1, "masses")
        found += [float(first + i * step) for i in range(int((last - first) / step) + 1)]
    for mass in found:
        if not (isinstance(mass, Real) and math.isfinite(mass)):
            raise InputError(f"a mass must be a finite number, not {mass!r}")
    return [float(mass) for mass in found]
