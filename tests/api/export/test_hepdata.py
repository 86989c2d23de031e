"""Results as HEPData tables, checked by HEPData's validator and read back."""

import json
import math
import shutil
import socket
import sys

import exported
import pytest
from hepdata_lib import Submission
from hepdata_validator import full_submission_validator
from ruamel.yaml import YAML
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.cli import main


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("the validator went to the network"))


@pytest.fixture
def read(tmp_path):
    """The tables of a valid archive, by name; and under "", the head of the submission."""

    def tables(archive):
        validator = full_submission_validator.FullSubmissionValidator()
        assert validator.validate(archive=archive), validator.get_messages()
        shutil.unpack_archive(archive, tmp_path / "unpacked")
        head, *entries = YAML(typ="safe").load_all(tmp_path / "unpacked" / "submission.yaml")
        found = {x["name"]: x | YAML(typ="safe").load(tmp_path / "unpacked" / x["data_file"]) for x in entries}
        return found | {"": head}

    return tables


def values(variable):
    return [cell.get("value", (cell.get("low"), cell.get("high"))) for cell in variable["values"]]


def quantities(tables):
    (names,), (numbers,) = (tables["result"][f"{kind}_variables"] for kind in ("independent", "dependent"))
    return dict(zip(values(names), numbers["values"], strict=True))


def qualified(table):
    return {x["qualifiers"][0]["value"]: x for x in table["dependent_variables"] if "qualifiers" in x}


def test_a_search_gives_its_result_yields_and_curves(read, tmp_path):
    result = exported.search()
    hs.write_hepdata(result, "out.tar.gz")
    assert [path.name for path in tmp_path.iterdir()] == ["out.tar.gz"]
    tables = read("out.tar.gz")
    assert hs.summary(result) in tables[""]["comment"]
    limit = quantities(tables)["95% CLs limit on mu, observed"]
    assert limit == {"value": pytest.approx(result.upper_limit.observed, rel=1e-5)}
    (axis,), columns = tables["yields_post_fit_sr"]["independent_variables"], qualified(tables["yields_post_fit_sr"])
    assert (axis["header"], values(axis)) == ({"name": "mass", "units": "GeV"}, [(100, 120), (120, 150), (150, 300)])
    assert values(columns["observed data"]) == [51, 37, 21]
    top = result.diagnostics.yields[0].post_fit.samples["top"]
    assert values(columns["top"]) == pytest.approx(top.values, rel=1e-5)
    assert [x["errors"][0]["symerror"] for x in columns["top"]["values"]] == pytest.approx(top.errors, rel=1e-5)
    assert values(qualified(tables["cls"])["observed"]) == pytest.approx(result.upper_limit.curve.observed, rel=1e-5)


def test_a_scan_gives_limits_and_significances_by_mass(read):
    hs.write_hepdata(exported.mass_scan(), "out.zip")
    tables = read("out.zip")
    (axis,) = tables["scan_limits"]["independent_variables"]
    assert values(axis) == exported.MASSES
    for mass, limit in zip(exported.MASSES, values(qualified(tables["scan_limits"])["observed"]), strict=True):
        assert exported.cls(7, 3, limit * mass / 100) == pytest.approx(0.05, rel=1e-3)
    local = tables["scan_significance"]["dependent_variables"][0]
    assert values(local) == pytest.approx([stats.poisson.sf(6, 3)] * 3, rel=1e-5)


def test_a_scan_of_channels_goes_by_their_names(read):
    hs.write_hepdata(exported.table_scan(), "out.zip")
    assert values(read("out.zip")["scan_significance"]["independent_variables"][0]) == ["0 to 1", "é"]


def test_a_blinded_search_gives_nothing_observed(read):
    hs.write_hepdata(exported.blinded(), "out.zip")
    tables = read("out.zip")
    assert "Warning: Blinded: 'SR'" in tables[""]["comment"]
    assert "observed data" not in qualified(tables["yields_post_fit_sr"]) | qualified(tables["yields_pre_fit_sr"])
    assert "observed data" in qualified(tables["yields_post_fit_cr"])
    assert not [name for name in quantities(tables) if "observed" in name or "best-fit" in name or "p-value" in name]


def test_awkward_names_counts_and_bins_survive(read):
    hs.write_hepdata(exported.awkward_fit(), "out.zip")
    first, second, third = (table for name, table in read("out.zip").items() if name.startswith("yields_pre"))
    assert "a/b; c: é" in first["description"]
    assert values(first["independent_variables"][0]) == [(0.1234567, 200), (200, math.inf)]
    assert values(qualified(first)["observed data"]) == [123456789, 9]
    assert values(second["independent_variables"][0]) == ["0 to 1", "2 to 3"]
    assert values(qualified(second)["no"]) == [3, 4]
    assert values(qualified(third)["top"]) == [3]


def test_the_command_keeps_its_json_clean_and_writes_an_infinite_z(read, capsys):
    assert main(["search", "--n", "0", "--b", "3", "--json", "--hepdata", "out.tgz"]) == 0
    assert json.loads(capsys.readouterr().out)["discovery"]["z"] == "-inf"
    found = quantities(read("out.tgz"))
    assert found["significance Z"] == {"value": "-inf"}
    assert found["95% CLs limit on mu, observed"]["value"] == pytest.approx(-math.log(0.05), rel=1e-3)


def test_toys_give_monte_carlo_errors(read):
    result = hs.significance(hs.counting(n=4, b=1.2), engine="toys", toys=1000, workers=1, hepdata="out.zip")
    p = quantities(read("out.zip"))["p-value"]
    assert p["errors"] == [{"label": "Monte Carlo", "symerror": pytest.approx(result.discovery.p_error, rel=1e-5)}]
    assert abs(p["value"] - stats.poisson.sf(3, 1.2)) < 4 * p["errors"][0]["symerror"]


def test_the_tables_join_a_submission_of_ones_own(read):
    submission = Submission()
    for table in hs.hepdata_tables(hs.compare(hs.counting(n=7, b=1.2), method=["plug_in"])):
        submission.add_table(table)
    submission.create_files("own")
    first = next(iter(read("submission.tar.gz").values()))
    assert values(first["dependent_variables"][0]) == pytest.approx([stats.poisson.sf(6, 1.2)], rel=1e-5)


def test_what_the_validator_refuses_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(full_submission_validator, "INDIVIDUAL_FILE_SIZE_LIMIT", 10)
    with pytest.raises(hs.InputError, match=r"HEPData refuses result\.yaml: .* bigger than the limit"):
        hs.write_hepdata(exported.awkward_fit(), "out.zip")
    assert not list(tmp_path.iterdir())


def test_a_bad_name_or_a_missing_extra_is_refused_before_the_model_is_read(monkeypatch):
    with pytest.raises(hs.InputError, match=r"\.tar\.gz or \.zip"):
        hs.fit("no such model.yml", hepdata="tables")
    monkeypatch.setitem(sys.modules, "hepdata_lib", None)
    with pytest.raises(hs.InputError, match=r'pip install "\.\[hepdata\]"'):
        hs.fit("no such model.yml", hepdata="out.zip")
