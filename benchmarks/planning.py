"""`auto` beside the fastest method of each peer, on discounted models."""

import sys
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

import numpy as np

import mdpsolve
from benchmarks import harness, peers
from benchmarks.families import FAMILIES, generate
from mdpsolve_cli.plots.canvas import COLOURS, picture

PEERS = {"QuantEcon": peers.quantecon, "mdpsolver": peers.mdpsolver, "Storm": peers.storm_discounted}
FIRST_LIMIT, LEAST_LIMIT = 40.0, 1.0


def timed(model: mdpsolve.Model, **settings: int) -> tuple[float, mdpsolve.Solution]:
    """The best wall time of `auto`, certificate included, each time on a copy of the model with nothing cached."""

    def solve() -> mdpsolve.Solution:
        return mdpsolve.solve(replace(model), tolerance=peers.TOLERANCE, **settings)

    if (solution := solve()).status != "optimal":
        raise RuntimeError(f"auto did not prove its answer: {solution}")
    return harness.best_time(solve, budget=2.0), solution


@dataclass(frozen=True)
class Race:
    family: str
    size: tuple[int, int]
    seconds: float
    gap: float
    rivals: dict[str, peers.Timing]
    error: float

    @property
    def speedup(self) -> float:
        return min(timing.seconds for timing in self.rivals.values()) / self.seconds


def race(family: str) -> Race:
    arrays, rivals, limit = generate(family), {}, FIRST_LIMIT
    seconds, solution = timed(arrays.model())
    for name, methods in PEERS.items():
        rivals[name] = peers.fastest(partial(methods, arrays), limit)
        limit = min(limit, max(rivals[name].seconds, LEAST_LIMIT))
    assert solution.values is not None
    error = peers.error(min(rivals.values(), key=lambda timing: (timing.seconds, not timing.finished)), solution.values)
    print(family, f"{seconds:.3g}", *map(str, rivals.values()), sep=" | ", file=sys.stderr)
    return Race(family, (arrays.P.shape[1], arrays.P.nnz), seconds, solution.gap, rivals, error)


def chart(races: list[Race]) -> None:
    path, title = harness.PAGES / "planning.png", "How many times faster than the best peer"
    with picture(path, title=title, panel=(7.0, 3.8)) as (panel,):
        ranked = sorted(races, key=lambda race: race.speedup)
        bars = panel.barh([race.family for race in ranked], [race.speedup for race in ranked], color=COLOURS[0])
        panel.bar_label(bars, fmt="%.1fx", padding=3)
        panel.axvline(1, color=COLOURS[1])
        panel.set(xlabel="the best peer's time over that of auto, with its certificate")
        panel.margins(x=0.08)
        panel.grid(axis="y", visible=False)


def main() -> None:
    races = [race(family) for family in FAMILIES]
    ratios = np.array([race.speedup for race in races])
    chart(races)
    harness.publish(
        "planning",
        "Discounted models, beside the peers",
        f"On ten families, `auto` is **{geometric_mean(ratios):.1f} times** as fast as the best peer in "
        f"geometric mean, and {ratios.min():.1f} times at worst.",
        "![Speed beside the best peer](planning.png)",
        harness.table(
            ("Family", "States", "Transitions", "auto", *PEERS, "Ratio"),
            ((race.family, *race.size, race.seconds, *race.rivals.values(), race.speedup) for race in races),
        ),
        "Times are wall seconds to a tolerance of 1e-6, the best of up to five runs. Ours include the certificate. "
        "Building a model and compiling are left out for everyone, and everyone may use all cores. Each peer's cell "
        "is its fastest method among policy iteration (PI), modified policy iteration (MPI, with its number of "
        "sweeps), value iteration (VI) and Gauss-Seidel (GS), as far as it offers them; QuantEcon's VI, which is MPI "
        "with no sweeps, is left out. A method is cut off once it is slower than an earlier one, but a peer gets at "
        "least a second. Storm runs in its faster, unsound mode, whose tolerance is relative.",
        "`benchmarks/families.py` describes and generates the models. "
        f"Our largest gap is {max(r.gap for r in races):.2g}, "
        f"and the best peer's values are up to {max(r.error for r in races):.2g} from ours.",
        peers=("quantecon", "mdpsolver", "stormpy"),
    )


if __name__ == "__main__":
    main()
