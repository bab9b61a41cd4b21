"""How `auto` uses the machine: the second thread, other seeds and orders, and ten million states."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import mdpsolve
from benchmarks import harness
from benchmarks.families import FAMILIES, generate, sized, tabulated
from benchmarks.planning import timed


def variations() -> Iterator[tuple[Any, ...]]:
    for family in FAMILIES:
        arrays = generate(family)
        model, shuffled = arrays.model(), arrays.renumbered(np.random.default_rng(1)).model()
        usual, alone = timed(model)[0], timed(model, threads=1)[0]
        yield family, usual, alone / usual, timed(shuffled)[0], timed(generate(family, 0.5, seed=7).model())[0]


def growth() -> Iterator[tuple[Any, ...]]:
    for family, counts in ("forest", (10**5, 10**6, 10**7)), ("garnet", (10**5, 10**6)):
        for states in counts:
            model = sized(family, states).model()
            yield family, states, timed(model)[0], round(_peak(model) / 1e6)


def ladder(states: int, loop: int) -> mdpsolve.Model:
    """Blocks of `loop` states in a row. A step leads on round the block, or to one of the next two."""
    rng, state = np.random.default_rng(0), np.arange(states, dtype=np.int32)
    around = state - state % loop + (state + 1) % loop if loop > 1 else state + 1
    onward = state[:, None] + loop * np.array([1, 2], np.int32)
    successor = np.stack(np.broadcast_arrays(around[:, None], onward), axis=-1).clip(max=states - 1)
    arrays = tabulated(np.ones((states, 2), bool), successor, np.array([0.7, 0.3]), rng.random((states, 2)), 1)
    return arrays.model(criterion="total", terminal=states - 1, initial=0)


def by_components() -> Iterator[tuple[Any, ...]]:
    for label, loop in ("acyclic ladder", 1), ("ladder of 10-cycles", 10):
        for states in 10**5, 10**6, 10**7:
            seconds = harness.best_time(partial(_solve_afresh, model := ladder(states, loop)), 3)
            peak = _peak(model)
            yield label, states, seconds, round(peak / 1e6)


def _solve_afresh(model: mdpsolve.Model) -> None:
    if (solution := mdpsolve.solve(replace(model))).status != "optimal":
        raise RuntimeError(f"auto did not prove its answer: {solution}")


def _peak(model: mdpsolve.Model) -> int:
    with TemporaryDirectory() as folder:
        mdpsolve.save(model, path := Path(folder, "model.json"), transitions="npz")
        return harness.peak_memory(f"import mdpsolve; mdpsolve.solve({str(path)!r})")


def main() -> None:
    harness.publish(
        "scaling",
        "How auto uses the machine",
        "Times are wall seconds to `optimal` at a tolerance of 1e-6, certificate included. The families are those of "
        "the [discounted benchmark](planning.md).",
        "## Threads, other orders and other seeds",
        "Backups, plain sweeps and the certificate run on all threads. Krylov steps run on one, so models that mix "
        "slowly gain little. Every run here ended `optimal`.",
        harness.table(
            ("Family", "Seconds", "Gain from threads", "States renumbered at random", "Another seed, half the size"),
            variations(),
        ),
        "## Size",
        "Memory is the peak of a whole process that loads the model from a `.npz` file and solves it. The ladders ask "
        "for the total reward, at the default tolerance, over runs about as long as there are states.",
        harness.table(("Model", "States", "Seconds", "Peak, MB"), [*growth(), *by_components()]),
    )


if __name__ == "__main__":
    main()
