"""The plans of scans over a table, over channels, over signal hypotheses and over the mass of a peak."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from hepsearch_root.errors import HepsearchError, InputError, ModelError, suggest
from hepsearch_root.model import spec as s
from hepsearch_root.model.background import Background
from hepsearch_root.model.counting_table import CountingTable
from hepsearch_root.model.description import parameters_of
from hepsearch_root.model.edits import background_channels, signal_yields, with_channels, with_fixed
from hepsearch_root.model.peaks import Peak
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.procedures.scan.plan import Point, ScanPlan, check_size

Item = TypeVar("Item")

_SAME_DATA = "the hypotheses are tested on the same data, so one excess can show in several of them"


def over_table(table: CountingTable) -> ScanPlan:
    return ScanPlan(
        kind="table",
        name=table.name,
        points=[Point(x.name, x, x.mass, weight=1.0 if x.weight is None else x.weight) for x in table.channels],
        axis="" if table.channels[0].mass is None else "mass",
        unit="events",
        inputs=table.inputs,
        notes=("The rows are taken to be independent: no event and no measurement is in two of them.",),
        warnings=table.warnings,
    )


def over_channels(workspace: Workspace, control: Sequence[str] = ()) -> ScanPlan:
    """Each channel that has signal, fitted together with the `control` regions and the channels that have none.

    A free parameter that none of those measures could swallow a channel's signal. The other channels in which it acts
    then join the fit, without their signal.
    """
    channels = workspace.spec.channels
    with_signal = signal_yields(workspace)
    for name in set(control) - set(workspace.observed):
        raise InputError(f"the control region '{name}' is not a channel. {suggest(str(name), workspace.observed)}")
    scanned = [name for name in with_signal if name not in control]
    if len(scanned) < 2:
        raise InputError(
            "one signal in fewer than two channels leaves nothing to scan. Give masses and a resolution, a window or a "
            "patch set; or use search."
        )
    check_size(len(scanned), "channels")
    common = set(workspace.observed) - set(scanned)
    notes = workspace.notes_for_results
    points = []
    if common:
        notes += (f"Each channel is fitted together with {', '.join(sorted(common))}.",)
    free = {p.family for p in workspace.parameters[1:] if not p.fixed and isinstance(p.constraint, s.Unconstrained)}
    used = {c.name: _families(c, workspace) & free for c in channels}
    bare = background_channels(workspace)
    helped: list[str] = []
    for name in scanned:
        unmeasured = used[name].difference(*(used[other] for other in common))
        helpers = [c for c in bare if c.name != name and used[c.name] & unmeasured]
        kept = [c for c in channels if c.name == name or c.name in common] + helpers
        points.append(Point(name, built(partial(with_channels, workspace, kept))))
        if helpers:
            helped.append(name)
    if helped:
        notes += (
            f"Each of {', '.join(helped)} has a free parameter that no control region measures, so the other channels "
            "in which that acts join its fit, without their signal.",
        )
    if dependence := _link(points, common & with_signal.keys()):
        points = [replace(x, all_data=partial(_signal_only_in, workspace, common | {x.name})) for x in points]
        notes += ("Each Bayes factor is from all the data, with no signal in the other channels that are scanned.",)
    return ScanPlan(
        kind="channels",
        name=workspace.name,
        points=points,
        unit=workspace.unit,
        dependence=dependence,
        whole=with_channels(workspace, channels),
        inputs=workspace.inputs,
        notes=notes,
        warnings=workspace.warnings,
    )


def _signal_only_in(workspace: Workspace, names: set[str]) -> Workspace:
    """Every channel that is not blinded. Only those named keep their signal."""
    pairs = zip(workspace.spec.channels, background_channels(workspace), strict=True)
    channels = [whole if whole.name in names else bare for whole, bare in pairs]
    return with_channels(workspace, [channel for channel in channels if channel.name not in workspace.blinded])


def over_hypotheses(name: str, points: Sequence[Point]) -> ScanPlan:
    """Alternative signals, whose models have the data and the background in common."""
    check_size(len(points), "hypotheses")
    models = [point.source for point in points if isinstance(point.source, Workspace)]
    units = {model.unit for model in models}
    placed = points and all(point.position is not None for point in points)
    return ScanPlan(
        kind="hypotheses",
        name=name,
        points=points,
        axis=next(iter(points[0].coordinates), "mass") if placed else "",
        unit=units.pop() if len(units) == 1 else "",
        dependence=_SAME_DATA if len(points) > 1 else None,
        inputs=_unique(file for model in models for file in model.inputs),
        notes=_in_all([model.notes_for_results for model in models]),
        warnings=_in_all([model.warnings for model in models]),
    )


def over_own_mass(workspace: Workspace, parameter: str, masses: Sequence[float]) -> ScanPlan:
    """The model's own signal, with the parameter that is its mass held at each of these values."""
    points = [Point(f"{x:.10g}", built(partial(with_fixed, workspace, {parameter: x})), x) for x in masses]
    plan = over_hypotheses(workspace.name, points)
    labels = {channel.label for channel in workspace.spec.channels if channel.role == "signal"}
    note = f"The signal is the model's own, with the parameter '{parameter}' held at each mass."
    return replace(plan, axis=(labels.pop() if len(labels) == 1 else "") or "mass", notes=(*plan.notes, note))


def over_masses(model: Workspace | Background, peak: Peak, masses: Sequence[float]) -> ScanPlan:
    check_size(len(masses), "masses")
    peak.check(model, masses)
    labels = {channel.label for channel in background_channels(model) if peak.shares.get(channel.name)}
    shares = {name: share / sum(peak.shares.values()) for name, share in peak.shares.items() if share}
    note = f"The signal is a {peak.shape.replace('_', ' ').title()} peak"
    sizes = ", ".join(f"{100 * size:.3g}% on its {aspect}" for aspect, size in peak.uncertainties.items())
    note += f" with uncertainties of {sizes}" if sizes else " without systematic uncertainties"
    if len(shares) > 1:
        note += ", shared out as " + ", ".join(f"{name}: {share:.1%}" for name, share in shares.items())
    return ScanPlan(
        kind="peaks",
        name=model.name,
        points=[Point(f"{mass:.10g}", built(partial(peak.at, mass, model)), mass) for mass in masses],
        axis=(labels.pop() if len(labels) == 1 else "") or "mass",
        unit="events",
        dependence=_SAME_DATA if len(masses) > 1 else None,
        inputs=model.inputs,
        notes=(*model.notes, note + ". Its events outside the bins count in the signal strength."),
        warnings=model.warnings,
        origin=model if isinstance(model, Workspace) else None,
    )


def built(build: Callable[[], Workspace]) -> Workspace | HepsearchError:
    """A point's model, or the reason why it cannot be a likelihood."""
    try:
        return build()
    except ModelError as error:
        return error


def _link(points: Sequence[Point], contaminated: set[str]) -> str | None:
    """What ties channels together, if anything does."""
    if contaminated:
        return f"every channel's fit counts the signal in the control region '{min(contaminated)}'"
    owners: dict[str, str] = {}
    for point in points:
        for name in _bearing_on(point.name, point.source) if isinstance(point.source, Workspace) else ():
            if owners.setdefault(name, point.name) != point.name:
                return f"the channels '{owners[name]}' and '{point.name}' both depend on the parameter '{name}'"
    return None


def _bearing_on(channel: str, model: Workspace) -> list[str]:
    """The floating nuisance parameters that act in a channel, or in a control region that is tied to it."""
    floating = [parameter for parameter in model.parameters[1:] if not parameter.fixed]
    names = {parameter.family for parameter in floating}
    used = {c.name: _families(c, model) & names for c in model.spec.channels}
    reached = used.pop(channel)
    while tied := [name for name, modifiers in used.items() if modifiers & reached]:
        reached = reached.union(*map(used.pop, tied))
    return [parameter.name for parameter in floating if parameter.family in reached]


def _families(channel: s.Channel, workspace: Workspace) -> set[str]:
    return {workspace.spec.by_name[name].family for name in parameters_of(*channel.samples)}


def _unique(items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(items))


def _in_all(lists: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(text for text in (lists[0] if lists else ()) if all(text in texts for texts in lists))
