"""The frequentist methods side by side."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.errors import InputError
from hepsearch_root.options.computing import Computing, ToyFiles
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Several, Text
from hepsearch_root.options.methods import Constructing, PValueOptions
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.priors import BackgroundPrior
from hepsearch_root.options.sources import Source, SourceOptions

if TYPE_CHECKING:
    from hepsearch_root.procedures.comparison.results import Comparison


class CompareOptions(
    SourceOptions, Constructing, PValueOptions, BackgroundPrior, Computing, ToyFiles, Outputs, total=False
):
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
    from hepsearch_root.api.toy_saving import with_toy_files
    from hepsearch_root.frequentist.calculator import CalculatorSettings
    from hepsearch_root.frequentist.settings import Levels
    from hepsearch_root.procedures.comparison.compare import method_names, run_compare
    from hepsearch_root.sampling.toy_pool import belongs_to

    names = method_names(options["method"])
    settings = CalculatorSettings(
        Levels(options["discovery_z"], cl=options["cl"]),
        nuisances=options["nuisances"],
        conditional=options["conditional"],
        gamma=options["gamma"],
        background_prior=options["background_prior"],
        discrepancy=options["discrepancy"],
    )
    has_toy_files = bool(options["save_toys"] or options["load_toys"])
    if has_toy_files:
        _check_toy_files(names, options)
    with open_calculator(source, settings, options) as calculator:
        if not has_toy_files:
            return run_compare(calculator, names)
        experiment = calculator.experiment
        return with_toy_files(
            lambda archive: run_compare(calculator.with_archive(archive), names),
            experiment.workspace.digest,
            partial(belongs_to, experiment),
            options,
        )


def _check_toy_files(names: Sequence[str], options: CompareOptions) -> None:
    """Refuse toy files where no toys of the bootstrap could go into them."""
    if not any(name.endswith("adjusted_plug_in") for name in names):
        raise InputError("compare saves and loads the toys of adjusted_plug_in, which is not among these methods")
    if options["engine"] not in ("auto", "toys"):
        raise InputError(f"the {options['engine']} engine has no toys to save or load")
    if callable(options["statistic"]):
        raise InputError("the bootstrap's toys are stored as values of the statistic, so it cannot be a function")
