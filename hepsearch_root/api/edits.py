"""Applying the options that change a model, which `options/edits.py` declares."""

from collections.abc import Callable, Mapping
from typing import Any

from hepsearch_root.errors import InputError
from hepsearch_root.model.edits import with_matching_fixed, with_poi_range, with_pois
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.options.declaration import given
from hepsearch_root.options.edits import ModelEdits

Edit = Callable[[Workspace, ModelEdits], Workspace]


def _pois(workspace: Workspace, options: Mapping[str, Any]) -> Workspace:
    return with_pois(workspace, options["poi"])


def _poi_ranges(workspace: Workspace, options: Mapping[str, Any]) -> Workspace:
    for name, bounds in options["poi_range"].items():
        workspace = with_poi_range(workspace, name or workspace.poi, bounds)
    return workspace


def _fix(workspace: Workspace, options: Mapping[str, Any]) -> Workspace:
    if not options["fix"]:
        return workspace
    fixed = with_matching_fixed(workspace, options["fix"])
    if options["poi"] and fixed.poi != workspace.poi:
        raise InputError(f"'{workspace.poi}' cannot be both tested and fixed")
    return fixed


EDITS: dict[str, Edit] = {"poi": _pois, "poi_range": _poi_ranges, "fix": _fix}
"""What each option does when it is given, in the order in which they act."""


def edited(workspace: Workspace, options: ModelEdits) -> Workspace:
    """The model as the options change it."""
    asked = given(ModelEdits, options)
    for name, edit in EDITS.items():
        if name in asked:
            workspace = edit(workspace, options)
    return workspace
