"""From the flat form to a workspace.

ROOT's `alpha_x` becomes `x`, and `gamma_x_bin_3` becomes `x[3]`, so that a model has the same names in every format.
"""

from collections import defaultdict

import numpy as np

from hepsearch_root.errors import ModelError, suggest
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.model import spec as s
from hepsearch_root.model.workspace import InputFile, Workspace

Group = tuple[str, ...]


def assemble(model: f.FlatModel, name: str, inputs: tuple[InputFile, ...] = ()) -> Workspace:
    _check(model)
    modifier_names, names = _names(model)
    users: dict[Group, list[tuple[f.FlatChannel, f.FlatSample]]] = defaultdict(list)
    statistical = set()
    for channel, sample, term in model.terms():
        if isinstance(term, f.PerBin):
            users[term.parameters].append((channel, sample))
            if term.statistical:
                statistical.add(term.parameters)
    per_bin = {
        (group, id(sample)): modifier
        for group, places in users.items()
        for (_, sample), modifier in zip(
            places,
            _per_bin(modifier_names[group], [model.variables[p] for p in group], places, group in statistical),
            strict=True,
        )
    }

    def modifier(sample: f.FlatSample, term: f.Term) -> s.Modifier:
        match term:
            case f.Overall():
                return s.NormSys(names[term.parameter], term.up, term.down, term.interpolation)
            case f.Shift():
                return s.HistoSys(names[term.parameter], term.up, term.down, term.interpolation)
            case f.PerBin():
                return per_bin[term.parameters, id(sample)]
            case f.Smooth():
                return s.SmoothShape(modifier_names[term.parameters], term.basis)
        constraint = model.variables[term.parameter].constraint
        if term.parameter.casefold() == "lumi" and term.parameter != model.poi and isinstance(constraint, s.Gaussian):
            return s.Lumi(term.parameter, constraint.sigma)
        return s.NormFactor(term.parameter)

    def sample_of(sample: f.FlatSample) -> s.Sample:
        return s.Sample(sample.name, sample.yields, tuple(modifier(sample, term) for term in sample.terms))

    channels = tuple(s.Channel(c.name, tuple(map(sample_of, c.samples)), c.edges, c.label) for c in model.channels)
    # The MC error of a cancelled bin is in its modifier alone, and a setting would override it.
    cancelled = {
        group[i]
        for group in statistical
        for i in _cancelled([model.variables[name] for name in group], [sample for _, sample in users[group]])
    }
    variables = {ours: model.variables[theirs] for theirs, ours in names.items() if theirs not in cancelled}
    settings = tuple(
        s.Parameter(ours, v.value, (v.lower, v.upper), v.fixed, v.constraint or s.Unconstrained())
        for ours, v in variables.items()
    )
    clip = model.clip and any(isinstance(term, f.Shift) for _, _, term in model.terms())
    return Workspace(
        s.ModelSpec(channels, model.poi, settings, clip),
        {channel.name: channel.observed for channel in model.channels},
        {ours: variable.measured for ours, variable in variables.items() if variable.constraint},
        name,
        inputs,
        (*model.warnings, *f.truncation_warnings(variables)),
    )


def parameter_names(model: f.FlatModel) -> dict[str, str]:
    """The name in the workspace of each variable that the model uses."""
    return _names(model)[1]


def _check(model: f.FlatModel) -> None:
    roles: dict[str, object] = {}
    for channel, sample, term in model.terms():
        where = f"channel '{channel.name}', sample '{sample.name}'"
        parameters = f.parameters_of(term)
        if len(sample.yields) != channel.bins or (isinstance(term, f.PerBin) and len(parameters) != channel.bins):
            raise ModelError(f"{where}: its yields or per-bin factors do not have the channel's {channel.bins} bins")
        for position, parameter in enumerate(parameters):
            role = "systematic" if isinstance(term, f.Overall | f.Shift) else (term.kind, parameters, position)
            if roles.setdefault(parameter, role) != role:
                raise ModelError(f"{where}: '{parameter}' also acts in another bin or way, which cannot be represented")
    factors = {term.parameter for _, _, term in model.terms() if isinstance(term, f.Factor)}
    if model.poi not in factors:
        raise ModelError(
            f"the parameter of interest '{model.poi}' is not a normalisation factor of any sample. "
            f"The poi option names another. {suggest(model.poi, factors)}"
        )


def _names(model: f.FlatModel) -> tuple[dict[Group, str], dict[str, str]]:
    """The modifier's name for each group of parameters, and the new name of each parameter."""
    terms = [term for _, _, term in model.terms()]
    names = {term.parameter: term.parameter for term in terms if isinstance(term, f.Factor)}
    taken, modifiers = set(names), {}
    for term in terms:
        if isinstance(term, f.Overall | f.Shift) and term.parameter not in names:
            short = term.parameter.removeprefix("alpha_")
            names[term.parameter] = f.free_name(term.parameter if short in taken or not short else short, taken)
        elif isinstance(term, f.PerBin | f.Smooth) and term.parameters not in modifiers:
            modifiers[term.parameters] = name = f.free_name(term.name, taken)
            names |= {parameter: f"{name}[{i}]" for i, parameter in enumerate(term.parameters)}
    return modifiers, names


def _cancelled(variables: list[f.Variable], samples: list[f.FlatSample]) -> list[int]:
    """The cancelled bins whose factors the file neither fixes nor constrains."""
    return [i for i in f.cancelled_bins(samples) if not variables[i].fixed and not variables[i].constraint]


def _per_bin(
    name: str, variables: list[f.Variable], places: list[tuple[f.FlatChannel, f.FlatSample]], statistical: bool
) -> list[s.Modifier]:
    """The modifier of each sample that carries these factors. The parameters' settings give the exact constraints."""
    constraints = [variable.constraint for variable in variables if variable.constraint]
    in_one_channel = len({channel.name for channel, _ in places}) == 1
    samples = [sample for _, sample in places]
    cancelled = _cancelled(variables, samples) if statistical else []
    if not in_one_channel or not (constraints or cancelled or (statistical and all(v.fixed for v in variables))):
        return [s.ShapeFactor(name)] * len(places)
    kind: s.ConstraintKind = "poisson" if constraints and isinstance(constraints[0], s.Poisson) else "gaussian"
    errors = f.share_width([variable.width for variable in variables], samples)
    for sample, sample_errors in zip(samples, errors, strict=True):
        if sample.errors:
            sample_errors[cancelled] = np.abs(sample.errors)[cancelled]
    if len(places) == 1 and not statistical:
        return [s.ShapeSys(name, errors[0], kind)]
    return [s.StatError(name, sample_errors, kind) for sample_errors in errors]
