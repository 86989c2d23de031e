"""How much a model says about mu before any fit. The correlation between looks at accumulating data follows from it."""

from hepsearch_root.errors import InputError
from hepsearch_root.model.model import POI
from hepsearch_root.numerics.arrays import Array
from hepsearch_root.sampling.experiment import Experiment


def nominal_background(experiment: Experiment) -> float:
    """The number of background events before any fit."""
    total = float(experiment.model.expected(_nominal(experiment)).sum())
    if not total > 0:
        raise InputError("every look needs a background above 0")
    return total


def fisher_information(experiment: Experiment) -> float:
    """The information about mu at 0. A signal that is counted in events is taken to grow with the background."""
    if experiment.is_plain_count:
        information = float(experiment.signal[0]) ** 2 / nominal_background(experiment)
    else:
        point = _nominal(experiment)
        step = 0.01 * experiment.scale
        information = experiment.profile_of(experiment.model.means(point), point).t(step) / step**2
    if experiment.workspace.unit == "events":
        information *= nominal_background(experiment) ** 2
    return information


def _nominal(experiment: Experiment) -> Array:
    point = experiment.model.start.copy()
    point[POI] = 0.0
    return point
