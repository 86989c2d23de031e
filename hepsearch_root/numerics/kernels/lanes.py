"""Numbers in vector lanes: one value for each of several toys, which the CPU works on at once.

A kernel is written once, and numba compiles it for plain floats, to fit one dataset, and for lanes, to fit toys side
by side. Arithmetic and comparisons are spelt as usual. What differs between toys cannot steer an `if`, so a kernel
chooses with `where`, and asks `any_of` whether a loop must go on.

Lanes are LLVM vectors, which it maps to whatever vector instructions the CPU has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

LANES = 8
"""Eight doubles fill one AVX-512 register, or two of AVX2."""

Real = Any
"""In a kernel: a float, or one in each lane."""

Mask = Any
"""In a kernel: a boolean, or one in each lane."""

_DOUBLE = ir.DoubleType()
_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    plain: Any

    def unify(self, context: Any, other: Any) -> Any:
        """A variable that starts as a plain number, such as a sum, may go on in lanes."""
        return self if self.can_convert_from(context, other) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, self.plain) else None


class RealsType(_VectorType):
    plain = types.Number


class MasksType(_VectorType):
    plain = types.Boolean


REALS = RealsType("Reals")
MASKS = MasksType("Masks")


@register_model(RealsType)
class _RealsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(_DOUBLE, LANES))


@register_model(MasksType)
class _MasksModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.IntType(1), LANES))


def _in_every_lane(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(blank, value, _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INDEX, LANES), None))


@lower_cast(types.Number, RealsType)
@lower_cast(types.IntegerLiteral, RealsType)
def _broadcast_number(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return _in_every_lane(builder, context.cast(builder, value, source, types.float64))


@lower_cast(types.Boolean, MasksType)
@lower_cast(types.BooleanLiteral, MasksType)
def _broadcast_boolean(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return _in_every_lane(builder, context.cast(builder, value, source, types.boolean))


def _define(function: Any, takes: tuple[Any, ...], gives: Any, emit: Callable[..., Any], scalars: bool = False) -> None:
    """Let numba call `function` on lanes. `emit` writes its instructions, given a builder and the arguments.

    Plain numbers among the arguments are broadcast. With `scalars`, a call that has no lanes at all is defined too.
    """
    plain = {REALS: types.float64, MASKS: types.boolean, types.boolean: types.boolean}

    def signature(*given: Any) -> Any:
        if not all(kind == wanted or isinstance(kind, wanted.plain) for kind, wanted in zip(given, takes, strict=True)):
            return None
        if any(isinstance(kind, _VectorType) for kind in given):
            return gives(*takes)
        return plain[gives](*(plain[wanted] for wanted in takes)) if scalars else None

    # numba reads the number of arguments from the function that it is given.
    typers: dict[int, Any] = {
        1: lambda a: signature(a),
        2: lambda a, b: signature(a, b),
        3: lambda a, b, c: signature(a, b, c),
    }
    type_callable(function)(lambda context: typers[len(takes)])

    def lower(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        return emit(builder, *arguments)

    lower_builtin(function, *takes)(lower)
    if scalars:
        lower_builtin(function, *(plain[wanted] for wanted in takes))(lower)


def _call(builder: Any, name: str, value: Any) -> Any:
    declared = cgutils.get_or_insert_function(builder.module, ir.FunctionType(value.type, [value.type]), name)
    return builder.call(declared, [value])


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, *arguments: getattr(builder, name)(*arguments)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


def _intrinsic(name: str) -> Callable[..., Any]:
    return lambda builder, value: _call(builder, f"llvm.{name}.v{LANES}f64", value)


def _lane_by_lane(name: str) -> Callable[..., Any]:
    """A function of the C library, which takes one number at a time."""

    def emit(builder: Any, values: Any) -> Any:
        for lane in map(_INDEX, range(LANES)):
            result = _call(builder, name, builder.extract_element(values, lane))
            values = builder.insert_element(values, result, lane)
        return values

    return emit


def where(condition: Mask, if_true: Real, if_false: Real) -> Real:
    """In each lane, one value or the other."""
    return if_true if condition else if_false


def any_of(condition: Mask) -> bool:
    """Whether the condition holds in any lane."""
    return bool(condition)


def larger(left: Real, right: Real) -> Real:
    """In each lane, the larger value; `right` if either is NaN."""
    return left if left > right else right


def smaller(left: Real, right: Real) -> Real:
    """In each lane, the smaller value; `right` if either is NaN."""
    return left if left < right else right


def _emit_any(builder: Any, mask: Any) -> Any:
    if not isinstance(mask.type, ir.VectorType):
        return mask
    bits = builder.bitcast(mask, ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(sign, left, right), left, right)


for _name, _llvm in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), (REALS, REALS), REALS, _instruction(_llvm))
    _define(getattr(operator, "i" + _name), (REALS, REALS), REALS, _instruction(_llvm))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), (REALS, REALS), MASKS, _comparison(_sign))
for _name in "and", "or":
    _define(getattr(operator, _name + "_"), (MASKS, MASKS), MASKS, _instruction(_name + "_"))
    _define(getattr(operator, "i" + _name), (MASKS, MASKS), MASKS, _instruction(_name + "_"))
_define(operator.invert, (MASKS,), MASKS, _instruction("not_"))
_define(operator.neg, (REALS,), REALS, _instruction("fneg"))
_define(abs, (REALS,), REALS, _intrinsic("fabs"))
_define(math.sqrt, (REALS,), REALS, _intrinsic("sqrt"))
for _name in "exp", "log", "log1p":
    _define(getattr(math, _name), (REALS,), REALS, _lane_by_lane(_name))
_define(where, (MASKS, REALS, REALS), REALS, _instruction("select"), scalars=True)
_define(any_of, (MASKS,), types.boolean, _emit_any, scalars=True)
_define(larger, (REALS, REALS), REALS, _choice(">"), scalars=True)
_define(smaller, (REALS, REALS), REALS, _choice("<"), scalars=True)
