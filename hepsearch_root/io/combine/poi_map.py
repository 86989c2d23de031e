"""Which parameter of interest scales each process: Combine's default model, or its multiSignalModel."""

import math
import re
from collections.abc import Sequence

from hepsearch_root.errors import InputError
from hepsearch_root.io.combine import findings as f
from hepsearch_root.io.combine.card import Card, Column, is_number
from hepsearch_root.model import description as d

DEFAULT_POI = "r"

_MAP = re.compile(r"(?:map=)?(?P<patterns>.+):(?P<target>[01]|[^\W\d]\w*)(?:\[(?P<numbers>[^\]]*)\])?")


def signal_strengths(
    card: Card, maps: Sequence[str], findings: f.Findings
) -> tuple[list[d.Parameter], dict[Column, str | float]]:
    """The parameters of interest, and for each column that is scaled, the name of one or the number 0 or 1.

    Each map is matched to the start of "channel/process", and the last match wins.
    """
    signals = [column for column in card.rates if column.process in card.signals]
    if not maps:
        return [_parameter(DEFAULT_POI, None)], dict.fromkeys(signals, DEFAULT_POI)
    declared: dict[str, d.Parameter] = {}
    scales: dict[Column, str | float] = {}
    for text in maps:
        parts = _MAP.fullmatch(text)
        if parts is None:
            raise InputError(f"a poi map has the form 'REGEX:NAME[START,LOW,HIGH]' or 'REGEX:1', not '{text}'")
        target = parts["target"]
        if not target.isdigit() and target not in declared:
            declared[target] = _parameter(target, parts["numbers"])
        scales |= dict.fromkeys(_matching(card, parts["patterns"]), float(target) if target.isdigit() else target)
    for name in declared.keys() - scales.values():
        raise InputError(f"later poi maps take every process from '{name}'. The last match wins, so put it later")
    for column in signals:
        if column not in scales and card.rates[column] != 0:
            findings.add(f.UNSCALED_SIGNAL, str(column))
    return list(declared.values()), scales


def _matching(card: Card, patterns: str) -> list[Column]:
    try:
        expressions = [re.compile(pattern) for pattern in patterns.split(",")]
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"the poi map '{patterns}' is not a regular expression: {error}") from None
    found = [column for column in card.rates if any(each.match("/".join(column)) for each in expressions)]
    if not found:
        example = "/".join(next(iter(card.rates)))
        raise InputError(f"the poi map '{patterns}' matches the start of no 'channel/process', such as '{example}'")
    return found


def _parameter(name: str, numbers: str | None) -> d.Parameter:
    if numbers is None:
        return d.Parameter(name, 1.0, (0.0, math.inf), nominal=1.0, kind="factor")
    words = numbers.replace(" ", "").split(",")
    if len(words) != 3 or not all(map(is_number, words)):
        raise InputError(f"in a poi map, '{name}' takes [START,LOW,HIGH], not [{numbers}]")
    start, low, high = map(float, words)
    return d.Parameter(name, start, (low, high), nominal=1.0, kind="factor")
