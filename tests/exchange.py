"""Models and checks that the tests of the model formats share."""

from dataclasses import replace

import boost_histogram as bh
import numpy as np
import uproot

from hepsearch_root import Workspace
from hepsearch_root.io.expressions.formulas import parse_formula
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.densities import Shape
from hepsearch_root.model.formulas import OBSERVABLE
from hepsearch_root.model.histfactory import expand


def standard_model(lumi_everywhere=True):
    """Every modifier that all four formats hold, with unequal bins, shifted auxiliary data and a fixed bin."""
    lumi = s.Lumi("lumi", 0.03)
    signal = s.Sample("signal", [2.0, 6.0, 3.0], (s.NormFactor("mu"), lumi, s.NormSys("theory", 1.2, 0.7)))
    top = s.Sample(
        "top",
        [30.0, 20.0, 9.0],
        (
            lumi,
            s.NormFactor("k_top"),
            s.NormSys("jes", 1.05, 0.98),
            s.HistoSys("jes", [33.0, 20.5, 8.0], [28.0, 19.0, 9.4]),
            s.HistoSys("pdf", [31.0, 22.0, 9.5], [29.5, 17.0, 8.0]),
            s.StatError("stat_sr", [0.3, 2.0, 1.5], threshold=0.02),
        ),
    )
    other = s.Sample("other", [8.0, 5.0, 4.0], (lumi, s.StatError("stat_sr", [0.2, 1.0, 2.5], threshold=0.02)))
    fakes = s.Sample("fakes", [6.0, 3.0, 2.0], (*[lumi] * lumi_everywhere, s.ShapeSys("fake_rate", [2.0, 0.0, 1.1])))
    control = (
        s.Sample("top", [200.0, 90.0], (lumi, s.NormFactor("k_top"), s.ShapeSys("top_cr", [9.0, 7.0], "gaussian"))),
        s.Sample("multijet", [12.0, 7.0], (lumi, s.ShapeFactor("jets"), s.NormSys("frozen", 1.3, 0.9))),
    )
    sideband = (s.Sample("multijet", [50.0, 30.0], (lumi, s.ShapeFactor("jets"))),)
    spec = s.ModelSpec(
        (
            s.Channel("SR", (signal, top, other, fakes), [100.0, 120.0, 150.0, 300.0], "mass [GeV]"),
            s.Channel("CR", control),
            s.Channel("sideband", sideband),
        ),
        parameters=(s.Parameter("k_top", 1.1, (0.2, 5.0)), s.Parameter("frozen", 0.5, fixed=True)),
    )
    auxiliary = {"theory": 0.4, "lumi": 1.01, "stat_sr[1]": 1.02, "fake_rate[0]": 8.0}
    return Workspace(spec, {"SR": [51, 37, 21], "CR": [240, 101], "sideband": [55, 27]}, auxiliary)


def with_samples(workspace, samples, *settings, **auxiliary):
    """The model with more samples in its first channel. The parameters that it has already stay as they are."""
    first, *others = workspace.spec.channels
    added = expand(s.ModelSpec([s.Channel(first.name, samples)], workspace.pois, settings))
    channels = (replace(first, samples=first.samples + added.channels[0].samples), *others)
    new = [parameter for parameter in added.parameters if parameter.name not in workspace.spec.by_name]
    spec = d.Description(channels, (*workspace.spec.parameters, *new))
    return replace(workspace, spec=spec, auxiliary={**workspace.auxiliary, **auxiliary})


def root_model():
    """Adds what ROOT's formats hold and HistFactory JSON does not: Poisson factors that samples share."""
    samples = []
    for name, errors in ("ww", [1.0, 0.8, 0.5]), ("zz", [0.4, 0.9, 0.2]):
        modifiers = s.Lumi("lumi", 0.03), s.StatError("stat_rare", errors, "poisson")
        samples.append(s.Sample(name, [3.0, 2.0, 1.0], modifiers))
    return with_samples(standard_model(), samples)


def hs3_model():
    """Adds constrained factors, a power of a factor, other normsys interpolations and a wide constraint."""
    modifiers = (
        s.NormFactor("rate"),
        s.NormFactor("efficiency"),
        s.NormFactor("k_top"),
        s.NormFactor("k_top"),
        s.NormSys("power", 1.3, 0.85, "exponential"),
        s.NormSys("line", 1.2, 0.9, "linear"),
    )
    settings = (
        s.Parameter("rate", constraint=s.Poisson(12.5)),
        s.Parameter("efficiency", constraint=s.Gaussian(0.6)),
        s.Parameter("power", constraint=s.Gaussian(2.0)),
    )
    return with_samples(root_model(), [s.Sample("rare", [1.0, 2.0, 1.5], modifiers)], *settings, rate=11.0)


def full_model():
    """Adds all that only a RooWorkspace holds, with a sample that goes negative."""
    modifiers = (
        s.HistoSys("corner", [2.0, 3.5, 1.0], [0.5, 1.8, -3.0], "linear"),
        s.HistoSys("parabola", [1.5, 2.1, 0.4], [0.9, 1.0, 0.1], "quadratic"),
        s.NormSys("line", 1.1, 0.8, "linear"),
        s.NormSys("second_line", 1.15, 0.95, "linear"),
        s.NormSys("free", 1.1, 0.9),
        s.SmoothShape("slope", [[-1.0, 0.0, 1.0], [0.5, -0.5, 0.5]]),
    )
    free = s.Parameter("free", constraint=s.Unconstrained())
    return with_samples(hs3_model(), [s.Sample("odd one", [1.0, 2.0, 0.2], modifiers)], free)


def _value(text, *names):
    return parse_formula(text, {"x": OBSERVABLE} | {name: name for name in names})


def formula_model():
    """Two parameters of interest, and formulas of free, fixed and constrained parameters and of a systematic."""
    samples = [
        s.Sample("signal", [2.0, 6.0], [d.Scale(_value("mu * (1 + 0.3 * c + c^2)", "mu", "c"))]),
        s.Sample("top", [30.0, 20.0], [d.Scale(_value("sqrt(k) * 1.1^jes", "k", "jes")), s.NormSys("jes", 1.1, 0.95)]),
        s.Sample("free", [2.0, 3.0], [d.Overall("flat", 1.5, 0.8, "linear"), d.Overall("flat", 1.1, 0.7, "blended")]),
        s.Sample("fakes", [6.0, 3.0], [d.Scale(_value("exp(-1e-05 * shift) * (1 + pull / 10)", "shift", "pull"))]),
    ]
    settings = [
        s.Parameter("c", 0.5, (-3.0, 3.0)),
        s.Parameter("k", 1.2, (0.1, 9.0)),
        s.Parameter("flat", 0.0, (-1.0, 1.0)),
        s.Parameter("shift", 2e4, fixed=True),
        s.Parameter("pull", 0.0, (-5.0, 5.0), constraint=s.Gaussian(1.0)),
    ]
    return Workspace(s.ModelSpec([s.Channel("SR", samples)], ("mu", "c"), settings), {"SR": [41, 35]})


def datacard_model():
    """The conventions of a datacard: blended rates, a shift of another width, added errors, a split Gaussian."""
    errors = ("mc[0]", "mc[1]", None)
    top = (
        d.Overall("rate", 1.2, 0.9, "blended"),
        d.Overall("lumi", 1.05, 1 / 1.05, "blended"),
        d.Shift("jes", [33.0, 19.0, 7.0], [29.0, 21.5, 8.5], width=0.5),
        d.BinError(errors, [2.0, 1.5, 0.0]),
    )
    fakes = d.Scale("k"), d.BinError(errors, [1.0, 0.5, 0.0]), d.PerBin((None, None, "few[2]"))
    subtracted = d.Shift("jes", [-0.5, 1.0, 0.2], [-1.5, 1.0, 0.6])
    samples = (
        d.Sample("signal", [2.0, 6.0, 3.0], (d.Scale("mu"),)),
        d.Sample("top", [30.0, 20.0, 9.0], top, floor=0.0),
        d.Sample("fakes", [6.0, 3.0, 2.0], fakes),
        d.Sample("subtracted", [-1.0, 1.0, 0.5], (subtracted,)),
    )
    parameters = (
        d.Parameter("mu", 1.0, (0.0, 20.0), nominal=1.0, kind="factor"),
        d.Parameter("k", 1.0, (0.0, 5.0), constraint=d.Gaussian(0.3, 0.1), nominal=1.0, kind="factor"),
        d.Parameter("few[2]", 1.0, (0.0, 9.0), constraint=d.Poisson(4.0), nominal=1.0, kind="shapesys"),
        *(d.Parameter(name, 0.0, constraint=d.Gaussian(1.0), kind="systematic") for name in ("rate", "lumi", "jes")),
        *(d.Parameter(name, 0.0, constraint=d.Gaussian(1.0), kind="staterror") for name in errors[:2]),
    )
    return Workspace(d.Description((d.Channel("SR", samples),), parameters), {"SR": [41, 28, 16]}, pois=["mu"])


def density_model(with_histograms=False):
    """Every kind of density, in coarse bins. Only a RooWorkspace holds the Voigtian, uneven bins and histograms."""
    mean = _value("5 * (1 + 0.01 * scale)", "scale")
    shapes = [
        Shape("gaussian", (mean, "width")),
        Shape("bifurcated_gaussian", (mean, "width", 0.9)),
        Shape("crystal_ball", (mean, "width", -1.2, 4.0)),
        Shape("double_crystal_ball", (mean, "width", 0.7, 1.1, 3.0, 1.5, 5.0)),
        Shape("breit_wigner", (mean, "width")),
        Shape("landau", (3.0, "width")),
        Shape("lognormal", (mean, 1.4)),
        Shape("exponential", ("slope",)),
        Shape("power", ("slope",)),
        Shape("argus", (9.5, "slope", 0.5)),
        Shape("polynomial", (4.0, "slope", 0.02)),
        Shape("chebychev", ("slope", 0.1)),
        Shape("bernstein", (1.0, "width", 0.3)),
        Shape("histogram", (3.0, 1.0), edges=(1.0, 5.0, 9.0)),
        Shape("formula", (_value("x^slope * (1 - x / 13)^3", "slope"),)),
        Shape("sum", ("width",), parts=(Shape("gaussian", (3.0, 0.5)), Shape("exponential", ("slope",)))),
    ]
    edges = [1.0, 3.0, 4.0, 5.0, 6.5, 9.0] if with_histograms else np.linspace(1, 9, 9)
    bins = len(edges) - 1
    if with_histograms:
        shapes.append(Shape("voigtian", (mean, 0.3, "width")))
    rates = [[s.NormFactor("mu"), s.NormSys("theory", 1.2, 0.9)], *[[s.NormFactor("k")]] * (len(shapes) - 1)]
    samples = [
        s.Sample(shape.kind, np.full(bins, 100.0), [*rate, d.Density(shape, edges)])
        for shape, rate in zip(shapes, rates, strict=True)
    ]
    channels = [s.Channel("mass", samples, edges)]
    observed = {"mass": np.round(np.diff(edges) * 190)}
    if with_histograms:
        binned = s.Sample("top", np.full(bins, 40.0), [s.StatError("stat", np.full(bins, 4.0))])
        channels.append(s.Channel("mixed", [samples[0], binned], edges))
        observed["mixed"] = np.array([44, 41, 85, 96, 37])
    settings = [
        s.Parameter("scale", 0.0, (-5.0, 5.0), constraint=s.Gaussian(1.0)),
        s.Parameter("width", 0.6, (0.1, 1.0)),
        s.Parameter("slope", -0.3, (-0.5, 0.0)),
    ]
    return Workspace(s.ModelSpec(channels, "mu", settings), observed)


def random_points(workspace, size=6, seed=0):
    """Points around the start, by name, that reach past +-1 in the systematics."""
    rng = np.random.default_rng(seed)

    def draw(parameter):
        if parameter.fixed:
            return parameter.value
        if parameter.kind == "systematic":
            return rng.uniform(-1.6, 1.6)
        value = parameter.value * rng.uniform(0.9, 1.1) if parameter.value else rng.uniform(-0.3, 0.3)
        return float(np.clip(value, *parameter.bounds))

    return [{parameter.name: draw(parameter) for parameter in workspace.parameters} for _ in range(size)]


def nll_differences(workspace, points):
    """The NLL at each point, less that at the first."""
    nll = workspace.model.nll([[point[name] for name in workspace.model.names] for point in points], workspace.data)
    assert np.isfinite(nll).all()
    return nll - nll[0]


def assert_same_likelihood(original, copy, renamed=None, tolerance=1e-9):
    """`renamed` maps the names of modifiers to those in the copy."""

    def new_name(name):
        stem, bracket, rest = name.partition("[")
        return (renamed or {}).get(stem, stem) + bracket + rest

    points = random_points(original)
    starts = {parameter.name: parameter.value for parameter in copy.parameters}
    moved = [starts | {new_name(name): value for name, value in point.items()} for point in points]
    np.testing.assert_allclose(nll_differences(copy, moved), nll_differences(original, points), atol=tolerance, rtol=0)
    floating = {new_name(parameter.name) for parameter in original.parameters if not parameter.fixed}
    assert {parameter.name for parameter in copy.parameters if not parameter.fixed} == floating


TOP_XML = """<!DOCTYPE Combination SYSTEM 'HistFactorySchema.dtd'>
<Combination OutputFilePrefix="./built">
  <Function Name="k_squared" Expression="k*k" Dependents="k[1,0,4]"/>
  <Input>./config/line.xml</Input>
  <Input>./config/plane.xml</Input>
  <Measurement Name="first" Lumi="2" LumiRelErr="0.05">
    <POI>mu</POI>
    <ParamSetting Const="True" Val="0.5">alpha_frozen</ParamSetting>
    <ParamSetting Val="0.3">nom_alpha_shape</ParamSetting>
    <ConstraintTerm Type="Uniform" RelativeUncertainty="1">wide</ConstraintTerm>
  </Measurement>
</Combination>
"""
LINE_XML = """<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>
<Channel Name="line" InputFile="./data/input.root" HistoPath="line/">
  <Data HistoName="data"/>
  <Sample Name="signal" HistoName="signal">
    <NormFactor Name="mu" Val="1" Low="0" High="5"/>
    <OverallSys Name="wide" High="1.1" Low="0.8"/>
    <ShapeSys Name="gauss" HistoName="relative"/>
  </Sample>
  <Sample Name="top" HistoName="top">
    <StatError Activate="True"/>
    <HistoSys Name="shape" HistoNameHigh="up" HistoNameLow="down"/>
    <OverallSys Name="shape" High="1.04" Low="0.9"/>
    <OverallSys Name="frozen" High="1.2" Low="0.9"/>
    <ShapeSys Name="count" HistoName="relative" ConstraintType="Poisson"/>
  </Sample>
  <Sample Name="subtracted" HistoName="subtracted">
    <StatError Activate="True" HistoName="relative"/>
    <NormFactor Name="k_squared" Val="1" Low="0" High="16"/>
    <ShapeFactor Name="free"/>
  </Sample>
</Channel>
"""
PLANE_XML = """<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>
<Channel Name="plane" InputFile="./data/input.root">
  <Data HistoName="data" HistoPath="plane/"/>
  <StatErrorConfig RelErrorThreshold="0.15" ConstraintType="Gaussian"/>
  <Sample Name="top" HistoName="top" HistoPath="plane/">
    <StatError Activate="True"/>
    <ShapeSys Name="grid" HistoName="relative"/>
  </Sample>
</Channel>
"""


def write_xml_model(folder):
    """HistFactory XML in the usual layout, with ROOT's defaults, a negative bin and a two-dimensional channel."""

    def histogram(values, errors=0.0):
        line = [bh.axis.Variable([0, 1, 3, 6])]
        axes = line if np.ndim(values) == 1 else [bh.axis.Regular(2, 0, 2), bh.axis.Regular(3, 0, 3)]
        made = bh.Histogram(*axes, storage=bh.storage.Weight())
        made.view().value, made.view().variance = values, np.square(errors)
        return made

    for name in "config", "data":
        (folder / name).mkdir()
    with uproot.recreate(folder / "data" / "input.root") as file:
        file["line/data"] = histogram([70, 31, 16])
        file["line/signal"] = histogram([3, 4, 2])
        file["line/top"] = histogram([25, 12, 3], [0.3, 2, 1])
        file["line/up"] = histogram([27, 13, 6])
        file["line/down"] = histogram([24, 10, 0.1])
        file["line/subtracted"] = histogram([5, -1, 2])
        file["line/relative"] = histogram([0.1, 0.0, 0.25])
        file["plane/data"] = histogram([[21, 43, 58], [77, 105, 119]])
        file["plane/top"] = histogram([[10, 20, 30], [40, 50, 60]], [[3, 4, 5], [7, 6, 12]])
        file["plane/relative"] = histogram([[0.05, 0.1, 0.15], [0.2, 0.25, 0.3]])
    for name, text in ("top", TOP_XML), ("line", LINE_XML), ("plane", PLANE_XML):
        (folder / "config" / f"{name}.xml").write_text(text)
    return folder / "config" / "top.xml"
