"""Tables of theory cross-sections, as people save them."""

import math

import pytest

from hepsearch_root.errors import InputError
from hepsearch_root.io.cross_section_table import read_cross_sections


@pytest.fixture
def read(tmp_path):
    def reader(text, parameters=("mass",)):
        (tmp_path / "theory.csv").write_text(text, encoding="utf-8")
        return read_cross_sections(tmp_path / "theory.csv", parameters)

    return reader


@pytest.mark.parametrize(
    "text",
    [
        "mass,xsec [fb],error\n100,50,5\n200,8,1\n",
        "Cross sections, 13 TeV\n\nM (GeV);Cross-section (fb);Uncertainty (%)\n100;50,0;10\n200;8;12,5\n",
        "mass\txsec_fb\trel_unc\n200\t8\t0.125\n100\t5e1\t0.1\n",
        "# mass [GeV]  xsec [fb]  unc [pb]\n  100   50.0   0.005\n  200    8.0   0.001\n",
        "| m [GeV] | sigma NLO [fb] |\n| 100 | 0.5E+02 ± 10 % |\n| 200 | 8 +/- 12.5% |\n",
        "mass,xsec [fb],error,Remarks\n100,50,5,NLO\n200,8,1,\n",
        "mass xsec[fb] error\n100 50 5\n# 150 20 2\n200 8 1\n# computed at 13 TeV\n",
        "mass xsec[fb]\n100 50 +- 5\n200 8 +- 1\n",
        "mass,xsec in fb,+scale %,-scale %,±PDF %\n100,50,+6,-6,±8\n200,8,1,-1,1\n",
        "mass,xsec_fb,err+,err-,order (ignored)\n100,50,10%,10%,NLO\n200,8,1%,1%,NLO\n",
    ],
)
def test_spellings_of_one_table(read, text):
    table = read(text)
    assert table.unit == "fb"
    assert vars(table.at([100])) == pytest.approx({"value": 50, "down": 45, "up": 55})
    assert table.at([200]).value == 8


def test_errors_may_differ_up_and_down_or_be_absent(read):
    assert vars(read("mass,xs [pb],up,down\n1,10,2,-1\n").at([1])) == {"value": 10, "down": 9, "up": 12}
    assert read("mass,xs [pb]\n1,10\n2,5\n").at([1.5]).up is None


def test_the_logarithm_is_interpolated_and_never_extrapolated(read):
    table = read("mass,xsec [pb]\n" + "".join(f"{m},{math.exp(-m / 50)!r}\n" for m in (100, 200, 400)))
    assert table.at([330]).value == pytest.approx(math.exp(-330 / 50))
    with pytest.raises(InputError, match="no cross-section at mass = 401: its rows have mass from 100 to 400"):
        table.at([401])
    plane = read("g,M_1,xsec [pb]\n0,0,1\n1,0,100\n0,500,4\n1,500,400\n", ["m1", "g", "other"])
    assert plane.parameters == ("g", "m1")
    assert plane.at([0.5, 250]).value == pytest.approx(20)
    with pytest.raises(InputError, match="no cross-section"):
        plane.at([1.1, 250])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass,xsec\n1,2\n", "has no unit"),
        ("100,2\n200,1\n", "is a header"),
        ("mass,xsec [fb]\n", "no rows"),
        ("mass,xsec [fb],BR\n1,2,0.5\n", "'BR' is neither an error nor a parameter"),
        ("mass,xsec LO [fb],xsec NLO [fb]\n1,2,3\n", "needs one column of cross-sections"),
        ("mass,xsec [fb],xsec_up,xsec_down\n1,2,2.2,1.8\n", "not a varied cross-section"),
        ("mass,xsec [fb],err_up\n1,2,0.1\n", "in pairs"),
        ("mass,xsec [fb],pdf,total error\n1,2,0.1,0.2\n", "count twice"),
        ("mass,xsec [fb],error\n1,2,5%\n2,1,0.1\n", "line 3: 'error' has no % sign"),
        ("mass,xsec [fb],error\n1,2,0.1\n2,1,\n", "line 3: 'error' is missing"),
        ("mass,xsec [fb]\n1,2\n1,3\n", "line 3 and line 2 have the same mass"),
        ("mass,xsec [fb]\n1,0\n", "line 2: the cross-section must be above 0"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=f"theory.csv.*{message}"):
        read(text)


def test_a_column_of_one_value_does_not_hinder_the_interpolation(read):
    table = read("mass,g,xsec [pb]\n100,1,16\n200,1,4\n300,1,1\n", ["mass", "g"])
    assert table.at([150, 1]).value == pytest.approx(8)
    with pytest.raises(InputError, match="no cross-section at mass = 150, g = 2"):
        table.at([150, 2])
