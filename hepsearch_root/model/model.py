"""The compiled likelihood."""

import copy
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepsearch_root.errors import ComputationError, InputError, ModelError, suggest
from hepsearch_root.model.compiler import compile_layout, own_bins
from hepsearch_root.model.curvature import Curvature
from hepsearch_root.model.data import Data
from hepsearch_root.model.description import Description, Parameter, Unconstrained, parameters_of
from hepsearch_root.model.envelope import Envelope
from hepsearch_root.model.kernels import batches
from hepsearch_root.model.kernels.arrays import EXPONENTIAL, LINEAR, State, new_state
from hepsearch_root.model.linearity import nonlinear_parameters
from hepsearch_root.model.observables import Observables
from hepsearch_root.numerics.arrays import Array

Kept = TypeVar("Kept")

POI = 0
"""The position of the tested parameter, the signal strength mu, among those of a compiled model."""

MAX_SHARED = 5_000
"""The limit on the parameters that act in more than one bin, whose covariance matrix is dense."""

MAX_JACOBIAN = 100_000_000
"""The limit on bins x parameters that act in more than one bin."""

WALL_DEPTH = 1e-4
"""A fit holds an empty bin's mean at 0 to well within this; see `kernels.arrays.SHARP`."""

_NO_ROWS = np.empty((0, 0))

MANY_DIRECTIONS = 100
"""From so many derivatives on, it can pay to take them channel by channel."""


class Part(NamedTuple):
    """One channel as a model of its own, without constraints, and where its parameters and bins lie in the whole."""

    model: "Model"
    parameters: NDArray[np.intp]
    bins: slice


class NegativeMeanError(ComputationError):
    """The model predicts a negative count at this point, so no data can be drawn there."""


class Model:
    """A binned likelihood as flat arrays. It holds no data. Get one from `Workspace.model`.

    `theta` is a vector of all parameters, in the order of `names`. Where a method takes several points or several
    datasets, they are rows, and a single row stands for all.
    """

    def __init__(self, spec: Description, parameters: Sequence[Parameter], pois: int, two_sided: bool = False) -> None:
        """`parameters` are those of `spec` as they are to be fitted, and the first `pois` of them are of interest."""
        self.spec = spec
        self.two_sided = two_sided
        self.parameters = tuple(parameters)
        self.layout, self.inputs = compile_layout(spec.channels, parameters)
        self.names = tuple(parameter.name for parameter in parameters)
        self.pois = self.names[:pois]
        self.start = np.array([parameter.value for parameter in parameters], dtype=np.float64)
        self.lower = np.array([parameter.bounds[0] for parameter in parameters], dtype=np.float64)
        self.upper = np.array([parameter.bounds[1] for parameter in parameters], dtype=np.float64)
        self.fixed = np.array([parameter.fixed for parameter in parameters], dtype=np.bool_)
        """The parameters that no minimiser moves. The discrete ones are among them: a `Fitter` tries their values."""
        self.envelope = Envelope.of(spec, self.parameters)
        self.fixed[self.envelope.positions] = True
        self.fixed |= self.envelope.idle.all(axis=0)
        self.bins = len(self.layout.bin_used)
        self.own_bin = own_bins(self.layout)
        """For each nuisance parameter, the one bin that it acts in; otherwise -1."""
        self.own_bin[:pois] = -1
        _check_size(self.bins, int((self.own_bin < 0).sum()))
        self.constrained = np.flatnonzero([parameter.is_constrained for parameter in parameters])
        """The parameter that each auxiliary column measures."""
        self.observables = self._observables()
        self._auxiliary_scale = np.ones(len(self.constrained))
        self._auxiliary_scale[self.layout.poisson_column - self.bins] = self.layout.poisson_scale
        edges = np.cumsum([0, *(channel.bins for channel in spec.channels)]).tolist()
        self.channel_bins = {c.name: slice(*edges[i : i + 2]) for i, c in enumerate(spec.channels)}
        self._blank = np.zeros((1, len(self.observables.sigma)))
        self._of_thread = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_of_thread"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _of_thread=threading.local())

    def _observables(self) -> Observables:
        layout = self.layout
        sigma = np.zeros(self.bins + len(self.constrained))
        sigma[layout.gaussian_column] = layout.gaussian_precision**-0.5
        # A measurement above its mean has the parameter below it.
        sigma_above = sigma.copy()
        sigma_above[layout.gaussian_column] = layout.gaussian_precision_below**-0.5
        return Observables(self.bins, sigma, sigma_above)

    def for_this_thread(self, name: str, make: Callable[[], Kept]) -> Kept:
        """Working arrays, which are made once for each thread."""
        if not hasattr(self._of_thread, name):
            setattr(self._of_thread, name, make())
        return getattr(self._of_thread, name)

    @property
    def state(self) -> State:
        return self.for_this_thread("state", lambda: new_state(self.layout, 1))

    @property
    def size(self) -> int:
        """A measure of what one evaluation costs."""
        return self.layout.size

    @property
    def cells(self) -> int:
        """The number of yields: one for each sample in each bin."""
        return len(self.layout.cell_bin)

    @property
    def bin_used(self) -> NDArray[np.bool_]:
        """Which bins count in the likelihood."""
        return self.layout.bin_used != 0

    @property
    def shifting(self) -> NDArray[np.int32]:
        """The parameters that add to yields, and so can fill a bin that is nominally empty."""
        return np.append(self.layout.shape_parameter, self.layout.error_parameter)

    @cached_property
    def has_corners(self) -> bool:
        """Whether a floor or a piecewise interpolation gives the likelihood a corner."""
        codes = np.append(self.layout.norm_code, self.layout.shape_code)
        return bool(len(self.layout.floor_group) or np.isin(codes, (LINEAR, EXPONENTIAL)).any())

    @cached_property
    def interpolated(self) -> NDArray[np.int32]:
        """The parameters that are interpolated between two variations, which can give the likelihood several minima."""
        return np.union1d(self.layout.norm_parameter, self.layout.shape_parameter)

    @cached_property
    def nonlinear(self) -> tuple[int, ...]:
        """The free parameters along which the yields follow a curve, so that the likelihood can have several minima."""
        names = nonlinear_parameters(self.spec, self.parameters, self.pois)
        return tuple(index for index, name in enumerate(self.names) if name in names)

    def bounds(self, index: int = POI) -> tuple[float, float]:
        return float(self.lower[index]), float(self.upper[index])

    @property
    def positive_range(self) -> tuple[float, float]:
        """The range of mu for one-sided tests and upper limits. That of a linear signal has no upper end.

        A range that does not reach from 0 upward allows no test, and stays as it is.
        """
        lower, upper = self.bounds()
        if not (self.pois and lower <= 0 < upper):
            return lower, upper
        return 0.0, upper if POI in self.nonlinear else math.inf

    @property
    def discovery_range(self) -> tuple[float, float]:
        """The values of mu that the discovery test sets against mu = 0."""
        if not self.two_sided:
            return self.positive_range
        lower, upper = self.bounds()
        return (lower, upper) if lower < 0 else (-math.inf, self.positive_range[1])

    def with_bounds(self, index: int, bounds: tuple[float, float]) -> "Model":
        """The same model, in which one parameter floats in another range."""
        model = copy.copy(self)
        model.lower = self.lower.copy()
        model.upper = self.upper.copy()
        model.start = self.start.copy()
        model.lower[index], model.upper[index] = bounds
        model.start[index] = np.clip(self.start[index], *bounds)
        return model

    @property
    def constraint_information(self) -> Array:
        """The inverse variance that each parameter has from its constraint; for a count, at a value of 1."""
        information = np.zeros(len(self.names))
        information[self.layout.gaussian_parameter] = self.layout.gaussian_precision
        information[self.layout.poisson_parameter] = self.layout.poisson_scale
        return information

    @property
    def has_nuisances(self) -> bool:
        """Whether any parameter floats beside the signal strength."""
        return self.envelope.has_choices or not self.fixed[1:].all()

    def fixed_at(self, point: Array) -> NDArray[np.bool_]:
        """The `fixed` parameters, and those of the functions that an envelope has not chosen at this point."""
        return self.fixed | self.envelope.idle_at(point)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f"the model has no parameter '{name}'. {suggest(name, self.names)}")
        return self.names.index(name)

    def bin_name(self, index: int) -> str:
        name, bins = next(item for item in self.channel_bins.items() if index < item[1].stop)
        return f"channel '{name}', bin {index - bins.start}"

    def without_bins(self, left_out: NDArray[np.bool_]) -> "Model":
        """The same model, with a likelihood that ignores these bins."""
        model = copy.copy(self)
        model.layout = replace(self.layout, bin_used=self.bin_used & ~left_out)
        return model

    def expected(self, theta: ArrayLike) -> Array:
        """The expected count of each bin, for one point or for rows of points."""
        points = self._points(theta)
        rates = np.empty((len(points), self.bins))
        batches.values(self.layout, self.state, points, self._blank, np.empty(len(points)), rates, _NO_ROWS)
        return rates if np.ndim(theta) == 2 else rates[0]

    def sample_yields(self, theta: ArrayLike) -> dict[str, Array]:
        """For each channel, the yields at one point as an array of (sample, bin)."""
        state = self.state
        batches.values(self.layout, state, self._points(theta), self._blank, np.empty(1), _NO_ROWS, _NO_ROWS)
        cells = state.group_factor[self._cell_group, 0] * state.cell_base[:, 0]
        yields = {}
        first = 0
        for channel in self.spec.channels:
            last = first + len(channel.samples) * channel.bins
            yields[channel.name] = cells[first:last].reshape(-1, channel.bins)
            first = last
        return yields

    @cached_property
    def _cell_group(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.layout.group_scale)), np.diff(self.layout.group_start))

    def means(self, theta: ArrayLike) -> Array:
        """The mean of every column of `Data`, for one point or for rows of points."""
        rates = self.expected(theta)
        if not (rates > -WALL_DEPTH).all():
            where = self.bin_name(int(np.atleast_2d(rates).min(axis=0).argmin()))
            raise NegativeMeanError(f"{where}: the model predicts {rates.min():.3g} events at a point that is needed")
        return np.concatenate([rates.clip(0), self.auxiliary_means(theta)], axis=-1)

    def auxiliary_means(self, theta: ArrayLike) -> Array:
        return self._auxiliary_scale * np.asarray(theta)[..., self.constrained]

    def asimov(self, theta: ArrayLike) -> Data:
        """The dataset, auxiliary values included, that equals its expectation at `theta`."""
        return Data(self.means(theta), self.bins)

    def sample(self, theta: ArrayLike, rng: np.random.Generator, size: int) -> Data:
        """Toy datasets, in which main and auxiliary data both fluctuate."""
        return self.observables.sample(self.means(theta), rng, size)

    def nll(self, theta: ArrayLike, data: Data) -> Array:
        """-ln L in deviance form (0 for a perfect fit), one value for each row. Impossible data give infinity."""
        points = self._points(theta)
        nll = np.empty(self.check_shapes(points, data))
        batches.values(self.layout, self.state, points, data.values, nll, _NO_ROWS, _NO_ROWS)
        return nll + self.envelope.penalty(points)

    def nll_and_gradient(self, theta: ArrayLike, data: Data) -> tuple[Array, Array]:
        """The NLL and its gradient, for each row."""
        points = self._points(theta)
        nll = np.empty(self.check_shapes(points, data))
        gradients = np.empty((len(nll), len(self.names)))
        batches.values(self.layout, self.state, points, data.values, nll, _NO_ROWS, gradients)
        return nll + self.envelope.penalty(points), gradients

    def rate_derivatives(self, theta: ArrayLike, directions: ArrayLike) -> Array:
        """The derivative of the expected counts at one point, along each row of `directions`."""
        vectors = self._points(directions)
        changes = np.zeros((len(vectors), self.bins))
        if len(vectors) >= MANY_DIRECTIONS and self.parts:
            for part, rows, own in self._by_part(vectors):
                changes[rows, part.bins] = part.model.rate_derivatives(self._points(theta)[0, part.parameters], own)
            return changes
        self.nll_and_gradient(self._points(theta)[:1], Data(self._blank, self.bins))
        batches.products(self.layout, self.state, vectors, _NO_ROWS, changes)
        return changes

    def hessian_times(self, theta: ArrayLike, data: Data, directions: ArrayLike) -> Array:
        """The Hessian at one point, for one dataset, times each row of `directions`."""
        vectors = self._points(directions)
        products = np.empty_like(vectors)
        self.nll_and_gradient(self._points(theta)[:1], data[:1])
        if len(vectors) < MANY_DIRECTIONS or not self.parts:
            batches.products(self.layout, self.state, vectors, products, _NO_ROWS)
            return products
        products = vectors * self.state.constraint_curvature[:, 0]
        for part, rows, own in self._by_part(vectors):
            if self.bin_used[part.bins].any():
                model = part.model.without_bins(~self.bin_used[part.bins])
                counts = Data(data.counts[:1, part.bins], model.bins)
                point = self._points(theta)[0, part.parameters]
                products[np.ix_(rows, part.parameters)] += model.hessian_times(point, counts, own)
        return products

    @cached_property
    def parts(self) -> list[Part]:
        """The channels one by one, if each has only a small share of many parameters; otherwise none."""
        shared = self.own_bin < 0
        if shared.sum() < MANY_DIRECTIONS or self.envelope.has_choices:
            return []
        position = {name: i for i, name in enumerate(self.names)}
        channels = self.spec.channels
        used = [np.array([position[name] for name in parameters_of(*each.samples)], dtype=np.intp) for each in channels]
        if np.mean([shared[positions].sum() for positions in used]) > shared.sum() / 3:
            return []
        parts = []
        for channel, positions in zip(channels, used, strict=True):
            parameters = [replace(self.parameters[i], constraint=Unconstrained()) for i in positions]
            model = Model(Description((channel,), tuple(parameters)), parameters, 0)
            parts.append(Part(model, positions, self.channel_bins[channel.name]))
        return parts

    def _by_part(self, vectors: Array) -> Iterator[tuple[Part, NDArray[np.intp], Array]]:
        """Each part, the rows of the vectors that move it, and those vectors in its parameters."""
        for part in self.parts:
            own = vectors[:, part.parameters]
            rows = np.flatnonzero(own.any(axis=1))
            yield part, rows, own[rows]

    def hessian(self, theta: ArrayLike, data: Data) -> Array:
        """The dense Hessian in all parameters. With thousands of per-bin parameters, prefer `curvature`."""
        return self.hessian_times(theta, data, np.eye(len(self.names)))

    def by_bin(self, local: NDArray[np.intp]) -> NDArray[np.intp]:
        """Parameters that act in one bin each, as a table with a row for each of their bins, padded with -1."""
        local = local[np.argsort(self.own_bin[local], kind="stable")]
        _, first, row, sizes = np.unique(
            self.own_bin[local], return_index=True, return_inverse=True, return_counts=True
        )
        table = np.full((len(sizes), sizes.max(initial=0)), -1)
        table[row, np.arange(len(local)) - first[row]] = local
        return table

    def curvature(self, theta: ArrayLike, data: Data, shared: NDArray[np.intp], local: NDArray[np.intp]) -> Curvature:
        """The Hessian in some parameters. Each `local` one must act in one bin, as `own_bin` tells."""
        table = self.by_bin(local)
        # Parameters of different bins have no cross term, so one product serves a parameter of every bin.
        probes = np.zeros((len(shared) + table.shape[1], len(self.names) + 1))
        probes[np.arange(len(shared)), shared] = 1
        probes[len(shared) + np.arange(table.shape[1]), table] = 1
        columns = np.pad(self.hessian_times(theta, data, probes[:, :-1]), ((0, 0), (0, 1))).T
        blocks = columns[table, len(shared) :] + (table < 0)[:, :, None] * np.eye(table.shape[1])
        return Curvature(shared, table, columns[shared, : len(shared)], columns[table, : len(shared)], blocks)

    def _points(self, theta: ArrayLike) -> Array:
        points = np.require(np.atleast_2d(theta), np.float64, ["C", "W"])
        if points.ndim != 2 or points.shape[1] != len(self.names):
            raise InputError(f"a point of this model has {len(self.names)} parameters, not shape {np.shape(theta)}")
        return points

    def check_shapes(self, points: Array, data: Data) -> int:
        """The size of the batch. The kernels check no bounds, so the shapes are checked here."""
        if data.values.shape[1] != (columns := len(self.observables.sigma)):
            raise InputError(f"this model's data have {columns} columns, not {data.values.shape[1]}")
        if 1 not in (len(self._points(points)), len(data)) and len(points) != len(data):
            raise InputError(f"{len(points)} points do not match {len(data)} datasets")
        if np.isnan(data.counts[:1, self.bin_used]).any():
            raise InputError("the likelihood cannot be evaluated on blinded data")
        return len(data) if len(points) == 1 else len(points)


def _check_size(bins: int, shared: int) -> None:
    if shared > MAX_SHARED:
        raise ModelError(f"the model has {shared:,} parameters that are not per-bin; the limit is {MAX_SHARED:,}")
    if shared * bins > MAX_JACOBIAN:
        raise ModelError(
            f"the model has {bins:,} bins and {shared:,} parameters that span bins; "
            f"the limit on their product is {MAX_JACOBIAN:,}"
        )
