"""The expression language, against Python event by event, and against TTree::Draw."""

import contextlib
import json
import math
import os
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st
from ntuples import CORPUS, draw, write_trees

from hepsearch_root import InputError
from hepsearch_root.io.expressions.program import Program
from hepsearch_root.io.expressions.syntax import MAX_LENGTH, MAX_NESTING
from hepsearch_root.io.ntuples.columns import open_events
from hepsearch_root.io.ntuples.request import Fill, Tree
from hepsearch_root.io.ntuples.sums import add_fill

COLUMNS = {
    "x": [1.5, -2.0, 0.0, 7.25],
    "n": [3, 0, 2, 1],
    "ok": [True, False, False, True],
    "pt": [[50.0, 30.0, 10.0], [], [45.0, 44.0], [5.0]],
    "link": [[2, -1], [], [0], [0, 0]],
    "odd-name": [1, 2, 3, 4],
}
ROWS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
SEEDED = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_trees(tmp_path_factory.mktemp("expressions") / "small.root", events=COLUMNS)


@pytest.fixture(scope="module")
def events(path):
    with open_events(Tree(path, "events")) as opened:
        yield opened


def evaluate(events, text):
    program = Program(events)
    (value,) = program.run(range(events.entries), [program.compile(text)])
    return (value.real if value.levels else np.broadcast_to(value.real, events.entries)).tolist()


def _leaves():
    plain = [(name, lambda row, name=name: row[name]) for name in ("x", "n", "ok")]
    return st.sampled_from(
        [
            *plain,
            ("2", lambda row: 2),
            ("1e-1", lambda row: 0.1),
            ("Sum$(pt > 20)", lambda row: sum(pt > 20 for pt in row["pt"])),
            ("Max$(pt * x)", lambda row: max((pt * row["x"] for pt in row["pt"]), default=0)),
            ("Alt$(pt[1], -1)", lambda row: row["pt"][1] if len(row["pt"]) > 1 else -1),
        ]
    )


FORMS = {
    "({} + {})": lambda a, b, c: a + b,
    "({} - {} * {})": lambda a, b, c: a - b * c,
    "({} - {} - {})": lambda a, b, c: a - b - c,
    "({} / (1 + abs({})))": lambda a, b, c: a / (1 + abs(b)),
    "(-{}^2)": lambda a, b, c: -(a * a),
    "({} < {} + {})": lambda a, b, c: a < b + c,
    "({} || {} && {})": lambda a, b, c: bool(a or (b and c)),
    "(not {} > {} and {})": lambda a, b, c: bool(not a > b and c),
    "(!{} + {})": lambda a, b, c: (not a) + b,
    "({} ? {} : {})": lambda a, b, c: b if a else c,
    "(({} > 0) & ~({} > 1))": lambda a, b, c: a > 0 and not b > 1,
    "TMath::Max({}, {})": lambda a, b, c: max(a, b),
    "({} % 3)": lambda a, b, c: math.fmod(int(a), 3),
}


def _combine(form, parts):
    return form.format(*(text for text, _ in parts)), lambda row: FORMS[form](*(float(f(row)) for _, f in parts))


EXPRESSIONS = st.recursive(
    _leaves(),
    lambda inner: st.builds(_combine, st.sampled_from(list(FORMS)), st.tuples(inner, inner, inner)),
    max_leaves=9,
)


@SEEDED
@given(EXPRESSIONS)
def test_random_expressions_agree_with_python(events, expression):
    text, function = expression
    assert evaluate(events, text) == pytest.approx([float(function(row)) for row in ROWS])


WORDS = [
    "x",
    "pt",
    "link",
    "ok",
    "1",
    "0",
    "'a'",
    "Sum$(",
    "Alt$(",
    "MinIf$(",
    "sqrt(",
    "Iteration$",
    *"()[]?:,&|!~%^*/<-",
]


@settings(SEEDED, max_examples=400)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=7).map(" ".join) | st.text(min_size=1, max_size=8))
def test_any_text_gives_a_finite_histogram_or_an_input_error(events, text):
    program = Program(events)
    with contextlib.suppress(InputError):
        step = add_fill(program, Fill(("pt",), ((0.0, 100.0),), (text,), (text,)))
        assert np.isfinite(program.run(range(events.entries), [step])[0].sumw).all()


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Sum$(pt * (Iteration$ < 2))", [80, 0, 89, 5]),
        ("MinIf$(pt, pt > 20)", [30, 0, 44, 0]),
        ("Sum$(pt * (pt == Max$(pt)))", [50, 0, 45, 5]),
        ("Sum$(Alt$(pt[link], 100))", [110, 0, 45, 10]),
        ("Sum$(link >= 0 && pt[link] > 7)", [1, 0, 1, 0]),
        ("Sum$(pt[1])", [30, 0, 44, 0]),
        ("Length$(pt[1])", [1, 0, 1, 0]),
        ("pt.size() + pt@.size()", [6, 0, 4, 2]),
        ("n & ~1", [2, 0, 2, 0]),
        ("(n | 0x10) >> 1", [9, 8, 9, 8]),
        ("`odd-name` // 2", [0, 1, 1, 2]),
        ("np.where(ok, np.abs(x), std::floor(pi))", [1.5, 3, 3, 7.25]),
        ("round(x) + TMath::Nint(x + 1)", [4, -3, 1, 15]),
        ("Entry$ + Entries$", [4, 5, 6, 7]),
        ("9007199254740993 == 9007199254740992", [0, 0, 0, 0]),
    ],
)
def test_values(events, text, values):
    assert evaluate(events, text) == values


@pytest.mark.parametrize(
    ("variable", "selection", "weight", "total"),
    [
        ("x", "n > 0 && 3 / n > 1", "", 2),
        ("x", "n == 0 || 3 / n > 1", "", 3),
        ("sqrt(x)", "x >= 0", "", 3),
        ("sqrt(x)", "", "(x >= 0) * 2", 6),
        ("x", "", "n > 0 ? 6 / n : 0", 11),
        ("x", "(n > 0) * (6 / n)", "", 11),
        ("pt[n - 1]", "n > 0", "", 3),
        ("pt", "Alt$(pt[1], 0) > 40", "Alt$(pt[5], 2)", 4),
    ],
)
def test_a_guard_hides_what_has_no_value(path, variable, selection, weight, total):
    assert draw(path, variable, selection, weight).sumw[0] == total


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("3 / n > 1", "division by zero"),
        ("!(log(x) > 0)", "logarithm"),
        ("Sum$(sqrt(pt - 20) > 1) > 0", "root of a negative"),
        ("n == 0 || pt[0] > 20", r"Alt\$\(pt\[0\], 0\)"),
        ("(n > 0 ? pt[0] : 1) > 0", r"Alt\$\(pt\[0\], 0\)"),
        ("Sum$(pt > Alt$(pt[1], 0))", "every object but the first"),
        ("pt[n - 1] > 0", "index outside"),
        ("pt[-1] > 0", "negative"),
        ("Sum$(pt[pt > 20])", "index 0 or 1"),
        ("n % 2 * x", "Add brackets"),
        ("1 << n + 1", "Add brackets"),
        ("n & x > 1", "Add brackets"),
        ("ok ^ ok", "exclusive or"),
        ("~n", "flips its bits"),
        ("x = 1", "write '=='"),
        ("x[0] > 1", "needs a collection"),
        ("max(pt) > 1", r"Max\$"),
        ("TMath::abs(x)", "Did you mean 'TMath::Abs'"),
        ("x == 'a'", "text"),
        ("__import__('os').getcwd()", "only branches have members"),
    ],
)
def test_traps_are_refused_and_explained(path, selection, message):
    with pytest.raises(InputError, match=message):
        draw(path, "x", selection)


def test_an_error_points_at_the_place(path):
    with pytest.raises(InputError) as error:
        draw(path, "x", "n > 1 && OK || x")
    assert str(error.value).splitlines()[-2:] == ["    n > 1 && OK || x", "             ^^"]
    assert "Did you mean 'ok'?" in str(error.value)


def test_what_root_does_silently_is_reported(path):
    assert draw(path, "pt[1]").notes == ("2 entries lack 'pt[1]', and are left out as in ROOT.",)
    assert "2 selected entries lack 'pt[1]'" in draw(path, "x", weight="pt[1]").warnings[0]
    assert "neither 0 nor 1 in 2 entries" in draw(path, "x", "n").warnings[0]
    assert "compares NaN" in draw(CORPUS / "nonfinite.root", "met", "met_nan > 30").warnings[0]
    assert draw(CORPUS / "nonfinite.root", "met", "good && met_nan > 30").warnings == ()


def test_limits(events):
    assert evaluate(events, "(" * MAX_NESTING + "n" + ")" * MAX_NESTING) == COLUMNS["n"]
    assert evaluate(events, "||".join(f"n=={i}" for i in range(2, 1500))) == [1, 0, 1, 0]
    assert evaluate(events, "!" * 2001 + "n") == [0, 1, 0, 0]
    with pytest.raises(InputError, match="nest more than"):
        evaluate(events, "(" * (MAX_NESTING + 1) + "n" + ")" * (MAX_NESTING + 1))
    with pytest.raises(InputError, match="characters"):
        evaluate(events, "n" + "+n" * MAX_LENGTH)


def test_an_alias_that_refers_to_itself_is_refused():
    class Aliases:
        find = {"a": "b + 1", "b": "2 * a"}.get

    with pytest.raises(InputError, match="refers to itself"):
        Program(Aliases()).compile("a")


def test_nested_collections_and_records_of_an_rntuple(tmp_path):
    with uproot.recreate(tmp_path / "nested.root") as file:
        hits = ak.Array([[[1.0, 2.0], [3.0]], [], [[], [4.0, 5.0, 6.0]]])
        file.mkrntuple("events", {"hits": hits, "mu": ak.Array([[{"pt": 7.0}], [], [{"pt": 8.0}, {"pt": 9.0}]])})
    with open_events(Tree(str(tmp_path / "nested.root"), "events")) as events:
        assert evaluate(events, "Sum$(hits)") == [6, 0, 15]
        assert evaluate(events, "Sum$(hits[1])") == [3, 0, 15]
        assert evaluate(events, "Alt$(hits[0][1], -1)") == [2, -1, -1]
        assert evaluate(events, "@hits.size()") == [2, 0, 2]
        assert evaluate(events, "Max$(mu.pt)") == [7, 0, 9]
        with pytest.raises(InputError, match="members: pt"):
            evaluate(events, "mu")


DRAWN = [
    "n*3%2 + -n%3",
    "met/2/3 - a - b + 2^-1*n",
    "!n + !trig*2",
    "flags|1&n",
    "trig ? 1 : trig2 ? 2 : 3",
    "sign(m) + round(a) + TMath::Nint(n/2.) + TMath::Sign(n, a) + fmod(a, 2) + sq(b)",
    "TVector2::Phi_mpi_pi(met) + TMath::Range(0, 1, a) + TMath::Gaus(a, 0, 2) + TMath::Erf(b)",
    "Sum$(jet_pt*(Iteration$ < 2))/50",
    "MinIf$(jet_eta, jet_pt > 40) + Max$(-jet_pt)/50",
    "Sum$(jet_pt > jet_pt[1])",
    "Length$(jet_pt[2]) + Sum$(met)/50",
    "jet_eta - Sum$(Alt$(jet_eta[1], 3))",
    "jet_eta*(jet_pt < Max$(jet_pt))",
    "scale_w*n",
]
DRAW = """
import array, json, sys, ROOT
path, edges, variables = json.load(sys.stdin)
file = ROOT.TFile(path)
h = ROOT.TH1D("h", "", len(edges) - 1, array.array("d", edges))
for variable in variables:
    file.Get("events").Draw(f"({variable})>>h", "w*(met>20)", "goff")
    print([h.GetBinContent(i) for i in range(len(edges) + 1)])
"""


@pytest.mark.root
def test_against_ttree_draw():
    path, edges = str(CORPUS / "events.root"), (np.arange(-8, 9) + 0.123).tolist()
    command = [os.environ.get("HEPSEARCH_ROOT_PYTHON", sys.executable), "-c", DRAW]
    answer = subprocess.run(command, input=json.dumps([path, edges, DRAWN]), text=True, capture_output=True, check=True)
    for variable, line in zip(DRAWN, answer.stdout.splitlines(), strict=True):
        ours = draw(path, variable, "met > 20", "w", edges).sumw_flow
        np.testing.assert_allclose(ours, json.loads(line), atol=1e-9, err_msg=variable)
