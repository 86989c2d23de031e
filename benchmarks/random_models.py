"""Every number of a default search against many toys, on seeded random models.

Usage: OMP_NUM_THREADS=1 python benchmarks/random_models.py run FIRST LAST RESULTS.jsonl [--toys N] [--workers N]
       python benchmarks/random_models.py summary RESULTS.jsonl...

`run` appends a line for each seed from FIRST to LAST, and skips those that the file has, so it can be resumed.

A model has one or two channels of up to four bins. It may have systematics on the signal and the background, a free
normalisation with a control region, and few MC events. Its data run from a deficit to an excess of Z = 6. The reference
is the toy engine with N toys per hypothesis from another seed.

A number is *outside* if it misses the reference by over 5% (10% for the outer bands and the edge), or 0.1 in Z. The
ends of an interval are measured against its width. It is outside *beyond chance* if the miss is also over three Monte
Carlo errors of the difference.
"""

import argparse
import json
import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import hepsearch_root as hs
from hepsearch_root.model import spec as s
from hepsearch_root.numerics.roots import falling_root
from hepsearch_root.sampling.experiment import Experiment

REFERENCE_TOYS = 20_000
REFERENCE_SEED = 1
TOLERANCE = 0.05
LOOSE_TOLERANCE = 0.1
Z_TOLERANCE = 0.1
CHANCE = 3.0


def random_channel(name: str, rng: np.random.Generator, free: bool) -> s.Channel:
    """A signal region whose signal, at mu = 1, is about as large as the background's statistical error."""
    bins = rng.integers(1, 5)
    background = 10 ** rng.uniform(0, 3) * rng.dirichlet(np.full(bins, 3.0))
    signal = math.sqrt(1 + background.sum()) * rng.dirichlet(np.full(bins, 2.0))

    on_signal = [s.NormFactor("mu")]
    if rng.random() < 0.6:
        error = rng.uniform(0.05, 0.3)
        on_signal.append(s.NormSys("efficiency", 1 + error, 1 / (1 + error)))

    on_background = [s.NormFactor("k")] if free else []
    if rng.random() < 0.7:
        error = rng.uniform(0.02, 0.3)
        on_background.append(s.NormSys("rate", 1 + error, 1 - error * rng.uniform(0.3, 1)))
    if bins > 1 and rng.random() < 0.5:
        tilt = rng.uniform(0.03, 0.15) * np.linspace(-1, 1, bins)
        on_background.append(s.HistoSys("tilt", background * (1 + tilt), background * (1 - tilt)))
    if rng.random() < 0.5:
        mc_events = 10 ** rng.uniform(0.5, 2.5, bins)
        constraint = "poisson" if mc_events.min() < 10 else "gaussian"
        on_background.append(s.StatError(f"mc_{name}", background / np.sqrt(mc_events), constraint))
    return s.Channel(name, [s.Sample("signal", signal, on_signal), s.Sample("background", background, on_background)])


def random_workspace(seed: int) -> hs.Workspace:
    """A model and its counts. One in five has a deficit, and the others a signal expected at Z = 0 to 6."""
    rng = np.random.default_rng(seed)
    free = rng.random() < 0.3
    channels = [random_channel(f"sr{i}", rng, free) for i in range(rng.integers(1, 3))]
    if free:
        channels.append(s.Channel("cr", [s.Sample("background", [10 ** rng.uniform(1, 3)], [s.NormFactor("k")])]))
    spec = s.ModelSpec(channels)

    experiment = Experiment(hs.Workspace(spec, {channel.name: channel.samples[-1].yields for channel in channels}))
    family = experiment.post_fit
    if rng.random() < 0.2:
        background = experiment.null.centre
        excess = family.at(rng.uniform(0.5, 2) * experiment.scale).centre - background
        means = np.maximum(background - excess, 0.1 * background)
    else:
        z = rng.uniform(0, 6)
        mu = falling_root(lambda mu: z - experiment.expected_z(family.at(mu).centre), experiment.scale, 0.01, span=30)
        means = family.at(min(mu, 30 * experiment.scale)).centre
    counts = rng.poisson(means[: experiment.model.bins])
    return hs.Workspace(spec, {name: counts[bins] for name, bins in experiment.model.channel_bins.items()})


@dataclass(frozen=True)
class Number:
    """A reported number, its Monte Carlo error, and how far another may lie from it."""

    value: float
    error: float | None
    tolerance: float


def numbers(result, workspace: hs.Workspace) -> dict[str, Number]:
    """Every number of a search that depends on the engine."""
    test = result.discovery
    limit = result.upper_limit
    reach = result.sensitivity
    found = {
        # Any deficit has Z = 0 by formulae and -inf by toys. Below 0, Z says no more than that.
        "Z": Number(max(test.z, 0.0), test.z_error, Z_TOLERANCE),
        "limit": Number(limit.observed, limit.observed_error, TOLERANCE * limit.observed),
        "edge": Number(reach.edge, reach.edge_error, LOOSE_TOLERANCE * reach.edge),
    }
    if reach.expected_z is not None:
        found["expected Z"] = Number(max(reach.expected_z, 0.0), reach.expected_z_error, Z_TOLERANCE)
    if limit.conditional is not None:
        found["conditional limit"] = Number(limit.conditional, limit.conditional_error, TOLERANCE * limit.conditional)
    for band, value, error in zip(range(-2, 3), limit.expected, limit.expected_errors or [None] * 5, strict=True):
        found[f"band {band:+d}"] = Number(value, error, (LOOSE_TOLERANCE if abs(band) == 2 else TOLERANCE) * value)
    sigma = Experiment(workspace).scale
    for kind in "unconditional", "conditional":
        if interval := getattr(result.interval, kind):
            tolerance = TOLERANCE * max(interval.upper - interval.lower, sigma)
            for end, value, error in zip(("lower", "upper"), interval, interval.errors or (None, None), strict=True):
                found[f"{kind} interval, {end} end"] = Number(value, error, tolerance)
    return found


def compared(default: Number, reference: Number) -> dict:
    """`miss` is in tolerances. A number that is infinite on one side only misses by infinitely many."""
    difference = 0.0 if default.value == reference.value else abs(default.value - reference.value)
    error = math.hypot(default.error or 0.0, reference.error or 0.0)
    miss = difference / reference.tolerance if 0 < difference < math.inf else difference
    return {
        "default": default.value,
        "reference": reference.value,
        "error": error,
        "miss": miss,
        "beyond_chance": miss > 1 and difference > CHANCE * error,
    }


def study(seed: int, toys: int, workers: int) -> dict:
    workspace = random_workspace(seed)
    line: dict = {"seed": seed, "failures": {}, "numbers": {}}
    began = time.process_time()
    searches = {}
    for side, options in ("default", {}), ("reference", {"engine": "toys", "toys": toys, "seed": REFERENCE_SEED}):
        try:
            searches[side] = hs.search(workspace, workers=workers, **options)
        except hs.HepsearchError as stop:
            line["failures"][side] = str(stop)
            return line
        line["failures"] |= {f"{side} {part}": reason for part, reason in searches[side].failures.items()}
        line.setdefault("default_cpu_seconds", time.process_time() - began)
    line["engine"] = searches["default"].method.engine
    line["toys"] = searches["default"].method.toys
    line["warnings"] = searches["default"].warnings
    if not line["failures"]:
        default = numbers(searches["default"], workspace)
        reference = numbers(searches["reference"], workspace)
        # Right at the threshold the two can decide differently, and then give different conditional results.
        line["numbers"] = {name: compared(default[name], reference[name]) for name in default if name in reference}
    return line


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def run(seeds: range, path: Path, toys: int, workers: int) -> None:
    done = {line["seed"] for line in read(path)} if path.exists() else set()
    for seed in seeds:
        if seed not in done:
            line = study(seed, toys, workers)
            with path.open("a") as stream:
                print(json.dumps(line), file=stream)
            outside = [name for name, number in line["numbers"].items() if number["miss"] > 1]
            print(f"seed {seed}: failures {line['failures']}, outside {outside}", flush=True)


def summary(paths: list[Path]) -> None:
    lines = list({line["seed"]: line for path in paths for line in read(path)}.values())
    failed = [line for line in lines if line["failures"]]
    engines = Counter(line["engine"] for line in lines if "engine" in line)
    print(f"{len(lines)} models, {len(failed)} with a failure. Engines: {dict(engines)}\n")

    by_name = defaultdict(list)
    for line in lines:
        for name, number in line["numbers"].items():
            by_name[name].append(number)
    print("| Number | Compared | Outside | Beyond chance | Largest miss, in tolerances |\n|---|---|---|---|---|")
    for name, found in sorted(by_name.items()):
        outside = sum(number["miss"] > 1 for number in found)
        beyond = sum(number["beyond_chance"] for number in found)
        print(f"| {name} | {len(found)} | {outside} | {beyond} | {max(number['miss'] for number in found):.2f} |")

    print()
    for line in failed:
        print(f"seed {line['seed']} failed: {line['failures']}")
    for line in lines:
        for name, number in line["numbers"].items():
            if number["beyond_chance"]:
                print(f"seed {line['seed']} ({line['engine']}), {name}: {number}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    modes = parser.add_subparsers(dest="mode", required=True)
    running = modes.add_parser("run")
    running.add_argument("first", type=int)
    running.add_argument("last", type=int)
    running.add_argument("results", type=Path)
    running.add_argument("--toys", type=int, default=REFERENCE_TOYS)
    running.add_argument("--workers", type=int, default=1)
    modes.add_parser("summary").add_argument("results", type=Path, nargs="+")
    options = parser.parse_args()
    if options.mode == "run":
        run(range(options.first, options.last + 1), options.results, options.toys, options.workers)
    else:
        summary(options.results)


if __name__ == "__main__":
    main()
