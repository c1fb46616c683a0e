"""The chart of how EM converged. It holds no names."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np

from bnspark.records import RunRecord

_INK, _PALE, _GREY = "#1f5fa8", "#c9731a", "#59636e"
_LEAST_GAP = 1e-4  # As in the test of whether two starts agree.


def draw_convergence(run: RunRecord) -> str | None:
    """An SVG image as a data URI; None where there was no climb to show."""
    trace = np.array([objective for objective in run.get("trace", ()) if objective is not None])
    if len(trace) < 2:
        return None
    import matplotlib
    from matplotlib.figure import Figure

    ends = np.sort(run["starts"].get("objectives", []))[::-1]
    colours = dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _GREY)
    style: Any = {"axes.spines.top": False, "axes.spines.right": False, "axes.titlelocation": "left", "font.size": 9}
    with matplotlib.rc_context(style | colours | {"svg.hashsalt": "bnspark", "text.usetex": False}):
        shows_starts = len(ends) > 1
        figure = Figure(figsize=(10 if shows_starts else 5.5, 2.9), layout="constrained")
        panels = figure.subplots(1, 2 if shows_starts else 1, squeeze=False)[0]
        curve = panels[0]
        curve.plot(np.arange(len(trace)) + 1, trace.max() - trace, color=_INK, marker="." if len(trace) < 60 else "")
        curve.set(title="The best objective so far", xlabel="iterations done", ylabel="below the final one")
        if shows_starts:
            starts = panels[1]
            is_best = np.arange(len(ends)) < run["starts"]["agreed"]
            starts.scatter(np.arange(len(ends)) + 1, ends[0] - ends, c=np.where(is_best, _INK, _PALE), s=18)
            starts.set(title="Where each start ended", xlabel="start, from the best", ylabel="below the best")
        for axes in panels:
            axes.set_yscale("symlog", linthresh=_LEAST_GAP)
            axes.set_ylim(max(axes.dataLim.y1 * 4, 0.01), -_LEAST_GAP / 2)
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.grid(axis="y", alpha=0.25)
        image = BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()
