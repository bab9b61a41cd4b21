"""Rows as the kernels take them."""

from functools import cached_property
from typing import TypeAlias

from mdpsolve.forms import Rows
from mdpsolve.numerics import Floats, Ints, blocks, unsigned, writable

Arrays: TypeAlias = tuple[Ints, Ints, Ints, Floats, Floats]
BLOCK = 400_000
"""Transitions that a thread takes at a time."""


class KernelRows:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.discount = rows, float(rows.discount)
        self.first, self.indptr, self.successor = map(unsigned, (rows.first, rows.P.indptr, rows.P.indices))
        self.chance, self.r = writable(rows.P.data), writable(rows.r)

    @property
    def arrays(self) -> Arrays:
        return self.first, self.indptr, self.successor, self.chance, self.r

    @cached_property
    def blocks(self) -> list[tuple[int, int]]:
        return blocks(self.first, self.indptr, BLOCK)
