"""Reading a model's file, and JSON in particular, with limits and with errors that name the place."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.files import PathLike
from hepsearch_root.model.workspace import InputFile

MAX_BYTES = 1 << 30
"""The largest JSON or XML file. The largest published patch sets are below half of this."""

STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

Shape = TypeVar("Shape")


@contextmanager
def naming(place: PathLike) -> Iterator[None]:
    """Begin the message of every input error in the block with `place`, unless it names it already."""
    try:
        yield
    except InputError as error:
        if re.search(rf"(^|\s){re.escape(str(place))}[\s:,]", str(error)):
            raise
        raise type(error)(f"{place}: {error}") from error


def read_bytes(path: PathLike) -> tuple[bytes, InputFile]:
    """The content of a file, and its record for `Workspace.inputs`."""
    try:
        if (size := Path(path).stat().st_size) > MAX_BYTES:
            raise InputError(f"{path} has {size:,} bytes; the limit is {MAX_BYTES:,}")
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return content, InputFile(str(path), f"sha256:{hashlib.sha256(content).hexdigest()}")


def read_json(path: PathLike) -> tuple[Any, InputFile]:
    content, record = read_bytes(path)
    with naming(path):
        return parse_json(content), record


def parse_json(content: bytes | str) -> Any:
    """Strict JSON: a repeated key, NaN and Infinity are errors."""
    if not content.strip():
        raise InputError("the file is empty")
    try:
        return json.loads(content, object_pairs_hook=_object, parse_constant=_constant)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8 text; save the file as UTF-8") from error
    except RecursionError as error:
        raise InputError("the JSON is nested hundreds of levels deep, which no model needs") from error
    except ValueError as error:
        raise InputError("the JSON holds a number with thousands of digits") from error


def plain(document: Any) -> Any:
    """A copy, as JSON would hold it, of a document made in Python: arrays and tuples become lists."""
    try:
        return json.loads(json.dumps(document, default=lambda array: array.tolist()))
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the document holds something that JSON cannot: {error}") from error


def validated(shape: TypeAdapter[Shape], document: Any) -> Shape:
    """The document, if it has this shape. Otherwise an error for its first fault."""
    with explained(document):
        return shape.validate_python(document)


@contextmanager
def explained(document: Any) -> Iterator[None]:
    """Turn pydantic's complaints about the document into one input error."""
    try:
        yield
    except ValidationError as error:
        faults = error.errors(include_url=False)
        # A misspelt key is both unknown and missing, and the unknown one is the more telling.
        fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
        *path, key = fault["loc"] or ("",)
        if fault["type"] == "missing":
            problem = f"'{key}' is missing"
        elif fault["type"] == "extra_forbidden":
            missing = [str(f["loc"][-1]) for f in faults if f["type"] == "missing" and list(f["loc"][:-1]) == path]
            problem = f"unknown key '{key}'" + (f". {suggest(str(key), missing)}" if missing else "")
        elif fault["type"] == "value_error":
            path = list(fault["loc"])
            problem = str(fault["ctx"]["error"])
        elif fault["type"].startswith("union_tag"):
            path = list(fault["loc"])
            context = fault["ctx"]
            known = context.get("expected_tags", "").replace("'", "").split(", ")
            tag = context.get("tag")
            problem = "'type' is missing" if tag is None else f"unknown type '{tag}'. {suggest(tag, known)}"
        else:
            path = list(fault["loc"])
            found = fault["input"]
            shown = "" if isinstance(found, dict | list) else f", not {json.dumps(found, default=repr)[:40]}"
            problem = fault["msg"].replace("Input should be", "expected") + shown
        raise InputError(": ".join(filter(None, (_place(document, path), problem)))) from None


def _place(document: Any, path: Sequence[str | int]) -> str:
    """A path in words, such as "channel 'SR', sample 'top', data[2]"."""
    words: list[str] = []
    for step in path:
        if isinstance(document, dict) and step in document:
            document = document[step]
            words.append(str(step))
        elif isinstance(document, list) and isinstance(step, int) and step < len(document):
            document = document[step]
            owner = words.pop() if words else "entry"
            name = document.get("name") if isinstance(document, dict) else None
            one = "axis" if owner == "axes" else owner.removesuffix("s")
            words.append(f"{one} '{name}'" if isinstance(name, str) else f"{owner}[{step}]")
    return ", ".join(words)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = f"the object named '{found['name']}'" if isinstance(found.get("name"), str) else "one object"
        raise InputError(f"{owner} has the key '{key}' twice")
    return found


def _constant(word: str) -> NoReturn:
    raise InputError(f"it holds {word}, which is not a number that JSON or a likelihood allows")
