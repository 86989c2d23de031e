"""Rounding by the rule of the Particle Data Group."""

import math
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal

_WIDE = Context(prec=800, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class Rounded:
    """A value and its errors, as digits that end at the same place, in units of 10^`exponent`."""

    value: str
    errors: tuple[str, ...]
    exponent: int


def last_place(error: float) -> int:
    """The power of ten of the last digit to keep.

    If the error's three leading digits are 100 to 354, it keeps two digits; from 355 to 949, one; and from 950 on, it
    is rounded up to 1000 and keeps two.
    """
    digits, exponent = f"{error:.2e}".split("e")
    return int(exponent) - (float(digits) < 3.545)


def pdg(value: float, *errors: float) -> Rounded:
    """Round a finite value with one or two finite errors, of which one is above 0. The smaller one sets the place."""
    place = last_place(min(error for error in errors if error > 0))
    size = math.floor(math.log10(max(abs(value), *errors)))
    exponent = size if size < -3 or place > 3 else 0

    def digits(number: float) -> str:
        rounded = Decimal(repr(float(number))).quantize(Decimal(1).scaleb(place), context=_WIDE)
        return f"{(rounded or abs(rounded)).scaleb(-exponent, _WIDE):f}"

    return Rounded(digits(value), tuple(map(digits, errors)), exponent)
