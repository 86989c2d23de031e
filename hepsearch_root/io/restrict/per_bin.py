"""Steps for parameters that act in one bin: per-bin factors, and errors that are added to the yields."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hepsearch_root.io.names import free_name
from hepsearch_root.io.restrict.constraints import UNIT_GAUSSIAN, nearest_gaussian, width_of
from hepsearch_root.io.restrict.steps import Channel, Restricted, Sample, cannot, edited_effects, has, rebuilt
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import evaluate
from hepsearch_root.model.histfactory import cancelled_bins
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array

Names = tuple[str | None, ...]

PEDESTAL = 10.0
"""In standard deviations: further than any fit pulls an error."""


@dataclass(frozen=True)
class FactorSet:
    """One factor for each bin, and the samples that carry them: HistFactory's staterror, shapesys or shapefactor."""

    parameters: list[d.Parameter]
    places: list[tuple[Channel, Sample]]

    @property
    def family(self) -> str:
        return self.parameters[0].family

    @property
    def samples(self) -> list[Sample]:
        return [sample for _, sample in self.places]

    @property
    def is_poisson(self) -> bool:
        return any(isinstance(parameter.constraint, d.Poisson) for parameter in self.parameters)

    @property
    def is_constrained(self) -> bool:
        return any(parameter.is_constrained for parameter in self.parameters)

    @property
    def widths(self) -> list[float]:
        return [width_of(parameter) for parameter in self.parameters]

    def errors(self) -> list[Array]:
        """Absolute errors for each sample, whose quadrature sum has the constraints' widths relative to the total."""
        yields = np.array([sample.yields for sample in self.samples])
        size = np.abs(yields).sum(axis=0)
        share = np.divide(np.abs(yields), size, out=np.zeros_like(yields), where=size > 0)
        return list(np.multiply(self.widths, np.abs(yields.sum(axis=0))) * np.sqrt(share))


def factor_sets(workspace: Workspace) -> dict[Names, FactorSet]:
    """The per-bin factors of a model, by the names in their effect."""
    found: dict[Names, FactorSet] = {}
    for channel, sample, effect in workspace.spec.effects():
        if isinstance(effect, d.PerBin):
            if effect.factors not in found:
                found[effect.factors] = FactorSet([workspace.spec.by_name[name] for name in effect.parameters], [])
            found[effect.factors].places.append((channel, sample))
    return found


@dataclass(frozen=True)
class ErrorSet:
    """At most one added error for each bin of a channel, with each of the samples' parts of them."""

    terms: list[str | None]
    samples: list[Sample]
    errors: list[Array]


def error_sets(channel: Channel) -> list[ErrorSet]:
    """A channel's added errors, sorted by the samples that share them."""
    parts: dict[tuple[str, int], dict[Sample, float]] = defaultdict(dict)
    for sample in channel.samples:
        for effect in sample.modifiers:
            for i, name in enumerate(effect.terms) if isinstance(effect, d.BinError) else ():
                if name is not None and isinstance(effect, d.BinError):
                    parts[name, i][sample] = math.hypot(parts[name, i].get(sample, 0.0), effect.errors[i])
    found: list[ErrorSet] = []
    for (name, i), errors in parts.items():
        samples = list(errors)
        chosen = next((each for each in found if each.samples == samples and each.terms[i] is None), None)
        if chosen is None:
            chosen = ErrorSet([None] * channel.bins, samples, [np.zeros(channel.bins) for _ in samples])
            found.append(chosen)
        chosen.terms[i] = name
        for row, error in zip(chosen.errors, errors.values(), strict=True):
            row[i] = error
    return found


def separate_signal_errors(workspace: Workspace) -> Restricted:
    """Give the signal's part of each added error a parameter of its own.

    A factor for the background alone then has the right width at every signal strength. The two Gaussian terms give
    the observed data the same profile likelihood as the one did, but Asimov data and toys differ a little.
    """
    samples = [sample for channel in workspace.spec.channels for sample in channel.samples]
    background = set(d.parameters_of(*(sample for sample in samples if not workspace.is_signal(sample))))
    taken = set(workspace.spec.by_name)
    names: dict[str, str] = {}
    changes = []

    def is_standard(parameter: d.Parameter) -> bool:
        is_centred = workspace.measurement(parameter) == parameter.value == 0
        return is_centred and parameter.constraint == UNIT_GAUSSIAN and parameter.bounds == (-math.inf, math.inf)

    for channel, sample, effect in workspace.spec.effects():
        if isinstance(effect, d.BinError) and workspace.is_signal(sample):
            for name in effect.parameters:
                if name in background and name not in names and is_standard(workspace.spec.by_name[name]):
                    names[name] = free_name(f"signal_{name}", taken)
                    changes.append(f"the signal's MC errors in channel '{channel.name}' have parameters of their own")

    def separated(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        is_signal_error = isinstance(effect, d.BinError) and workspace.is_signal(sample)
        return [effect.substituted(names) if is_signal_error else effect]

    parameters = [replace(workspace.spec.by_name[old], name=new) for old, new in names.items()]
    return rebuilt(workspace, edited_effects(workspace, separated), parameters), changes


def without_added_errors(workspace: Workspace, is_clipped: bool = False) -> Restricted:
    """Turn each added error into a factor on its samples, or where they have no positive yield, into a shift.

    `is_clipped` says that the format sets a shifted sample to 0 where it is negative.
    """
    conversion = _AddedErrors(workspace, is_clipped)
    channels = [conversion.channel(channel) for channel in workspace.spec.channels]
    return rebuilt(workspace, channels, conversion.parameters, conversion.measured), conversion.changes


class _AddedErrors:
    """Collects the parameters and the changes of `without_added_errors`."""

    def __init__(self, workspace: Workspace, is_clipped: bool) -> None:
        self.workspace = workspace
        self.pedestal = PEDESTAL if is_clipped else 0.0
        self.start = {parameter.name: parameter.value for parameter in workspace.parameters}
        self.taken = set(self.start)
        self.parameters: list[d.Parameter] = []
        self.measured: dict[str, float] = {}
        self.changes: list[str] = []

    def channel(self, channel: Channel) -> Channel:
        if not any(has(sample, d.BinError) for sample in channel.samples):
            return channel
        effects = {x: [effect for effect in x.modifiers if not isinstance(effect, d.BinError)] for x in channel.samples}
        sample_names = {sample.name for sample in channel.samples}
        added = []
        for each in error_sets(channel):
            sizes = np.array([[self._factor(sample)] for sample in each.samples])
            total = np.sum(sizes * [sample.yields for sample in each.samples], axis=0)
            error = np.linalg.norm(sizes * each.errors, axis=0)
            is_factor = (total > 0) & ~cancelled_bins(total, error)
            factors = [name if is_factor[i] and error[i] else None for i, name in enumerate(each.terms)]
            if any(factors):
                self._as_factors(channel, each, factors, error, total)
                for sample in each.samples:
                    effects[sample].append(d.PerBin(tuple(factors)))
            shifts = [None if is_factor[i] else name for i, name in enumerate(each.terms)]
            if any(shifts):
                added += self._as_shifts(channel, each, shifts, sample_names)
        samples = [replace(sample, modifiers=tuple(effects[sample])) for sample in channel.samples]
        return replace(channel, samples=(*samples, *added))

    def _factor(self, sample: Sample, without: Sequence[d.Effect] = ()) -> float:
        """The product of a sample's factors at the starting values."""
        scales = [effect for effect in sample.modifiers if isinstance(effect, d.Scale) and effect not in without]
        return math.prod(float(evaluate(effect.value, self.start)) for effect in scales)

    def _as_factors(
        self, channel: Channel, each: ErrorSet, names: list[str | None], error: Array, total: Array
    ) -> None:
        """The factor is 1 + x error / total."""
        for i, name in enumerate(names):
            if name is None:
                continue
            old = self.workspace.spec.by_name[name]
            if isinstance(old.constraint, d.Poisson):
                raise cannot(f"the added error '{name}', which has a Poisson constraint")
            width = float(error[i] / total[i])
            lower, upper = (1 + width * bound for bound in old.bounds)
            new = replace(old, value=1 + width * old.value, bounds=(lower, upper), nominal=1.0)
            if old.is_constrained:
                new = replace(new, constraint=d.Gaussian(width * width_of(old)))
                self.measured[name] = 1 + width * self.workspace.measurement(old)
            self.parameters.append(new)
        is_shaped = any(has(sample, d.Shift, d.LogShift, d.PerBin, d.Density) for sample in each.samples)
        if is_shaped or not _scale_alike(each.samples):
            self.changes.append(
                f"the MC errors of channel '{channel.name}' are factors on the yields, and not added to them"
            )

    def _as_shifts(self, channel: Channel, each: ErrorSet, names: list[str | None], taken: set[str]) -> list[Sample]:
        """A sample of no events, with a shift for each error, and the factors that the errors' samples share.

        If it would be clipped, it stands on a pedestal, which a second sample takes away again.
        """
        bins = [i for i, name in enumerate(names) if name is not None]
        samples = [sample for sample, errors in zip(each.samples, each.errors, strict=True) if errors[bins].any()]
        common = _common_rates(samples or each.samples)
        sizes = np.array([[self._factor(sample, without=common)] for sample in each.samples])
        error = np.linalg.norm(sizes * each.errors, axis=0)
        pedestal = self.pedestal * np.where(np.isin(np.arange(channel.bins), bins), error, 0.0)
        shifts = []
        for i in bins:
            old = self.workspace.spec.by_name[str(names[i])]
            name = free_name(f"{old.family}_bin_{i}", self.taken)
            self.parameters.append(replace(old, name=name, kind="systematic"))
            self.measured[name] = self.workspace.measurement(old)
            up = np.where(np.arange(channel.bins) == i, error, 0.0)
            shifts.append(d.Shift(name, pedestal + up, pedestal - up))
        if not _scale_alike(samples):
            self.changes.append(
                f"the MC errors of channel '{channel.name}' in bins without a positive yield "
                f"({', '.join(map(str, bins))}) follow only the factors that all their samples share"
            )
        shifted: Sample = d.Sample(free_name("mc_errors", taken), pedestal, (*common, *shifts))
        if not pedestal.any():
            return [shifted]
        return [shifted, d.Sample(free_name("mc_errors_pedestal", taken), -pedestal, tuple(common))]


def _rates(sample: Sample) -> Counter[d.Effect]:
    return Counter(effect for effect in sample.modifiers if isinstance(effect, d.Scale | d.Overall))


def _common_rates(samples: Sequence[Sample]) -> list[d.Effect]:
    common = _rates(samples[0])
    for sample in samples[1:]:
        common &= _rates(sample)
    return list(common.elements())


def _scale_alike(samples: Sequence[Sample]) -> bool:
    return all(_rates(sample) == _rates(samples[0]) for sample in samples)


def whole_factor_sets(workspace: Workspace) -> Restricted:
    """Give every per-bin effect a factor of its own in each bin, which is fixed where there was none.

    A factor that only some of an effect's samples carry moves to another effect. One that also acts in another bin or
    way is refused.
    """
    bin_of: dict[str, int] = {}
    carriers: dict[str, list[Sample]] = defaultdict(list)
    others = set(workspace.pois)
    for _, sample, effect in workspace.spec.effects():
        if not isinstance(effect, d.PerBin):
            others.update(effect.parameters)
            continue
        for i, name in enumerate(effect.factors):
            if name is not None:
                if bin_of.setdefault(name, i) != i or sample in carriers[name]:
                    others.add(name)
                carriers[name].append(sample)
    for name in sorted(others & bin_of.keys()):
        raise cannot(f"the per-bin factor '{name}', which is of interest or also acts in another bin or way")

    taken = set(workspace.spec.by_name)
    set_of: dict[str, Names] = {}
    fillers = []

    def add_set(names: list[str], bins: int) -> None:
        first = workspace.spec.by_name[names[0]]
        factors = {bin_of[name]: name for name in names}
        for i in range(bins):
            if i not in factors:
                factors[i] = free_name(f"{first.family}[{i}]", taken)
                fillers.append(d.Parameter(factors[i], 1.0, (0.0, math.inf), True, nominal=1.0, kind=first.kind))
        set_of.update(dict.fromkeys(names, tuple(factors[i] for i in range(bins))))

    for factors, each in factor_sets(workspace).items():
        sharing = defaultdict(list)
        for parameter in each.parameters:
            if parameter.name not in set_of:
                sharing[tuple(carriers[parameter.name])].append(parameter.name)
        for samples, names in sharing.items():
            if any(len(sample.yields) != len(factors) for sample in samples):
                raise cannot(f"the per-bin factor '{names[0]}', which acts in channels of different sizes")
            add_set(names, len(factors))
    done: set[tuple[Sample, Names]] = set()

    def completed(sample: Sample, effect: d.Effect) -> list[d.Effect]:
        if not isinstance(effect, d.PerBin):
            return [effect]
        sets = [x for x in dict.fromkeys(set_of[name] for name in effect.parameters) if (sample, x) not in done]
        done.update((sample, factors) for factors in sets)
        return [effect] if sets == [effect.factors] else [d.PerBin(factors) for factors in sets]

    return rebuilt(workspace, edited_effects(workspace, completed), fillers), []


def with_gaussians(workspace: Workspace, parameters: Iterable[d.Parameter]) -> Workspace:
    """The workspace with the nearest Gaussian in place of these parameters' Poisson constraints."""
    replaced = []
    measured = {}
    for parameter in parameters:
        if isinstance(parameter.constraint, d.Poisson):
            measured[parameter.name], sigma = nearest_gaussian(parameter, workspace)
            replaced.append(replace(parameter, constraint=d.Gaussian(sigma)))
    return rebuilt(workspace, parameters=replaced, measured=measured)


def one_kind_of_constraint(workspace: Workspace) -> Restricted:
    """Give the factors of a set one type of constraint: Gaussian, if they have both."""
    mixed = [
        each
        for each in factor_sets(workspace).values()
        if each.is_poisson and any(isinstance(parameter.constraint, d.Gaussian) for parameter in each.parameters)
    ]
    changes = [f"the Poisson constraints of '{x.family}' are Gaussian, like those of its other bins" for x in mixed]
    return with_gaussians(workspace, (parameter for each in mixed for parameter in each.parameters)), changes
