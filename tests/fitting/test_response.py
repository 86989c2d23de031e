import numpy as np
import pytest
from models import everything
from support import SHARED

import hepsearch_root as hs
from hepsearch_root.fitting.fits import Fits
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.profile import Profile
from hepsearch_root.fitting.response import LinearResponse
from hepsearch_root.model import description as d
from hepsearch_root.model.formulas import Operation

SIGNAL = np.array([1.0, 4.0, 2.0]) * 1e4
BACKGROUND = np.array([9.0, 5.0, 3.0]) * 1e6


def with_background_factor(factor, parameter):
    samples = [d.Sample("signal", SIGNAL, [d.Scale("mu")]), d.Sample("background", BACKGROUND, [d.Scale(factor)])]
    description = d.Description([d.Channel("sr", samples)], [d.Parameter("mu", 1.0), parameter])
    return hs.Workspace(description, {"sr": SIGNAL + BACKGROUND}, pois=("mu",)).model


def test_the_starts_of_a_linear_model_with_many_events_are_its_minima():
    model = with_background_factor("k", d.Parameter("k", 1.0, constraint=d.Gaussian(1.0, 3e-4)))
    toys = model.sample(model.start, np.random.default_rng(0), 20)
    response = LinearResponse.around(model, model.start, 0)
    free = Fitter(model).fit(toys, model.start).points
    held = Fitter(model).fit(toys, model.start, 1.2).points
    tolerance = 0.01 * free.std(axis=0)
    assert (abs(response.for_free_fit(model, toys) - free) < tolerance).all()
    assert (abs(response.for_fit_at(model, free, 1.2 - free[:, 0]) - held) < tolerance).all()


def test_a_parameter_that_is_fixed_outside_its_bounds_stays_there():
    model = with_background_factor("k", d.Parameter("k", 1.0, bounds=(0.0, 0.5), fixed=True))
    toys = model.sample(model.start, np.random.default_rng(0), 5)
    assert (LinearResponse.around(model, model.start, 0).for_free_fit(model, toys)[:, 1] == 1).all()


def test_a_toy_that_is_impossible_at_its_own_start_is_fitted_from_the_common_one(monkeypatch):
    """With mu far below 0, only a large background keeps the means positive."""
    model = with_background_factor("k", d.Parameter("k", 1.0)).with_bounds(0, (-np.inf, np.inf))
    common = np.array([-200.0, 3.0])
    toys = model.sample(common, np.random.default_rng(0), 5)
    monkeypatch.setattr("hepsearch_root.fitting.fits._starts", lambda *arguments: np.array([[-200.0, 0.1]] * 5))
    fits = Fits(Fitter(model), toys, lambda mu: common)
    np.testing.assert_allclose(fits.nll(-200.0, fits.all_rows), Fitter(model).fit(toys, common, -200.0).nll, atol=1e-6)


def test_a_model_that_is_far_from_linear_gets_no_response():
    model = with_background_factor(Operation("cosh", ("k",)), d.Parameter("k", 1e-4))
    assert LinearResponse.around(model, model.start, 0) is None


def test_a_toy_s_start_does_not_depend_on_its_batch():
    model = everything(0).model
    toys = model.sample(model.start, np.random.default_rng(0), 40)
    response = LinearResponse.around(model, model.start, 0)
    together = response.for_free_fit(model, toys)
    assert ((together >= model.lower) & (together <= model.upper)).all()
    for rows in [17], [3, 3, 30], np.arange(5, 38):
        np.testing.assert_array_equal(response.for_free_fit(model, toys[rows]), together[rows])


@pytest.mark.shared
def test_toys_with_a_large_signal_end_lower_at_mu_0_than_from_the_observed_fit():
    """Several systematics of this model can each absorb the signal."""
    workspace = hs.load(SHARED / "data/likelihoods/atlas_3L_eRJR_300_100.json")
    fitter = Fitter(workspace.model)
    observed = Profile(fitter, workspace.data)
    toys = fitter.model.sample(observed.point(2.0), np.random.default_rng(0), 400)
    fits = Fits(fitter, toys, observed.point)
    fits.mu_hat(fits.all_rows)
    gains = fitter.fit(toys, observed.point(0.0), 0.0).nll - fits.nll(0.0, fits.all_rows)
    assert (gains > 1).mean() > 0.04
    assert (gains < -1).mean() < 0.01
