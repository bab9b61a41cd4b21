"""A picture of a solution: its values and its policy, over the states' own variables where there are one or two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mdpsolve.criteria.interval import UNKNOWN
from mdpsolve.errors import InputError
from mdpsolve.kinds.solution import Solution
from mdpsolve.model.names import Names
from mdpsolve.model.policy import Policy, Schedule, as_mixture, selector
from mdpsolve.numerics.arrays import Array, Bools, Floats, Ints
from mdpsolve_cli.plots.canvas import COLOURS, FAINT, INK, figure_of, label, picture
from mdpsolve_cli.views import compass
from mdpsolve_cli.views.slices import Slice
from mdpsolve_cli.views.text import counted, figure, inform, per_step, question

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

MOST_TICKS = 24
MOST_CELLS = 20_000_000
MOST_STEPS = 200
MOST_CURVES = 6
FEW_POINTS = 60


@dataclass(frozen=True)
class Scale:
    """A quantity by state: numbers, or positions among names. NaN where there is none."""

    title: str
    at: Floats
    names: Sequence[str] | None = None

    @classmethod
    def of(cls, title: str, cells: Array) -> Self:
        if cells.dtype.kind in "iuf":
            return cls(title, np.where(np.isfinite(cells), cells, np.nan))
        names, first, positions = np.unique(cells.astype(str), return_index=True, return_inverse=True)
        order = np.argsort(first)  # As the model lists them, not by the alphabet.
        return cls(title, np.argsort(order)[positions].astype(float), names[order].tolist())

    def mark(self, axis: "Axis") -> None:
        axis.set_label_text(label(self.title))
        if self.names is not None and (len(self.names) <= MOST_TICKS or not self.names[-1].isdecimal()):
            shown = range(0, len(self.names), -(-len(self.names) // MOST_TICKS))
            texts = [label(self.names[index], 24) for index in shown]
            crowded = axis.axis_name == "x" and sum(map(len, texts)) > 40  # type: ignore[attr-defined]
            slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if crowded else {}
            axis.set_ticks(shown, texts, **slant)
        elif not np.nansum(self.at % 1):
            axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def plot_solution(path: Path | None, solution: Solution, at: Slice | None = None) -> "Figure | None":
    if solution.model.observed is not None:
        raise InputError("a network has no table to plot.")
    if (answer := solution.mixture or solution.policy) is None or solution.model.terminal.all():
        inform("There is no policy to draw" + (f", so {path} is not written." if path else "."))
        return None
    model, (weight, policy) = solution.model, max(as_mixture(answer), key=lambda part: part[0])
    states, places, where = _places(at := at or Slice.of(model))
    rules = policy.rule if isinstance(policy, Schedule) else policy.rule[None]
    rules = rules if at.step is None else rules[at.step][None]
    lying = compass.orientation(model, states, [place.title for place in places]) if len(places) == 2 else None
    places = places[::-1] if lying and lying[0] != places[0].title else places
    count = min(len(rules), MOST_STEPS, max(MOST_CELLS // len(model.states), 1)) if len(places) == 1 else 1
    steps = np.linspace(0, len(rules) - 1, count).round().astype(int)
    choices = _choices(model.actions, np.concatenate([Policy(model, rules[step]).actions[states] for step in steps]))
    mixing = np.diff(selector(model.first, rules[0]).indptr)[states] > 1
    heading = "Policy" if weight == 1 else f"Policy drawn {weight:.0%} of the time"
    heading += " at the first decision" if len(rules) > count == 1 else ""
    title = ("" if solution.status == "optimal" else f"[{solution.status}] ") + f"{model.name}: {question(model)}"
    panels = len(choices) + (solution.values is not None)
    with picture(path, *((2, 2) if panels == 4 else (1, panels)), title, (5.4, 4.0)) as grid:
        for axes, choice in zip(grid, choices, strict=False):
            axes.set_title(label(heading + where, 60))
            if count == 1:
                _draw(axes, places, choice, mixing)
            else:
                state = replace(places[0], at=np.tile(places[0].at, count))
                _heat_map(axes, Scale.of("decision", np.repeat(steps, len(states))), state, choice)
        if (known := solution.known_values_at(at.step or 0)) is not None:
            heading, values = _values(solution, known, states)
            grid[-1].set_title(label(heading + where, 60))
            _draw(grid[-1], places, values, None)
        if lying:
            _point(grid[:panels], places, choices[0], compass.arrows(model), *lying[2:])
    return figure_of(grid[0])


def _point(
    grid: Sequence["Axes"], places: Sequence[Scale], choice: Scale, arrows: dict[str, str], left: bool, up: bool
) -> None:
    """Lay the maps as the moves say, and draw each move in the first."""
    for axes in grid:
        axes.xaxis.set_inverted(left)
        axes.yaxis.set_inverted(not up)
    size = 170 / max(len(np.unique(place.at)) for place in places)
    for x, y, taken in zip(places[0].at, places[1].at, choice.at, strict=True) if size > 4 and choice.names else ():
        if not math.isnan(taken) and choice.names and (arrow := arrows.get(choice.names[int(taken)])):
            grid[0].text(x, y, arrow, ha="center", va="center", color="white", size=min(size, 18))


def _values(solution: Solution, values: Floats, states: Ints) -> tuple[str, Scale]:
    noun = "cost" if solution.model.objective == "min" else "value"
    if solution.model.criterion == "average":
        # One gain for all states makes a flat picture. The bias is what tells them apart.
        if np.ptp(values) <= 1e-9 * np.abs(values).max() + (solution.tolerance or 0) and solution.bias is not None:
            return f"Bias, at {figure(solution.own_value or UNKNOWN, 5)} {per_step(solution.model)}", Scale.of(
                f"relative {noun}", solution.bias[states]
            )
        noun += f" {per_step(solution.model)}"
    infinite = int(np.isinf(values[states]).sum())
    missing = f" (infinite in {counted(infinite, 'state')})" if infinite else ""
    unproven = int(np.isnan(values[states]).sum())
    missing += f" (unproven in {counted(unproven, 'state')})" if unproven else ""
    return noun.capitalize() + missing, Scale.of(noun, values[states])


def _places(at: Slice) -> tuple[Ints, list[Scale], str]:
    """The states to draw, the one or two scales that tell them apart, and words for any slice that was taken."""
    names, flat = at.layout.states, at.flat()
    if not (free := flat.free()) or math.prod(free.values()) > MOST_CELLS:
        listed = names if len(at.states) == len(names) else names.take(at.states)
        return at.states, [Scale("state", np.arange(len(listed), dtype=float), listed)], at.words and f" at {at.words}"
    scales = [Scale.of(name, names.column(name, flat.states)) for name in free]
    return flat.states, scales, flat.words and f" at {flat.words}"


def _choices(actions: Names, taken: Ints) -> list[Scale]:
    """The action in each state: one scale for each of its variables, if it has up to three."""
    used = np.unique(taken[taken >= 0])
    columns = actions.columns(used) if 1 <= len(actions.variables) <= 3 else {}
    if not columns:
        names = actions.take(used)
        whole = len(names) > 2 and all(name.isdecimal() and len(name) < 16 for name in names)
        columns = {"action": np.array(list(map(int, names))) if whole else np.array(names, object)}
    position = np.where(taken >= 0, np.searchsorted(used, taken), len(used))
    scales = [Scale.of(name, cells) for name, cells in columns.items()]
    return [Scale(scale.title, np.append(scale.at, np.nan)[position], scale.names) for scale in scales]


def _draw(axes: "Axes", places: Sequence[Scale], shown: Scale, mixing: Bools | None) -> None:
    """`mixing` marks the states in which a policy randomises, and is None for values."""
    by_size = sorted(places, key=lambda scale: -len(np.unique(scale.at)))
    sizes = [len(np.unique(scale.at)) for scale in by_size]
    if len(places) == 2 and not (shown.names is None and sizes[1] <= MOST_CURVES and sizes[0] > MOST_TICKS):
        x, y = places
        _heat_map(axes, x, y, shown)
    else:
        x, y = by_size[0], shown
        _curves(axes, x, y, by_size[1] if len(places) == 2 else None, stepped=mixing is not None)
    if mixing is not None and mixing.any():
        ring: dict[str, Any] = {"markerfacecolor": "none", "markersize": 11 if mixing.sum() <= FEW_POINTS else 3}
        for colour, width in (("white", 2.5), (INK, 1.0)):  # One of the two shows on any colour.
            axes.plot(x.at[mixing], y.at[mixing], "o", color=colour, markeredgewidth=width, rasterized=True, **ring)
        axes.set_title(axes.get_title("left") + "\nRinged states randomise; the likeliest action is shown", size=10)


def _curves(axes: "Axes", x: Scale, y: Scale, levels: Scale | None, stepped: bool) -> None:
    """One curve, or one for each level of a second variable."""
    for level in np.unique(levels.at) if levels else [0]:
        states = np.flatnonzero(levels.at == level) if levels else np.arange(len(x.at))
        states, few = states[np.argsort(x.at[states])], len(states) <= FEW_POINTS
        joined = x.names is None  # States that are only named have no order.
        axes.plot(
            x.at[states],
            y.at[states],
            marker="o" if few else "" if joined else ".",
            markersize=5,
            linestyle="-" if joined else "none",
            drawstyle="steps-mid" if stepped and few else "default",
            rasterized=len(states) > 5000,
            label=label(levels.names[int(level)]) if levels and levels.names else f"{level:g}",
        )
    if levels:
        axes.legend(title=label(levels.title))
    x.mark(axes.xaxis)
    y.mark(axes.yaxis)
    axes.margins(0.06, 0.1)


def _heat_map(axes: "Axes", x: Scale, y: Scale, shown: Scale) -> None:
    from matplotlib import colormaps, colors

    (across, column), (up, row) = np.unique(x.at, return_inverse=True), np.unique(y.at, return_inverse=True)
    cells = np.full((len(up), len(across)), np.nan)
    cells[row, column] = shown.at
    if shown.names is None:
        mesh = axes.pcolormesh(_edges(across), _edges(up), cells, rasterized=True)
    else:
        count = max(len(shown.names), 1)
        palette = colors.ListedColormap(COLOURS[:count]) if count <= 6 else colormaps["viridis"].resampled(count)
        limits = colors.Normalize(-0.5, count - 0.5)
        mesh = axes.pcolormesh(_edges(across), _edges(up), cells, cmap=palette, norm=limits, rasterized=True)
    bar = figure_of(axes).colorbar(mesh, ax=axes)
    bar.ax.spines[:].set_visible(False)
    axes.set_facecolor(FAINT)
    axes.grid(False)
    for scale, axis in ((x, axes.xaxis), (y, axes.yaxis), (shown, bar.ax.yaxis)):
        scale.mark(axis)
    if y.title in ("y", "row") and not (up % 1).any():  # The lines of a map count down from the top.
        axes.invert_yaxis()


def _edges(centres: Floats) -> Floats:
    """Half way between neighbours, and as far again at each end."""
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    return np.asarray(
        np.r_[centres[0] - halves[0], centres[:-1] + halves[: len(centres) - 1], centres[-1] + halves[-1]]
    )
