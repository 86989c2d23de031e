"""The templates of the systematics that matter, as the model holds them and as they were read."""

from dataclasses import replace

import numpy as np

from hepsearch_root.model import description as d
from hepsearch_root.model.treated import TreatedVariation
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.procedures.diagnostics.results import Impacts, VariedTemplate

LEADING_SYSTEMATICS = 6
"""So many shape systematics are shown for their impact, and at most as many more because they were treated or noisy."""
PLACES = 2
"""The samples and channels that each is shown in."""


def treated_in(workspace: Workspace) -> list[TreatedVariation]:
    """The records of all treatments, without their bulky templates."""
    return [replace(each, up=None, down=None, members=()) for each in workspace.treated]


def leading_variations(workspace: Workspace, impacts: Impacts | None) -> list[VariedTemplate]:
    """The systematics with the most impact, each where its shifts are largest beside the channel's Poisson errors."""
    shaped = {effect.parameter for _, _, effect in workspace.spec.effects() if isinstance(effect, d.Shift | d.LogShift)}
    treated = dict.fromkeys(each.parameter for each in workspace.treated)
    by_impact = [each.name for each in impacts.ranking] if impacts else []
    constrained = {each.name for each in workspace.parameters if each.kind == "systematic" and not each.fixed}
    ranked = [name for name in dict.fromkeys([*by_impact, *treated]) if name in constrained]
    leading = [name for name in ranked if name in shaped][:LEADING_SYSTEMATICS]
    others = [name for name in ranked if name in treated and name not in leading][:LEADING_SYSTEMATICS]
    return [template for name in (*leading, *others) for template in _largest(workspace, name)]


def _largest(workspace: Workspace, parameter: str) -> list[VariedTemplate]:
    nominal, up, down = (_yields_at(workspace, parameter, value) for value in (0.0, 1.0, -1.0))
    places = []
    for channel in workspace.spec.channels:
        total = nominal[channel.name].sum(axis=0)
        weights = np.divide(1.0, total, out=np.zeros(channel.bins), where=total > 0)
        for row, sample in enumerate(channel.samples):
            yields = [each[channel.name][row] for each in (nominal, up, down)]
            size = float(weights @ ((yields[1] - yields[0]) ** 2 + (yields[2] - yields[0]) ** 2))
            if size > 0:
                places.append((size, channel, sample, yields))
    places.sort(key=lambda place: -place[0])
    return [_template(workspace, parameter, channel, sample, yields) for _, channel, sample, yields in places[:PLACES]]


def _yields_at(workspace: Workspace, parameter: str, value: float) -> dict[str, Array]:
    """By channel and sample, with the signal at 1 and the other parameters where they start."""
    model = workspace.model
    values = workspace.nominal_values(1.0) | {parameter: value}
    return model.sample_yields([values[name] for name in model.names])


def _template(
    workspace: Workspace, parameter: str, channel: d.Channel, sample: d.Sample[d.Effect], yields: list[Array]
) -> VariedTemplate:
    nominal, up, down = yields
    place = (parameter, channel.name, sample.name)
    records = (each for each in workspace.treated if (each.parameter, each.channel, each.sample) == place)
    return VariedTemplate(
        parameter=parameter,
        channel=channel.name,
        sample=sample.name,
        nominal=nominal.tolist(),
        up=up.tolist(),
        down=down.tolist(),
        mc_errors=_relative_mc_errors(sample),
        before=next(records, None),
    )


def _relative_mc_errors(sample: d.Sample[d.Effect]) -> list[float] | None:
    for effect in sample.modifiers:
        if isinstance(effect, d.PerBin) and effect.errors is not None:
            sizes = np.abs(sample.yields)
            return np.divide(effect.errors, sizes, out=np.zeros(len(sizes)), where=sizes > 0).tolist()
    return None
