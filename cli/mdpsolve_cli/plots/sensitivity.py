"""A sensitivity analysis as a picture: a tornado, and beside it the spread."""

from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mdpsolve.experiment.sensitivity import Sensitivity
from mdpsolve.numerics.arrays import Floats
from mdpsolve_cli.plots.canvas import COLOURS, MUTED, figure_of, label, picture, series

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_sensitivity(path: Path | None, found: Sensitivity) -> "Figure":
    noun, base = "cost" if found.base.model.objective == "min" else "value", found.base.value or 0.0
    curves = dict(_curves(found))
    with picture(path, columns=2, title=f"{found.base.model.name}: sensitivity of the optimal {noun}") as panels:
        tornado, spread = panels
        _tornado(tornado, curves, base, found.seed is not None)
        tornado.set(xlabel=f"optimal {noun}")
        if found.seed is None:
            for index, (name, (x, y)) in enumerate(curves.items()):
                spread.plot(
                    x if len(curves) == 1 else (x - x[0]) / (np.ptp(x) or 1), y, label=label(name), **series(index)
                )
            spread.axhline(base, color=MUTED, linewidth=1)
            across = label(next(iter(curves))) if len(curves) == 1 else "share of the way through each range"
            spread.set(title="Along each range", xlabel=across, ylabel=f"optimal {noun}")
        else:
            values = [run["value"] for run in found.runs if run["status"] == "optimal" and np.isfinite(run["value"])]
            spread.hist(values, "sqrt" if np.ptp(values or [0]) > 1e-9 * abs(base) else 1, color=COLOURS[0])
            spread.axvline(base, color=MUTED, linewidth=1, label="at the base values")
            spread.set(title="Over the draws", xlabel=f"optimal {noun}", ylabel="draws")
        if found.seed is not None or len(curves) > 1:
            spread.legend()
    return figure_of(spread)


def _curves(found: Sensitivity) -> Iterator[tuple[str, Floats]]:
    """For each parameter that is one number, its values in order and the optimum at each."""
    for name in found.parameters:
        points = [(run["parameters"][name], run["value"]) for run in found.of(name) if run["status"] == "optimal"]
        if points := sorted((x, y) for x, y in points if isinstance(x, Real) and np.isfinite(y)):
            yield name, np.array(points, float).T


def _tornado(panel: "Axes", curves: dict[str, Floats], base: float, is_drawn: bool) -> None:
    def ends(y: Floats) -> tuple[float, float]:
        count = max(len(y) // 5, 1) if is_drawn else 1
        return float(y[:count].mean()), float(y[-count:].mean())

    bars = sorted(((name, ends(y)) for name, (_, y) in curves.items()), key=lambda bar: np.ptp([base, *bar[1]]))[-20:]
    words = ("lowest fifth of its draws", "highest fifth") if is_drawn else ("its lowest value", "its highest")
    for side, offset in enumerate((0.15, -0.15)):
        widths = [own[side] - base for _, own in bars]
        panel.barh(np.arange(len(bars)) + offset, widths, 0.3, left=base, color=COLOURS[side], label=words[side])
    panel.axvline(base, color=MUTED, linewidth=1)
    panel.use_sticky_edges = False
    panel.set_yticks(range(len(bars)), [label(name) for name, _ in bars])
    panel.set(title="By parameter", ylim=(-1, len(bars)))
    panel.grid(axis="y", visible=False)
    panel.legend(loc="lower center", ncols=2, frameon=True, edgecolor="white", framealpha=1)
