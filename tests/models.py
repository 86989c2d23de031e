"""Small models for tests, and an independent likelihood in plain numpy to check the kernels against."""

import math
from typing import get_args

import numpy as np
from scipy import stats
from scipy.interpolate import KroghInterpolator
from support import DATA

import hepsearch_root as hs
from hepsearch_root.model import description as d
from hepsearch_root.model import spec as s
from hepsearch_root.model.formulas import Operation, evaluate

MU = s.NormFactor("mu")


def one_channel(signal, background, observed, *modifiers, on_signal=(), **options):
    samples = (s.Sample("sig", signal, (MU, *on_signal)), s.Sample("bkg", background, modifiers))
    return hs.Workspace(s.ModelSpec((s.Channel("sr", samples),), **options), {"sr": observed})


def pitfall(name):
    return hs.load(DATA / "pitfalls" / f"{name}.json")


def everything(seed, norm="polynomial", shape="polynomial", constraint="gaussian", clip=False, size=0.15):
    """Two channels with every kind of modifier, and random numbers."""
    rng = np.random.default_rng(seed)

    def varied(name, yields):
        up, down = yields * (1 + size * rng.uniform(-0.5, 1, (2, len(yields))) * [[1], [-1]])
        return s.HistoSys(name, up, down, shape)

    def scaled(name):
        return s.NormSys(name, 1 + size * rng.uniform(0.2, 1), 1 - min(size, 0.5) * rng.uniform(0.2, 1), norm)

    channels, observed, lumi = [], {}, s.Lumi("lumi", 0.03)
    for name, bins in ("sr", 4), ("cr", 3):
        signal, top, fakes, other = rng.uniform(0.5, 1.5, (4, bins)) * [[8 if name == "sr" else 0.5], [40], [15], [10]]
        top_error, other_error = (s.StatError(f"stat_{name}", 0.08 * each, constraint) for each in (top, other))
        smooth = s.SmoothShape("slope", [np.linspace(-1, 1, bins)])
        free = (s.ShapeFactor("free"),) if name == "cr" else (smooth,)
        samples = (
            s.Sample("sig", signal, (MU, lumi, scaled("theory"), varied("jes", signal))),
            s.Sample("top", top, (s.NormFactor("k"), lumi, scaled("jes"), varied("jes", top), top_error)),
            s.Sample("fakes", fakes, (s.ShapeSys(f"fake_{name}", 0.2 * fakes, constraint), varied("iso", fakes))),
            s.Sample("other", other, (scaled("xs"), other_error, *free)),
        )
        channels.append(s.Channel(name, samples))
        observed[name] = rng.poisson(signal + top + fakes + other)
    settings = (s.Parameter("free", constraint=s.Gaussian(0.3)), s.Parameter("k", constraint=s.Poisson(30.0)))
    return hs.Workspace(s.ModelSpec(channels, parameters=settings, clip_samples=clip), observed)


def with_every_stage(seed):
    """An explicit description with floors, normalised shapes, bin errors, logarithmic shifts and formulas."""
    rng = np.random.default_rng(seed)
    signal, top, fakes, other = rng.uniform(0.5, 1.5, (4, 4)) * [[8], [40], [3], [10]]

    def shift(name, yields, size, width):
        up, down = yields * (1 + size * rng.uniform(-1, 1, (2, len(yields))))
        return d.Shift(name, up, down, width=width)

    shared = ("e0", "e1", None, None)
    ratio = Operation("divide", (Operation("multiply", ("k", Operation("exp", ("jes",)))), Operation("add", (1, "mu"))))
    samples = (
        d.Sample("sig", signal, (d.Scale("mu"), d.Scale("k"), d.BinError(shared, 0.1 * signal))),
        d.Sample(
            "top",
            top,
            (d.Overall("xs", 1.3, 0.9, "blended"), shift("jes", top, 0.2, 0.5), d.BinError(shared, 0.1 * top)),
            floor=1e-9,
        ),
        d.Sample(
            "fakes",
            fakes,
            (d.Scale(ratio), shift("iso", fakes, 2, 1), shift("jes", fakes, 1, 2), d.PerBin((None, None, "g", None))),
            floor=0.01,
            normalised=True,
        ),
        d.Sample(
            "other",
            other,
            (
                d.LogShift("iso", *rng.normal(0, 0.2, (2, 4)), width=0.7),
                d.Overall("jes", 1.1, 1 / 1.1, "exponential"),
                d.BinError((None, None, None, "e3"), 0.2 * other),
            ),
            normalised=True,
        ),
    )
    parameters = [
        d.Parameter("mu", 1, (0, np.inf), nominal=1),
        d.Parameter("k", 1, (0, np.inf), constraint=d.Gaussian(0.2, 0.1), nominal=1),
        d.Parameter("g", 1, (0, np.inf), constraint=d.Poisson(4), nominal=1),
        *(d.Parameter(name, 0, constraint=d.Gaussian(1)) for name in ("xs", "jes", "iso", "e0", "e1", "e3")),
    ]
    observed = {"sr": rng.poisson(signal + top + fakes + other)}
    return hs.Workspace(d.Description([d.Channel("sr", samples)], parameters), observed, pois=["mu"])


def _smooth_step(u):
    return np.sign(u) if abs(u) >= 1 else (15 * u - 10 * u**3 + 3 * u**5) / 8


def _norm_factor(effect, x):
    up, down = effect.up, effect.down
    if effect.interpolation == "linear":
        return max(1 + x * (up - 1 if x > 0 else 1 - down), 0)
    if effect.interpolation == "blended":
        return np.exp(x * (np.log(up / down) + np.log(up * down) * _smooth_step(2 * x)) / 2)
    if effect.interpolation == "exponential" or abs(x) >= 1:
        return up**x if x > 0 else down**-x
    a, b = np.log(up), -np.log(down)
    return KroghInterpolator([-1, -1, -1, 0, 1, 1, 1], [down, down * b, down * b * b, 1, up, up * a, up * a * a])(x)


def _shift(effect, nominal, x):
    rise, fall = effect.up - nominal, nominal - effect.down
    interpolation = getattr(effect, "interpolation", "polynomial")
    if interpolation == "quadratic":
        a, b = (rise - fall) / 2, (rise + fall) / 2
        edge = np.clip(x, -1, 1)
        return a * edge**2 + b * edge + (2 * a * edge + b) * (x - edge)
    if interpolation == "linear":
        return x * (rise if x > 0 else fall)
    return x * ((rise + fall) / 2 + _smooth_step(x / effect.width) * (rise - fall) / 2)


def plain_expected(workspace, values):
    totals = []
    for channel in workspace.spec.channels:
        total = np.zeros(channel.bins)
        variances = {}
        for sample in channel.samples:
            of = {kind: [m for m in sample.modifiers if isinstance(m, kind)] for kind in get_args(d.Effect)}
            shape = sample.yields + sum(_shift(m, sample.yields, values[m.parameter]) for m in of[d.Shift])
            if sample.floor is not None:
                shape = shape.clip(sample.floor)
            shape = shape * np.exp(sum(_shift(m, 0, values[m.parameter]) for m in of[d.LogShift]))
            if sample.normalised:
                shape *= sample.yields.sum() / shape.sum()
            for m in of[d.PerBin]:
                shape *= [1 if name is None else values[name] for name in m.factors]
            factor = math.prod(_norm_factor(m, values[m.parameter]) for m in of[d.Overall])
            factor *= math.prod(evaluate(m.value, values) for m in of[d.Scale])
            total += factor * shape
            for m in of[d.BinError]:
                for i, name in enumerate(m.terms):
                    variances[name, i] = variances.get((name, i), 0) + (factor * m.errors[i]) ** 2
        for (name, i), variance in variances.items():
            total[i] += 0 if name is None else values[name] * np.sqrt(variance)
        totals.append(total)
    return np.concatenate(totals)


def plain_nll(workspace, theta):
    """-ln L up to a constant."""
    values = {p.name: x for p, x in zip(workspace.parameters, theta, strict=True)}
    total = -stats.poisson.logpmf(workspace.data.counts[0], plain_expected(workspace, values)).sum()
    for p in workspace.parameters:
        if isinstance(p.constraint, s.Gaussian):
            offset = values[p.name] - workspace.measurement(p)
            total += 0.5 * (offset / ((offset < 0 and p.constraint.sigma_below) or p.constraint.sigma)) ** 2
        elif isinstance(p.constraint, s.Poisson):
            total -= stats.gamma.logpdf(p.constraint.scale * values[p.name], workspace.measurement(p) + 1)
    return total


def random_point(model, rng):
    factor = np.array([p.nominal == 1 for p in model.parameters])
    return np.where(factor, rng.uniform(0.7, 1.4, len(factor)), rng.uniform(-1.8, 1.8, len(factor)))
