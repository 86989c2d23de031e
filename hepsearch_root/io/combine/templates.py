"""A process with histograms as a sample: Combine's vertical morphing, its normalisation and its floor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.io.combine import findings as f
from hepsearch_root.io.combine.card import FLOOR, Column
from hepsearch_root.model import description as d
from hepsearch_root.model.bin_ranges import bin_ranges
from hepsearch_root.numerics.arrays import Array

SUSPECT_NORMALISATION = 10.0
"""No systematic multiplies a total by so much, but a template that missed its luminosity weight does."""

SMALLEST_NORMALISATION = 1e-3
"""Combine drops a shape's effect on the total if it is below this on both sides."""

ROUNDING = 1e-6
"""Totals that differ by less than this share are the same in single precision."""


@dataclass(frozen=True)
class Variation:
    """The two templates of a nuisance parameter. They are reached where `scale` times the parameter is -1 and +1."""

    parameter: str
    down: Array
    up: Array
    scale: float
    is_logarithmic: bool


def template_sample(
    column: Column,
    nominal: Array,
    variations: Sequence[Variation],
    total: float,
    hist_mode: int | None,
    findings: f.Findings,
) -> d.Sample[d.Effect]:
    """The sample whose yields are `nominal`, scaled to `total`. `hist_mode` is that of the channel's autoMCStats."""
    kinds = {variation.is_logarithmic for variation in variations}
    if len(kinds) > 1:
        raise InputError(f"{column} has both shape and shapeN nuisances, which Combine cannot mix")
    yields = nominal * (total / nominal.sum())
    smooth_within = min([1.0, *(variation.scale for variation in variations)])
    effects: list[d.Effect] = []
    for variation in variations:
        width = smooth_within / variation.scale
        if hist_mode != 2:
            effects += _normalisation(column, nominal, variation, findings)
        if variation.is_logarithmic:
            effects.append(_log_shift(column, nominal, variation, width, findings))
        elif len(nominal) > 1 or hist_mode == 2:
            effects.append(_shift(column, yields, variation, width, hist_mode == 2, findings))
    if (nominal < 0).any():
        findings.add(f.NEGATIVE_BINS, f"{column}, {bin_ranges(nominal < 0)}")
    if (nominal == 0).any():
        findings.add(f.EMPTY_BINS, f"{column}, {bin_ranges(nominal == 0)}")

    floor = FLOOR * total if hist_mode is None else FLOOR
    can_reach_floor = (yields < floor).any() or any(isinstance(effect, d.Shift) for effect in effects)
    is_normalised = True in kinds or (hist_mode is None and can_reach_floor)
    return d.Sample(column.process, yields, tuple(effects), floor if can_reach_floor else None, bool(is_normalised))


def _normalisation(column: Column, nominal: Array, variation: Variation, findings: f.Findings) -> list[d.Overall]:
    total = float(nominal.sum())
    up = float(variation.up.sum()) / total
    down = float(variation.down.sum()) / total
    size = max(abs(up - 1), abs(down - 1))
    if size >= SMALLEST_NORMALISATION:
        with np.errstate(over="ignore"):
            up, down = np.power([up, down], variation.scale).tolist()
        if max(up, down) > SUSPECT_NORMALISATION:
            findings.add(f.LARGE_NORMALISATION, f"'{variation.parameter}' on {column} ({max(up, down):.3g} times)")
        return [d.Overall(variation.parameter, up, down, "blended")]
    if size > ROUNDING:
        findings.add(f.SMALL_NORMALISATION, f"'{variation.parameter}' on {column}")
    return []


def _shift(
    column: Column, yields: Array, variation: Variation, width: float, is_raw: bool, findings: f.Findings
) -> d.Shift:
    """Unless it `is_raw`, each template is first scaled to the total of the yields."""
    sides = []
    for template in variation.up, variation.down:
        scaled = template if is_raw else template * (yields.sum() / template.sum())
        sides.append(scaled if variation.scale == 1 else yields + variation.scale * (scaled - yields))
    cut_off = (np.minimum(*sides) < 0) & (yields >= 0)
    if cut_off.any():
        findings.add(f.NEGATIVE_VARIATIONS, f"'{variation.parameter}' on {column}, {bin_ranges(cut_off)}")
    return d.Shift(variation.parameter, sides[0], sides[1], width=width)


def _log_shift(column: Column, nominal: Array, variation: Variation, width: float, findings: f.Findings) -> d.LogShift:
    sides = []
    for template in variation.up, variation.down:
        is_filled = (template > 0) & (nominal > 0)
        ratio = np.divide(template / template.sum(), nominal / nominal.sum(), np.ones(len(nominal)), where=is_filled)
        sides.append(variation.scale * np.log(ratio))
        if (unvaried := ~is_filled & (template != nominal)).any():
            findings.add(f.UNVARIED_BINS, f"'{variation.parameter}' on {column}, {bin_ranges(unvaried)}")
    return d.LogShift(variation.parameter, sides[0], sides[1], width)
