"""Scans over many channels, hypotheses, masses or windows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hepsearch_root.api.outputs import Destinations
from hepsearch_root.api.scan_sources import Reader, plan_of_peaks, plan_of_source, plan_of_windows
from hepsearch_root.api.session import Computing
from hepsearch_root.errors import InputError
from hepsearch_root.execution.executor import open_executor
from hepsearch_root.files import PathLike, check_writable, protect_inputs, write_text
from hepsearch_root.fitting.fitter import Minimizer
from hepsearch_root.model.peaks import Width
from hepsearch_root.procedures.scan.results import ScanResult
from hepsearch_root.procedures.scan.run import run_scan
from hepsearch_root.procedures.scan.settings import ScanSettings
from hepsearch_root.procedures.scan.windows import Windows
from hepsearch_root.procedures.settings import Levels
from hepsearch_root.report.tables import to_exact_csv

_READING = ("patch", "patch_name", "measurement", "poi", "workspace", "model_config", "dataset", "signal", "templates")


def scan(
    source: Any,
    *,
    masses: str | Iterable[float] | None = None,
    resolution: Width | Mapping[str, Width] | None = None,
    peak: str = "gaussian",
    tail: Sequence[float] | None = None,
    shares: Mapping[str, float] | None = None,
    window: int | None = None,
    sideband: int | None = None,
    step: int | None = None,
    channel: str | None = None,
    control: str | Sequence[str] = (),
    discovery_z: float = 5.0,
    cl: float = 0.95,
    limits: bool = True,
    global_toys: int = 5000,
    bayes: str = "auto",
    no_signal_prior: float = 0.5,
    weights: Mapping[str, float] | Sequence[float] | None = None,
    engine: str = "auto",
    toys: int | None = None,
    precision: float = 0.05,
    seed: int = 0,
    minimizer: Minimizer = "newton",
    workers: int | None = None,
    scheduler: Any = None,
    csv: PathLike | None = None,
    **keywords: Any,
) -> ScanResult:
    """A search at each of many points, with the frequentist and the Bayesian price of looking at them all.

    What is scanned follows from `source` and the keywords. Those of `load`, such as `patch`, apply too.

    - A table of counting channels: a CSV file, a dict of columns or a data frame.
    - Alternative signals: an analysis with `signals`, a workspace with a patch set, a list of workspaces, or a dict of
      them by name or by mass.
    - A peak at each of the `masses` (numbers, or "110:150:2"). Its `resolution` is a number, a share such as "2%", a
      function of the mass, or a dict of these by channel. `peak="crystal_ball"` takes `tail=(alpha, n)`. `shares`
      divides it among the channels.
    - A `window` of so many bins with a `sideband` on each side, moved by `step` bins over one `channel` or their sum.
    - Otherwise the channels of the model, each fitted together with the `control` regions.

    A discovery is claimed at a global significance of `discovery_z`. For dependent tests that takes `global_toys`;
    with 0, Bonferroni's bound serves. `limits=False` leaves out the limits and sensitivity edges.

    `bayes` is "auto", "full" (which samples the nuisance parameters of large models) or "none". `no_signal_prior` is
    the prior probability of no signal, and `weights`, by name or in order, share the rest among exclusive hypotheses.

    `csv` names a file for every number of every point. The other keywords are those of `search`, for each point.
    """
    _needs("masses", masses, resolution=resolution, tail=tail, shares=shares, peak=None if peak == "gaussian" else peak)
    _needs("window", window, sideband=sideband, step=step, channel=channel)
    _needs("resolution", resolution, masses=masses)
    if sum((masses is not None, window is not None, len(control) > 0)) > 1:
        raise InputError("give only one of masses, window and control: each belongs to another kind of scan")
    local = Computing(engine, toys=toys, precision=precision, seed=seed, minimizer=minimizer).toy_settings
    levels, files = Levels(discovery_z, cl=cl), Destinations.of(keywords, [*_READING, *(scan.__kwdefaults__ or ())])
    settings = ScanSettings(levels, engine, local, minimizer, limits, bayes, no_signal_prior, global_toys)
    if csv is not None:
        check_writable(csv)
    with open_executor(workers, scheduler) as executor:
        given = {key: value for key, value in keywords.items() if key in _READING and value is not None}
        reader = Reader(list(source) if isinstance(source, Iterator) else source, given, executor)
        if masses is not None and resolution is not None:
            plan = plan_of_peaks(reader, masses, resolution, shares, peak, tail)
        elif window is not None:
            windows = Windows(window, window if sideband is None else sideband, 1 if step is None else step)
            plan = plan_of_windows(reader, windows, channel)
        else:
            plan = plan_of_source(reader, [control] if isinstance(control, str) else control)
        protect_inputs([] if csv is None else [csv], (file.path for file in plan.inputs))
        result = run_scan(plan if weights is None else plan.weighted(weights), settings, executor)
    if csv is not None:
        write_text(csv, to_exact_csv(result.full_table()))
    return files.write(result)


def _needs(name: str, value: Any, **dependants: Any) -> None:
    for option, given in dependants.items():
        if value is None and given is not None:
            raise InputError(f"the {option} option needs the {name} option too")
