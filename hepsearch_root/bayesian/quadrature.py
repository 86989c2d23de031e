"""The one quadrature rule: the trapezoid rule on the window where an integrand matters, nested for each variable.

Variables run over the whole line, and the integrand vanishes at both ends, so the rule converges exponentially. Many
integrals, the *rows*, are done at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hepsearch_root.errors import ComputationError
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.numerics.tails import log_sum

Rows = NDArray[np.intp]
Integrand = Callable[[Sequence[Array], Rows], Array]
"""Takes one array for each variable, which broadcast to (row, node), and the rows they belong to. Gives logarithms."""

_ROUNDS = 40
"""A window that has not settled after so many changes belongs to an integral that diverges."""

_HOPELESS = -1e9
"""A row whose logarithms all lie below this adds nothing, and needs no window."""


@dataclass(frozen=True)
class Rule:
    """`count` nodes for each variable, on the window within `log_drop` of the largest logarithm.

    The window is found on a grid of `coarse` points.
    """

    count: int
    log_drop: float = 22.0
    coarse: int = 17

    def nodes(self, log_f: Integrand, lower: Array, upper: Array) -> tuple[list[Array], Array]:
        """The nodes of each variable and the logarithms of their terms, all as (row, node).

        `lower` and `upper`, as (row, variable), are a first guess of the windows.
        """
        every = np.arange(len(lower))
        if lower.shape[1] == 0:
            return [], log_f([], every)
        rough = replace(self, count=self.coarse)

        def outer(x: Array, rows: Rows) -> Array:
            return log_sum(rough._inner(log_f, x, rows, lower, upper)[1].reshape(*x.shape, -1))

        start, end = self._window(outer, lower[:, 0].copy(), upper[:, 0].copy())
        x = np.linspace(start, end, self.count, axis=-1)
        others, logs = self._inner(log_f, x, every, lower, upper)
        first = np.repeat(x, logs.shape[1] // self.count, axis=1)
        return [first, *others], logs + np.log((end - start) / (self.count - 1))[:, None]

    def sublattices(self, variables: int) -> Array:
        """Weights, as (replica, node), of the whole rule and of each rule with twice its step."""
        parity = np.indices([self.count] * variables).reshape(variables, self.count**variables) % 2
        which = 2 ** np.arange(variables) @ parity
        halved = [2.0**variables * (which == i) for i in range(2**variables)] if variables else []
        return np.array([np.ones(len(which)), *halved])

    def _inner(self, log_f: Integrand, x: Array, rows: Rows, lower: Array, upper: Array) -> tuple[list[Array], Array]:
        """The nodes of the other variables, for each value of the first."""
        if lower.shape[1] == 1:
            return [], log_f([x], rows)
        held = x.reshape(-1, 1)
        owner = np.repeat(rows, x.shape[1])
        others, logs = self.nodes(
            lambda rest, some: log_f([held[some], *rest], owner[some]), lower[owner, 1:], upper[owner, 1:]
        )
        return [other.reshape(len(x), -1) for other in others], logs.reshape(len(x), -1)

    def _window(self, log_f: Callable[[Array, Rows], Array], lower: Array, upper: Array) -> tuple[Array, Array]:
        """Widen each window while its ends matter, and narrow it until most of it does."""
        rows = np.arange(len(lower))
        top = np.full(len(lower), -np.inf)
        last = self.coarse - 1
        for _ in range(_ROUNDS):
            logs = log_f(np.linspace(lower[rows], upper[rows], self.coarse, axis=-1), rows)
            best = logs.max(axis=1)
            top[rows] = np.maximum(top[rows], best)
            inside = logs >= np.minimum(top[rows] - self.log_drop, best)[:, None]
            left = inside.argmax(axis=1)
            right = last - inside[:, ::-1].argmax(axis=1)
            step = (upper[rows] - lower[rows]) / last
            found = (left > 0) & (right < last) & (right - left >= 0.45 * last)
            void = (best == -np.inf) | ((best < _HOPELESS) & (right - left > 1))
            lower[rows] += step * np.where(void, 0, np.where(left > 0, left - 1, -last))
            upper[rows] += step * np.where(void, 0, np.where(right < last, right + 1 - last, last))
            if not len(rows := rows[~(found | void | (step < 1e-12 * np.abs(lower[rows])))]):
                return lower, upper
        raise ComputationError("an integral over a nuisance parameter does not converge: the data do not bound it")
