"""What formulas and contours cost, on the ATLAS four-top likelihood.

Usage: OMP_NUM_THREADS=1 python benchmarks/formulas.py

Times are CPU time. Each job starts from the loaded description, and compiles its model.
"""

from dataclasses import replace

import numpy as np
from timing import MODELS, warm_seconds

import hepsearch_root as hs
from hepsearch_root.fitting.fitter import Fitter
from hepsearch_root.model.description import Scale
from hepsearch_root.model.edits import with_samples
from hepsearch_root.model.formulas import Operation

TOYS = 400


def as_formula(sample):
    """The same sample, with each plain factor x written as (x + x) / 2, so that it runs on the tape."""
    effects = [
        Scale(Operation("multiply", (0.5, Operation("add", (x.value, x.value))))) if isinstance(x, Scale) else x
        for x in sample.modifiers
    ]
    return replace(sample, modifiers=tuple(effects))


def toy_fit_seconds(workspace: hs.Workspace) -> float:
    model = workspace.model
    toys = model.sample(model.start, np.random.default_rng(0), TOYS)
    return warm_seconds(lambda: Fitter(model).fit(toys, model.start), 7) / TOYS


def main() -> None:
    workspace = hs.load(MODELS["four tops"])
    plain = toy_fit_seconds(workspace)
    taped = toy_fit_seconds(with_samples(workspace, as_formula))
    print(f"toy fit: {1e3 * plain:.3f} ms with {len(workspace.model.layout.tape_code)} operations on the tape")
    print(f"  with every factor as a formula: {taped / plain:.2f} times that")

    limit = warm_seconds(lambda: hs.limit(replace(workspace), engine="asymptotic", workers=1), 5)
    print(f"asymptotic limit with bands: {limit:.3f} s")
    free = [x.name for x in workspace.parameters[1:] if not (x.fixed or x.is_constrained)]
    for name in free:

        def contour(name: str = name):
            return hs.contour(workspace, poi=[workspace.poi, name], engine="asymptotic", workers=1)

        seconds = warm_seconds(contour, 3)
        print(f"contour against {name}: {seconds / limit:.1f} limits, {contour().regions.fits} fits", flush=True)


if __name__ == "__main__":
    main()
