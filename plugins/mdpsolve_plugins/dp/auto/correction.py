"""Evaluating a policy whose chain mixes slowly: Krylov iterations on its cyclic core, then one sweep for the rest."""

import numpy as np

from mdpsolve.limits import HUGE
from mdpsolve.numerics import AHEAD, Floats, Ints, largest, prefetch, unsigned
from mdpsolve.numerics.compiled import kernel
from mdpsolve_plugins.dp.auto.chain import Chain
from mdpsolve_plugins.dp.auto.factors import Factoriser
from mdpsolve_plugins.dp.auto.krylov import iterate
from mdpsolve_plugins.dp.auto.ordering import peel

RELAXATION = 0.7
"""Nearer 1, pivots shrink until the iteration breaks down on some chains."""
CALL = 5e8
"""Transitions that one kernel call may visit: about a second's worth."""


class Corrector:
    """Solves (I - damping P) step = residual on a chain, in buffers that it keeps."""

    def __init__(self, chain: Chain, centred: bool, groups: Ints | None) -> None:
        """`centred` says that no row leaks. `groups` gives the closed sets of states, if several are known."""
        self.chain, self.centred, self.groups = chain, centred, groups
        self._inflow, self._tail = np.empty(chain.states, np.int32), np.empty(chain.states + 1, np.uint32)
        self._vectors, self._factorise = np.empty(10 * chain.states), Factoriser(chain)

    def solve(self, residual: Floats, key: Floats, damping: float, aim: float, finest: float) -> bool:
        """Turn `residual` into the step, within `aim`, and say whether that went well.

        The core is ordered by `key`, greatest first. If it is tiny beside the model, it is solved within `finest`.
        """
        starts, successor, chance = self.chain.rows
        peeled = peel(starts, successor, self._inflow, self._tail)
        succeeded = True
        if peeled < self.chain.states:
            core = np.flatnonzero(self._inflow > 0)
            order = core[np.argsort(-key[core])]
            residual[order], succeeded = self._solve_core(order, residual[order], damping, aim, finest)
        _sweep_tail(starts, successor, chance, self._tail[:peeled], damping, residual)
        return succeeded

    def _solve_core(self, order: Ints, b: Floats, damping: float, aim: float, finest: float) -> tuple[Floats, bool]:
        if not (size := largest(b)):
            return b, True
        space = self._vectors[: 10 * len(order)].reshape(10, -1)
        factors = self._factorise(unsigned(order), damping, RELAXATION, space[7:])
        each = 2 * (len(factors[0][2]) + len(factors[1][2]) + 3 * len(order))
        aim = (finest if 100 * each < len(self.chain.table.chance) else aim) / size
        most, enough = min(max(int(CALL / each), 30), 2000), max(aim, 0.5)
        group = unsigned(order[:0] if self.groups is None else self.groups[order])
        counts = np.array([len(order)]) if self.groups is None else np.bincount(group).clip(1)
        weight, x = damping / counts[: len(counts) * self.centred], space[0]
        reached, sweeps = iterate(factors, b / size, (group, weight, np.empty(len(weight))), aim, most, False, space)
        self.chain.sweeps += sweeps
        if reached <= enough and size * largest(x) < HUGE:
            if self.centred:
                # Undo the deflation: its term stood for a constant in each group.
                x += (weight * x.sum() if self.groups is None else (weight * np.bincount(group, x))[group]) / (
                    1 - damping
                )
            return size * x, True
        factors = self._factorise(unsigned(order), damping, 0.0, space[7:])  # Plain sweeps are safe only unrelaxed.
        reached, sweeps = iterate(factors, b / size, (group, weight[:0], weight[:0]), aim, most, True, space)
        self.chain.sweeps += sweeps
        return size * x if size * largest(x) < HUGE else np.zeros(len(x)), reached <= enough


@kernel(fastmath={"contract"})
def _sweep_tail(starts: Ints, successor: Ints, chance: Floats, tail: Ints, damping: float, step: Floats) -> None:
    for place in range(len(tail) - 1, -1, -1):
        state = tail[place]
        if place >= 2 * AHEAD:
            prefetch(starts, tail[place - 2 * AHEAD])
            soon = starts[tail[place - AHEAD]]
            prefetch(successor, soon)
            prefetch(chance, soon)
            prefetch(step, tail[place - AHEAD])
        residual, step[state], moved, stays = step[state], 0.0, 0.0, 0.0
        for k in range(np.uint64(starts[state]), np.uint64(starts[state + np.uint32(1)])):
            moved += chance[k] * step[successor[k]]
            stays += chance[k] * (successor[k] == state)
        step[state] = (residual + damping * moved) / max(1 - damping * stays, 1e-15)
