"""Counting experiments, as one-bin models whose signal strength is the signal in events."""

import math
from numbers import Real

from hepsearch_root.errors import InputError
from hepsearch_root.model import spec as s
from hepsearch_root.model.workspace import Workspace

EMPTY_SIDEBAND = 0.5
"""The events at which a sideband that has none starts: their mean under Jeffreys's prior."""


def counting(
    n: float,
    b: float | None = None,
    *,
    b_error: float | None = None,
    m: float | None = None,
    tau: float | None = None,
    name: str = "count",
) -> Workspace:
    """A count over a background that is known or measured. The signal strength is the signal in events.

    Parameters
    ----------
    n
        The events seen.
    b
        The background: known, or with `b_error` as it was measured.
    b_error
        The Gaussian error of `b`.
    m
        In place of `b`: the events in a sideband.
    tau
        The sideband's mean over the background.
    name
        The name of the one channel.

    Examples
    --------
    >>> on_off = hs.counting(n=7, m=12, tau=3)
    >>> round(hs.fit(on_off).fit.mu_hat, 2)
    3.0
    """
    check_counts(n, b, b_error, m, tau)
    signal = s.Sample("signal", [1.0], (s.NormFactor("mu"),))
    background: s.Sample[s.Modifier] = s.Sample("background", [1.0], (s.NormFactor("b"),))
    settings = []
    auxiliary = {}
    # The background starts at its measurement, which is where Asimov data are made; but a fit cannot start at 0.
    if m is not None and tau is not None:
        settings.append(s.Parameter("b", value=(m or EMPTY_SIDEBAND) / tau, constraint=s.Poisson(tau)))
        auxiliary["b"] = m
    elif b is not None and b_error:
        settings.append(s.Parameter("b", value=b if b > 0 else b_error, constraint=s.Gaussian(b_error)))
        auxiliary["b"] = b
    else:
        background = s.Sample("background", [b])
    spec = s.ModelSpec((s.Channel(name, (signal, background)),), "mu", tuple(settings))
    return Workspace(spec, {name: [n]}, auxiliary, name="counting experiment", unit="events")


def check_counts(n: float, b: float | None, b_error: float | None, m: float | None, tau: float | None) -> None:
    """Refuse numbers that are no counting experiment."""
    for key, value in {"n": n, "b": b, "b_error": b_error, "m": m, "tau": tau}.items():
        if value is None and key != "n":
            continue
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"{key} must be a finite number, not {value!r}")
        if (value < 0 and not (key == "b" and b_error)) or (key == "tau" and value == 0):
            raise InputError(f"{key} must be {'above 0' if key == 'tau' else '0 or more'}, not {value}")
    given = [value is not None for value in (b, m, tau)]
    if not (given == [True, False, False] or (given == [False, True, True] and b_error is None)):
        raise InputError("give the background in one way: b; or b and b_error; or m and tau")
