"""A fit that the data reject is said in the first sentence of a summary."""

import hepsearch_root as hs
from hepsearch_root.model import spec as s

QUICK = {"engine": "asymptotic", "workers": 1}
REJECTED = "The model does not describe the data"


def flat(counts):
    """Channels that expect 100 events in each bin."""
    channels = []
    for name, bins in counts.items():
        signal = s.Sample("signal", [10.0] * len(bins), [s.NormFactor("mu")])
        channels.append(s.Channel(name, [signal, s.Sample("background", [100.0] * len(bins))]))
    return hs.Workspace(s.ModelSpec(channels), counts)


def first_sentence(result):
    return hs.summary(result).partition(". ")[0]


def test_combine():
    good = flat({"a": [104, 98]})
    rejected = hs.combine({"a": good, "b": flat({"b": [160, 50]})}, **QUICK)
    assert first_sentence(rejected.comparison).startswith(REJECTED)
    accepted = hs.combine({"a": good, "b": flat({"b": [95, 103]})}, **QUICK)
    assert REJECTED not in hs.summary(accepted.comparison)


def test_an_input_that_is_rejected_alone_is_named():
    result = hs.combine({"a": flat({"a": [100] * 20}), "b": flat({"b": [125, 76]})}, **QUICK).comparison
    assert not result.combined.goodness_of_fit.rejected
    assert "rejects it for 'b' (p = " in first_sentence(result)


def test_model_independent_names_the_region():
    result = hs.model_independent(flat({"CR": [100, 101], "low": [50], "high": [105]}), control="CR", **QUICK)
    assert first_sentence(result).startswith(REJECTED)
    assert "'low'" in first_sentence(result)
    assert "'high'" not in first_sentence(result)


def test_a_fit_of_the_background_alone():
    result = hs.fit(flat({"CR": [160, 50]}), background_only=True, workers=1)
    assert "does not describe these data" in first_sentence(result)
