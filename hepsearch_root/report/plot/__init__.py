"""The figures. Each is a function of a result that takes `ax=`, and returns the figure."""

from hepsearch_root.report.plot.parameters import correlations, impacts, profile, pulls, uncertainties
from hepsearch_root.report.plot.search import cls, discovery_statistic, intervals, limit_statistic, power
from hepsearch_root.report.plot.yields import post_fit, pre_fit

__all__ = [
    "cls",
    "correlations",
    "discovery_statistic",
    "impacts",
    "intervals",
    "limit_statistic",
    "post_fit",
    "power",
    "pre_fit",
    "profile",
    "pulls",
    "uncertainties",
]
