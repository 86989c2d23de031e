"""The spurious-signal test of a background function."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Unpack

from hepsearch_root.api.command import command
from hepsearch_root.api.outputs import output_paths
from hepsearch_root.errors import InputError
from hepsearch_root.files import protect_inputs
from hepsearch_root.options.computing import Fitting
from hepsearch_root.options.declaration import Option
from hepsearch_root.options.kinds import Kind
from hepsearch_root.options.outputs import Outputs
from hepsearch_root.options.scan import PeakShape
from hepsearch_root.options.sources import FileOptions, Source

if TYPE_CHECKING:
    from hepsearch_root.procedures.spurious import SpuriousTest


class SpuriousOptions(FileOptions, PeakShape, Fitting, Outputs, total=False):
    masses: Annotated[
        str | Iterable[float] | None,
        Option(Kind(), "The masses to test, as in 110:150:2. The signal is that of 'scan'.", metavar="FIRST:LAST:STEP"),
    ]


@command
def spurious(source: Source = None, **options: Unpack[SpuriousOptions]) -> "SpuriousTest":
    """How much signal a background function finds in a simulated spectrum that has none, against mass.

    In an analysis, that spectrum is the template of the sample with the `function`, plus the other backgrounds. Of any
    other source, the data are taken to be it.

    Examples
    --------
    >>> qcd = {"function": {"form": "exp_polynomial", "degree": 1}, "yields": [900, 690, 545, 440, 360, 300]}
    >>> channels = {"m": {"edges": [10, 11, 12, 13, 14, 15, 16]}}
    >>> analysis = hs.Analysis(channels=channels, samples={"qcd": qcd}, blind=True)
    >>> hs.spurious(analysis, masses="12:14:1", resolution=0.5).channels[0].passes
    False
    """
    from hepsearch_root.api.scan_plans import plan_of_masses
    from hepsearch_root.api.scan_sources import Reader
    from hepsearch_root.execution.executor import open_executor
    from hepsearch_root.procedures.spurious import run_spurious

    if source is None or options["masses"] is None:
        raise InputError("the spurious-signal test needs a source, and the masses option")
    with open_executor(options["workers"], options["scheduler"]) as executor:
        reader = Reader(source, options, executor)
        plan = plan_of_masses(reader, options["masses"], options)
        protect_inputs(output_paths(options), (file.path for file in plan.inputs))
        return run_spurious(plan, *reader.simulated(), options["minimizer"], executor)
