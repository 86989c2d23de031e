"""Applying the options that change a model, which `options/edits.py` declares."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from hepsearch_root.errors import InputError
from hepsearch_root.model.channel_choice import ChannelChoice, with_choice
from hepsearch_root.model.edits import with_matching_fixed, with_poi_range, with_pois
from hepsearch_root.model.what_if import with_asimov, with_luminosity, without_data
from hepsearch_root.model.workspace import Workspace
from hepsearch_root.options.declaration import completed, given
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


def _two_sided(workspace: Workspace, options: Mapping[str, Any]) -> Workspace:
    return replace(workspace, two_sided=True)


def channel_choice(options: Mapping[str, Any]) -> ChannelChoice:
    """What the options say of the channels."""
    return ChannelChoice(
        keep=options.get("keep_channel", ()),
        drop=options.get("drop_channel", ()),
        validation=options.get("validation", ()),
    )


def _channels(workspace: Workspace, options: Mapping[str, Any]) -> Workspace:
    return with_choice(workspace, channel_choice(options))


def _lumi_scale(workspace: Workspace, options: Mapping[str, Any]) -> Workspace:
    if options["asimov"] is not None:
        workspace = without_data(workspace)
    return with_luminosity(workspace, options["lumi_scale"])


def _asimov(workspace: Workspace, options: Mapping[str, Any]) -> Workspace:
    return with_asimov(workspace, options["asimov"])


def _stat_only(workspace: Workspace, options: Mapping[str, Any]) -> Workspace:
    from hepsearch_root.procedures.held_fits import with_statistics_only

    minimizer = options.get("minimizer", "newton")
    return with_statistics_only(workspace, minimizer, without_signal=options.get("background_only", False))


EDITS: dict[str, Edit] = {
    "poi": _pois,
    "poi_range": _poi_ranges,
    "two_sided": _two_sided,
    "fix": _fix,
    "keep_channel": _channels,
    "drop_channel": _channels,
    "validation": _channels,
    "lumi_scale": _lumi_scale,
    "asimov": _asimov,
    "stat_only": _stat_only,
}
"""What each option does when it is given, in the order in which they act.

Asimov data are those of the model as it was changed, and the best fit of `stat_only` is that to the final data.
"""


def edited(workspace: Workspace, options: ModelEdits) -> Workspace:
    """The model as the options change it. Options that share an edit make it once."""
    asked = given(ModelEdits, options)
    for edit in dict.fromkeys(edit for name, edit in EDITS.items() if name in asked):
        workspace = edit(workspace, options)
    return workspace


def edited_by_keywords(workspace: Workspace, keywords: Mapping[str, Any]) -> Workspace:
    """The same for options that are not checked yet, as the methods of a workspace give them."""
    return edited(workspace, completed(ModelEdits, keywords))
