"""Bundles of named arrays, which a kernel receives as one pointer.

A bundle is a dataclass whose fields are annotated `Indices`, `Floats`, `PerToy`, `PerToyFlags` or `Count`. In a kernel,
`bundle.field[i]` reads an entry, with no check of bounds. An entry of a per-toy field holds all lanes, and
`bundle.field[i, lane]` is one of them.

numba would pass a tuple of arrays as seven words for each, which made calls slow and compilation slower.
"""

import operator
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
    unbox,
)
from numpy.typing import NDArray

from hepsearch_root.numerics.kernels.lanes import LANES, MASKS, REALS

Count = Annotated[int, "count"]
Indices = Annotated[Any, "indices"]
Floats = Annotated[Any, "floats"]
PerToy = Annotated[Any, "per toy"]
"""An array of (entry, lane), from `per_toy`."""

PerToyFlags = Annotated[Any, "flags"]
"""The same, with booleans held as 0 and 1."""

_WORD = ir.IntType(64)
_DOUBLE = ir.DoubleType()
_CACHE_LINE = 64


def per_toy(size: int, lanes: int) -> NDArray[np.float64]:
    """Zeros for a per-toy field, placed so that no entry straddles two cache lines."""
    block = np.zeros(size * lanes + _CACHE_LINE // 8)
    first = -block.ctypes.data % _CACHE_LINE // 8
    return block[first : first + size * lanes].reshape(size, lanes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Bundle:
    """The base of bundles. `lanes` is 1 or `LANES`. Plain fields take anything that numpy can turn into their type."""

    lanes: Count = 1

    def __post_init__(self) -> None:
        kind = _bundle_type(type(self), self.lanes)  # type: ignore[arg-type]
        words = []
        for name, holds in kind.contents:
            value = getattr(self, name)
            if holds == "count":
                words += [value, 0]
                continue
            if holds in ("indices", "floats"):
                value = np.ascontiguousarray(value, dtype=np.int32 if holds == "indices" else np.float64)
                object.__setattr__(self, name, value)
            elif value.shape[1:] != (self.lanes,):
                raise ValueError(f"{name} has the shape {value.shape}, in a bundle of {self.lanes} lanes")
            words += [value.ctypes.data, value.size if holds in ("indices", "floats") else len(value)]
        table = np.array(words, dtype=np.int64)
        vars(self).update(_table=table, _address=table.ctypes.data, _numba_type_=kind)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, arrays: dict[str, Any]) -> None:
        """A copy has its arrays at other addresses."""
        vars(self).update(arrays)
        self.__post_init__()


class _BundleType(types.Type):
    def __init__(self, name: str, lanes: int, contents: tuple[tuple[str, str], ...]) -> None:
        self.lanes = lanes
        self.contents = contents
        super().__init__(f"{name}{lanes}")

    def field_type(self, name: str) -> Any:
        holds = dict(self.contents).get(name)
        if holds is None:
            return None
        if holds == "count":
            return types.int64
        return _ColumnType(holds, self.lanes if holds in ("per toy", "flags") else 1)


class _ColumnType(types.Type):
    """One array of a bundle: its address and its length."""

    def __init__(self, holds: str, lanes: int) -> None:
        self.holds = holds
        self.lanes = lanes
        super().__init__(f"Column({holds}, {lanes})")

    def entry_type(self, index: Any) -> Any:
        all_lanes = self.lanes > 1 and isinstance(index, types.Integer)
        if self.holds == "indices":
            return types.int64
        if self.holds == "flags":
            return MASKS if all_lanes else types.boolean
        return REALS if all_lanes else types.float64


@cache
def _bundle_type(kind: Any, lanes: int) -> _BundleType:
    contents = tuple((field.name, field.type.__metadata__[0]) for field in fields(kind))  # type: ignore[union-attr]
    return _BundleType(kind.__name__, lanes, contents)


@register_model(_BundleType)
class _BundleModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@register_model(_ColumnType)
class _ColumnModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        number = types.int32 if kind.holds == "indices" else types.float64
        super().__init__(manager, kind, [("start", types.CPointer(number)), ("size", types.int64)])


@unbox(_BundleType)
def _unbox_bundle(kind: Any, bundle: Any, call: Any) -> Any:
    address = call.pyapi.object_getattr_string(bundle, "_address")
    word = call.pyapi.long_as_longlong(address)
    call.pyapi.decref(address)
    return NativeValue(call.builder.inttoptr(word, _WORD.as_pointer()))


@infer_getattr
class _Fields(AttributeTemplate):
    key = _BundleType

    def generic_resolve(self, bundle: _BundleType, name: str) -> Any:  # type: ignore[override]
        return bundle.field_type(name)


@lower_getattr_generic(_BundleType)
def _read_field(context: Any, builder: Any, bundle: _BundleType, table: Any, name: str) -> Any:
    if name == "lanes":
        return _WORD(bundle.lanes)
    position = 2 * list(dict(bundle.contents)).index(name)

    def word(index: int, kind: Any) -> Any:
        loaded = builder.load(builder.bitcast(builder.gep(table, [_WORD(index)]), kind.as_pointer()))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that it is read once for a loop
        return loaded

    kind = bundle.field_type(name)
    if kind == types.int64:
        return word(position, _WORD)
    start = context.get_value_type(kind).elements[0]
    return cgutils.make_anonymous_struct(builder, [word(position, start), word(position + 1, _WORD)])


def _entry_address(builder: Any, kind: _ColumnType, column: Any, index: Any) -> Any:
    start = builder.extract_value(column, 0)
    if index.type == _WORD:
        address = builder.gep(start, [builder.mul(index, _WORD(kind.lanes), flags=["nsw"])], inbounds=True)
        return address if kind.lanes == 1 else builder.bitcast(address, ir.VectorType(_DOUBLE, LANES).as_pointer())
    first_lane = builder.mul(builder.extract_value(index, 0), _WORD(kind.lanes))
    return builder.gep(start, [builder.add(first_lane, builder.extract_value(index, 1))], inbounds=True)


def _index_type(index: Any) -> Any:
    return types.int64 if isinstance(index, types.Integer) else types.UniTuple(types.int64, 2)


@type_callable(operator.getitem)
def _type_read(context: Any) -> Any:
    def typer(column: Any, index: Any) -> Any:
        return column.entry_type(index)(column, _index_type(index)) if isinstance(column, _ColumnType) else None

    return typer


@lower_builtin(operator.getitem, _ColumnType, types.Integer)
@lower_builtin(operator.getitem, _ColumnType, types.UniTuple)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    value = builder.load(_entry_address(builder, kind, *arguments), align=4 if kind.holds == "indices" else 8)
    if kind.holds == "indices":
        return builder.sext(value, _WORD)
    return builder.fcmp_ordered("!=", value, value.type(None)) if kind.holds == "flags" else value


@type_callable(operator.setitem)
def _type_write(context: Any) -> Any:
    def typer(column: Any, index: Any, value: Any) -> Any:
        if isinstance(column, _ColumnType):
            return types.none(column, _index_type(index), column.entry_type(index))
        return None

    return typer


@lower_builtin(operator.setitem, _ColumnType, types.Integer, types.Any)
@lower_builtin(operator.setitem, _ColumnType, types.UniTuple, types.Any)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    column, index, value = arguments
    if kind.holds == "indices":
        value = builder.trunc(value, ir.IntType(32))
    elif kind.holds == "flags":
        is_vector = isinstance(value.type, ir.VectorType)
        value = builder.uitofp(value, ir.VectorType(_DOUBLE, LANES) if is_vector else _DOUBLE)
    builder.store(value, _entry_address(builder, kind, column, index), align=4 if kind.holds == "indices" else 8)
    return context.get_dummy_value()


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda column: types.int64 if isinstance(column, _ColumnType) else None


@lower_builtin(len, _ColumnType)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


def part(column: Any, first: int, size: int) -> Any:
    """In a kernel: `size` entries of a bundle's array, from `first` on."""
    return column[first : first + size]


@type_callable(part)
def _type_part(context: Any) -> Any:
    return lambda column, first, size: column(column, types.int64, types.int64)


@lower_builtin(part, _ColumnType, types.int64, types.int64)
def _part(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    column, first, size = arguments
    offset = builder.mul(first, _WORD(signature.args[0].lanes))
    start = builder.gep(builder.extract_value(column, 0), [offset], inbounds=True)
    return cgutils.make_anonymous_struct(builder, [start, size])
