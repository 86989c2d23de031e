"""Sets of variations and treatments, from ntuples and from histograms, against numpy's histograms of the events."""

import hist
import numpy as np
import pytest
from ntuples import events, expected, modifier, modifier_names, write_trees

import hepsearch_root as hs
from hepsearch_root import builder
from hepsearch_root.model.description import Overall, Shift
from hepsearch_root.report import presentation

EDGES = np.linspace(0, 160, 11).tolist()
TOP = events(1, 6000)
TOP["scales"] = 1 + np.outer(TOP["met"] / 200 - 0.2, np.linspace(-0.3, 0.4, 9))
IN_SR = TOP["n"] >= 2
NOMINAL = expected(TOP, IN_SR, TOP["w"], edges=EDGES)
SCALES = np.array([expected(TOP, IN_SR, TOP["w"] * TOP["scales"][:, i], edges=EDGES) for i in range(9)])
SCALE_WEIGHT = "scales[{i}]"
GENERATOR = {"shape": {"up": {"files": "other.root", "scale": 12}, "normalize": True}}
TILT = {"shape": {"up": {"weight_factor": "1 + met / 1000"}, "down": {"weight_factor": "1 - met / 4000"}}}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ntuples")
    write_trees(folder / "top.root", events=TOP | {"scales": TOP["scales"].tolist()})
    write_trees(folder / "other.root", events=events(2, 500))
    write_trees(folder / "signal.root", events=events(3, 2000))
    return folder


@pytest.fixture
def analysis(files, monkeypatch):
    monkeypatch.chdir(files)

    def analysis(treatments=(), edges=EDGES, **systematics):
        return hs.Analysis(
            tree="events",
            variable="met",
            edges=edges,
            blind=True,
            channels={"SR": {"selection": "n >= 2"}, "CR": {"selection": "n < 2"}},
            samples={
                "signal": {"signal": True, "files": "signal.root", "weight": "met / 500"},
                "top": {"files": "top.root", "weight": "w"},
            },
            systematics={name: {"samples": "top"} | entry for name, entry in systematics.items()},
            treatments=treatments,
        )

    return analysis


def shift(workspace, name, channel="SR"):
    return modifier(workspace, channel, "top", name, Shift)


def test_the_envelope_and_the_spread_of_an_array_of_weights(analysis):
    chosen = [0, 1, 3, 5, 7, 8]
    listed = builder.Members(weight_factor=SCALE_WEIGHT, i=chosen)
    ranged = [
        {"weight_factor": SCALE_WEIGHT, "i": {"first": 1, "last": 8}},
        builder.Variation(weight_factor="scales[0]"),
    ]
    workspace = hs.load(
        analysis(
            scale={"shape": {"variations": listed, "combine": "envelope"}},
            pdf={"shape": {"variations": ranged, "combine": "replicas", "normalize": True, "sigmas": 2}},
        )
    )
    np.testing.assert_allclose(shift(workspace, "scale").up, SCALES[chosen].max(axis=0))
    np.testing.assert_allclose(shift(workspace, "scale").down, SCALES[chosen].min(axis=0))
    normalised = SCALES * NOMINAL.sum() / SCALES.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shift(workspace, "pdf").down, NOMINAL - normalised.std(axis=0, ddof=1) / 2)
    assert "Taken as the envelope of 6 variations: 'scale' (top in SR, top in CR)." in workspace.notes


def test_an_index_that_the_events_lack_is_refused(analysis):
    shape = {"variations": {"weight_factor": SCALE_WEIGHT, "i": [8, 9]}, "combine": "envelope"}
    with pytest.raises(hs.InputError, match=r"systematic 'scale' variation 1: .*scales\[9\]"):
        hs.load(analysis(scale={"shape": shape}))


def test_nothing_is_treated_by_default_and_only_noise_is_named(analysis):
    workspace = hs.load(analysis(tilt=TILT, generator=GENERATOR, tiny={"normalization": "0.001%"}))
    np.testing.assert_allclose(
        shift(workspace, "tilt").up, expected(TOP, IN_SR, TOP["w"] * (1 + TOP["met"] / 1000), edges=EDGES)
    )
    assert "tiny" in modifier_names(workspace, "SR", "top")
    assert not any(each.steps for each in workspace.treated)
    (warning,) = (text for text in workspace.warnings if "MC noise" in text)
    assert "'generator' (top in SR, top in CR)" in warning
    assert "tilt" not in warning


def test_noise_in_one_bin_is_named_for_other_files_alone(analysis):
    workspace = hs.load(analysis(edges=[0, 160], tilt=TILT, generator={"shape": {"up": GENERATOR["shape"]["up"]}}))
    assert {each.systematic for each in workspace.treated if each.is_noisy} == {"generator"}


def test_smoothing_calms_a_variation_before_it_is_mirrored(analysis):
    raw = hs.load(analysis(generator=GENERATOR))
    treated = hs.load(analysis({"smooth": True, "channels": "SR"}, generator=GENERATOR))
    before, after = (shift(workspace, "generator") for workspace in (raw, treated))
    assert np.std(np.diff(after.up / NOMINAL)) < 0.3 * np.std(np.diff(before.up / NOMINAL))
    assert after.up.sum() == pytest.approx(NOMINAL.sum())
    np.testing.assert_allclose(after.up + after.down, 2 * NOMINAL)
    np.testing.assert_array_equal(shift(treated, "generator", "CR").up, shift(raw, "generator", "CR").up)
    assert "Smoothed: 'generator' (top in SR)." in treated.notes
    assert any("real effect: 'generator' (top in CR)." in text for text in treated.warnings)
    record = treated.treated[0]
    np.testing.assert_allclose(record.up, before.up / NOMINAL - 1)
    assert record.change == pytest.approx(np.abs((after.up - before.up) / NOMINAL).max())


def test_symmetrising_and_pruning_and_a_later_treatment_wins(analysis):
    treatments = [
        {"symmetrize": "average", "prune": "0.5%"},
        {"systematics": "kept", "prune": {"normalization": "0%"}},
        {"systematics": "r*", "channels": "CR", "symmetrize": "none"},
    ]
    small = {"normalization": "0.4%"}
    rate = {"normalization": {"up": 1.1, "down": 0.96}}
    flat = {"shape": {"up": {"weight_factor": "1.05 + met / 1e6"}}}
    workspace = hs.load(analysis(treatments, tilt=TILT, rate=rate, small=small, kept=small, flat=flat))
    tilt = expected(TOP, IN_SR, TOP["w"] * TOP["met"], edges=EDGES) * (1 / 1000 + 1 / 4000) / 2
    np.testing.assert_allclose(
        [shift(workspace, "tilt").up, shift(workspace, "tilt").down], [NOMINAL + tilt, NOMINAL - tilt]
    )
    assert [modifier(workspace, channel, "top", "rate").down for channel in ("SR", "CR")] == pytest.approx([0.93, 0.96])
    assert modifier_names(workspace, "SR", "top") == ["tilt", "rate", "kept", "flat", "stat_SR"]
    assert modifier(workspace, "SR", "top", "flat", Overall).up == pytest.approx(1.05, abs=1e-4)
    assert "Pruned: 'small' (top in SR, top in CR)." in workspace.notes
    assert "Pruned to its normalisation: 'flat' (top in SR, top in CR)." in workspace.notes
    assert "Symmetrised by the average: 'tilt' (top in SR, top in CR), 'rate' (top in SR)." in workspace.notes


@pytest.mark.parametrize(
    ("treatment", "names"),
    [
        ({"decorrelate": "channel"}, {"jes_SR", "jes_CR"}),
        ({"decorrelate": "sample"}, {"jes_top", "jes_signal"}),
        ({"decorrelate": "channel", "channels": "CR"}, {"jes", "jes_CR"}),
        ({"decorrelate": ["sample", "channel"], "samples": "top"}, {"jes", "jes_SR_top", "jes_CR_top"}),
    ],
)
def test_decorrelation_gives_each_part_a_parameter(analysis, treatment, names):
    workspace = hs.load(analysis(treatment, jes=TILT | {"normalization": "3%", "samples": "*"}))
    assert {each.name for each in workspace.parameters if each.kind == "systematic"} == names
    assert any(note.startswith("Decorrelated by") for note in workspace.notes)


def test_the_scale_of_a_density_is_decorrelated_too():
    peak = {"signal": True, "events": 9, "density": {"form": "gaussian", "mean": 1, "sigma": 0.5}}
    source = hs.Analysis(
        edges=[0, 1, 2],
        blind=True,
        channels=["ee", "mumu"],
        samples={"peak": peak, "top": {"yields": [5, 5]}},
        systematics={"energy": {"samples": "peak", "scale": "1%"}},
        treatments={"decorrelate": "channel"},
    )
    workspace = hs.load(source)
    assert [each.name for each in workspace.parameters if each.is_constrained] == ["energy_ee", "energy_mumu"]
    assert "Decorrelated by channel: 'energy' (peak in ee, peak in mumu)." in workspace.notes


def test_a_sample_with_a_negative_total_is_normalised_too():
    samples = {"signal": {"yields": [3, 3], "signal": True}, "top": {"yields": [50, 50]}, "dip": {"yields": [-2, -2]}}
    shape = {"up": {"yields": [-2, -6]}, "normalize": True}
    systematics = {"x": {"samples": "dip", "shape": shape}}
    model = hs.load(hs.Analysis(channels=["SR"], blind=True, samples=samples, systematics=systematics)).spec
    (varied,) = [effect for _, _, effect in model.effects() if isinstance(effect, Shift)]
    assert varied.up == pytest.approx([-1, -3])


def test_the_records_follow_a_renaming(analysis):
    workspace = hs.load(analysis({"symmetrize": "average", "channels": "SR"}, tilt=TILT))
    (record,) = workspace.rename(parameters={"tilt": "a"}, channels={"SR": "b"}, samples={"top": "c"}).treated
    assert (record.parameter, record.channel, record.sample) == ("a", "b", "c")


def set_of(i=(0, 1), text=SCALE_WEIGHT, **keys):
    return {"jes": {"shape": {"variations": {"weight_factor": text, "i": i}, "combine": "envelope"} | keys}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (set_of(combine=None), "say how to 'combine' the variations: envelope, replicas"),
        (set_of(up={"scale": 2}), "takes no 'up'"),
        (set_of([0, 1, 2], combine="hessian_pairs"), "3 variations do not make pairs"),
        (set_of([1]), "from 2 to 1,000 variations, not 1"),
        (set_of([1, 1]), "an index twice"),
        (set_of({"first": 0, "last": 10**30}), "from 1 to 1,000 indices"),
        (set_of(None), "needs the indices"),
        (set_of(text="scales[i]"), "nothing uses the indices"),
        ({"jes": {"shape": {"up": {"scale": 2}, "combine": "hessian"}}}, "need a set of 'variations'"),
        ({"treatments": {"prune": 0.5}}, "give a percentage"),
        ({"treatments": {"systematics": "jes"}}, "give 'smooth'"),
        ({"treatments": {"systematics": "jse", "smooth": True}}, r"treatments\[0\]: there is no systematic 'jse'"),
        ({"treatments": {"systematics": "jes", "samples": "signal", "smooth": True}}, "none of its systematics acts"),
        ({"treatments": {"systematics": "jes", "decorrelate": "channel"}, "jes_CR": TILT}, "'jes_CR', as another"),
        ({"treatments": {"symmetrize": "maximum"}, "jes": {"normalization": {"up": 2.5, "down": 0.9}}}, "is -0.5"),
    ],
)
def test_what_is_refused(analysis, keys, message):
    with pytest.raises(hs.InputError, match=message):
        hs.load(analysis(**{"jes": TILT} | keys))


def test_saved_templates_hold_sets_and_can_be_treated_afterwards(analysis, tmp_path):
    systematics = set_of(range(9)) | {"generator": GENERATOR}
    hs.fill(analysis(**systematics), tmp_path / "templates.root")
    changed = analysis({"smooth": True, "decorrelate": "channel"}, **systematics | set_of(range(9), combine="hessian"))
    direct = hs.load(changed)
    saved = hs.load(changed, templates=tmp_path / "templates.root")
    assert saved.digest == direct.digest
    assert saved.treated == direct.treated
    with pytest.raises(hs.InputError, match="have changed since it was filled"):
        hs.load(analysis(**set_of([0, 2])), templates=tmp_path / "templates.root")


def test_a_saved_result_draws_the_variations_before_and_after(analysis, tmp_path):
    treatment = {"systematics": "generator", "smooth": True}
    source = analysis(treatment, generator=GENERATOR, tilt=TILT, rate={"normalization": "5%"})
    hs.convert(source, tmp_path / "saved.model.json")
    hs.fit(tmp_path / "saved.model.json", save=tmp_path / "fit.json")
    result = hs.read_result(tmp_path / "fit.json")
    by_impact = [each.name for each in result.diagnostics.impacts.ranking if each.name in ("generator", "tilt")]
    drawn = [each.options["systematic"] for each in presentation.exhibits(result) if each.function == "variation"]
    assert drawn == [name for name in by_impact for _ in ("SR", "CR")]
    ax = hs.plot.variation(result, systematic="generator", channel="SR").axes[0]
    raw = shift(hs.load(analysis(generator=GENERATOR)), "generator")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 100 * (raw.up / NOMINAL - 1))
    np.testing.assert_allclose(
        ax.patches[0].get_data().values, 100 * (shift(hs.load(source), "generator").up / NOMINAL - 1)
    )
    (table,) = (table for table in presentation.detail_tables(result) if table.name == "treatments")
    assert table.rows[0][:4] == ("generator", "SR", "top", "smoothed")
    with pytest.raises(hs.InputError, match="no such variation"):
        hs.plot.variation(result, systematic="rate")


def from_coffea(skipped=None, **keywords):
    """The members of the set are filled in an order that parts the pairs."""
    histogram = hist.Hist(
        hist.axis.StrCategory([], name="process", growth=True),
        hist.axis.StrCategory([], name="variation", growth=True),
        hist.axis.Variable(EDGES),
        storage=hist.storage.Weight(),
    )
    met = TOP["met"][IN_SR]
    weight = TOP["w"][IN_SR]
    histogram.fill("signal", "nominal", met, weight=met / 500)
    histogram.fill("signal", "pdf_9", [] if skipped is None else met)
    factors = {"nominal": 1, "jesUp": 1.1, "jesDown": 0.98}
    factors |= {f"pdf_{i + 9}": TOP["scales"][IN_SR, i] for i in (0, 2, 1, 3)}
    for label, factor in factors.items():
        histogram.fill("top", label, met, weight=weight * factor)
    return hs.from_hist(histogram, signal="signal", data=None, **keywords)


def test_sets_and_treatments_of_histograms_from_coffea():
    workspace = from_coffea(
        sets={"pdf": {"variations": "pdf_*", "combine": "hessian_pairs"}},
        treatments=[{"systematics": "jes", "symmetrize": "maximum", "decorrelate": "sample"}],
    )
    shifts = SCALES - NOMINAL
    above = np.hypot(*(np.maximum(np.maximum(shifts[i], shifts[i + 1]), 0) for i in (0, 2)))
    np.testing.assert_allclose(shift(workspace, "pdf", "channel").up, NOMINAL + above)
    np.testing.assert_allclose(shift(workspace, "jes_top", "channel").down, 0.9 * NOMINAL)
    assert "pdf" not in modifier_names(workspace, "channel", "signal")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "list them under 'sets'"),
        ({"sets": {"pdf": "pdf_*"}}, "set 'pdf': give its labels"),
        ({"sets": {"pdf": {"variations": "PDF*", "combine": "hessian"}}}, "there is no variation 'PDF"),
        ({"sets": {"pdf": {"variations": ["pdf_9", "pdf_*"], "combine": "hessian"}}}, "'pdf_9' twice"),
        (
            {"sets": {"pdf": {"variations": "pdf_*", "combine": "hessian"}}, "skipped": True},
            "'signal' has some.*not 'pdf_10'",
        ),
    ],
)
def test_a_set_of_histograms_must_be_whole(keywords, message):
    with pytest.raises(hs.InputError, match=message):
        from_coffea(**keywords)
