"""The names and ranges that HistFactory gives to things in ROOT."""

import math
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from hepsearch_root.io.names import free_name, free_names
from hepsearch_root.io.restrict.constraints import systematics
from hepsearch_root.model import description as d
from hepsearch_root.model.renaming import with_parameter_names
from hepsearch_root.model.spec import ConstraintKind
from hepsearch_root.model.what_if import SIMULATED
from hepsearch_root.model.workspace import Range, Workspace

GAMMA_MEASURABLE = (0.0, 10.0)
"""The range of the global observable of a Gaussian per-bin factor."""

RESERVED = ("combined", "simPdf", "channelCat", "ModelConfig", "obsData", "nominalLumi")


def gamma(name: str, width: float, kind: ConstraintKind, threshold: float = 0.0) -> d.Parameter:
    """The factor for one bin of this relative error."""
    width = abs(width)  # an error divided by a negative yield
    if not width > 0:
        return d.Parameter(name, 1.0, (0.0, 10.0), fixed=True)
    constraint = d.Poisson(width**-2) if kind == "poisson" else d.Gaussian(width)
    return d.Parameter(name, 1.0, (0.0, 1 + 5 * width), width < threshold, constraint)


def gamma_family(name: str) -> str:
    """`x` for `gamma_x_bin_3`."""
    return re.sub(r"^gamma_|_bin(_\d+)+$", "", name)


def first_bins(members: Sequence[str | None], named: Container[str]) -> dict[str, int]:
    """The first bin of each parameter of a per-bin effect that is not `named` yet."""
    bins: dict[str, int] = {}
    for i, name in enumerate(members):
        if name is not None and name not in named:
            bins.setdefault(name, i)
    return bins


def truncation_warnings(workspace: Workspace, measurable: Mapping[str, Range]) -> list[str]:
    """RooStats normalises a Gaussian over the range of its global observable. We, pyhf and a plain fitTo do not."""
    names = []
    for parameter in workspace.spec.parameters:
        low, high = measurable.get(parameter.name, (-math.inf, math.inf))
        if isinstance(parameter.constraint, d.Gaussian) and not parameter.fixed:
            sigma = parameter.constraint.sigma
            measured = workspace.measurement(parameter)
            if sigma < high - low and min(measured - low, high - measured) < 3 * sigma:
                names.append(parameter.name)
    if not names:
        return []
    shown = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    return [
        f"The Gaussian constraints of {shown} reach beyond the range of their global observables. RooStats cuts them "
        "off there and this package does not, so their fits can differ slightly."
    ]


def root_names(workspace: Workspace) -> dict[str, str]:
    """Each parameter's name in ROOT (`alpha_x`, `gamma_x_bin_0`), a C++ identifier that is used once."""
    taken = set(RESERVED)
    effects = [effect for _, _, effect in workspace.spec.effects()]
    alphas = [name for name in systematics(workspace) if name not in workspace.pois]
    plain = [name for effect in effects if isinstance(effect, d.Scale | d.Density) for name in effect.parameters]
    names = {x: free_name(_identifier(x), taken) for x in dict.fromkeys([*workspace.pois, *plain]) if x not in alphas}
    names |= {name: free_name(_identifier(f"alpha_{name}"), taken) for name in alphas}
    for effect in effects:
        if isinstance(effect, d.LogShift) and effect.parameter not in names:
            names[effect.parameter] = free_name(_identifier(effect.parameter.removesuffix("]")), taken)
        elif isinstance(effect, d.PerBin | d.BinError):
            members = effect.factors if isinstance(effect, d.PerBin) else effect.terms
            bins = first_bins(members, names)
            if bins:
                stem = _gamma_stem(workspace.spec.by_name[next(iter(bins))])
                new = free_names(stem, [f"gamma_{{}}_bin_{i}" for i in bins.values()], taken)
                names.update(zip(bins, new, strict=True))
    return names


def with_root_names(workspace: Workspace) -> Workspace:
    """The model with `root_names`, and with C++ identifiers for its channels and samples."""
    workspace = with_parameter_names(workspace, root_names(workspace))
    channels = []
    observed = {}
    channel_names: set[str] = set()
    for channel in workspace.spec.channels:
        name = free_name(_identifier(channel.name), channel_names)
        sample_names: set[str] = set()
        samples = [replace(x, name=free_name(_identifier(x.name), sample_names)) for x in channel.samples]
        channels.append(replace(channel, name=name, samples=tuple(samples)))
        observed[name] = workspace.observed[channel.name]
    return replace(workspace, spec=d.Description(tuple(channels), workspace.spec.parameters), observed=observed)


def description_of(workspace: Workspace) -> str:
    """What a file says of how its model was changed. Readers tell simulated data by it."""
    description = " ".join(workspace.changes)
    if workspace.is_simulated and SIMULATED not in description:
        return f"{SIMULATED}. {description}".strip()
    return description


def axis_of(channel: d.Channel) -> list[float]:
    """The edges, or 0, 1, 2, ... where there are no finite ones."""
    if channel.edges is not None and all(map(math.isfinite, channel.edges)):
        return channel.edges.tolist()
    return [float(i) for i in range(channel.bins + 1)]


def _gamma_stem(parameter: d.Parameter) -> str:
    stem = _identifier(parameter.family)
    if parameter.kind == "staterror":  # ROOT's tools know them by this prefix
        return "stat_" + re.sub("^stat(error)?_", "", stem)
    return stem


def _identifier(name: str) -> str:
    word = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return word if re.match("[A-Za-z_]", word) else "_" + word
