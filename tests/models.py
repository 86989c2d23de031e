"""Small models for tests, and an independent likelihood in plain numpy to check the kernels against."""

import numpy as np
from scipy import stats
from scipy.interpolate import KroghInterpolator
from support import DATA

import hepsearch_root as hs
from hepsearch_root.model import spec as s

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


def _norm_factor(modifier, x):
    up, down = modifier.up, modifier.down
    if modifier.interpolation == "linear":
        return max(1 + x * (up - 1 if x > 0 else 1 - down), 0)
    if modifier.interpolation == "exponential" or abs(x) >= 1:
        return up**x if x > 0 else down**-x
    a, b = np.log(up), -np.log(down)
    return KroghInterpolator([-1, -1, -1, 0, 1, 1, 1], [down, down * b, down * b * b, 1, up, up * a, up * a * a])(x)


def _shift(modifier, nominal, x):
    rise, fall = modifier.up - nominal, nominal - modifier.down
    if modifier.interpolation == "quadratic":
        a, b = (rise - fall) / 2, (rise + fall) / 2
        edge = np.clip(x, -1, 1)
        return a * edge**2 + b * edge + (2 * a * edge + b) * (x - edge)
    if modifier.interpolation == "linear" or abs(x) >= 1:
        return x * (rise if x > 0 else fall)
    return x * ((rise + fall) / 2 + (15 * x - 10 * x**3 + 3 * x**5) / 8 * (rise - fall) / 2)


def plain_expected(workspace, values):
    totals = []
    for channel in workspace.spec.channels:
        totals.append(np.zeros(channel.bins))
        for sample in channel.samples:
            shape, factor = sample.yields.copy(), np.ones(channel.bins)
            for m in sample.modifiers:
                if isinstance(m, s.HistoSys):
                    shape += _shift(m, sample.yields, values[m.name])
                elif isinstance(m, s.NormSys):
                    factor *= _norm_factor(m, values[m.name])
                elif isinstance(m, s.SmoothShape):
                    factor *= np.exp(values[f"{m.name}[0]"] * m.basis[0])
                elif isinstance(m, s.NormFactor | s.Lumi):
                    factor *= values[m.name]
                else:
                    factor *= [values[f"{m.name}[{i}]"] for i in range(channel.bins)]
            totals[-1] += (shape.clip(0) if workspace.spec.clip_samples else shape) * factor
    return np.concatenate(totals)


def plain_nll(workspace, theta):
    """-ln L up to a constant."""
    values = {p.name: x for p, x in zip(workspace.parameters, theta, strict=True)}
    total = -stats.poisson.logpmf(workspace.data.counts[0], plain_expected(workspace, values)).sum()
    for p in workspace.parameters:
        if isinstance(p.constraint, s.Gaussian):
            total += 0.5 * ((values[p.name] - workspace.measurement(p)) / p.constraint.sigma) ** 2
        elif isinstance(p.constraint, s.Poisson):
            total -= stats.gamma.logpdf(p.constraint.scale * values[p.name], workspace.measurement(p) + 1)
    return total


def random_point(model, rng):
    factor = np.array([p.nominal == 1 for p in model.parameters])
    return np.where(factor, rng.uniform(0.7, 1.4, len(factor)), rng.uniform(-1.8, 1.8, len(factor)))
