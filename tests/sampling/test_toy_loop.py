"""The importance sampler and the toy loop; and the toy files of scans and of the bootstrap, which rest on them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scans import QUICK, bump, spectrum
from scipy import stats

import hepsearch_root as hs
from hepsearch_root.execution.executor import Executor
from hepsearch_root.fitting.newton import Status
from hepsearch_root.frequentist import bootstrap
from hepsearch_root.frequentist.look_elsewhere import global_toys
from hepsearch_root.io.toy_files import read_toys, write_toys
from hepsearch_root.model import spec as s
from hepsearch_root.model.data import Data
from hepsearch_root.model.observables import Observables
from hepsearch_root.sampling import importance
from hepsearch_root.sampling.toy_loop import ToyArchive, ToyLoop, ToyResults

COUNT_AND_GAUSSIAN = Observables(1, np.array([0.0, 2.0]))


def test_an_exponential_tilt_has_the_density_that_it_claims():
    means = np.array([3.0, 1.0])
    slope = np.array([0.7, -0.4])
    tilted, log_norm = importance.exponential_tilt(COUNT_AND_GAUSSIAN, means, slope)
    x = np.array([5.0, 0.3])
    before = stats.poisson.logpmf(x[0], means[0]) + stats.norm.logpdf(x[1], means[1], 2)
    after = stats.poisson.logpmf(x[0], tilted[0]) + stats.norm.logpdf(x[1], tilted[1], 2)
    assert after - before == pytest.approx(x @ slope - log_norm)
    assert importance.slope_between(COUNT_AND_GAUSSIAN, means, tilted) == pytest.approx(slope)


def test_weighted_toys_of_a_mixture_give_a_far_tail():
    means = np.array([[3.0, 0.0], [15.0, 6.0]])
    shares = np.array([0.2, 0.8])
    toys = importance.sample_mixture(COUNT_AND_GAUSSIAN, means, shares, np.random.default_rng(0), 40_000)
    logs = importance.log_weights_around(COUNT_AND_GAUSSIAN, toys, means[0], list(means), len(toys) * shares)
    in_tail = (toys.values[:, 0] >= 15) & (toys.values[:, 1] >= 6)
    assert np.exp(logs[in_tail]).sum() == pytest.approx(stats.poisson.sf(14, 3) * stats.norm.sf(3), rel=0.1)


def normal_toys(made, chunk):
    made.append((chunk.seed, chunk.index, chunk.size))
    return ToyResults(chunk.generator().normal(chunk.means, size=(chunk.size, 1)), Counter({Status.FAILED: 1}))


def loop(made, **changes):
    plain = ToyLoop(label="toys", simulate=normal_toys, context=made, means=np.ones(1), seed=0, stream=0)
    return replace(plain, **changes)


@pytest.mark.parametrize("count", [100, 500, 600, 700, 1000])
def test_a_resumed_loop_gives_what_a_fresh_one_does(count, tmp_path):
    first = loop([])
    first.run(600)
    write_toys(first.archive.snapshot(), tmp_path / "toys.root")
    made = []
    resumed = loop(made, archive=ToyArchive(read_toys(tmp_path / "toys.root")))
    found = resumed.run(count)
    fresh = loop([], executor=Executor(2)).run(count)
    assert np.array_equal(found.values, fresh.values)
    assert found.status_counts == fresh.status_counts
    assert not {(0, 0, 250), (0, 1, 250), (0, 2, 100)} & set(made)
    assert resumed.archive.snapshot().count == max(count, 600)


def test_the_toys_of_other_seeds_are_all_used_and_topped_up():
    job = loop([], seed=1)
    own = job.run(300).values
    made = []
    merged = loop(made, archive=ToyArchive(job.archive.snapshot()))
    assert np.array_equal(merged.run(100).values, own)
    assert len(merged.run(400).values) == 400
    assert made == [(0, 0, 100)]
    with pytest.raises(hs.InputError, match="around other values"):
        replace(merged, means=np.full(1, 2.0)).run(100)


def peaks(events=55):
    background = np.full(30, 50.0)
    counts = np.round(background + events * bump(12))
    return {mass: spectrum(counts, background, bump(mass), [s.NormSys("rate", 1.05, 0.95)]) for mass in (9.0, 12.0)}


def counting_chunks(monkeypatch, module, name, stop_after=None):
    real = getattr(module, name)
    chunks = []

    def counted(context, chunk):
        if len(chunks) == stop_after:
            raise KeyboardInterrupt
        chunks.append(chunk)
        return real(context, chunk)

    monkeypatch.setattr(module, name, counted)
    return chunks


def test_an_interrupted_scan_resumes_to_the_same_result(tmp_path, monkeypatch):
    options = QUICK | {"global_toys": 600}
    path = tmp_path / "toys.root"
    whole = hs.scan(peaks(), **options)
    assert whole.discovery.method == "tilted toys"
    with monkeypatch.context() as patch:
        counting_chunks(patch, global_toys, "_test_chunk", stop_after=5)
        with pytest.raises(KeyboardInterrupt):
            hs.scan(peaks(), save_toys=path, **options)
    after = counting_chunks(monkeypatch, global_toys, "_test_chunk")
    assert hs.scan(peaks(), save_toys=path, **options).to_json() == whole.to_json()
    assert sum(chunk.size for chunk in after) == whole.method.tilted_toys - 500
    with pytest.raises(hs.InputError, match="another model, or for other data"):
        hs.scan(peaks(40), load_toys=path, **options)

    real = Observables.sample
    monkeypatch.setattr(Observables, "sample", lambda *given: Data(real(*given).values[::-1], 0))
    with pytest.raises(hs.InputError, match="do not come out again"):
        hs.scan(peaks(), load_toys=path, **options)


def test_the_global_toys_of_batch_jobs_merge(tmp_path, monkeypatch):
    paths = [tmp_path / f"{seed}.root" for seed in (1, 2)]
    jobs = [hs.scan(peaks(), global_toys=500, seed=i, save_toys=path, **QUICK) for i, path in enumerate(paths, 1)]
    assert hs.merge_toys(tmp_path / "all.root", paths).toys == 5000
    thrown = counting_chunks(monkeypatch, global_toys, "_test_chunk")
    merged = hs.scan(peaks(), global_toys=1000, load_toys=tmp_path / "all.root", **QUICK)
    assert not thrown
    assert (merged.method.global_toys, merged.method.tilted_toys) == (1000, 4000)
    assert {1, 2} <= set(merged.provenance.seeds)
    assert merged.discovery.p == pytest.approx(np.mean([job.discovery.p for job in jobs]), rel=0.02)


BOOTSTRAP = {"n": 22, "m": 12, "tau": 2, "engine": "toys", "toys": 500, "workers": 1, "method": "adjusted_plug_in"}


def test_an_interrupted_bootstrap_resumes_to_the_same_result(tmp_path, monkeypatch):
    path = tmp_path / "toys.root"
    whole = hs.compare(**BOOTSTRAP)
    with monkeypatch.context() as patch:
        counting_chunks(patch, bootstrap, "_resample", stop_after=3)
        with pytest.raises(KeyboardInterrupt):
            hs.compare(save_toys=path, **BOOTSTRAP)
    assert read_toys(path).count == whole.method.total_toys + 750
    after = counting_chunks(monkeypatch, bootstrap, "_resample")
    assert hs.compare(save_toys=path, **BOOTSTRAP).to_json() == whole.to_json()
    assert [chunk.index for chunk in after] == [3]

    hs.significance(n=22, m=12, tau=2, toys=100, save_toys=path, workers=1)
    assert len(read_toys(path).tables) == 1
    assert hs.compare(load_toys=path, seed=5, **BOOTSTRAP).method.seeds == [0, 5]
    assert len(after) == 1


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        (lambda **file: hs.scan({"name": ["a", "b"], "n": [7, 2], "b": [1.2, 2.5]}, **file), "independent"),
        (lambda **file: hs.scan(peaks(), global_toys=0, **file), "no global toys"),
        (lambda **file: hs.compare(**BOOTSTRAP | {"method": "plug_in"}, **file), "not among these methods"),
        (lambda **file: hs.compare(**BOOTSTRAP | {"engine": "exact"}, **file), "has no toys"),
        (lambda **file: hs.compare(**BOOTSTRAP, statistic=lambda data: data.counts[:, 0], **file), "a function"),
    ],
)
def test_a_toy_file_that_could_hold_nothing_is_refused(run, reason, tmp_path):
    with pytest.raises(hs.InputError, match=reason):
        run(save_toys=tmp_path / "toys.root")
    assert not list(tmp_path.iterdir())
