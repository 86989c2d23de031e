"""Where an option meets a command that was not written for it: it acts and is said, or it is refused."""

import pytest
import uproot
from reported import result_of

import hepsearch_root as hs
from hepsearch_root.errors import InputError
from hepsearch_root.procedures import search

FORMULAE = {"engine": "asymptotic", "workers": 1}
QUICK_SCAN = {"global_toys": 0, "bayes": "none", **FORMULAE}


def dip(counts=(100, 100, 50, 100, 100), **keys):
    """A flat spectrum whose middle bin has half the events that are expected."""
    samples = {"sig": {"signal": True, "yields": [1, 2, 9, 2, 1]}, "bkg": {"yields": [100] * 5}}
    keys.setdefault("channels", ["SR"])
    return hs.Analysis(edges=[0, 1, 2, 3, 4, 5], data={"yields": list(counts)}, samples=samples, **keys)


def coefficient(factor, **keys):
    samples = {"bkg": {"yields": [100], "factor": factor}}
    parameters = {"c": {"value": 0, "bounds": [-0.5, 10]}}
    return hs.Analysis(channels=["SR"], data={"yields": [50]}, samples=samples, poi="c", parameters=parameters, **keys)


def test_a_model_file_replaces_no_other_file_unasked(tmp_path):
    path = tmp_path / "mine.model.json"
    path.write_text('{"mine": 1}')
    with pytest.raises(InputError, match="may hold your data"):
        hs.convert(dip(), path)
    assert path.read_text() == '{"mine": 1}'
    hs.convert(dip(), path, overwrite=True)
    hs.convert(dip(), path)  # the same text again loses nothing


def test_a_two_sided_test_is_stored_or_said_to_be_lost(tmp_path):
    assert not hs.convert(dip(), tmp_path / "a.model.json", two_sided=True).warnings
    assert hs.load(tmp_path / "a.model.json").two_sided
    assert "give --two-sided again" in " ".join(hs.convert(dip(), tmp_path / "a.json", two_sided=True).warnings)


def test_a_deficit_is_never_called_an_excess():
    table = {"name": ["a", "b"], "n": [50, 100], "b": [100, 100]}
    scan = hs.scan(table, two_sided=True, poi_range="-inf:inf", **QUICK_SCAN)
    falling = hs.significance(coefficient("1 / (1 + c)"), **FORMULAE)
    for result in scan, falling:
        assert result.discovery.claimed
        assert "excess" not in (hs.summary(result) + hs.methods(result) + repr(result)).lower()
    assert "in both directions" in hs.methods(scan)
    assert "says nothing about mu < 0" in hs.summary(scan)


def test_an_expected_limit_on_a_signed_parameter_says_what_it_tests():
    assert "says nothing about c < 0" in hs.summary(hs.limit(coefficient("1 + c", blind=True), **FORMULAE))


@pytest.mark.parametrize("option", [{"two_sided": True}, {"poi_range": "-inf:inf"}])
def test_procedures_with_a_signal_of_their_own_refuse_another_test(option):
    with pytest.raises(InputError, match="does not apply to windows"):
        hs.scan(dip(), window=1, **option)
    with pytest.raises(InputError, match="does not apply to model-independent limits"):
        hs.model_independent(dip(), **option)


def test_a_projected_model_independent_limit_is_in_events_at_the_new_luminosity():
    projected = hs.model_independent(n=0, b=100, asimov=0, lumi_scale=4, **FORMULAE)
    assert projected.regions[0].s95.median == pytest.approx(hs.limit(n=400, b=400, **FORMULAE).upper_limit.median)
    assert "original luminosity" not in hs.summary(projected)


def test_a_dataset_that_is_named_as_simulated_is_marked_so(tmp_path):
    path = tmp_path / "a.hs3.json"
    hs.convert(dip(), path)
    assert not hs.load(path).is_simulated
    path.write_text(path.read_text().replace("obsData", "asimovData"))
    assert hs.load(path, dataset="asimovData").is_simulated


def test_the_figure_of_a_shape_fit_takes_the_axis_options():
    figure = hs.plot.shape_fit(hs.styled(result_of("shapes"), y_scale="log", axis_label="m [TeV]"))
    assert (figure.axes[0].get_yscale(), figure.axes[0].get_ylabel()) == ("log", "Events / 2 TeV")


def test_a_figure_says_that_data_are_simulated_however_long_the_other_changes():
    channels = [f"a channel with a long name, number {number}" for number in range(5)]
    edits = {"drop_channel": channels[1:], "lumi_scale": 2, "asimov": 0}
    figure = hs.plot.profile(hs.fit(dip(channels=channels), **edits))
    assert any("The data are simulated" in text.get_text() for text in figure.axes[0].texts)


def test_a_blinded_window_has_expected_model_independent_limits():
    regions = hs.model_independent(dip(blind_window=[2, 3]), **FORMULAE).regions
    assert [region.observed for region in regions] == [100, 100, None, 100, 100]
    assert regions[2].s95.observed is None
    assert regions[2].s95.expected == pytest.approx(regions[0].s95.expected)


def test_a_scan_with_one_blinded_channel_does_not_call_observed_limits_expected():
    summary = hs.summary(hs.scan(dip(channels={"open": {}, "closed": {"blind": True}}), **QUICK_SCAN))
    assert "Some points are blinded" in summary
    assert "all results are expected" not in summary


def test_the_strength_of_a_peak_cannot_be_fixed():
    with pytest.raises(InputError, match="a peak replaces the model's signal"):
        hs.scan(dip(), masses=[0.5, 2.5], resolution=0.1, fix="mu=1")


def test_a_contour_names_its_trees_and_leads_with_a_rejected_fit(tmp_path):
    hs.write_root(result_of("contour"), tmp_path / "contour.root")
    with uproot.open(tmp_path / "contour.root") as file:
        assert "method" in file
    rejected = hs.contour(dip(counts=[100, 30, 100, 170, 100], channels=["a", "b", "c"]), per_channel=True, **FORMULAE)
    assert hs.summary(rejected).startswith("The model does not describe the data")


@pytest.mark.parametrize(("background", "is_said"), [(400, True), (2, False)])
def test_a_limit_far_from_its_formula_is_said_unless_counts_are_small(monkeypatch, background, is_said):
    assert not hs.limit(n=background, b=background).warnings
    monkeypatch.setattr(search, "FAR_FROM_FORMULA", 1.0)
    warnings = " ".join(hs.limit(n=background, b=background, engine="exact").warnings)
    assert ("far from their asymptotic figures" in warnings and "expected +2 sigma" in warnings) == is_said
