"""The parameters that a model's modifiers imply, with the user's settings applied."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import spec as s

MAX_PARAMETERS = 500_000

Kind = Literal["factor", "systematic", "staterror", "shapesys", "shapefactor", "smooth"]


@dataclass(frozen=True)
class ParameterInfo:
    """One parameter, fully resolved. `nominal` is the value at which its modifier changes nothing."""

    name: str
    modifier: str
    kind: Kind
    nominal: float
    value: float
    bounds: tuple[float, float]
    fixed: bool = False
    constraint: s.Constraint = s.Unconstrained()  # noqa: RUF009


class ParameterTable:
    """All parameters in a fixed order, the parameter of interest first."""

    def __init__(self, spec: s.ModelSpec) -> None:
        self.entries: list[ParameterInfo] = []
        self._members: dict[str, list[int]] = {}
        self._per_channel: dict[tuple[str, str], list[int]] = {}
        self._add(spec.poi, [_factor(spec.poi, spec.poi, "factor")], "")
        for channel in spec.channels:
            self._add_channel(channel)
        self.index = {entry.name: i for i, entry in enumerate(self.entries)}
        if len(self.index) != len(self.entries):
            name = next(entry.name for i, entry in enumerate(self.entries) if self.index[entry.name] != i)
            raise ModelError(f"two modifiers both make a parameter named '{name}'; rename one")
        # Settings for one bin come last, so that they override those for the whole modifier.
        for setting in sorted(spec.parameters, key=lambda setting: setting.name not in self._members):
            self._apply(setting)
        self.entries = [_checked(_as_poi(self.entries[0])), *map(_checked, self.entries[1:])]

    def of(self, channel: s.Channel, modifier: s.Modifier) -> list[int]:
        """The positions of the parameters of a modifier in a channel."""
        return self._per_channel.get((channel.name, modifier.name)) or self._members[modifier.name]

    def _add_channel(self, channel: s.Channel) -> None:
        shared_errors = defaultdict(list)
        for sample in channel.samples:
            for modifier in sample.modifiers:
                where = f"channel '{channel.name}', sample '{sample.name}', modifier '{modifier.name}'"
                if isinstance(modifier, s.StatError):
                    shared_errors[modifier.name].append((sample, modifier))
                elif isinstance(modifier, s.ShapeSys) and modifier.name in self._members:
                    raise ModelError(f"{where}: the name is in use, but a shapesys belongs to one sample alone")
                elif isinstance(modifier, s.NormSys | s.HistoSys) and self._kind(modifier.name) == "systematic":
                    continue
                else:
                    self._add(modifier.name, _implied(modifier, sample), where)
        for name, members in shared_errors.items():
            self._add_staterror(channel, name, members)

    def _kind(self, name: str) -> Kind | None:
        return self.entries[self._members[name][0]].kind if name in self._members else None

    def _add(self, name: str, entries: list[ParameterInfo], where: str) -> None:
        if name not in self._members:
            self._extend(name, entries)
        elif [self.entries[i] for i in self._members[name]] != entries:
            raise ModelError(f"{where}: another modifier has this name, but is of another kind, size or width")

    def _extend(self, name: str, entries: list[ParameterInfo]) -> list[int]:
        added = list(range(len(self.entries), len(self.entries) + len(entries)))
        self.entries += entries
        self._members.setdefault(name, []).extend(added)
        if len(self.entries) > MAX_PARAMETERS:
            raise ModelError(f"the model has more than {MAX_PARAMETERS:,} parameters, which is the limit")
        return added

    def _add_staterror(self, channel: s.Channel, name: str, members: list[tuple[s.Sample, s.StatError]]) -> None:
        where, first = f"channel '{channel.name}', modifier '{name}'", members[0][1]
        if self._kind(name) not in (None, "staterror"):
            raise ModelError(f"{where}: a modifier of another kind has this name")
        if any((m.constraint, m.threshold) != (first.constraint, first.threshold) for _, m in members):
            raise ModelError(f"{where}: its samples disagree on the constraint type or the threshold")
        yields = np.sum([sample.yields for sample, _ in members], axis=0)
        errors = np.sqrt(np.sum([modifier.errors**2 for _, modifier in members], axis=0))
        offset = len(self._members.get(name, ()))
        entries = _per_bin(name, "staterror", yields, errors, first.constraint, first.threshold, offset)
        self._per_channel[channel.name, name] = self._extend(name, entries)

    def _apply(self, setting: s.Parameter) -> None:
        if setting.name not in self._members and setting.name not in self.index:
            raise ModelError(f"there is no parameter '{setting.name}' to set. {suggest(setting.name, self._members)}")
        changes = {key: value for key, value in vars(setting).items() if key != "name" and value is not None}
        for i in self._members.get(setting.name) or [self.index[setting.name]]:
            old = self.entries[i]
            new = replace(old, **changes)
            if old.kind in ("staterror", "shapesys") and isinstance(new.constraint, s.Unconstrained):
                # A bin with no error has nothing to fit, whatever is said of the modifier as a whole.
                new = replace(new, fixed=new.fixed or (old.fixed and setting.name in self._members))
            if setting.value is None and setting.bounds is not None:
                new = replace(new, value=min(max(new.value, new.bounds[0]), new.bounds[1]))
            self.entries[i] = new


def _factor(name: str, modifier: str, kind: Kind) -> ParameterInfo:
    return ParameterInfo(name, modifier, kind, 1.0, 1.0, (0.0, math.inf))


def _implied(modifier: s.Modifier, sample: s.Sample) -> list[ParameterInfo]:
    name, line = modifier.name, (-math.inf, math.inf)
    match modifier:
        case s.NormFactor():
            return [_factor(name, name, "factor")]
        case s.Lumi(sigma=0):
            return [replace(_factor(name, name, "factor"), fixed=True)]
        case s.Lumi():
            return [replace(_factor(name, name, "factor"), constraint=s.Gaussian(modifier.sigma))]
        case s.NormSys() | s.HistoSys():
            return [ParameterInfo(name, name, "systematic", 0.0, 0.0, line, constraint=s.Gaussian(1.0))]
        case s.ShapeSys():
            return _per_bin(name, "shapesys", sample.yields, modifier.errors, modifier.constraint)
        case s.ShapeFactor():
            return [_factor(f"{name}[{i}]", name, "shapefactor") for i in range(len(sample.yields))]
        case s.SmoothShape():
            return [ParameterInfo(f"{name}[{k}]", name, "smooth", 0.0, 0.0, line) for k in range(len(modifier.basis))]
    raise ModelError(f"sample '{sample.name}': {type(modifier).__name__} is not a modifier")


def _per_bin(
    name: str,
    kind: Kind,
    yields: s.Array,
    errors: s.Array,
    constraint: s.ConstraintKind,
    threshold: float = 0.0,
    offset: int = 0,
) -> list[ParameterInfo]:
    widths = np.divide(errors, np.abs(yields), out=np.zeros(len(yields)), where=yields != 0)
    entries = []
    for i, width in enumerate(widths.tolist(), start=offset):
        term: s.Constraint = s.Unconstrained()
        if width > 0:
            term = s.Gaussian(width) if constraint == "gaussian" else s.Poisson(width**-2)
        fixed = width == 0 or width < threshold
        entries.append(ParameterInfo(f"{name}[{i}]", name, kind, 1.0, 1.0, (0.0, math.inf), fixed, term))
    return entries


def _as_poi(entry: ParameterInfo) -> ParameterInfo:
    if not isinstance(entry.constraint, s.Unconstrained):
        raise ModelError(f"the parameter of interest '{entry.name}' cannot have a constraint")
    return replace(entry, value=entry.value if entry.value > 0 else 1.0, bounds=(0.0, math.inf), fixed=False)


def _checked(entry: ParameterInfo) -> ParameterInfo:
    where, (lower, upper) = f"parameter '{entry.name}'", entry.bounds
    if not lower <= upper:
        raise ModelError(f"{where}: its bounds [{lower:g}, {upper:g}] are not in rising order")
    if not math.isfinite(entry.value) or not (entry.fixed or lower <= entry.value <= upper):
        raise ModelError(f"{where}: its value {entry.value:g} is outside its bounds [{lower:g}, {upper:g}]")
    match entry.constraint:
        case s.Gaussian(sigma=width) | s.Poisson(scale=width) if not 0 < width < math.inf:
            raise ModelError(f"{where}: the width or scale of its constraint is {width:g}, but must be above 0")
        case s.Poisson() if lower < 0:
            raise ModelError(f"{where}: a Poisson constraint needs a lower bound of 0 or more, not {lower:g}")
    return replace(entry, fixed=True) if lower == upper else entry
