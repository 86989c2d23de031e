"""Recording the kernels' tape from ordinary numpy code.

A `Traced` array stands for numbers that depend on parameters. Each numpy function applied to one appends operations to
the tape. Whatever depends on no parameter stays a plain array, and so is computed once. Constant factors and short
sums wait, to become part of the operation that uses them.

A single number, such as a sample's factor, is rounded exactly as numpy rounds it, so that it reaches 0 at a bound. For
arrays, products and quotients are rearranged to save operations.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from hepsearch_root.errors import ModelError
from hepsearch_root.model.kernels.operations import NAMES, OF_TWO, STORED

Integers = NDArray[np.int64]

MAX_OPERATIONS = 5_000_000
"""The limit on a whole tape, which takes about 100 bytes an operation in each thread."""

SHORT_GAP = 8
"""A stretch goes on across so many operations that do not depend on its parameter."""

LARGEST_WEIGHT = 1e150
"""The square of a weight must be finite."""


class Term(NamedTuple):
    """Slots, each with a constant factor."""

    slots: Integers
    weights: Any = 1.0


@dataclass(frozen=True, eq=False)
class Inputs:
    """Which parameters each slot depends on, and for each parameter, the `stretches` of the tape that depend on it.

    Slots come in blocks, one for each traced array. `block_start` has their first slots. A stretch is its first
    operation and the one after its last.
    """

    block_start: Integers
    block_inputs: list[frozenset[int]]
    stretches: list[list[tuple[int, int]]]

    def of(self, slots: NDArray[np.int32]) -> tuple[Integers, Integers]:
        """Every pair of a parameter and a position in `slots` that depends on it."""
        plain = np.flatnonzero(slots < len(self.stretches))
        derived = np.flatnonzero(slots >= len(self.stretches))
        blocks = np.searchsorted(self.block_start, slots[derived], side="right") - 1
        inputs = [self.block_inputs[block] for block in blocks.tolist()]
        parameters = np.array([parameter for each in inputs for parameter in each], dtype=np.int64)
        users = np.repeat(derived, np.array([len(each) for each in inputs], dtype=np.int64))
        return np.append(slots[plain], parameters), np.append(plain, users)


class Tape:
    """The slots and operations recorded so far. The first slots are the parameters."""

    def __init__(self, parameters: int) -> None:
        self._slots = parameters
        self._count = 0
        self._values = [np.zeros(parameters)]
        self._operations = [np.empty((4, 0), dtype=np.int64)]
        self._constants = [np.empty((3, 0))]
        self._block_start: list[int] = []
        self._block_inputs: list[frozenset[int]] = []
        self._stretches: list[list[tuple[int, int]]] = [[] for _ in range(parameters)]
        self._numbers: dict[bytes, Integers] = {}

    def parameter(self, position: int) -> "Traced":
        return Traced(self, (Term(np.array(position)),), frozenset([position]))

    def slots(self, values: Any) -> Integers:
        """The slots of a traced array, or new ones that hold a plain array."""
        if isinstance(values, Traced):
            return values.slots
        values = np.asarray(values, dtype=np.float64)
        if values.ndim:
            return self._new_block(values, frozenset())
        if (key := values.tobytes()) not in self._numbers:
            self._numbers[key] = self._new_block(values, frozenset())
        return self._numbers[key]

    def record(self, name: str, *operands: Any) -> "Traced":
        """Apply one of the kernels' operations, entry by entry."""
        inputs = frozenset().union(*(x.inputs for x in operands if isinstance(x, Traced)))
        if name in OF_TWO:
            left, right = (Term(self.slots(x)) for x in operands)
            offset = None
        else:
            (argument,) = operands
            left, right = (*argument.terms, Term(self.slots(0.0), 0.0))[:2]
            offset = argument.offset
        columns = np.broadcast_arrays(left.slots, right.slots, left.weights, right.weights, _or_zero(offset))
        if self._count + columns[0].size > MAX_OPERATIONS:
            raise ModelError(f"the model's formulas and densities need over {MAX_OPERATIONS:,} operations, the limit")
        result = self._new_block(np.zeros(columns[0].shape), inputs)
        code = np.full(result.size, NAMES.index(name))
        self._operations.append(np.array([code, columns[0].ravel(), columns[1].ravel(), result.ravel()]))
        self._constants.append(np.array([column.ravel() for column in columns[2:]]))
        for parameter in inputs:
            stretches = self._stretches[parameter]
            goes_on = stretches and self._count - stretches[-1][1] <= SHORT_GAP
            stretches.append((stretches.pop()[0] if goes_on else self._count, self._count + result.size))
        self._count += result.size
        return Traced(self, (Term(result),), inputs)

    def arrays(self) -> dict[str, Any]:
        """The fields of `Layout` that hold the tape."""
        code, left, right, result = np.concatenate(self._operations, axis=1)
        left_weight, right_weight, offset = np.concatenate(self._constants, axis=1)
        return {
            "slot_start": np.concatenate(self._values),
            "tape_code": code,
            "tape_left": left,
            "tape_right": right,
            "tape_result": result,
            "tape_left_weight": left_weight,
            "tape_right_weight": right_weight,
            "tape_offset": offset,
            "tape_partials": np.append(0, np.cumsum(np.take(STORED, code))),
        }

    def inputs(self) -> Inputs:
        return Inputs(np.array(self._block_start, dtype=np.int64), self._block_inputs, self._stretches)

    def _new_block(self, values: NDArray[np.float64], inputs: frozenset[int]) -> Integers:
        self._block_start.append(self._slots)
        self._block_inputs.append(inputs)
        self._values.append(values.ravel())
        self._slots += values.size
        return np.arange(self._slots - values.size, self._slots).reshape(values.shape)


class Traced(NDArrayOperatorsMixin):
    """An array that depends on the parameters `inputs`: one or two `terms`, and perhaps a constant `offset`.

    It takes arithmetic, indexing, `sum`, `np.where`, `np.concatenate`, `np.add.reduceat`, and the ufuncs
    of `NAMES` and `_COMPOSED`. A comparison gives 1 or 0.
    """

    def __init__(self, tape: Tape, terms: tuple[Term, ...], inputs: frozenset[int], offset: Any = None) -> None:
        self.tape = tape
        self.terms = terms
        self.inputs = inputs
        self.offset = offset

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(np.shape(self.offset), *(np.shape(x) for term in self.terms for x in term))

    @cached_property
    def slots(self) -> Integers:
        """The slots that hold its values. A sum that has waited is recorded now."""
        first = self.terms[0]
        if self._is_one_term and np.all(first.weights == 1):
            return np.broadcast_to(first.slots, self.shape)
        return self.tape.record("sum", self).slots

    @property
    def _is_one_term(self) -> bool:
        return len(self.terms) == 1 and self.offset is None

    @property
    def _term(self) -> Term:
        """The array as a single term."""
        return self.terms[0] if self._is_one_term else Term(self.slots)

    def _in(self, slots: Any) -> "Traced":
        return Traced(self.tape, (Term(np.asarray(slots)),), self.inputs)

    def __getitem__(self, index: Any) -> "Traced":
        if isinstance(index, np.ndarray):  # it may repeat entries, whose weights are then better applied once
            return self._in(self.slots[index])
        term = Term(*(np.asarray(np.broadcast_to(x, self.shape)[index]) for x in self._term))
        return Traced(self.tape, (term,), self.inputs)

    def __bool__(self) -> bool:
        raise TypeError("a traced value is not known yet, so it cannot steer an `if`: use np.where")

    def sum(self, axis: int = -1) -> "Traced":
        """The sum along one axis, taken in pairs."""
        slots = np.moveaxis(self.slots, axis, 0)
        while len(slots) > 1:
            half = len(slots) // 2
            pairs = self._in(slots[:half]) + self._in(slots[-half:])
            slots = np.concatenate([pairs.slots, slots[half:-half]])
        return self._in(slots[0])

    def _sum_of_runs(self, first: Integers) -> "Traced":
        """The sums of the runs that start at `first`. Runs of one length are summed together."""
        lengths = np.diff(first, append=len(self.slots))
        slots = np.empty(len(first), dtype=np.int64)
        for length in np.unique(lengths):
            chosen = lengths == length
            slots[chosen] = self[first[chosen, None] + np.arange(length)].sum().slots
        return self._in(slots)

    def _negative(self) -> "Traced":
        terms = tuple(Term(slots, -weights) for slots, weights in self.terms)
        return Traced(self.tape, terms, self.inputs, None if self.offset is None else -self.offset)

    def _plus(self, other: Any) -> "Traced":
        """The sum keeps the order in which it was written: the kernels add the offset to the first term."""
        if not isinstance(other, Traced):
            return Traced(self.tape, (self._term,), self.inputs, np.asarray(other, dtype=np.float64))
        first, second = (other, self) if self._is_one_term else (self, other)
        if len(first.terms) > 1:
            first = first._in(first.slots)
        return Traced(self.tape, (*first.terms, second._term), self.inputs | other.inputs, first.offset)

    def _times(self, other: Any) -> "Traced":
        """Constant factors become weights, unless they are huge: derivatives must stay finite."""
        is_traced = isinstance(other, Traced)
        is_single = _are_single(self, other)
        own = Term(self.slots) if is_single else self._term
        weights = own.weights * (other._term.weights if is_traced else np.asarray(other, dtype=np.float64))
        if (is_traced and is_single) or not (np.abs(weights) < LARGEST_WEIGHT).all():
            return self.tape.record("multiply", self, other)
        product = self._in(own.slots)
        if is_traced:
            product = self.tape.record("multiply", product, other._in(other._term.slots))
        return Traced(self.tape, (Term(product.slots, weights),), product.inputs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if (name, method) == ("add", "reduceat"):
            return self._sum_of_runs(operands[1])
        if method != "__call__" or options:
            return NotImplemented
        other = operands[-1] if operands[0] is self else operands[0]
        match name:
            case "negative":
                return self._negative()
            case "add":
                return self._plus(other)
            case "multiply":
                return self._times(other)
            case "divide" if not _are_single(*operands):
                return operands[0] * np.reciprocal(1.0 * operands[1])
            case "power":
                return _power(*operands)
        if name in NAMES:
            return self.tape.record(name, *operands)
        return _COMPOSED[name](*operands) if name in _COMPOSED else NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.concatenate:
            inputs = frozenset().union(*(x.inputs for x in arguments[0] if isinstance(x, Traced)))
            return Traced(self.tape, (Term(np.concatenate([self.tape.slots(x) for x in arguments[0]])),), inputs)
        if function is not np.where:
            return NotImplemented
        condition, if_true, if_false = arguments
        return self.tape.record("keep", if_true, condition) + self.tape.record(
            "keep", if_false, 1.0 - _is_true(condition)
        )


def _are_single(*operands: Any) -> bool:
    return all(getattr(x, "shape", ()) == () for x in operands)


def _or_zero(offset: Any) -> Any:
    return 0.0 if offset is None else offset


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, float | int) and exponent in (1, 2):
        return base if exponent == 1 else base * base
    if not isinstance(base, Traced) and not _are_single(base, exponent) and np.all(base > 0):
        return np.exp(exponent * np.log(base))
    return (base if isinstance(base, Traced) else exponent).tape.record("power", base, exponent)


def _step(x: Traced) -> Traced:
    return x.tape.record("step", x)


def _is_true(x: Any) -> Any:
    return 1.0 * np.not_equal(x, 0.0)


_COMPOSED: dict[str, Callable[..., Any]] = {
    "subtract": lambda a, b: a + -b,
    "less": lambda a, b: _step(b - a),
    "square": lambda x: x * x,
    "absolute": lambda x: np.where(x < 0.0, -x, x),
    "minimum": lambda a, b: np.where(b < a, b, a),
    "maximum": lambda a, b: np.where(a < b, b, a),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "arcsin": lambda x: 2.0 * np.arctan(x / (1.0 + np.sqrt(1.0 - x * x))),
    "arccos": lambda x: math.pi / 2 - np.arcsin(x),
    "sinh": lambda x: (np.expm1(x) - np.expm1(-x)) / 2.0,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2.0,
    "greater": lambda a, b: np.less(b, a),
    "less_equal": lambda a, b: 1.0 - np.less(b, a),
    "greater_equal": lambda a, b: 1.0 - np.less(a, b),
    "not_equal": lambda a, b: np.less(a, b) + np.less(b, a),
    "equal": lambda a, b: 1.0 - np.not_equal(a, b),
    "logical_and": lambda a, b: np.where(a, _is_true(b), 0.0),  # b may be undefined where a is false
    "logical_or": lambda a, b: np.where(a, 1.0, _is_true(b)),
    "logical_not": lambda x: 1.0 - _is_true(x),
}
"""The functions that are written in terms of the kernels' operations."""
