"""Whether the model describes the data at all: its fits without a signal, and with that of the largest excess."""

from hepsearch_root.frequentist.goodness import goodness_of_fit
from hepsearch_root.model.edits import background_channels
from hepsearch_root.procedures.scan.plan import Point, ScanPlan
from hepsearch_root.procedures.scan.results import BackgroundFit, Spectrum
from hepsearch_root.procedures.scan.settings import ScanSettings
from hepsearch_root.sampling.experiment import Experiment


def background_fit(plan: ScanPlan, point: Point, settings: ScanSettings, *, decisive: bool) -> BackgroundFit:
    """The fits of the model at this point. If their goodness is `decisive`, it gets toys however much they cost."""
    if plan.spectrum is None:
        shown = judged = Experiment(point.workspace(), settings.minimizer)
    else:
        shown, judged = (Experiment(workspace, settings.minimizer) for workspace in plan.spectrum(point))
    with_signal = goodness_of_fit(judged, settings.toys.seed, decisive)
    if decisive:
        with_signal.check_can_decide()
    return BackgroundFit(
        name=point.name,
        background_only=goodness_of_fit(shown, settings.toys.seed, False, mu=0.0),
        with_signal=with_signal,
        rejected=with_signal.rejected,
        spectra=_spectra(shown),
    )


def _spectra(experiment: Experiment) -> list[Spectrum]:
    model = experiment.model
    background = model.expected(experiment.observed.point(0.0))
    with_signal = model.expected(experiment.observed.point())
    spectra = []
    for channel in background_channels(experiment.workspace):
        bins = model.channel_bins[channel.name]
        spectrum = Spectrum(
            channel=channel.name,
            label=channel.label,
            edges=None if channel.edges is None else channel.edges.tolist(),
            observed=experiment.observed.data.counts[0, bins].tolist(),
            background=background[bins].tolist(),
            with_signal=with_signal[bins].tolist(),
        )
        spectra.append(spectrum)
    return spectra
