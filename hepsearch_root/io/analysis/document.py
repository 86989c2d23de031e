"""From YAML text to a validated `Analysis`."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.analysis.schema import Analysis
from hepsearch_root.model.workspace import InputFile

MAX_BYTES = 5_000_000
MAX_VALUES = 2_000_000
"""The values in a file once its YAML aliases are expanded."""
MAX_DEPTH = 30


def read_document(path: PathLike) -> tuple[Analysis, InputFile]:
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for an analysis file")
    with naming(str(path)):
        tree = _parse(content)
        if not isinstance(tree, dict):
            raise InputError("an analysis file is a mapping with the keys 'channels', 'data' and 'samples'")
        _check_size(tree)
        analysis = validated(tree)
    return analysis, InputFile(str(path), f"sha256:{hashlib.sha256(content).hexdigest()}")


def validated(tree: dict[str, Any]) -> Analysis:
    try:
        return Analysis.model_validate(tree)
    except ValidationError as error:
        problem = max(error.errors(), key=lambda item: item["type"] == "value_error")
        text = "this key is needed" if problem["type"] == "missing" else problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("missing", "value_error") and isinstance(problem["input"], str | int | float):
            text += f", not {problem['input']!r}"
        keys = _keys(tree, problem["loc"]) + [str(key) for key in problem["loc"][-1:] if problem["type"] == "missing"]
        raise InputError(f"{' > '.join(keys)}: {text}" if keys else text) from error


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Begin the message of any input error with the place."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise type(error)(f"{place}: {error}") from error


def _parse(content: bytes) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = " ".join(str(error.problem).split(" with value")[0].split())
        advice = (
            ""
            if "duplicate" in problem
            else ". Indent with spaces, and quote text that starts with ! { [ * @ or holds ': '."
        )
        raise InputError(f"{line}this is not valid YAML: {problem}{advice}") from error
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"this is not YAML text in UTF-8: {str(error).splitlines()[0]}") from error
    except RecursionError as error:
        raise InputError(f"it nests more than {MAX_DEPTH} levels deep, which is the limit") from error


def _check_size(tree: Any) -> None:
    level, seen = [tree], 0
    for _ in range(MAX_DEPTH):
        groups = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if (seen := seen + sum(map(len, groups))) > MAX_VALUES:
            raise InputError(f"it holds more than {MAX_VALUES:,} values, which is the limit")
        if not (level := [item for group in groups for item in group]):
            return
    raise InputError(f"it nests more than {MAX_DEPTH} levels deep, which is the limit")


def _keys(tree: Any, location: Sequence[str | int]) -> list[str]:
    """The steps of pydantic's location that the user wrote: it adds others for short forms and unions."""
    keys = []
    for step in location:
        if isinstance(tree, dict) and step in tree:
            keys.append(str(step))
        elif isinstance(tree, list) and isinstance(step, int) and step < len(tree):
            keys.append(f"item {step + 1}")
        else:
            continue
        tree = tree[step]
    return keys
