"""The paragraphs, and what the terminal shows."""

import hashlib
import re

import pytest
from models import one_channel
from reported import KINDS, awkward, result_of

import hepsearch_root as hs
from hepsearch_root.model import spec as s
from hepsearch_root.report.words import phrases


@pytest.mark.parametrize("kind", KINDS)
def test_every_result_reads_as_sentences(kind):
    for text in hs.summary(result_of(kind)), hs.methods(result_of(kind)):
        assert re.fullmatch(r"[A-Z].*\.", text)
        assert not re.search(r"None|\bnan\b|\binf\b|  |,,|\.\.| [,.]", text)


@pytest.mark.parametrize(
    ("kind", "facts"),
    [
        ("discovery", ["5.16 standard deviations", "a discovery is claimed", "[0, 10.6]", "does not retract", "B01"]),
        ("nothing", ["No excess", "above 3.00 events are excluded at 95% CL", "none, given non-discovery"]),
        ("blinded", ["blinded", "expected CLs upper limit"]),
        ("compare", ["2.30 events", "empty for central, density, upper", "no result by conditioning"]),
        ("rank", ["'x > 3' is the most sensitive"]),
        ("power", ["16 events or more", "mu >= 20.1 events"]),
        ("bayes", ["B01 = 0.0075", "[1.03, 10.5]", "below 0.0014"]),
        ("channels", ["4.50 standard deviations", "trials factor of 3.0", "No discovery"]),
        ("masses", ["at 18 GeV", "Bonferroni's bound"]),
    ],
)
def test_the_summary_states_the_result(kind, facts):
    text = hs.summary(result_of(kind))
    assert [fact for fact in facts if fact not in text] == []


def test_the_methods_answer_demortiers_questions():
    frequentist, bayesian = hs.methods(result_of("search")), hs.methods(result_of("discovery"))
    for answer in "profile likelihood ratio q0", "are profiled", "likelihood-ratio ordering", "maximum likelihood":
        assert answer in frequentist
    for answer in "intrinsic prior", "Robustness", "a flat prior", "quantiles of the posterior":
        assert answer in bayesian
        assert answer not in frequentist


def test_the_methods_record_version_seed_and_checksum(tmp_path):
    hs.convert(one_channel([3, 1], [2, 2], [6, 2]), path := tmp_path / "model.json")
    text = hs.methods(hs.significance(path, engine="toys", toys=250, seed=17, workers=1))
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    assert text.endswith(f"hepsearch_root {hs.__version__} with the seed 17, from model.json (sha256:{digest}).")


def test_rounding_never_changes_a_verdict():
    assert phrases.sigmas(4.9991, 5) == "4.999"
    assert phrases.share(0.99996) == "over 0.999"
    assert phrases.between(100000.2, 100003.7) == "[100000.2, 100003.7]"
    assert phrases.probability(0.0, -412.34) == "10^-412.3"


def test_a_part_of_a_result_is_refused():
    with pytest.raises(hs.InputError, match="whole result"):
        hs.summary(result_of("search").discovery)


@pytest.mark.parametrize(
    "run",
    [
        hs.fit,
        hs.bayes,
        lambda source: hs.significance(source, engine="asymptotic"),
        lambda source: hs.limit(source, engine="asymptotic"),
        lambda source: hs.compare(source, method="profile"),
        lambda source: hs.power(source, engine="asymptotic"),
        lambda source: hs.scan(source, engine="asymptotic", global_toys=0, workers=1),
        lambda source: result_of("search"),
    ],
)
def test_notes_on_the_input_are_printed(run):
    assert "Three events were left out." in str(run(awkward()))


def test_the_terminal_lists_free_parameters_and_then_those_with_most_impact():
    sizes = {f"sys{i}": 1 + 0.002 * i for i in range(1, 13)}
    modifiers = [s.StatError("stat", [5.0, 5.0]), *(s.NormSys(name, up, 1 / up) for name, up in sizes.items())]
    result = hs.fit(one_channel([20, 0], [100, 100], [140, 100], s.NormFactor("k"), on_signal=modifiers))
    assert [row[0] for row in result.tables()[0].rows] == ["mu", "k", *(f"sys{i}" for i in range(12, 3, -1))]


def test_a_blinded_fit_prints_no_signal_strength():
    assert re.search(r"\n  mu +blinded", str(result_of("blinded")))
