"""Pictures of a comparison: loss, regret and stopping against samples, and convergence against time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdpsolve.experiment.curves import Curve, curve
from mdpsolve.experiment.measure import Row
from mdpsolve.experiment.plan import Case, Entry
from mdpsolve.experiment.runner import ExperimentRunner
from mdpsolve.experiment.spec import labelled
from mdpsolve.numerics.arrays import Floats
from mdpsolve_cli.plots.canvas import DASHES, INK, MUTED, figure_of, label, picture, series
from mdpsolve_cli.views.comparison import brief, optimum_of
from mdpsolve_cli.views.text import inform

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

MOST_MODELS, MOST_OPTIONS = 4, 2
LOG_SPAN = 50
OPTIMUM = "optimum"
DOTS: dict[str, Any] = {"marker": "o", "markersize": 4}


@dataclass(frozen=True)
class Panel:
    title: str
    x: str
    y: str
    curves: dict[str, Curve]
    """By solver."""
    log_x: bool = True
    decades: int = 5
    """The most that y may span on a log scale; 0 for a linear one."""
    ticks: Sequence[str] = ()
    """Names for x = 0, 1, 2 and so on."""
    style: dict[str, Any] = field(default_factory=dict)
    is_apart: bool = False
    """Whether its lines are not single entrants, and so have a legend of their own."""
    levels: Collection[str] = ()
    """The lines that stand for one figure, which does not depend on x."""


def plot_comparison(path: Path | None, runner: ExperimentRunner, summaries: Sequence[Sequence[Row]]) -> "Figure":
    cases = runner.plan.cases
    if len(cases) == 1:
        return draw(path, runner, case_panels(runner, cases[0], summaries[0]), cases[0].label)
    rows = [overview_panels(cases, summaries)]
    for case, summary in zip(cases, summaries, strict=True) if len(cases) <= MOST_MODELS else ():
        for row in case_panels(runner, case, summary):
            rows.append([replace(panel, title=f"{case.label}: {panel.title}") for panel in row])
    if len(cases) > MOST_MODELS:
        inform("The plot shows the models side by side. For each one's curves, add --output report.html.")
    return draw(path, runner, rows, runner.experiment.name)


def case_panels(runner: ExperimentRunner, case: Case, summary: Sequence[Row]) -> list[list[Panel]]:
    """A row against each option that is swept, and one of curves."""

    def curves(learns: bool, x: str, y: str) -> dict[str, Curve]:
        limits = case.limits(y, optimum_of(summary))
        found = {e.label: curve(runner.rows_of(case, e), x, y, limits) for e in case.entries if e.learns == learns}
        return {name: line for name, line in found.items() if line and np.isfinite(line.y).any()}

    stops = {entry.label: line for entry in case.entries if (line := _stopping(runner, case, entry))}
    regrets, losses = curves(True, "samples", "regret"), curves(True, "samples", "loss")
    # Only a linear scale shows whether regret levels off, but it hides the differences among the best.
    ends = [line.y[-1] for line in regrets.values()] or [0.0]
    untraced = "" if case.settings.checkpoints else " (for curves, add --checkpoints 20)"
    steps = {"drawstyle": "steps-post"}
    panels = [
        Panel(f"Loss of the policy{untraced or ' so far'}", "samples", "loss", losses),
        Panel(
            "Estimate of the policy so far",
            "samples",
            "value",
            {} if losses else curves(True, "samples", "value"),
            False,
            0,
        ),
        Panel("Regret while learning", "samples", "regret", regrets, False, 5 * (max(ends) > LOG_SPAN * min(ends))),
        Panel("Stopping times", "samples", "share of runs stopped", stops, decades=0, style=steps),
        Panel(f"Convergence{untraced}", "seconds", "least gap so far", curves(False, "seconds", "gap"), decades=18),
    ]
    return [*option_panels(case, summary), [panel for panel in panels if panel.curves]]


def option_panels(case: Case, summary: Sequence[Row]) -> Iterator[list[Panel]]:
    """Final figures against an option. Entrants that differ in nothing else make one line, and the others a level."""
    rows, lines = {row["label"]: row for row in summary}, defaultdict[tuple[str, str], dict[float, Row]](dict)
    for entry in case.entries:
        for option, amount in entry.numbers.items() if entry.label in rows and not entry.misfit else ():
            others = {name: value for name, value in entry.options.items() if name != option}
            lines[option, labelled(entry.name, others)][amount] = rows[entry.label]
    swept = {key: dict(sorted(points.items())) for key, points in lines.items() if len(points) > 1}
    for option in list(dict.fromkeys(option for option, _ in swept))[:MOST_OPTIONS]:
        own = {name: points for (key, name), points in swept.items() if key == option}
        amounts = [amount for points in own.values() for amount in points]
        drawn = {row["label"] for points in own.values() for row in points.values()}
        learns = {entry.learns for entry in case.entries if entry.label in drawn}
        levels = {
            entry.label: dict.fromkeys((min(amounts), max(amounts)), rows[entry.label])
            for entry in case.entries
            if entry.label in rows.keys() - drawn and entry.learns in learns and not entry.misfit
        }
        panels = []
        for title, y in {"Loss": "loss", "Estimate": "value", "Regret": "regret", "Time": "seconds"}.items():
            curves = {
                name: line
                for name, points in (own | levels).items()
                if y != "value" or all(row["loss"] is None for row in points.values())
                if np.nan_to_num((line := _through(points, y)).y, posinf=0, neginf=0).any()
            }
            if curves.keys() & own:
                decades = 0 if y == "value" else 5
                panel = Panel(f"{title} against {option}", option, y, curves, decades=decades, style=DOTS)
                panels.append(replace(panel, is_apart=True, levels=levels))
        yield panels


def _through(points: dict[float, Row], figure: str) -> Curve:
    ends = (figure, f"{figure}_low", f"{figure}_high")
    return Curve(
        np.array(list(points), float), *np.array([[row[end] for row in points.values()] for end in ends], float)
    )


def overview_panels(cases: Sequence[Case], summaries: Sequence[Sequence[Row]]) -> list[Panel]:
    """Figures against the one number that is swept, or else against the models in turn."""
    varied = {name for case in cases for name, value in case.swept.items() if value != cases[0].swept.get(name)}
    swept = [case.swept.get(next(iter(varied))) for case in cases] if len(varied) == 1 else [None]
    numeric = all(isinstance(value, Real) for value in swept) and len(set(swept)) == len(cases)
    x = np.array(swept if numeric else range(len(cases)), float)
    order, by_label = np.argsort(x), [{row["label"]: row for row in summary} for summary in summaries]

    def line(points: Sequence[Sequence[float | None]]) -> Curve:
        return Curve(x[order], *np.array(points, float)[order].T)

    def curves(figure: str) -> dict[str, Curve]:
        parts = (figure, f"{figure}_low", f"{figure}_high")
        return {
            name: line([[rows.get(name, {}).get(part) for part in parts] for rows in by_label])
            for name in dict.fromkeys(chain(*by_label))
        }

    optima = {OPTIMUM: line([(optimum_of(summary), None, None) for summary in summaries])} if varied else {}
    losses = {name: line for name, line in curves("loss").items() if (line.y > 0).any()}
    panels = [("Optimum", "value", optima), ("Loss at the end", "loss", losses), ("Time", "seconds", curves("seconds"))]
    ticks = [] if numeric else [case.label for case in cases]
    style = DOTS | ({} if numeric else {"linestyle": "none"})
    return [
        Panel(title, varied.copy().pop() if numeric else "", y, shown, False, 0 if y == "value" else 7, ticks, style)
        for title, y, lines in panels
        if (shown := {name: line for name, line in lines.items() if np.isfinite(line.y).any()})
    ]


def draw(path: Path | None, runner: ExperimentRunner, rows: Sequence[Sequence[Panel]], title: str = "") -> "Figure":
    """Rows of panels over one legend. A solver looks the same in every picture of an experiment."""
    rows = [row for row in rows if row]
    if len(rows) == 1 and len(rows[0]) == 4:
        rows = [rows[0][:2], rows[0][2:]]
    entrants = dict.fromkeys(entry.label for case in runner.plan.cases for entry in case.entries if not entry.misfit)
    names = [
        name for name in entrants if any(name in panel.curves and not panel.is_apart for row in rows for panel in row)
    ]
    looks = {OPTIMUM: {"color": MUTED}} | {name: series(index) for index, name in enumerate(entrants)}
    count, columns = max(len(rows), 1), max(map(len, rows), default=1)
    across = max(1, int(58 * max(columns, 1.3) // (max((len(label(name, 60)) for name in names), default=0) + 8)))
    size = (6.8 if columns == 1 else 5.0, 3.6 + 0.24 * -(-len(names) // across) / count)
    with picture(path, count, columns, title, size) as grid:
        for axes in grid:
            axes.set_axis_off()
        if not rows:
            grid[0].text(0.5, 0.5, "No run has figures to draw.", horizontalalignment="center")
        for number, row in enumerate(rows):
            for axes, panel in zip(grid[number * columns :], row, strict=False):
                _draw_panel(axes, panel, looks)
        handles = [grid[0].plot([], [], label=label(name, 60), **looks[name])[0] for name in names]
        if handles:
            figure_of(grid[0]).legend(handles=handles, loc="outside lower center", ncols=across)
    return figure_of(grid[0])


def _draw_panel(axes: "Axes", panel: Panel, looks: dict[str, dict[str, Any]]) -> None:
    axes.set_axis_on()
    axes.set(title=label(panel.title, 58), xlabel=label(panel.x), ylabel=panel.y)
    lines = panel.curves.values()
    if panel.is_apart:
        looks = {
            name: looks[name] | {"label": label(name)}
            if name in panel.levels
            else {
                "color": (INK, MUTED)[index // len(DASHES) % 2],
                "linestyle": DASHES[index % len(DASHES)],
                "label": label(name),
            }
            for index, name in enumerate(panel.curves)
        }
    _choose_scale(axes.xaxis, axes.set_xscale, np.concatenate([line.x for line in lines]), 18 * panel.log_x)
    _choose_scale(axes.yaxis, axes.set_yscale, np.concatenate([line.y for line in lines]), panel.decades)
    for name, line in panel.curves.items():
        style = {} if name in panel.levels else panel.style or DOTS | {"markevery": [-1]}
        axes.plot(line.x, np.where(np.isfinite(line.y), line.y, np.nan), **(looks[name] | style))
    floor = axes.get_ylim()[0] if axes.get_yscale() != "linear" else -np.inf
    for name, line in panel.curves.items():
        if panel.ticks:
            axes.vlines(line.x, line.low.clip(floor), line.high, color=looks[name]["color"], alpha=0.4)
        else:
            axes.fill_between(line.x, line.low.clip(floor), line.high, color=looks[name]["color"], alpha=0.15, lw=0)
    if floor > -np.inf:
        axes.set_ylim(bottom=max(floor, -0.1 * getattr(axes.yaxis.get_transform(), "linthresh", np.inf)))
    if panel.is_apart:
        axes.legend(fontsize="small")
    if panel.ticks:
        shown = range(0, len(panel.ticks), -(-len(panel.ticks) // 12))
        axes.set_xticks(shown, [label(panel.ticks[i], 32) for i in shown], rotation=25, horizontalalignment="right")


def _choose_scale(axis: "Axis", set_scale: Callable[..., None], amounts: Floats, decades: int) -> None:
    """A log scale of up to so many decades, if the amounts span enough for one."""
    amounts = amounts[np.isfinite(amounts)]
    positive = amounts[amounts > amounts.max() / 10**decades] if amounts.min() >= 0 else amounts[:0]
    if not (len(positive) and positive.max() > LOG_SPAN * positive.min()):
        axis.set_major_formatter(lambda amount, _: brief(amount, 6))
        axis.get_major_locator().set_params(nbins=6)  # type: ignore[call-arg]
    elif len(positive) == len(amounts):
        set_scale("log")
        axis.set_minor_formatter("")
    else:
        # Optimal policies lose nothing at all, so the scale turns linear at its foot.
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.6)


def _stopping(runner: ExperimentRunner, case: Case, entry: Entry) -> Curve | None:
    """The share of runs that had stopped with a claim, by samples."""
    runs = [(row["samples"], row["epsilon"] is not None) for row in runner.rows_of(case, entry) if row["samples"]]
    if not (stops := sorted(samples for samples, claimed in runs if claimed)):
        return None
    x = np.array([stops[0], *stops, 1.1 * max(samples for samples, _ in runs)], float)
    unknown = np.full(len(x), np.nan)
    return Curve(x, np.arange(len(x)).clip(max=len(stops)) / len(runs), unknown, unknown)
