"""Scans over tables of counting channels."""

import csv
import itertools
import json
import math

import numpy as np
import pytest
from scans import column
from scipy import special, stats
from support import DATA, reference

import hepsearch_root as hs
from hepsearch_root.bayesian import multiplicity
from hepsearch_root.cli.app import main

TABLE = DATA / "small" / "multiplicity_0.csv"


@pytest.mark.parametrize(("given", "expected"), reference("multiplicity"))
def test_reference_values(given, expected):
    result = hs.scan(given)
    for key in "p", "B10", "bonferroni", "sidak", "holm":
        assert column(result, key.lower()) == pytest.approx(expected[key], rel=1e-6)
    assert result.no_signal.exclusive == pytest.approx(expected["exclusive"]["no_signal"], rel=1e-6)
    assert result.no_signal.independent == pytest.approx(expected["independent"]["no_signal"], rel=1e-6)
    assert column(result, "inclusion") == pytest.approx(expected["independent"]["inclusion"], rel=1e-6)
    certain = hs.scan(given, no_signal_prior=0)
    assert column(certain, "exclusive") == pytest.approx(expected["exclusive_signal_certain"], rel=1e-6)
    assert certain.no_signal.exclusive == 0


def test_the_engine_asked_for_is_used():
    (point,) = hs.scan({"n": [7], "b": [1.2]}, engine="asymptotic").channels
    assert point.z == pytest.approx(math.sqrt(2 * (7 * math.log(7 / 1.2) - 5.8)))


@pytest.mark.parametrize("seed", range(6))
def test_the_integral_over_the_rate_equals_the_sum_over_models(seed):
    logs = np.random.default_rng(seed).normal(0, 3**seed / 3, 8)
    models = np.array(list(itertools.product([0, 1], repeat=8)))
    posterior = special.softmax(models @ logs + special.betaln(models.sum(axis=1) + 1, 9 - models.sum(axis=1)))
    found = multiplicity.independent(logs)
    assert found.no_signal == pytest.approx(posterior[0], rel=1e-8)
    assert found.inclusion == pytest.approx(posterior @ models, rel=1e-8)


def test_the_integral_resolves_the_rate_among_many_channels():
    """With 3 certain signals among certain backgrounds, the rate's posterior is Beta(4, m - 2)."""
    logs = np.append(np.full(3, 800.0), np.full(99_997, -800.0))
    assert multiplicity.independent(logs).rate == pytest.approx(4 / 100_002, rel=1e-8)
    assert multiplicity.independent(np.zeros(100_000)).no_signal == pytest.approx(1 / 100_001, rel=1e-8)


def test_weights_share_out_the_prior():
    table = {"name": ["a", "b", "c"], "n": [7, 6, 2], "b": [1.2, 2.2, 3.0]}
    result = hs.scan(table | {"weight": [1, 3, 0]}, no_signal_prior=0.9)
    terms = np.append(0.1 * np.array([0.25, 0.75, 0]) * column(result, "b10"), 0.9)
    assert [*column(result, "exclusive"), result.no_signal.exclusive] == pytest.approx(terms / terms.sum())
    for weights in [1, 3, 0], {"b": 3, "c": 0}:
        assert hs.scan(table, weights=weights, no_signal_prior=0.9).no_signal == result.no_signal


def test_the_decision_is_global():
    n, b = np.full(1000, 3), np.full(1000, 3.0)
    n[17] = 17
    found = hs.scan({"n": n, "b": b}).discovery
    assert (found.name, found.method, found.claimed) == ("channel_17", "exact", False)
    assert found.local_z > 5
    assert found.p == pytest.approx(1 - stats.poisson.cdf(16, 3) ** 1000)
    n[17] = 22
    assert hs.scan({"n": n, "b": b}).discovery.claimed


def test_a_table_has_one_statistic_and_names_it():
    known = hs.scan({"n": [7, 2, 9_999_000], "b": [1.2, 3.0, 1e7]}, limits=False, bayes="none")
    assert known.method.statistic == "count"
    assert column(known, "statistic").tolist() == [7, 2, 9_999_000]
    assert column(known, "p") == pytest.approx(stats.poisson.sf([6, 1, 9_998_999], [1.2, 3.0, 1e7]), rel=1e-4)
    mixed = hs.scan({"n": [7, 2, 2], "b": [1.2, 3.0, 3.0], "b_error": [0, 0, 0.01]}, limits=False, bayes="none")
    assert (mixed.method.statistic, mixed.discovery.method) == ("lr", "exact and sidak")
    assert mixed.channels[1].p == 1
    assert mixed.channels[1].statistic == mixed.channels[2].statistic == 0


def test_a_tail_too_far_for_a_float_keeps_its_significance():
    found = hs.scan({"n": [2000, 3], "b": [1.0, 3.0]}, limits=False).discovery
    assert found.log10_p == pytest.approx((stats.poisson.logpmf(2000, 1) + math.log(2)) / math.log(10), abs=1e-3)
    assert found.trials_factor == pytest.approx(2)


def test_global_p_values_are_conservative_under_the_null():
    rng = np.random.default_rng(3)
    b = 10 ** rng.uniform(0, 3, 40)
    p = np.array([hs.scan({"n": rng.poisson(b), "b": b}, limits=False, bayes="none").discovery.p for _ in range(400)])
    assert stats.kstest(p, "uniform", alternative="greater").pvalue > 0.05
    assert 0.3 < np.mean(p < 0.5) < 0.55


def test_a_failed_channel_counts_among_the_trials():
    table = {"n": [7, 1e7, 2], "b": [1.2, 1e7, 3.0], "b_error": [0, 1e5, 0]}
    result = hs.scan(table, engine="exact")
    good, failed, _ = result.channels
    assert failed.p is None
    assert failed.b10 is None
    assert "outcomes" in failed.failure
    assert good.bonferroni == pytest.approx(3 * good.p)
    assert result.discovery.trials == 3
    assert result.no_signal.exclusive == pytest.approx(3 / (3 + good.b10 + 1 + 1 / 3))
    assert "channel_1" in result.warnings[0]
    assert "counts among the trials" in result.warnings[0]
    with pytest.raises(hs.InputError, match="every point of the scan failed"):
        hs.scan({key: values[1:2] for key, values in table.items()}, engine="exact")


def test_the_csv_keeps_names_as_text_and_numbers_whole(tmp_path):
    names = ["007", "=1+1", 'a "b", c', "-3"]
    result = hs.scan({"name": names, "n": [7, 0, 2, 5], "b": 1.2}, csv=tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert [row["name"] for row in rows] == ["007", "'=1+1", 'a "b", c', "'-3"]
    assert [(row["p"], row["z"], row["limit"]) for row in rows] == [
        (point.p, point.z, point.upper_limit.observed) for point in result.channels
    ]


def test_the_command_prints_json_and_writes_its_files(tmp_path, capsys):
    files = ["--csv", str(tmp_path / "out.csv"), "--report", str(tmp_path / "out.html")]
    assert main(["scan", str(TABLE), "--json", "--weight", "channel_0=2", *files]) == 0
    assert json.loads(capsys.readouterr().out) == hs.scan(str(TABLE), weights={"channel_0": 2}).to_dict()
    assert "channel_11" in (tmp_path / "out.csv").read_text()
    assert "channel_0" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--resolution", "2"], "needs the masses option"),
        (["--masses", "1:5:1"], "needs the resolution option"),
        (["--masses", "1:5:1", "--resolution", "1"], "no bin edges"),
        (["--masses", "5:1:1", "--resolution", "1"], "FIRST:LAST:STEP"),
        (["--masses", "0:1e9:1e-9", "--resolution", "1"], "the limit is 10,000"),
        (["--window", "5"], "do not fit in 12 bins"),
        (["--window", "0"], "1 or more"),
        (["--weight", "chanel_1=2"], "Did you mean 'channel_1'"),
        (["--weight", "channel_1=-2"], "0 or more"),
        (["--no-signal-prior", "1"], "below 1"),
        (["--global-toys", "5"], "global_toys must be"),
        (["--signal", "x"], "does not apply to a table"),
        (["--control", "channel_1"], "only to a scan over the channels"),
        (["--n", "3"], "No such option"),
    ],
)
def test_bad_options_are_named(arguments, cause, capsys):
    assert main(["scan", str(TABLE), *arguments]) == 2
    assert cause in capsys.readouterr().err


def test_the_export_never_replaces_the_table(tmp_path):
    (path := tmp_path / "t.csv").write_text("name,n,b\na,1,1\n")
    with pytest.raises(hs.InputError, match="was read from it"):
        hs.scan(path, csv=path)
    assert path.read_text() == "name,n,b\na,1,1\n"
