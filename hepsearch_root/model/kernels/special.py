"""Cumulative distributions that no library offers to compiled code, each with its derivatives.

This is plain numpy code. `operations.py` compiles it for single numbers, and `integrals.py` calls it on arrays.
"""

import math
from typing import Any

import numpy as np

_VOIGT_TERMS = 36
"""The series then has an absolute error of 1e-15."""

_VOIGT_SCALE = math.sqrt(_VOIGT_TERMS / math.sqrt(2))


def _faddeeva_coefficients() -> Any:
    """The Fourier coefficients of (L^2 + t^2) exp(-t^2) in the angle 2 arctan(t / L), from the first on."""
    points = 4 * _VOIGT_TERMS
    angles = math.pi * (np.arange(points) + 0.5) / points
    t = _VOIGT_SCALE * np.tan(angles / 2)
    orders = np.arange(1, _VOIGT_TERMS + 1)
    return (np.cos(np.outer(orders, angles)) * (_VOIGT_SCALE**2 + t**2) * np.exp(-(t**2))).mean(axis=1)


_FADDEEVA = _faddeeva_coefficients()
_FADDEEVA_INTEGRAL = _FADDEEVA / np.arange(1, _VOIGT_TERMS + 1)


def voigt_cdf(x: Any, y: Any) -> tuple[Any, Any, Any, Any, Any, Any]:
    """F, F_x, F_y, F_xx, F_xy and F_yy, for the Voigt density Re w(x + iy) / sqrt(pi). F is 0 at x = 0.

    The Faddeeva function has a rational series (Weideman, SIAM J. Numer. Anal. 31, 1497), in R = (L + iz) / (L - iz):

        w(z) = 1 / (sqrt(pi) (L - iz)) + 2 / (L - iz)^2 sum a_n R^(n - 1).

    Term by term, its integral is i ln(L - iz) / sqrt(pi) - i / L sum a_n R^n / n.
    """
    root_pi = math.sqrt(math.pi)
    height = _VOIGT_SCALE + y
    inverse = (height + 1j * x) * (1.0 / (height * height + x * x))
    ratio = 2.0 * _VOIGT_SCALE * inverse - 1.0
    series = 0j
    slope = 0j
    integral = 0j
    for n in range(_VOIGT_TERMS - 1, -1, -1):
        slope = slope * ratio + series
        series = series * ratio + _FADDEEVA[n]
        integral = (integral + _FADDEEVA_INTEGRAL[n]) * ratio
    value = np.arctan(x / height) / math.pi + integral.imag / (_VOIGT_SCALE * root_pi)
    first = inverse * (1.0 / root_pi + 2.0 * inverse * series) * (1.0 / root_pi)
    inner = 1.0 / root_pi + 4.0 * inverse * (series + _VOIGT_SCALE * inverse * slope)
    second = 1j * inverse * inverse * inner * (1.0 / root_pi)
    return value, first.real, -first.imag, second.real, -second.imag, -second.real


_LANDAU_NODES = 48
"""The trapezoid rule then has an absolute error of 1e-14."""

_LANDAU_START = -8.0
"""Below this, the distribution is less than the smallest double."""

_ANGLES = math.pi * (np.arange(_LANDAU_NODES) + 0.5) / _LANDAU_NODES
_CONTOUR = _ANGLES * (1 / np.tan(_ANGLES) + 1j)
_LOG_CONTOUR = np.log(_CONTOUR)
_CONTOUR_STEP = (1 / np.tan(_ANGLES) - _ANGLES / np.sin(_ANGLES) ** 2 + 1j) / (_CONTOUR * _LANDAU_NODES)


def landau_cdf(x: Any) -> tuple[Any, Any, Any]:
    """F, F' and F'' of the standard Landau distribution.

    F is the inverse Laplace transform of s^s / s. It is summed along Talbot's contour, s = r t (cot t + i), which
    crosses the real axis near the saddle point, so that the steep left tail keeps its relative precision.
    """
    x = np.maximum(x, _LANDAU_START)
    radius = np.exp(-x - 1.0) + 3.0 / (1.0 + np.maximum(x, 0.0))
    shift = x + np.log(radius)
    value = 0j
    first = 0j
    second = 0j
    for n in range(_LANDAU_NODES):
        s = radius * _CONTOUR[n]
        exponent = s * (shift + _LOG_CONTOUR[n])
        term = np.exp(exponent.real) * (np.cos(exponent.imag) + 1j * np.sin(exponent.imag)) * _CONTOUR_STEP[n]
        value = value + term
        first = first + term * s
        second = second + term * s * s
    return value.imag, first.imag, second.imag
