"""Small models solved in a loop: from arrays to a proven answer, beside QuantEcon from the same arrays."""

from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import geometric_mean
from timeit import Timer
from typing import Any

import numpy as np
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse

import mdpsolve
from benchmarks import harness
from benchmarks.families import Arrays, sized
from benchmarks.peers import TOLERANCE

FAMILIES = ("garnet", "maze", "queues", "inventory", "maintenance", "forest")
SIZES = (10, 100, 1000, 10_000)
HORIZON = 200
DENSE = 100
"""Up to so many states QuantEcon is also timed on dense rows, converted off the clock."""


def seconds(work: Callable[[], object]) -> float:
    once = (timer := Timer(work)).timeit(1)
    number = max(1, int(0.01 / once))
    return once if once > 5 else min(timer.repeat(max(2, min(15, int(0.5 / once))), number)) / number


def ours(arrays: Arrays, horizon: int | None) -> None:
    model = arrays.model(discount=arrays.discount, horizon=horizon)
    if (solution := mdpsolve.solve(model, tolerance=TOLERANCE)).status != "optimal":
        raise RuntimeError(f"auto did not prove its answer: {solution}")


def theirs(arrays: Arrays, rows: Any, horizon: int | None, factorises: bool = True) -> float:
    built = partial(DiscreteDP, arrays.reward, rows, arrays.discount, arrays.state, arrays.action)
    if horizon:
        return seconds(lambda: backward_induction(built(), horizon))
    methods = [{"method": "mpi", "k": k, "epsilon": TOLERANCE, "max_iter": 10**6} for k in (20, 100)]
    return min(seconds(lambda own=own: built().solve(**own)) for own in [*methods, *[{"method": "pi"}] * factorises])


def race(family: str, states: int, horizon: int | None) -> tuple[float, float, float]:
    """Our time, and QuantEcon's over it: from the same arrays, and from dense ones."""
    arrays = sized(family, states)
    # Factorising a large random graph takes minutes.
    peer = theirs(arrays, sparse.csr_matrix(arrays.P), horizon, family != "garnet" or states <= 1000)
    dense = theirs(arrays, arrays.P.toarray(), horizon) if states <= DENSE else np.inf
    return (own := seconds(partial(ours, arrays, horizon))), peer / own, dense / own


def section(title: str, horizon: int | None) -> str:
    races = {family: [race(family, states, horizon) for states in SIZES] for family in FAMILIES}
    _, ratios, dense = np.concatenate(list(races.values())).T
    rows = (
        [family, *(f"{float(f'{1000 * own:.3g}'):g} ({ratio:.1f}x)" for own, ratio, _ in found)]
        for family, found in races.items()
    )
    headline = (
        f"**{geometric_mean(ratios):.1f} times** as fast in geometric mean, and {ratios.min():.2f} times at worst. "
        f"Against QuantEcon on dense rows, up to {DENSE} states, those are "
        f"{geometric_mean(dense[dense < np.inf]):.1f} and {dense.min():.2f}."
    )
    return f"## {title}\n\n{headline}\n\n" + harness.table(["states", *SIZES], rows)


def main() -> None:
    for states, horizon in product((10, 10_000), (None, HORIZON)):  # As a loop would, warm both sides up.
        race("queues", states, horizon)
    harness.publish(
        "small",
        "Small models in a loop",
        "Milliseconds from sparse arrays to a proven answer in a warm process, and QuantEcon's time over ours. "
        "That includes its own construction, and is for its best method: policy iteration, or modified with 20 or 100 "
        "sweeps. The [families](planning.md) are scaled down.",
        section("Discounted", None),
        section(f"Over {HORIZON} steps", HORIZON),
        peers=("quantecon",),
    )


if __name__ == "__main__":
    main()
