"""A model with one signal strength for each channel."""

from dataclasses import replace

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation, Value, substitute
from hepsearch_root.model.workspace import Workspace


def with_poi_per_channel(workspace: Workspace) -> Workspace:
    """The tested parameter `mu` becomes `mu_CHANNEL` in each channel that has signal. They are the first of interest.

    A control region cannot measure a strength of its own, so its signal has the mean of the others.
    """
    poi = workspace.poi
    spec = workspace.spec
    own = {
        channel.name: f"{poi}_{channel.name}"
        for channel in spec.channels
        if channel.role == "signal"
        and any(sample.yields.any() and poi in d.parameters_of(sample) for sample in channel.samples)
    }
    if len(own) < 2:
        raise ModelError(f"'{poi}' acts in fewer than two signal regions, so there is nothing to compare")
    mean = Operation("divide", (Operation("add", tuple(own.values())), float(len(own))))
    channels = [
        replace(channel, samples=tuple(_with(x, poi, own.get(channel.name, mean)) for x in channel.samples))
        for channel in spec.channels
    ]
    new = [replace(spec.by_name[poi], name=name) for name in own.values()]
    kept = [parameter for parameter in spec.parameters if parameter.name != poi]
    ranges = {name: bounds for name, bounds in workspace.poi_ranges.items() if name != poi}
    return replace(
        workspace,
        spec=replace(spec, channels=tuple(channels), parameters=(*new, *kept)),
        pois=(*own.values(), *workspace.pois[1:]),
        poi_ranges=ranges | dict.fromkeys(own.values(), workspace.parameters[0].bounds),
    )


def _with(sample: d.Sample[d.Effect], poi: str, value: Value) -> d.Sample[d.Effect]:
    effects: list[d.Effect] = []
    for effect in sample.modifiers:
        if isinstance(effect, d.Scale):
            effects.append(replace(effect, value=substitute(effect.value, {poi: value})))
        elif poi in effect.parameters:
            raise ModelError(f"'{poi}' changes the shape of sample '{sample.name}', and only a factor can be split")
        else:
            effects.append(effect)
    return replace(sample, modifiers=tuple(effects))
