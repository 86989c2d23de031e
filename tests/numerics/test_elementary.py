import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special

from hepsearch_root.numerics.jit import kernel
from hepsearch_root.numerics.kernels.bundles import Bundle, PerToy
from hepsearch_root.numerics.kernels.elementary import erfc_and_gaussian
from hepsearch_root.numerics.kernels.lanes import LANES

EPSILON = np.finfo(float).eps
ODD = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1.7e308, 709.7, 709.8, -745.0, -746.0, 2.0, 0.5]


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Bundle):
    x: PerToy
    exp: PerToy
    log: PerToy
    log1p: PerToy
    erfc: PerToy


@kernel
def fill_table(table):
    for i in range(len(table.x)):
        table.exp[i] = math.exp(table.x[i])
        table.log[i] = math.log(table.x[i])
        table.log1p[i] = math.log1p(table.x[i])
        table.erfc[i] = erfc_and_gaussian(table.x[i])[0]


@pytest.fixture(scope="module", params=[1, LANES])
def table(request):
    rng = np.random.default_rng(0)
    any_size = rng.choice([-1, 1], 8000) * 10 ** rng.uniform(-320, 308, 8000)
    spans = [rng.uniform(-end, end, 8000) for end in (1e-3, 2, 28, 750)]
    x = np.concatenate([ODD, any_size, 1 + spans[0], *spans]).reshape(-1, request.param)
    found = Table(lanes=request.param, x=x, **{name: np.empty_like(x) for name in ("exp", "log", "log1p", "erfc")})
    fill_table(found)
    return found


@pytest.mark.parametrize("name", ["exp", "log", "log1p"])
def test_exp_and_logarithms_are_numpy_s_to_the_last_places(table, name):
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(table.x)
    np.testing.assert_allclose(getattr(table, name), expected, rtol=3 * EPSILON, atol=1e-323)


def test_erfc_keeps_its_relative_precision_in_the_tail(table):
    expected = special.erfc(table.x)
    np.testing.assert_array_equal(np.isnan(table.erfc), np.isnan(expected))
    allowed = (15 + table.x.clip(0, 28) ** 2) * EPSILON * expected + 1e-300
    assert not (abs(table.erfc - expected) > allowed).any()
