"""Small datacards for tests, and the files that they need."""

import numpy as np

import hepsearch_root as hs
from hepsearch_root.io.histograms import Axis, from_values, to_th1
from hepsearch_root.io.rootfile import create_root

COUNTING = """\
imax 2
jmax 2
bin          ee   mm
observation  47   60
bin          ee   ee   ee   mm   mm   mm
process      sig  top  dy   sig  top  dy
process      0    1    2    0    1    2
rate         6    20   12   8    28   16
"""
"""Its next line is number 9."""

TEMPLATES = """\
shapes * * shapes.root $PROCESS $PROCESS_$SYSTEMATIC
bin          sr
observation  -1
bin          sr   sr   sr
process      sig  bkg  qcd
process      0    1    2
rate         -1   -1   -1
"""
"""Its next line is number 8."""

HISTOGRAMS = {
    "data_obs": [61, 30, 16, 9],
    "sig": ([1.0, 3.0, 5.0, 4.0], [0.1, 0.2, 0.2, 0.2]),
    "bkg": ([50.0, 24.0, 9.0, 3.0], [2.0, 1.5, 3.0, 1.6]),
    "qcd": ([8.0, 4.0, 1.0, 0.2], [1.0, 1.0, 0.2, 0.5]),
    "bkg_jesUp": [51.0, 28.0, 12.0, 5.0],
    "bkg_jesDown": [47.0, 22.0, 8.0, 1.0],
    "bkg_jerUp": [48.0, 25.0, 10.0, 3.05],
    "bkg_jerDown": [53.0, 22.0, 8.5, 2.48],
    "sig_jesUp": [0.5, 3.0, 5.5, 5.0],
    "sig_jesDown": [1.5, 3.2, 4.0, 3.5],
}
"""Contents, or contents and errors."""


def write_shapes(path, histograms):
    with create_root(path) as file:
        for name, given in histograms.items():
            contents, errors = given if isinstance(given, tuple) else (given, None)
            axis = Axis(np.arange(len(contents) + 1.0))
            variances = None if errors is None else np.square(errors)
            file[name] = to_th1(from_values((axis,), np.array(contents, dtype=float), variances, name))


def write_card(folder, text, name="card.txt", **histograms):
    """A card, and if it needs one, a shapes file with `HISTOGRAMS` and these in addition or in their place."""
    if "shapes.root" in text:
        write_shapes(folder / "shapes.root", HISTOGRAMS | histograms)
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def load_card(folder, text, **histograms):
    return hs.load(write_card(folder, text, **histograms))


def point_of(workspace, **values):
    """The starting point, with these parameters moved."""
    point = workspace.model.start.copy()
    for name, value in values.items():
        point[workspace.model.index(name)] = value
    return point


def expected(workspace, **values):
    return workspace.model.expected(point_of(workspace, **values))
