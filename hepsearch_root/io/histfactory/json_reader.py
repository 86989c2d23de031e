"""A HistFactory JSON workspace, with pyhf's meaning but without pyhf's default bounds."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from hepsearch_root.errors import ModelError
from hepsearch_root.io.documents import validated
from hepsearch_root.io.histfactory import json_schema as schema
from hepsearch_root.io.histfactory.conventions import as_measurement_says, choose_measurement
from hepsearch_root.model import spec as s
from hepsearch_root.model.description import Parameter
from hepsearch_root.model.histfactory import expand, is_added_error
from hepsearch_root.model.workspace import InputFile, Workspace

PER_BIN = ("staterror", "shapesys", "shapefactor")


def from_histfactory_json(
    document: Any,
    *,
    name: str = "",
    inputs: tuple[InputFile, ...] = (),
    measurement: str | None = None,
    poi: str | None = None,
) -> Workspace:
    """The workspace of a parsed document, which is left unchanged."""
    checked = validated(schema.DOCUMENT, document)
    position, warnings = choose_measurement([entry["name"] for entry in checked["measurements"]], measurement)
    config = checked["measurements"][position]["config"]
    _refuse_repeats((entry["name"] for entry in config["parameters"]), "the measurement sets the parameter")
    _refuse_repeats((entry["name"] for entry in checked["observations"]), "the observations list the channel")
    settings = {entry["name"]: entry for entry in config["parameters"]}

    channels = []
    for entry in checked["channels"]:
        samples = tuple(
            s.Sample(sample["name"], sample["data"], tuple([_modifier(m, settings) for m in sample["modifiers"]]))
            for sample in entry["samples"]
        )
        channels.append(s.Channel(entry["name"], samples))
    spec = s.ModelSpec(tuple(channels), config["poi"] if poi is None else poi)

    types = {m["name"]: m["type"] for c in checked["channels"] for sample in c["samples"] for m in sample["modifiers"]}
    parameters, auxiliary = _settings(spec, types, [entry for entry in settings.values() if entry["name"] in types])
    notes = []
    if unused := settings.keys() - types.keys():
        _refuse_other_spellings(unused, types.keys() - settings.keys())
        notes.append(f"No modifier uses these parameters of the measurement: {', '.join(sorted(unused))}.")
    if poi is None and config["poi"] not in types:
        spec = replace(spec, poi=())
        notes.append(f"No sample has the measurement's parameter of interest '{config['poi']}', so there is no signal.")
    observed = {entry["name"]: entry["data"] for entry in checked["observations"]}
    names = {channel.name for channel in channels}
    if names <= observed.keys() and (spare := observed.keys() - names):
        notes.append(f"These observations have no channel, and are not fitted: {', '.join(sorted(spare))}.")
        observed = {key: counts for key, counts in observed.items() if key in names}
    spec = replace(spec, parameters=parameters)
    workspace = Workspace(spec, observed, auxiliary, name, inputs, warnings, tuple(notes))
    return as_measurement_says(workspace, checked["measurements"][position]["name"])


def _refuse_repeats(names: Iterable[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ModelError(f"{what} '{name}' {count} times")


def _refuse_other_spellings(unused: set[str], unset: set[str]) -> None:
    """Pruned workspaces keep settings that nothing uses. One that spells a modifier in another way is a slip."""

    def letters(name: str) -> str:
        return re.sub(r"^(alpha|gamma)_|[\W_]", "", name.casefold())

    modifiers = {letters(name): name for name in unset}
    for name in sorted(unused):
        if meant := modifiers.get(letters(name)):
            raise ModelError(f"the measurement sets '{name}', which no modifier is called. Did you mean '{meant}'?")


def _modifier(entry: schema.Modifier, settings: dict[str, schema.Setting]) -> s.Modifier:
    name = entry["name"]
    if entry["type"] == "histosys":
        return s.HistoSys(name, entry["data"]["hi_data"], entry["data"]["lo_data"])
    if entry["type"] == "normsys":
        return s.NormSys(name, entry["data"]["hi"], entry["data"]["lo"])
    if entry["type"] == "staterror":
        return s.StatError(name, entry["data"])
    if entry["type"] == "shapesys":
        return s.ShapeSys(name, entry["data"])
    if entry["type"] == "normfactor":
        return s.NormFactor(name)
    if entry["type"] == "shapefactor":
        return s.ShapeFactor(name)
    if name not in settings or len(settings[name].get("sigmas", ())) != 1:
        raise ModelError(f"the luminosity '{name}' needs one value of 'sigmas' in the measurement's parameters")
    return s.Lumi(name, settings[name]["sigmas"][0])


def _settings(
    spec: s.ModelSpec, types: dict[str, Any], settings: list[schema.Setting]
) -> tuple[tuple[s.Parameter, ...], dict[str, float]]:
    """The measurement's settings, for each parameter, and the auxiliary data that they give."""
    members: dict[str, list[Parameter]] = {}
    if any(types[setting["name"]] in PER_BIN for setting in settings):
        for parameter in expand(spec).parameters:
            members.setdefault(parameter.family, []).append(parameter)
    parameters = []
    auxiliary = {}
    for setting in settings:
        name = setting["name"]
        kind = types[name]
        implied = [(p.name, p.constraint) for p in members[name]] if kind in PER_BIN else [_scalar(setting, kind)]
        _check_setting(setting, kind, len(implied))
        for i, (member, constraint) in enumerate(implied):
            fixed = setting.get("fixed")
            if kind in PER_BIN and is_added_error(members[name][i]):  # the other settings are those of a factor
                parameters.append(s.Parameter(member, fixed=fixed))
                continue
            declared: s.Constraint | None = None
            if not isinstance(constraint, s.Unconstrained) or _frees_a_bin_with_no_error(spec, setting, kind, i):
                if "sigmas" in setting:
                    declared = s.Gaussian(setting["sigmas"][i])
                elif "factors" in setting:
                    declared = s.Poisson(setting["factors"][i])
                if "auxdata" in setting:
                    auxiliary[member] = setting["auxdata"][i]
                elif isinstance(constraint, s.Poisson) and "factors" in setting:
                    auxiliary[member] = constraint.scale
            elif kind not in ("normfactor", "shapefactor"):
                fixed = True  # it has no error, so there is nothing to fit
            value = setting["inits"][i] if "inits" in setting else None
            bounds = (setting["bounds"][i][0], setting["bounds"][i][1]) if "bounds" in setting else None
            parameters.append(s.Parameter(member, value, bounds, fixed, declared))
    return tuple(parameters), auxiliary


def _frees_a_bin_with_no_error(spec: s.ModelSpec, setting: schema.Setting, kind: str, index: int) -> bool:
    """Whether `fixed: false` makes this bin float. It then needs a constraint, which pyhf would make up."""
    if kind not in ("staterror", "shapesys") or setting.get("fixed") is not False:
        return False
    if "sigmas" in setting and setting["sigmas"][index] == 0:
        return False
    if "sigmas" in setting or ("factors" in setting and "auxdata" in setting):
        return True
    name = setting["name"]
    has_yield = []
    for channel in spec.channels:
        if yields := [x.yields for x in channel.samples if any(getattr(m, "name", "") == name for m in x.modifiers)]:
            has_yield += np.any(yields, axis=0).tolist()
    if has_yield[index]:
        keys = "'sigmas'" if kind == "staterror" else "'factors' and 'auxdata'"
        raise ModelError(
            f"parameter '{name}': 'fixed' is false, but bin {index} has no error to constrain its factor. "
            f"Remove 'fixed', so that only the bins with an error float, or give {keys}."
        )
    return False


def _scalar(setting: schema.Setting, kind: str) -> tuple[str, s.Constraint]:
    sigma = {"normfactor": 0.0, "lumi": next(iter(setting.get("sigmas", ())), 0.0)}.get(kind, 1.0)
    return setting["name"], s.Gaussian(sigma) if sigma else s.Unconstrained()


def _check_setting(setting: schema.Setting, kind: str, size: int) -> None:
    free = ("auxdata", "sigmas", "factors")
    meaningless = {"normfactor": free, "shapefactor": free, "shapesys": ("sigmas",)}.get(kind, ("factors",))
    for key, values in setting.items():
        if key in meaningless:
            raise ModelError(f"parameter '{setting['name']}': '{key}' has no meaning for a {kind}")
        if isinstance(values, list) and len(values) != size:
            raise ModelError(f"parameter '{setting['name']}': '{key}' has {len(values)} entries, but needs {size}")
