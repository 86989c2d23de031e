import numpy as np
import pytest
from support import SHARED

import hepsearch_root as hs
from hepsearch_root.bayesian import hamiltonian
from hepsearch_root.bayesian.nuisances import space_of
from hepsearch_root.sampling.experiment import Experiment


@pytest.mark.shared
def test_chains_near_a_wall_keep_moving_and_find_their_centre():
    """In this model a bin's mean can reach 0, where the gradient is huge."""
    experiment = Experiment(hs.load(SHARED / "data/likelihoods/atlas_1Lbb_900_250.json"))
    space = space_of(experiment, "jeffreys")
    for seed, mu in enumerate([1.35, 1.8, 2.3]):
        draws = hamiltonian.sample(space, mu, experiment.observed.point(mu), np.random.default_rng(seed), 23, 3)
        assert np.abs(draws.centre - draws.u.mean(axis=(0, 1))).max() < 0.4
        assert (np.diff(draws.u[:, :, 0], axis=0) == 0).mean(axis=0).max() < 0.5
