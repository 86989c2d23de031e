"""For ROOT's Python: the fit that the benchmarks time in RooFit."""

import sys

import ROOT


def migrad(nll) -> None:
    """MIGRAD at strategy 0, from the values that the parameters have."""
    minimizer = ROOT.RooMinimizer(nll)
    minimizer.setPrintLevel(-1)
    minimizer.setStrategy(0)
    if minimizer.minimize("Minuit2", "Migrad") > 1:
        print("RooFit's fit did not converge", file=sys.stderr)
