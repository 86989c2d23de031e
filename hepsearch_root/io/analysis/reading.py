"""The ways to read an analysis: one model, one for each signal, the background alone, or one for each cut."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.execution.executor import Executor
from hepsearch_root.files import PathLike, check_replaceable, protect_inputs
from hepsearch_root.io.analysis.assembly import Assembly
from hepsearch_root.io.analysis.document import read_document
from hepsearch_root.io.analysis.faults import check_templates
from hepsearch_root.io.analysis.filling import Templates, fill_templates
from hepsearch_root.io.analysis.overlaps import check_declared_overlaps, check_overlaps
from hepsearch_root.io.analysis.plan import (
    AnalysisPlan,
    coordinates,
    hypotheses,
    make_plan,
    plan_of_backgrounds,
    position,
)
from hepsearch_root.io.analysis.rebinning import Binning, propose_binning
from hepsearch_root.io.analysis.schema import Analysis
from hepsearch_root.io.analysis.templates import SavedTemplates, is_template_file, read_templates, write_templates
from hepsearch_root.io.documents import naming
from hepsearch_root.io.paths import Finder
from hepsearch_root.model.background import Background, Hypothesis
from hepsearch_root.model.bin_merging import Demands
from hepsearch_root.model.channel_choice import ALL_CHANNELS, ChannelChoice
from hepsearch_root.model.workspace import InputFile, Workspace
from hepsearch_root.numerics.arrays import Array

AnalysisSource = PathLike | Analysis
"""A YAML file, or an analysis built in Python, whose paths start from the working folder."""


class Candidate(NamedTuple):
    """The model that a selection leads to. If it leads to none, as when no signal passes, `problem` says why."""

    name: str
    selection: str
    workspace: Workspace | None
    problem: str = ""


@dataclass(frozen=True)
class _Opened:
    analysis: Analysis
    finder: Finder
    inputs: tuple[InputFile, ...]
    choice: ChannelChoice

    def assemblies(
        self, plans: Sequence[AnalysisPlan], executor: Executor, templates: PathLike | None
    ) -> list[Assembly]:
        names = list(self.analysis.channels)
        unfitted = frozenset([*self.choice.dropped(names), *self.choice.validated(names)])
        plans = [replace(plan, unfitted=unfitted) for plan in plans]
        for plan in plans:
            check_declared_overlaps(plan, self.finder)
        recipes = {key: recipe for plan in plans for key, recipe in plan.recipes.items()}
        if templates is None:
            filled = fill_templates(recipes, self.finder, executor)
        else:
            filled = read_templates(templates, recipes, self.finder)
        inputs = self.inputs + filled.inputs
        return [Assembly(plan, filled.histograms, inputs, self.check(plan, filled)) for plan in plans]

    def check(self, plan: AnalysisPlan, filled: Templates) -> list[str]:
        """Refuse templates that cannot be fitted together. Return the warnings about the overlaps that stand."""
        warnings = check_overlaps(plan, self.finder, filled.shared)
        check_templates(plan, filled.histograms)
        return warnings


@contextmanager
def _opened(source: AnalysisSource, choice: ChannelChoice = ALL_CHANNELS) -> Iterator[_Opened]:
    """Every channel is read. The `choice`, which the caller applies afterwards, only says which may overlap."""
    if isinstance(source, Analysis):
        yield _Opened(source, Finder(), (), choice)
        return
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"an analysis is a path or an Analysis, not a {type(source).__name__}")
    analysis, file = read_document(source)
    named = analysis.model_copy(update={"name": analysis.name or Path(source).stem})
    with naming(str(source)):
        yield _Opened(named, Finder(Path(source).parent), (file,), choice)


def read_analysis(
    source: AnalysisSource,
    executor: Executor,
    *,
    signal: str | None = None,
    templates: PathLike | None = None,
    choice: ChannelChoice = ALL_CHANNELS,
    may_lack_signal: bool = False,
    background_only: bool = False,
) -> Workspace:
    """The model of an analysis. `signal` picks one of several alternative signals; `templates` are saved ones.

    If it `may_lack_signal`, one with none gives its background alone. For `background_only`, so does one with several.
    """
    with _opened(source, choice) as opened:
        signals = len(hypotheses(opened.analysis))
        if signal is None and ((signals != 1 and background_only) or (signals == 0 and may_lack_signal)):
            (assembly,) = opened.assemblies([make_plan(opened.analysis, ())], executor, templates)
            return assembly.background().alone()
        samples = _picked(opened.analysis, signal)
        (assembly,) = opened.assemblies([make_plan(opened.analysis, samples)], executor, templates)
        return assembly.workspace(assembly.background(), samples)


def read_hypotheses(
    source: AnalysisSource,
    executor: Executor,
    *,
    templates: PathLike | None = None,
    choice: ChannelChoice = ALL_CHANNELS,
) -> list[Hypothesis]:
    """A model for each alternative signal, from one pass over the files. All share their background samples."""
    with _opened(source, choice) as opened:
        groups = _signals(opened.analysis)
        positions = {name: position(opened.analysis, name, samples) for name, samples in groups.items()}
        places = {name: coordinates(opened.analysis, name, samples) for name, samples in groups.items()}
        (assembly,) = opened.assemblies([make_plan(opened.analysis)], executor, templates)
        background = assembly.background()
        found = []
        for name, samples in groups.items():
            try:
                with naming(f"signal '{name}'"):
                    found.append(
                        Hypothesis(name, positions[name], assembly.workspace(background, samples), places[name])
                    )
            except ModelError as error:
                found.append(Hypothesis(name, positions[name], error, places[name]))
        return found


def read_between_masses(
    source: AnalysisSource,
    masses: Sequence[float],
    executor: Executor,
    *,
    templates: PathLike | None = None,
    choice: ChannelChoice = ALL_CHANNELS,
) -> list[Hypothesis]:
    """A model for each of these masses, from the alternative signals at the nearest masses below and above."""
    with _opened(source, choice) as opened:
        simulated: dict[float, list[str]] = {}
        for name, samples in _signals(opened.analysis).items():
            mass = position(opened.analysis, name, samples)
            if mass is None:
                raise InputError(f"to be interpolated, each signal needs a 'mass', but '{name}' has none")
            if mass in simulated:
                raise InputError(f"to be interpolated, signals need different masses, but '{name}' repeats {mass:g}")
            simulated[mass] = samples
        for mass in masses:
            if not min(simulated) <= mass <= max(simulated):
                raise InputError(f"the mass {mass:g} is outside its signals, {min(simulated):g} to {max(simulated):g}")
        (assembly,) = opened.assemblies([make_plan(opened.analysis)], executor, templates)
        background = assembly.background()
        found = []
        for mass in masses:
            low = max(each for each in simulated if each <= mass)
            high = min(each for each in simulated if each >= mass)
            if low == high:
                workspace = assembly.workspace(background, simulated[low])
            else:
                fraction = (mass - low) / (high - low)
                workspace = assembly.interpolated(background, simulated[low], simulated[high], fraction)
            found.append(Hypothesis(f"{mass:.10g}", mass, workspace))
        return found


def read_simulated(
    source: AnalysisSource,
    executor: Executor,
    *,
    templates: PathLike | None = None,
    choice: ChannelChoice = ALL_CHANNELS,
) -> dict[str, Array]:
    """The simulated spectrum of each channel whose smooth function has a template of its own."""
    with _opened(source, choice) as opened:
        (assembly,) = opened.assemblies([make_plan(opened.analysis, ())], executor, templates)
        return assembly.simulated(assembly.background())


def read_background(source: AnalysisSource, executor: Executor, *, templates: PathLike | None = None) -> Background:
    """The channels, data and background samples. The analysis needs no signal, and none is read."""
    with _opened(source) as opened:
        return opened.assemblies([make_plan(opened.analysis, ())], executor, templates)[0].background()


def read_candidates(
    source: AnalysisSource,
    selections: Mapping[str, str],
    executor: Executor,
    *,
    signal: str | None = None,
    choice: ChannelChoice = ALL_CHANNELS,
) -> list[Candidate]:
    """A blinded model for each selection, from one pass over the simulation. The data are never opened.

    A candidate's selection is added to that of every channel but the control regions.
    """
    with _opened(source, choice) as opened:
        samples = _picked(opened.analysis, signal)
        found = []
        plans = [make_plan(opened.analysis, samples, candidate) for candidate in selections.items()]
        for (name, selection), assembly in zip(
            selections.items(), opened.assemblies(plans, executor, None), strict=True
        ):
            try:
                found.append(Candidate(name, selection, assembly.workspace(assembly.background(), samples)))
            except ModelError as error:
                found.append(Candidate(name, selection, None, str(error)))
        return found


def read_binning(
    source: AnalysisSource,
    demands: Demands,
    executor: Executor,
    *,
    channels: Sequence[str] | None = None,
    from_high: bool = True,
    templates: PathLike | None = None,
) -> Binning:
    """Coarser edges, from the nominal backgrounds. The data are never opened, and the model need not be valid yet."""
    with _opened(source) as opened:
        plan = plan_of_backgrounds(opened.analysis, channels)
        if templates is None:
            filled = fill_templates(plan.recipes, opened.finder, executor)
        else:
            filled = read_templates(templates, plan.recipes, opened.finder)
        check_templates(plan, filled.histograms)
        return propose_binning(plan, filled.histograms, demands, from_high)


def save_templates(
    source: AnalysisSource, out: PathLike, executor: Executor, overwrite: bool = False
) -> SavedTemplates:
    """Fill the templates of all signals, and save them whether or not they make a valid model yet."""
    check_replaceable(out, overwrite, is_template_file)
    with _opened(source) as opened:
        plan = make_plan(opened.analysis)
        check_declared_overlaps(plan, opened.finder)
        filled = fill_templates(plan.recipes, opened.finder, executor)
        opened.check(plan, filled)
        protect_inputs([out], (file.path for file in opened.inputs + filled.inputs))
        return write_templates(out, plan.recipes, filled, opened.finder)


def _signals(analysis: Analysis) -> dict[str, list[str]]:
    if not (groups := hypotheses(analysis)):
        raise InputError("no sample is the signal: mark one with 'signal: true', or use the 'poi' in its 'factor'")
    return groups


def _picked(analysis: Analysis, signal: str | None) -> list[str]:
    groups = _signals(analysis)
    if signal is None and len(groups) > 1:
        raise InputError(f"it has {len(groups)} alternative signals: pick one with --signal. {suggest('', groups)}")
    if signal is not None and signal not in groups:
        raise InputError(f"there is no signal '{signal}'. {suggest(signal, groups)}")
    return groups[signal] if signal is not None else next(iter(groups.values()))
