"""JSON patches and patch sets, which add a signal to a background-only workspace."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired

import jsonpatch
from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from hepsearch_root.errors import InputError, suggest
from hepsearch_root.files import PathLike
from hepsearch_root.io.documents import naming, plain, read_json, validated
from hepsearch_root.model.workspace import InputFile

MAX_COPIED = 50_000_000
"""The characters of JSON that the copy operations of one patch may add. Each can double the document."""


class _Point(TypedDict):
    name: str
    values: list[float | str]


class _Entry(TypedDict):
    metadata: _Point
    patch: list[Any]


class _Metadata(TypedDict):
    labels: list[str]
    digests: dict[Literal["md5", "sha256"], str]


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class _PatchSet(TypedDict):
    metadata: _Metadata
    patches: list[_Entry]
    version: NotRequired[Literal["1.0.0"]]


_PATCH_SET = TypeAdapter(_PatchSet)


@dataclass(frozen=True)
class Patch:
    """Operations from one file. A member of a patch set has a name, and a position such as {"mass": 300}."""

    file: InputFile
    operations: list[Any]
    name: str | None = None
    position: dict[str, float | str] | None = None

    def apply(self, document: Any) -> Any:
        """A patched copy of the document."""
        document, copied = plain(document), 0
        for number, operation in enumerate(plain(self.operations)):
            where = self.file.path + (f", patch '{self.name}'" if self.name else "") + f", operation {number}"
            if not isinstance(operation, dict) or not isinstance(operation.get("path"), str):
                raise InputError(f"{where}: expected an object with 'op' and 'path'")
            try:
                if operation.get("op") == "copy" and "from" in operation:
                    copied += len(json.dumps(jsonpatch.JsonPointer(operation["from"]).resolve(document)))
                if copied <= MAX_COPIED:
                    document = jsonpatch.apply_patch(document, [operation], in_place=True)
            except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, RecursionError) as error:
                reason = str(error).split(" in {")[0][:200]  # the library quotes the whole document
                raise InputError(f"{where}: cannot {operation.get('op')} {operation['path']}: {reason}") from None
            if copied > MAX_COPIED:
                raise InputError(f"{where}: the patch copies more than {MAX_COPIED:,} characters, which is the limit")
        return document


def read_patches(paths: Sequence[PathLike], document: Any) -> list[list[Patch]]:
    """For each file, its one patch, or every member of its patch set after a check that it belongs to `document`."""
    return [list(_read(path, document)) for path in paths]


def select(files: list[list[Patch]], name: str | None) -> list[Patch]:
    """One patch from each file: from a patch set, the one with this name."""
    sets = [members for members in files if members[0].name is not None]
    if name is not None and not sets:
        raise InputError(f"the patch name '{name}' needs a patch set, and none was given")
    for members in sets:
        path, names = members[0].file.path, [str(patch.name) for patch in members]
        if name is None and len(members) > 1:
            raise InputError(f"{path} holds {len(members)} patches: give a patch name, such as {names[0]}")
        if name is not None and name not in names:
            raise InputError(f"{path} has no patch '{name}'. {suggest(name, names)}")
    return [next(p for p in members if name is None or p.name in (None, name)) for members in files]


def _read(path: PathLike, document: Any) -> Iterator[Patch]:
    content, file = read_json(path)
    if isinstance(content, list):
        yield Patch(file, content)
        return
    with naming(path):
        if not isinstance(content, dict) or "patches" not in content:
            raise InputError("this is neither a JSON patch (a list of operations) nor a patch set")
        patch_set = validated(_PATCH_SET, content)
        if not patch_set["patches"]:
            raise InputError("the patch set is empty")
        _check_digests(patch_set["metadata"], document)
        name, count = Counter(entry["metadata"]["name"] for entry in patch_set["patches"]).most_common(1)[0]
        if count > 1:
            raise InputError(f"{count} patches are named '{name}'")
        labels = patch_set["metadata"]["labels"]
        for entry in patch_set["patches"]:
            name, values = entry["metadata"]["name"], entry["metadata"]["values"]
            if len(values) != len(labels):
                raise InputError(f"patch '{name}' has {len(values)} values for the labels {', '.join(labels)}")
            yield Patch(file, entry["patch"], name, dict(zip(labels, values, strict=True)))


def _check_digests(metadata: _Metadata, document: Any) -> None:
    text = json.dumps(document, sort_keys=True, ensure_ascii=False).encode("utf-8", "surrogatepass")
    for algorithm, expected in metadata["digests"].items():
        if (found := hashlib.new(algorithm, text, usedforsecurity=False).hexdigest()) != expected.lower():
            raise InputError(
                f"the patch set was made for another workspace: it expects the {algorithm} digest {expected}, "
                f"and this one has {found}"
            )
