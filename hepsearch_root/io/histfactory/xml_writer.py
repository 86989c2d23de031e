"""Writing HistFactory XML and its histograms, from which hist2workspace builds the same likelihood."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from numpy.typing import ArrayLike

from hepsearch_root.files import atomic_path, check_replaceable, new_folder, protect_inputs
from hepsearch_root.io.histfactory.xml_files import GRAMMAR
from hepsearch_root.io.histfactory.xml_reader import ALPHA_RANGE, LUMI, SHAPEFACTOR_RANGE
from hepsearch_root.io.histograms import Axis, Histogram, from_values, to_th1
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.io.roofit import restrict as r
from hepsearch_root.io.roofit.flatten import reach, with_root_names
from hepsearch_root.io.rootfile import create_root
from hepsearch_root.model import spec as s

HISTOGRAMS = "histograms.root"

OUT_OF_REACH = 4.0
"""A bound this many standard deviations from a parameter's measurement is one that no fit reaches."""


def restrict_to_xml(model: f.FlatModel) -> r.Restricted:
    r.refuse_smooth_shapes(model)
    r.refuse_repeated_factors(model)
    changes = r.polynomial_shifts(model) + r.polynomial_overalls(model)
    changes += [change for item in r.systematics(model).items() for change in r.unit_gaussian(*item)]
    changes += r.without_constrained_factors(model, _lumi(model)) + r.all_or_no_data(model)
    ranges = dict.fromkeys(r.systematics(model), (-ALPHA_RANGE, ALPHA_RANGE))
    if lumi := _lumi(model):
        ranges[lumi] = (0.0, 10 * model.variables[lumi].measured)
    for term in r.per_bin_groups(model):
        changes += r.one_kind(term, model)
        variables = {name: model.variables[name] for name in term.parameters}
        constrained = any(variable.constraint for variable in variables.values())
        for name, variable in variables.items():
            ranges[name] = (0.0, f.gamma(variable.width, "gaussian").upper if constrained else SHAPEFACTOR_RANGE)
            variable.measurable = f.GAMMA_MEASURABLE
            if constrained and not variable.constraint and not variable.fixed:
                variable.fixed = True
                changes.append(f"'{name}' is fixed, as it has no constraint")
    limits = reach(model)
    for name, (lower, upper) in ranges.items():
        variable = model.variables[name]
        if _range_matters(variable, lower, upper, limits.get(name, 0.0)):
            changes.append(
                f"'{name}' has the range [{lower:g}, {upper:g}], not [{variable.lower:g}, {variable.upper:g}]"
            )
        variable.value = min(max(variable.value, lower), upper)
    return r.Restricted(model, changes, f.truncation_warnings(model.variables))


def _lumi(model: f.FlatModel) -> str | None:
    """The factor that can be ROOT's Lumi, which scales every sample."""
    samples = [sample for channel in model.channels for sample in channel.samples]
    names = (name for name in r.gaussian_factors(model) if model.variables[name].measured > 0)
    return next((name for name in names if all(f.Factor(name) in sample.terms for sample in samples)), None)


def _range_matters(variable: f.Variable, lower: float, upper: float, limit: float) -> bool:
    """Whether ROOT's range, which XML cannot set, differs from the variable's where a fit could go."""
    if variable.fixed:
        return not lower <= variable.value <= upper
    near = (-limit, limit / 10)
    if variable.constraint:
        gaussian = replace(variable)
        r.to_gaussian(gaussian)
        near = (gaussian.measured - OUT_OF_REACH * gaussian.width, gaussian.measured + OUT_OF_REACH * gaussian.width)
    return not np.allclose(np.clip([variable.lower, variable.upper], *near), np.clip([lower, upper], *near))


def write_histfactory_xml(model: f.FlatModel, top: Path, protected: Sequence[str], overwrite: bool) -> list[Path]:
    """Write a model that `restrict_to_xml` has passed, and return the files. None of them may be `protected`.

    The channels and histograms go in a folder beside `top`. The paths are relative to the folder that holds `top`.
    """
    model, folder = with_root_names(model), top.with_name(f"{top.stem}_inputs")
    writer = _Writer(model, f"{folder.name}/{HISTOGRAMS}")
    root, taken = Element("Combination", OutputFilePrefix=top.stem), set[str]()
    documents = {top: root}
    for channel in model.channels:
        name = f.free_name(channel.name.casefold(), taken) + ".xml"
        documents[folder / name] = writer.channel(channel)
        SubElement(root, "Input").text = f"{folder.name}/{name}"
    root.append(writer.measurement())
    files = [*documents, folder / HISTOGRAMS]
    protect_inputs(files, protected)
    with new_folder(folder), ExitStack() as stack:  # no file takes its place until all are written
        for path in files:
            check_replaceable(path, overwrite)
        for path, element in documents.items():
            stack.enter_context(atomic_path(path)).write_text(_text(element), encoding="utf-8")
        with create_root(folder / HISTOGRAMS) as directory:
            directory.update({name: to_th1(histogram) for name, histogram in writer.histograms.items()})
    return files


class _Writer:
    def __init__(self, model: f.FlatModel, file: str) -> None:
        self.model, self.file, self.lumi = model, file, _lumi(model)
        self.limits, self.groups = reach(model), r.per_bin_groups(model)
        self.histograms: dict[str, Histogram] = {}
        self.names = {name: name for name in model.variables}  # as hist2workspace will call them
        if LUMI in self.names:
            self.names[LUMI] = f.free_name(LUMI, set(self.names))
        if self.lumi:
            self.names[self.lumi] = LUMI
        self._stored: set[str] = set()

    def store(self, channel: f.FlatChannel, name: str, values: ArrayLike, errors: ArrayLike = 0.0) -> str:
        name, contents = f.free_name(f"{channel.name}_{name}", self._stored), np.array(values, dtype=float)
        axes = (Axis(np.array(channel.axis), channel.label),)
        self.histograms[name] = from_values(axes, contents, np.square(errors) + np.zeros(len(contents)), name)
        return name

    def widths(self, term: f.PerBin) -> list[float]:
        return [self.model.variables[name].width for name in term.parameters]

    def constraint_type(self, term: f.PerBin) -> str:
        return "Poisson" if r.is_poisson(term, self.model) else "Gaussian"

    def stat_error(self, channel: f.FlatChannel) -> f.PerBin | None:
        """The factors that can be the channel's one StatError. Others become a ShapeSys, which samples can share."""
        for term, places in self.groups.items():
            if term.statistical and any(self.widths(term)) and all(place is channel for place, _ in places):
                total = np.sum([sample.yields for _, sample in places], axis=0)
                if ((total > 0) | (np.array(self.widths(term)) == 0)).all():
                    return term
        return None

    def channel(self, channel: f.FlatChannel) -> Element:
        element = Element("Channel", Name=channel.name, InputFile=self.file)
        if channel.observed is not None:
            SubElement(
                element, "Data", HistoName=self.store(channel, "data", channel.observed, np.sqrt(channel.observed))
            )
        errors = {}
        if stat := self.stat_error(channel):
            SubElement(element, "StatErrorConfig", RelErrorThreshold="0", ConstraintType=self.constraint_type(stat))
            samples = [sample for _, sample in self.groups[stat]]
            errors = {x.name: e for x, e in zip(samples, f.share_width(self.widths(stat), samples), strict=True)}
            self.names |= {name: f"gamma_stat_{channel.name}_bin_{i}" for i, name in enumerate(stat.parameters)}
        for sample in channel.samples:
            nominal = self.store(channel, sample.name, sample.yields, errors.get(sample.name, 0.0))
            node = SubElement(element, "Sample", Name=sample.name, HistoName=nominal)
            for term in sample.terms:
                if term == stat:
                    SubElement(node, "StatError", Activate="True")
                elif term != f.Factor(self.lumi or ""):
                    node.append(self.modifier(channel, sample, term))
        return element

    def modifier(self, channel: f.FlatChannel, sample: f.FlatSample, term: f.Term) -> Element:
        if isinstance(term, f.Factor):
            variable, limit = self.model.variables[term.parameter], self.limits[term.parameter]
            low = variable.lower if math.isfinite(variable.lower) else -limit
            high = variable.upper if math.isfinite(variable.upper) else limit
            numbers = {"Val": variable.value, "Low": low, "High": high}
            return Element("NormFactor", {"Name": self.names[term.parameter], **_numbers(numbers)})
        if isinstance(term, f.Overall | f.Shift):
            name = term.parameter.removeprefix("alpha_")
            if isinstance(term, f.Overall):
                return Element("OverallSys", {"Name": name, **_numbers({"High": term.up, "Low": term.down})})
            high_name = self.store(channel, f"{sample.name}_{name}_up", term.up)
            low_name = self.store(channel, f"{sample.name}_{name}_down", term.down)
            return Element("HistoSys", Name=name, HistoNameHigh=high_name, HistoNameLow=low_name)
        assert isinstance(term, f.PerBin)
        name = "mc_" + term.name if term.name.startswith("stat_") else term.name  # ROOT keeps stat_ for StatError
        self.names |= {parameter: f"gamma_{name}_bin_{i}" for i, parameter in enumerate(term.parameters)}
        if not any(self.widths(term)):
            return Element("ShapeFactor", Name=name)
        relative = self.store(channel, f"{sample.name}_{name}", self.widths(term))
        return Element("ShapeSys", Name=name, HistoName=relative, ConstraintType=self.constraint_type(term))

    def measurement(self) -> Element:
        lumi = self.model.variables[self.lumi] if self.lumi else f.Variable(1.0, 0, 10, True, s.Gaussian(0.1), 1.0)
        numbers = _numbers({"Lumi": lumi.measured, "LumiRelErr": lumi.width / lumi.measured})
        element = Element("Measurement", {"Name": "measurement", **numbers, "ExportOnly": "True"})
        SubElement(element, "POI").text = self.names[self.model.poi]
        variables = {LUMI: lumi} | {self.names[name]: variable for name, variable in self.model.variables.items()}
        if fixed := [name for name, variable in variables.items() if variable.fixed]:
            SubElement(element, "ParamSetting", Const="True").text = " ".join(fixed)
        systematics = r.systematics(self.model)
        for name, variable in variables.items():
            nominal = lumi.measured if name == LUMI else 0.0 if name in systematics else 1.0
            if variable.value != nominal:
                SubElement(element, "ParamSetting", _numbers({"Val": variable.value})).text = name
            if isinstance(variable.constraint, s.Poisson):
                nominal = variable.constraint.scale
            if variable.constraint and not math.isclose(variable.measured, nominal, rel_tol=1e-14):
                SubElement(element, "ParamSetting", _numbers({"Val": variable.measured})).text = f"nom_{name}"
        return element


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
