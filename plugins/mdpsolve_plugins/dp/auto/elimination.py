"""Backups that skip the actions that cannot have caught up (after Hastings and van Nunen 1977).

Between two backups, no action gains on another by more than the spread of the change in the values. The drift adds up
those spreads, and an action sleeps until it has grown by what the action lacked when it was last worked out.
"""

import numpy as np

from mdpsolve.numerics import Floats, Ints, in_parallel, largest, row_mean, thinned
from mdpsolve.numerics.compiled import kernel
from mdpsolve_plugins.dp.auto.table import Arrays, KernelRows

LONG_ROW = 24
BATCH = 512
"""Pairs that are worked out in one tight loop, in which the processor overlaps its waits for scattered rows."""


class ActionElimination:
    def __init__(self, table: KernelRows) -> None:
        self.table, self.drift, self.lag = table, 0.0, np.inf
        self.wake, self.seen = np.zeros(len(table.r)), np.zeros(len(table.first) - 1)
        long = len(table.chance) >= LONG_ROW * len(table.r)
        self.shape = (long, long and bool(table.rows.P.has_sorted_indices), int(np.diff(table.first).max()))

    def from_zero(self, best: Floats) -> None:
        """Start from the backup of zero values, in which an action lacks only its reward."""
        _lags(self.table.first, self.table.r, best, self.wake)
        self.lag = float(np.median(thinned(self.wake)))

    def move_to(self, values: Floats) -> bool:
        """Take in the values of the next backup, and say whether that should be `back_up` rather than a plain one."""
        table, change, self.seen = self.table, values - self.seen, values.copy()
        # A row that leaks sees a change of 0 as well.
        spread = np.ptp(change) if table.rows.ending is None else change.max(initial=0) - change.min(initial=0)
        self.drift += float(spread) + 1e-12 * (self.drift + largest(values) + largest(change))
        # While the values still swing by more than actions lack, every action will wake again at once.
        return self.shape[0] or bool(spread < self.lag)

    def back_up(self, values: Floats, best: Floats, policy: Ints, margin: float, threads: int) -> int:
        table = self.table
        shared = (table.arrays, table.discount, self.shape, self.wake, self.drift, values, best, policy, margin)
        return sum(in_parallel(lambda block: _back_up_awake(*shared, *block), table.blocks, threads))


@kernel(fastmath={"contract"})
def _back_up_awake(
    arrays: Arrays,
    discount: float,
    shape: tuple[bool, bool, int],
    wake: Floats,
    drift: float,
    values: Floats,
    best: Floats,
    policy: Ints,
    margin: float,
    start: int,
    stop: int,
) -> int:
    (first, indptr, successor, chance, r), (long, ascending, widest) = arrays, shape
    awake, q, ends = np.empty(BATCH + widest, np.uint32), np.empty(BATCH + widest), np.zeros(BATCH + 1, np.uint64)
    switches = 0
    while start < stop:
        states, count = 0, np.uint64(0)
        while start + states < stop and count < BATCH:
            own = first[start + states] + policy[start + states]
            for pair in range(np.uint64(first[start + states]), np.uint64(first[start + states + 1])):
                awake[count] = pair
                count += np.uint64((wake[pair] <= drift) | (np.int64(pair) == own))
            states += 1
            ends[states] = count
        if long:
            _long_means(indptr, successor, chance, ascending, awake[:count], values, q)
        else:
            for place in range(count):
                q[place] = row_mean(indptr, successor, chance, awake[place], values)
        for state in range(start, start + states):
            head, own = ends[state - start], first[state] + policy[state]
            top, kept, choice = -np.inf, 0.0, awake[head]
            for place in range(head, ends[state - start + 1]):
                q[place] = r[awake[place]] + discount * q[place]
                if q[place] > top:
                    choice, top = awake[place], q[place]
                if awake[place] == own:
                    kept = q[place]
            for place in range(head, ends[state - start + 1]):
                wake[awake[place]] = drift + (top - q[place])
            best[state] = top
            if top > kept + margin:
                policy[state] = choice - first[state]
                switches += 1
        start += states
    return switches


@kernel(fastmath={"contract", "reassoc"})
def _long_means(
    indptr: Ints, successor: Ints, chance: Floats, ascending: bool, rows: Ints, values: Floats, means: Floats
) -> None:
    """Here sums may be reordered, and so vectorised. A row of consecutive successors needs no indices."""
    one = np.uint64(1)
    for place in range(len(rows)):
        begin, end, total = np.uint64(indptr[rows[place]]), np.uint64(indptr[rows[place] + one]), 0.0
        if ascending and begin < end and successor[end - one] - successor[begin] == end - one - begin:
            lowest = np.uint64(successor[begin])
            for k in range(end - begin):
                total += chance[begin + k] * values[lowest + k]
        else:
            total = row_mean(indptr, successor, chance, rows[place], values)
        means[place] = total


@kernel
def _lags(first: Ints, r: Floats, best: Floats, lag: Floats) -> None:
    for state in range(len(best)):
        for pair in range(np.uint64(first[state]), np.uint64(first[state + 1])):
            lag[pair] = best[state] - r[pair]
