"""A chain's linear system, split into triangles around an incomplete factorisation."""

from typing import TypeAlias

import numpy as np

from mdpsolve.numerics import AHEAD, Floats, Ints, in_parallel, prefetch
from mdpsolve.numerics.compiled import kernel
from mdpsolve_plugins.dp.auto.chain import Chain

Triangle: TypeAlias = tuple[Ints, Ints, Floats]
"""Each entry's row, column and value, sorted by row. One flat loop over them has no branch to mispredict."""
Factors: TypeAlias = tuple[Triangle, Triangle, Floats, Floats]
"""L, U, the diagonal and the pivots."""
SEARCHED = 4
"""Finding the move back from a successor takes a search of its row, which is skipped in longer rows."""
SHARED = 30_000
"""From so many entries, two threads are worth waking."""


class Factoriser:
    """Writes I - damping P as pivot x (diagonal - L - U), in buffers that it keeps."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self._rank, self._upper_starts = np.empty((2, chain.states + 1), np.uint32)
        self._places, self._entries = np.empty((4, 0), np.uint32), np.empty((2, 0))

    def __call__(self, order: Ints, damping: float, relaxation: float, space: Floats) -> Factors:
        """The factors on ordered states that no move leaves. The last two of the three rows of `space` are theirs.

        The pivots make (I - L)(I - U) match the diagonal. They also take up the share `relaxation` of the fill that is
        dropped, which suits diffusion.
        """
        chain, (onward, diagonal, pivot) = self.chain, space
        first_half, entries = _number(chain.starts, order, self._rank)
        if self._entries.shape[1] < entries + 2:
            room = entries + entries // 4 + 2
            self._places, self._entries = np.empty((4, room), np.uint32), np.empty((2, room))
        L, U = ((self._places[2 * side], self._places[2 * side + 1], self._entries[side]) for side in (0, 1))
        # The halves are split side by side, the second into room that the first cannot need.
        middle, offset = len(order) // 2, first_half + 1
        shared = (chain.rows, order, self._rank, L, U, diagonal, onward)
        halves = [(0, middle, 0), (middle, len(order), offset)]
        threads = chain.threads if entries >= SHARED else 1
        (low, up), (more_low, more_up) = in_parallel(lambda half: _split(*shared, *half), halves, threads)
        L, U = _joined(L, low, offset, more_low), _joined(U, up, offset, more_up)
        _pivots(L, U, damping, relaxation, self._upper_starts, onward, diagonal, pivot)
        return L, U, diagonal, pivot


def _joined(triangle: Triangle, end: int, second: int, second_end: int) -> Triangle:
    row, column, entry = triangle
    size = end + second_end - second
    for part in triangle:
        part[end:size] = part[second:second_end]
    return row[:size], column[:size], entry[:size]


@kernel
def _number(starts: Ints, order: Ints, rank: Ints) -> tuple[int, int]:
    """Fill in each state's place in the order. Counts the entries of the first half, and of all."""
    first_half = entries = 0
    for i in range(len(order)):
        rank[order[i]] = i
        entries += int(np.int64(starts[order[i] + np.uint32(1)]) - np.int64(starts[order[i]]))
        first_half = entries if i < len(order) // 2 else first_half
    return first_half, entries


@kernel
def _split(
    rows: tuple[Ints, Ints, Floats],
    order: Ints,
    rank: Ints,
    L: Triangle,
    U: Triangle,
    staying: Floats,
    onward: Floats,
    start: int,
    stop: int,
    offset: int,
) -> tuple[int, int]:
    """Sort each move into L if it leads back, or into U if onward. Returns where the two end."""
    (starts, successor, chance), one = rows, np.uint64(1)
    (lower_row, lower_column, lower), (upper_row, upper_column, upper) = L, U
    below = above = np.uint64(offset)
    for i in range(np.uint64(start), np.uint64(stop)):
        if i + np.uint64(2 * AHEAD) < len(order):
            prefetch(starts, order[i + np.uint64(2 * AHEAD)])
            soon = starts[order[i + np.uint64(AHEAD)]]
            prefetch(successor, soon)
            prefetch(chance, soon)
            prefetch(rank, order[i + np.uint64(AHEAD)])
        stays = ahead = 0.0
        for k in range(np.uint64(starts[order[i]]), np.uint64(starts[order[i] + one])):
            j, p = np.uint64(rank[successor[k]]), chance[k]
            # Writing to both triangles and advancing in one avoids a branch that cannot be predicted.
            lower_row[below], lower_column[below], lower[below] = i, j, p
            upper_row[above], upper_column[above], upper[above] = i, j, p
            below, above = below + np.uint64(j < i), above + np.uint64(j > i)
            stays, ahead = stays + p * (j == i), ahead + p * (j > i)
        staying[i], onward[i] = stays, ahead
    return int(below), int(above)


@kernel(fastmath={"contract"})
def _pivots(
    L: Triangle,
    U: Triangle,
    damping: float,
    relaxation: float,
    upper_starts: Ints,
    onward: Floats,
    diagonal: Floats,
    pivot: Floats,
) -> None:
    """`diagonal` comes in as the chance of staying. The triangles are scaled in place."""
    (lower_row, lower_column, lower), (upper_row, upper_column, upper), one = L, U, np.uint64(1)
    below = above = np.uint64(0)
    upper_starts[0] = 0
    for i in range(np.uint64(len(pivot))):
        own, returns = below, 0.0
        while below < len(lower) and lower_row[below] == i:
            j, backwards = lower_column[below], 0.0
            back, end = np.uint64(upper_starts[j]), np.uint64(upper_starts[j + one])
            while back < end <= back + np.uint64(SEARCHED):
                backwards += upper[back] * (upper_column[back] == i)
                back += one
            returns += lower[below] * (backwards + relaxation * (onward[j] - backwards))
            below += one
        leaves = max(1 - damping * diagonal[i], 1e-15)
        pivot[i] = max(leaves - damping * returns, 1e-2 * leaves)
        scale = damping / pivot[i]
        diagonal[i], onward[i] = leaves / pivot[i], scale * onward[i]
        for k in range(own, below):
            lower[k] *= scale
        while above < len(upper) and upper_row[above] == i:
            upper[above] *= scale
            above += one
        upper_starts[i + one] = above
