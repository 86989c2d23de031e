"""The frequentist methods side by side."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.options.computing import Computing
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Several, Text
from hepsearch_root.options.methods import Constructing, PValueOptions
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.priors import BackgroundPrior
from hepsearch_root.options.sources import Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.procedures.comparison.results import Comparison


class CompareOptions(SourceOptions, Constructing, PValueOptions, BackgroundPrior, Computing, Outputs, total=False):
    method: Annotated[
        str | Sequence[str] | None,
        Option(
            Several(Text()),
            "Only these methods or groups. p_values: asymptotic, conditioning, supremum, confidence_interval, plug_in, "
            "adjusted_plug_in, prior_predictive, posterior_predictive, posterior_discrepancy. intervals: central, "
            "density, likelihood_ratio, upper, lower, profile, cls, clsb, hybrid_cls, hybrid_clsb. inverted_NAME "
            "inverts a p-value.",
            metavar="NAME",
        ),
    ]


@command
def compare(source: Source = None, **options: Unpack[CompareOptions]) -> "Comparison":
    """p-values, intervals and limits by every frequentist method, side by side.

    Examples
    --------
    >>> result = hs.compare(n=7, m=4, tau=3, method=["conditioning", "plug_in"])
    >>> list(result.p_values)
    ['conditioning', 'plug_in']
    """
    from hepsearch_root.api.calculators import open_calculator
    from hepsearch_root.frequentist.calculator import CalculatorSettings
    from hepsearch_root.frequentist.settings import Levels
    from hepsearch_root.procedures.comparison.compare import method_names, run_compare

    names = method_names(options["method"])
    settings = CalculatorSettings(
        Levels(options["discovery_z"], cl=options["cl"]),
        nuisances=options["nuisances"],
        conditional=options["conditional"],
        gamma=options["gamma"],
        background_prior=options["background_prior"],
        discrepancy=options["discrepancy"],
    )
    with open_calculator(source, settings, options) as calculator:
        return run_compare(calculator, names)
