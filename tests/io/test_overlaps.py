"""Channels that share events are refused, and blinded data take no part in that."""

import itertools
import json

import numpy as np
import pytest
import uproot
from ntuples import events, write_trees

import hepsearch_root as hs
from hepsearch_root.io.expressions.logic import are_exclusive

LOW = {"edges": [0, 25, 50]}
WINDOW = {"edges": [50, 75, 100]}
HIGH = {"edges": [100, 200]}
BLIND = {"blind": True}
TYPED = {"s": {"signal": True, "yields": [1, 2]}, "b": {"yields": [9, 8]}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overlaps")
    for seed, name in enumerate(["data", "data_2018", "s", "b"]):
        write_trees(folder / f"{name}.root", events=events(seed))
    write_trees(folder / "no_window.root", events={"met": [10.0, 120.0], "n": [0, 3]})
    return folder


@pytest.fixture
def analysis(folder, monkeypatch):
    monkeypatch.chdir(folder)
    samples = {"s": {"signal": True}, "b": {}}
    base = {"files": "{sample}.root", "tree": "events", "variable": "met", "data": {}, "samples": samples}
    return lambda a, b, **keys: hs.Analysis(channels={"A": a, "B": b}, **base | keys)


OVERLAPPING = {
    "alike": (WINDOW, WINDOW),
    "folded": (LOW | {"flow": "fold_overflow"}, WINDOW),
    "folded, other cuts": (HIGH | {"flow": "fold_underflow", "selection": "n > 1"}, WINDOW),
    "inclusive": ({"edges": [0, 60, 200]}, WINDOW | {"selection": "n > 1"}),
    "other variable": ({"variable": "n", "edges": [0, 2, 5]}, WINDOW),
    "grid": ({"variable": ["n", "met"], "edges": [[0, 2, 5], [0, 50, 60]]}, WINDOW),
}
APART = {
    "edges": (LOW, WINDOW),
    "folded away": (LOW | {"flow": "fold_underflow"}, WINDOW | {"flow": "fold_overflow"}),
    "range": ({"edges": [0, 50, 100], "range": [0, 50]}, WINDOW),
    "cuts": (WINDOW | {"selection": "n > 1"}, WINDOW | {"selection": "n < 2"}),
    "grid": ({"variable": ["n", "met"], "edges": [[0, 2, 5], [0, 25, 50]]}, WINDOW),
}


@pytest.mark.parametrize("case", OVERLAPPING)
def test_an_overlap_is_refused_unless_it_is_accepted_and_open(analysis, case):
    a, b = OVERLAPPING[case]
    with pytest.raises(hs.InputError, match=r"channels 'A' and 'B' overlap.*may_overlap: B"):
        hs.load(analysis(a, b))
    accepted = b | {"may_overlap": "A"}
    assert "'A' and 'B' overlap" in hs.load(analysis(a, accepted)).warnings[0]
    with pytest.raises(hs.InputError, match="'B', which is blinded"):
        hs.load(analysis(a, accepted | BLIND))


@pytest.mark.parametrize("case", APART)
def test_channels_that_are_apart_pass(analysis, case):
    a, b = APART[case]
    assert hs.load(analysis(a, b)).warnings == ()
    assert hs.load(analysis(a, b | BLIND)).warnings == ()


@pytest.mark.parametrize("case", OVERLAPPING)
def test_the_refusal_does_not_depend_on_blinded_events_and_saves_nothing(analysis, case, tmp_path):
    a, b = OVERLAPPING[case]
    messages = set()
    for data in "data.root", "no_window.root":
        with pytest.raises(hs.InputError, match="overlap") as refusal:
            hs.fill(analysis(a, b | BLIND, data={"files": data}), tmp_path / "templates.root")
        messages.add(str(refusal.value))
    assert len(messages) == 1
    assert not list(tmp_path.iterdir())


def test_with_no_simulation_the_cuts_must_show_that_nothing_leaks(analysis):
    hidden = WINDOW | BLIND | {"selection": "n > 1 || w > 1"}
    with pytest.raises(hs.InputError, match="no simulated background"):
        hs.load(analysis(WINDOW | {"selection": "n < 3"}, hidden, samples=TYPED))
    vetoed = WINDOW | {"selection": "n < 3 && !(n > 1 || w > 1)"}
    assert hs.load(analysis(vetoed, hidden, samples=TYPED)).blinded == ("B",)


def test_with_no_simulation_open_data_decide(analysis):
    with pytest.raises(hs.InputError, match="events of the data are in both"):
        hs.load(analysis(WINDOW | {"selection": "n < 3"}, WINDOW | {"selection": "n > 1"}, samples=TYPED))


def test_channels_with_different_friends_are_judged_by_their_cuts(analysis):
    befriended = WINDOW | {"friends": {"tree": "events", "alias": "other"}}
    with pytest.raises(hs.InputError, match="same friends"):
        hs.load(analysis(WINDOW | {"selection": "n < 3"}, befriended | {"selection": "n >= 2"}))
    assert hs.load(analysis(WINDOW | {"selection": "n < 2"}, befriended | {"selection": "n >= 2"})).warnings == ()


def test_no_note_counts_the_events_that_a_blinded_channel_holds(analysis, tmp_path):
    path = write_trees(tmp_path / "jets.root", events={"met": [60.0] * 4, "pt": [[50.0], [], [], []]})
    jets = WINDOW | {"selection": "pt[0] > 30"}
    no_jets = WINDOW | {"selection": "Length$(pt) == 0"}
    assert any("data: 3 entries lack" in note for note in hs.load(analysis(jets, no_jets, files=path)).notes)
    assert not any("data: 3" in note for note in hs.load(analysis(jets, no_jets | BLIND, files=path)).notes)


def test_one_simulation_may_serve_two_sets_of_data(analysis):
    workspace = hs.load(analysis(WINDOW, WINDOW | BLIND, data={"overrides": {"B": {"files": "data_2018.root"}}}))
    assert "MC errors are not correlated" in workspace.warnings[0]
    with pytest.raises(hs.InputError, match="overlap"):
        hs.load(analysis(WINDOW, WINDOW | BLIND, data={"overrides": {"B": {"files": "./data*.root"}}}))


def test_saved_templates_know_what_a_new_flow_would_share(analysis, tmp_path):
    low = LOW | {"selection": "n > 1"}
    hs.fill(analysis(low, WINDOW), tmp_path / "t.root")
    assert hs.load(analysis(low | {"flow": "fold_underflow"}, WINDOW), templates=tmp_path / "t.root").warnings == ()
    with pytest.raises(hs.InputError, match="overlap"):
        hs.load(analysis(low | {"flow": "fold"}, WINDOW), templates=tmp_path / "t.root")


def index_of(path):
    return json.loads(uproot.open(path)["hepsearch.templates"])


def test_saved_templates_do_not_tell_whether_the_blinded_window_has_events(analysis, tmp_path):
    three = analysis(LOW, HIGH)
    three.channels["C"] = analysis(WINDOW | BLIND, LOW).channels["A"]
    hs.fill(three, tmp_path / "t.root")
    templates = index_of(tmp_path / "t.root")["templates"]
    assert templates["A/b/nominal"]["shared"]["B"]
    assert templates["A/data/nominal"]["shared"] == {}


def test_an_overlap_that_format_1_only_warned_of_is_refused(analysis, tmp_path):
    a, b = OVERLAPPING["inclusive"]
    hs.fill(analysis(a | {"may_overlap": "B"}, b), tmp_path / "t.root")
    index = index_of(tmp_path / "t.root") | {"version": 1}
    for stored in index["templates"].values():
        del stored["shared"]
        stored["warnings"] = ["7 of its events are in another channel too, but the fit takes them as independent."]
    with uproot.update(tmp_path / "t.root") as file:
        del file["hepsearch.templates"]
        file["hepsearch.templates"] = json.dumps(index)
    with pytest.raises(hs.InputError, match="overlap"):
        hs.load(analysis(a, b), templates=tmp_path / "t.root")


def test_cuts_are_exclusive_exactly_if_no_point_passes_both():
    rng = np.random.default_rng(1)
    x, y = np.array(list(itertools.product(np.arange(-1.5, 2, 0.5), repeat=2))).T
    comparisons = {"<": np.less, "<=": np.less_equal, ">": np.greater, "==": np.equal, "!=": np.not_equal}

    def cut(depth):
        if depth == 0:
            name, sign, value = rng.choice(["x", "y"]), rng.choice(list(comparisons)), rng.integers(-1, 2)
            return f"{name} {sign} {value}", comparisons[sign](x if name == "x" else y, value)
        (left, in_left), (right, in_right) = cut(depth - 1), cut(rng.integers(depth))
        return [
            (f"({left}) && ({right})", in_left & in_right),
            (f"({left}) || ({right})", in_left | in_right),
            (f"!({left})", ~in_left),
        ][rng.integers(3)]

    outcomes = []
    for _ in range(200):
        (first, in_first), (second, in_second) = cut(2), cut(3)
        outcomes.append(are_exclusive([first, second]))
        assert outcomes[-1] == (not (in_first & in_second).any()), (first, second)
    assert 10 < sum(outcomes) < 190


@pytest.mark.parametrize("case", OVERLAPPING)
def test_channels_that_are_not_fitted_together_may_overlap_unless_one_is_blinded(analysis, case):
    a, b = OVERLAPPING[case]
    assert hs.load(analysis(a | {"validation": True}, b)).warnings == ()
    with pytest.raises(hs.InputError, match="'B', which is blinded"):
        hs.load(analysis(a | {"validation": True}, b | BLIND))
    for options in {"validation": "A"}, {"drop_channel": "B"}, {"keep_channel": "B"}:
        assert hs.load(analysis(a, b), **options).warnings == ()
        with pytest.raises(hs.InputError, match="'B', which is blinded"):
            hs.load(analysis(a, b | BLIND), **options)
