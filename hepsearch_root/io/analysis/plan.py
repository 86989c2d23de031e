"""Which templates an analysis needs, with every name checked before any file is opened."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.io.analysis import schema
from hepsearch_root.io.analysis.bins import Bins, Sidebands
from hepsearch_root.io.analysis.densities import Written, read_density
from hepsearch_root.io.analysis.parameters import Formulas, uses_poi
from hepsearch_root.io.analysis.recipes import FromTrees, Layers, Recipe, innermost, reads_other_ntuples
from hepsearch_root.io.analysis.treatments import Treatment, treatment_by
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histograms import Histogram
from hepsearch_root.model.formulas import Value

DATA = "data"
SIDES = ("up", "down")


class Key(NamedTuple):
    """Names a template. `candidate` is the candidate selection that it was filled with."""

    channel: str
    sample: str
    systematic: str = ""
    side: str = ""
    candidate: str = ""

    def __str__(self) -> str:
        sample = DATA if self.sample == DATA else f"sample '{self.sample}'"
        systematic = f", systematic '{self.systematic}' {self.side}".rstrip() if self.systematic else ""
        return f"channel '{self.channel}', {sample}{systematic}"


@dataclass(frozen=True)
class Process:
    """A sample in one channel, with all that acts on it. One with a `function` may have no template.

    One with a `density` has none, but a total of `events`.
    """

    key: Key
    sample: schema.Sample
    mc_statistics: bool
    effects: dict[str, schema.Effect]
    normfactors: dict[str, schema.NormFactor]
    factor: Value | None = None
    density: Written | None = None
    events: float = 1.0
    treatments: dict[str, Treatment] = field(default_factory=dict)


@dataclass(frozen=True)
class AnalysisPlan:
    """`unread` says where the data are that must not be read, which shows whether another channel would read them.

    `unfitted` names the channels that options take out of the fit.
    """

    analysis: schema.Analysis
    candidate: str = ""
    processes: list[Process] = field(default_factory=list)
    recipes: dict[Key, Recipe] = field(default_factory=dict)
    unread: dict[Key, Recipe] = field(default_factory=dict)
    unfitted: frozenset[str] = frozenset()


def make_plan(
    analysis: schema.Analysis, signals: Iterable[str] | None = None, candidate: tuple[str, str | None] | None = None
) -> AnalysisPlan:
    """The plan with these `signals`, or all. With a `candidate` (name, selection), it holds no data."""
    _check_names(analysis)
    _check_luminosities(analysis)
    factors, densities = _formulas(analysis)
    wanted = None if signals is None else set(signals)
    label, selection = candidate or ("", None)
    plan = AnalysisPlan(analysis, label)
    for channel_name, channel in analysis.channels.items():
        for name, sample in _samples(analysis).items():
            if _matches(channel_name, sample.channels) and (wanted is None or not sample.signal or name in wanted):
                names = {"channel": channel_name, "sample": name}
                extra = (label, None if channel.control else selection)
                layers = Layers(analysis, channel, sample, sample.overrides.get(channel_name), names, extra)
                key = Key(channel_name, name, candidate=label)
                place = (name, channel_name)
                _add_process(plan, key, sample, layers, factors.get(place), densities.get(place))
        key = Key(channel_name, DATA)
        if candidate is None and not is_blind(analysis, channel):
            with naming(str(key)):
                plan.recipes[key] = _open_data(analysis, channel_name)
        else:
            with suppress(InputError):  # data that are not read need not be described yet
                plan.unread[key] = _data(analysis, channel_name)
    _check_twins(plan)
    _check_decorrelated_names(plan)
    return plan


def plan_of_backgrounds(analysis: schema.Analysis, channels: Sequence[str] | None) -> AnalysisPlan:
    """The plan of the nominal backgrounds alone, in the channels that match. It says nothing of the data."""
    _check_known(channels, list(analysis.channels), "channel")
    whole = make_plan(analysis, (), candidate=("", None))
    processes = [process for process in whole.processes if _matches(process.key.channel, channels)]
    recipes = {process.key: whole.recipes[process.key] for process in processes if process.key in whole.recipes}
    return AnalysisPlan(analysis, processes=processes, recipes=recipes)


def _formulas(analysis: schema.Analysis) -> tuple[dict[tuple[str, str], Value], dict[tuple[str, str], Written]]:
    """The factors and the densities, by the names of their sample and channel."""
    formulas = Formulas(analysis)
    found = {}
    densities = {}
    for name, sample in _samples(analysis).items():
        for channel in analysis.channels:
            text = innermost("factor", (sample, sample.overrides.get(channel)))
            if text is not None and _matches(channel, sample.channels):
                with naming(f"sample '{name}', factor"):
                    if sample.function is not None:
                        raise InputError("a smooth function has a free normalisation already")
                    found[name, channel] = formulas.read(text)
            density = innermost("density", (sample, sample.overrides.get(channel)))
            if density is not None and _matches(channel, sample.channels):
                with naming(f"sample '{name}', density"):
                    if sample.function is not None:
                        raise InputError("a sample has a 'function' or a 'density', but not both")
                    densities[name, channel] = read_density(density, formulas)
    has_plain_signal = any(sample.signal for sample in _samples(analysis).values())
    formulas.check_all_used([analysis.pois[0]] if has_plain_signal else [])
    return found, densities


def signals_by_formula(analysis: schema.Analysis) -> list[str]:
    """The samples whose factor uses a parameter of interest. Unless marked as signal, they are in every hypothesis."""
    factors, _ = _formulas(analysis)
    return list(dict.fromkeys(name for (name, _), factor in factors.items() if uses_poi(factor, analysis)))


def _data(analysis: schema.Analysis, channel: str) -> Recipe:
    if (data := analysis.data) is None:
        raise InputError("there is no 'data' section. Add one, or set 'blind: true' for expected results.")
    names = {"channel": channel, "sample": DATA}
    return Layers(analysis, analysis.channels[channel], data, data.overrides.get(channel), names).recipe()


def _open_data(analysis: schema.Analysis, channel: str) -> Recipe:
    """The data of a channel that is not blinded. If another is, nothing is kept but the bins that are fitted."""
    recipe = _data(analysis, channel)
    if not any_blind(analysis):
        return recipe
    bins = sidebands_of(analysis, channel) or bins_of(analysis, channel)
    return bins.only(recipe) if isinstance(recipe, Histogram) else replace(recipe, kept=bins)


def _check_twins(plan: AnalysisPlan) -> None:
    """Refuse two backgrounds that read the same events in the same way, as after a line was copied and not edited."""
    first: dict[tuple[str, Recipe], str] = {}
    for process in plan.processes:
        key = process.key
        recipe = plan.recipes.get(key)
        if recipe is None or isinstance(recipe, Histogram) or process.sample.signal or process.sample.function:
            continue
        if process.factor is not None:
            continue
        if isinstance(recipe, FromTrees):
            recipe = replace(recipe, fill=replace(recipe.fill, region=None))
        twin = first.setdefault((key.channel, recipe), key.sample)
        if twin != key.sample:
            raise InputError(
                f"channel '{key.channel}': samples '{twin}' and '{key.sample}' have the same files, cuts and weights, "
                "so their events would count twice"
            )


def is_blind(analysis: schema.Analysis, channel: schema.Channel) -> bool:
    return bool(analysis.blind and not channel.control) if channel.blind is None else channel.blind


def any_blind(analysis: schema.Analysis) -> bool:
    return any(is_blind(analysis, x) or sidebands_of(analysis, name) for name, x in analysis.channels.items())


def sidebands_of(analysis: schema.Analysis, name: str) -> Sidebands | None:
    """The bins that are seen, if the channel has a blinded window. That at the top spares control regions."""
    channel = analysis.channels[name]
    window = channel.blind_window or (None if channel.control else analysis.blind_window)
    return None if window is None else Sidebands(**vars(bins_of(analysis, name)), blinded=window)


def bins_of(analysis: schema.Analysis, channel: str) -> Bins:
    given = {key.name: innermost(key.name, (analysis, analysis.channels[channel])) for key in fields(Bins)}
    return Bins(**{key: value for key, value in given.items() if value})


def hypotheses(analysis: schema.Analysis) -> dict[str, list[str]]:
    """The samples of each alternative signal. The signal samples under `samples` are together one."""
    groups: dict[str, list[str]] = {}
    for name, signal in analysis.signals.items():
        groups.setdefault(signal.hypothesis or name, []).append(name)
    if plain := [name for name, sample in analysis.samples.items() if sample.signal]:
        if groups:
            raise InputError(f"sample '{plain[0]}' is a signal, but 'signals' lists alternative ones. Move it there.")
        groups[" + ".join(plain)] = plain
    if not groups and (by_formula := signals_by_formula(analysis)):
        groups[" + ".join(by_formula)] = []
    return groups


def position(analysis: schema.Analysis, hypothesis: str, samples: Sequence[str]) -> float | None:
    masses = {analysis.signals[name].mass for name in samples if name in analysis.signals} - {None}
    if len(masses) > 1:
        raise InputError(f"the samples of the hypothesis '{hypothesis}' have different masses")
    return masses.pop() if masses else None


def coordinates(analysis: schema.Analysis, hypothesis: str, samples: Sequence[str]) -> dict[str, float]:
    """The parameters of a hypothesis, with its mass among them; or none, if it has only a mass."""
    found: dict[str, float] = {}
    for sample in samples:
        own = analysis.signals[sample].coordinates if sample in analysis.signals else {}
        for name, value in own.items():
            if found.setdefault(name, value) != value:
                raise InputError(f"the samples of the hypothesis '{hypothesis}' have different values of '{name}'")
    mass = position(analysis, hypothesis, samples)
    if not found or mass is None:
        return found
    if found.get("mass", mass) != mass:
        raise InputError(f"the hypothesis '{hypothesis}' has one mass, and another among its coordinates")
    return {"mass": mass, **found}


def _samples(analysis: schema.Analysis) -> dict[str, schema.Sample]:
    return {**analysis.signals, **analysis.samples}


def _matches(name: str, patterns: Sequence[str] | None) -> bool:
    return patterns is None or name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def _in_scope(scope: schema.Scope, key: Key) -> bool:
    return _matches(key.channel, scope.channels) and _matches(key.sample, scope.samples)


def _add_process(
    plan: AnalysisPlan, key: Key, sample: schema.Sample, layers: Layers, formula: Value | None, density: Written | None
) -> None:
    analysis = plan.analysis
    own = (sample, layers.override)
    factors = {name: factor for name, factor in analysis.normfactors.items() if _in_scope(factor, key)}
    events = 1.0
    if density is not None:
        with naming(str(key)):
            if innermost("events", own) is None and not (sample.signal or factors or formula is not None):
                raise InputError("a 'density' needs its 'events', a 'factor' or a normfactor")
            events = layers.events()
    elif innermost("events", own) is not None:
        raise InputError(f"{key}: 'events' is the total of a 'density', but it has none")
    elif sample.function is None or any(
        innermost(k, own) is not None for k in ("files", "tree", "histogram", "yields")
    ):
        with naming(str(key)):
            plan.recipes[key] = layers.recipe()
    effects: dict[str, schema.Effect] = {}
    for name, entries in analysis.systematics.items():
        for entry in entries:
            if not _in_scope(entry, key) or (sample.function is not None and entry.samples is None):
                continue
            with naming(str(key._replace(systematic=name))):
                if sample.function is not None:
                    raise InputError("a smooth function floats freely, and takes no systematics")
                levels = (entry, entry.overrides.get(key.channel))
                effect = schema.Effect(**{kind: innermost(kind, levels) for kind in schema.Effect.model_fields})
                if density is None and (effect.scale or effect.resolution):
                    raise InputError("only a 'density' has a scale and a resolution. Name its 'samples'.")
                if density is not None and effect.shape is not None:
                    raise InputError("a 'density' has no templates to vary. Use 'scale' or 'resolution' for it.")
                effects[name] = _combined(effects.get(name), effect)
                named = replace(layers, names={**layers.names, "systematic": name})
                for side, variation in effect.shape.given.items() if effect.shape else ():
                    plan.recipes[key._replace(systematic=name, side=side)] = named.recipe(variation)
    treatments = {name: _treatment(plan, key, name, effect) for name, effect in effects.items()}
    mc_statistics = density is None and layers.get("mc_statistics") is not False
    plan.processes.append(Process(key, sample, mc_statistics, effects, factors, formula, density, events, treatments))


def _treatment(plan: AnalysisPlan, key: Key, systematic: str, effect: schema.Effect) -> Treatment:
    rules = [
        rule for rule in plan.analysis.treatments if _in_scope(rule, key) and _matches(systematic, rule.systematics)
    ]
    in_other_ntuples = set()
    for side in effect.shape.given if effect.shape else ():
        if reads_other_ntuples(plan.recipes[key._replace(systematic=systematic, side=side)], plan.recipes[key]):
            in_other_ntuples.add(side)
    return treatment_by(rules, systematic, key.channel, key.sample, frozenset(in_other_ntuples))


def _check_decorrelated_names(plan: AnalysisPlan) -> None:
    """Refuse a name that decorrelation makes if another parameter has it, since the two would become one."""
    analysis = plan.analysis
    taken = {*analysis.systematics, *analysis.normfactors, *analysis.parameters, *analysis.pois}
    origins: dict[str, list[str]] = {}
    for process in plan.processes:
        for systematic, treatment in process.treatments.items():
            if not treatment.decorrelate:
                continue
            origin = [systematic, *(f"{by} {getattr(process.key, by)}" for by in treatment.decorrelate)]
            if treatment.parameter in taken or origins.setdefault(treatment.parameter, origin) != origin:
                raise InputError(
                    f"{process.key._replace(systematic=systematic)}: decorrelated, it is called "
                    f"'{treatment.parameter}', as another parameter is. Rename one of them."
                )


def _check_treatment(rule: schema.Treatment, analysis: schema.Analysis) -> None:
    _check_known(rule.systematics, list(analysis.systematics), "systematic")
    reached = _check_scope(rule, analysis)
    if rule.systematics is None:
        return
    entries = [x for name, own in analysis.systematics.items() if _matches(name, rule.systematics) for x in own]
    if not any(_in_scope(entry, key) for entry in entries for key in reached):
        raise InputError("none of its systematics acts on its samples in its channels")


def _combined(earlier: schema.Effect | None, effect: schema.Effect) -> schema.Effect:
    for kind, value in earlier or ():
        if value is not None and getattr(effect, kind) is not None:
            raise InputError(f"two entries of the systematic give it a '{kind}'")
    return schema.Effect(**{kind: innermost(kind, (earlier, effect)) for kind in schema.Effect.model_fields})


def _check_names(analysis: schema.Analysis) -> None:
    samples = _samples(analysis)
    channels = list(analysis.channels)
    for name, channel in analysis.channels.items():
        if channel.control and channel.validation:
            raise InputError(f"channel '{name}' is either a 'control' region, which is fitted, or for 'validation'")
        for other in channel.may_overlap or ():
            if other not in channels:
                raise InputError(
                    f"channel '{name}': there is no channel '{other}' to overlap. {suggest(other, channels)}"
                )
    for name in analysis.samples.keys() & analysis.signals.keys():
        raise InputError(f"'{name}' is under both 'samples' and 'signals'")
    if DATA in samples:
        raise InputError(f"no sample can be called '{DATA}': the observed events go under the top-level key '{DATA}'")
    for name in {*analysis.normfactors, *analysis.systematics}.intersection(analysis.pois):
        raise InputError(f"'{name}' is the signal strength, and cannot name a systematic or a normfactor")
    for name in analysis.normfactors.keys() & analysis.systematics.keys():
        raise InputError(f"'{name}' is under both 'systematics' and 'normfactors'")
    with naming(DATA):
        _check_overrides(analysis.data.overrides if analysis.data else (), channels, None)
    for name, sample in samples.items():
        with naming(f"sample '{name}'"):
            _check_known(sample.channels, channels, "channel")
            _check_overrides(sample.overrides, channels, sample.channels)
            if sample.signal and sample.function is not None:
                raise InputError("a smooth function floats freely, so it cannot be the signal")
    for name, factor in analysis.normfactors.items():
        with naming(f"normfactor '{name}'"):
            _check_scope(factor, analysis)
    for name, entries in analysis.systematics.items():
        with naming(f"systematic '{name}'"):
            for entry in entries:
                reached = _check_scope(entry, analysis)
                _check_overrides(entry.overrides, channels, entry.channels)
                _check_effects(entry, reached, analysis)
    for number, rule in enumerate(analysis.treatments):
        with naming(f"treatments[{number}]"):
            _check_treatment(rule, analysis)


def _check_luminosities(analysis: schema.Analysis) -> None:
    """Refuse a `luminosity` or `generated_weight` with no cross-section below it, since it would scale nothing."""
    sources: dict[str, Any] = {f"sample '{name}'": sample for name, sample in _samples(analysis).items()}
    if analysis.data is not None:
        sources[DATA] = analysis.data
    places: dict[str, schema.Source] = {}
    scaled: set[str] = set()
    for channel_name, channel in analysis.channels.items():
        for name, source in sources.items():
            if not _matches(channel_name, getattr(source, "channels", None)):
                continue
            override = source.overrides.get(channel_name)
            levels = {"at the top": analysis, f"of channel '{channel_name}'": channel, f"of {name}": source}
            if override is not None:
                levels[f"of {name} in channel '{channel_name}'"] = override
            places |= levels
            if Layers(analysis, channel, source, override, {}).has_cross_section():
                scaled |= levels.keys()
    for place, level in places.items():
        for key in "luminosity", "generated_weight":
            if getattr(level, key) is not None and place not in scaled:
                raise InputError(
                    f"the '{key}' {place} scales nothing, since it needs a 'cross_section'. "
                    "Give one, or multiply the yields with 'scale'."
                )


def _check_known(patterns: Sequence[str] | None, known: Sequence[str], what: str) -> None:
    for pattern in patterns or ():
        if not any(_matches(name, [pattern]) for name in known):
            raise InputError(f"there is no {what} '{pattern}'. {suggest(pattern, known)}")


def _check_overrides(overrides: Iterable[str], channels: Sequence[str], scope: Sequence[str] | None) -> None:
    for name in overrides:
        if name not in channels:
            raise InputError(f"there is no channel '{name}' to override. {suggest(name, channels)}")
        if not _matches(name, scope):
            raise InputError(f"it overrides the channel '{name}', which is not among its 'channels'")


def _check_scope(scope: schema.Scope, analysis: schema.Analysis) -> list[Key]:
    samples = _samples(analysis)
    _check_known(scope.samples, list(samples), "sample")
    _check_known(scope.channels, list(analysis.channels), "channel")
    keys = [Key(c, name) for c in analysis.channels for name, x in samples.items() if _matches(c, x.channels)]
    if not (reached := [key for key in keys if _in_scope(scope, key)]):
        raise InputError("none of its samples is in any of its channels")
    return reached


def _check_effects(entry: schema.Systematic, reached: Sequence[Key], analysis: schema.Analysis) -> None:
    """Refuse an entry with no effect, and one variation for channels or samples that it would make alike."""
    effects = (entry, *entry.overrides.values())
    if all(getattr(effect, kind) is None for effect in effects for kind in schema.Effect.model_fields):
        raise InputError("it needs a 'normalization' or a 'shape', or for a density a 'scale' or a 'resolution'")
    plain = [key for key in reached if getattr(entry.overrides.get(key.channel), "shape", None) is None]
    channels = [analysis.channels[key.channel] for key in plain]
    samples = _samples(analysis)
    nominal: dict[str, tuple[str, list[object]]] = {
        "selection": ("channels", [channel.selection for channel in channels]),
        "variable": ("channels", [channel.variable or analysis.variable for channel in channels]),
        "weight": ("samples", [samples[key.sample].weight for key in plain]),
        "files": ("samples", [samples[key.sample].files for key in plain]),
    }
    for variation in entry.shape.given.values() if entry.shape else ():
        for key, (what, values) in nominal.items():
            given = getattr(variation, key)
            if given is not None and "{sample}" not in repr(given) and len(set(map(repr, values))) > 1:
                raise InputError(
                    f"one '{key}' would stand in for those of several {what}, which differ. Give the systematic a "
                    f"list with one entry for each, or use {'a {sample} placeholder' if key == 'files' else 'replace'}."
                )
