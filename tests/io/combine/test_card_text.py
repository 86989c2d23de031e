"""Cards as people type them, with their slips, and what is reported about them."""

import gzip
import random

import pytest
from datacards import COUNTING, HISTOGRAMS, TEMPLATES, expected, load_card, write_card, write_shapes

import hepsearch_root as hs
from hepsearch_root.io.combine import head, parser, reader

FULL = (
    COUNTING
    + """\
lumi   lnN    1.1  1.1      -    1.1  1.1  -
2top   lnN    -    0.8/1.3  -    -    1.3  -
side   gmN 12 -    -        1.0  -    -    -
eff    trG    0.1  -        -    0.1  -    -
k      rateParam  *  top  1  [0,4]
f      rateParam  mm dy   @0*(1+0.1*@1)  k,slope
slope  param  0  -1/+2
c      extArg 2 [const]
theory group = theta2top eff
nuisance edit add dy mm lumi lnN 1.05
nuisance edit rename top mm lumi lumi_mm
"""
)


def retyped(text, rng):
    """The same card with other white space, comments, rules and line ends."""
    lines = ["Search for X, 138 fb⁻¹", "date 2011"]
    for line in text.splitlines():
        words = [word * rng.randint(1, 4) if word == "-" else word for word in line.split()]
        gaps = [rng.choice([" ", "\t", "   ", " \t"]) for _ in words]
        lines.append("".join(gap + word for gap, word in zip(gaps, words, strict=True)) + rng.choice(["", " # 1 2"]))
        lines += rng.sample(["", "------", "# x lnN 2", "\t", "note"], rng.randint(0, 2))
    return rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n", "\r"]).join(lines)


@pytest.mark.parametrize("seed", range(10))
def test_how_a_card_is_typed_changes_nothing(tmp_path, seed):
    clean = load_card(tmp_path, FULL)
    (tmp_path / "typed.txt").write_bytes(retyped(FULL, random.Random(seed)).encode())
    typed = hs.load(tmp_path / "typed.txt")
    assert typed.digest == clean.digest
    assert typed.warnings == ()


def test_a_byte_order_mark_before_a_keyword_and_gzip(tmp_path):
    text = COUNTING.partition("jmax 2\n")[2]
    (tmp_path / "packed.txt.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert hs.load(tmp_path / "packed.txt.gz").digest == load_card(tmp_path, COUNTING).digest


def test_the_order_of_columns_changes_no_prediction(tmp_path):
    rng = random.Random(1)
    rows = [line.split() for line in FULL.splitlines()]
    wanted = expected(load_card(tmp_path, FULL), r=2, lumi=0.4, theta2top=-0.3, side=9, eff=1)
    for _ in range(5):
        order = rng.sample(range(-6, 0), 6)
        shuffled = [row[:-6] + [row[i] for i in order] if 4 <= n < 12 else row for n, row in enumerate(rows)]
        workspace = load_card(tmp_path, "\n".join(map(" ".join, shuffled)))
        assert expected(workspace, r=2, lumi=0.4, theta2top=-0.3, side=9, eff=1) == pytest.approx(wanted)


def test_a_damaged_card_is_read_or_refused_in_words(tmp_path):
    rng = random.Random(0)
    rows = [line.split() for line in FULL.splitlines()]
    words = [word for row in rows for word in row] + ["nan", "1e999", "1e300", "-1", "0", "[", "(", "1/0", "*", "é"]
    refusals = []
    for _ in range(400):
        damaged = [list(row) for row in rows]
        row = rng.choice(damaged)
        start = rng.randrange(len(row))
        row[start : start + rng.choice([0, 1, 1, 1, 9])] = rng.choices(words, k=rng.choice([0, 1, 1, 1]))
        try:
            load_card(tmp_path, "\n".join(map(" ".join, damaged)))
        except hs.InputError as error:
            refusals.append(str(error))
    assert 200 < len(refusals) < 400
    assert all("card.txt" in message for message in refusals)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COUNTING.replace("observation", "obsevation"), "line 4: 'obsevation' is not a keyword"),
        (COUNTING.replace("bin  ", "Bin  ", 1), "line 3: 'Bin' is not a keyword"),
        (COUNTING.replace("rate", "Rate"), "line 8: 'Rate' is not a keyword"),
        (TEMPLATES.replace("shapes *", "shape *"), "line 1: 'shape' is not a keyword"),
        (COUNTING.replace("jmax 2", "jmax 3"), "line 2: jmax is '3'"),
        (COUNTING.replace("jmax 2", "kmax 1"), "line 2: kmax is '1'"),
        (COUNTING.replace("jmax 2", "x lnN 1.1 1.1"), "line 2: no 'rate' line comes before"),
        (COUNTING.replace("   16", ""), "line 8 has 5 entries"),
        (COUNTING.replace("20", "20,5"), "line 8, channel 'ee', process 'top': the rate must be a number"),
        (COUNTING.replace("20   12", "0 0"), "channel 'ee' has no background"),
        (COUNTING.replace("2    0", "2    3"), "'sig' is a signal in only some"),
        (COUNTING + "x LnN 1.1 - - - - -", "line 9, 'x': unknown type 'LnN'. Did you mean 'lnN'"),
        (COUNTING + "x lnN 1.1 - -", "line 9, 'x': it has 3 entries"),
        (COUNTING + "x lnN -1.1 - - - - -", "line 9, 'x': channel 'ee', process 'sig': the entry -1.1 is negative"),
        (COUNTING + "x shape 1 - - - - -", "line 9, 'x': a shape needs a 'shapes' line"),
        (COUNTING + "x gmN 5 - 2 - - - -", "line 9, 'x': 5 events of weight 2 make 10"),
        (COUNTING + "k rateParam * tpo 1", "line 9, 'k': .* Did you mean 'top'"),
        (COUNTING + "k rateParam * top 1 0,5", "line 9, 'k': after the value comes a range"),
        (COUNTING + "k rateParam * top 7 [0,5]", "line 9, 'k': its value 7 is outside"),
        (COUNTING + "f rateParam * top @0 g\ng rateParam * dy @0 f", "formulas use each other"),
        (COUNTING + "f rateParam * top @0 MH", "line 9, 'f': .* Give it with --mass"),
        (COUNTING + "x lnN 1.1 - - - - -\nx param 1 2", "line 10, 'x': line 9 gives it another constraint"),
        (COUNTING + "x lnN 1.1 - - - - -\ng group = y", "line 10: the group 'g' has no 'y'"),
        (COUNTING + "nuisance edit drop top ee x", "line 9: the edit .* matches nothing"),
        (COUNTING + "em autoMCStats 0", "line 9, 'em': no channel matches"),
        (TEMPLATES + "jse shape? - 1 -", "line 8, channel 'sr', process 'bkg': there is no 'bkg_jseUp'"),
        (TEMPLATES + "jse shape - 1 -", "line 8, .* 'bkg_jseDown' is not found. Did you mean 'bkg_jesDown'"),
        (TEMPLATES + "jes shape - 1 -\njer shapeN - 1 -", "both shape and shapeN"),
        (TEMPLATES + "jes shape - 1 -\njes lnN 1.1 - -", "line 9, 'jes': it is a lnN here and a shape on line 8"),
        (TEMPLATES + "sr autoMCStats 0 0 3", "line 8, 'sr': hist-mode must be 1 or 2"),
        (TEMPLATES.replace("-1   -1   -1", "-1 80 -1"), "line 7, channel 'sr', process 'bkg': the rate is 80"),
        (TEMPLATES.replace("observation  -1", "observation 100"), "line 3, channel 'sr': the observation is 100"),
        (TEMPLATES.replace("$PROCESS ", "$PROCESS$MASS "), r"line 1 uses \$MASS: give its value with --mass"),
        ("name,n,b\nee,1,2\n", "it has no 'rate' line"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(hs.InputError, match=f"card.txt: .*{message}"):
        load_card(tmp_path, text)


def test_a_histogram_with_too_few_bins_is_refused(tmp_path):
    with pytest.raises(hs.InputError, match=r"line 8, .*'bkg_jesUp' in .* has 3 bins, but 'bkg' in .* has 4"):
        load_card(tmp_path, TEMPLATES + "jes shape - 1 -", bkg_jesUp=[50, 24, 9])


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (COUNTING + "x lnN 1.1 - - - - - 1.2", "beyond the last column are skipped, as in Combine: line 9, 'x'"),
        (COUNTING + "* autoMCStats 0", "no effect on a counting card"),
        (COUNTING + "nuisance edit drop top * x", "matches nothing: line 9"),
        (COUNTING + "k rateParam ee top 1\nk rateParam mm top 2", "'k' is as on line 9, not line 10"),
        (COUNTING + "k rateParam * top 1\nk rateParam mm top 1", "twice, as in Combine: line 10, 'k', channel 'mm'"),
        (COUNTING.replace("12", "-2"), "channel 'ee', process 'dy', -2"),
        (COUNTING.replace("47", "-1"), "taken as blinded, where Combine takes 0 events: channel 'ee'"),
        (TEMPLATES.replace("-1   -1   -1", "-1 -1 0"), "not empty, as in Combine: channel 'sr', process 'qcd'"),
    ],
)
def test_what_combine_hides_is_reported(tmp_path, text, warning):
    (found,) = load_card(tmp_path, text).warnings
    assert warning in found


def test_the_most_specific_shapes_line_wins(tmp_path):
    lines = """
    shapes bkg * other$ERA.root by_process
    shapes * 1 other$ERA.root $PROCESS_$CHANNEL
    shapes sig 1 other$ERA.root sig$MASS
    shapes * * missing.root $PROCESS
    shapes * 2 FAKE
    bin 1 2
    observation 7 3
    bin 1 1 2
    process sig bkg bkg
    process 0 1 1
    rate -1 -1 2.5
    """
    write_shapes(tmp_path / "other18.root", {"sig125.5": [1, 2], "bkg_1": [3, 1], "data_obs_1": [4, 3]})
    workspace = hs.load(write_card(tmp_path, lines), mass=125.5, keyword_value={"ERA": "18"})
    assert expected(workspace, r=10) == pytest.approx([13, 21, 2.5])
    assert workspace.data.counts.tolist() == [[4, 3, 3]]


def test_the_working_folder_comes_first_with_a_warning(tmp_path, monkeypatch):
    (tmp_path / "cards").mkdir()
    write_card(tmp_path / "cards", TEMPLATES)
    write_shapes(tmp_path / "shapes.root", HISTOGRAMS | {"data_obs": [1, 1, 1, 1]})
    monkeypatch.chdir(tmp_path)
    workspace = hs.load("cards/card.txt")
    assert workspace.data.counts.sum() == 4
    assert "working folder" in workspace.warnings[0]


@pytest.mark.parametrize(("module", "limit"), [(reader, "MAX_BYTES"), (parser, "MAX_LINES"), (head, "MAX_COLUMNS")])
def test_limits_of_size(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(hs.InputError, match="limit"):
        load_card(tmp_path, COUNTING)


@pytest.mark.parametrize("typed", ["top_nrom", "Top_Norm", "topnorm"])
def test_a_mistyped_param_line_is_refused(tmp_path, typed):
    card = COUNTING + f"top_norm rateParam * top 1\n{typed} param 1 0.1\n"
    with pytest.raises(hs.InputError, match=f"line {len(card.splitlines())}, '{typed}'.*Did you mean 'top_norm'"):
        load_card(tmp_path, card)


@pytest.mark.parametrize("lines", ["", "top_norm flatParam\n", "top_norm param 1 0.2\n"])
def test_another_param_line_that_constrains_nothing_gets_a_warning(tmp_path, lines):
    name = "top_norm2" if lines else "slope"
    card = COUNTING + f"top_norm rateParam * top 1\n{lines}{name} param 1 0.1\n"
    (warning,) = load_card(tmp_path, card).warnings
    assert "constrains nothing" in warning
    assert f"line {len(card.splitlines())}, '{name}'" in warning
