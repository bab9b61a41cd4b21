"""Value iteration (Puterman 1994, sections 6.3 and 8.5)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from mdpsolve.forms import Recurrent, Transient
from mdpsolve.numerics import Floats, Ints, row_mean
from mdpsolve.numerics.compiled import kernel
from mdpsolve.solver import Option, Proposal, Run, Solver
from mdpsolve.stopping import Settling
from mdpsolve_plugins.dp.backward_induction import BackwardInduction


@dataclass(frozen=True, kw_only=True)
class ValueIteration(Solver[Transient | Recurrent]):
    """Back up every state until the values settle.

    Under the average criterion this is relative value iteration, on a lazy chain so that periodic models settle.
    """

    name = "value-iteration"
    exact = True

    sweep: Annotated[
        Literal["plain", "gauss-seidel"], Option("With gauss-seidel, each backup uses the newest values.")
    ] = "plain"

    def refuses(self, problem: Transient | Recurrent) -> str | None:
        if isinstance(problem, Recurrent) and self.sweep == "gauss-seidel":
            return "Gauss-Seidel sweeps need not converge under the average criterion; use sweep=plain"
        return None

    def iterate(self, problem: Transient | Recurrent, run: Run) -> Iterator[Proposal]:
        values, settled = run.starting_values(problem.states), Settling(problem, run.tolerance)
        while True:
            improved, policy = problem.backup(values) if self.sweep == "plain" else _in_place(problem, values)
            yield Proposal(policy=policy, values=improved, progress=settled.progress)
            if settled(values, improved):
                return
            values = improved


@dataclass(frozen=True, kw_only=True)
class FiniteValueIteration(BackwardInduction):
    """Under a horizon, value iteration is backward induction."""

    name = "value-iteration"


def _in_place(problem: Transient | Recurrent, values: Floats) -> tuple[Floats, Ints]:
    values, policy, P = values.copy(), np.zeros(problem.states, np.int32), problem.P
    _gauss_seidel(problem.first, P.indptr, P.indices, P.data, problem.r, problem.discount, values, policy)
    return values, policy


@kernel
def _gauss_seidel(
    first: Ints, indptr: Ints, successor: Ints, chance: Floats, r: Floats, discount: float, values: Floats, policy: Ints
) -> None:
    for state in range(len(values)):
        best = -np.inf
        for pair in range(first[state], first[state + 1]):
            q = r[pair] + discount * row_mean(indptr, successor, chance, pair, values)
            if q > best:
                best, policy[state] = q, pair - first[state]
        values[state] = best
