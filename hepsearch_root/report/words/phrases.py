"""Numbers and lists as they read in a sentence. All is ASCII, but for users' own names."""

import math
import re
from collections.abc import Iterable, Sequence

from hepsearch_root.frequentist.goodness import GoodnessOfFit
from hepsearch_root.frequentist.inversion import Interval
from hepsearch_root.procedures.diagnostics.results import Impacts
from hepsearch_root.procedures.outcome import ModelSummary
from hepsearch_root.report.rounding import pdg

ENGINES = {"exact": "exact sums over all outcomes", "asymptotic": "asymptotic formulae", "toys": "pseudo-experiments"}

SMALLEST_P = 1e-100
"""A goodness of fit below this is given as a bound, since it may have underflowed."""

LARGEST_LOG = 700
"""A float holds numbers up to about exp(709)."""


def number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return str(value).replace("inf", "infinity")
    rounded = float(f"{value:.{digits}g}")
    if 10 ** (digits - 1) <= abs(rounded) < 1e6 or rounded == 0:
        return f"{abs(rounded) if rounded == 0 else rounded:.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:#.{digits}g}")


def between(lower: float, upper: float) -> str:
    """Two ends, with enough digits to tell them apart."""
    ratio = abs(upper) / (upper - lower) if lower < upper < math.inf else 1.0
    digits = 3 + max(int(math.log10(ratio or 1.0)), 0)
    return f"[{number(lower, digits)}, {number(upper, digits)}]"


def interval(found: Interval) -> str:
    return " and ".join(between(*piece) for piece in found.pieces) or "empty"


def measurement(value: float, down: float, up: float) -> str:
    """A value with its errors, rounded by the PDG rule."""
    found = pdg(value, up, down)
    errors = f"+- {found.errors[0]}" if len(set(found.errors)) == 1 else "+{} -{}".format(*found.errors)
    return f"({found.value} {errors})e{found.exponent}" if found.exponent else f"{found.value} {errors}"


def power_of_log(log: float) -> str | None:
    """The number with this natural logarithm, as a power of ten; or `None` if a float can hold it."""
    return f"10^{log / math.log(10):.1f}" if LARGEST_LOG < abs(log) < math.inf else None


def power_of_ten(p: float | None, log10_p: float | None) -> str | None:
    """The same for a probability that has underflowed to 0."""
    return power_of_log(log10_p * math.log(10)) if p == 0 and log10_p is not None else None


def probability(p: float, log10_p: float | None = None) -> str:
    """Two digits; or a power of ten, for one too small for a float."""
    return power_of_ten(p, log10_p) or number(p, 2)


def exponential(log: float) -> str:
    """The number with this natural logarithm, to two digits."""
    return power_of_log(log) or number(math.exp(log), 2)


def dataset_of(impacts: Impacts, poi: str) -> str:
    """A remark, if the impacts are not those of the observed data."""
    return "" if impacts.dataset == "observed" else f" (Asimov data with {poi} = {impacts.mu:.3g})"


def p_of_fit(goodness: GoodnessOfFit) -> str:
    """The p-value of a fit, or its bound if no toy fitted as badly or it is tiny."""
    if goodness.toys and goodness.p == 1 / (goodness.toys + 1):
        return f"p < {1 / goodness.toys:g}"
    return f"p = {probability(goodness.p)}" if goodness.p and goodness.p > SMALLEST_P else f"p < {SMALLEST_P:g}"


def share(p: float) -> str:
    """A probability that rounding never turns into a certainty."""
    if p < 1e-300:
        return "below 1e-300"
    return "over 0.999" if p > 0.999 else number(p, 3 if p > 0.9 else 2)


def sigmas(z: float, threshold: float = math.inf) -> str:
    """Two decimals, or more if a near miss would read as the threshold."""
    places = next(n for n in range(2, 12) if z >= threshold or round(z, n) < threshold or n == 11)
    return f"{z:.{places}f}" if math.isfinite(z) else "infinitely many"


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def effect(model: ModelSummary) -> str:
    """What the discovery test looks for. A departure may be a deficit."""
    return "excess" if model.tests_an_excess else "departure"


def effect_on_background(model: ModelSummary) -> str:
    return "excess over the background" if model.tests_an_excess else "departure from the background"


def unit(name: str) -> str:
    return f" {name}" if name else ""


def unit_of_axis(title: str) -> str:
    """The unit that an axis title such as "m [GeV]" ends in, after a space; or nothing."""
    found = re.search(r"\s[\[(]([^\[\]()]+)[\])]\s*$", title)
    return unit(found[1].removeprefix("in ") if found else "")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int = 6) -> str:
    shown = [*items[: most - 1], f"{len(items) - most + 1:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def paragraph(sentences: Iterable[str | None]) -> str:
    return " ".join(filter(None, sentences))
