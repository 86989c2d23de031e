"""Combinations, against the models that they were split from."""

import json

import numpy as np
import pytest
from models import everything, one_channel, random_point
from scipy import special, stats
from support import DATA, SHARED

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.model import spec as s

REGIONS = DATA / "general" / "regions.yml"
CARD = """imax 1
jmax 1
kmax 1
bin jets
observation 30
bin jets jets
process sig bkg
process 0 1
rate 8 25
xs lnN - 1.1
"""


def named(workspace, channel="other", **parameters):
    return workspace.rename(parameters, channels={"sr": channel})


def test_the_parts_of_a_model_combine_to_its_likelihood():
    whole = everything(5)
    both = hs.combine([whole.keep_channel("cr"), whole.keep_channel("sr")])
    point = random_point(whole.model, np.random.default_rng(0))
    same = point[[whole.model.index(name) for name in both.model.names]]
    assert both.model.nll(same, both.data) == pytest.approx(whole.model.nll(point, whole.data), rel=1e-12)


@pytest.mark.shared
def test_a_published_likelihood_split_in_two_gives_its_limit(tmp_path):
    path = SHARED / "data" / "likelihoods" / "atlas_sbottom_RegionA_1300_205_60.json"
    document = json.loads(path.read_text())
    halves = []
    for index, channels in enumerate([document["channels"][:1], document["channels"][1:]]):
        names = {channel["name"] for channel in channels}
        observations = [entry for entry in document["observations"] if entry["name"] in names]
        halves.append(tmp_path / f"half{index}.json")
        halves[-1].write_text(json.dumps(document | {"channels": channels, "observations": observations}))
    hs.combine(halves, tmp_path / "both.model.json")
    found = hs.limit(tmp_path / "both.model.json", engine="asymptotic", workers=1).upper_limit
    original = hs.limit(path, engine="asymptotic", workers=1).upper_limit
    assert [found.observed, *found.expected] == pytest.approx([original.observed, *original.expected], rel=1e-4)


def test_the_command_joins_three_formats_under_one_signal_strength(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "card.txt").write_text(CARD)
    hs.convert(one_channel([4], [20], [22], s.NormSys("xs", 1.1, 0.9)).rename({"mu": "mu_SIG"}), "atlas.json")
    arguments = ["combine", "all.model.json", "atlas.json", "card.txt", str(REGIONS), "--workers=1", "--json"]
    assert main(arguments) == main(arguments[:-1]) == 0
    printed = json.JSONDecoder().raw_decode(capsys.readouterr().out)[0]
    assert hs.load("all.model.json").pois == ("mu_SIG",)
    assert "(mu_SIG in atlas, r in card, mu in regions) are taken to be one" in printed["warnings"][0]
    assert (printed["shared"], printed["compatibility"]["dof"]) == (["xs"], 2)
    for row, source in zip([*printed["alone"], printed["combined"]], [*arguments[2:5], arguments[1]], strict=True):
        assert row["limit"] == pytest.approx(hs.limit(source, engine="asymptotic").upper_limit.observed, rel=1e-4)
    assert main(["combine", "all.model.json", "atlas.json", "card.txt"]) == 2  # OUT is another model now


def test_the_compatibility_is_that_of_two_counts():
    both = hs.combine({"a": one_channel([10], [100], [150]), "b": named(one_channel([10], [100], [90]))})
    statistic = 2 * (special.kl_div(150, 120) + special.kl_div(90, 120))
    found = both.comparison
    assert (found.compatibility.statistic, found.compatibility.p) == pytest.approx(
        (statistic, stats.chi2.sf(statistic, 1))
    )
    assert [row.mu_hat for row in (*found.alone, found.combined)] == pytest.approx([5, -1, 2], abs=1e-4)
    assert any("The inputs disagree" in warning for warning in found.warnings)


def test_parameters_of_interest_stay_apart_only_on_request():
    inputs = [one_channel([5], [9], [12]), named(one_channel([5], [9], [9]), mu="r")]
    assert hs.combine(inputs).pois == ("mu",)
    assert hs.combine(inputs, poi="r").pois == ("r",)
    assert hs.combine(inputs, poi=["r", "mu"]).pois == ("r", "mu")


def test_rules_rename_in_one_input_or_all_and_mc_errors_are_never_shared():
    one = one_channel([5], [9], [12], s.NormSys("jes", 1.1, 0.9), s.StatError("stat", [1]), s.NormFactor("bkg_sr_norm"))
    both = hs.combine({"a": one, "b": one}, rename={"b:j*": "cms_j*", "mu": "r"}, rename_channel={"2:*": "*2"})
    assert set(both.model.names) == {"r", "jes", "cms_jes", "stat[0]", "b_stat[0]", "bkg_sr_norm", "bkg_sr2_norm"}
    assert list(both.observed) == ["sr", "sr2"]


PLAIN = one_channel([5], [9], [12], s.Lumi("lumi", 0.02), s.NormFactor("k"))


@pytest.mark.parametrize(
    ("other", "options", "words"),
    [
        (PLAIN, {}, "both have a channel 'sr'.*--rename-channel 'b:sr=sr_2'"),
        (named(one_channel([5], [9], [9], s.Lumi("lumi", 0.03))), {}, r"1 \+- 0.02 .* in a, but .*--rename 'b:lumi="),
        (named(one_channel([5], [9], [9], s.NormSys("k", 1.1, 0.9))), {}, "'k' is free .* in a, but constrained"),
        (named(PLAIN).fix("k"), {}, "but fixed at 1 in b"),
        (named(PLAIN, mu="r", k="mu"), {}, "do not tell which are the same"),
        (hs.counting(3, b=2), {}, "in events in b"),
        (named(PLAIN), {"rename": {"c:k": "x"}}, "no input 'c'"),
        (named(PLAIN), {"rename": {"lumy": "x"}}, "Did you mean 'lumi'"),
    ],
)
def test_a_clash_is_refused_with_its_remedy(other, options, words):
    with pytest.raises(hs.InputError, match=words):
        hs.combine({"a": PLAIN, "b": other}, **options)
