"""Applying the options that change a model, which `options/edits.py` declares."""

from collections.abc import Callable

from hepsearch_root.model.workspace import Workspace
from hepsearch_root.options.declaration import given
from hepsearch_root.options.edits import ModelEdits

Edit = Callable[[Workspace, ModelEdits], Workspace]

EDITS: dict[str, Edit] = {}
"""What each option does when it is given, in the order in which they act."""


def edited(workspace: Workspace, options: ModelEdits) -> Workspace:
    """The model as the options change it."""
    asked = given(ModelEdits, options)
    for name, edit in EDITS.items():
        if name in asked:
            workspace = edit(workspace, options)
    return workspace
