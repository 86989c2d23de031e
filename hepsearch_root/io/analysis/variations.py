"""The modifiers of a systematic: mirroring a missing side, and naming a variation that looks wrong."""

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.io.analysis import schema
from hepsearch_root.io.analysis.plan import SIDES, Key
from hepsearch_root.io.analysis.remarks import Remarks, bin_list
from hepsearch_root.io.histograms import Histogram
from hepsearch_root.model import spec as s
from hepsearch_root.model.spec import Array

SUSPECT_RATIO = 4.0
"""A variation that changes a total by more than this factor has more likely lost a scale or a cut."""
ABSURD_RATIO = 10.0
MANY_EVENTS = 100
"""A change by more than `ABSURD_RATIO` is refused if the sample has this many effective events, and so is no chance."""


def norm_sys(key: Key, normalization: schema.Normalization, remarks: Remarks) -> s.NormSys:
    given = [None if factor is None else np.array([factor]) for factor in (normalization.up, normalization.down)]
    up, down = (float(side[0]) for side in _both_sides(key, normalization, np.ones(1), given, remarks))
    if min(up, down) <= 0:
        raise ModelError(f"{key}: the mirrored factor is {min(up, down):g}. Give both, or set 'symmetrize: ratio'.")
    return s.NormSys(key.systematic, up, down)


def shape_sys(
    key: Key, shape: schema.Shape, template: Histogram, up: Array | None, down: Array | None, remarks: Remarks
) -> s.HistoSys:
    """The modifier that moves the nominal `template` to `up` and `down`, of which one may be missing."""
    nominal = template.values.ravel()
    given = [up, down]
    total = nominal.sum()
    variance = 0.0 if template.variances is None else template.variances.sum()
    is_well_filled = variance > 0 and total**2 / variance >= MANY_EVENTS
    for i, varied in enumerate(given):
        if varied is None or total <= 0:
            continue
        place = key._replace(side=SIDES[i])
        ratio = varied.sum() / total
        doubt = f"{place}: the total is {ratio:.3g} times the nominal one. Check its scale and selection"
        if shape.normalize:
            if ratio <= 0:
                raise ModelError(f"{place}: its total is {varied.sum():g}, so it cannot be scaled to the nominal one")
            given[i] = varied / ratio
        elif is_well_filled and not 1 / ABSURD_RATIO <= ratio <= ABSURD_RATIO:
            raise ModelError(
                f"{doubt}. If it is meant, set 'normalize: true' and give the factor as a 'normalization'."
            )
        elif not 1 / SUSPECT_RATIO <= ratio <= SUSPECT_RATIO:
            remarks.warn(f"{doubt}.")
    sides = _both_sides(key, shape, nominal, given, remarks)
    for side, varied in zip(SIDES, sides, strict=True):
        if (negative := (varied < 0) & (nominal >= 0)).any():
            place = key._replace(side=side)
            remarks.warn(
                f"{place}: the yield is negative in {bin_list(negative)}, down to {varied[negative].min():.3g}."
            )
    remarks.add_shape(key, changes=any(not np.array_equal(side, nominal) for side in sides))
    return s.HistoSys(key.systematic, sides[0], sides[1])


def _both_sides(
    key: Key, effect: schema.TwoSided, nominal: Array, given: list[Array | None], remarks: Remarks
) -> list[Array]:
    present = [side for side in given if side is not None]
    if len(present) == 2:
        return present
    if effect.symmetrize == "ratio":
        if (undefined := (present[0] * nominal <= 0) & (nominal != 0)).any():
            raise ModelError(f"{key}: the variation is 0 or changes sign in {bin_list(undefined)}, so it has no ratio")
        mirror = np.divide(nominal**2, present[0], out=np.zeros(len(nominal)), where=nominal != 0)
    else:
        mirror = 2 * nominal - present[0] if effect.symmetrize == "difference" else nominal
    how = "is the nominal" if effect.symmetrize == "none" else f"mirrors the given one by its {effect.symmetrize}"
    remarks.note(f"Systematic '{key.systematic}' is one-sided: its other side {how}.")
    return [mirror if side is None else side for side in given]
