"""A saved result gives every output again; and what earlier releases stored still opens."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import uproot
from reported import KINDS as EXAMPLES
from reported import awkward, result_of

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.report import page, presentation
from hepsearch_root.report.kinds import KINDS
from hepsearch_root.report.tables import to_csv, to_latex

STORED = Path(__file__).parents[1] / "data" / "results"


def outputs(result):
    """Everything but the pixels of the figures, as text."""
    tables = presentation.brief_tables(result) + presentation.detail_tables(result)
    with np.printoptions(threshold=10**9, precision=17, legacy="1.25"):
        return {
            "printed": str(result),
            "json": result.to_json(),
            "summary": hs.summary(result),
            "methods": hs.methods(result),
            "tables": [to_latex(table) + to_csv(table) for table in tables],
            "figures": presentation.exhibits(result),
            "root": repr(presentation.root_objects(result, None)),
            "hepdata": repr(presentation.hepdata_tables(result)),
        }


def test_every_kind_has_an_example():
    assert {result_of(name).kind for name in EXAMPLES} == set(KINDS)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_saved_result_gives_the_same_outputs(name, tmp_path):
    result = result_of(name)
    hs.write_result(result, tmp_path / "first.json")
    again = hs.read_result(tmp_path / "first.json", save=tmp_path / "second.json")
    assert type(again) is type(result)
    assert outputs(again) == outputs(result)
    assert (tmp_path / "second.json").read_bytes() == (tmp_path / "first.json").read_bytes()


def test_the_command_writes_the_same_report_from_json_and_from_root(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert (
        main(["limit", "--n", "2", "--b", "3", "--save", "r.json", "--root", "r.root", "--report", "first.html"]) == 0
    )
    printed = capsys.readouterr().out
    for saved in "r.json", "r.root":
        assert main(["report", saved, "--report", "again.html"]) == 0
        assert capsys.readouterr().out == printed
        assert Path("again.html").read_bytes() == Path("first.html").read_bytes()


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_output_says_that_the_model_was_changed(name):
    result = result_of(name)
    result = replace(result, provenance=replace(result.provenance, changes=("Fixed: k = 2.",), is_simulated=True))
    texts = outputs(result)
    for output in "printed", "summary", "methods", "root", "hepdata":
        assert "The data are simulated." in texts[output]
        assert "Fixed: k = 2." in texts[output]


def test_asimov_data_are_announced_once():
    summary = hs.summary(hs.limit(n=3, b=2, asimov=0))
    assert summary.startswith("The data are simulated: Asimov")
    assert summary.count("simulated") == 1


def test_fixing_a_parameter_reaches_the_provenance_of_a_scan():
    source = replace(awkward(), changes=("Fixed: k = 2.",))
    for options in {}, {"masses": [15], "resolution": 4}, {"window": 1}:
        result = hs.scan(source, engine="asymptotic", global_toys=0, workers=1, **options)
        assert result.provenance.changes == ("Fixed: k = 2.",)


@pytest.mark.parametrize("path", sorted(STORED.glob("release_0_1_0/*.root")), ids=lambda path: path.stem)
def test_a_root_file_of_the_first_release_opens_whole(path):
    result = hs.read_result(path)
    with uproot.open(path) as file:
        old = json.loads(file["result"])["result"]
    assert result.kind == path.stem
    assert result.warnings[:-1] == old.pop("warnings")
    assert_holds(result.to_dict(), old)
    assert "hepsearch_root 0.1.0" in outputs(result)["methods"]


def assert_holds(new, old):
    """Every key of the old document is in the new one, with its value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


def test_a_search_of_the_first_release_gives_its_objects_and_figures_again(tmp_path):
    path = STORED / "release_0_1_0" / "search.root"
    result = hs.read_result(path, root=tmp_path / "again.root")
    with uproot.open(path) as old, uproot.open(tmp_path / "again.root") as new:
        assert set(new.keys()) == {*old.keys(), "saved;1"}
        assert np.array_equal(new["covariance"].values(), old["covariance"].values())
    assert result.model.poi == "xsec"
    assert page.page(result).count("<figure>") == 12
    assert hs.read_result(path.with_name("fit.root")).model.blinded == ("SR",)


def test_stored_results_of_format_2_open():
    search = hs.read_result(STORED / "format_2" / "search.json")
    old = hs.read_result(STORED / "release_0_1_0" / "search.root")
    assert search.upper_limit.observed == pytest.approx(old.upper_limit.observed, rel=1e-3)
    texts = outputs(search)
    assert "Upper limit on xsec" in texts["printed"]
    assert "Values of xsec above" in texts["summary"]
    assert "Largest excess: a" in outputs(hs.read_result(STORED / "format_2" / "scan.json"))["printed"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "empty"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer release"),
        (lambda text: text.replace('"kind": "search"', '"kind": "os.path"'), "no result of the kind"),
        (lambda text: text.replace('"kind": "search"', '"kind": "fit"'), "damaged"),
        (lambda text: text.replace('"cl": 0.95', '"cl": 0.9'), "checksum"),
        (lambda text: json.dumps(json.loads(text)["result"]), "--save"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(damage, words, tmp_path):
    path = tmp_path / "result.json"
    path.write_text(damage((STORED / "format_2" / "search.json").read_text()))
    with pytest.raises(hs.InputError, match=rf"result\.json.*{words}"):
        hs.read_result(path, report=tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == [path]


def test_saving_replaces_only_a_saved_result(tmp_path):
    path = tmp_path / "model.json"
    hs.convert(hs.counting(3, b=2), path)
    with pytest.raises(hs.InputError, match="may hold your data"):
        hs.write_result(result_of("limit"), path)
    hs.write_result(result_of("limit"), path, overwrite=True)
    hs.write_result(result_of("power"), path)
    assert hs.read_result(path).kind == "power"
