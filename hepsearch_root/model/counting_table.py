"""Many counting experiments, kept as numbers: a model is built only for a channel that needs one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from hepsearch_root.errors import InputError
from hepsearch_root.model.counting import check_counts, counting
from hepsearch_root.model.workspace import InputFile, Workspace


@dataclass(frozen=True)
class CountingChannel:
    """The arguments of `counting`, with the channel's `mass` and its prior `weight`, if it has them."""

    name: str
    n: float
    b: float | None = None
    b_error: float | None = None
    m: float | None = None
    tau: float | None = None
    mass: float | None = None
    weight: float | None = None

    def __post_init__(self) -> None:
        check_counts(self.n, self.b, self.b_error, self.m, self.tau)
        for key, value in {"mass": self.mass, "weight": self.weight}.items():
            if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(f"{key} must be a finite number, not {value!r}")

    @property
    def background_is_known(self) -> bool:
        return self.b is not None and not self.b_error

    def workspace(self) -> Workspace:
        return counting(self.n, self.b, b_error=self.b_error, m=self.m, tau=self.tau, name=self.name)


@dataclass(frozen=True)
class CountingTable:
    name: str
    channels: Sequence[CountingChannel]
    inputs: tuple[InputFile, ...] = ()
    warnings: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
