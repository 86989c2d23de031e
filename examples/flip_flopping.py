"""Undercoverage from flip-flopping, and its cure by conditioning, as in section 3 of Demortier's talk.

A count over a background of 10 is tested at 5 sigma. After a discovery a central interval is reported, and otherwise an
upper limit, both at 95%. Each covers on its own. Choosing between them by looking at the data does not.
"""

import numpy as np

import hepsearch_root as hs

result = hs.coverage(
    hs.counting(n=10, b=10), interval="central", limit="upper", interval_cl=0.95, cl=0.95, mu=np.arange(0, 32, 0.1)
)
print(result.tables()[0], end="\n\n")

plain, conditional = result.curves["unconditional"], result.curves["conditional"]
worst = int(np.argmin(plain.overall))
print(f"At a signal of {result.mu[worst]:.1f} events, which is discovered {result.power[worst]:.0%} of the time:")
print(f"  as if no test had been made, the report covers {plain.overall[worst]:.1%} of the time;")
print(f"  conditioned on the outcome of the test, {conditional.overall[worst]:.1%}.")
print("For large counts the first falls to 92.5%: the limit misses 5% of the time, and the interval 2.5% more.")

never = [mu for mu, covered in zip(result.mu, plain.given_discovery, strict=True) if covered == 0]
print(f"After a discovery, the unconditional interval never holds a true signal of {max(never):.1f} events or less.")

assert min(plain.overall) < 0.94
assert min(conditional.overall) >= 0.95
