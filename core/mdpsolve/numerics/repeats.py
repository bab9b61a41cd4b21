"""Rows that several pairs share, as where an action leads to a post-decision state. Products need each only once."""

from typing import Any, NamedTuple

import numpy as np

from mdpsolve.numerics.arrays import Floats, Ints, Matrix, unsigned, writable
from mdpsolve.numerics.compiled import inlined, kernel
from mdpsolve.numerics.threads import allowed, in_parallel

LEAST_WIDTH, LEAST_ENTRIES, GAIN = 4, 5000, 3
"""Shorter rows, fewer transitions, or a smaller share of repeats than this would not repay the search."""
SHARED = 1_000_000
"""From so many transitions, two threads share the search."""
BLOCK = 300_000
"""About so many transitions go to a thread at a time."""


class RepeatedRows(NamedTuple):
    row_of: Ints
    """By pair, its place in `rows`. Empty if every pair keeps its own row."""
    rows: Ints
    """The first pair with each different row."""

    def average(self, P: tuple[Ints, Ints, Floats], values: Floats, means: Floats, threads: int) -> None:
        """Fill in each different row's mean of the values."""
        size = len(self.rows)
        count = size * len(P[2]) // len(P[0]) // BLOCK + bool(size)
        parts = [slice(size * i // count, size * (i + 1) // count) for i in range(count)]
        in_parallel(lambda own: means_of(*P, self.rows[own], values, means[own]), parts, threads)


NONE = RepeatedRows(np.zeros(0, np.uint32), np.zeros(0, np.uint32))


def repeats_in(P: Matrix) -> RepeatedRows:
    """Each block of pairs is searched alone, and then what is left of them all."""
    if len(P.data) < max(LEAST_WIDTH * P.shape[0], LEAST_ENTRIES):
        return NONE
    rows = unsigned(P.indptr), unsigned(P.indices), writable(P.data).view(np.uint64)

    def among(pairs: Ints, most: int) -> RepeatedRows:
        row_of, different, follower = np.empty((3, len(pairs)), np.uint32)
        slots = np.full(2 ** (len(pairs) // GAIN).bit_length() * 2, -1, np.int32)
        return RepeatedRows(row_of, different[: _match(*rows, pairs, most, slots, follower, row_of, different)].copy())

    blocks = np.array_split(np.arange(P.shape[0], dtype=np.uint32), 1 + (len(P.data) > SHARED))
    parts = in_parallel(lambda pairs: among(pairs, len(P.data) // GAIN // len(blocks)), blocks, allowed())
    if not all(len(part.rows) for part in parts):
        return NONE
    if len(parts) == 1:
        return parts[0]
    joint = among(np.concatenate([part.rows for part in parts]), -1)
    places = np.split(joint.row_of, [len(parts[0].rows)])
    return RepeatedRows(
        np.concatenate([own.take(part.row_of) for own, part in zip(places, parts, strict=True)]), joint.rows
    )


@inlined
def _match(
    indptr: Ints,
    successor: Ints,
    bits: Ints,
    pairs: Ints,
    most: int,
    slots: Ints,
    follower: Ints,
    row_of: Ints,
    rows: Ints,
) -> int:
    """Count the different rows. A likely twin is guessed, and then compared in full.

    Unless `most` is negative, it gives 0 once they have more entries than that, or seem to have no repeats.
    """
    count, kept, last = 0, 0, np.uint32(0)
    trial = 1000 + 20 * int(len(pairs) ** 0.5)  # Even in a random order, so many rows would show repeats.
    for place in range(len(pairs)):
        # Rows mostly recur in the same order, and that is quicker to try than the hash.
        pair, twin = pairs[place], follower[last] if place else last
        if not (place and _same(indptr, successor, bits, pair, rows[twin])):
            slot = _hash(indptr, successor, bits, pair) & np.uint64(len(slots) - 1)
            if slots[slot] < 0 or not _same(indptr, successor, bits, pair, rows[slots[slot]]):
                slots[slot], rows[count], follower[count] = count, pair, count
                count, kept = count + 1, kept + int(indptr[pair + np.uint32(1)] - indptr[pair])
                if most >= 0 and (kept > most or (place >= trial and count > 0.98 * place)):
                    return 0
            follower[last] = twin = np.uint32(slots[slot])
        row_of[place] = last = twin
    return count


@inlined
def _hash(indptr: Ints, successor: Ints, bits: Ints, row: int) -> np.uint64:
    """Of the row's first, middle and last entry."""
    begin, end, one = np.uint64(indptr[row]), np.uint64(indptr[row + np.uint32(1)]), np.uint64(1)
    key = end - begin
    for k in (begin, (begin + end) >> one, end - one):
        if begin < end:
            key = ((key ^ bits[k]) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(successor[k])) * np.uint64(
                0xBF58476D1CE4E5B9
            )
            key ^= key >> np.uint64(31)
    return key


@inlined
def _same(indptr: Ints, successor: Ints, bits: Ints, row: int, other: int) -> bool:
    here, there = np.uint64(indptr[row]), np.uint64(indptr[other])
    length, differs = np.uint64(indptr[row + np.uint32(1)]) - here, np.uint64(0)
    if np.uint64(indptr[other + np.uint32(1)]) - there != length or (length and bits[here] != bits[there]):
        return False
    for k in range(length):
        differs |= (bits[here + k] ^ bits[there + k]) | np.uint64(successor[here + k] ^ successor[there + k])
    return not differs


@kernel(inline="always")
def row_mean(indptr: Ints, successor: Ints, chance: Floats, row: Any, values: Floats) -> float:
    total = 0.0
    for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + np.uint32(1)])):
        total += chance[k] * values[successor[k]]
    return total


@inlined
def means_of(indptr: Ints, successor: Ints, chance: Floats, rows: Ints, values: Floats, means: Floats) -> None:
    for place in range(len(rows)):
        means[place] = row_mean(indptr, successor, chance, rows[place], values)
