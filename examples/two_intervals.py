"""The same numerical interval, with 68% or 99% coverage: Demortier's example of what a confidence level is about.

Two unit Gaussians measure one mean, and give x = 10.00 and y = 14.05. Here they are two bins with so much background
that the counts are Gaussian, and with a signal of one standard deviation.
"""

import math

import numpy as np

import hepsearch_root as hs

SIGMA = 1e5
X, Y = 10.00, 14.05


def two_gaussians(x, y):
    mu = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": [SIGMA] * 2, "modifiers": [mu]},
        {"name": "background", "data": [SIGMA**2] * 2, "modifiers": []},
    ]
    return hs.load(
        {
            "channels": [{"name": "xy", "samples": samples}],
            "observations": [{"name": "xy", "data": [SIGMA**2 + SIGMA * x, SIGMA**2 + SIGMA * y]}],
            "measurements": [{"name": "mean", "config": {"poi": "mu", "parameters": []}}],
            "version": "1.0.0",
        }
    )


def interval(x, y, ordering, cl, **options):
    return hs.compare(two_gaussians(x, y), method=ordering, cl=cl, **options).intervals[ordering]


ONE_SIGMA, NEARLY_99 = math.erf(2**-0.5), 1 - math.exp(-4.60)
first = interval(X, Y, "likelihood_ratio", ONE_SIGMA)
second = interval(X, Y, "density", NEARLY_99, toys=200_000)
print(f"x = {X:.2f}, y = {Y:.2f}. The talk gives 12.03 +- 0.71 for both intervals.")
print(f"I1, likelihood-ratio ordering at {ONE_SIGMA:.0%}: {first}")
print(f"I2, density ordering at {NEARLY_99:.0%}:          {second}, from toys")

apart = interval(X, X + 4.5, "density", NEARLY_99, toys=20_000)
print(f"With y = {X + 4.5:.2f}, I1 is {interval(X, X + 4.5, 'likelihood_ratio', ONE_SIGMA)} and I2 is {apart}.")

# The two families in closed form, over many repetitions with a true mean of 0.
x, y = np.random.default_rng(0).standard_normal((2, 1_000_000))
squared_half_widths = 0.5, 4.60 - (x - y) ** 2 / 4
coverages = [np.mean(((x + y) / 2) ** 2 <= each) for each in squared_half_widths]
print("Coverage: I1 {:.1%}, I2 {:.1%}. It belongs to the family of intervals, not to the one seen.".format(*coverages))
