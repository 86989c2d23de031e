"""Recording the kernels' tape from ordinary numpy code.

A `Traced` array stands for numbers that depend on parameters. Each numpy function applied to one appends operations to
the tape. Whatever depends on no parameter stays a plain array, and so is computed once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from hepsearch_root.errors import ModelError
from hepsearch_root.model.kernels.operations import NAMES

Integers = NDArray[np.int64]

MAX_OPERATIONS = 5_000_000
"""The limit on a whole tape, which takes about 100 bytes an operation in each thread."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """Which parameters each slot depends on, and for each parameter, the stretch of the tape that depends on it.

    Slots come in blocks, one for each traced array. `block_start` has their first slots.
    """

    block_start: Integers
    block_inputs: list[frozenset[int]]
    first_operation: Integers
    last_operation: Integers

    def of(self, slots: NDArray[np.int32]) -> tuple[Integers, Integers]:
        """Every pair of a parameter and a position in `slots` that depends on it."""
        plain = np.flatnonzero(slots < len(self.first_operation))
        derived = np.flatnonzero(slots >= len(self.first_operation))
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
        self._block_start: list[int] = []
        self._block_inputs: list[frozenset[int]] = []
        self._first = np.zeros(parameters, dtype=np.int64)
        self._last = np.zeros(parameters, dtype=np.int64)
        self._numbers: dict[float, Integers] = {}

    def parameter(self, position: int) -> "Traced":
        return Traced(self, np.array(position), frozenset([position]))

    def slots(self, values: Any) -> Integers:
        """The slots of a traced array, or new ones that hold a plain array."""
        if isinstance(values, Traced):
            return values.slots
        values = np.asarray(values, dtype=np.float64)
        if values.ndim:
            return self._new_block(values, frozenset())
        if float(values) not in self._numbers:
            self._numbers[float(values)] = self._new_block(values, frozenset())
        return self._numbers[float(values)]

    def record(self, name: str, *operands: Any) -> "Traced":
        """Apply one of the kernels' operations, entry by entry. An operation of one argument ignores its second."""
        inputs = frozenset().union(*(x.inputs for x in operands if isinstance(x, Traced)))
        slots = np.broadcast_arrays(*map(self.slots, operands))
        if self._count + slots[0].size > MAX_OPERATIONS:
            raise ModelError(f"the model's formulas and densities need over {MAX_OPERATIONS:,} operations, the limit")
        result = self._new_block(np.zeros(slots[0].shape), inputs)
        code = np.full(result.size, NAMES.index(name))
        self._operations.append(np.array([code, slots[0].ravel(), slots[-1].ravel(), result.ravel()]))
        for parameter in inputs:
            if not self._last[parameter]:
                self._first[parameter] = self._count
            self._last[parameter] = self._count + result.size
        self._count += result.size
        return Traced(self, result, inputs)

    def arrays(self) -> dict[str, Any]:
        """The fields of `Layout` that hold the tape."""
        code, left, right, result = np.concatenate(self._operations, axis=1)
        values = np.concatenate(self._values)
        return {"slot_start": values, "tape_code": code, "tape_left": left, "tape_right": right, "tape_result": result}

    def inputs(self) -> Inputs:
        return Inputs(np.array(self._block_start, dtype=np.int64), self._block_inputs, self._first, self._last)

    def _new_block(self, values: NDArray[np.float64], inputs: frozenset[int]) -> Integers:
        self._block_start.append(self._slots)
        self._block_inputs.append(inputs)
        self._values.append(values.ravel())
        self._slots += values.size
        return np.arange(self._slots - values.size, self._slots).reshape(values.shape)


class Traced(NDArrayOperatorsMixin):
    """An array of slots of a tape, which depend on the parameters `inputs`. A comparison gives 1 or 0.

    It takes arithmetic, indexing, `sum`, `np.where`, `np.concatenate`, `np.add.reduceat`, and the ufuncs
    of `NAMES` and `_COMPOSED`.
    """

    def __init__(self, tape: Tape, slots: Integers, inputs: frozenset[int]) -> None:
        self.tape = tape
        self.slots = slots
        self.inputs = inputs

    @property
    def shape(self) -> tuple[int, ...]:
        return self.slots.shape

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(self.tape, np.asarray(self.slots[index]), self.inputs)

    def __bool__(self) -> bool:
        raise TypeError("a traced value is not known yet, so it cannot steer an `if`: use np.where")

    def sum(self, axis: int = -1) -> "Traced":
        """The sum along one axis, taken in pairs."""
        slots = np.moveaxis(self.slots, axis, 0)
        while len(slots) > 1:
            half = len(slots) // 2
            pairs = Traced(self.tape, slots[:half], self.inputs) + Traced(self.tape, slots[-half:], self.inputs)
            slots = np.concatenate([pairs.slots, slots[half:-half]])
        return Traced(self.tape, np.asarray(slots[0]), self.inputs)

    def _sum_of_runs(self, first: Integers) -> "Traced":
        """The sums of the runs that start at `first`. Runs of one length are summed together."""
        lengths = np.diff(first, append=len(self.slots))
        slots = np.empty(len(first), dtype=np.int64)
        for length in np.unique(lengths):
            chosen = lengths == length
            slots[chosen] = self[first[chosen, None] + np.arange(length)].sum().slots
        return Traced(self.tape, slots, self.inputs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if (name, method) == ("add", "reduceat"):
            return self._sum_of_runs(operands[1])
        if method != "__call__" or options:
            return NotImplemented
        if name == "power" and isinstance(operands[1], float | int) and operands[1] in (1, 2):
            return self if operands[1] == 1 else self * self
        if name == "multiply" and any(isinstance(x, float) and x == 1 for x in operands):
            return self
        if name in NAMES:
            return self.tape.record(name, *operands)
        return _COMPOSED[name](*operands) if name in _COMPOSED else NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.concatenate:
            inputs = frozenset().union(*(x.inputs for x in arguments[0] if isinstance(x, Traced)))
            return Traced(self.tape, np.concatenate([self.tape.slots(x) for x in arguments[0]]), inputs)
        if function is not np.where:
            return NotImplemented
        condition, if_true, if_false = arguments
        return self.tape.record("keep", if_true, condition) + self.tape.record(
            "keep", if_false, 1.0 - _is_true(condition)
        )


def _is_true(x: Any) -> Any:
    return 1.0 * np.less(0.0, x * x)


_COMPOSED: dict[str, Callable[..., Any]] = {
    "negative": lambda x: 0.0 - x,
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
    "logical_and": lambda a, b: _is_true(a) * _is_true(b),
    "logical_or": lambda a, b: _is_true(a * a + b * b),
    "logical_not": lambda x: 1.0 - _is_true(x),
}
"""The functions that are written in terms of the kernels' operations."""
