"""Renaming parameters, samples and channels. Parameters that end up with one name become one."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.model import description as d
from hepsearch_root.model.edits import listed, with_change
from hepsearch_root.model.workspace import Workspace

Rules = Mapping[str, str]
"""Old names and their new ones. A `*` in the old name stands for any text, which a `*` in the new one repeats."""

SAME_WIDTH = 1e-6
"""Two constraints are the same if their numbers agree to this share: formats store them in single precision."""


def renamed_by(rules: Rules, name: str) -> str:
    """The name that the first matching rule gives, or the name itself."""
    for old, new in rules.items():
        if match := _match(old, name):
            return new.replace("*", match[1]) if match.groups() else new
    return name


def matches_any(old: str, names: Collection[str]) -> bool:
    """Whether the left side of a rule applies to one of the names."""
    return any(_match(old, name) for name in names)


def _match(old: str, name: str) -> re.Match[str] | None:
    before, star, after = old.partition("*")
    return re.fullmatch(re.escape(before) + ("(.*)" if star else "") + re.escape(after), name, re.DOTALL)


def check_rules(rules: Rules, names: Collection[str], what: str) -> None:
    """Refuse a rule that is malformed, or that renames nothing."""
    for old, new in rules.items():
        if not (isinstance(old, str) and isinstance(new, str) and old and new):
            raise ModelError(f"a rule to rename a {what} needs an old name and a new one, not {old!r} and {new!r}")
        if old.count("*") > 1 or new.count("*") > old.count("*"):
            raise ModelError(f"the rule '{old}={new}' can have one * on the left, which one on the right repeats")
        if not matches_any(old, names):
            raise ModelError(f"there is no {what} '{old}' to rename. {suggest(old, names)}")


def parameter_names(workspace: Workspace, rules: Rules) -> dict[str, str]:
    """The new name of each parameter that the rules change. A rule for `stat` renames `stat[0]`, `stat[1]`, ..."""
    names = {}
    for parameter in workspace.spec.parameters:
        index = parameter.name.removeprefix(parameter.family)
        new = rules.get(parameter.name) or renamed_by(rules, parameter.family) + index
        if new != parameter.name:
            names[parameter.name] = new
    return names


def renamed(workspace: Workspace, *, parameters: Rules, samples: Rules, channels: Rules) -> Workspace:
    """The workspace with these rules applied."""
    spec = workspace.spec
    sample_names = {sample.name for channel in spec.channels for sample in channel.samples}
    check_rules(parameters, {name for each in spec.parameters for name in (each.name, each.family)}, "parameter")
    check_rules(samples, sample_names, "sample")
    check_rules(channels, workspace.observed.keys(), "channel")
    new_channels = []
    for channel in spec.channels:
        new_samples = tuple(replace(sample, name=renamed_by(samples, sample.name)) for sample in channel.samples)
        new_channels.append(replace(channel, name=renamed_by(channels, channel.name), samples=new_samples))
    observed = {renamed_by(channels, name): counts for name, counts in workspace.observed.items()}
    treated = tuple(
        replace(each, channel=renamed_by(channels, each.channel), sample=renamed_by(samples, each.sample))
        for each in workspace.treated
    )
    real = tuple(renamed_by(channels, name) for name in workspace.real_channels)
    workspace = replace(
        workspace,
        spec=replace(spec, channels=tuple(new_channels)),
        observed=observed,
        treated=treated,
        real_channels=real,
    )
    workspace = with_parameter_names(workspace, parameter_names(workspace, parameters))
    said = [f"{old} to {new}" for rules in (parameters, samples, channels) for old, new in rules.items()]
    return with_change(workspace, f"Renamed: {listed(said)}.") if said else workspace


def with_parameter_names(workspace: Workspace, names: Mapping[str, str]) -> Workspace:
    """The workspace with these parameters renamed. Those that get one name must agree, and are then correlated."""
    if not names:
        return workspace
    declarations: dict[str, Declaration] = {}
    for parameter in workspace.spec.parameters:
        new = names.get(parameter.name, parameter.name)
        declared = Declaration.of(workspace, parameter, origin=f"as '{parameter.name}'")
        declared = replace(declared, parameter=replace(parameter, name=new))
        remedy = "They cannot be one parameter: give them different names."
        declarations[new] = declarations[new].joined(declared, remedy) if new in declarations else declared
    channels = []
    for channel in workspace.spec.channels:
        samples = [replace(x, modifiers=tuple(e.substituted(names) for e in x.modifiers)) for x in channel.samples]
        channels.append(replace(channel, samples=tuple(samples)))
    return replace(
        workspace,
        spec=d.Description(tuple(channels), tuple(each.parameter for each in declarations.values())),
        auxiliary={names.get(name, name): value for name, value in workspace.auxiliary.items()},
        pois=tuple(dict.fromkeys(names.get(name, name) for name in workspace.pois)),
        poi_ranges={names.get(name, name): bounds for name, bounds in workspace.poi_ranges.items()},
        treated=tuple(replace(x, parameter=names.get(x.parameter, x.parameter)) for x in workspace.treated),
    )


@dataclass(frozen=True)
class Declaration:
    """All that one model says of a parameter. `origin` tells the user where, such as "in atlas"."""

    parameter: d.Parameter
    measurement: float
    is_of_interest: bool
    poi_range: tuple[float, float] | None
    origin: str

    @staticmethod
    def of(workspace: Workspace, parameter: d.Parameter, origin: str) -> "Declaration":
        measurement = workspace.measurement(parameter) if parameter.is_constrained else 0.0
        is_of_interest = parameter.name in workspace.pois
        return Declaration(parameter, measurement, is_of_interest, workspace.poi_ranges.get(parameter.name), origin)

    def joined(self, other: "Declaration", remedy: str) -> "Declaration":
        """One parameter for both, within the bounds of both. Their constraint counts once, so it must be the same."""
        one = self.parameter
        lower = max(one.bounds[0], other.parameter.bounds[0])
        upper = min(one.bounds[1], other.parameter.bounds[1])
        if not self._agrees_with(other) or lower > upper:
            raise ModelError(f"the parameter '{one.name}' is {self._in_words()}, but {other._in_words()}. {remedy}")
        parameter = replace(
            one,
            value=one.value if one.fixed else min(max(one.value, lower), upper),
            bounds=(lower, upper),
            groups=tuple(dict.fromkeys((*one.groups, *other.parameter.groups))),
        )
        return replace(self, parameter=parameter, poi_range=self.poi_range or other.poi_range)

    def _agrees_with(self, other: "Declaration") -> bool:
        one = self.parameter
        two = other.parameter
        if self.is_of_interest or other.is_of_interest:
            ranges = {self.poi_range, other.poi_range} - {None}
            return self.is_of_interest == other.is_of_interest and len(ranges) < 2
        if one.fixed or two.fixed:
            return one.fixed == two.fixed and one.value == two.value
        if type(one.constraint) is not type(two.constraint) or one.penalties != two.penalties:
            return False
        pairs = zip(self._numbers(), other._numbers(), strict=True)
        return all(math.isclose(first, second, rel_tol=SAME_WIDTH) for first, second in pairs)

    def _numbers(self) -> tuple[float, ...]:
        match self.parameter.constraint:
            case d.Gaussian(sigma=sigma, sigma_below=below):
                return self.measurement, sigma, below or sigma
            case d.Poisson(scale=scale):
                return self.measurement, scale
        return ()

    def _in_words(self) -> str:
        parameter = self.parameter
        lower, upper = self.poi_range or parameter.bounds
        match parameter.constraint:
            case _ if self.is_of_interest:
                what = "a parameter of interest"
            case _ if parameter.fixed:
                return f"fixed at {parameter.value:g} {self.origin}"
            case d.Gaussian(sigma=sigma, sigma_below=None):
                what = f"constrained to {self.measurement:.7g} +- {sigma:.7g}"
            case d.Gaussian(sigma=sigma, sigma_below=below):
                what = f"constrained to {self.measurement:.7g} +{sigma:.7g} -{below:.7g}"
            case d.Poisson(scale=scale):
                what = f"constrained by a count of {self.measurement:.7g} at a scale of {scale:.7g}"
            case _:
                what = "free"
        return f"{what} within [{lower:g}, {upper:g}] {self.origin}"
