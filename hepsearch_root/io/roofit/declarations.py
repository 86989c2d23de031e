"""The parameters that a reader of ROOT's formats has met, and the workspace that they make with its channels.

ROOT's `alpha_x` becomes `x`, and `gamma_x_bin_3` becomes `x[3]`, so that a model has the same names in every format.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.io.names import free_name, free_names
from hepsearch_root.io.roofit.conventions import first_bins, gamma, gamma_family, truncation_warnings
from hepsearch_root.model import description as d
from hepsearch_root.model.histfactory import cancelled_bins
from hepsearch_root.model.spec import ConstraintKind
from hepsearch_root.model.validation import check_channels
from hepsearch_root.model.workspace import InputFile, Range, Workspace
from hepsearch_root.numerics.arrays import Array

Channels = Sequence[d.Channel[d.Effect]]
Names = tuple[str | None, ...]


def mc_gammas(
    names: Sequence[str], yields: ArrayLike, errors: ArrayLike, kind: ConstraintKind, threshold: float
) -> list[d.Parameter]:
    """The factors for the MC errors of samples, which are the rows of `yields` and `errors`.

    That of a bin whose yields cancel floats with no constraint, and becomes an added error in the workspace.
    """
    total = np.sum(yields, axis=0)
    error = np.linalg.norm(np.asarray(errors), axis=0)
    cancelled = cancelled_bins(total, error)
    widths = np.divide(error, total, out=np.zeros(len(total)), where=(total != 0) & ~cancelled)
    gammas = [gamma(name, width, kind, threshold) for name, width in zip(names, widths.tolist(), strict=True)]
    return [replace(parameter, fixed=False) if cancelled[i] else parameter for i, parameter in enumerate(gammas)]


def _renamed(channel: d.Channel[d.Effect], names: Mapping[str, str]) -> d.Channel[d.Effect]:
    samples = [
        replace(x, modifiers=tuple(effect.substituted(names) for effect in x.modifiers)) for x in channel.samples
    ]
    return replace(channel, samples=tuple(samples))


class Declarations:
    """Parameters under the file's names. `measured` has their global observables, which ROOT keeps in `measurable`.

    `families` has the name of each per-bin modifier, if it is not the one in its parameters' names.
    """

    def __init__(self) -> None:
        self.parameters: dict[str, d.Parameter] = {}
        self.measured: dict[str, float] = {}
        self.measurable: dict[str, Range] = {}
        self.families: dict[Names, str] = {}

    def declare(self, parameter: d.Parameter) -> d.Parameter:
        """Add a parameter, unless there is one of its name. Returns the one that counts."""
        return self.parameters.setdefault(parameter.name, parameter)

    def change(self, name: str, **fields: Any) -> None:
        self.parameters[name] = replace(self.parameters[name], **fields)

    def choose_pois(self, listed: Sequence[str], wanted: str | None) -> list[str]:
        """The parameters of interest, with the tested one first. One that the file does not list replaces them."""
        if wanted is not None and wanted not in listed:
            listed = []
        names = list(dict.fromkeys(listed if wanted is None else [wanted, *listed]))
        for name in names:
            if name not in self.parameters:
                free = [parameter.name for parameter in self.parameters.values() if not parameter.is_constrained]
                raise ModelError(
                    f"the parameter of interest '{name}' acts on no sample. The poi option names another. "
                    f"{suggest(name, free)}"
                )
        floating = [name for name in names if not (self.parameters[name].fixed or self.parameters[name].is_constrained)]
        tested = [wanted] if wanted is not None else (floating or names)[:1]
        return list(dict.fromkeys(tested + floating))

    def new_names(self, channels: Channels, pois: Sequence[str]) -> dict[str, str]:
        """The name in the workspace of each parameter that the channels use."""
        effects = [effect for channel in channels for sample in channel.samples for effect in sample.modifiers]
        alphas = dict.fromkeys(x.parameter for x in effects if isinstance(x, d.Overall | d.Shift))
        plain = [name for effect in effects if isinstance(effect, d.Scale | d.Density) for name in effect.parameters]
        names = {name: name for name in [*pois, *plain] if name in pois or name not in alphas}
        taken = set(names)
        for name in alphas:
            if name not in names:
                short = name.removeprefix("alpha_")
                names[name] = free_name(name if short in taken or not short else short, taken)
        scalars = set(taken)
        for effect in effects:
            if isinstance(effect, d.LogShift) and effect.parameter not in names:
                names[effect.parameter] = free_name(re.sub(r"_(\d+)$", r"[\1]", effect.parameter), taken)
            elif isinstance(effect, d.PerBin | d.BinError):
                members = effect.factors if isinstance(effect, d.PerBin) else effect.terms
                bins = first_bins(members, names)
                if bins:
                    family = free_name(self._family(members), set(scalars))
                    new = free_names(family, [f"{{}}[{i}]" for i in bins.values()], taken)
                    names.update(zip(bins, new, strict=True))
        return names

    def workspace(
        self,
        channels: Channels,
        observed: Mapping[str, ArrayLike | None],
        pois: Sequence[str],
        *,
        name: str,
        inputs: tuple[InputFile, ...],
        warnings: Sequence[str],
        notes: Sequence[str] = (),
    ) -> Workspace:
        """The workspace of channels whose effects use the file's names. `pois` are those of `choose_pois`."""
        check_channels(channels)
        names = self.new_names(channels, pois)
        channels = [self._with_added_errors(channel) for channel in channels]
        parameters = self._in_their_roles(channels)
        auxiliary = {}
        for parameter in parameters:
            if parameter.is_constrained:
                scale = parameter.constraint.scale if isinstance(parameter.constraint, d.Poisson) else 1.0
                auxiliary[names[parameter.name]] = self.measured.get(parameter.name, scale * parameter.nominal)
        if len(pois) > 1:
            notes = [*notes, f"The parameters of interest are {', '.join(pois)}. The poi option says which is tested."]
        description = d.Description(
            tuple(_renamed(channel, names) for channel in channels),
            tuple(replace(parameter, name=names[parameter.name]) for parameter in parameters),
        )
        workspace = Workspace(description, observed, auxiliary, name, inputs, tuple(warnings), tuple(notes), pois=pois)
        measurable = {names[old]: bounds for old, bounds in self.measurable.items() if old in names}
        if truncated := truncation_warnings(workspace, measurable):
            return replace(workspace, warnings=(*warnings, *truncated))
        return workspace

    def _family(self, members: Names) -> str:
        return self.families.get(members) or gamma_family(next(name for name in members if name is not None))

    def _with_added_errors(self, channel: d.Channel[d.Effect]) -> d.Channel[d.Effect]:
        """Where MC yields cancel, a factor that the file neither fixes nor constrains stands for an added error."""
        sharing: dict[Names, list[tuple[Array, Array]]] = defaultdict(list)
        for sample in channel.samples:
            for effect in sample.modifiers:
                if isinstance(effect, d.PerBin) and effect.errors is not None:
                    sharing[effect.factors].append((sample.yields, effect.errors))
        added = set()
        for factors, parts in sharing.items():
            yields, errors = np.array(parts).swapaxes(0, 1)
            for i in np.flatnonzero(cancelled_bins(yields.sum(axis=0), np.linalg.norm(errors, axis=0))):
                parameter = self.parameters[str(factors[i])]
                if not parameter.fixed and not parameter.is_constrained:
                    added.add(parameter.name)
                    self.parameters[parameter.name] = d.Parameter(parameter.name, 0.0, constraint=d.Gaussian(1.0))
        if not added:
            return channel

        def split(effect: d.Effect) -> list[d.Effect]:
            if not isinstance(effect, d.PerBin) or added.isdisjoint(effect.parameters):
                return [effect]
            factors = tuple(None if name in added else name for name in effect.factors)
            terms = tuple(name if name in added else None for name in effect.factors)
            self.families[factors] = self.families[terms] = self._family(effect.factors)
            return [d.PerBin(factors, effect.errors), d.BinError(terms, effect.errors)]

        samples = [replace(x, modifiers=tuple(y for each in x.modifiers for y in split(each))) for x in channel.samples]
        return replace(channel, samples=tuple(samples))

    def _in_their_roles(self, channels: Channels) -> list[d.Parameter]:
        """The parameters with the kinds and nominal values that their effects imply, in HistFactory's order."""
        kinds = self._per_bin_kinds(channels)
        found: dict[str, d.Parameter] = {}
        for channel in channels:
            met = []
            for effect in (effect for sample in channel.samples for effect in sample.modifiers):
                met += [self._in_role(name, effect, kinds) for name in effect.parameters]
            for parameter in sorted(met, key=lambda parameter: parameter.kind == "staterror"):
                if parameter.name not in found or found[parameter.name].kind == "other":
                    found[parameter.name] = parameter
        return list(found.values())

    def _in_role(self, name: str, effect: d.Effect, kinds: Mapping[Names, d.Kind]) -> d.Parameter:
        parameter = self.parameters[name]
        kind: d.Kind
        match effect:
            case d.Overall() | d.Shift():
                kind = "systematic"
                nominal = 0.0
            case d.LogShift():
                kind = "systematic" if parameter.is_constrained else "smooth"
                nominal = 0.0
            case d.PerBin():
                kind = kinds[effect.factors]
                nominal = 1.0
            case d.BinError():
                kind = "staterror"
                nominal = 0.0
            case d.Scale(value=str()):
                kind = "factor"
                nominal = 1.0
            case _:
                kind = "other"
                nominal = parameter.value
        lower, upper = parameter.bounds
        is_pinned = lower == upper and math.isfinite(lower)
        return replace(parameter, kind=kind, nominal=nominal, fixed=bool(parameter.fixed or is_pinned))

    def _per_bin_kinds(self, channels: Channels) -> dict[Names, d.Kind]:
        places: dict[Names, list[str]] = defaultdict(list)
        for channel in channels:
            for effect in (effect for sample in channel.samples for effect in sample.modifiers):
                if isinstance(effect, d.PerBin) and effect.parameters:
                    places[effect.factors].append(channel.name)
        kinds: dict[Names, d.Kind] = {}
        for factors, channel_names in places.items():
            parameters = [self.parameters[name] for name in factors if name is not None]
            is_statistical = self._family(factors).startswith("stat_")
            has_errors = any(x.is_constrained for x in parameters) or (
                is_statistical and all(x.fixed for x in parameters)
            )
            if len(set(channel_names)) > 1 or not has_errors:
                kinds[factors] = "shapefactor"
            else:
                kinds[factors] = "staterror" if is_statistical or len(channel_names) > 1 else "shapesys"
        return kinds
