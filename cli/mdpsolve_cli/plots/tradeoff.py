"""A trade-off curve as a picture: the optimum, and beside it the price, which is its slope."""

from pathlib import Path
from typing import TYPE_CHECKING

from mdpsolve.api.tradeoff import Tradeoff
from mdpsolve_cli.plots.canvas import COLOURS, INK, MUTED, figure_of, label, picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BOUNDS = {"max": "upper bound on", "min": "lower bound on", "both": "required value of"}


def plot_tradeoff(path: Path | None, curve: Tradeoff) -> "Figure":
    noun = "cost" if curve.model.objective == "min" else "value"
    points = sorted(curve.points, key=lambda point: point.bound)
    proven = [point for point in points if point.status == "optimal"]
    unproven = [point for point in points if point.status != "optimal" and point.value is not None]
    infeasible = [point.bound for point in points if point.status == "infeasible"]
    own = (
        curve.bound
        if curve.bound is not None and points and points[0].bound <= curve.bound <= points[-1].bound
        else None
    )
    with picture(path, columns=2, title=f"{curve.model.name}: {noun} against {curve.signal}") as panels:
        titles = (f"Optimal {noun}", "Price of the bound")
        for panel, figure, title, colour in zip(panels, ("value", "price"), titles, COLOURS, strict=False):
            for chosen, style in (
                (proven, {"markersize": 4}),
                (unproven, {"linestyle": "", "markerfacecolor": "white", "label": "not proven optimal"}),
            ):
                if chosen:
                    heights = [getattr(point, figure) for point in chosen]
                    panel.plot([point.bound for point in chosen], heights, marker="o", color=colour, **style)
            if infeasible:
                full_height = panel.get_xaxis_transform()
                panel.vlines(infeasible, 0, 1, MUTED, "dotted", label="infeasible", transform=full_height)
            if own is not None:
                panel.axvline(own, color=INK, linewidth=1, linestyle="dashed", label="the model's bound")
            panel.set(title=title, xlabel=f"{BOUNDS[curve.side]} {label(curve.signal)}")
        prices = [point.price for point in points if point.price]
        if prices and max(prices) > 100 * min(prices):  # They can soar near the tightest bound.
            panels[1].set_yscale("symlog", linthresh=min(prices))
        if unproven or infeasible or own is not None:
            panels[0].legend()
    return figure_of(panels[0])
