"""Coverage overall and given the data: Berger's two-observation example, and the same effect in a search.

Each of X1 and X2 is theta + 1 or theta - 1, with probability 1/2. The confidence set is one point: their mean if they
differ, and X1 - 1 if they agree. The strength of the evidence is S = |X1 - X2|.
"""

from itertools import product
from statistics import mean

import hepsearch_root as hs

THETA = 7  # any value gives the same coverage


def confidence_set(x1, x2):
    return (x1 + x2) / 2 if x1 != x2 else x1 - 1


outcomes = list(product((THETA - 1, THETA + 1), repeat=2))
overall = mean(confidence_set(*pair) == THETA for pair in outcomes)
given = {s: mean(confidence_set(x1, x2) == THETA for x1, x2 in outcomes if abs(x1 - x2) == s) for s in (0, 2)}
print(f"The set covers {overall:.0%} of the time: {given[0]:.0%} given S = 0, and {given[2]:.0%} given S = 2.")
print(f"So {overall:.0%} is right on average, and wrong for every dataset.\n")

# In a search, the outcome of the discovery test plays the part of S.
print("A 68% central interval for a signal of 8 events over a background of 3, tested at 5 sigma:")
for conditional in False, True:
    result = hs.coverage(hs.counting(n=3, b=3), method="central", cl=0.68, mu=8, conditional=conditional)
    curve = result.curves["central"]
    print(
        f"  {'conditioned on the test' if conditional else 'as usually made':24}covers {curve.overall[0]:.0%} overall, "
        f"{curve.given_no_discovery[0]:.0%} given no discovery, {curve.given_discovery[0]:.0%} given a discovery"
    )
