"""The exceptions that the package raises on purpose."""

import difflib
from collections.abc import Iterable


class HepsearchError(Exception):
    """Base of every error that the package raises on purpose."""


class InputError(HepsearchError, ValueError):
    """A file, model or option is wrong. The command exits with status 2."""


class ModelError(InputError):
    """The model cannot be a likelihood."""


class NotApplicableError(InputError):
    """The method asked for cannot be used on this model."""


class WriteError(InputError):
    """A result was computed, but one of its files could not be written. `result` holds it."""

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result
        self.add_note("The result is not lost: it is this error's attribute `result`.")


class ComputationError(HepsearchError, RuntimeError):
    """A computation on valid input failed. The command exits with status 1."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest known one, or a list of them."""
    names = sorted(known)
    by_case = {other.casefold(): other for other in names}
    if close := difflib.get_close_matches(name.casefold(), by_case, n=1):
        return f"Did you mean '{by_case[close[0]]}'?"
    shown = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
    return f"Choose from: {shown}." if names else "There are none."
