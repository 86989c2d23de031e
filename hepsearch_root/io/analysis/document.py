"""From YAML text to a validated `Analysis`."""

from collections.abc import Iterable
from typing import Any

from pydantic import TypeAdapter
from ruamel.yaml import YAML, nodes, tokens
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.analysis.schema import Analysis, Empty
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
_YAML_TAG = "tag:yaml.org,2002:"
_NEVER_NULL = ("blind", "samples", "channels")
"""Even a written `null` is refused here: it reads as "none", but would mean "open" or "all"."""


class _Whole(int):
    """A number that keeps its spelling, such as 010, for where it is a name."""

    written: str


class _Real(float):
    """A number that keeps its spelling, such as 0.50 or 1e3, for where it is a name."""

    written: str


class _Constructor(SafeConstructor):
    """YAML's safe types, but keys stay text as written, and an empty value is told from a missing one."""

    def construct_document(self, node: Any) -> Any:
        waiting = [node]
        seen = set()
        while waiting:
            part = waiting.pop()
            if id(part) in seen:
                continue
            seen.add(id(part))
            if isinstance(part, nodes.MappingNode):
                _settle_keys(part)
                waiting += [value for _, value in part.value]
            elif isinstance(part, nodes.SequenceNode):
                waiting += part.value
        return super().construct_document(node)

    def number(self, node: Any) -> _Whole | _Real:
        is_whole = node.tag == f"{_YAML_TAG}int"
        number = _Whole(self.construct_yaml_int(node)) if is_whole else _Real(self.construct_yaml_float(node))
        number.written = node.value
        return number

    def null(self, node: Any) -> Empty | None:
        return None if node.value else Empty.EMPTY


_Constructor.add_constructor(f"{_YAML_TAG}int", _Constructor.number)
_Constructor.add_constructor(f"{_YAML_TAG}float", _Constructor.number)
_Constructor.add_constructor(f"{_YAML_TAG}null", _Constructor.null)
_Constructor.add_constructor(f"{_YAML_TAG}timestamp", _Constructor.construct_yaml_str)


def _settle_keys(mapping: nodes.MappingNode) -> None:
    """Make each key text, and refuse one that is given twice. The library's own check is off beside a `<<`."""
    names = set()
    for i, (key, value) in enumerate(mapping.value):
        line = key.start_mark.line + 1
        if not isinstance(key, nodes.ScalarNode):
            raise InputError(f"not valid YAML at line {line}: a key is a list or a mapping{_ADVICE}")
        if key.value in names:
            raise InputError(f'not valid YAML at line {line}: found duplicate key "{key.value}"')
        names.add(key.value)
        if key.value in _NEVER_NULL and value.tag == f"{_YAML_TAG}null":
            value = nodes.ScalarNode(value.tag, "", value.start_mark, value.end_mark)
        if key.tag != f"{_YAML_TAG}merge":
            key = nodes.ScalarNode(f"{_YAML_TAG}str", key.value, key.start_mark, key.end_mark)
        mapping.value[i] = (key, value)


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
        yaml.Constructor = _Constructor
        _check_tokens(yaml.scan(content))
        return yaml.load(content)
    except InputError:
        raise
    except MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = " ".join(str(error.problem).partition(" with value")[0].split())
        advice = _ADVICE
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
    level = [tree]
    seen = 0
    for _ in range(MAX_DEPTH):
        groups = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if (seen := seen + sum(map(len, groups))) > MAX_VALUES:
            raise InputError(f"it holds more than {MAX_VALUES:,} values, which is the limit")
        if not (level := [item for group in groups for item in group]):
            return
    raise InputError(_TOO_DEEP)
