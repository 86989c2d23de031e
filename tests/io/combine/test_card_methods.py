"""The methods on a card, where a card has something that other inputs lack."""

import json

import numpy as np
import pytest
from datacards import COUNTING, HISTOGRAMS, TEMPLATES, load_card, write_card, write_shapes
from scipy import integrate, stats

import hepsearch_root as hs
from hepsearch_root.bayesian.nuisances import _split_gaussian_draws
from hepsearch_root.cli import main
from hepsearch_root.frequentist.look_elsewhere.shared_data import match_columns
from hepsearch_root.sampling.ensembles import Ensemble
from hepsearch_root.sampling.experiment import Experiment
from hepsearch_root.sampling.proposals import tilted_mixtures

ONE_BIN = "bin sr\nobservation {n}\nbin sr sr\nprocess sig bkg\nprocess 0 1\nrate 1 {b}\n"
SPLIT = ONE_BIN.format(n=24, b=10) + "k rateParam sr bkg 1\nk param 1 -0.05/+0.2\n"
QUICK = {"engine": "asymptotic", "limits": False, "bayes": "none", "global_toys": 0}


def test_a_significance_that_rests_on_a_floor_is_refused(tmp_path):
    empty = {"bkg": [50, 24, 9, 0], "qcd": [8, 4, 1, -0.1]}
    workspace = load_card(tmp_path, TEMPLATES, **empty)
    with pytest.raises(hs.InputError, match=r"channel 'sr', bin 3 has events, but its background .* is only a floor"):
        hs.significance(workspace, engine="asymptotic")
    without_events = load_card(tmp_path, TEMPLATES, **empty, data_obs=[61, 30, 16, 0])
    result = hs.significance(without_events, engine="asymptotic")
    assert any("all the background" in warning and "bin 3" in warning for warning in result.warnings)


def test_a_floor_that_a_fit_runs_into_is_reported(tmp_path):
    histograms = {"qcd_xUp": [10, 3.1, 0.1, 0], "qcd_xDown": [6, 4.9, 1.9, 0.4], "data_obs": [90, 14, 3, 2]}
    workspace = load_card(tmp_path, TEMPLATES + "x shape - - 3\n", **histograms)
    warnings = hs.significance(workspace, engine="asymptotic").warnings
    assert any("best fit" in warning and "channel 'sr', sample 'qcd', bins 2-3" in warning for warning in warnings)


def test_groups_feed_fix_and_the_grouped_uncertainties(tmp_path):
    lines = "a lnN - 1.2 - - 1.2 -\nb lnN - - 1.1 - - 1.1\nc lnN 1.1 - - 1.1 - -\ntheory group = a\ntheory group += b\n"
    card = write_card(tmp_path, COUNTING + lines)
    impacts = hs.fit(card).diagnostics.impacts
    held = hs.load(card, fix="theory")
    assert [parameter.name for parameter in held.parameters if parameter.fixed] == ["a", "b"]
    assert 0 < impacts.groups["theory"] < impacts.groups["systematic variations"]


def test_gmn_is_a_sideband_to_the_bayesian_methods(tmp_path):
    card = write_card(tmp_path, ONE_BIN.format(n=9, b=2) + "side gmN 4 - 0.5\n")
    of_card = hs.bayes(card, prior="uniform:0,20")
    of_counts = hs.bayes(n=9, m=4, tau=2, prior="uniform:0,20")
    assert of_card.bayes.b01 == pytest.approx(of_counts.bayes.b01, rel=1e-3)


def test_gmm_is_its_own_prior(tmp_path):
    card = write_card(tmp_path, ONE_BIN.format(n=9, b=4) + "x gmM - 0.3\n")
    x = np.linspace(0.01, 2.5, 801)
    signal = np.linspace(0, 20, 801)[:, None]
    marginal = integrate.simpson(stats.poisson.pmf(9, signal + 4 * x) * stats.gamma.pdf(x, 1 / 0.09, scale=0.09), x=x)
    wanted = integrate.simpson(marginal, x=signal[:, 0]) / 20 / marginal[0]
    assert hs.bayes(card, prior="uniform:0,20").bayes.b01 == pytest.approx(1 / wanted, rel=2e-3)


def test_sums_and_toys_agree_on_a_constraint_with_two_widths(tmp_path):
    workspace = load_card(tmp_path, SPLIT)
    exact = hs.significance(workspace, engine="exact").discovery
    toys = hs.significance(workspace, engine="toys", precision=0.03).discovery
    assert toys.p == pytest.approx(exact.p, rel=0.12)


def test_a_constraint_with_two_widths_is_not_tilted_and_is_shared_whole(tmp_path):
    experiment = Experiment(load_card(tmp_path, SPLIT))
    mixture = Ensemble(0.0, np.array([[10.0, 1.0], [11.0, 1.1]]), np.zeros(2))
    slope = tilted_mixtures(experiment, mixture, 4.0)[-1].slope
    assert slope[0] > 0
    assert slope[1] == 0
    shared = match_columns([(experiment.workspace, experiment.model.start)])
    measured = shared.views[0](shared.observables.sample(shared.means, np.random.default_rng(0), 4000))[:, 1]
    assert (measured < 1).mean() == pytest.approx(0.8, abs=0.03)


def test_draws_from_a_prior_with_two_widths():
    drawn = _split_gaussian_draws(1.0, 0.05, 0.2, (0.0, np.inf), np.random.default_rng(0), 20_000)
    assert (drawn > 1).mean() == pytest.approx(0.8, abs=0.01)
    assert drawn.mean() == pytest.approx(1 + np.sqrt(2 / np.pi) * 0.15, abs=0.004)


def test_scan_over_a_cards_masses(tmp_path):
    signals = {"sig120": [4, 3, 1, 0.1], "sig130": [0.1, 1, 3, 4]}
    card = write_card(tmp_path, "shapes sig * shapes.root sig$MASS\n" + TEMPLATES, **signals)
    result = hs.scan(card, masses="120,130", **QUICK)
    assert [point.position for point in result.channels] == [120, 130]
    alone = hs.significance(card, mass=130, engine="asymptotic").discovery
    assert result.channels[1].z == pytest.approx(alone.z)


def test_scan_over_a_list_of_cards_and_over_folders_of_masses(tmp_path, capsys):
    for mass, signal in ("120", [4, 3, 1, 0.1]), ("130", [0.1, 1, 3, 4]):
        (tmp_path / mass).mkdir()
        write_card(tmp_path / mass, TEMPLATES)
        write_shapes(tmp_path / mass / "shapes.root", HISTOGRAMS | {"sig": signal})
    cards = [str(tmp_path / mass / "card.txt") for mass in ("120", "130")]
    assert (
        main(["scan", *cards, "--engine=asymptotic", "--no-limits", "--bayes=none", "--global-toys=0", "--json"]) == 0
    )
    listed = json.loads(capsys.readouterr().out)["channels"]
    assert [point["name"] for point in listed] == ["120/card.txt", "130/card.txt"]
    by_mass = hs.scan(tmp_path / "$MASS" / "card.txt", masses=[120, 130], **QUICK).channels
    assert [point.z for point in by_mass] == pytest.approx([point["z"] for point in listed])
    assert by_mass[0].z < by_mass[1].z


def test_scan_over_the_channels_of_a_card(tmp_path):
    assert [point.name for point in hs.scan(write_card(tmp_path, COUNTING), **QUICK).channels] == ["ee", "mm"]
