"""Numbers in vector lanes: one value for each of several toys, which the CPU works on at once.

A kernel is written once, and numba compiles it for plain floats, to fit one dataset, and for lanes, to fit toys side
by side. Arithmetic and comparisons are spelt as usual. What differs between toys cannot steer an `if`, so a kernel
chooses with `where`, and asks `any_of` whether a loop must go on.

Lanes are LLVM vectors, which it maps to whatever vector instructions the CPU has. `elementary` adds exp and log.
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
_INDICES = ir.VectorType(_INDEX, LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023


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
    return builder.shuffle_vector(first, blank, _INDICES(None))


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


def binary_exponent(x: Real) -> Real:
    """In each lane, log2 x rounded down, for a positive x that is not subnormal."""
    return float(math.frexp(x)[1] - 1)


def binary_mantissa(x: Real) -> Real:
    """In each lane, x over 2 to its `binary_exponent`, which is from 1 to 2."""
    return 2.0 * math.frexp(x)[0]


def times_power_of_two(x: Real, exponent: Real) -> Real:
    """In each lane, x 2^exponent, for a whole exponent from -2,000 to 2,000."""
    return math.ldexp(x, int(exponent))


def _emit_exponent(builder: Any, x: Any) -> Any:
    biased = builder.lshr(builder.bitcast(x, _WORDS), _WORDS([_MANTISSA_BITS] * LANES))
    return builder.sitofp(builder.sub(builder.trunc(biased, _INDICES), _INDICES([_EXPONENT_BIAS] * LANES)), x.type)


def _emit_mantissa(builder: Any, x: Any) -> Any:
    fraction = builder.and_(builder.bitcast(x, _WORDS), _WORDS([2**_MANTISSA_BITS - 1] * LANES))
    return builder.bitcast(builder.or_(fraction, _WORDS([_EXPONENT_BIAS << _MANTISSA_BITS] * LANES)), x.type)


def _emit_scaling(builder: Any, x: Any, exponent: Any) -> Any:
    """By two factors, since one could overflow where the product does not."""
    defined = builder.select(builder.fcmp_ordered("==", exponent, exponent), exponent, exponent.type(None))
    whole = builder.fptosi(defined, _INDICES)
    half = builder.ashr(whole, _INDICES([1] * LANES))
    for share in half, builder.sub(whole, half):
        biased = builder.zext(builder.add(share, _INDICES([_EXPONENT_BIAS] * LANES)), _WORDS)
        x = builder.fmul(x, builder.bitcast(builder.shl(biased, _WORDS([_MANTISSA_BITS] * LANES)), x.type))
    return x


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
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), (REALS, REALS), MASKS, _comparison(_sign))
_define(operator.ne, (REALS, REALS), MASKS, lambda builder, left, right: builder.fcmp_unordered("!=", left, right))
for _name in "and", "or":
    _define(getattr(operator, _name + "_"), (MASKS, MASKS), MASKS, _instruction(_name + "_"))
    _define(getattr(operator, "i" + _name), (MASKS, MASKS), MASKS, _instruction(_name + "_"))
_define(operator.invert, (MASKS,), MASKS, _instruction("not_"))
_define(operator.neg, (REALS,), REALS, _instruction("fneg"))
_define(abs, (REALS,), REALS, _intrinsic("fabs"))
_define(math.sqrt, (REALS,), REALS, _intrinsic("sqrt"))
_define(binary_exponent, (REALS,), REALS, _emit_exponent)
_define(binary_mantissa, (REALS,), REALS, _emit_mantissa)
_define(times_power_of_two, (REALS, REALS), REALS, _emit_scaling)
_define(where, (MASKS, REALS, REALS), REALS, _instruction("select"), scalars=True)
_define(any_of, (MASKS,), types.boolean, _emit_any, scalars=True)
_define(larger, (REALS, REALS), REALS, _choice(">"), scalars=True)
_define(smaller, (REALS, REALS), REALS, _choice("<"), scalars=True)
