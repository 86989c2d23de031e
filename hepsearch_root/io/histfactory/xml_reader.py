"""HistFactory XML with its ROOT files, with the conventions of hist2workspace of ROOT 6.38."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.files import PathLike
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histfactory.conventions import as_measurement_says, choose_measurement
from hepsearch_root.io.histfactory.xml_files import XmlFiles, describe, flag, number, text, words
from hepsearch_root.io.histfactory.xml_functions import Functions
from hepsearch_root.io.histograms import Histogram, are_counts, check_same_binning
from hepsearch_root.io.restrict.factors import factors_of
from hepsearch_root.io.roofit.conventions import GAMMA_MEASURABLE, gamma
from hepsearch_root.io.roofit.declarations import Declarations, mc_gammas
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.formulas import Value, parameters_in
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.numerics.arrays import Array

LUMI = "Lumi"
FIXED_LUMI = "fixedLumi"
ALPHA_RANGE = 5.0
SHAPEFACTOR_RANGE = 1000.0
UNIFORM_WIDTH = 100.0
"""ROOT's "Uniform" constraint is a Gaussian this wide."""

_CONSTRAINTS: dict[str, s.ConstraintKind]
_CONSTRAINTS = {"gaussian": "gaussian", "gauss": "gaussian", "poisson": "poisson", "pois": "poisson"}


def read_histfactory_xml(path: PathLike, *, measurement: str | None = None, poi: str | None = None) -> Workspace:
    with ExitStack() as stack:
        files = XmlFiles(Path(path), stack)
        top = files.parse(Path(path), "Combination")
        measurements = top.findall("Measurement")
        position, warnings = choose_measurement([text(element, "Name") for element in measurements], measurement)
        files.warnings += warnings
        reader = _Reader(files, top, measurements[position])
        sources = [files.find((element.text or "").strip(), Path(path)) for element in top.findall("Input")]
        channels = [reader.channel(source) for source in sources]
    reader.apply_settings()
    pois = reader.declared.choose_pois([name for _, name in words(measurements[position], "POI")], poi)
    reader.check_norm_factors(pois)
    warnings = tuple(dict.fromkeys(files.warnings))
    workspace = reader.declared.workspace(
        channels, reader.observed, pois, name=Path(path).stem, inputs=tuple(files.inputs), warnings=warnings
    )
    return as_measurement_says(workspace, text(measurements[position], "Name"))


class _Reader:
    """Collects the parameters under ROOT's names."""

    def __init__(self, files: XmlFiles, top: Element, measurement: Element) -> None:
        self.files = files
        self.measurement = measurement
        self.declared = Declarations()
        self.observed: dict[str, list[float] | None] = {}
        self.functions = Functions(top.findall("Function"))
        self.unscaled: list[str] = []
        self.shape_factors: dict[str, list[d.Parameter]] = {}
        self.norm_factors: list[Element] = []
        lumi = number(measurement, "Lumi", "1")
        error = number(measurement, "LumiRelErr", "0.1")
        if not (lumi > 0 and error >= 0):
            raise ModelError(f"{describe(measurement)}: Lumi must be above 0, and LumiRelErr 0 or more")
        constraint = d.Gaussian(lumi * error) if error else d.Unconstrained()
        self.declared.declare(d.Parameter(LUMI, lumi, (0.0, 10 * lumi), not error, constraint))
        self.declared.measured[LUMI] = lumi

    def channel(self, source: Path) -> d.Channel[d.Effect]:
        element = self.files.parse(source, "Channel")
        with naming(source):
            nodes = element.findall("Sample")
            if not nodes:
                raise ModelError(f"{describe(element)} has no samples")
            histograms = _Histograms(self.files, source, element)
            name = text(element, "Name")
            samples = [self.sample(node, histograms) for node in nodes]
            errors = [self.mc_errors(node, histograms) for node in nodes]
            samples = self.with_stat_error(element, samples, errors, histograms)
            data = element.find("Data")  # any further one is an extra dataset, which is not fitted
            if data is None:
                self.files.warnings.append(f"Channel '{name}' has no <Data>, so it is treated as blinded.")
            self.observed[name] = None if data is None else histograms.read(data).tolist()
            first, *others = histograms.first.axes
            return d.Channel(name, tuple(samples), None if others else first.edges, "" if others else first.title)

    def sample(self, node: Element, histograms: "_Histograms") -> d.Sample[d.Effect]:
        name = text(node, "Name")
        with naming(f"sample '{name}'"):
            yields = histograms.read(node)
            effects = self.luminosity(node)
            for child in node:
                effects += self.effects(child, node, histograms)
        is_shifted = any(isinstance(effect, d.Shift) for effect in effects)  # ROOT clips what it interpolates
        return d.Sample(name, yields, tuple(effects), 0.0 if is_shifted else None)

    def mc_errors(self, node: Element, histograms: "_Histograms") -> Array | None:
        statistical = node.findall("StatError")
        with naming(f"sample '{text(node, 'Name')}'"):
            if statistical and flag(statistical[-1], "Activate"):
                return np.sqrt(histograms.variances(node, statistical[-1]))
        return None

    def with_stat_error(
        self, channel: Element, samples: list[d.Sample], errors: list[Array | None], histograms: "_Histograms"
    ) -> list[d.Sample]:
        """The samples, of which those that have MC errors share a factor in each bin."""
        simulated = {sample: own for sample, own in zip(samples, errors, strict=True) if own is not None}
        if not simulated:
            return samples
        name = f"stat_{text(channel, 'Name')}"
        config = (channel.findall("StatErrorConfig") or [Element("StatErrorConfig")])[-1]
        gammas = mc_gammas(
            histograms.gamma_names(name),
            [sample.yields for sample in simulated],
            list(simulated.values()),
            _constraint(config, "Poisson"),
            number(config, "RelErrorThreshold", "0.05"),
        )
        factors = self.per_bin(name, gammas).factors
        return [
            replace(x, modifiers=(*x.modifiers, d.PerBin(factors, simulated[x]))) if x in simulated else x
            for x in samples
        ]

    def luminosity(self, sample: Element) -> list[d.Effect]:
        """A sample that is not normalised by theory takes the nominal luminosity, without its uncertainty."""
        if flag(sample, "NormalizeByTheory", "True"):
            return [d.Scale(LUMI)]
        self.unscaled.append(text(sample, "Name"))
        nominal = number(self.measurement, "Lumi", "1")
        if nominal == 1:
            return []
        self.declared.declare(d.Parameter(FIXED_LUMI, nominal, (0.0, math.inf), fixed=True))
        return [d.Scale(FIXED_LUMI)]

    def shape_factor(self, node: Element, sample: Element, histograms: "_Histograms") -> d.PerBin:
        name = text(node, "Name")
        lower = number(node, "Low", "0")
        upper = number(node, "High", str(SHAPEFACTOR_RANGE))
        values = [number(node, "Val", "1")] * histograms.first.values.size
        if node.attrib.keys() & {"HistoName", "InputFile", "HistoPath"}:
            values = histograms.initial_shape(sample, node).tolist()
        gammas = []
        for parameter, value in zip(histograms.gamma_names(name), values, strict=True):
            if not lower <= value <= upper:
                raise ModelError(f"{describe(node)}: the value {value:g} is outside [{lower:g}, {upper:g}]")
            gammas.append(d.Parameter(parameter, value, (lower, upper), flag(node, "Const")))
        effect = self.per_bin(name, gammas)
        if node.attrib.keys() != {"Name"}:  # a bare name only shares the factors that another element sets up
            if self.shape_factors.setdefault(name, gammas) != gammas:
                raise ModelError(f"{describe(node)} is given twice, with different values, ranges or Const")
            self.declared.parameters.update({parameter.name: parameter for parameter in gammas})
        return effect

    def effects(self, node: Element, sample: Element, histograms: "_Histograms") -> list[d.Effect]:
        if node.tag == "StatError":
            return []
        name = text(node, "Name")
        if node.tag == "NormFactor":
            return list(self.factors(node))
        if node.tag == "ShapeFactor":
            return [self.shape_factor(node, sample, histograms)]
        if node.tag == "ShapeSys":
            pairs = zip(histograms.gamma_names(name), histograms.read(sample, node).tolist(), strict=True)
            return [self.per_bin(name, [gamma(*pair, _constraint(node, "Gaussian")) for pair in pairs])]
        alpha = f"alpha_{name}"
        self.declared.declare(
            self.functions.variables.get(alpha) or d.Parameter(alpha, 0.0, (-ALPHA_RANGE, ALPHA_RANGE))
        )
        self.declared.change(alpha, constraint=d.Gaussian(1.0))
        if node.tag == "OverallSys":
            return [d.Overall(alpha, number(node, "High"), number(node, "Low"))]
        return [d.Shift(alpha, histograms.read(sample, node, "High"), histograms.read(sample, node, "Low"))]

    def factors(self, node: Element) -> list[d.Scale]:
        name = text(node, "Name")
        if name in self.functions.elements:
            value = self.functions.value(name)
            self.declare_variables(value)
            return [d.Scale(factor) for factor in factors_of(value)]
        self.declare_variables(name)  # ROOT makes the variables of functions first
        self.declared.declare(d.Parameter(name, number(node, "Val"), (number(node, "Low"), number(node, "High"))))
        if name not in self.functions.variables:
            self.norm_factors.append(node)
        return [d.Scale(name)]

    def declare_variables(self, value: Value) -> None:
        for name in parameters_in(value):
            if name in self.functions.variables:
                self.declared.declare(self.functions.variables[name])

    def per_bin(self, name: str, gammas: list[d.Parameter]) -> d.PerBin:
        for parameter in gammas:
            if self.declared.declare(parameter).constraint != parameter.constraint:
                raise ModelError(f"'{name}' is used again with other errors or as another kind of modifier")
            self.declared.measurable[parameter.name] = GAMMA_MEASURABLE
        return d.PerBin(tuple(parameter.name for parameter in gammas))

    def apply_settings(self) -> None:
        declared = self.declared
        for element, name in words(self.measurement, "ConstraintTerm"):
            if (kind := text(element, "Type")) != "Uniform":
                raise ModelError(f"the {kind} ConstraintTerm on '{name}' cannot be represented; only Uniform can")
            declared.change(self.find(f"alpha_{name}", "ConstraintTerm"), constraint=d.Gaussian(UNIFORM_WIDTH))
        for element, name in words(self.measurement, "ParamSetting"):
            is_constant = flag(element, "Const")
            if is_constant and (spelling := element.get("Const")) != "True":
                raise InputError(
                    f"<ParamSetting> has Const={spelling}, which leaves '{name}' floating in ROOT. "
                    "Write True, with a capital T, to fix it, or else False."
                )
            constrained = LUMI if name == "nominalLumi" else name.removeprefix("nom_")
            if name not in declared.parameters and constrained in declared.parameters:
                if "Val" in element.attrib:
                    declared.measured[constrained] = number(element, "Val")
                continue
            self.find(name, "ParamSetting")
            if "Val" in element.attrib:
                declared.change(name, value=number(element, "Val"))
            if is_constant:
                declared.change(name, fixed=True)
        lumi = declared.parameters[LUMI]
        if self.unscaled and not (lumi.fixed and lumi.value == number(self.measurement, "Lumi", "1")):
            self.files.warnings.append(
                f"The samples with NormalizeByTheory=False ({', '.join(dict.fromkeys(self.unscaled))}) do not move "
                "with Lumi. ROOT 6.38 ignores that attribute, so its results can differ."
            )

    def find(self, name: str, tag: str) -> str:
        if name not in (known := self.declared.parameters):
            raise ModelError(f"<{tag}> names '{name}', which is not a parameter. {suggest(name, known)}")
        return name

    def check_norm_factors(self, pois: list[str]) -> None:
        """Refuse definitions that disagree, of which ROOT would take one in silence."""
        given_values = {name for element, name in words(self.measurement, "ParamSetting") if "Val" in element.attrib}
        for node in self.norm_factors:
            name = text(node, "Name")
            if name in pois:  # it floats, whatever its range
                continue
            variable = self.declared.parameters[name]
            lower = number(node, "Low")
            upper = number(node, "High")
            if (lower, upper) != variable.bounds:
                raise ModelError(
                    f"{describe(node)} has both the range [{variable.bounds[0]:g}, {variable.bounds[1]:g}] and "
                    f"[{lower:g}, {upper:g}]: give it the same one everywhere"
                )
            if flag(node, "Const") and not variable.fixed:
                raise ModelError(
                    f"{describe(node)} has Const, which ROOT ignores or rejects. Remove it to let the factor float, "
                    f'or add <ParamSetting Const="True">{name}</ParamSetting> to the measurement.'
                )
            if variable.fixed and name not in given_values and number(node, "Val") != variable.value:
                raise ModelError(f"{describe(node)} is constant at both {variable.value:g} and {node.get('Val')}")


class _Histograms:
    """The histograms of one channel. An element takes its file and folder from its sample, or else the channel."""

    first: Histogram

    def __init__(self, files: XmlFiles, source: Path, channel: Element) -> None:
        self.files = files
        self.source = source
        self.channel = channel

    def gamma_names(self, name: str) -> list[str]:
        return [f"gamma_{name}_bin_{'_'.join(map(str, cell))}" for cell in np.ndindex(self.first.values.shape)]

    def histogram(self, owner: Element, node: Element | None = None, side: str = "") -> Histogram:
        histogram = self._read(owner, node, side)
        self.first = getattr(self, "first", histogram)
        check_same_binning(self.first, histogram)
        return histogram

    def _read(self, owner: Element, node: Element | None = None, side: str = "") -> Histogram:
        file, folder = (owner.get(key, self.channel.get(key, "")) for key in ("InputFile", "HistoPath"))
        node = owner if node is None else node
        file = text(node, f"HistoFile{side}" if side else "InputFile", file)
        own = node.get(f"HistoPath{side}", folder)
        folder = own or (folder if node.tag == "StatError" else "")
        return self.files.histogram(file, f"{folder}/{text(node, f'HistoName{side}')}".strip("/"), self.source)

    def read(self, owner: Element, node: Element | None = None, side: str = "") -> Array:
        return self.histogram(owner, node, side).values.ravel()

    def initial_shape(self, sample: Element, node: Element) -> Array:
        """The start values of a ShapeFactor. As in ROOT, only the number of bins must be the channel's."""
        values = self._read(sample, node).values
        if values.shape != self.first.values.shape:
            raise ModelError(f"{describe(node)}: its initial shape does not have the channel's bins")
        return values.ravel()

    def variances(self, sample: Element, node: Element) -> Array:
        nominal = self.histogram(sample)
        if node.get("HistoName"):
            return (self.read(sample, node) * nominal.values.ravel()) ** 2
        if nominal.variances is None:
            if not are_counts(nominal.values):
                raise InputError(
                    f"{nominal.origin} holds weighted events but no sums of squared weights, so its MC errors are "
                    "unknown. Fill it after Sumw2(), or name a histogram of relative errors in <StatError HistoName>."
                )
            self.files.warnings.append(
                f"{nominal.origin} stores no sums of squared weights. As in ROOT, the square roots of its contents "
                "are taken as its statistical errors, which is wrong if its events have weights."
            )
            return nominal.values.ravel()
        return nominal.variances.ravel()


def _constraint(element: Element, default: str) -> s.ConstraintKind:
    if (word := text(element, "ConstraintType", default)).casefold() not in _CONSTRAINTS:
        raise InputError(f"{describe(element)}: ConstraintType is '{word}', but must be Gaussian or Poisson")
    return _CONSTRAINTS[word.casefold()]
