"""From the templates of one systematic, on one sample in one channel, to its modifiers.

The steps are: check and normalise each template, combine a set, smooth, mirror a missing side, symmetrise, and prune.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.io.analysis import schema
from hepsearch_root.io.analysis.messages import Messages
from hepsearch_root.io.analysis.plan import SIDES, Key
from hepsearch_root.io.analysis.treatments import Treatment
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histograms import Histogram
from hepsearch_root.model import spec as s
from hepsearch_root.model.bin_ranges import bin_ranges
from hepsearch_root.model.noise import FEWEST_BINS, Nominal, Varied, noise_share, smoothed
from hepsearch_root.model.treated import Shifts, TreatedVariation
from hepsearch_root.model.treatments import Sides, combined, pruned, symmetrized
from hepsearch_root.numerics.arrays import Array

SUSPECT_RATIO = 4.0
"""A variation that changes a total by more than this factor has more likely lost a scale or a cut."""
ABSURD_RATIO = 10.0
MANY_EVENTS = 100
"""A change by more than `ABSURD_RATIO` is refused if the sample has this many effective events, and so is no chance."""
OTHER_SAMPLE_RATIO = 2.0
"""A template whose MC variance is off by this factor from the nominal's, for its total, is made of other events."""
RECORDED_MEMBERS = 30
"""So many members of a set are kept for figures."""

_COMBINATIONS = {
    "envelope": "the envelope",
    "replicas": "the standard deviation",
    "hessian": "the quadrature sum",
    "hessian_pairs": "the quadrature sum over pairs",
}


def nominal_of(template: Histogram) -> Nominal:
    """The template with its bins laid end to end. Those of the last axis are neighbours, unless they have labels."""
    last_axis = template.axes[-1]
    variances = None if template.variances is None else template.variances.ravel()
    return Nominal(template.values.ravel(), variances, row_length=1 if last_axis.labels else last_axis.bins)


def both_factors(key: Key, normalization: schema.Normalization, messages: Messages) -> Sides:
    """The factors up and down, each as an array of one number."""
    given = {side: np.array([factor]) for side in SIDES if (factor := getattr(normalization, side)) is not None}
    factors = _both_sides(key, normalization, np.ones(1), given, messages)
    if (lowest := np.min(factors)) <= 0:
        raise ModelError(f"{key}: the mirrored factor is {lowest:g}. Give both, or set 'symmetrize: ratio'.")
    return factors


def systematic_modifiers(
    key: Key,
    effect: schema.Effect,
    treatment: Treatment,
    nominal: Nominal,
    templates: Mapping[str, Histogram],
    messages: Messages,
) -> list[s.Modifier]:
    """`templates` are those of the effect's shape, by the names that `Shape.given` has for them."""
    work = _Work(key, treatment, nominal, messages)
    if effect.normalization is not None:
        work.read_factors(effect.normalization)
    if effect.shape is not None:
        work.read_shape(effect.shape, templates)
    work.symmetrize()
    work.prune()
    work.record()
    return work.modifiers()


@dataclass
class _Work:
    """The `factors` and the `shape` on their way through the steps, and what the record keeps of that."""

    key: Key
    treatment: Treatment
    nominal: Nominal
    messages: Messages
    factors: Sides | None = None
    shape: Sides | None = None
    _factors_as_read: Sides | None = None
    _shape_as_read: dict[str, Array] = field(default_factory=dict)
    _members: list[Array] = field(default_factory=list)
    _steps: list[str] = field(default_factory=list)
    _noise: float | None = None
    _is_smoothed: bool = False

    def read_factors(self, normalization: schema.Normalization) -> None:
        self.factors = both_factors(self.key, normalization, self.messages)
        self._factors_as_read = self.factors

    def read_shape(self, shape: schema.Shape, templates: Mapping[str, Histogram]) -> None:
        yields = self.nominal.yields
        given = {name: self._checked(name, shape, template) for name, template in templates.items()}
        if shape.combine is not None:
            self._members = [member.yields for member in given.values()]
            band = combined(yields, np.array(self._members), shape.combine, shape.sigmas)
            given = {side: Varied(varied) for side, varied in zip(SIDES, band, strict=True)}
            self._steps.append(f"taken as {_COMBINATIONS[shape.combine]} of {len(self._members)} variations")
        self._shape_as_read = {side: varied.yields for side, varied in given.items()}
        self._noise = noise_share(self.nominal, list(given.values()))
        changes = any(not np.array_equal(varied.yields, yields) for varied in given.values())
        self.messages.add_shape(self.key, changes=changes)
        sides = self._smoothed(given) if self.treatment.smooth and changes else self._shape_as_read
        self.shape = _both_sides(self.key, shape, yields, sides, self.messages)

    def symmetrize(self) -> None:
        how = self.treatment.symmetrize
        if how is None:
            return
        before = self._yields()
        if self.factors is not None:
            self.factors = symmetrized(np.ones(1), self.factors, how)
            if (lowest := np.min(self.factors)) <= 0:
                raise ModelError(f"{self.key}: symmetrised by the {how}, one factor is {lowest:g}. Leave it as it is.")
        if self.shape is not None:
            self.shape = symmetrized(self.nominal.yields, self.shape, how)
        if _differ(before, self._yields()):
            self._steps.append(f"symmetrised by the {how}")

    def prune(self) -> None:
        least = (self.treatment.least_normalization, self.treatment.least_shape)
        if not any(least):
            return
        factors, shape = pruned(self.nominal.yields, self.factors, self.shape, *least)
        if factors is self.factors and shape is self.shape:
            return
        if factors is None and shape is None:
            self._steps.append("pruned")
        else:
            self._steps.append("pruned to its normalisation" if shape is None else "pruned to its shape")
        self.factors = factors
        self.shape = shape

    def record(self) -> None:
        """Note what was done, and whether what is left is mostly noise."""
        if self.treatment.decorrelate and "pruned" not in self._steps:
            self._steps.append("decorrelated by " + " and ".join(self.treatment.decorrelate))
        if not self._steps and self._noise is None:
            return
        as_read = {}
        change = 0.0
        for number, side in enumerate(SIDES):
            if self._shape_as_read and side not in self._shape_as_read:
                continue
            factor = 1.0 if self._factors_as_read is None else self._factors_as_read[number]
            as_read[side] = factor * self._shape_as_read.get(side, self.nominal.yields)
            moved = self.nominal.shifts(self._yields()[number]) - self.nominal.shifts(as_read[side])
            change = max(change, float(np.abs(moved).max()))
        treated = TreatedVariation(
            systematic=self.key.systematic,
            parameter=self.treatment.parameter,
            channel=self.key.channel,
            sample=self.key.sample,
            steps=tuple(self._steps),
            change=change,
            noise=self._noise,
            up=self._shifts(as_read["up"]) if "up" in as_read else None,
            down=self._shifts(as_read["down"]) if "down" in as_read else None,
            members=tuple(map(self._shifts, self._members[:RECORDED_MEMBERS])),
        )
        if treated.steps or treated.is_noisy:
            keeps_noise = treated.is_noisy and self.shape is not None and not self._is_smoothed
            self.messages.add_treated(treated, keeps_noise=keeps_noise)

    def modifiers(self) -> list[s.Modifier]:
        name = self.treatment.parameter
        modifiers: list[s.Modifier] = []
        if self.factors is not None:
            modifiers.append(s.NormSys(name, float(self.factors.up[0]), float(self.factors.down[0])))
        if self.shape is not None:
            self._warn_if_negative(self.shape)
            modifiers.append(s.HistoSys(name, self.shape.up, self.shape.down))
        return modifiers

    def _yields(self) -> Array:
        """The yields up and down, as two rows."""
        yields = np.array(self.shape or (self.nominal.yields, self.nominal.yields))
        return yields if self.factors is None else yields * np.array(self.factors)

    def _shifts(self, varied: Array) -> Shifts:
        return tuple(self.nominal.shifts(varied).tolist())

    def _checked(self, name: str, shape: schema.Shape, template: Histogram) -> Varied:
        """One template, scaled to the nominal total if that is asked. One whose total looks wrong is named."""
        yields = template.values.ravel()
        variance = None if template.variances is None else float(template.variances.sum())
        total = self.nominal.yields.sum()
        if total == 0 or (total < 0 and not shape.normalize):  # an interference can have any total
            return Varied(yields, variance)
        nominal_variance = 0.0 if self.nominal.variances is None else self.nominal.variances.sum()
        ratio = yields.sum() / total
        is_other_sample = False
        if variance and nominal_variance and ratio > 0:
            relative_variance = variance / nominal_variance / ratio**2
            is_other_sample = not 1 / OTHER_SAMPLE_RATIO <= relative_variance <= OTHER_SAMPLE_RATIO
        varied = Varied(yields, variance, has_other_events=is_other_sample or name in self.treatment.in_other_ntuples)
        place = self.key._replace(side=name)
        if shape.normalize:
            if ratio <= 0:
                raise ModelError(f"{place}: its total is {yields.sum():g}, so it cannot be scaled to the nominal one")
            return replace(varied, yields=yields / ratio, variance=None if variance is None else variance / ratio**2)
        warning = f"{place}: the total is {ratio:.3g} times the nominal one. Check its scale and selection"
        is_well_filled = nominal_variance > 0 and total**2 / nominal_variance >= MANY_EVENTS
        if is_well_filled and not 1 / ABSURD_RATIO <= ratio <= ABSURD_RATIO:
            raise ModelError(
                f"{warning}. If it is meant, set 'normalize: true' and give the factor as a 'normalization'."
            )
        if not 1 / SUSPECT_RATIO <= ratio <= SUSPECT_RATIO:
            self.messages.warn(f"{warning}.")
        return varied

    def _smoothed(self, given: Mapping[str, Varied]) -> dict[str, Array]:
        if not self.nominal.rows():
            self._steps.append(f"not smoothed, for want of {FEWEST_BINS} filled bins in order")
            return self._shape_as_read
        with naming(str(self.key)):
            sides = {side: smoothed(self.nominal, varied) for side, varied in given.items()}
        self._is_smoothed = any(_differ(sides[side], given[side].yields) for side in sides)
        self._steps.append("smoothed" if self._is_smoothed else "not smoothed, since no feature looks like noise")
        return sides

    def _warn_if_negative(self, shape: Sides) -> None:
        for side, varied in zip(SIDES, shape, strict=True):
            if (negative := (varied < 0) & (self.nominal.yields >= 0)).any():
                place = self.key._replace(side=side)
                self.messages.warn(
                    f"{place}: the yield is negative in {bin_ranges(negative)}, down to {varied[negative].min():.3g}."
                )


def _both_sides(
    key: Key, effect: schema.TwoSided, nominal: Array, given: Mapping[str, Array], messages: Messages
) -> Sides:
    """The sides that are given, and a missing one made from the other."""
    if len(given) == 2:
        return Sides(**given)
    (present,) = given.values()
    if effect.symmetrize == "ratio":
        if (undefined := (present * nominal <= 0) & (nominal != 0)).any():
            raise ModelError(
                f"{key}: the variation is 0 or changes sign in {bin_ranges(undefined)}, so it has no ratio"
            )
        mirror = np.divide(nominal**2, present, out=np.zeros(len(nominal)), where=nominal != 0)
    else:
        mirror = 2 * nominal - present if effect.symmetrize == "difference" else nominal
    how = "is the nominal" if effect.symmetrize == "none" else f"mirrors the given one by its {effect.symmetrize}"
    messages.note(f"Systematic '{key.systematic}' is one-sided: its other side {how}.")
    return Sides(given.get("up", mirror), given.get("down", mirror))


def _differ(first: Array, second: Array) -> bool:
    """Whether two sets of yields differ by more than rounding."""
    return not np.allclose(first, second, rtol=1e-9, atol=0)
