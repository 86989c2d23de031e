"""The spurious-signal test: how much signal a background function finds in a simulated spectrum that has none."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.errors import ComputationError, InputError, NotApplicableError
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.covariance import Covariance
from hepsearch_root.fitting.fitter import Fitter, Minimizer
from hepsearch_root.fitting.newton import Status
from hepsearch_root.model import description as d
from hepsearch_root.model.edits import signal_yields, with_channels, with_fixed, with_poi_range
from hepsearch_root.model.model import POI
from hepsearch_root.model.peak_terms import SPURIOUS
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.outcome import ModelSummary, Outcome, Provenance
from hepsearch_root.procedures.scan.plan import ScanPlan

TOLERATED = 0.2
"""A function passes if its spurious signal is below this share of the statistical error at every mass."""


@dataclass(frozen=True)
class SpuriousSignal:
    """One channel: at each of the `masses`, the fitted signal `events` in its bins, and their statistical `errors`.

    `term` is the largest size of the events, which is the uncertainty that the test implies. `largest_ratio` is that of
    the events over their error, and decides whether the function `passes`.
    """

    channel: str
    masses: list[float]
    events: list[float]
    errors: list[float]
    term: float
    largest_ratio: float
    passes: bool


@dataclass(frozen=True, repr=False, kw_only=True)
class SpuriousTest(Outcome):
    """The spurious signal of each channel. `axis` is the title of the masses, and `tolerated` the ratio that passes."""

    kind = "spurious"

    channels: list[SpuriousSignal]
    axis: str
    tolerated: float


@dataclass(frozen=True)
class _Test:
    """One channel at one mass. `events` is its signal at a strength of 1, and `where` names it in a message."""

    workspace: Workspace
    channel: str
    mass: float
    events: float
    where: str


def run_spurious(
    plan: ScanPlan, spectra: Mapping[str, Array], source: str, minimizer: Minimizer, executor: Executor
) -> SpuriousTest:
    """Fit the model of each mass to the `spectra`, one channel at a time. `source` says what those are."""
    workspaces = [point.workspace() for point in plan.points]
    tests = []
    for point, workspace in zip(plan.points, workspaces, strict=True):
        if not workspace.is_linear_in(workspace.poi):
            raise NotApplicableError(f"the spurious-signal test needs a signal that is linear in '{workspace.poi}'")
        assert point.position is not None
        signals = signal_yields(workspace)
        for channel in workspace.spec.channels:
            if channel.name in spectra and channel.name in signals:
                where = f"channel '{channel.name}', mass {point.name}"
                alone = _alone(workspace, channel, spectra[channel.name])
                tests.append(_Test(alone, channel.name, point.position, float(signals[channel.name].sum()), where))
    fits: dict[str, list[tuple[float, float, float]]] = {}
    for test, (strength, error) in zip(tests, executor.map(_fit, minimizer, tests), strict=True):
        fits.setdefault(test.channel, []).append((test.mass, strength * test.events, error * test.events))
    if not fits:
        raise InputError("no channel has both a signal and a simulated spectrum")
    channels = [_summarised(name, *np.transpose(rows)) for name, rows in fits.items()]
    warnings = [
        f"In channel '{each.channel}' the spurious signal reaches {each.largest_ratio:.0%} of the statistical error. "
        "Take a function with more parameters, or check that the simulation has enough events."
        for each in channels
        if not each.passes
    ]
    untested = [name for name in signal_yields(workspaces[0]) if name not in fits]
    warnings += [f"Channel '{name}' has no simulated spectrum, and is not tested." for name in untested]
    return SpuriousTest(
        channels=channels,
        axis=plan.axis,
        tolerated=TOLERATED,
        warnings=[*plan.warnings, *warnings],
        model=replace(ModelSummary.of(workspaces[0]), name=plan.name, unit="events", blinded=()),
        provenance=Provenance(
            inputs=plan.inputs,
            notes=(*plan.notes, f"The spectrum without signal is {source}."),
            changes=workspaces[0].changes,
        ),
    )


def _alone(workspace: Workspace, channel: d.Channel[d.Effect], spectrum: Array) -> Workspace:
    """One channel on this spectrum, with a signal of either sign, and with no systematic uncertainty."""
    samples = tuple(sample for sample in channel.samples if sample.name != SPURIOUS)
    alone = replace(with_channels(workspace, [replace(channel, samples=samples)]), observed={channel.name: spectrum})
    alone = with_fixed(alone, {each.name: each.value for each in alone.parameters if each.is_constrained})
    return with_poi_range(alone, alone.poi, (-np.inf, np.inf))


def _fit(minimizer: Minimizer, test: _Test) -> tuple[float, float]:
    """The signal strength and its error."""
    workspace = test.workspace
    model = workspace.model
    start = model.start.copy()
    start[POI] = 0.0
    found = Fitter(model, minimizer).fit(workspace.data, start)
    (point,) = found.points
    floating = ~model.fixed_at(point) & (model.lower < point) & (point < model.upper)
    covariance = Covariance.at_minimum(model, point, workspace.data, floating)
    if found.status[0] not in (Status.CONVERGED, Status.RESCUED) or covariance is None:
        raise ComputationError(f"{test.where}: the fit to the simulated spectrum has no clear minimum")
    return float(point[POI]), float(covariance.errors[POI])


def _summarised(channel: str, masses: Array, events: Array, errors: Array) -> SpuriousSignal:
    ratio = float(np.max(np.abs(events) / errors))
    term = float(np.abs(events).max())
    return SpuriousSignal(channel, masses.tolist(), events.tolist(), errors.tolist(), term, ratio, ratio < TOLERATED)
