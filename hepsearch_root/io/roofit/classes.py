"""RooFit's classes, and the nodes of HS3 that stand for them.

A RooWorkspace is read and written as a graph of such nodes, so that both formats share one reader and one writer.
"""

from typing import Any, NamedTuple

Node = dict[str, Any]
"""A function or distribution: its `name`, its `type`, and for each input a number, a name or a list of them."""


class RooClass(NamedTuple):
    """`inputs` maps the node's keys, in the order of the constructor, to the names of the class's proxies.

    For a density, `shape` is its kind here, whose arguments are the inputs after the first, the observable.
    """

    name: str
    inputs: dict[str, str]
    shape: str | None = None


def _inputs(text: str) -> dict[str, str]:
    """`key=proxy` for each input, or one word where they are the same."""
    return {word.partition("=")[0]: word.rpartition("=")[2] for word in text.split()}


CLASSES = {
    "gaussian_dist": RooClass("RooGaussian", _inputs("x mean sigma"), "gaussian"),
    "bifurkated_gaussian_dist": RooClass("RooBifurGauss", _inputs("x mean sigmaL sigmaR"), "bifurcated_gaussian"),
    "crystalball_dist": RooClass("RooCBShape", _inputs("m m0 sigma alpha n"), "crystal_ball"),
    "crystalball_doublesided_dist": RooClass(
        "RooCrystalBall",
        _inputs("m=x m0=x0 sigma_L=sigmaL sigma_R=sigmaR alpha_L=alphaL n_L=nL alpha_R=alphaR n_R=nR"),
        "double_crystal_ball",
    ),
    "breit_wigner_dist": RooClass("RooBreitWigner", _inputs("x mean width"), "breit_wigner"),
    "voigtian_dist": RooClass("RooVoigtian", _inputs("x mean width sigma"), "voigtian"),
    "landau_dist": RooClass("RooLandau", _inputs("x mean sigma"), "landau"),
    "lognormal_dist": RooClass("RooLognormal", _inputs("x mu=m0 sigma=k"), "lognormal"),
    "exponential_dist": RooClass("RooExponential", _inputs("x c"), "exponential"),
    "ARGUS_dist": RooClass("RooArgusBG", _inputs("mass=m resonance=m0 slope=c power=p"), "argus"),
    "polynomial_dist": RooClass("RooPolynomial", _inputs("x coefficients=coefList"), "polynomial"),
    "chebychev_dist": RooClass("RooChebychev", _inputs("x coefficients=coefList"), "chebychev"),
    "bernstein_poly_dist": RooClass("RooBernstein", _inputs("x coefficients=coefList"), "bernstein"),
    "uniform_dist": RooClass("RooUniform", _inputs("x")),
    "histogram_dist": RooClass("RooHistPdf", _inputs("x=pdfObs")),
    "generic_dist": RooClass("RooGenericPdf", _inputs("arguments=actualVars")),
    "poisson_dist": RooClass("RooPoisson", _inputs("x mean")),
    "mixture_dist": RooClass("RooAddPdf", _inputs("summands=!pdfs coefficients=!coefficients")),
    "extend_pdf": RooClass("RooExtendPdf", _inputs("pdf norm=n")),
    "product_dist": RooClass("RooProdPdf", _inputs("factors=!pdfs")),
    "binsampling_dist": RooClass("RooBinSamplingPdf", _inputs("observable pdf=inputPdf")),
    "weighted_sum_dist": RooClass("RooRealSumPdf", {}),
    "sum": RooClass("RooAddition", _inputs("summands=!set")),
    "product": RooClass("RooProduct", _inputs("factors=!compRSet")),
    "polynomial": RooClass("RooPolyVar", _inputs("x coefficients=coefList")),
    "generic_function": RooClass("RooFormulaVar", _inputs("arguments=actualVars")),
    "recursive_fraction": RooClass("RooRecursiveFraction", _inputs("fractions=list")),
    "interpolation0d": RooClass("RooStats::HistFactory::FlexibleInterpVar", _inputs("vars=paramList")),
}

TYPE_OF_SHAPE = {entry.shape: kind for kind, entry in CLASSES.items() if entry.shape}

NORM_CODES = {"linear": 0, "exponential": 1, "polynomial": 4}
SHAPE_CODES = {"linear": 0, "quadratic": 2, "polynomial": 4}
"""ROOT's numbers for the interpolations of rates and of templates."""
