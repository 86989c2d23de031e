"""How methods behave over repeated experiments: power, belts, size and coverage."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.errors import InputError
from hepsearch_root.options.computing import Computing
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Number, Several, Text
from hepsearch_root.options.levels import DISCOVERY_Z, INTERVAL_CL, MAX_DISCOVERY_Z, PowerLevel
from hepsearch_root.options.methods import Constructing, Gamma, PValueOptions, Repeating, SignalGrid
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.priors import BackgroundPrior
from hepsearch_root.options.sources import Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.procedures.calibration.results import Belt, Calibration, Coverage, PowerResult

LEAST_ALPHA = math.erfc(MAX_DISCOVERY_Z / math.sqrt(2)) / 2
"""The probability beyond the highest threshold of a discovery."""


class PowerOptions(SourceOptions, Computing, Outputs, SignalGrid, PowerLevel, total=False):
    discovery_z: Annotated[
        float | None,
        replace(
            DISCOVERY_Z, help=f"The level, in standard deviations; by default {DISCOVERY_Z.default:g}.", default=None
        ),
    ]
    alpha: Annotated[float | None, Option(Number(at_least=LEAST_ALPHA, below=0.5), "The level, as a probability.")]
    alternative: Annotated[
        float | None,
        Option(Number(above=0), "Test against this one mu, by the ratio of the two likelihoods.", metavar="MU"),
    ]


@command
def power(source: Source = None, **options: Unpack[PowerOptions]) -> "PowerResult":
    """A Neyman-Pearson test of the background: its critical region, size and power curve, and p0 against p1.

    Examples
    --------
    >>> result = hs.power(n=7, b=1.2, alpha=0.05)
    >>> round(result.size, 4)
    0.0338
    """
    from hepsearch_root.api.calculators import open_calculator
    from hepsearch_root.frequentist.calculator import CalculatorSettings
    from hepsearch_root.frequentist.settings import Levels
    from hepsearch_root.numerics.tails import z_from_log_p
    from hepsearch_root.procedures.calibration.grid import numbers
    from hepsearch_root.procedures.calibration.power import run_power

    discovery_z = options["discovery_z"] or DISCOVERY_Z.default
    if options["alpha"] is not None:
        if options["discovery_z"] is not None:
            raise InputError("give the level in one way: alpha or discovery_z")
        discovery_z = z_from_log_p(math.log(options["alpha"]))
    levels = Levels(discovery_z, cl=options["cl"])
    mus = numbers("mu", options["mu"])
    with open_calculator(source, CalculatorSettings(levels), options) as calculator:
        return run_power(calculator.standard(), calculator.statistics, levels, options["alternative"], mus)


class BeltOptions(SourceOptions, Computing, Outputs, Constructing, BackgroundPrior, SignalGrid, total=False):
    ordering: Annotated[
        str, Option(Text(), "central, density, likelihood_ratio, upper or lower.", default="likelihood_ratio")
    ]


@command
def belt(source: Source = None, **options: Unpack[BeltOptions]) -> "Belt":
    """The confidence belt of a Neyman construction, and the observed interval.

    Examples
    --------
    >>> hs.belt(n=7, b=1.2, ordering="central", mu=[1, 5]).ordering
    'central'
    """
    from hepsearch_root.api.calculators import open_calculator
    from hepsearch_root.frequentist.calculator import CalculatorSettings
    from hepsearch_root.frequentist.neyman import ORDERINGS
    from hepsearch_root.frequentist.settings import Levels
    from hepsearch_root.procedures.calibration.belt import run_belt
    from hepsearch_root.procedures.calibration.grid import numbers
    from hepsearch_root.procedures.comparison.compare import method_name

    ordering = method_name(options["ordering"], ORDERINGS)
    mus = numbers("mu", options["mu"])
    settings = CalculatorSettings(
        Levels(options["discovery_z"], cl=options["cl"]),
        nuisances=options["nuisances"],
        conditional=options["conditional"],
        background_prior=options["background_prior"],
    )
    with open_calculator(source, settings, options) as calculator:
        return run_belt(calculator, ordering, mus)


class CalibrateOptions(SourceOptions, Computing, Outputs, PValueOptions, BackgroundPrior, Repeating, total=False):
    method: Annotated[str, Option(Text(), "A p-value method of 'compare'.", default="plug_in", metavar="NAME")]
    alpha: Annotated[
        float | Iterable[float] | None,
        Option(Several(Number(at_least=LEAST_ALPHA, below=1), commas=True), "Levels. By default, 0.1 to 5 sigma."),
    ]


@command
def calibrate(source: Source = None, **options: Unpack[CalibrateOptions]) -> "Calibration":
    """Whether a p-value method is exact, conservative or liberal.

    It finds how often the `method`, run in full on datasets without a signal, gives a p-value of at most `alpha`.

    Examples
    --------
    >>> result = hs.calibrate(n=7, b=1.2, alpha=0.05)
    >>> result.warnings
    []
    """
    from hepsearch_root.api.calculators import open_calculator
    from hepsearch_root.frequentist.calculator import CalculatorSettings
    from hepsearch_root.procedures.calibration.grid import numbers
    from hepsearch_root.procedures.calibration.repetition import Repeater
    from hepsearch_root.procedures.calibration.size import run_calibration
    from hepsearch_root.procedures.comparison.compare import method_name
    from hepsearch_root.procedures.comparison.p_values import P_VALUES

    method = method_name(options["method"], list(P_VALUES))
    alphas = numbers("alpha", options["alpha"])
    settings = CalculatorSettings(
        gamma=options["gamma"], background_prior=options["background_prior"], discrepancy=options["discrepancy"]
    )
    with open_calculator(source, settings, options) as calculator:
        return run_calibration(Repeater(calculator, options["truth"], options["datasets"]), method, alphas)


class CoverageOptions(
    SourceOptions, Computing, Outputs, Constructing, Gamma, BackgroundPrior, Repeating, SignalGrid, total=False
):
    method: Annotated[
        str,
        Option(Text(), "An interval method of 'compare', or the whole search.", default="search", metavar="NAME"),
    ]
    interval: Annotated[
        str | None,
        Option(Text(), "What the search reports after a discovery; by default likelihood_ratio.", metavar="NAME"),
    ]
    limit: Annotated[str | None, Option(Text(), "What the search reports otherwise; by default cls.", metavar="NAME")]
    interval_cl: Annotated[
        float | None,
        replace(INTERVAL_CL, help=f"Of the search's interval; by default {INTERVAL_CL.default}.", default=None),
    ]


@command
def coverage(source: Source = None, **options: Unpack[CoverageOptions]) -> "Coverage":
    """The coverage of an interval or of the whole search, overall and given the outcome of the discovery test.

    The whole search is followed both with and without conditioning.

    Examples
    --------
    >>> result = hs.coverage(n=7, b=1.2, method="central", mu=[1, 5])
    >>> result.warnings
    []
    """
    from hepsearch_root.api.calculators import open_calculator
    from hepsearch_root.frequentist.calculator import CalculatorSettings
    from hepsearch_root.frequentist.settings import Levels
    from hepsearch_root.procedures.calibration.coverage import SEARCH, run_coverage, search_procedures, single_procedure
    from hepsearch_root.procedures.calibration.grid import numbers
    from hepsearch_root.procedures.calibration.repetition import Repeater
    from hepsearch_root.procedures.comparison.compare import method_name
    from hepsearch_root.procedures.comparison.intervals import INTERVALS

    name = method_name(options["method"], [SEARCH, *INTERVALS])
    mus = numbers("mu", options["mu"])
    if name != SEARCH and (options["interval"] or options["limit"] or options["interval_cl"]):
        raise InputError(f"interval, limit and interval_cl belong to the method 'search'. The level of {name} is cl.")
    interval = method_name(options["interval"] or "likelihood_ratio", list(INTERVALS))
    limit = method_name(options["limit"] or "cls", list(INTERVALS))
    settings = CalculatorSettings(
        Levels(options["discovery_z"], options["interval_cl"] or INTERVAL_CL.default, options["cl"]),
        nuisances=options["nuisances"],
        conditional=options["conditional"],
        gamma=options["gamma"],
        background_prior=options["background_prior"],
    )
    with open_calculator(source, settings, options) as calculator:
        procedures = (
            search_procedures(calculator, interval, limit) if name == SEARCH else single_procedure(calculator, name)
        )
        return run_coverage(Repeater(calculator, options["truth"], options["datasets"]), name, procedures, mus)
