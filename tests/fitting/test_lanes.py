import numpy as np
import pytest
from models import everything, with_every_stage

from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.fitting.newton import Status

MODELS = {
    "plain": lambda: everything(0),
    "corners": lambda: everything(1, norm="exponential", shape="linear", constraint="poisson", clip=True, size=0.8),
    "stages": lambda: with_every_stage(0),
}


@pytest.fixture(params=MODELS)
def toys(request):
    model = MODELS[request.param]().model
    return Fitter(model), model.sample(model.start, np.random.default_rng(0), 60)


def test_a_toy_s_result_does_not_depend_on_its_neighbours(toys):
    fitter, data = toys
    together = fitter.fit(data, fitter.model.start)
    for rows in np.random.default_rng(1).permutation(60), [17], [3, 3, 40]:
        found = fitter.fit(data[rows], fitter.model.start, in_lanes=True)
        np.testing.assert_array_equal(found.points, together.points[rows])
        np.testing.assert_array_equal(found.nll, together.nll[rows])


def test_lanes_find_the_minima_of_single_fits(toys):
    fitter, data = toys
    mus = np.linspace(0, 2, 60)
    side_by_side, singly = (fitter.fit(data, fitter.model.start, mus, in_lanes) for in_lanes in (True, False))
    assert (side_by_side.status == Status.CONVERGED).all()
    np.testing.assert_array_equal(side_by_side.points[:, 0], mus)
    np.testing.assert_allclose(side_by_side.nll, singly.nll, atol=1e-6)
    np.testing.assert_allclose(side_by_side.nll, fitter.model.nll(side_by_side.points, data), atol=1e-6)
