"""The background-only fit and its predictions, against propagation by hand."""

import math
from dataclasses import replace

import pytest
from support import DATA, SHARED

import hepsearch_root as hs
from hepsearch_root.frequentist.count_significance import significance_of_count

REGIONS = DATA / "general" / "regions.yml"


def analysis(**keys):
    return hs.Analysis(
        mc_statistics=False,
        channels={"CR": {"control": True}, "VR": {"validation": True, "blind": False}, "SR": {}},
        data={"yields": [120], "overrides": {"VR": {"yields": [90]}, "SR": {"yields": [7]}}},
        samples={"top": {"yields": [100], "overrides": {"VR": {"yields": [40]}, "SR": {"yields": [5]}}}},
        **{"normfactors": {"k": {"samples": "top"}}} | keys,
    )


def test_a_validation_region_is_predicted_with_every_error():
    result = hs.fit(REGIONS, background_only=True, validation="SR")
    region = result.diagnostics.regions[0]
    top = 190 * 980 / 900
    from_control = math.sqrt(1080) * 190 / 900
    from_transfer = top * math.log(1.08)
    from_cross_section = (85 - 100 * 190 / 900) * math.log(1.2)  # the control region takes back a part
    assert (region.name, region.use, region.observed) == ("SR", "validation", 324)
    assert region.predicted == pytest.approx(top + 85)
    assert region.error == pytest.approx(math.hypot(from_control, from_transfer, from_cross_section), rel=1e-3)
    assert "The validation region 'SR' has 324 events against a prediction of 292 +- 21" in hs.summary(result)


def test_it_needs_no_signal_and_predicts_a_blinded_region():
    result = hs.fit(analysis(blind=True), background_only=True)
    control, validation, signal = result.diagnostics.regions
    assert [control.use, validation.use, signal.use] == ["fitted", "validation", "blinded"]
    assert (signal.observed, signal.significance) == (None, None)
    assert (signal.predicted, signal.error) == pytest.approx((6, 0.05 * math.sqrt(120)), rel=1e-4)
    assert "'VR' differs from its prediction by +4.4" in result.warnings[0]


def test_a_validation_region_is_blinded_like_any_other():
    source = analysis(blind=True)
    channels = source.channels | {"VR": source.channels["VR"].model_copy(update={"blind": None})}
    assert hs.fit(source.model_copy(update={"channels": channels}), background_only=True).model.blinded == ("VR", "SR")


def test_a_prediction_that_no_data_measure_has_no_error():
    factors = {"k": {"samples": "top"}, "free": {"samples": "top", "channels": "VR"}}
    result = hs.fit(analysis(normfactors=factors), background_only=True)
    validation = result.diagnostics.regions[1]
    assert (validation.unmeasured, validation.error, validation.significance) == (["free"], None, None)
    assert "no fitted channel measures free" in result.warnings[0]


def test_a_blinded_window_is_predicted_from_the_sidebands_alone():
    workspace = hs.load(REGIONS, keep_channel="SR").drop_systematic("*r", "xs", "eff")
    windowed = hs.Workspace(workspace.spec, {"SR": [236, None]}, pois=["mu"])
    result = hs.fit(windowed, background_only=True)
    k = result.fit.parameters["k"]
    assert (k.value, k.error) == pytest.approx((176 / 150, math.sqrt(236) / 150), rel=1e-4)
    assert result.diagnostics.yields[0].post_fit.total.errors[1] == pytest.approx(40 * k.error, rel=1e-3)
    assert (result.diagnostics.regions[0].use, result.diagnostics.goodness_of_fit.dof) == ("sidebands", 0)


def test_a_fit_with_signal_predicts_its_validation_regions_with_that_signal():
    result = hs.fit(REGIONS, validation="CR", fix="k")
    values = {name: each.value for name, each in result.fit.parameters.items()}
    expected = values["mu"] * 1.1 ** values["eff"] + 900 + 100 * 1.2 ** values["xs"]
    assert result.diagnostics.regions[1].predicted == pytest.approx(expected, rel=1e-5)
    assert result.fit.mu_hat == hs.fit(REGIONS, drop_channel="CR", fix="k").fit.mu_hat


@pytest.mark.parametrize(("n", "b", "error"), [(15, 6.0, 1.5), (1000, 900.0, 40.0), (2, 0.3, 0.5)])
def test_the_significance_of_a_region_is_that_of_a_count_with_a_sideband(n, b, error):
    found = hs.significance(n=n, m=(b / error) ** 2, tau=b / error**2, engine="asymptotic").discovery.z
    assert significance_of_count(n, b, error) == pytest.approx(found, rel=1e-5)


def test_a_deficit_is_negative_and_a_small_error_is_none():
    for error in 0.0, 1e-4, 1e-3:
        assert significance_of_count(0, 8.0, error) == pytest.approx(-4, rel=1e-6)


def test_there_must_be_data_to_fit():
    with pytest.raises(hs.InputError, match=r"every channel is blinded or for validation.*--asimov 0"):
        hs.fit(analysis(blind=True), background_only=True, drop_channel="CR")


@pytest.mark.shared
def test_a_published_background_file_predicts_what_its_signal_model_does():
    folder = SHARED / "data" / "likelihoods"
    alone = hs.fit(folder / "patchset_3L_eRJR" / "BkgOnly.json", background_only=True, validation="SR*")
    patched = hs.fit(folder / "atlas_3L_eRJR_300_100.json", background_only=True, validation="SR*")
    for one, other in zip(alone.diagnostics.regions, patched.diagnostics.regions, strict=True):
        assert (one.predicted, one.error) == pytest.approx((other.predicted, other.error), rel=1e-4)


def test_only_an_option_that_sets_channels_aside_is_a_change_of_the_model(tmp_path):
    asked = hs.load(REGIONS, validation="CR", fix="k")
    sentence = "Validation channels, not fitted: CR."
    assert sentence in hs.fit(asked).provenance.changes
    assert sentence not in hs.fit(asked, background_only=True).provenance.changes
    declared = hs.fit(replace(asked, changes=())).provenance
    assert not declared.changes
    assert sentence in declared.notes
    assert "Channels left out: CR." in hs.convert(replace(asked, changes=()), tmp_path / "out.hs3.json").warnings
