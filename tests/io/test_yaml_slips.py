"""What YAML would read otherwise than it was meant."""

import pytest

import hepsearch_root as hs
from hepsearch_root.io.analysis.document import read_document

GOOD = """\
version: 1
channels:
  SR:
    label: Mass
  CR:
data: {yields: [12, 9]}
samples:
  higgs: {signal: true, yields: [1, 3]}
  top: &top
    yields: [10, 6]
    errors: [1, 1]
  dy:
    <<: *top
    yields: [2, 1]
systematics:
  rate:
    samples: [top]
    normalization: 10%
normfactors:
"""


def read(tmp_path, old="", new=""):
    assert old in GOOD
    (tmp_path / "analysis.yml").write_text(GOOD.replace(old, new))
    return read_document(tmp_path / "analysis.yml")[0]


def test_a_merged_key_can_be_changed_or_cancelled(tmp_path):
    assert (read(tmp_path).samples["dy"].yields, read(tmp_path).samples["dy"].errors) == ([2, 1], [1, 1])
    assert read(tmp_path, "[2, 1]", "[2, 1]\n    errors: null").samples["dy"].errors is None


@pytest.mark.parametrize("name", ["0.50", "010", "1e3", "0x10", "1_000", "2018-01-01", "2018"])
def test_a_name_stays_as_written(tmp_path, name):
    analysis = read(tmp_path, "top", name)
    assert name in analysis.samples
    assert analysis.systematics["rate"][0].samples == [name]
    assert list(read(tmp_path, "\n  SR:\n    label: Mass\n  CR:", f" [{name}]").channels) == [name]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label: Mass", "blind:", "channels, SR: 'blind' has no value"),
        ("label: Mass", "blind: ~", "'blind' has no value"),
        ("version: 1", "blind:", "'blind' has no value"),
        ("label: Mass", "selection:", "'selection' has no value"),
        ("samples: [top]", "samples:", "'samples' has no value"),
        ("samples: [top]", "channels: null", "'channels' has no value"),
        ("yields: [2, 1]", "yields: [2, 1]\n    yields: [3, 1]", 'line 15: found duplicate key "yields"'),
        ("  CR:", '  2018:\n  "2018":', 'duplicate key "2018"'),
        ("\n  SR:\n    label: Mass\n  CR:", ' [2018, "2018"]', "the name '2018' twice"),
        ("[12, 9]", "[true, 9]", r"yields\[0\]: expected a number, not true"),
        ("label: Mass", "scale: true", "scale: expected a number"),
        ("label: Mass", "rebin: true", "rebin: expected a number"),
        ("label: Mass", "edges: [false, 1, 2]", "expected a number, not false"),
    ],
)
def test_a_slip_is_refused(tmp_path, old, new, message):
    with pytest.raises(hs.InputError, match=message):
        read(tmp_path, old, new)


def test_the_builder_does_not_merge_a_number_with_its_text():
    with pytest.raises(hs.InputError, match="the name '2018' twice"):
        hs.Analysis(channels={2018: {}, "2018": {}})
