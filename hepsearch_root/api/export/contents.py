"""What both formats take from a result."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Prediction
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.procedures.search_results import Bands, CLsCurve, LimitResult

EXPECTED = [f"expected_{'m' if band < 0 else 'p'}{abs(band)}" if band else "expected" for band in BANDS]
"""A name for each band."""

EXPECTED_TITLES = [f"expected {band:+d} sigma" if band else "expected median" for band in BANDS]


class Number(NamedTuple):
    """One number of a result. Its `error` is a Monte Carlo error."""

    key: str
    title: str
    value: float | None
    error: float | None = None


class Stage(NamedTuple):
    """A channel's prediction before or after a fit. `key` is Combine's name for that fit."""

    key: str
    name: str
    title: str
    prediction: Prediction


def numbers(result: Any) -> list[Number]:
    """The numbers that a paper quotes, as far as the result has them."""
    found = _scan_numbers(result) if isinstance(result, ScanResult) else _search_numbers(result)
    return [number for number in found if number.value is not None]


def stages(channel: ChannelYields, blinded: bool) -> Iterator[Stage]:
    yield Stage("prefit", "pre-fit", "before the fit, with mu = 1", channel.pre_fit)
    if channel.post_fit and blinded:
        title = "after the background-only fit to the channels that are not blinded"
        yield Stage("fit_b", "post-fit", title, channel.post_fit)
    elif channel.post_fit:
        yield Stage("fit_s", "post-fit", "after the fit of signal and background", channel.post_fit)


def cls_curve(result: Any) -> CLsCurve | None:
    if isinstance(result, LimitResult) and (point := result.cls):
        observed = None if point.observed is None else [point.observed]
        return CLsCurve([point.mu], observed, [[value] for value in point.expected])
    limit = getattr(result, "upper_limit", None)
    return limit.curve if limit else None


def band_values(bands: Bands | None) -> list[tuple[float | None, float | None]]:
    """The observed value and the expected ones, each with its Monte Carlo error."""
    if bands is None:
        return [(None, None)] * (1 + len(BANDS))
    errors = bands.expected_errors or (None,) * len(BANDS)
    return [(bands.observed, bands.observed_error), *zip(bands.expected, errors, strict=True)]


def _band_numbers(key: str, title: str, bands: Bands) -> Iterator[Number]:
    for name, which, pair in zip(
        ["observed", *EXPECTED], ["observed", *EXPECTED_TITLES], band_values(bands), strict=True
    ):
        yield Number(f"{key}_{name}", f"{title}, {which}", *pair)


def _search_numbers(result: Any) -> Iterator[Number]:
    if fit := getattr(result, "fit", None):
        yield Number("mu_hat", "best-fit mu", fit.mu_hat)
        yield Number("mu_error", "expected " * (fit.mu_hat is None) + "error of mu", fit.mu_error)
        for key, end, value in zip(("low", "high"), ("lower", "upper"), fit.mu_interval or (), strict=False):
            yield Number(f"mu_minos_{key}", f"MINOS interval for mu, {end} end", value)
    if test := getattr(result, "discovery", None):
        # A bound has names of its own, so that a script cannot take it for a value.
        most, least = ("_at_most", "_at_least") if test.is_bound else ("", "")
        yield Number("p" + most, "p-value" + most.replace("_", " "), test.p, test.p_error)
        yield Number("log10_p" + most, "log10 of the p-value" + most.replace("_", " "), test.log10_p)
        yield Number("z" + least, "significance Z" + least.replace("_", " "), test.z, test.z_error)
    yield Number("expected_z", "expected Z for mu = 1", getattr(result, "expected_z", None))
    if limit := getattr(result, "upper_limit", None):
        title = f"{100 * limit.cl:g}% CLs limit on mu"
        yield from _band_numbers("limit", title, limit)
        yield Number("limit_conditional", f"{title}, given no discovery", limit.conditional, limit.conditional_error)
    if point := getattr(result, "cls", None):
        yield Number("mu", "tested mu", point.mu)
        yield from _band_numbers("cls", f"CLs at mu = {point.mu:g}", point)
    if both := getattr(result, "interval", None):
        for key, given, found in ("", "", both.unconditional), ("_conditional", " given discovery", both.conditional):
            title = f"{100 * both.cl:g}% CL interval for mu{given}"
            title += " (the hull of its pieces)" * bool(found and len(found.pieces) > 1)
            errors = (found and found.errors) or (None, None)
            for name, end, value, error in zip(("low", "high"), ("lower", "upper"), found or (), errors, strict=False):
                yield Number(f"interval{key}_{name}", f"{title}, {end} end", value, error)
    if reach := getattr(result, "sensitivity", None):
        yield Number("edge", f"smallest mu with {100 * reach.power:g}% power", reach.edge, reach.edge_error)
        yield Number("expected_z", "expected Z for mu = 1", reach.expected_z, reach.expected_z_error)


def _scan_numbers(result: ScanResult) -> Iterator[Number]:
    if best := result.discovery:
        yield Number("position", "position of the largest excess", best.position)
        yield Number("local_p", f"local p-value of the largest excess ({best.name})", best.local_p)
        yield Number("local_z", "local significance Z", best.local_z)
        yield Number("global_p", f"global p-value ({best.method})", best.p, best.p_error)
        yield Number("global_z", "global significance Z", best.z, best.z_error)
        yield Number("trials_factor", "trials factor", best.trials_factor)
    if none := result.no_signal:
        yield Number("no_signal_exclusive", "probability of no signal, given at most one", none.exclusive)
        yield Number("no_signal_independent", "probability of no signal, given independent ones", none.independent)
