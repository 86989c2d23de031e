"""Steps for what gives a sample its shape: densities, shifts, floors and normalisation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hepsearch_root.io.restrict.steps import (
    Restricted,
    Sample,
    cannot,
    edited_effects,
    edited_samples,
    has,
    rebuilt,
    scaled,
)
from hepsearch_root.model import description as d
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.model.yields import log_shift_factors

ROUNDING = 1e-12


def densities_as_templates(
    workspace: Workspace, holds: Callable[[Sample, d.Density], str | None] | None = None
) -> Restricted:
    """Integrate each density that the format cannot hold, which is exact if its parameters are fixed.

    `holds` returns `None` for a density that the format can hold, and otherwise the reason. By default it holds none.
    """
    fixed = {parameter.name: parameter.value for parameter in workspace.parameters if parameter.fixed}

    def integrated(sample: Sample) -> Sample:
        for density in sample.modifiers:
            if not isinstance(density, d.Density):
                continue
            reason = holds(sample, density) if holds else ""
            if reason is None:
                continue
            if moving := [name for name in density.parameters if name not in fixed or name in workspace.pois]:
                what = f"the density ({density.shape.kind}) of sample '{sample.name}'"
                raise cannot(f"{what}, which depends on {', '.join(moving)}{reason}")
            others = tuple(effect for effect in sample.modifiers if effect is not density)
            return scaled(replace(sample, modifiers=others), density.shares(fixed))
        return sample

    return rebuilt(workspace, edited_samples(workspace, integrated)), []


def without_smooth_functions(workspace: Workspace) -> Restricted:
    """Refuse the logarithmic shifts of a free function, which no straight shift resembles."""
    for channel, _, effect in workspace.spec.effects():
        if isinstance(effect, d.LogShift):
            parameter = workspace.spec.by_name[effect.parameter]
            if not parameter.is_constrained:
                raise cannot(f"the smooth function '{parameter.family}' of channel '{channel.name}'")
    return workspace, []


def straight_shifts(workspace: Workspace, keeps_exponentials: bool = False) -> Restricted:
    """Replace each logarithmic shift by the `Shift` that has the same yields at +1 and -1.

    With `keeps_exponentials`, a plain exponential of the parameter stays.
    """
    changes = []

    def straightened(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        if not isinstance(effect, d.LogShift):
            return [effect]
        if keeps_exponentials and not sample.normalised and (effect.up == -effect.down).all():
            return [effect]
        alone = replace(sample, modifiers=(effect,))
        up, down = (sample.yields * log_shift_factors(alone, {effect.parameter: x}) for x in (1.0, -1.0))
        changes.append(f"the logarithmic shape '{effect.parameter}' is a histosys with the same yields at +1 and -1")
        return [d.Shift(effect.parameter, up, down)]

    def with_floor(sample: Sample) -> Sample:
        """A product of exponentials is never negative, and the shifts that replace it should not be."""
        is_new = sample.floor is None and sample.normalised and has(sample, d.Shift)
        return replace(sample, floor=0.0) if is_new else sample

    channels = [
        replace(channel, samples=tuple(map(with_floor, channel.samples))) if changes else channel
        for channel in edited_effects(workspace, straightened)
    ]
    return rebuilt(workspace, channels), changes


def unnormalised(workspace: Workspace) -> Restricted:
    """Leave a sample's normalisation nothing to do, unless its shifts reach the floor.

    Without shifts, the floor and the normalisation go into the yields. Shifts are scaled to the nominal total.
    """
    changes = []

    def with_equal_totals(sample: Sample, effect: d.Effect) -> d.Effect:
        if not isinstance(effect, d.Shift):
            return effect
        totals = np.array([effect.up.sum(), effect.down.sum()])
        if not (totals > 0).all():
            raise cannot(f"the normalised sample '{sample.name}', whose shape '{effect.parameter}' has no events")
        ratios = sample.yields.sum() / totals
        if np.allclose(ratios, 1, rtol=1e-9, atol=0):
            return effect
        changes.append(f"the templates of '{effect.parameter}' are normalised, and not the interpolated sample")
        return replace(effect, up=ratios[0] * effect.up, down=ratios[1] * effect.down)

    def edited(sample: Sample) -> Sample:
        if has(sample, d.Shift) and sample.normalised:
            return replace(sample, modifiers=tuple(with_equal_totals(sample, effect) for effect in sample.modifiers))
        if has(sample, d.Shift) or (sample.floor is None and not sample.normalised):
            return sample
        yields = sample.yields if sample.floor is None else sample.yields.clip(sample.floor)
        if sample.normalised:
            yields = yields * (sample.yields.sum() / yields.sum())
        return replace(sample, yields=yields, floor=None, normalised=False)

    return rebuilt(workspace, edited_samples(workspace, edited)), changes


def polynomial_shifts(workspace: Workspace) -> Restricted:
    """Give every shift HistFactory's default interpolation. For symmetric templates, all are the same line."""
    changes = []

    def polynomial(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        if not isinstance(effect, d.Shift) or (effect.interpolation == "polynomial" and effect.width == 1):
            return [effect]
        if not np.allclose((effect.up + effect.down) / 2, sample.yields, rtol=ROUNDING, atol=0):
            if effect.width == 1:
                changes.append(
                    f"the {effect.interpolation} interpolation of histosys '{effect.parameter}' is polynomial"
                )
            else:
                changes.append(f"histosys '{effect.parameter}' is smoothed within +-1, not +-{effect.width:g}")
        return [replace(effect, interpolation="polynomial", width=1.0)]

    return rebuilt(workspace, edited_effects(workspace, polynomial)), changes


def with_floors(workspace: Workspace, clips: bool | None) -> Workspace:
    """The workspace as a format has it that sets every shifted sample to 0 where it is negative, or none.

    With `None`, the format lets each sample choose. No format normalises a sample.
    """

    def edited(sample: Sample) -> Sample:
        is_clipped = sample.floor is not None if clips is None else clips and has(sample, d.Shift)
        floor = 0.0 if is_clipped else None
        if sample.floor == floor and not sample.normalised:
            return sample
        return replace(sample, floor=floor, normalised=False)

    return rebuilt(workspace, edited_samples(workspace, edited))
