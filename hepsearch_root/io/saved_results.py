"""A result as a JSON file from which it is read back whole.

Version 2 is an object with the `format`, its `version`, the result's `kind`, the `result` and its `checksum`. The
result is its dataclasses, field by field. A float that JSON lacks is "inf", "-inf" or "nan", and a numpy array is an
object with the keys of `ARRAY_KEYS`. Version 1 is what release 0.1.0 put in a ROOT file; see
`first_results.py`.
"""

import dataclasses
import hashlib
import json
import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from hepsearch_root.errors import InputError
from hepsearch_root.io.documents import explained, parse_json

FORMAT = "hepsearch result"
VERSION = 2

ARRAY_KEYS = ("array of", "shape", "values")
ARRAY_TYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


def saved_text(kind: str, result: Any) -> str:
    fields = _stored(result)
    document = {"format": FORMAT, "version": VERSION, "kind": kind, "checksum": _checksum(fields), "result": fields}
    return json.dumps(document, allow_nan=False) + "\n"


def is_saved_result(path: Path) -> bool:
    beginning = json.dumps({"format": FORMAT})[:-1].encode()
    with path.open("rb") as stream:
        return stream.read(len(beginning)) == beginning


def parse_saved(content: bytes | str) -> dict[str, Any]:
    """The document, if it is a whole result in a version that this release reads."""
    try:
        document = parse_json(content)
    except InputError as error:
        raise InputError(f"this is no saved result, or it is damaged: {error}") from error
    if not (isinstance(document, dict) and document.get("format") == FORMAT):
        raise InputError("this is no saved result. Write one with --save or --root; what --json prints is not whole.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"the result was saved by a newer release, in version {version} of the format. This one reads up to "
            f"{VERSION}: upgrade hepsearch_root."
        )
    if version not in range(1, VERSION + 1) or not isinstance(document.get("result"), dict):
        raise InputError("the saved result is damaged: its 'version' or its 'result' is missing or wrong")
    if version != 1 and document.get("checksum") != _checksum(document["result"]):
        raise InputError("the saved result is damaged, or was edited: it does not match its checksum")
    return document


def restored(result_type: type, fields: Mapping[str, Any]) -> Any:
    """The result that has these stored fields. pydantic builds it from the annotations of its dataclasses."""
    try:
        with explained([fields]):
            (result,) = _adapter(result_type).validate_python((_with_arrays(fields),))
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the saved result is damaged, or is that of a newer release: {error}") from error
    return result


def _stored(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple):
        return [_stored(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: _stored(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _stored(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        parts = ARRAY_TYPES[value.dtype.kind], list(value.shape), _stored(value.ravel().tolist())
        return dict(zip(ARRAY_KEYS, parts, strict=True))
    if isinstance(value, np.generic):
        return _stored(value.item())
    return value


def _with_arrays(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    if tuple(value) == ARRAY_KEYS and value["array of"] in ARRAY_TYPES.values():
        return np.array(value["values"], dtype=value["array of"]).reshape(value["shape"])
    return {key: _with_arrays(item) for key, item in value.items()}


def _checksum(fields: Mapping[str, Any]) -> str:
    """It is that of the contents, so that a file can be indented anew."""
    return "sha256:" + hashlib.sha256(json.dumps(fields).encode()).hexdigest()


@cache
def _adapter(result_type: Any) -> TypeAdapter[Any]:
    """For a tuple of one result, since pydantic takes no configuration for a bare dataclass."""
    return TypeAdapter(tuple[result_type], config=ConfigDict(arbitrary_types_allowed=True, extra="forbid"))
