"""Scans that end in contours and cross-sections, against the Poisson law."""

import itertools
import math
import tarfile

import numpy as np
import pytest
import uproot
from models import MU
from reported import result_of
from ruamel.yaml import YAML
from scipy import optimize, stats

import hepsearch_root as hs
from hepsearch_root.model import spec as s

COUNT = 12
BACKGROUND = 10.0
QUICK = {"bayes": "none", "global_toys": 0, "workers": 1}


def cls(signal, count=COUNT):
    if signal + BACKGROUND <= count:  # the one-sided statistic is 0
        return 1.0
    return stats.poisson.cdf(count, signal + BACKGROUND) / stats.poisson.cdf(count, BACKGROUND)


def limit(count=COUNT):
    return optimize.brentq(lambda signal: cls(signal, count) - 0.05, 0, 50)


def model(signal, count=COUNT, modifiers=()):
    samples = s.Sample("signal", [signal], (MU, *modifiers)), s.Sample("background", [BACKGROUND])
    return hs.Workspace(s.ModelSpec([s.Channel("sr", samples)]), {"sr": None if count is None else [count]})


def signal_at(x, y):
    return 22 - x / 50 - y / 25


def grid(count=COUNT, modifiers=(), steps=(150, 100)):
    places = itertools.product(range(0, 601, steps[0]), range(0, 201, steps[1]))
    return {f"T_{x}_{y}": model(signal_at(x, y), count, modifiers) for x, y in places}


def scan(models, **options):
    return hs.scan(models, **QUICK | {"name_pattern": "T_{x}_{y}", "limits": False} | options)


def test_every_contour_is_where_the_signal_equals_its_limit():
    """To a tenth of the step between two points, which is 2 events."""
    result = scan(grid(steps=(100, 50)), theory_error=0.2)
    for point in result.channels:
        assert point.cls.observed == pytest.approx(cls(signal_at(**point.coordinates)), rel=1e-4)
    low, median, high = stats.poisson.ppf(stats.norm.cdf([-1, 0, 1]), BACKGROUND)
    signals = {
        "observed": limit(),
        "observed_theory_down": limit() / 0.8,
        "observed_theory_up": limit() / 1.2,
        "expected": limit(median),
        "expected_m1": limit(low),
        "expected_p1": limit(high),
    }
    assert list(result.excluded_region.contours) == list(signals)
    for key, contour in result.excluded_region.contours.items():
        (line,) = contour.lines
        assert signal_at(np.array(line.x), np.array(line.y)) == pytest.approx(signals[key], abs=0.2), key
    assert "runs into the edge of the grid" in hs.summary(result)


def test_a_systematic_that_is_the_theorys_error_is_fixed_and_moves_the_signal():
    models = dict(list(grid(modifiers=[s.NormSys("xsec", 1.3, 0.9)]).items())[7:11])
    for point in scan(models, theory_parameter="xsec").channels:
        signal = signal_at(**point.coordinates)
        found = point.cls.observed, point.cls_theory_down, point.cls_theory_up
        assert found == pytest.approx([cls(signal), cls(0.9 * signal), cls(1.3 * signal)], rel=1e-4)


def test_a_point_below_the_best_fit_does_not_dent_the_contour():
    models = {"T_0_0": model(15), "T_0_1": model(15), "T_1_0": model(1.9), "T_1_1": model(2.1)}
    (line,) = scan(models).excluded_region.contours["observed"].lines
    assert np.ptp(line.x) < 0.04


def test_only_a_title_that_is_marked_is_typeset():
    result = scan(grid(), engine="asymptotic", axis_titles={"x": "latex:$m_1$ [GeV]", "y": "$m_2$"})
    (ax,) = hs.plot.exclusion(result).axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$m_1$ [GeV]", r"\$m_2\$")
    assert "within x from 0 to 600 GeV" in hs.summary(result)


def test_a_blinded_grid_has_only_expected_contours():
    result = scan(grid(count=None), theory_error=0.2, engine="asymptotic")
    assert list(result.excluded_region.contours) == ["expected", "expected_m1", "expected_p1"]
    assert {(point.cls.observed, point.cls_theory_up) for point in result.channels} == {(None, None)}
    assert "expected to be excluded" in hs.summary(result)
    assert hs.plot.exclusion(result).axes[0].has_data()


def test_a_signal_far_beyond_the_limit_is_excluded_whatever_the_engine():
    (point,) = scan({"T_1_1": model(1e6)}, engine="toys", toys=200).channels
    assert point.cls.observed < 1e-100
    assert point.cls.engine == "asymptotic"


def test_a_slice_is_drawn_against_the_parameter_that_varies():
    result = scan(grid(), define={"sum": "x + y"}, select={"y": "1e2"}, axes="sum", limits=True)
    assert [point.position for point in result.channels] == [100, 250, 400, 550, 700]
    (found,) = result.excluded_ranges["observed"]
    assert (found.lower, found.lower_is_open, found.upper_is_open) == (100, True, False)
    assert signal_at(found.upper - 100, 100) == pytest.approx(limit(), rel=0.02)
    assert hs.plot.limits(result).axes[0].get_xlabel() == "sum"
    assert scan(grid(), select={"x": 300}).axis == "y"


@pytest.mark.parametrize("size", [None, "2 pb"])
def test_limits_on_the_cross_section_do_not_depend_on_what_the_signal_is_normalised_to(tmp_path, size):
    """One event is 0.5 fb. The theory falls by a factor of e in 100 GeV."""

    def theory(mass):
        return 100 * math.exp(-mass / 100)

    rows = "".join(f"{mass},{theory(mass)!r},20\n" for mass in (0, 250, 600))
    (tmp_path / "theory.csv").write_text("mass,xsec [fb],error [%]\n" + rows)
    models = {mass: model(2 * (2000 if size else theory(mass))) for mass in (400, 200, 300, 500)}
    options = {"signal_cross_section": size, "axis_titles": {"mass": "m [GeV]"}}
    result = hs.scan(models, cross_sections=tmp_path / "theory.csv", **options, **QUICK)
    for point in result.channels:
        assert point.cross_section_limit.observed == pytest.approx(limit() / 2, rel=1e-4)
        assert point.cls.observed == pytest.approx(cls(2 * theory(point.position)), rel=1e-4)
    end = 100 * math.log(200 / limit())
    assert result.excluded_ranges["observed"][0].upper == pytest.approx(end, rel=1e-4)
    assert result.excluded_ranges["observed_theory_down"][0].upper == pytest.approx(end + 100 * math.log(0.8), rel=1e-4)
    assert f"At 95% CL, the signal is excluded for m from 200 to {end:.0f} GeV" in hs.summary(result)
    assert result.inputs[-1].path.endswith("theory.csv")


def test_a_signal_of_arbitrary_size_gives_limits_and_excludes_nothing():
    result = hs.scan({1: model(100), 2: model(50)}, signal_cross_section="1pb", **QUICK)
    assert result.channels[0].cross_section_limit.observed == pytest.approx(limit() / 100, rel=1e-4)
    assert (result.excluded_ranges, result.channels[0].cls) == (None, None)
    assert "exclude" not in hs.summary(result)


def test_the_signals_of_an_analysis_file_have_coordinates(tmp_path):
    places = {"a": (100, 0), "b": (500, 0), "c": (500, 200)}
    with uproot.recreate(tmp_path / "h.root") as file:
        counts = {name: signal_at(*place) for name, place in places.items()} | {"data": COUNT, "top": BACKGROUND}
        for name, count in counts.items():
            file[name] = np.array([float(count)]), np.array([0.0, 1.0])
    signals = ", ".join(f"{name}: {{mass: {x}, coordinates: {{y: {y}}}}}" for name, (x, y) in places.items())
    (tmp_path / "a.yml").write_text(
        f"{{files: h.root, histogram: '{{sample}}', channels: {{sr: {{}}}}, data: {{}}, samples: {{top: {{}}}}, "
        f"signals: {{{signals}}}}}"
    )
    result = hs.scan(tmp_path / "a.yml", engine="asymptotic", **QUICK)
    assert [axis.name for axis in result.axes] == ["mass", "y"]
    assert result.channels[2].coordinates == {"mass": 500, "y": 200}
    assert result.channels[2].position is None
    assert result.excluded_region.contours["observed"].lines
    assert hs.model_independent(tmp_path / "a.yml", engine="asymptotic").regions[0].background == pytest.approx(10)


def test_a_list_of_cards_has_the_contour_of_its_models(tmp_path):
    places = [(0, 0), (600, 0), (0, 100), (600, 100)]
    for x, y in places:
        (tmp_path / f"T_{x}p0_{y}.txt").write_text(
            f"imax 1\njmax 1\nkmax 0\nbin sr\nobservation {COUNT}\nbin sr sr\nprocess sig bkg\nprocess 0 1\n"
            f"rate {signal_at(x, y)} {BACKGROUND}\n"
        )
    (line,) = scan(sorted(tmp_path.iterdir())).excluded_region.contours["observed"].lines
    (expected,) = (
        scan({f"T_{x}_{y}": model(signal_at(x, y)) for x, y in sorted(places)})
        .excluded_region.contours["observed"]
        .lines
    )
    assert line.x == pytest.approx(expected.x)
    assert line.y == pytest.approx(expected.y)


def test_contours_and_curves_reach_root_and_hepdata(tmp_path):
    plane = result_of("plane")
    (line,) = plane.excluded_region.contours["observed"].lines
    hs.write_root(plane, tmp_path / "plane.root")
    with uproot.open(tmp_path / "plane.root") as file:
        assert [values.tolist() for values in file["contours/observed_0"].values()] == [line.x, line.y]
        assert file["points"]["cls"].array().tolist() == [point.cls.observed for point in plane.channels]
    hs.write_hepdata(plane, tmp_path / "plane.tar.gz")
    with tarfile.open(tmp_path / "plane.tar.gz") as archive:
        table = YAML(typ="safe").load(archive.extractfile("./contour_observed_1.yaml"))
    assert [cell["value"] for cell in table["independent_variables"][0]["values"]] == pytest.approx(line.x, rel=1e-5)

    curve = result_of("curve")
    hs.write_root(curve, tmp_path / "curve.root")
    hs.write_hepdata(curve, tmp_path / "curve.tar.gz")
    with uproot.open(tmp_path / "curve.root") as file:
        assert file["cross_section/theory_up"].values()[1][[0, 2]] == pytest.approx([99, 8.96])
        assert file["cross_section/observed"].values()[1][0] == 90 * curve.channels[0].upper_limit.observed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name_pattern": "U_{x}_{y}"}, "'T_0_0' does not fit the pattern"),
        ({"name_pattern": None, "axes": ["x", "y"]}, "give a name_pattern"),
        ({"axes": "x"}, "'T_0_0' and 'T_0_100' have the same x"),
        ({"select": {"y": 7}}, "no signal has y = 7"),
        ({"select": {"y": 0}, "axes": ["x", "y"]}, "on one line"),
        ({"define": {"r": "y / x"}}, "is nan at 'T_0_0'"),
        ({"boundary": "y = x"}, "one inequality"),
        ({"boundary": "y < z"}, "the boundary"),
        ({"boundary": "x > 500"}, "too few points"),
        ({"axis_titles": {"z": "Z"}}, "not an axis"),
        ({"theory_parameter": "xsec"}, "no parameter 'xsec'"),
        ({"signal_cross_section": "1"}, "with a unit"),
        ({"signal_cross_section": "1pb", "theory_error": 0.1}, "needs a theory"),
    ],
)
def test_what_cannot_be_meant_is_refused(options, message):
    with pytest.raises(hs.InputError, match=message):
        scan(grid(), **options)
