"""Write the ROOT file of the `h4l` example from the table of yields beside this script.

Usage: python data/make_h4l.py [OUT.root]
"""

import csv
import sys
from pathlib import Path

import numpy as np

from hepsearch_root.io.histograms import Axis, from_values, to_th1
from hepsearch_root.io.rootfile import create_root

TABLE = Path(__file__).with_name("h4l_yields_by_channel.csv")
PACKAGED = TABLE.parent.parent / "hepsearch_root" / "examples" / "h4l" / "h4l.root"
SAMPLES = {"higgs": "higgs125", "zz": "zz", "dy": "dy", "ttbar": "ttbar"}


def main(out: Path) -> None:
    lines = TABLE.read_text(encoding="utf-8").splitlines()
    rows = list(csv.DictReader(line for line in lines if not line.startswith("#")))
    with create_root(out) as file:
        file["credit"] = "\n".join(line.removeprefix("# ") for line in lines if line.startswith("#"))
        for channel in dict.fromkeys(row["channel"] for row in rows):
            own = [row for row in rows if row["channel"] == channel]
            column = {key: np.array([float(row[key]) for row in own]) for key in own[0] if key != "channel"}
            axes = (Axis(np.append(column["m4l_low_gev"], column["m4l_high_gev"][-1]), "m4l [GeV]"),)
            file[f"{channel}/data"] = to_th1(from_values(axes, column["observed"], column["observed"], "data"))
            for sample, key in SAMPLES.items():
                histogram = from_values(axes, column[key], column[f"{key}_mcstat"] ** 2, sample)
                file[f"{channel}/{sample}"] = to_th1(histogram)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else PACKAGED)
