"""The product's own model file, `.model.json`: a workspace with nothing lost.

Version 1 is a JSON object with the keys of `_Contents`. The description is its dataclasses, field by field. A formula
is a number, a parameter's name, or an object with `kind` and `arguments`. Infinities are "inf" and "-inf".
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, with_config

from hepsearch_root.errors import InputError
from hepsearch_root.io.documents import validated
from hepsearch_root.model.description import Description
from hepsearch_root.model.treated import TreatedVariation
from hepsearch_root.model.workspace import InputFile, Workspace
from hepsearch_root.results import jsonable

FORMAT = "hepsearch model"
VERSION = 1


@with_config(ConfigDict(extra="forbid"))
@dataclass
class _Contents:
    """The fields of a `Workspace`."""

    spec: Description
    observed: dict[str, list[float | None] | None]
    auxiliary: dict[str, float]
    name: str
    inputs: tuple[InputFile, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    unit: str
    pois: tuple[str, ...]
    poi_ranges: dict[str, tuple[float, float]]
    changes: tuple[str, ...] = ()
    is_simulated: bool = False
    treated: tuple[TreatedVariation, ...] = ()
    two_sided: bool = False
    real_channels: tuple[str, ...] = ()


def is_model_file(document: Any) -> bool:
    return isinstance(document, Mapping) and document.get("format") == FORMAT


def model_file_text(workspace: Workspace) -> str:
    contents = {field.name: getattr(workspace, field.name) for field in fields(_Contents)}
    contents["observed"] = {
        name: None if counts is None else np.array(counts, dtype=float, ndmin=1)
        for name, counts in workspace.observed.items()
    }
    document = {"format": FORMAT, "version": VERSION, **jsonable(contents)}
    return json.dumps(document, allow_nan=False) + "\n"


def from_model_file(document: Mapping[str, Any], inputs: tuple[InputFile, ...] = ()) -> Workspace:
    """The workspace of a parsed file. Its inputs are that file, and then those that the model was first read from."""
    if (version := document.get("version")) != VERSION:
        raise InputError(f"this model file has the version {version}, and this release reads {VERSION}: upgrade it")
    contents = validated(
        _adapter(), {key: value for key, value in document.items() if key not in ("format", "version")}
    )
    contents.inputs = (*inputs, *contents.inputs)
    return Workspace(**vars(contents))


@cache
def _adapter() -> TypeAdapter[_Contents]:
    return TypeAdapter(_Contents)
