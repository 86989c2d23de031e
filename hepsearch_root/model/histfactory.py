"""Expanding HistFactory's modifiers into explicit effects and the parameters that they imply."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.description import Description
from hepsearch_root.model.validation import MAX_PARAMETERS, check_channels, check_choice, check_unique, check_values
from hepsearch_root.numerics.arrays import Array

POSITIVE = (0.0, math.inf)

CANCELLED = 1e-9
"""A total yield below this share of its error is 0 but for rounding."""


def expand(spec: s.ModelSpec) -> Description:
    """The explicit form of a model, with the settings of its parameters applied."""
    check_channels(spec.channels)
    expansion = _Expansion(spec.clip_samples)
    channels = [expansion.channel(channel) for channel in spec.channels]
    expansion.declare_the_rest(spec)
    # Settings for one bin come last, so that they override those for the whole modifier.
    settings = [setting for setting in spec.parameters if isinstance(setting, s.Parameter)]
    for setting in sorted(settings, key=lambda setting: setting.name not in expansion.members):
        expansion.apply(setting)
    return Description(tuple(channels), tuple(expansion.parameters.values()))


def cancelled_bins(yields: Array, errors: Array) -> NDArray[np.bool_]:
    """The bins that have an error, but no yield for a factor to act on."""
    return np.abs(yields) < CANCELLED * errors


class _Expansion:
    """The parameters met so far. `members` has those of each modifier's name."""

    def __init__(self, clip_samples: bool) -> None:
        self.clip_samples = clip_samples
        self.parameters: dict[str, d.Parameter] = {}
        self.members: dict[str, list[str]] = {}
        self._explicit: dict[str, str] = {}  # the parameters of explicit effects, and where each is first used

    def channel(self, channel: s.Channel[s.Modifier]) -> d.Channel[d.Effect]:
        sharing = defaultdict(list)
        for sample in channel.samples:
            place = f"channel '{channel.name}', sample '{sample.name}'"
            _check_repeats(sample, place)
            for modifier in sample.modifiers:
                if isinstance(modifier, d.Effect):
                    for name in modifier.parameters:
                        self._explicit.setdefault(name, place)
                    continue
                where = f"{place}, modifier '{getattr(modifier, 'name', modifier)}'"
                _check_modifier(modifier, channel.bins, where)
                if isinstance(modifier, s.StatError):
                    sharing[modifier.name].append((sample, modifier))
                else:
                    self._imply(modifier, sample, where)
        own = {name: self._imply_stat_error(channel, name, users) for name, users in sharing.items()}
        return replace(channel, samples=tuple(self._sample(sample, own) for sample in channel.samples))  # type: ignore[return-value]

    def declare_the_rest(self, spec: s.ModelSpec) -> None:
        """Declare the parameters that only explicit effects use."""
        settings = {setting.name: setting for setting in spec.parameters}
        declared = {each.name: each for each in spec.parameters if isinstance(each, d.Parameter)}
        for name, where in self._explicit.items():
            if name in self.parameters:
                continue
            if name in spec.pois:
                self._add(name, [d.free_factor(name)])
            elif name in declared:
                self._add(declared[name].family, [declared[name]])
            elif name in settings:
                value = settings[name].value
                start = 1.0 if value is None else value
                self._add(name, [d.Parameter(name, start, nominal=start)])
            else:
                known = [*self.members, *settings, *spec.pois]
                raise ModelError(f"{where}: there is no parameter '{name}'. {suggest(name, known)}")

    def apply(self, setting: s.Parameter) -> None:
        if setting.name not in self.members and setting.name not in self.parameters:
            raise ModelError(f"there is no parameter '{setting.name}' to set. {suggest(setting.name, self.members)}")
        changes = {key: value for key, value in vars(setting).items() if key != "name" and value is not None}
        for name in self.members.get(setting.name, [setting.name]):
            old = self.parameters[name]
            new = replace(old, **changes)
            if is_added_error(old):  # the settings are those of a factor, which this is not
                new = replace(old, fixed=new.fixed)
            elif old.kind in ("staterror", "shapesys") and not new.is_constrained:
                # A bin with no error has nothing to fit, whatever is said of the modifier as a whole.
                new = replace(new, fixed=new.fixed or (old.fixed and setting.name in self.members))
            lower, upper = new.bounds
            if setting.value is None:
                new = replace(new, value=min(max(new.value, lower), upper))
            self.parameters[name] = replace(new, fixed=bool(new.fixed or lower == upper))

    def _kind(self, name: str) -> d.Kind | None:
        return self.parameters[self.members[name][0]].kind if name in self.members else None

    def _add(self, name: str, parameters: list[d.Parameter]) -> None:
        for parameter in parameters:
            if parameter.name in self.parameters:
                raise ModelError(f"two modifiers both make a parameter named '{parameter.name}'; rename one")
            self.parameters[parameter.name] = parameter
        self.members.setdefault(name, []).extend(parameter.name for parameter in parameters)
        if len(self.parameters) > MAX_PARAMETERS:
            raise ModelError(f"the model has more than {MAX_PARAMETERS:,} parameters, which is the limit")

    def _imply(self, modifier: s.Modifier, sample: s.Sample, where: str) -> None:
        assert not isinstance(modifier, d.Effect)
        name = modifier.name
        if name not in self.members:
            self._add(name, _implied(modifier, sample))
        elif isinstance(modifier, s.NormSys | s.HistoSys) and self._kind(name) == "systematic":
            return
        elif isinstance(modifier, s.ShapeSys):
            raise ModelError(f"{where}: the name is in use, but a shapesys belongs to one sample alone")
        elif [self.parameters[member] for member in self.members[name]] != _implied(modifier, sample):
            raise ModelError(f"{where}: another modifier has this name, but is of another kind, size or width")

    def _imply_stat_error(self, channel: s.Channel, name: str, users: list[tuple[s.Sample, s.StatError]]) -> list[str]:
        """Add a channel's parameters of one statistical error, and return their names."""
        where = f"channel '{channel.name}', modifier '{name}'"
        if self._kind(name) not in (None, "staterror"):
            raise ModelError(f"{where}: a modifier of another kind has this name")
        if len({(modifier.constraint, modifier.threshold) for _, modifier in users}) > 1:
            raise ModelError(f"{where}: its samples disagree on the constraint type or the threshold")
        yields = np.sum([sample.yields for sample, _ in users], axis=0)
        errors = np.sqrt(np.sum([modifier.errors**2 for _, modifier in users], axis=0))
        first = users[0][1]
        offset = len(self.members.get(name, ()))
        self._add(name, _per_bin(name, "staterror", yields, errors, first.constraint, first.threshold, offset))
        return self.members[name][offset:]

    def _sample(self, sample: s.Sample[s.Modifier], stat_errors: dict[str, list[str]]) -> d.Sample[d.Effect]:
        effects: list[d.Effect] = []
        for modifier in sample.modifiers:
            match modifier:
                case s.HistoSys():
                    effects.append(d.Shift(modifier.name, modifier.up, modifier.down, modifier.interpolation))
                case s.NormSys():
                    effects.append(d.Overall(modifier.name, modifier.up, modifier.down, modifier.interpolation))
                case s.NormFactor() | s.Lumi():
                    effects.append(d.Scale(modifier.name))
                case s.StatError():
                    effects += self._per_bin_effects(stat_errors[modifier.name], modifier.errors)
                case s.ShapeSys():
                    effects += self._per_bin_effects(self.members[modifier.name], modifier.errors)
                case s.ShapeFactor():
                    effects.append(d.PerBin(tuple(self.members[modifier.name])))
                case s.SmoothShape():
                    rows = zip(self.members[modifier.name], modifier.basis, strict=True)
                    effects += [d.LogShift(name, row, -row) for name, row in rows]
                case _:
                    effects.append(modifier)
        # ROOT clips only what it interpolates: a sample that has no shifts keeps its negative yields.
        clipped = self.clip_samples and any(isinstance(effect, d.Shift) for effect in effects)
        return replace(sample, modifiers=tuple(effects), floor=0.0 if clipped else sample.floor)  # type: ignore[return-value]

    def _per_bin_effects(self, names: list[str], errors: Array) -> list[d.Effect]:
        added = {name for name in names if is_added_error(self.parameters[name])}
        effects: list[d.Effect] = [d.PerBin(tuple(None if name in added else name for name in names), errors)]
        if added:
            effects.append(d.BinError(tuple(name if name in added else None for name in names), errors))
        return effects


def is_added_error(parameter: d.Parameter) -> bool:
    """Whether a parameter of a per-bin error adds to the yields, in units of the error, and is no factor."""
    return parameter.kind in ("staterror", "shapesys") and parameter.nominal == 0


def _implied(modifier: s.Modifier, sample: s.Sample) -> list[d.Parameter]:
    match modifier:
        case s.NormFactor():
            return [d.free_factor(modifier.name)]
        case s.Lumi(sigma=0):
            return [replace(d.free_factor(modifier.name), fixed=True)]
        case s.Lumi():
            return [replace(d.free_factor(modifier.name), constraint=d.Gaussian(modifier.sigma))]
        case s.NormSys() | s.HistoSys():
            return [d.unit_gaussian(modifier.name)]
        case s.ShapeSys():
            return _per_bin(modifier.name, "shapesys", sample.yields, modifier.errors, modifier.constraint)
        case s.ShapeFactor():
            return [d.free_factor(f"{modifier.name}[{i}]", "shapefactor") for i in range(len(sample.yields))]
    assert isinstance(modifier, s.SmoothShape)
    return [d.Parameter(f"{modifier.name}[{k}]", 0.0, kind="smooth") for k in range(len(modifier.basis))]


def _per_bin(
    name: str,
    kind: d.Kind,
    yields: Array,
    errors: Array,
    constraint: s.ConstraintKind,
    threshold: float = 0.0,
    offset: int = 0,
) -> list[d.Parameter]:
    widths = np.divide(errors, np.abs(yields), out=np.zeros(len(yields)), where=yields != 0)
    widths[cancelled_bins(yields, errors)] = math.inf
    parameters = []
    for i, width in enumerate(widths.tolist(), start=offset):
        if width == math.inf:
            parameters.append(d.unit_gaussian(f"{name}[{i}]", kind))
            continue
        term: d.Constraint = d.Unconstrained()
        if width > 0:
            term = d.Gaussian(width) if constraint == "gaussian" else d.Poisson(width**-2)
        fixed = width == 0 or width < threshold
        parameters.append(d.Parameter(f"{name}[{i}]", 1.0, POSITIVE, fixed, term, 1.0, kind))
    return parameters


def _check_repeats(sample: s.Sample, where: str) -> None:
    """Only a normfactor may be listed twice."""
    for kind in {type(modifier) for modifier in sample.modifiers} - {s.NormFactor, *get_args(d.Effect)}:
        names = (getattr(modifier, "name", "") for modifier in sample.modifiers if type(modifier) is kind)
        check_unique(names, where, f"{kind.__name__.lower()} modifier")


def _check_modifier(modifier: s.Modifier, bins: int, where: str) -> None:
    """Check what the expansion itself uses. The description's own checks see to the rest."""
    match modifier:
        case s.NormSys() | s.HistoSys() | s.NormFactor() | s.ShapeFactor():
            pass
        case s.StatError() | s.ShapeSys():
            check_choice(modifier.constraint, s.ConstraintKind, where, "constraint")
            check_values(modifier.errors, bins, where, "the error", signed=False)
        case s.Lumi():
            if not 0 <= modifier.sigma < math.inf:
                raise ModelError(f"{where}: the luminosity's error is {modifier.sigma:g}, but must be 0 or more")
        case s.SmoothShape():
            if modifier.basis.ndim != 2:
                raise ModelError(f"{where}: the basis must have one row for each parameter")
        case _:
            raise ModelError(f"{where}: {type(modifier).__name__} is not a modifier")
