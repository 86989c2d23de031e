"""The report, and the files that go with it."""

import base64
import os
import subprocess
import sys
from html.parser import HTMLParser

import hist
import pytest
from PIL import Image
from reported import CHANNEL, PARAMETER, SAMPLE, result_of

import hepsearch_root as hs


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def named(self, tag):
        return [attributes for name, attributes in self.tags if name == tag]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    hs.write_report(result_of("search"), path)
    return path


def test_the_page_opens_with_the_result_and_needs_no_other_file(report):
    page = Page(report.read_text(encoding="utf-8"))
    texts = [text for text in page.texts if text]
    assert texts[2:4] == ["Search: <h2>$title</h2>", hs.summary(result_of("search"))]
    assert hs.methods(result_of("search")) in texts
    links = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert len(page.named("img")) == 16
    assert all(link.startswith("data:") for link in links)
    assert not page.named("script")


def test_names_stay_text_in_the_page_and_its_downloads(report):
    page = Page(report.read_text(encoding="utf-8"))
    assert {SAMPLE, PARAMETER, f"Yields in {CHANNEL}"} <= set(page.texts)
    assert not page.named("i")
    files = {a["download"]: base64.b64decode(a["href"].partition(",")[2]).decode() for a in page.named("a")}
    assert f"\n'{PARAMETER}," in files["pulls.csv"]
    assert r"=jes\_\$1\$\textless{} &" in files["pulls.tex"]


@pytest.mark.browser
def test_chromium_shows_the_text_and_draws_the_figures(report, tmp_path):
    command = ["chromium", "--headless", "--disable-background-networking", f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += ["--window-size=1200,3000", f"--screenshot={tmp_path / 'page.png'}", "--dump-dom", report.as_uri()]
    shown = Page(subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout)
    assert "Search: <h2>$title</h2>" in shown.texts
    picture = Image.open(tmp_path / "page.png").convert("RGB")
    pixels = {colour: count for count, colour in picture.getcolors(1 << 24)}
    assert pixels[0x85, 0xD1, 0xFB] > 5000  # the outer band of the CLs figure


def test_blinded_data_change_no_output(tmp_path):
    def outputs(hidden):
        names = [("process", ["data", "sig", "bkg"]), ("region", ["SR", "CR"])]
        axes = [hist.axis.StrCategory(values, name=name) for name, values in names]
        h = hist.Hist(*axes, hist.axis.Regular(2, 0, 2, name="x"))
        h.view()[...] = [[hidden, [410, 190]], [[30, 50], [0, 0]], [[400, 300], [400, 200]]]
        folder = tmp_path / str(hidden[0])
        folder.mkdir()
        workspace = hs.from_hist(h, data="data", signal="sig", blind="SR")
        result = hs.search(workspace, engine="asymptotic", report=folder / "report.html", tables=folder)
        return {path.name: path.read_bytes() for path in folder.iterdir()}, result.to_json(), str(result)

    first = outputs([7391, 5273])
    assert first == outputs([402, 299])
    assert b"data,blinded" in first[0]["yields_in_sr.csv"]


def test_the_command_writes_report_plots_and_tables(tmp_path):
    options = ["--report", "r.html", "--plots", "plots", "--tables", "tables"]
    command = [sys.executable, "-m", "hepsearch_root", "bayes", "--n", "7", "--b", "1.2", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("The Bayes factor of background to signal is B01 = 0.0075")
    assert len(Page((tmp_path / "r.html").read_text(encoding="utf-8")).named("img")) == 3
    assert (tmp_path / "plots" / "posterior.pdf").read_bytes().startswith(b"%PDF")
    with Image.open(tmp_path / "plots" / "posterior.png") as picture:
        assert picture.size == (960, 690)
    assert "B10,133.2" in (tmp_path / "tables" / "bayes_factor.csv").read_text()


@pytest.mark.parametrize("kind", ["compare", "channels", "looks", "bayes_limit"])
def test_other_results_have_a_page(kind, tmp_path):
    hs.write_report(result_of(kind), tmp_path / "r.html")
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert hs.summary(result_of(kind)) in page.texts
    assert page.named("img")


@pytest.mark.parametrize(("name", "message"), [("analysis.yml", "must end in .html"), ("no/r.html", "does not exist")])
def test_a_bad_path_is_refused_and_nothing_is_written(name, message, tmp_path):
    with pytest.raises(hs.InputError, match=message):
        hs.search(hs.counting(3, b=1), report=tmp_path / name)
    assert not list(tmp_path.iterdir())
