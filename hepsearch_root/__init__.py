"""New-physics searches from ROOT files: discovery, limits, intervals and Bayes factors in one call.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hepsearch_root.version import __version__ as __version__

_COMMANDS = {
    "search": "api.search",
    "fit": "api.search",
    "significance": "api.search",
    "limit": "api.search",
    "contour": "api.contour",
    "compare": "api.compare",
    "power": "api.calibration",
    "belt": "api.calibration",
    "calibrate": "api.calibration",
    "coverage": "api.calibration",
    "inject": "api.inject",
    "rank": "api.selections",
    "bayes": "api.bayes",
    "looks": "api.bayes",
    "bayes_limit": "api.bayes",
    "scan": "api.scan",
    "model_independent": "api.model_independent",
    "spurious": "api.spurious",
    "read_result": "api.read_result",
    "combine": "api.combine",
    "convert": "api.convert",
    "hist": "api.hist",
    "binning": "api.binning",
    "fill": "api.fill",
    "merge_toys": "api.toys",
    "example": "api.example",
}
"""The functions that are also commands, in the order of `--help`, with their modules."""

_HOMES = _COMMANDS | {
    "ComputationError": "errors",
    "HepsearchError": "errors",
    "InputError": "errors",
    "WriteError": "errors",
    "Workspace": "model.workspace",
    "counting": "model.counting",
    "load": "api.load",
    "from_hist": "api.from_hist",
    "Analysis": "builder",
    "load_patch_set": "api.load",
    "hepdata_tables": "api.export",
    "write_hepdata": "api.export",
    "write_root": "api.export",
    "methods": "api.outputs",
    "styled": "api.styles",
    "summary": "api.outputs",
    "write_plots": "api.outputs",
    "write_report": "api.outputs",
    "write_result": "api.outputs",
    "write_tables": "api.outputs",
}

__all__ = sorted([*_HOMES, "plot"])

if TYPE_CHECKING:
    from hepsearch_root.api.bayes import bayes as bayes
    from hepsearch_root.api.bayes import bayes_limit as bayes_limit
    from hepsearch_root.api.bayes import looks as looks
    from hepsearch_root.api.binning import binning as binning
    from hepsearch_root.api.calibration import belt as belt
    from hepsearch_root.api.calibration import calibrate as calibrate
    from hepsearch_root.api.calibration import coverage as coverage
    from hepsearch_root.api.calibration import power as power
    from hepsearch_root.api.combine import combine as combine
    from hepsearch_root.api.compare import compare as compare
    from hepsearch_root.api.contour import contour as contour
    from hepsearch_root.api.convert import convert as convert
    from hepsearch_root.api.example import example as example
    from hepsearch_root.api.export import hepdata_tables as hepdata_tables
    from hepsearch_root.api.export import write_hepdata as write_hepdata
    from hepsearch_root.api.export import write_root as write_root
    from hepsearch_root.api.fill import fill as fill
    from hepsearch_root.api.from_hist import from_hist as from_hist
    from hepsearch_root.api.hist import hist as hist
    from hepsearch_root.api.inject import inject as inject
    from hepsearch_root.api.load import load as load
    from hepsearch_root.api.load import load_patch_set as load_patch_set
    from hepsearch_root.api.model_independent import model_independent as model_independent
    from hepsearch_root.api.outputs import methods as methods
    from hepsearch_root.api.outputs import summary as summary
    from hepsearch_root.api.outputs import write_plots as write_plots
    from hepsearch_root.api.outputs import write_report as write_report
    from hepsearch_root.api.outputs import write_result as write_result
    from hepsearch_root.api.outputs import write_tables as write_tables
    from hepsearch_root.api.read_result import read_result as read_result
    from hepsearch_root.api.scan import scan as scan
    from hepsearch_root.api.search import fit as fit
    from hepsearch_root.api.search import limit as limit
    from hepsearch_root.api.search import search as search
    from hepsearch_root.api.search import significance as significance
    from hepsearch_root.api.selections import rank as rank
    from hepsearch_root.api.spurious import spurious as spurious
    from hepsearch_root.api.styles import styled as styled
    from hepsearch_root.api.toys import merge_toys as merge_toys
    from hepsearch_root.builder import Analysis as Analysis
    from hepsearch_root.errors import ComputationError as ComputationError
    from hepsearch_root.errors import HepsearchError as HepsearchError
    from hepsearch_root.errors import InputError as InputError
    from hepsearch_root.errors import WriteError as WriteError
    from hepsearch_root.model.counting import counting as counting
    from hepsearch_root.model.workspace import Workspace as Workspace
    from hepsearch_root.report import plot as plot


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(f"{__name__}.report.plot")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
