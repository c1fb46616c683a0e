"""The chart of how EM converged. It holds no names."""

from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np

_INK, _PALE, _GREY = "#1f5fa8", "#c9731a", "#59636e"
_LEAST_GAP = 1e-4  # As in the test of whether two starts agree.


def convergence(run: Mapping[str, Any]) -> str | None:
    """An SVG image as a data URI; None where there was no climb to show."""
    trace = np.array([each for each in run.get("trace", ()) if each is not None])
    if len(trace) < 2:
        return None
    import matplotlib
    from matplotlib.figure import Figure

    ends = np.sort(run["starts"].get("objectives", []))[::-1]
    colours = dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _GREY)
    style: Any = {"axes.spines.top": False, "axes.spines.right": False, "axes.titlelocation": "left", "font.size": 9}
    with matplotlib.rc_context(style | colours | {"svg.hashsalt": "bnspark", "text.usetex": False}):
        figure = Figure(figsize=(10 if len(ends) > 1 else 5.5, 2.9), layout="constrained")
        curve, *others = figure.subplots(1, 1 + (len(ends) > 1), squeeze=False)[0]
        curve.plot(np.arange(len(trace)) + 1, trace.max() - trace, color=_INK, marker="." if len(trace) < 60 else "")
        curve.set(title="The best objective so far", xlabel="iterations done", ylabel="below the final one")
        for starts in others:
            is_best = np.arange(len(ends)) < run["starts"]["agreed"]
            starts.scatter(np.arange(len(ends)) + 1, ends[0] - ends, c=np.where(is_best, _INK, _PALE), s=18)
            starts.set(title="Where each start ended", xlabel="start, from the best", ylabel="below the best")
        for axes in (curve, *others):
            axes.set_yscale("symlog", linthresh=_LEAST_GAP)
            axes.set_ylim(max(axes.dataLim.y1 * 4, 0.01), -_LEAST_GAP / 2)
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.grid(axis="y", alpha=0.25)
        figure.savefig(image := BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()
