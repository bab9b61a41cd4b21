"""The current policy's rows, copied side by side, and plain sweeps over them."""

import numpy as np

from mdpsolve.numerics import Array, Floats, Ints, in_parallel, row_mean
from mdpsolve.numerics.compiled import kernel
from mdpsolve_plugins.dp.auto.table import KernelRows

BLOCK = 150_000


class Chain:
    """Its buffers serve one policy after another, since touching fresh memory costs more than filling it."""

    def __init__(self, table: KernelRows, threads: int) -> None:
        self.table, self.threads, self.states = table, threads, len(table.first) - 1
        self.starts, self.r = np.zeros(self.states + 1, np.uint32), np.empty(self.states)
        self.successor, self.chance = np.empty(0, np.uint32), np.empty(0)
        self.blocks: list[tuple[int, int]] = []
        self.followed = np.full(self.states, -1, np.int32)
        self.sweeps = 0
        """Passes made over such rows, by whatever method."""

    @property
    def entries(self) -> int:
        return int(self.starts[-1])

    @property
    def rows(self) -> tuple[Ints, Ints, Floats]:
        return self.starts, self.successor, self.chance

    def follow(self, policy: Ints) -> None:
        first, indptr, successor, chance, r = self.table.arrays
        copying = (first, indptr, successor, chance, r, policy, self.followed)
        if self.blocks and all(self._copy(copying)):
            return
        _row_starts(first, indptr, policy, self.starts)
        self.followed.fill(-1)
        if self.entries > len(self.chance):
            room = min(2 * self.entries, len(chance))
            self.successor, self.chance = np.empty(room, np.uint32), np.empty(room)
        count = max(min(self.entries // BLOCK, 16), 1)
        self.blocks = [(self.states * i // count, self.states * (i + 1) // count) for i in range(count)]
        self._copy(copying)

    def _copy(self, copying: tuple[Ints, Ints, Ints, Floats, Floats, Ints, Ints]) -> list[bool]:
        return in_parallel(lambda block: _copy_rows(*copying, *self.rows, self.r, *block), self.blocks, self.threads)

    def sweep(self, old: Array, new: Array, r: Array | None = None) -> tuple[float, float]:
        """new = r + discount P old, by default with the policy's own r. Returns the least and the greatest change."""
        self.sweeps += 1
        sweeping = (*self.rows, self.r if r is None else r, self.table.discount, old, new)
        changes = in_parallel(lambda block: _sweep(*sweeping, *block), self.blocks, self.threads)
        return min(low for low, _ in changes), max(high for _, high in changes)


@kernel
def _row_starts(first: Ints, indptr: Ints, policy: Ints, starts: Ints) -> None:
    total = np.uint64(0)
    for state in range(len(policy)):
        pair = first[state] + np.uint32(policy[state])
        total += indptr[pair + np.uint32(1)] - indptr[pair]
        starts[state + 1] = total


@kernel
def _copy_rows(
    first: Ints,
    indptr: Ints,
    all_successors: Ints,
    all_chances: Floats,
    all_rewards: Floats,
    policy: Ints,
    followed: Ints,
    starts: Ints,
    successor: Ints,
    chance: Floats,
    r: Floats,
    start: int,
    stop: int,
) -> bool:
    """Copy the rows that have changed, and say whether they all fit. Spare room gets self-loops of probability 0."""
    one = np.uint64(1)
    for state in range(np.uint64(start), np.uint64(stop)):
        if policy[state] != followed[state]:
            pair = np.uint64(first[state]) + np.uint64(policy[state])
            source, length = np.uint64(indptr[pair]), np.uint64(indptr[pair + one]) - np.uint64(indptr[pair])
            begin, end = np.uint64(starts[state]), np.uint64(starts[state + one])
            if begin + length > end:
                return False
            r[state], followed[state] = all_rewards[pair], policy[state]
            for k in range(length):
                successor[begin + k], chance[begin + k] = all_successors[source + k], all_chances[source + k]
            for k in range(begin + length, end):
                successor[k], chance[k] = state, 0.0
    return True


@kernel(fastmath={"contract"})
def _sweep(
    starts: Ints,
    successor: Ints,
    chance: Floats,
    r: Floats,
    discount: float,
    old: Floats,
    new: Floats,
    start: int,
    stop: int,
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for state in range(np.uint64(start), np.uint64(stop)):
        value = r[state] + discount * row_mean(starts, successor, chance, state, old)
        new[state], low, high = value, min(low, value - old[state]), max(high, value - old[state])
    return low, high
