"""Telling observed data from Asimov data, which RooFit does only by name."""

from collections.abc import Sequence

from hepsearch_root.errors import InputError, suggest

OBSERVED = ("obsData", "data_obs")
"""The names that HistFactory and Combine give to the observation."""

SIMULATED = ("asimov", "toy", "pseudo")


def choose_dataset(names: Sequence[str], wanted: str | None) -> tuple[str | None, list[str]]:
    """The dataset to fit, or `None` if nothing was observed, with any warning that the choice deserves."""
    real = [name for name in names if not any(word in name.casefold() for word in SIMULATED)]
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"there is no dataset '{wanted}'. {suggest(wanted, names)}")
        doubt = f"The dataset '{wanted}' is simulated, by its name: results called observed are not observations."
        return wanted, [] if wanted in real else [doubt]
    usual = [name for name in real if name in OBSERVED]
    if len(candidates := usual or real) > 1:
        raise InputError(f"the observed data could be {' or '.join(candidates)}: name one with the dataset option")
    if candidates:
        return candidates[0], [] if usual else [f"The dataset '{candidates[0]}' was taken as the observed data."]
    simulated = f" The dataset option selects simulated data: {', '.join(names)}." if names else ""
    return None, [f"There are no observed data, so the model is treated as blinded.{simulated}"]
