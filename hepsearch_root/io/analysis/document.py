"""From YAML text to a validated `Analysis`."""

from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter
from ruamel.yaml import YAML, tokens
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

_OPENING = (
    tokens.BlockMappingStartToken,
    tokens.BlockSequenceStartToken,
    tokens.FlowMappingStartToken,
    tokens.FlowSequenceStartToken,
)
_CLOSING = (tokens.BlockEndToken, tokens.FlowMappingEndToken, tokens.FlowSequenceEndToken)
_TOO_DEEP = f"it nests more than {MAX_DEPTH} levels deep, which is the limit"
_ADVICE = (
    ". Indent with spaces, and put quotes around text that starts with one of !{[*@ or holds ': '. "
    "Between braces, a comma or a square bracket needs them too."
)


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
        yaml = YAML(typ="safe", pure=True)
        _check_tokens(yaml.scan(content))
        return yaml.load(content)
    except InputError:
        raise
    except MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(str(error.problem).partition(" with value")[0].split())
        advice = "" if "duplicate" in problem else _ADVICE
        if "\N{NO-BREAK SPACE}".encode() in content:
            advice = ". The file has no-break spaces, as text copied from a web page does: make them plain spaces."
        raise InputError(f"not valid YAML{line}: {problem}{advice}") from error
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"not YAML text in UTF-8: {str(error).splitlines()[0]}") from error


def _check_tokens(found: Iterable[tokens.Token]) -> None:
    depth = 0
    for token in found:
        depth += isinstance(token, _OPENING) - isinstance(token, _CLOSING)
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        # YAML takes the '!' of `selection: ! passed` for a tag, and would drop it without a word.
        if isinstance(token, tokens.TagToken):
            raise InputError(f"not valid YAML at line {token.start_mark.line + 1}: a value starts with '!'{_ADVICE}")


def _check_size(tree: Any) -> None:
    level, seen = [tree], 0
    for _ in range(MAX_DEPTH):
        groups = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if (seen := seen + sum(map(len, groups))) > MAX_VALUES:
            raise InputError(f"it holds more than {MAX_VALUES:,} values, which is the limit")
        if not (level := [item for group in groups for item in group]):
            return
    raise InputError(_TOO_DEEP)
