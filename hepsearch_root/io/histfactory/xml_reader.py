"""HistFactory XML with its ROOT files, with the conventions of hist2workspace of ROOT 6.38."""

import re
from contextlib import ExitStack
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from hepsearch_root.errors import InputError, ModelError, suggest
from hepsearch_root.files import PathLike
from hepsearch_root.io.documents import naming
from hepsearch_root.io.histfactory.conventions import choose_measurement
from hepsearch_root.io.histfactory.xml_files import XmlFiles, describe, flag, number, text, words
from hepsearch_root.io.histograms import Histogram, are_counts, check_same_binning
from hepsearch_root.io.roofit import flat as f
from hepsearch_root.io.roofit.assemble import assemble
from hepsearch_root.model import spec as s
from hepsearch_root.model.workspace import Workspace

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
    pois = [name for _, name in words(measurements[position], "POI")]
    if poi is None and len(pois) != 1:
        raise ModelError(f"the measurement has {len(pois)} parameters of interest {pois}: name one with the poi option")
    poi = poi or pois[0]
    reader.apply_settings()
    reader.check_norm_factors(poi)
    model = f.FlatModel(channels, reader.variables, poi, True, list(dict.fromkeys(files.warnings)))
    return assemble(model, Path(path).stem, tuple(files.inputs))


class _Reader:
    """Collects the variables under ROOT's names."""

    def __init__(self, files: XmlFiles, top: Element, measurement: Element) -> None:
        self.files = files
        self.measurement = measurement
        self.functions = {text(element, "Name"): element for element in top.findall("Function")}
        self.unscaled: list[str] = []
        self.shape_factors: dict[str, list[f.Variable]] = {}
        self.norm_factors: list[Element] = []
        lumi = number(measurement, "Lumi", "1")
        error = number(measurement, "LumiRelErr", "0.1")
        if not (lumi > 0 and error >= 0):
            raise ModelError(f"{describe(measurement)}: Lumi must be above 0, and LumiRelErr 0 or more")
        constraint = s.Gaussian(lumi * error) if error else None
        self.variables = {LUMI: f.Variable(lumi, 0.0, 10 * lumi, not error, constraint, lumi)}

    def channel(self, source: Path) -> f.FlatChannel:
        element = self.files.parse(source, "Channel")
        with naming(source):
            if element.find("Sample") is None:
                raise ModelError(f"{describe(element)} has no samples")
            histograms = _Histograms(self.files, source, element)
            name = text(element, "Name")
            samples = [self.sample(node, histograms) for node in element.findall("Sample")]
            if simulated := [sample for sample in samples if sample.errors is not None]:
                config = (element.findall("StatErrorConfig") or [Element("StatErrorConfig")])[-1]
                gammas = f.mc_gammas(
                    simulated, _constraint(config, "Poisson"), number(config, "RelErrorThreshold", "0.05")
                )
                term = self.per_bin(f"stat_{name}", gammas, histograms, statistical=True)
                for sample in simulated:
                    sample.terms.append(term)
            data = element.find("Data")  # any further one is an extra dataset, which is not fitted
            if data is None:
                self.files.warnings.append(f"Channel '{name}' has no <Data>, so it is treated as blinded.")
            observed = None if data is None else histograms.read(data).tolist()
            axes = histograms.first.axes
            edges, label = (axes[0].edges.tolist(), axes[0].title) if len(axes) == 1 else (None, "")
            return f.FlatChannel(name, samples, observed, edges, label)

    def sample(self, node: Element, histograms: "_Histograms") -> f.FlatSample:
        name = text(node, "Name")
        with naming(f"sample '{name}'"):
            sample = f.FlatSample(name, histograms.read(node).tolist(), self.luminosity(node))
            for child in node:
                sample.terms += self.terms(child, node, histograms)
            statistical = node.findall("StatError")
            if statistical and flag(statistical[-1], "Activate"):
                sample.errors = np.sqrt(histograms.variances(node, statistical[-1])).tolist()
        return sample

    def luminosity(self, sample: Element) -> list[f.Term]:
        """A sample that is not normalised by theory takes the nominal luminosity, without its uncertainty."""
        if flag(sample, "NormalizeByTheory", "True"):
            return [f.Factor(LUMI)]
        self.unscaled.append(text(sample, "Name"))
        nominal = number(self.measurement, "Lumi", "1")
        if nominal == 1:
            return []
        self.variables.setdefault(FIXED_LUMI, f.Variable(nominal, 0.0, fixed=True))
        return [f.Factor(FIXED_LUMI)]

    def shape_factor(self, node: Element, sample: Element, histograms: "_Histograms") -> f.PerBin:
        lower = number(node, "Low", "0")
        upper = number(node, "High", str(SHAPEFACTOR_RANGE))
        values = [number(node, "Val", "1")] * histograms.first.values.size
        if node.attrib.keys() & {"HistoName", "InputFile", "HistoPath"}:
            values = histograms.initial_shape(sample, node).tolist()
        variables = [f.Variable(value, lower, upper, flag(node, "Const")) for value in values]
        for variable in variables:
            if not lower <= variable.value <= upper:
                raise ModelError(f"{describe(node)}: the value {variable.value:g} is outside [{lower:g}, {upper:g}]")
        term = self.per_bin(text(node, "Name"), variables, histograms)
        if node.attrib.keys() != {"Name"}:  # a bare name only shares the factors that another element sets up
            if self.shape_factors.setdefault(term.name, variables) != variables:
                raise ModelError(f"{describe(node)} is given twice, with different values, ranges or Const")
            self.variables.update(zip(term.parameters, variables, strict=True))
        return term

    def terms(self, node: Element, sample: Element, histograms: "_Histograms") -> list[f.Term]:
        if node.tag == "StatError":
            return []
        name = text(node, "Name")
        if node.tag == "NormFactor":
            return list(self.factors(node))
        if node.tag == "ShapeFactor":
            return [self.shape_factor(node, sample, histograms)]
        if node.tag == "ShapeSys":
            gammas = [f.gamma(x, _constraint(node, "Gaussian")) for x in histograms.read(sample, node).tolist()]
            return [self.per_bin(name, gammas, histograms)]
        alpha = f"alpha_{name}"
        self.variables.setdefault(alpha, f.Variable(0.0, -ALPHA_RANGE, ALPHA_RANGE, constraint=s.Gaussian(1.0)))
        if node.tag == "OverallSys":
            return [f.Overall(alpha, number(node, "High"), number(node, "Low"))]
        up, down = (histograms.read(sample, node, side).tolist() for side in ("High", "Low"))
        return [f.Shift(alpha, up, down)]

    def factors(self, node: Element) -> list[f.Factor]:
        name = text(node, "Name")
        if name not in self.functions:
            variable = f.Variable(number(node, "Val"), number(node, "Low"), number(node, "High"))
            self.variables.setdefault(name, variable)
            self.norm_factors.append(node)
            return [f.Factor(name)]
        function = self.functions[name]
        declared = re.findall(r"(\w+)\s*\[([^\]]*)\]", text(function, "Dependents"))
        for dependent, numbers in declared:
            self.variables.setdefault(dependent, _factory_variable(function, numbers))
        names = text(function, "Expression").replace(" ", "").split("*")
        if not self.variables.keys() >= set(names):
            raise ModelError(f"{describe(function)} cannot be represented: it is not a product of parameters")
        return list(map(f.Factor, names))

    def per_bin(
        self, name: str, variables: list[f.Variable], histograms: "_Histograms", statistical: bool = False
    ) -> f.PerBin:
        cells = np.ndindex(histograms.first.values.shape)
        parameters = tuple(f"gamma_{name}_bin_{'_'.join(map(str, cell))}" for cell in cells)
        for parameter, variable in zip(parameters, variables, strict=True):
            if self.variables.setdefault(parameter, variable).constraint != variable.constraint:
                raise ModelError(f"'{name}' is used again with other errors or as another kind of modifier")
        return f.PerBin(name, parameters, statistical)

    def apply_settings(self) -> None:
        for element, name in words(self.measurement, "ConstraintTerm"):
            if (kind := text(element, "Type")) != "Uniform":
                raise ModelError(f"the {kind} ConstraintTerm on '{name}' cannot be represented; only Uniform can")
            self.find(f"alpha_{name}", "ConstraintTerm").constraint = s.Gaussian(UNIFORM_WIDTH)
        for element, name in words(self.measurement, "ParamSetting"):
            is_constant = flag(element, "Const")
            if is_constant and (spelling := element.get("Const")) != "True":
                raise InputError(
                    f"<ParamSetting> has Const={spelling}, which leaves '{name}' floating in ROOT. "
                    "Write True, with a capital T, to fix it, or else False."
                )
            constrained = LUMI if name == "nominalLumi" else name.removeprefix("nom_")
            is_global = name not in self.variables and constrained in self.variables
            variable = self.find(constrained if is_global else name, "ParamSetting")
            if "Val" in element.attrib:
                setattr(variable, "measured" if is_global else "value", number(element, "Val"))
            if is_constant and not is_global:
                variable.fixed = True
        lumi = self.variables[LUMI]
        if self.unscaled and not (lumi.fixed and lumi.value == number(self.measurement, "Lumi", "1")):
            self.files.warnings.append(
                f"The samples with NormalizeByTheory=False ({', '.join(dict.fromkeys(self.unscaled))}) do not move "
                "with Lumi. ROOT 6.38 ignores that attribute, so its results can differ."
            )

    def find(self, name: str, tag: str) -> f.Variable:
        if name not in self.variables:
            raise ModelError(f"<{tag}> names '{name}', which is not a parameter. {suggest(name, self.variables)}")
        return self.variables[name]

    def check_norm_factors(self, poi: str) -> None:
        """Refuse definitions that disagree, of which ROOT would take one in silence."""
        given_values = {name for element, name in words(self.measurement, "ParamSetting") if "Val" in element.attrib}
        for node in self.norm_factors:
            name = text(node, "Name")
            if name == poi:  # it floats, whatever its range
                continue
            variable = self.variables[name]
            lower = number(node, "Low")
            upper = number(node, "High")
            if (lower, upper) != (variable.lower, variable.upper):
                raise ModelError(
                    f"{describe(node)} has both the range [{variable.lower:g}, {variable.upper:g}] and "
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
        self.files, self.source, self.channel = files, source, channel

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

    def read(self, owner: Element, node: Element | None = None, side: str = "") -> s.Array:
        return self.histogram(owner, node, side).values.ravel()

    def initial_shape(self, sample: Element, node: Element) -> s.Array:
        """The start values of a ShapeFactor. As in ROOT, only the number of bins must be the channel's."""
        values = self._read(sample, node).values
        if values.shape != self.first.values.shape:
            raise ModelError(f"{describe(node)}: its initial shape does not have the channel's bins")
        return values.ravel()

    def variances(self, sample: Element, node: Element) -> s.Array:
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


def _factory_variable(function: Element, numbers: str) -> f.Variable:
    """RooFit's factory reads x[value], x[low, high] and x[value, low, high]."""
    try:
        match [float(word) for word in numbers.split(",")]:
            case [value]:
                return f.Variable(value, fixed=True)
            case [low, high]:
                return f.Variable((low + high) / 2, low, high)
            case [value, low, high]:
                return f.Variable(value, low, high)
    except ValueError:
        pass
    raise InputError(f"{describe(function)}: [{numbers}] is not a value or a range")
