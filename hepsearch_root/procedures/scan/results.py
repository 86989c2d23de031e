"""The result of a scan. Every `*_error` of a p-value, a limit or an edge is a Monte Carlo error, or `None`."""

import math
from dataclasses import dataclass, field

from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.model.workspace import InputFile
from hepsearch_root.procedures.diagnostics.results import GoodnessOfFit
from hepsearch_root.procedures.search_results import Bands
from hepsearch_root.results import Cell, Result, Table

_TABLE_ROWS = 64


@dataclass(frozen=True, repr=False)
class ScanPoint(Result):
    """One channel or hypothesis. What was not computed, is blinded or has failed is `None`; `failure` says why.

    `position` is its mass, and `coordinates` are its values in a patch set or the ends of its window. `p` and `z` are
    local; with `is_bound`, `p` is an upper bound. `statistic` is the value of the one that `method.statistic`
    names: q0 for "lr", or the count. `global_p` is the probability of as large an excess anywhere in the scan, found
    by `global_method`. `edge` is the sensitivity edge of the local test.

    `exclusive` is the posterior probability that this is the one signal, and `inclusion` that it has a signal, whatever
    the other channels have. `log_b10_error` is the Monte Carlo error of ln B10. `credible_upper` is the limit
    under the interval prior, if one was given.
    """

    name: str
    position: float | None = None
    coordinates: dict[str, float | str] = field(default_factory=dict)
    engine: str | None = None
    failure: str | None = None
    p: float | None = None
    z: float | None = None
    log10_p: float | None = None
    z_error: float | None = None
    is_bound: bool = False
    statistic: float | None = None
    mu_hat: float | None = None
    mu_error: float | None = None
    upper_limit: Bands | None = None
    edge: float | None = None
    edge_error: float | None = None
    bonferroni: float | None = None
    sidak: float | None = None
    holm: float | None = None
    global_p: float | None = None
    global_z: float | None = None
    global_method: str | None = None
    b10: float | None = None
    log10_b10: float | None = None
    log_b10_error: float | None = None
    credible_upper: float | None = None
    exclusive: float | None = None
    inclusion: float | None = None

    def cells(self) -> dict[str, Cell]:
        """The point as one flat row."""
        row: dict[str, Cell] = {}
        for key, value in vars(self).items():
            if key == "coordinates":
                row |= {f"at_{name}": where for name, where in value.items()}
            elif key == "upper_limit":
                names = ["limit", *(f"expected_limit_{band:+d}" for band in BANDS)]
                row |= dict(zip(names, _limits(value), strict=True))
            else:
                row[key] = value
        return row


@dataclass(frozen=True, repr=False)
class Upcrossings(Result):
    """The estimate of Gross and Vitells. In background toys, the local Z rises through `level` `mean` times a scan."""

    level: float
    mean: float
    mean_error: float
    p: float
    z: float


@dataclass(frozen=True, repr=False)
class GlobalDiscovery(Result):
    """The largest excess, at the point `name`. `p`, `z` and `claimed` are global.

    Nothing is `claimed` if the model is rejected even with that signal. For independent tests, `method` is "exact",
    "sidak" or "exact and sidak"; else "toys", "tilted toys" (importance sampling), "upcrossings" or "bonferroni".
    `trials` counts the points, failed ones too, and `trials_factor` is `p` over `local_p`.
    `bonferroni_ratio`, which is `bonferroni_p` over `p`, shows how conservative that bound is.
    """

    name: str
    position: float | None
    local_p: float
    local_z: float
    p: float
    z: float
    log10_p: float
    p_error: float | None
    z_error: float | None
    method: str
    threshold_z: float
    claimed: bool
    trials: int
    trials_factor: float | None
    bonferroni_p: float
    bonferroni_ratio: float | None
    upcrossings: Upcrossings | None

    def tables(self) -> list[Table]:
        rows: list[tuple[Cell, ...]] = [
            ("local", self.local_p, self.local_z, None),
            (f"global ({self.method})", self.p, self.z, self.z_error),
        ]
        if self.upcrossings:
            rows.append(("global, estimated from upcrossings", self.upcrossings.p, self.upcrossings.z, None))
        price: list[tuple[Cell, ...]] = [
            ("points scanned", self.trials),
            ("trials factor", self.trials_factor),
            ("Bonferroni p", self.bonferroni_p),
            ("Bonferroni p / global p", self.bonferroni_ratio),
            (f"discovery at global Z >= {self.threshold_z:g}", self.claimed),
        ]
        return [
            Table.compact(f"Largest excess: {self.name}", ("", "p", "Z", "MC error of Z"), rows),
            Table("The price of looking", ("", "value"), price),
        ]


@dataclass(frozen=True)
class Spectrum:
    """One channel's counts, and what is expected in them after the fits without and with the signal."""

    channel: str
    label: str
    edges: list[float] | None
    observed: list[float]
    background: list[float]
    with_signal: list[float]


@dataclass(frozen=True, repr=False)
class BackgroundFit(Result):
    """How well the model describes the data, alone and with the signal of the largest excess, at the point `name`.

    It is `rejected` if it fails even with that signal.
    """

    name: str
    background_only: GoodnessOfFit
    with_signal: GoodnessOfFit
    rejected: bool
    spectra: list[Spectrum]

    def tables(self) -> list[Table]:
        fits = {"background only": self.background_only, f"with a signal at {self.name}": self.with_signal}
        rows = [(name, fit.statistic, fit.dof, fit.p, fit.method) for name, fit in fits.items()]
        return [Table("Goodness of fit", ("", "deviance", "degrees of freedom", "p", "law"), rows)]


@dataclass(frozen=True, repr=False)
class NoSignal(Result):
    """The posterior probability that there is no signal anywhere, under two priors.

    `exclusive`: at most one point has a signal, and none with probability `prior`. `independent`: each channel has one
    at an unknown rate, whose posterior mean is `rate`; none has with the prior probability `independent_prior`. If that
    model does not apply, `refusal` says why.
    """

    exclusive: float
    prior: float
    independent: float | None
    rate: float | None
    refusal: str | None
    independent_prior: float | None = None

    def tables(self) -> list[Table]:
        on_none = f" (prior {self.independent_prior:.3g} on none)" if self.independent_prior else ""
        rows: list[tuple[Cell, ...]] = [
            (f"at most one signal (prior {self.prior:g} on none)", self.exclusive),
            (
                f"independent signals at an unknown rate{on_none}",
                f"refused: {self.refusal}" if self.refusal else self.independent,
            ),
        ]
        return [Table("Posterior probability of no signal", ("model", "value"), rows)]


@dataclass(frozen=True, repr=False)
class ScanMethod(Result):
    """The record of a scan.

    `kind` is "table", "channels", "hypotheses", "peaks" or "windows". `engines` counts the points of each engine.
    `global_toys` are plain background toys, and `tilted_toys` those aimed at the far tail. `failed_fits` counts the
    fits to toys that did not converge. `bayes_factors` says how those were computed.
    """

    kind: str
    independent: bool
    engines: dict[str, int]
    statistic: str
    cl: float
    discovery_z: float
    expected_from: str
    global_toys: int
    tilted_toys: int
    failed_fits: int
    seed: int
    bayes_factors: str | None
    version: str
    inputs: tuple[InputFile, ...]
    notes: tuple[str, ...]

    def tables(self) -> list[Table]:
        rows = [
            ("statistic", self.statistic),
            ("local engines", ", ".join(f"{name} at {count:,}" for name, count in self.engines.items())),
        ]
        if self.global_toys:
            rows.append(("global toys", f"{self.global_toys:,} plain, {self.tilted_toys:,} tilted, seed {self.seed}"))
        if self.bayes_factors:
            rows.append(("Bayes factors", self.bayes_factors))
        return [Table("Method", ("", ""), [*rows, *(("note", note) for note in self.notes)])]


@dataclass(frozen=True, repr=False, kw_only=True)
class ScanResult(Result):
    """`channels` are the points, in the order given. A blinded scan has neither `discovery` nor `no_signal`.

    `background_fit` is `None` for a table, whose rows have no common fit, and for a blinded scan.
    `axis` is the title of the points' positions, and `unit` that of the signal strength; either may be empty.
    """

    name: str
    axis: str
    unit: str
    discovery: GlobalDiscovery | None
    background_fit: BackgroundFit | None = None
    no_signal: NoSignal | None
    channels: list[ScanPoint]
    method: ScanMethod
    warnings: list[str]

    def full_table(self) -> Table:
        """Every number of every point, for export."""
        rows = [point.cells() for point in self.channels]
        columns = list(dict.fromkeys(key for row in rows for key in row))
        return Table("Scan", columns, [[row.get(key) for key in columns] for row in rows])

    def tables(self) -> list[Table]:
        parts = [
            part for part in (self.discovery, self.background_fit, self.no_signal, self.method) if part is not None
        ]
        return [*self._point_tables(), *(table for part in parts for table in part.tables())]

    def _point_tables(self) -> list[Table]:
        shown, which = self.channels, ""
        if len(shown) > _TABLE_ROWS:
            shown = sorted(shown, key=lambda x: math.inf if x.log10_p is None else x.log10_p)[: _TABLE_ROWS // 4]
            order = "most significant" if self.discovery else "first"
            which = f" (the {len(shown)} {order} of {len(self.channels):,}; the JSON and the CSV have all)"
        tests = [
            (
                x.name,
                x.p,
                x.z,
                x.global_p,
                x.bonferroni,
                x.holm,
                x.b10,
                x.exclusive,
                x.inclusion,
                x.failure and "failed",
            )
            for x in shown
        ]
        sizes = [
            (x.name, x.mu_hat, x.mu_error, *_limits(x.upper_limit), x.edge, x.credible_upper, x.engine or "failed")
            for x in shown
        ]
        test_columns = ("", "local p", "local Z", "global p", "Bonferroni", "Holm", "B10", "exclusive", "inclusion", "")
        bands = ("-2 sigma", "-1", "expected", "+1", "+2")
        size_columns = ("", "best fit", "error", "limit", *bands, "edge", "credible limit", "engine")
        unit = f" in {self.unit}" if self.unit else ""
        tables = [
            Table.compact(f"Excesses{which}", test_columns, tests),
            Table.compact(
                f"Signal strengths{unit}, with {100 * self.method.cl:g}% CLs limits{which}", size_columns, sizes
            ),
        ]
        return [table for table in tables if len(table.columns) > 1]


def _limits(limit: Bands | None) -> list[float | None]:
    return [limit.observed, *limit.expected] if limit else [None] * (1 + len(BANDS))
