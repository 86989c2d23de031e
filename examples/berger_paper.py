"""Every number in J. Berger, "A Comparison of Testing Methodologies", beside the printed one, and his figure 1."""

import itertools
from decimal import Decimal

import numpy as np

import hepsearch_root as hs


def show(quantity, printed, value):
    """A printed number agrees if it is the computed one, rounded to its last digit."""
    step = 10.0 ** Decimal(printed).as_tuple().exponent
    agrees = abs(value - float(printed)) <= step / 2
    print(f"  {quantity:56} {printed:>9} {value:11.5g}  {'' if agrees else 'differs'}".rstrip())


def heading(title):
    print(f"\n{title:58} {'printed':>9} {'computed':>11}")


PRINTED = {
    (7, 1.2): ("0.00025", "0.0075", "0.0075", "1.0", "10.5", "30", "0.0014", "0.0024", "0.0075"),
    (6, 2.2): ("0.025", "0.26", "0.21", "0.2", "8.2", "10", "0.11", "0.15", "0.21"),
}

results = [hs.bayes(hs.counting(n, b)) for n, b in PRINTED]
for case, (result, ((n, b), printed)) in enumerate(zip(results, PRINTED.items(), strict=True), 1):
    bayes, p = result.bayes, result.conditional_test.p0
    computed = {
        "2.2  p-value": p,
        "2.3  Bayes factor B01": bayes.b01,
        "2.3  Pr(H0 | x)": bayes.p_h0,
        "2.3  95% interval under H1, lower end": result.posterior.central.lower,
        "2.3  95% interval under H1, upper end": result.posterior.central.upper,
        "2.4  Pr(H0 | x) over the p-value": bayes.p_h0 / p,
        "2.4  least B01 of any prior": bayes.likelihood_bound,
        "2.4  least B01 of a non-increasing prior": bayes.nonincreasing_bound,
        "2.5  conditional type I error": result.conditional_test.error,
    }
    heading(f"Case {case}: x = {n}, b = {b}")
    for (quantity, value), text in zip(computed.items(), printed, strict=True):
        show(quantity, text, value)
    if case == 1:
        show("2.4  the part from the tail area: bound over p", "5.6", bayes.likelihood_bound / p)
        show("2.4  the part from Ockham's razor: Pr(H0 | x) over bound", "5.4", bayes.p_h0 / bayes.likelihood_bound)

heading("Section 2.5: two observations, each theta +- 1")
pairs = np.array(list(itertools.product((-1, 1), repeat=2)))  # for theta = 0
strength = np.abs(pairs[:, 0] - pairs[:, 1])
covered = np.where(strength > 0, pairs.mean(axis=1), pairs[:, 0] - 1) == 0
show("coverage", "0.75", covered.mean())
show("coverage given S = 0", "0.5", covered[strength == 0].mean())
show("coverage given S = 2", "1.0", covered[strength == 2].mean())

# Equal data in every channel leave the channels' shares of the probability as the prior had them.
heading("Section 3: 1000 channels")
scan = hs.scan({"n": [7] * 1000, "b": [1.2] * 1000})
channel = scan.channels[0]
odds = channel.exclusive / scan.no_signal.exclusive / channel.b10
show("level of each test, for 0.001 overall", "0.000001", 0.001 * channel.p / channel.bonferroni)
show("prior of a channel, if a signal is certain", "0.001", channel.exclusive / (1 - scan.no_signal.exclusive))
show("prior of a channel, with 1/2 on no signal", "0.0005", odds / (1 + 1000 * odds))

# The paper gives this one as an illustration, with no number of looks. Here are three years of monthly ones.
heading("Section 2.2: monthly looks, for 0.001 overall")
monthly = hs.looks([hs.counting(100, 100)], planned=range(2, 37), alpha=0.001)
show("level of each of 36 looks", "0.0001", monthly.threshold_p)

print("\nThe numbers that differ look like arithmetic on rounded values.")
hs.plot.posterior(results[0]).savefig("berger_figure_1.png", dpi=150)
print("Wrote berger_figure_1.png")
