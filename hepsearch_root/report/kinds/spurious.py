"""The presentation of `spurious`."""

from collections.abc import Iterator

from hepsearch_root.procedures.spurious import SpuriousTest
from hepsearch_root.report.kind import RESULT, Exhibit, Kind, Sentences
from hepsearch_root.report.listings.common import curve_table
from hepsearch_root.report.words import phrases as say
from hepsearch_root.results import Table


def tables(result: SpuriousTest) -> Iterator[Table]:
    columns = ("channel", "spurious_signal", "largest ratio to the error", "passes")
    rows = [(each.channel, each.term, each.largest_ratio, each.passes) for each in result.channels]
    yield Table("Spurious signal, in events", columns, rows, "spurious signal")
    for each in result.channels:
        by_mass = {result.axis: each.masses, "events": each.events, "statistical error": each.errors}
        yield curve_table(f"Spurious signal in {each.channel}", by_mass)


def summary(result: SpuriousTest) -> Sentences:
    for each in result.channels:
        verdict = "passes" if each.passes else "fails"
        yield (
            f"In channel '{each.channel}', the spurious signal is at most {say.number(each.term)} events, and at most "
            f"{each.largest_ratio:.0%} of the statistical error, so the background function {verdict}."
        )
    yield "Give those events as each channel's 'spurious_signal' to include them in the fit."


def methods(result: SpuriousTest) -> Sentences:
    return [
        "At each mass, signal and background are fitted to a simulated spectrum without signal, one channel at a time.",
        "The signal may be negative, and the constrained parameters are fixed.",
        f"A function passes if the fitted signal stays below {say.percent(result.tolerated)} of its statistical error.",
    ]


def figures(result: SpuriousTest) -> Iterator[Exhibit]:
    yield Exhibit(RESULT, "spurious_signal", "A background function passes if its curve stays within the band.")


KIND = Kind(SpuriousTest, "Spurious-signal test", tables=tables, summary=summary, methods=methods, figures=figures)
