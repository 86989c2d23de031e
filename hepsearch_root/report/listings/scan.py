"""The tables of a scan."""

import math
from collections.abc import Iterator
from itertools import zip_longest

from hepsearch_root.fitting.best_fit import SignedFit
from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.procedures.scan import results as r
from hepsearch_root.procedures.search_results import Bands
from hepsearch_root.report.listings import exclusion
from hepsearch_root.report.words.phrases import effect
from hepsearch_root.results import Cell, Table

Rows = list[tuple[Cell, ...]]

MOST_POINTS = 64
LEADING_POINTS = 16
"""Of more than `MOST_POINTS` points, only so many are printed."""


def printed(result: r.ScanResult) -> Iterator[Table]:
    yield from (table for table in _points(result) if len(table.columns) > 1)
    yield from exclusion.summary_tables(result)
    if result.discovery:
        yield from _discovery(result.discovery, effect(result.model))
    if result.background_fit:
        yield _goodness(result.background_fit)
    if result.no_signal:
        yield _no_signal(result.no_signal)
    yield _method(result.method)


def every_number(result: r.ScanResult) -> Table:
    """Every number of every point, for export."""
    rows = [_cells(point) for point in result.channels]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return Table("Scan", columns, [[row.get(key) for key in columns] for row in rows])


def _cells(point: r.ScanPoint) -> dict[str, Cell]:
    """The point as one flat row."""
    row: dict[str, Cell] = {}
    for key, value in vars(point).items():
        if key == "coordinates":
            row |= {f"at_{name}": where for name, where in value.items()}
        elif key == "signed":
            row |= dict(zip(("signed_mu_hat", "signed_mu_error"), _signed(value), strict=True))
        elif key == "upper_limit":
            names = ["limit", *(f"expected_limit_{band:+d}" for band in BANDS)]
            row |= dict(zip(names, _limits(value), strict=True))
        elif key == "cls":
            names = ["cls_mu", "cls", "cls_error", *(f"expected_cls_{band:+d}" for band in BANDS)]
            cells = [value.mu, value.observed, value.observed_error, *value.expected] if value else []
            row |= dict(zip_longest(names, cells))
        elif key == "cross_section":
            if value is not None:
                row |= {key: value.value, f"{key}_down": value.down, f"{key}_up": value.up}
        elif key == "cross_section_limit":
            if value is not None:
                names = [key, *(f"expected_{key}_{band:+d}" for band in BANDS)]
                row |= dict(zip(names, _limits(value), strict=True))
        else:
            row[key] = value
    return row


def _points(result: r.ScanResult) -> Iterator[Table]:
    shown = result.channels
    which = ""
    if len(shown) > MOST_POINTS:
        shown = sorted(shown, key=lambda x: math.inf if x.log10_p is None else x.log10_p)[:LEADING_POINTS]
        order = "most significant" if result.discovery else "first"
        which = f" (the {len(shown)} {order} of {len(result.channels):,}; the JSON and the CSV have all)"
    test_columns = ("", "local p", "local Z", "global p", "Bonferroni", "Holm", "B10", "exclusive", "inclusion", "")
    tests = [
        (x.name, x.p, x.z, x.global_p, x.bonferroni, x.holm, x.b10, x.exclusive, x.inclusion, x.failure and "failed")
        for x in shown
    ]
    tested = "Excesses" if result.model.tests_an_excess else "Departures"
    yield Table.compact(f"{tested}{which}", test_columns, tests)
    bands = ("-2 sigma", "-1", "expected", "+1", "+2")
    size_columns = ("", "best fit", "error", "signed", "+-", "limit", *bands, "edge", "credible limit", "engine")
    sizes = [
        (
            x.name,
            x.mu_hat,
            x.mu_error,
            *_signed(x.signed),
            *_limits(x.upper_limit),
            x.edge,
            x.credible_upper,
            x.engine or "failed",
        )
        for x in shown
    ]
    unit = f" in {result.unit}" if result.unit else ""
    values = "Signal strengths" if result.model.is_strength else f"Values of {result.model.poi}"
    title = f"{values}{unit}, with {100 * result.method.cl:g}% CLs limits{which}"
    yield Table.compact(title, size_columns, sizes, "signal strengths")
    yield from exclusion.point_tables(result, shown, which)


def _signed(found: SignedFit | None) -> tuple[float | None, float | None]:
    return (found.mu_hat, found.mu_error) if found else (None, None)


def _limits(limit: Bands | None) -> list[float | None]:
    return [limit.observed, *limit.expected] if limit else [None] * (1 + len(BANDS))


def _discovery(found: r.GlobalDiscovery, what: str) -> Iterator[Table]:
    rows: Rows = [
        ("local", found.local_p, found.local_z),
        (f"global ({found.method})", found.p, found.z, found.z_error),
    ]
    if found.upcrossings:
        rows.append(("global, estimated from upcrossings", found.upcrossings.p, found.upcrossings.z))
    yield Table.compact(f"Largest {what}: {found.name}", ("", "p", "Z", "MC error of Z"), rows)
    price: Rows = [
        ("points scanned", found.trials),
        ("trials factor", found.trials_factor),
        ("Bonferroni p", found.bonferroni_p),
        ("Bonferroni p / global p", found.bonferroni_ratio),
        (f"discovery at global Z >= {found.threshold_z:g}", found.claimed),
    ]
    yield Table("The price of looking", ("", "value"), price)


def _goodness(found: r.BackgroundFit) -> Table:
    fits = {"background only": found.background_only, f"with a signal at {found.name}": found.with_signal}
    rows = [(name, fit.statistic, fit.dof, fit.p, fit.method) for name, fit in fits.items()]
    return Table("Goodness of fit", ("", "deviance", "degrees of freedom", "p", "law"), rows)


def _no_signal(found: r.NoSignal) -> Table:
    on_none = f" (prior {found.independent_prior:.3g} on none)" if found.independent_prior else ""
    independent = f"refused: {found.refusal}" if found.refusal else found.independent
    rows: Rows = [
        (f"at most one signal (prior {found.prior:g} on none)", found.exclusive),
        (f"independent signals at an unknown rate{on_none}", independent),
    ]
    return Table("Posterior probability of no signal", ("model", "value"), rows)


def _method(method: r.ScanMethod) -> Table:
    rows = [
        ("statistic", method.statistic),
        ("local engines", ", ".join(f"{name} at {count:,}" for name, count in method.engines.items())),
    ]
    if method.global_toys:
        rows.append(("global toys", f"{method.global_toys:,} plain, {method.tilted_toys:,} tilted, seed {method.seed}"))
    if method.bayes_factors:
        rows.append(("Bayes factors", method.bayes_factors))
    return Table("Method", ("", ""), rows)
