"""The figures show the numbers of their results, whole and with their labels."""

import re

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from models import MU
from reported import CHANNEL, KINDS, PARAMETER, SAMPLE, result_of
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.model import spec as s
from hepsearch_root.report.gallery import drawn
from hepsearch_root.report.presentation import exhibits


def legend_of(figure):
    return [text.get_text() for ax in figure.axes if ax.get_legend() for text in ax.get_legend().get_texts()]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_every_figure_has_a_title_and_fits_its_canvas(kind):
    result = result_of(kind)
    assert exhibits(result)
    for exhibit in exhibits(result):
        with drawn(exhibit, result) as figure:
            used = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer())
        assert min(used.x0, used.y0, *(figure.get_size_inches() - used.max)) > -0.02, exhibit.name
        assert figure.axes[0].get_title("left"), exhibit.name
        assert any(ax.get_xlabel() for ax in figure.axes) or exhibit.name == "correlations"


def test_every_figure_draws_on_the_axes_given():
    done = set()
    for result in map(result_of, KINDS):
        for exhibit in exhibits(result):
            if (name := exhibit.function) not in done:
                left, right = (figure := Figure()).subplots(1, 2)
                assert getattr(hs.plot, name)(result, ax=right) is figure
                assert right.has_data()
                assert not left.has_data()
                done.add(name)
    assert done == set(hs.plot.__all__)


def test_data_have_poisson_errors_and_stand_over_the_prediction():
    result = result_of("search")
    top, ratio = hs.plot.post_fit(result, channel=CHANNEL).axes
    counts, points = np.array([24, 19, 12]), top.containers[-1]
    assert points[0].get_xydata().tolist() == [[5, 24], [15, 19], [25, 12]]
    ends = np.array(points[2][0].get_segments())[:, :, 1].T
    assert ends[0] == pytest.approx(stats.chi2.ppf(0.158655, 2 * counts) / 2, rel=1e-5)
    assert ends[1] == pytest.approx(stats.chi2.isf(0.158655, 2 * counts + 2) / 2, rel=1e-5)
    total = result.diagnostics.yields[0].post_fit.total.values
    assert ratio.containers[-1][0].get_ydata().tolist() == pytest.approx(counts / total)
    assert np.max([patch.get_data().values for patch in top.patches[:2]], axis=0) == pytest.approx(total)
    assert top.get_ylabel() == "Events / 10 GeV"


def test_an_open_bin_is_named_and_a_negative_sample_gets_a_total():
    samples = s.Sample("sig", [3.0, -1.0], (MU,)), s.Sample("bkg", [30.0, 20.0])
    result = hs.fit(hs.Workspace(s.ModelSpec([s.Channel("sr", samples, [0, 5, np.inf])]), {"sr": [33, 19]}))
    figure = hs.plot.pre_fit(result)
    assert [label.get_text() for label in figure.axes[1].get_xticklabels()] == ["0 to 5", "5 to inf"]
    assert "total" in legend_of(figure)


def test_the_observed_cls_curve_crosses_the_level_at_the_limit():
    result = result_of("search")
    mu, cls = hs.plot.cls(result).axes[0].lines[1].get_data()
    assert np.interp(result.upper_limit.observed, mu, cls) == pytest.approx(0.05, rel=1e-3)


def test_the_posterior_has_bergers_mass_at_zero():
    density, mass = hs.plot.posterior(result_of("bayes")).axes
    assert mass.patches[0].get_height() == pytest.approx(0.00745002, rel=1e-5)
    assert np.trapezoid(*density.lines[0].get_data()[::-1]) == pytest.approx(1, abs=0.01)


def test_a_scan_is_drawn_in_the_order_of_its_masses():
    result = result_of("masses")
    local = {point.position: point.log10_p for point in result.channels}
    assert hs.plot.local_p(result).axes[0].lines[0].get_xydata().tolist() == [[m, local[m]] for m in (12, 18, 25)]


def test_names_are_drawn_as_they_are_written(tmp_path):
    def texts(figure):
        with rc_context({"svg.fonttype": "none"}):
            figure.savefig(tmp_path / "figure.svg")
        return re.findall(r">([^<>]+)</text>", (tmp_path / "figure.svg").read_text())

    def written(name):
        return name.replace("<", "&lt;").replace(">", "&gt;")

    result = result_of("search")
    assert {written(SAMPLE), "=sig", "m_$T$ [GeV]"} <= set(texts(hs.plot.pre_fit(result, channel=CHANNEL)))
    assert written(PARAMETER) in texts(hs.plot.impacts(result))
    assert written(CHANNEL) in texts(hs.plot.limits(result_of("channels")))


def test_a_blinded_channel_has_no_points():
    figure = hs.plot.pre_fit(result_of("blinded"), channel=CHANNEL)
    assert "data" not in legend_of(figure)
    assert [text.get_text() for text in figure.axes[1].texts] == ["blinded"]
    assert "observed" not in legend_of(hs.plot.cls(result_of("blinded")))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: hs.plot.cls(hs.limit(hs.counting(3, b=1))), "curves=True"),
        (lambda: hs.plot.posterior(result_of("search")), "has no posterior"),
        (lambda: hs.plot.intervals(result_of("blinded")), "blinded"),
        (lambda: hs.plot.pre_fit(result_of("search"), channel="CR"), "no channel 'CR'"),
        (lambda: hs.plot.exclusion(result_of("masses")), "plane"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(draw, message):
    with pytest.raises(hs.InputError, match=message):
        draw()


def test_a_nearly_empty_bin_does_not_flatten_the_ratio_panel():
    samples = s.Sample("signal", [3, 0], (MU,)), s.Sample("background", [50, 0.01])
    figure = hs.plot.pre_fit(hs.fit(hs.Workspace(s.ModelSpec([s.Channel("SR", samples)]), {"SR": [55, 1]})))
    assert figure.axes[1].get_ylim()[1] == 5
