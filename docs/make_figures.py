"""Draws the figures of the README and the tutorial: `python docs/make_figures.py`."""

import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import hepsearch_root as hs

DOCS = Path(__file__).parent
H4L = DOCS.parent / "hepsearch_root" / "examples" / "h4l" / "analysis.yml"


def save(figure: Figure, name: str) -> None:
    """With a palette, which makes the file a third of the size."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png", dpi=100)
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(DOCS / name, optimize=True)


result = hs.search(H4L, curves=True)
both = Figure(figsize=(11, 4.6), layout="constrained")
left, right = both.subplots(1, 2)
hs.plot.post_fit(result, ax=left)
hs.plot.cls(result, ax=right)
save(both, "h4l.png")
save(hs.plot.impacts(result, most=6), "h4l_impacts.png")

scan = hs.scan(
    H4L, masses="110:150:2", resolution="2%", engine="asymptotic", limits=False, bayes="none", global_toys=500
)
save(hs.plot.local_p(scan), "h4l_scan.png")
