"""Writing HistFactory XML and its histograms, from which hist2workspace builds the same likelihood."""

import math
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.files import atomic_path, check_replaceable, new_folder, protect_inputs
from hepsearch_root.io.histfactory.conventions import FIRST_STEPS, measurement_name
from hepsearch_root.io.histfactory.xml_files import GRAMMAR
from hepsearch_root.io.histfactory.xml_reader import ALPHA_RANGE, LUMI, SHAPEFACTOR_RANGE
from hepsearch_root.io.histograms import Axis, Histogram, from_values, to_th1
from hepsearch_root.io.names import free_name
from hepsearch_root.io.restrict import constraints, factors, per_bin, ranges
from hepsearch_root.io.restrict.constraints import nearest_gaussian, width_of
from hepsearch_root.io.restrict.steps import Channel, Restricted, Sample, all_or_no_data, in_turn, rebuilt
from hepsearch_root.io.roofit import conventions
from hepsearch_root.io.roofit.formulas import root_formula
from hepsearch_root.io.rootfile import create_root
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation, Value
from hepsearch_root.model.workspace import Range, Workspace

HISTOGRAMS = "histograms.root"

OUT_OF_REACH = 4.0
"""A bound this many standard deviations from a parameter's measurement is one that no fit reaches."""


def restrict_to_xml(workspace: Workspace) -> Restricted:
    return in_turn(
        workspace,
        *FIRST_STEPS,
        factors.free_rates_as_formulas,
        per_bin.separate_signal_errors,
        partial(per_bin.without_added_errors, is_clipped=True),
        factors.split_products,
        factors.powers_as_formulas,
        factors.polynomial_overalls,
        factors.without_repeated_systematics,
        constraints.unit_gaussians,
        constraints.systematics_in_formulas,
        lambda restricted: constraints.without_constrained_factors(restricted, _lumi(restricted)),
        all_or_no_data,
        per_bin.whole_factor_sets,
        per_bin.one_kind_of_constraint,
        _roots_ranges,
    )


def xml_warnings(workspace: Workspace) -> list[str]:
    gammas = (parameter.name for each in per_bin.factor_sets(workspace).values() for parameter in each.parameters)
    return conventions.truncation_warnings(workspace, dict.fromkeys(gammas, conventions.GAMMA_MEASURABLE))


def _lumi(workspace: Workspace) -> str | None:
    """The factor that can be ROOT's Lumi, which scales every sample."""
    samples = [sample for channel in workspace.spec.channels for sample in channel.samples]
    names = (x.name for x in constraints.luminosities(workspace) if workspace.measurement(x) > 0)
    return next((name for name in names if all(d.Scale(name) in sample.modifiers for sample in samples)), None)


def _roots_ranges(workspace: Workspace) -> Restricted:
    """XML cannot set the range of a systematic, of the luminosity or of a per-bin factor."""
    declared = dict(workspace.spec.by_name)
    bounds: dict[str, Range] = dict.fromkeys(constraints.systematics(workspace), (-ALPHA_RANGE, ALPHA_RANGE))
    if lumi := _lumi(workspace):
        bounds[lumi] = (0.0, 10 * workspace.measurement(declared[lumi]))
    changes = []
    for each in per_bin.factor_sets(workspace).values():
        for parameter in each.parameters:
            usual = conventions.gamma(parameter.name, width_of(parameter), "gaussian").bounds
            bounds[parameter.name] = usual if each.is_constrained else (0.0, SHAPEFACTOR_RANGE)
            if each.is_constrained and not parameter.is_constrained and not parameter.fixed:
                declared[parameter.name] = replace(parameter, fixed=True)
                changes.append(f"'{parameter.name}' is fixed, as it has no constraint")
    limits = ranges.reach(workspace)
    for name, (lower, upper) in bounds.items():
        parameter = declared[name]
        if _range_matters(parameter, (lower, upper), limits[name], workspace):
            was = "[{:g}, {:g}]".format(*parameter.bounds)
            changes.append(f"'{name}' has the range [{lower:g}, {upper:g}], not {was}")
        if not lower <= parameter.value <= upper:
            declared[name] = replace(parameter, value=min(max(parameter.value, lower), upper), bounds=(lower, upper))
    return rebuilt(workspace, parameters=declared.values()), changes


def _range_matters(parameter: d.Parameter, bounds: Range, limit: float, workspace: Workspace) -> bool:
    """Whether ROOT's range differs from the parameter's where a fit could go."""
    if parameter.fixed:
        return not bounds[0] <= parameter.value <= bounds[1]
    near = (-limit, limit / 10)
    if parameter.is_constrained:
        mean, sigma = nearest_gaussian(parameter, workspace)
        near = (mean - OUT_OF_REACH * sigma, mean + OUT_OF_REACH * sigma)
    return not np.allclose(np.clip(parameter.bounds, *near), np.clip(bounds, *near))


def write_histfactory_xml(workspace: Workspace, top: Path, overwrite: bool) -> list[Path]:
    """Write a model that `restrict_to_xml` has passed, and return the files.

    The channels and histograms go in a folder beside `top`. The paths are relative to the folder that holds `top`.
    """
    workspace = conventions.with_root_names(workspace)
    folder = top.with_name(f"{top.stem}_inputs")
    writer = _Writer(workspace, f"{folder.name}/{HISTOGRAMS}")
    root = Element("Combination", OutputFilePrefix=top.stem)
    documents = {top: root}
    taken: set[str] = set()
    for channel in workspace.spec.channels:
        name = free_name(channel.name.casefold(), taken) + ".xml"
        documents[folder / name] = writer.channel(channel)
        SubElement(root, "Input").text = f"{folder.name}/{name}"
    root[:0] = writer.functions.values()
    root.append(writer.measurement())
    files = [*documents, folder / HISTOGRAMS]
    protect_inputs(files, [file.path for file in workspace.inputs])
    with new_folder(folder), ExitStack() as stack:  # no file takes its place until all are written
        for path in files:
            check_replaceable(path, overwrite)
        for path, element in documents.items():
            stack.enter_context(atomic_path(path)).write_text(_text(element), encoding="utf-8")
        with create_root(folder / HISTOGRAMS) as directory:
            directory.update({name: to_th1(histogram) for name, histogram in writer.histograms.items()})
    return files


class _Writer:
    def __init__(self, workspace: Workspace, file: str) -> None:
        self.workspace = workspace
        self.file = file
        self.lumi = _lumi(workspace)
        self.limits = ranges.reach(workspace)
        self.sets = per_bin.factor_sets(workspace)
        self.systematics = constraints.systematics(workspace)
        self.histograms: dict[str, Histogram] = {}
        self.functions: dict[Value, Element] = {}
        self.names = {name: name for name in workspace.spec.by_name}  # as hist2workspace will call them
        self._taken = set(self.names)
        if LUMI in self.names:
            self.names[LUMI] = free_name(LUMI, self._taken)
        if self.lumi:
            self.names[self.lumi] = LUMI
        self._stored: set[str] = set()
        self._in_functions: set[str] = set()

    def store(self, channel: Channel, name: str, values: ArrayLike, errors: ArrayLike = 0.0) -> str:
        name = free_name(f"{channel.name}_{name}", self._stored)
        contents = np.array(values, dtype=float, ndmin=1)
        axes = (Axis(np.array(conventions.axis_of(channel)), channel.label),)
        self.histograms[name] = from_values(axes, contents, np.square(errors) + np.zeros(len(contents)), name)
        return name

    def stat_error(self, channel: Channel) -> per_bin.Names | None:
        """The factors that can be the channel's one StatError. Others become a ShapeSys, which samples can share."""
        for members, each in self.sets.items():
            is_statistical = each.parameters[0].kind == "staterror"
            if is_statistical and each.is_constrained and all(place is channel for place, _ in each.places):
                total = np.sum([sample.yields for sample in each.samples], axis=0)
                if ((total > 0) | (np.array(each.widths) == 0)).all():
                    return members
        return None

    def channel(self, channel: Channel) -> Element:
        element = Element("Channel", Name=channel.name, InputFile=self.file)
        if (counts := self.workspace.observed[channel.name]) is not None:
            SubElement(element, "Data", HistoName=self.store(channel, "data", counts, np.sqrt(counts)))
        errors = {}
        if stat := self.stat_error(channel):
            each = self.sets[stat]
            SubElement(element, "StatErrorConfig", RelErrorThreshold="0", ConstraintType=_constraint_type(each))
            errors = dict(zip(each.samples, each.errors(), strict=True))
            self.names |= {x.name: f"gamma_stat_{channel.name}_bin_{i}" for i, x in enumerate(each.parameters)}
        for sample in channel.samples:
            nominal = self.store(channel, sample.name, sample.yields, errors.get(sample, 0.0))
            node = SubElement(element, "Sample", Name=sample.name, HistoName=nominal)
            for effect in sample.modifiers:
                if isinstance(effect, d.PerBin) and effect.factors == stat:
                    SubElement(node, "StatError", Activate="True")
                elif effect != d.Scale(self.lumi or ""):
                    node.append(self.modifier(channel, sample, effect))
        return element

    def modifier(self, channel: Channel, sample: Sample, effect: d.Effect) -> Element:
        if isinstance(effect, d.Scale):
            if isinstance(effect.value, str) and effect.value not in self.systematics:
                numbers = dict(zip(("Val", "Low", "High"), self.value_and_range(effect.value), strict=True))
                return Element("NormFactor", {"Name": self.names[effect.value], **_numbers(numbers)})
            return Element("NormFactor", Name=self.function(effect), Val="1", Low="0", High="1")  # ROOT ignores these
        if isinstance(effect, d.Overall | d.Shift):
            name = effect.parameter.removeprefix("alpha_")
            if isinstance(effect, d.Overall):
                return Element("OverallSys", {"Name": name, **_numbers({"High": effect.up, "Low": effect.down})})
            high_name = self.store(channel, f"{sample.name}_{name}_up", effect.up)
            low_name = self.store(channel, f"{sample.name}_{name}_down", effect.down)
            return Element("HistoSys", Name=name, HistoNameHigh=high_name, HistoNameLow=low_name)
        assert isinstance(effect, d.PerBin)
        each = self.sets[effect.factors]
        name = conventions.gamma_family(effect.parameters[0])
        if name.startswith("stat_"):  # ROOT keeps that for StatError
            name = f"mc_{name}"
        self.names |= {parameter: f"gamma_{name}_bin_{i}" for i, parameter in enumerate(effect.parameters)}
        if not each.is_constrained:
            return Element("ShapeFactor", Name=name)
        relative = self.store(channel, f"{sample.name}_{name}", each.widths)
        return Element("ShapeSys", Name=name, HistoName=relative, ConstraintType=_constraint_type(each))

    def value_and_range(self, name: str) -> tuple[float, float, float]:
        parameter = self.workspace.spec.by_name[name]
        if name in self.systematics:
            return parameter.value, -ALPHA_RANGE, ALPHA_RANGE
        lower, upper = parameter.bounds
        limit = self.limits[name]
        return parameter.value, lower if math.isfinite(lower) else -limit, upper if math.isfinite(upper) else limit

    def function(self, effect: d.Scale) -> str:
        """The name of a formula. The first to use a variable declares it."""
        if effect.value not in self.functions:
            dependents = []
            for name in effect.parameters:
                numbers = ",".join(repr(float(x)) for x in self.value_and_range(name))
                dependents.append(self.names[name] + ("" if name in self._in_functions else f"[{numbers}]"))
            self._in_functions.update(effect.parameters)
            formula = (
                effect.value if isinstance(effect.value, Operation) else Operation("multiply", (1.0, effect.value))
            )
            self.functions[effect.value] = Element(
                "Function",
                Name=free_name("formula", self._taken),
                Expression=root_formula(formula, {name: self.names[name] for name in effect.parameters}),
                Dependents=",".join(dependents),
            )
        return self.functions[effect.value].attrib["Name"]

    def measurement(self) -> Element:
        workspace = self.workspace
        lumi = d.Parameter(LUMI, 1.0, fixed=True, constraint=d.Gaussian(0.1), nominal=1.0)
        nominal_lumi = 1.0
        if self.lumi:
            lumi = workspace.spec.by_name[self.lumi]
            nominal_lumi = workspace.measurement(lumi)
        numbers = _numbers({"Lumi": nominal_lumi, "LumiRelErr": width_of(lumi) / nominal_lumi})
        element = Element("Measurement", {"Name": measurement_name(workspace), **numbers, "ExportOnly": "True"})
        SubElement(element, "POI").text = " ".join(self.names[name] for name in workspace.pois)
        parameters = {LUMI: lumi} | {self.names[parameter.name]: parameter for parameter in workspace.spec.parameters}
        if fixed := [name for name, parameter in parameters.items() if parameter.fixed]:
            SubElement(element, "ParamSetting", Const="True").text = " ".join(fixed)
        for name, parameter in parameters.items():
            nominal = 0.0 if parameter.name in self.systematics else 1.0
            if parameter.value != (nominal_lumi if name == LUMI else nominal):
                SubElement(element, "ParamSetting", _numbers({"Val": parameter.value})).text = name
            if name == LUMI or not parameter.is_constrained:
                continue
            assumed = parameter.constraint.scale if isinstance(parameter.constraint, d.Poisson) else nominal
            if not math.isclose(measured := workspace.measurement(parameter), assumed, rel_tol=1e-14):
                SubElement(element, "ParamSetting", _numbers({"Val": measured})).text = f"nom_{name}"
        return element


def _constraint_type(each: per_bin.FactorSet) -> str:
    return "Poisson" if each.is_poisson else "Gaussian"


def _numbers(values: dict[str, float]) -> dict[str, str]:
    return {key: repr(float(value)) for key, value in values.items()}


def _text(root: Element) -> str:
    """ROOT's parser validates, so each file declares its own elements."""
    lines = [f"<!DOCTYPE {root.tag} ["]
    for tag in dict.fromkeys(element.tag for element in root.iter()):
        attributes = "".join(f" {name} CDATA #IMPLIED" for name in GRAMMAR[tag][0].split())
        lines.append(f"  <!ELEMENT {tag} ANY>" + (f" <!ATTLIST {tag}{attributes}>" if attributes else ""))
    ElementTree.indent(root)
    return "\n".join([*lines, "]>", ElementTree.tostring(root, encoding="unicode"), ""])
