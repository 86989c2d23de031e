"""An EFT coefficient: the interval that toys calibrate beside Wilks's, and how often each covers the truth.

The square of the coefficient c dominates, so the expected counts cannot fall much below the standard model's. Near
c = 0 the likelihood ratio is then far from a chi-square, however many events there are.
"""

import math

import hepsearch_root as hs

CL = 0.68

analysis = hs.Analysis(
    channels=["SR"],
    data={"yields": [4]},
    samples={
        "standard model": {"yields": [6]},
        "interference": {"yields": [-1], "factor": "c"},
        "square": {"yields": [3], "factor": "c^2"},
    },
    poi="c",
    parameters={"c": {"value": 0, "bounds": [-math.inf, math.inf]}},
)

found = hs.search(analysis, two_sided=True, interval_cl=CL, engine="toys", precision=0.05).interval
print(f"{CL:.0%} CL interval for c")
print(f"  calibrated by toys  {found.unconditional}")
print(f"  by Wilks's theorem  {found.asymptotic}")

# With one count, the toys' construction can be summed exactly, which makes its coverage quick to find.
truths = [0.1, 0.4, 0.7, 1.2]
print("Coverage at c =      " + "".join(f"{c:7.1f}" for c in truths))
for words, method in ("calibrated", "likelihood_ratio"), ("Wilks's", "profile"):
    curve = hs.coverage(analysis, method=method, cl=CL, mu=truths, workers=1).curves[method]
    print(f"  {words:19}" + "".join(f"{share:7.1%}" for share in curve.overall))
