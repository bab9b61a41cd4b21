"""The core draws nothing. A result's `plot` and `save` find the command line's own functions by their entry points."""

from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from mdpsolve.files import path_text

Where: TypeAlias = str | PathLike[str] | None


def presented(view: str, path: Where, *shown: Any) -> Any:
    present = entry_points(group="mdpsolve.views")[view].load()
    return present(None if path is None else Path(path_text(path, "path")), *shown)
