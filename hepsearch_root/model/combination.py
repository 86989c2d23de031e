"""One model of several. Their channels stand side by side, and parameters of one name are shared."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from hepsearch_root.errors import ModelError
from hepsearch_root.model import description as d
from hepsearch_root.model.edits import listed
from hepsearch_root.model.peak_terms import spurious_parameter
from hepsearch_root.model.renaming import Declaration, Rules, renamed_by, with_parameter_names
from hepsearch_root.model.workspace import Workspace

Inputs = Mapping[str, Workspace]
"""The models to combine, by the names that messages call them."""

OF_ONE_CHANNEL = ("staterror", "shapesys", "smooth")
"""Parameters of these kinds describe one channel's own MC errors or function. Equal names are an accident."""


def combined(inputs: Inputs, distinct: Collection[str] = ()) -> tuple[Workspace, dict[str, tuple[str, ...]]]:
    """The model whose likelihood is the product of the inputs', with each shared constraint counted once.

    The inputs' parameters of interest become one, but for those named as `distinct`. The second item has the names of
    each input's channels.
    """
    _check_channels(inputs)
    unit = _common_unit(inputs)
    inputs, warnings = _with_common_poi(inputs, distinct)
    inputs, notes = _with_own_parameters_apart(inputs)
    declarations, remarks = _joined_parameters(inputs)
    models = inputs.values()
    spec = d.Description(
        channels=tuple(channel for model in models for channel in model.spec.channels),
        parameters=tuple(each.parameter for each in declarations.values()),
    )
    auxiliary = {
        name: each.measurement
        for name, each in declarations.items()
        if each.parameter.is_constrained and _has_own_measurement(name, inputs)
    }
    is_simulated = any(model.is_simulated for model in models)
    real = tuple(name for model in models for name in model.channels_with_data(simulated=False))
    workspace = Workspace(
        spec,
        observed={name: counts for model in models for name, counts in model.observed.items()},
        auxiliary=auxiliary,
        name=" + ".join(inputs),
        inputs=tuple(dict.fromkeys(file for model in models for file in model.inputs)),
        warnings=(*_of_each(inputs, "warnings"), *warnings, *_mixed_data(inputs)),
        notes=(*_of_each(inputs, "notes"), *notes, *remarks),
        unit=unit,
        pois=tuple(dict.fromkeys(name for model in models for name in model.pois)),
        poi_ranges={name: each.poi_range for name, each in declarations.items() if each.poi_range},
        changes=_of_each(inputs, "changes"),
        two_sided=any(model.two_sided for model in models),
        is_simulated=is_simulated,
        real_channels=real if is_simulated else (),
        treated=tuple(each for model in models for each in model.treated),
    )
    return workspace, {label: tuple(model.observed) for label, model in inputs.items()}


def shared_parameters(workspace: Workspace, parts: Mapping[str, Sequence[str]]) -> list[str]:
    """The nuisance parameters that act in more than one of these groups of channels."""
    users: Counter[str] = Counter()
    for names in parts.values():
        samples = [x for channel in workspace.spec.channels if channel.name in names for x in channel.samples]
        users.update(d.parameters_of(*samples))
    shared = [name for name, count in users.items() if count > 1 and name not in workspace.pois]
    return list(dict.fromkeys(workspace.spec.by_name[name].family for name in shared))


def named_after_channels(workspace: Workspace, channels: Rules) -> dict[str, str]:
    """Rules by which the free parameters of one channel that bear its name, such as `bkg_SR_norm`, follow that name.

    So does its spurious signal. Otherwise two channels that once had one name would share their background functions.
    """
    users = Counter(name for channel in workspace.spec.channels for name in d.parameters_of(*channel.samples))
    rules = {}
    for channel in workspace.spec.channels:
        new = renamed_by(channels, channel.name)
        for name in d.parameters_of(*channel.samples):
            parameter = workspace.spec.by_name[name]
            is_shareable = parameter.is_constrained and name != spurious_parameter(channel.name)
            is_own = users[name] == 1 and not is_shareable and name not in workspace.pois
            if is_own and new != channel.name and f"_{channel.name}_" in f"{parameter.family}_":
                padded = f"{parameter.family}_".replace(f"_{channel.name}_", f"_{new}_", 1)
                rules[parameter.family] = padded.removesuffix("_")
    return rules


def _of_each(inputs: Inputs, field: str) -> tuple[str, ...]:
    return tuple(f"In {label}: {text}" for label, model in inputs.items() for text in getattr(model, field))


def _mixed_data(inputs: Inputs) -> list[str]:
    """A warning if some inputs have simulated data, and others real ones."""
    simulated = [label for label, model in inputs.items() if model.is_simulated]
    real = [
        label
        for label, model in inputs.items()
        if not model.is_simulated and any(counts is not None for counts in model.observed.values())
    ]
    if not (simulated and real):
        return []
    return [
        f"The data of {listed(real)} are real, and those of {listed(simulated)} are simulated. Of the files of a "
        "model, only a .model.json keeps them apart: the others call all the data simulated."
    ]


def _has_own_measurement(name: str, inputs: Inputs) -> bool:
    """Whether the first input that has the parameter, whose declaration is kept, lists a measurement for it."""
    return name in next(model for model in inputs.values() if name in model.spec.by_name).auxiliary


def _check_channels(inputs: Inputs) -> None:
    owners: dict[str, str] = {}
    for label, model in inputs.items():
        for name in model.observed:
            if owners.setdefault(name, label) != label:
                raise ModelError(
                    f"{owners[name]} and {label} both have a channel '{name}'. If their events differ, rename one: "
                    f"--rename-channel '{label}:{name}={name}_2', or all with '{label}:*={label}_*'. If they are the "
                    "same events, drop the channel from one input, or they would count twice."
                )


def _common_unit(inputs: Inputs) -> str:
    units = {model.unit: label for label, model in inputs.items() if model.pois}
    if len(units) > 1:
        said = [f"in {unit or 'units of a nominal signal'} in {label}" for unit, label in units.items()]
        raise ModelError(
            f"the signal is measured {', but '.join(said)}, so it cannot be one parameter. Describe each input with "
            "its expected signal, such as in an analysis file."
        )
    return next(iter(units), "")


def _with_common_poi(inputs: Inputs, distinct: Collection[str]) -> tuple[Inputs, list[str]]:
    """Each tool has its own name for the signal strength. If every input has one, they are the same quantity."""
    own = {label: set(model.pois) for label, model in inputs.items() if model.pois}
    names = list(dict.fromkeys(name for model in inputs.values() for name in model.pois))
    if set(names) in own.values() or set(names) <= set(distinct):
        return inputs, []
    said = ", ".join(f"{' and '.join(inputs[label].pois)} in {label}" for label in own)
    common = next((name for name in distinct if name in names), names[0])
    is_taken = any(common in model.spec.by_name and common not in model.pois for model in inputs.values())
    if any(len(pois) > 1 for pois in own.values()) or len(set(distinct) & set(names)) > 1 or is_taken:
        raise ModelError(
            f"the parameters of interest are {said}, and their names do not tell which are the same. Give those one "
            "name with --rename INPUT:OLD=NEW, and name each that stays with --poi."
        )
    renamed = {label: with_parameter_names(x, dict.fromkeys(x.pois, common)) for label, x in inputs.items()}
    warning = (
        f"The parameters of interest ({said}) are taken to be one, {common}. To keep them apart, name each with --poi."
    )
    return renamed, [warning]


def _with_own_parameters_apart(inputs: Inputs) -> tuple[Inputs, list[str]]:
    taken: set[str] = set()
    found = {}
    notes = []
    for label, model in inputs.items():
        clashes = {x.family for x in model.spec.parameters if x.kind in OF_ONE_CHANNEL and x.name in taken}
        names = {x.name: f"{label}_{x.name}" for x in model.spec.parameters if x.family in clashes}
        found[label] = with_parameter_names(model, names)
        taken |= found[label].spec.by_name.keys()
        if clashes:
            notes.append(
                f"These belong to one channel, so they are not shared, and those of {label} get the prefix "
                f"'{label}_': {listed(sorted(clashes))}."
            )
    return found, notes


def _joined_parameters(inputs: Inputs) -> tuple[dict[str, Declaration], list[str]]:
    """Each parameter once, and a note on those whose bounds or starting values differ."""
    declarations: dict[str, Declaration] = {}
    differing: dict[str, None] = {}
    for label, model in inputs.items():
        for parameter in model.spec.parameters:
            declared = Declaration.of(model, parameter, origin=f"in {label}")
            if (earlier := declarations.get(parameter.name)) is not None:
                family = parameter.family
                remedy = (
                    f"To keep them apart, give --rename '{label}:{family}={family}_2'. To share one, declare it alike "
                    "in both."
                )
                declared = earlier.joined(declared, remedy)
                if (earlier.parameter.bounds, earlier.parameter.value) != (parameter.bounds, parameter.value):
                    differing[family] = None
            declarations[parameter.name] = declared
    note = f"These shared parameters keep the bounds of all inputs, and start as in the first: {listed(differing)}."
    return declarations, [note] if differing else []
