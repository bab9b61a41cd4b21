"""Compiled Bellman backups: one fused pass for the best value and its action, with no array of Q-values."""

import numpy as np

from mdpsolve.numerics import AHEAD, Floats, Ints, in_parallel, prefetch, row_mean
from mdpsolve.numerics.compiled import kernel
from mdpsolve_plugins.dp.auto.elimination import ActionElimination
from mdpsolve_plugins.dp.auto.table import Arrays, KernelRows

HEAVY_STATE = 64
"""From so many transitions a state, keeping track of hopeless actions costs less than reading their rows."""


class Backups:
    def __init__(self, table: KernelRows, threads: int) -> None:
        self.table, self.threads = table, threads
        self.repeats = table.rows.graph.repeats
        self.means = np.empty(len(self.repeats.rows))
        is_heavy = len(table.chance) >= HEAVY_STATE * (len(table.first) - 1) and not len(self.means)
        self.elimination = ActionElimination(table) if is_heavy else None

    def from_zero(self, best: Floats, policy: Ints) -> None:
        """The backup of zero values."""
        myopic(self.table.first, self.table.r, best, policy)
        if self.elimination:
            self.elimination.from_zero(best)

    def __call__(self, values: Floats, best: Floats, policy: Ints, margin: float) -> int:
        """Fill `best` with the backup of `values`, and switch `policy` where that gains more than the margin.

        Returns the number of switches.
        """
        if self.elimination and self.elimination.move_to(values):
            return self.elimination.back_up(values, best, policy, margin, self.threads)
        self.repeats.average(self.table.arrays[1:4], values, self.means, self.threads)
        shared = (self.table.arrays, self.repeats.row_of, self.means, self.table.discount, values, best, policy, margin)
        return sum(in_parallel(lambda block: _back_up(*shared, *block), self.table.blocks, self.threads))


@kernel(fastmath={"contract"})
def _back_up(
    arrays: Arrays,
    row_of: Ints,
    means: Floats,
    discount: float,
    values: Floats,
    best: Floats,
    policy: Ints,
    margin: float,
    start: int,
    stop: int,
) -> int:
    """Where rows repeat, `means` has theirs already."""
    first, indptr, successor, chance, r = arrays
    switches = 0
    for state in range(np.uint64(start), np.uint64(stop)):
        head, top, kept = np.uint64(first[state]), -np.inf, 0.0
        choice = own = head + np.uint64(policy[state])
        for pair in range(head, np.uint64(first[state + np.uint64(1)])):
            mean = means[row_of[pair]] if len(row_of) else row_mean(indptr, successor, chance, pair, values)
            q = r[pair] + discount * mean
            if q > top:
                choice, top = np.uint64(pair), q
            if pair == own:
                kept = q
        best[state] = top
        if top > kept + margin:
            policy[state] = choice - head
            switches += 1
    return switches


@kernel(fastmath={"contract"})
def back_up_in_order(arrays: Arrays, discount: float, order: Ints, gain: Floats, values: Floats) -> None:
    """A Gauss-Seidel backup in place, in which each state uses the new values of those before it."""
    first, indptr, successor, chance, r = arrays
    for place, state in enumerate(order):
        if place + 3 * AHEAD < len(order):
            prefetch(first, order[place + 3 * AHEAD])
            pair = first[order[place + 2 * AHEAD]]
            prefetch(indptr, pair)
            prefetch(r, pair)
            soon = order[place + AHEAD]
            begin, end = indptr[first[soon]], indptr[first[soon + np.uint32(1)]]
            for k in range(begin, min(end, begin + 48), 8):  # The first six cache lines of chances.
                prefetch(chance, k)
                prefetch(successor, k)
        top = -np.inf
        for pair in range(np.uint64(first[state]), np.uint64(first[state + np.uint32(1)])):
            top = max(top, r[pair] + discount * row_mean(indptr, successor, chance, pair, values))
        values[state] = top - gain[state]


@kernel
def myopic(first: Ints, r: Floats, best: Floats, policy: Ints) -> None:
    """The backup of zero values, which needs no pass over the transitions."""
    for state in range(len(best)):
        head = choice = np.uint64(first[state])
        top = -np.inf
        for pair in range(head, np.uint64(first[state + 1])):
            if r[pair] > top:
                choice, top = np.uint64(pair), r[pair]
        best[state], policy[state] = top, choice - head


@kernel(fastmath={"reassoc", "nnan", "nsz"})
def extremes(values: Floats, best: Floats) -> tuple[float, float, float]:
    """The least and the greatest change in a backup, and the largest size of a value."""
    low, high, size = np.inf, -np.inf, 0.0
    for state in range(len(values)):
        change = best[state] - values[state]
        low, high, size = min(low, change), max(high, change), max(size, abs(values[state]))
    return low, high, size
