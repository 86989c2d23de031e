import pickle
from dataclasses import replace

import numpy as np
import pytest
from models import MU, everything, one_channel, pitfall, plain_nll, random_point, with_every_stage

import hepsearch_root as hs
from hepsearch_root.model import spec as s
from hepsearch_root.model.edits import with_samples

VARIANTS = [
    {},
    {"norm": "exponential", "shape": "linear", "constraint": "poisson"},
    {"norm": "linear", "shape": "quadratic"},
    {"clip": True, "size": 0.8},
    None,
]


def variant(seed, options):
    return with_every_stage(seed) if options is None else everything(seed, **options)


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize("seed", range(3))
def test_nll_differences_match_a_plain_implementation(options, seed):
    workspace, rng = variant(seed, options), np.random.default_rng(seed)
    points = [random_point(workspace.model, rng) for _ in range(6)]
    ours, plain = workspace.model.nll(points, workspace.data), np.array([plain_nll(workspace, x) for x in points])
    assert np.isfinite(ours).all()
    np.testing.assert_allclose(ours - ours[0], plain - plain[0], atol=1e-8)


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize("zero_factors", [False, True])
def test_derivatives_match_finite_differences(options, zero_factors):
    workspace = variant(1, options)
    model, data = workspace.model, workspace.data
    point = random_point(model, np.random.default_rng(5))
    if zero_factors:
        point[[0, model.index("free[1]" if options is not None else "k")]] = 0
    steps = 1e-6 * np.eye(len(point))
    (up, up_gradient), (down, down_gradient) = (model.nll_and_gradient(point + x, data) for x in (steps, -steps))
    np.testing.assert_allclose(model.nll_and_gradient(point, data)[1][0], (up - down) / 2e-6, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(model.hessian(point, data), (up_gradient - down_gradient) / 2e-6, rtol=1e-5, atol=1e-5)
    rates = (model.expected(point + steps) - model.expected(point - steps)) / 2e-6
    np.testing.assert_allclose(model.rate_derivatives(point, np.eye(len(point))), rates, rtol=1e-5, atol=1e-6)


def test_arrowhead_hessian_gives_the_dense_covariance():
    workspace = everything(2)
    model, point = workspace.model, hs.fit(workspace).fit.point
    shared, local = np.flatnonzero(model.own_bin < 0), np.flatnonzero(model.own_bin >= 0)[1:]
    kept = np.sort(np.concatenate([shared, local]))
    dense = np.full((len(point),) * 2, np.nan)
    dense[np.ix_(kept, kept)] = np.linalg.inv(model.hessian(point, workspace.data)[np.ix_(kept, kept)])
    curvature = model.curvature(point, workspace.data, shared, local)
    covariance, real = np.linalg.inv(curvature.profiled()), curvature.local >= 0
    np.testing.assert_allclose(covariance, dense[np.ix_(shared, shared)], atol=1e-10)
    np.testing.assert_allclose(curvature.local_variances(covariance)[real], dense.diagonal()[curvature.local[real]])


@pytest.mark.parametrize(
    ("interpolation", "yields"),
    [
        ("linear", [42, 48, 56, 62, 62.012, 74]),
        ("polynomial", [42, 47.5859375, 55.5859375, 62, 62.012, 74]),
        ("quadratic", [46, 47, 55, 62, 62.016, 78]),
    ],
)
def test_shape_interpolations(interpolation, yields):
    model = one_channel([5], [50], [60], s.HistoSys("h", [62], [46], interpolation)).model
    points = [[0, x] for x in (-2, -0.5, 0.5, 1, 1.001, 2)]
    np.testing.assert_allclose(model.expected(points)[:, 0], yields, rtol=1e-12)


def test_an_empty_bin_is_not_floored():
    workspace = pitfall("signal_only_bin")
    assert workspace.model.expected([0.0]).tolist() == [12, 0]
    assert workspace.model.nll([0.0], workspace.data)[0] == np.inf


def test_a_repeated_normfactor_is_squared():
    assert one_channel([3], [1], [5], on_signal=[MU]).model.expected([2.0]) == [13]


def test_staterror_threshold_fixes_a_factor_but_keeps_its_constraint():
    workspace = one_channel([1, 1, 1], [100, 100, 100], [99, 99, 99], s.StatError("st", [1, 10, 0], "poisson", 0.05))
    small, large, none = workspace.parameters[1:]
    assert (small.fixed, large.fixed, none.fixed) == (True, False, True)
    assert (small.constraint.scale, large.constraint.scale) == pytest.approx((1e4, 100))
    assert none.constraint == s.Unconstrained()


def test_toys_fluctuate_main_and_auxiliary_data():
    model = hs.counting(3, m=8, tau=2).model
    toys = model.sample([1.0, 4.0], np.random.default_rng(0), 20000).values
    np.testing.assert_allclose([toys.mean(axis=0), toys.var(axis=0)], [[5, 8], [5, 8]], rtol=0.04)


def test_a_model_survives_pickling():
    workspace = everything(0)
    copy = pickle.loads(pickle.dumps(workspace.model))  # noqa: S301
    assert copy.nll(copy.start, workspace.data) == workspace.model.nll(copy.start, workspace.data)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: one_channel([1], [5], [3], s.NormSys("eff", 2, 0)), ["'sr'", "'bkg'", "'eff'", "above 0"]),
        (lambda: one_channel([1], [5], [3], *[s.NormSys("eff", 1.1, 0.9)] * 2), ["'bkg'", "'eff'", "2 times"]),
        (lambda: one_channel([1, 0], [5, 0], [3, 1]), ["'sr'", "bin 1", "predict 0"]),
        (lambda: one_channel([1, 1], [5, -0.4], [3, 0]), ["'sr'", "bin 1", "-0.4", "'bkg'"]),
        (lambda: one_channel([1, 1], [5, np.nan], [3, 0]), ["'bkg'", "bin 1", "nan"]),
        (lambda: one_channel([1, 1], [5, 5], [3, -1]), ["'sr'", "bin 1", "observed"]),
        (lambda: one_channel([1, 1], [5, 5], [3]), ["'sr'", "1 entries", "2 bins"]),
        (lambda: one_channel([1], [5], [3], s.HistoSys("jes", [1, 2], [4])), ["'jes'", "up variation"]),
        (lambda: one_channel([1], [5], [3], s.StatError("st", [-1])), ["'st'", "bin 0"]),
        (lambda: one_channel([0], [5], [3]), ["signal is 0"]),
        (lambda: one_channel([1], [5], [3], s.NormSys("mu", 1.1, 0.9)), ["'mu'", "another kind"]),
        (lambda: one_channel([1], [5], [3], parameters=[s.Parameter("muu", value=1)]), ["'muu'", "'mu'"]),
        (lambda: one_channel([1], [5], [3], s.HistoSys("h", [6], [4], "cubic")), ["'h'", "cubic"]),
        (lambda: hs.counting(3, 1, m=2, tau=1), ["one way"]),
        (lambda: hs.counting(3, m=2, tau=0), ["tau"]),
        (lambda: hs.counting(float("nan"), 1), ["n must be"]),
    ],
)
def test_what_cannot_be_a_likelihood_is_refused_by_name(build, words):
    with pytest.raises(hs.InputError) as refusal:
        build()
    assert [word for word in words if word not in str(refusal.value)] == []


def test_the_digest_follows_the_likelihood_and_not_its_labels():
    workspace = everything(0)
    labelled = with_samples(workspace, lambda sample: replace(sample, label="a label"))
    floored = with_samples(workspace, lambda sample: replace(sample, floor=0.0))
    assert workspace.digest == everything(0).digest == labelled.digest
    assert (
        len({each.digest for each in (workspace, floored, everything(1), replace(workspace, auxiliary={"k": 3}))}) == 4
    )


@pytest.mark.parametrize("constraint", ["gaussian", "poisson"])
def test_weights_that_cancel_keep_their_error(constraint):
    samples = [
        s.Sample("sig", [5], [MU]),
        s.Sample("bkg", [40]),
        s.Sample("nlo", [0], [s.StatError("st", [4], constraint)]),
    ]
    fit = hs.fit(hs.Workspace(s.ModelSpec([s.Channel("sr", samples)]), {"sr": [48]})).fit
    assert (fit.mu_hat, fit.mu_error) == pytest.approx((8 / 5, np.sqrt(48 + 16) / 5), rel=1e-4)


def test_a_split_gaussian_is_drawn_and_reweighted_by_its_own_law():
    model = with_every_stage(0).model
    column = model.bins + list(model.constrained).index(model.index("k"))
    toys = model.sample(model.start, np.random.default_rng(0), 40_000)
    assert (toys.values[:, column] > 1).mean() == pytest.approx(0.1 / 0.3, abs=0.01)
    other = model.start + 0.05 * (np.array(model.names) == "k")
    ratio = model.observables.log_ratio(toys[:50], model.means(other), model.means(model.start))
    np.testing.assert_allclose(ratio, model.nll(model.start, toys[:50]) - model.nll(other, toys[:50]), atol=1e-9)


def test_a_setting_for_mu_that_is_not_followed_is_said():
    workspace = one_channel([1], [5], [30], parameters=[s.Parameter("mu", bounds=(-2, 10))])
    result = hs.fit(workspace)
    assert result.fit.mu_hat == pytest.approx(25)
    assert "'mu' in [-2, 10]" in result.notes[0]


def test_too_many_systematics_are_refused_before_any_dense_matrix():
    workspace = one_channel([1], [5], [3], *(s.NormSys(f"x{i}", 1.001, 0.999) for i in range(5001)))
    with pytest.raises(hs.InputError, match="the limit is 5,000"):
        hs.fit(workspace)


def test_a_sparse_model_has_the_same_derivatives_and_errors_channel_by_channel(monkeypatch):
    rng = np.random.default_rng(0)
    channels = []
    for c in range(8):
        yields = rng.uniform(20, 40, 3)
        shifts = [s.HistoSys(f"x{(14 * c + k) % 110}", *(yields + rng.normal(0, 1, (2, 3)))) for k in range(20)]
        background = s.Sample("bkg", yields, (*shifts, s.StatError(f"stat{c}", 0.1 * yields, "poisson")))
        channels.append(s.Channel(f"c{c}", (s.Sample("sig", [1, 2, 3], (MU,)), background)))
    observed = {channel.name: rng.poisson(channel.samples[1].yields + 3) for channel in channels}

    def results():
        workspace = hs.Workspace(s.ModelSpec(channels), observed)
        model = workspace.model
        point = model.start + 0.1
        some_bins = model.without_bins(np.arange(model.bins) < 4)
        post_fit = hs.fit(workspace).diagnostics.yields[2].post_fit.total
        slopes = model.rate_derivatives(point, np.eye(len(point)))
        return len(model.parts), some_bins.hessian(point, workspace.data), slopes, post_fit.errors

    parts, *sparse = results()
    monkeypatch.setattr("hepsearch_root.model.model.MANY_DIRECTIONS", 1000)
    no_parts, *dense = results()
    assert (parts, no_parts) == (8, 0)
    for one, other in zip(sparse, dense, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-10)
