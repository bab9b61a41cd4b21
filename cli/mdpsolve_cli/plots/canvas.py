"""One look for every picture, and one safe way to save it.

with picture(path, columns=2) as (left, right):
    left.plot(x, y, label=label(name), **series(0))
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdpsolve.errors import needs_extra
from mdpsolve.files import check_writable, replacing
from mdpsolve_cli.views.text import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf")
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's palette, which stays distinct under colour blindness, with grey for its faint yellow."""
DASHES = ("-", "--", ":", "-.")
INK, MUTED, FAINT = "#222222", "#666666", "#E6E6E6"
PANEL = (5.2, 3.6)
"""Inches."""

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": INK,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.titlesize": 13,
    "figure.titleweight": "bold",
    "font.size": 10,
    "grid.color": FAINT,
    "image.cmap": "viridis",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "savefig.dpi": 150,
    "svg.hashsalt": "mdpsolve",  # With no date either, the same picture gives the same file.
    "text.color": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


def check_picture(path: Path, suffixes: tuple[str, ...] = SUFFIXES) -> None:
    """Refuse before a long run what would fail after it."""
    check_writable(path, suffixes)
    with needs_extra("plot", "Plotting"):
        import matplotlib  # noqa: F401


@contextmanager
def canvas(rows: int = 1, columns: int = 1, panel: tuple[float, float] = PANEL) -> Iterator[list["Axes"]]:
    """A grid of panels in the house style, row by row. Save their figure before the block ends."""
    with needs_extra("plot", "Plotting"):
        from matplotlib import style
        from matplotlib.figure import Figure
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # A name in a script that the font lacks.
        figure = Figure(figsize=(panel[0] * columns, panel[1] * rows), layout="constrained")
        yield list(figure.subplots(rows, columns, squeeze=False).flat)


@contextmanager
def picture(
    path: Path | None, rows: int = 1, columns: int = 1, title: str = "", panel: tuple[float, float] = PANEL
) -> Iterator[list["Axes"]]:
    """A `canvas` that is saved, atomically and in the format of the path's ending, if the block succeeds."""
    if path:
        check_writable(path, SUFFIXES)
    with canvas(rows, columns, panel) as panels:
        figure = figure_of(panels[0])
        if title:
            figure.suptitle(label(title, 55 * columns), x=0.01, horizontalalignment="left")
        yield panels
        if path is None:
            return
        with replacing(path) as scratch:
            undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
            figure.savefig(scratch, metadata=undated.get(path.suffix.lower()))


def figure_of(panel: "Axes") -> "Figure":
    return panel.figure.figure


def label(text: str, most: int = 40) -> str:
    """Users' text as matplotlib must be given it. It takes `$` for mathematics, and hides a label that starts `_`."""
    shown = shortened(text, most).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + shown if shown.startswith("_") else shown


def series(index: int) -> dict[str, Any]:
    """The colour and dashes of the line with this number."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index // len(COLOURS) % len(DASHES)]}
