"""From YAML text to a validated `Analysis`."""

from typing import Any

from pydantic import TypeAdapter
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.analysis.schema import Analysis
from hepsearch_root.io.documents import naming, read_bytes, validated
from hepsearch_root.model.workspace import InputFile

MAX_BYTES = 5_000_000
MAX_VALUES = 2_000_000
"""The values in a file once its YAML aliases are expanded."""
MAX_DEPTH = 30

_ADVICE = ". Indent with spaces, and put quotes around text that starts with one of !{[*@ or holds ': '."


def read_document(path: PathLike) -> tuple[Analysis, InputFile]:
    content, file = read_bytes(path)
    with naming(path):
        if len(content) > MAX_BYTES:
            raise InputError(f"it has {len(content):,} bytes; the limit for an analysis file is {MAX_BYTES:,}")
        tree = _parse(content)
        if not isinstance(tree, dict):
            raise InputError("an analysis file is a mapping with the keys 'channels', 'data' and 'samples'")
        _check_size(tree)
        return validated(TypeAdapter(Analysis), tree), file


def _parse(content: bytes) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(str(error.problem).partition(" with value")[0].split())
        raise InputError(f"not valid YAML{line}: {problem}{'' if 'duplicate' in problem else _ADVICE}") from error
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"not YAML text in UTF-8: {str(error).splitlines()[0]}") from error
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
