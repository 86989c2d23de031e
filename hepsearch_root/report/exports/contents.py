"""What both formats take from a result."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from hepsearch_root.frequentist.cls import BANDS
from hepsearch_root.procedures.diagnostics.results import ChannelYields, Prediction
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.procedures.search_results import EXPECTED_TITLES, Bands, CLsCurve, LimitResult

EXPECTED = [f"expected_{'m' if band < 0 else 'p'}{abs(band)}" if band else "expected" for band in BANDS]
"""A name for each band."""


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


def stages(channel: ChannelYields, model: ModelSummary) -> Iterator[Stage]:
    signal = f", with {model.poi} = 1" if model.pois else ", with any signal at a strength of 1"
    yield Stage("prefit", "pre-fit", f"before the fit{signal}", channel.pre_fit)
    if channel.post_fit and model.is_background_only:
        yield Stage("fit_b", "post-fit", "after the background-only fit", channel.post_fit)
    elif channel.post_fit and model.blinded:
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


def _piece_numbers(key: str, title: str, pieces: Sequence[tuple[float, float]]) -> Iterator[Number]:
    """The ends of each piece of a set, if it has several."""
    for number, (lower, upper) in enumerate(pieces if len(pieces) > 1 else (), start=1):
        yield Number(f"{key}_piece_{number}_low", f"{title}, piece {number}, lower end", lower)
        yield Number(f"{key}_piece_{number}_high", f"{title}, piece {number}, upper end", upper)


def search_numbers(result: Any) -> Iterator[Number]:
    """The numbers that a paper quotes, as far as a search or one of its parts has them."""
    poi = result.model.poi
    if fit := getattr(result, "fit", None):
        yield Number("mu_hat", f"best-fit {poi}", fit.mu_hat)
        yield Number("mu_error", f"expected error of {poi}" if fit.mu_hat is None else f"error of {poi}", fit.mu_error)
        for key, end, value in zip(("low", "high"), ("lower", "upper"), fit.mu_interval or (), strict=False):
            yield Number(f"mu_minos_{key}", f"MINOS interval for {poi}, {end} end", value)
        if fit.signed:
            yield Number("signed_mu_hat", f"best-fit {poi}, allowed below 0", fit.signed.mu_hat)
            yield Number("signed_mu_error", f"error of {poi}, allowed below 0", fit.signed.mu_error)
    if test := getattr(result, "discovery", None):
        # A bound has names of its own, so that a script cannot take it for a value.
        most = "_at_most" if test.is_bound else ""
        least = "_at_least" if test.is_bound else ""
        yield Number("p" + most, "p-value" + most.replace("_", " "), test.p, test.p_error)
        yield Number("log10_p" + most, "log10 of the p-value" + most.replace("_", " "), test.log10_p)
        yield Number("z" + least, "significance Z" + least.replace("_", " "), test.z, test.z_error)
    yield Number("expected_z", f"expected Z for {poi} = 1", getattr(result, "expected_z", None))
    if limit := getattr(result, "upper_limit", None):
        title = f"{100 * limit.cl:g}% CLs limit on {poi}"
        yield from _band_numbers("limit", title, limit)
        yield Number("limit_conditional", f"{title}, given no discovery", limit.conditional, limit.conditional_error)
        yield from _piece_numbers("allowed", f"{poi} not excluded by CLs", limit.allowed)
    if point := getattr(result, "cls", None):
        yield Number("mu", f"tested {poi}", point.mu)
        yield from _band_numbers("cls", f"CLs at {poi} = {point.mu:g}", point)
    if both := getattr(result, "interval", None):
        for key, given, found in ("", "", both.unconditional), ("_conditional", " given discovery", both.conditional):
            title = f"{100 * both.cl:g}% CL interval for {poi}{given}"
            if found and len(found.pieces) > 1:
                title += " (the hull of its pieces)"
            errors = (found and found.errors) or (None, None)
            for name, end, value, error in zip(("low", "high"), ("lower", "upper"), found or (), errors, strict=False):
                yield Number(f"interval{key}_{name}", f"{title}, {end} end", value, error)
            yield from _piece_numbers(f"interval{key}", f"interval for {poi}{given}", found.pieces if found else ())
    if reach := getattr(result, "sensitivity", None):
        yield Number("edge", f"smallest {poi} with {100 * reach.power:g}% power", reach.edge, reach.edge_error)
        yield Number("expected_z", f"expected Z for {poi} = 1", reach.expected_z, reach.expected_z_error)
