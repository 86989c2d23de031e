"""The figures. Each is a function of a result that takes `ax=`, and returns the figure."""

from hepsearch_root.report.plot.bayes import bayes_factor, credible_regions, looks, posterior
from hepsearch_root.report.plot.calibration import belt, coverage, p0_p1, size
from hepsearch_root.report.plot.combination import combined_fits, combined_limits
from hepsearch_root.report.plot.comparison import confidence_sets, p_values, selections
from hepsearch_root.report.plot.confidence_regions import channel_strengths, contour
from hepsearch_root.report.plot.injection import injection, injection_pulls
from hepsearch_root.report.plot.model_independent import region_limits
from hepsearch_root.report.plot.parameters import correlations, impacts, profile, pulls, uncertainties
from hepsearch_root.report.plot.plane import exclusion
from hepsearch_root.report.plot.scan import channel_posteriors, limits, local_p, spectrum
from hepsearch_root.report.plot.search import cls, discovery_statistic, intervals, limit_statistic, power
from hepsearch_root.report.plot.shapes import shape_fit, spurious_signal
from hepsearch_root.report.plot.variations import variation
from hepsearch_root.report.plot.yields import post_fit, pre_fit, regions

__all__ = [
    "bayes_factor",
    "belt",
    "channel_posteriors",
    "channel_strengths",
    "cls",
    "combined_fits",
    "combined_limits",
    "confidence_sets",
    "contour",
    "correlations",
    "coverage",
    "credible_regions",
    "discovery_statistic",
    "exclusion",
    "impacts",
    "injection",
    "injection_pulls",
    "intervals",
    "limit_statistic",
    "limits",
    "local_p",
    "looks",
    "p0_p1",
    "p_values",
    "post_fit",
    "posterior",
    "power",
    "pre_fit",
    "profile",
    "pulls",
    "region_limits",
    "regions",
    "selections",
    "shape_fit",
    "size",
    "spectrum",
    "spurious_signal",
    "uncertainties",
    "variation",
]
