"""What a run costs besides solving: reading JSON, memory, starting up and compiling."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import mdpsolve
from benchmarks import harness
from benchmarks.families import FAMILIES, generate

COMMAND = str(Path(sys.executable).with_name("mdpsolve"))
SOLVE = "import mdpsolve; mdpsolve.solve({!r})"


def seconds(*command: str, repeats: int = 9, **environment: str) -> float:
    settings = os.environ | environment
    return harness.best_time(lambda: subprocess.run(command, check=True, capture_output=True, env=settings), repeats, 9)


def saved(folder: Path, family: str, scale: float = 1.0) -> str:
    mdpsolve.save(generate(family, scale).model(), path := folder / f"{family}{scale}.json", transitions="npz")
    return str(path)


def times(folder: Path) -> Iterator[tuple[Any, ...]]:
    rng, path = np.random.default_rng(0), folder / "rows.json"
    rows = [
        {
            "state": f"s{pair // 4}",
            "action": f"a{pair % 4}",
            "reward": rng.random(),
            "next": dict(zip(names, chances, strict=True)),
        }
        for pair in range(100_000)
        for names in [[f"s{target}" for target in (rng.integers(25_000) + np.array([0, 7, 99])) % 25_000]]
        for chances in [rng.dirichlet(np.ones(3))]
    ]
    path.write_text(text := json.dumps({"discount": 0.9, "transitions": rows}))
    del rows
    ours, plain = harness.best_time(lambda: mdpsolve.load(path)), harness.best_time(lambda: json.loads(text))
    yield "Loading 100,000 JSON rows", ours, "`json.loads`", plain, ours / plain
    ours = seconds(COMMAND, "solve", "example:machine", "--solver", "lp")
    plain = seconds(sys.executable, "-c", "import scipy.optimize")
    yield "A small `lp` solve, whole process", ours, "importing `scipy.optimize`", plain, ours / plain


def memory(folder: Path, interpreter: int) -> Iterator[tuple[Any, ...]]:
    for family in FAMILIES:
        path = saved(folder, family)
        arrays, peak = Path(path).with_suffix(".npz").stat().st_size, harness.peak_memory(SOLVE.format(path))
        yield family, round(arrays / 1e6), round(peak / 1e6), (peak - interpreter) / arrays


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        command, cache = (COMMAND, "solve", saved(folder, "maze", 0.05)), str(folder / "cache")
        first = seconds(*command, repeats=1, NUMBA_CACHE_DIR=cache)
        compiling = seconds(COMMAND, "solve", saved(folder, "maze"), repeats=1, NUMBA_CACHE_DIR=cache)
        later = seconds(*command, NUMBA_CACHE_DIR=cache)
        interpreter = harness.peak_memory(SOLVE.format(saved(folder, "queues", 0.1)))
        harness.publish(
            "overheads",
            "Loading, memory, start-up and compiling",
            harness.table(("What", "Seconds", "Beside", "Seconds", "Ratio"), times(folder)),
            "## Compiling",
            f"With no kernels cached, a whole process on a maze of 8,000 states does without them and takes "
            f"{first:.1f} s. One of 160,000 states has them compiled, and takes {compiling:.1f} s. After that the "
            f"first takes {later:.1f} s.",
            "## Peak memory",
            "A process loads a `.npz` model and solves it. A small model takes "
            f"{interpreter / 1e6:.0f} MB, nearly all for the interpreter and the kernels. "
            "The ratio is the peak above that, over the file's arrays.",
            harness.table(("Family", "Arrays, MB", "Peak, MB", "Ratio"), memory(folder, interpreter)),
        )


if __name__ == "__main__":
    main()
