"""Figures as a collaboration would print them, and tables that LaTeX takes."""

import re
import subprocess
from dataclasses import replace

import hist
import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from models import MU
from reported import KINDS, result_of
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.cli import main
from hepsearch_root.model import spec as s
from hepsearch_root.report import presentation
from hepsearch_root.report.gallery import drawn
from hepsearch_root.report.tables import to_latex
from hepsearch_root.results import Table


def model(background=(50.0, 40.0, 30.0), observed=(70, 60, 50), poi="mu"):
    samples = (
        s.Sample("sig", [0.0, 0.1, 0.5], (s.NormFactor(poi),)),
        s.Sample("top", background, (s.NormSys("jes", 1.1, 0.9),)),
        s.Sample("w", 0.3 * np.array(background)),
        s.Sample("z", 0.1 * np.array(background)),
    )
    return hs.Workspace(s.ModelSpec([s.Channel("SR", samples, [0, 1, 2, 3])], poi), {"SR": observed})


def legend_of(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def texts_of(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_samples_take_labels_colours_and_an_order():
    labels = {"w": "V + jets", "z": "V + jets", "top": r"latex:$t\bar t$", "sig": "$Z'$"}
    result = hs.fit(model(), sample_labels=labels, sample_colours={"z": "green"}, sample_order=["w", "top"])
    figure = hs.plot.pre_fit(result)
    assert legend_of(figure) == ["data", r"\$Z'\$", "V + jets", r"$t\bar t$", "uncertainty"]
    top, others = figure.axes[0].patches[:2]
    assert top.get_data().values == pytest.approx([50, 40, 30])
    assert others.get_data().values == pytest.approx([70, 56, 42])
    assert to_hex(others.get_facecolor()) == to_hex("green")


def test_an_analysis_gives_its_samples_and_axes_their_look():
    analysis = hs.Analysis(
        edges=[0, 1, 2],
        label=r"latex:$m_{4\ell}$ [GeV]",
        channels=["SR"],
        data={"yields": [30, 20]},
        samples={
            "sig": {"yields": [1, 5], "signal": True},
            "top": {"yields": [20, 10], "label": r"latex:$t\bar t$", "colour": "#123456", "order": 2},
            "w": {"yields": [5, 4], "label": "W + jets", "order": 1},
        },
    )
    figure = hs.plot.pre_fit(hs.fit(analysis))
    assert legend_of(figure)[:4] == ["data", "sig", "W + jets", r"$t\bar t$"]
    assert to_hex(figure.axes[0].patches[0].get_facecolor()) == "#123456"
    assert figure.axes[1].get_xlabel() == r"$m_{4\ell}$ [GeV]"


@pytest.mark.parametrize(("label", "drawn_as"), [(r"$p_T$ [GeV]", r"$p_T$ [GeV]"), (r"$\nosuch$", r"\$\nosuch\$")])
def test_the_label_of_a_hist_axis_is_typeset_if_it_can_be(label, drawn_as):
    h = hist.Hist(
        hist.axis.StrCategory(["data", "sig", "bkg"], name="process"), hist.axis.Regular(2, 0, 2, label=label)
    )
    h.view()[...] = [[41, 19], [3, 5], [40, 20]]
    result = hs.fit(hs.from_hist(h, signal="sig"))
    assert result.diagnostics.yields[0].label == label
    assert hs.plot.pre_fit(result).axes[1].get_xlabel() == drawn_as


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sample_labels": {"tpo": "x"}}, "Did you mean 'top'"),
        ({"sample_colours": {"top": "bleu"}}, "must be a colour"),
        ({"sample_order": ["q"]}, "not a sample"),
    ],
)
def test_a_mistyped_sample_or_colour_is_refused(options, words):
    with pytest.raises(hs.InputError, match=words):
        hs.search(model(), **options)
    with pytest.raises(hs.InputError, match=words):
        hs.styled(hs.fit(model()), **options)


def test_the_titles_of_a_plane_are_typeset_only_if_marked():
    ax = hs.plot.exclusion(result_of("plane")).axes[0]
    assert ax.get_xlabel() == r"$m_{\chi}$ [GeV]"
    assert ax.get_ylabel() == r"_t\$\bar{t\$ <i>"


def test_the_axis_is_logarithmic_for_a_tail_or_when_asked():
    flat = hs.fit(model())
    steep = hs.fit(model((500.0, 20.0, 1.0), (700, 30, 2)))
    assert hs.plot.pre_fit(flat).axes[0].get_yscale() == "linear"
    assert hs.plot.pre_fit(steep).axes[0].get_yscale() == "log"
    assert hs.plot.pre_fit(hs.styled(flat, y_scale="log")).axes[0].get_yscale() == "log"
    assert hs.plot.pre_fit(hs.styled(steep, y_scale="linear")).axes[0].get_yscale() == "linear"


def test_a_signal_that_the_fit_lacks_is_overlaid_and_named_by_its_parameter():
    result = hs.fit(model(observed=(70, 50, 30), poi="xsec"))
    figure = hs.plot.post_fit(result)
    assert result.fit.mu_hat == 0
    assert legend_of(figure)[-1] == "sig, xsec = 1 (\N{MULTIPLICATION SIGN}10)"
    assert figure.axes[0].patches[-1].get_data().values == pytest.approx([0, 1, 5])
    assert any("= 1" in words for words in legend_of(hs.plot.post_fit(result_of("blinded"))))
    assert not any("= 1" in words for words in legend_of(hs.plot.post_fit(result_of("search"))))


def test_no_text_or_figure_calls_another_parameter_mu(tmp_path):
    result = hs.search(model(poi="xsec"), engine="asymptotic", curves=True)
    exported = [table.description for table in presentation.hepdata_tables(result)]
    for text in str(result), hs.summary(result), hs.methods(result).replace("q~(mu)", ""), *exported:
        assert not re.search(r"\bmu\b", text)
    for exhibit in presentation.exhibits(result):
        figure = getattr(hs.plot, exhibit.function)(result, **exhibit.options)
        shown = [text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))]
        assert not [words for words in [exhibit.caption, *shown] if re.search(r"(?<!_\\)\bmu\b", words)]


def test_the_ranking_has_the_pulls_over_the_impacts():
    result = result_of("search")
    bars, points = hs.plot.impacts(result).axes
    (impact,) = result.diagnostics.impacts.ranking
    (pull,) = result.diagnostics.pulls
    assert bars.collections[0].get_paths()[0].vertices[1, 0] == impact.up
    assert points.containers[0][0].get_xydata().tolist() == [[pull.pull, 0]]
    assert points.get_position().bounds == bars.get_position().bounds


def test_the_cls_curve_follows_the_true_one_between_the_computed_points():
    mu, cls = hs.plot.cls(result_of("limit")).axes[0].lines[1].get_data()
    assert len(mu) >= 200
    assert cls == pytest.approx(stats.poisson.cdf(2, 3 + mu) / stats.poisson.cdf(2, 3), rel=1e-3)


@pytest.mark.parametrize("experiment", ["ATLAS Internal", "CMS Preliminary", "LHCb", "ALICE", "Belle II"])
def test_an_experiment_gives_its_label_and_style_and_changes_no_setting(experiment):
    result = hs.styled(result_of("fit"), experiment=experiment, luminosity=140, energy=13.6)
    before = dict(rcParams)
    exhibit = presentation.exhibits(result)[0]
    with drawn(exhibit, result) as figure:
        used = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
        has_minor_ticks = len(figure.axes[0].yaxis.get_minorticklocs()) > 0
    assert " ".join(texts_of(figure)[:2]).strip() == experiment
    assert texts_of(figure)[2:] == ["140 fb$^{-1}$ (13.6 TeV)", "The data are simulated. Fixed: x = 1."]
    assert min(used.x0, used.y0, *(figure.get_size_inches() - used.max)) > -0.02
    assert has_minor_ticks == (experiment != "Belle II") or experiment == "ALICE"
    assert dict(rcParams) == before


def test_the_font_of_a_style_stays_with_the_figure():
    figure = hs.plot.pulls(hs.styled(result_of("fit"), style="CMS"))
    figure.draw_without_rendering()
    ax = figure.axes[0]
    assert {text.get_fontname() for text in (ax.xaxis.label, *ax.get_xticklabels())} == {"TeX Gyre Heros"}


def test_every_figure_states_the_caveats():
    done = set()
    for result in map(result_of, KINDS):
        changed = replace(result, provenance=replace(result.provenance, changes=("Fixed: k = 2.",), is_simulated=False))
        for exhibit in presentation.exhibits(changed):
            if exhibit.function not in done:
                done.add(exhibit.function)
                figure = getattr(hs.plot, exhibit.function)(changed, **exhibit.options)
                assert "Fixed: k = 2." in texts_of(figure), exhibit.function


def test_the_look_is_saved_with_the_result_and_can_be_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    look = ["--experiment", "CMS", "--sample-label", "signal=m = 125 GeV"]
    assert main(["fit", "--n", "7", "--b", "2", "--save", "r.json", *look]) == 0
    figure = hs.plot.pre_fit(hs.read_result("r.json", energy=13))
    assert {"CMS", "13 TeV"} <= set(texts_of(figure))
    assert "m = 125 GeV" in legend_of(figure)


def test_file_names_hold_no_results(tmp_path):
    def names(observed, folder):
        hs.search(model(observed=observed), engine="asymptotic", tables=folder)
        return {path.name for path in folder.iterdir()}

    first = names((70, 50, 30), tmp_path / "first")
    assert first == names((70, 60, 55), tmp_path / "second") == names((70, 60, 55), tmp_path / "first")
    assert {"best_fit.csv", "upper_limit.tex", "impacts.csv"} <= first
    assert not [name for name in first if re.search(r"\d", name)]


def test_a_report_shows_the_most_sensitive_channels():
    def channel(i):
        return s.Channel(f"c{i}", (s.Sample("sig", [0.1 * i, 0.1], (MU,)), s.Sample("bkg", [20.0, 10.0])))

    result = hs.fit(hs.Workspace(s.ModelSpec([channel(i) for i in range(12)]), {f"c{i}": [21, 9] for i in range(12)}))
    own = [each for each in presentation.exhibits(result) if each.options.get("channel")]
    assert len(own) == 24
    assert [each.name for each in own if each.in_report] == [f"post_fit c{i}" for i in range(4, 12)]


@pytest.mark.latex
def test_latex_compiles_every_table(tmp_path):
    foreign = "é ß ø ± ≥ → ∞ μ Δ \u03a5 \u2113 χ\u0303 ⁰ 中 😀 ð ą"
    odd = ["".join(map(chr, range(32, 127))), foreign, "[x]", "*", "a\nb", float("inf"), 1e-30]
    tables = [to_latex(Table(str(cell), ("name",), [(cell,), (cell,)])) for cell in odd]
    for result in map(result_of, KINDS):
        found = presentation.brief_tables(result) + presentation.detail_tables(result)
        tables += [to_latex(table, presentation.caveats(result)) for table in found]
    body = "\\clearpage\n".join(tables)
    document = f"\\documentclass{{article}}\n\\begin{{document}}\n{body}\\end{{document}}\n"
    (tmp_path / "tables.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "tables.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-1500:]
    assert f"({len(tables)} pages" in done.stdout
