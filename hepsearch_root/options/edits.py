"""Options that change a model once it is read. `api/edits.py` applies them."""

from typing import TypedDict


class ModelEdits(TypedDict, total=False):
    """Every command that takes a SOURCE takes these, whatever the source's format."""
