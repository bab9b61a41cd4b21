"""Small discounted models in a process that has its kernels, where each call from Python costs more than a sweep."""

import numpy as np

from mdpsolve.forms import Transient
from mdpsolve.numerics import EPSILON, Floats, Ints, largest, modest, row_mean
from mdpsolve.numerics.compiled import kernel, portable
from mdpsolve.solver import Proposal
from mdpsolve_plugins.dp.auto.direct import room, solve_directly
from mdpsolve_plugins.dp.auto.table import Arrays, KernelRows

TIED = 2.0**-36
"""Q-values that differ by a smaller share of the largest are tied, if the tolerance allows. That is above rounding."""


def in_few_calls(problem: Transient, table: KernelRows, start: Floats) -> tuple[Proposal, bool]:
    """Policy iteration by sweeps, then by elimination. Also says whether either reached the last digits."""
    values, policy = start, np.zeros(problem.states, np.int32)
    if by_sweeps(table.arrays, table.discount, problem.ending is None, values, policy):
        return Proposal(policy=policy, values=values, details={"method": "modified policy iteration"}), True
    part = table.first, table.indptr, table.successor, table.discount * table.chance, table.r, problem.termination
    choice, earned = table.first[:-1] + policy.view(np.uint32), np.empty(problem.states)
    if solve_directly(part, problem.states, True, choice, earned, room(problem.states, len(table.chance))) < 0:
        return Proposal(policy=policy, values=values), False
    policy = (choice - table.first[:-1]).view(np.int32)
    return Proposal(policy=policy, values=earned, details={"method": "policy iteration"}), True


def is_even(problem: Transient, values: Floats, tolerance: float) -> bool:
    """Whether an error at the last digit of the largest value is harmless, to the tolerance and to the others."""
    return problem.resolves(values, tolerance) and largest(values) <= 1e4 * modest(values)


def first_among_best(problem: Transient, table: KernelRows, values: Floats, tolerance: float) -> Ints:
    """Each state's first action that ties with the best, so that the choice does not depend on the method."""
    policy, slack = (
        np.empty(problem.states, np.int32),
        min(tolerance / (8 * problem.effective_horizon), TIED * largest(values)),
    )
    _break_ties.sized(len(table.chance))(table.arrays, table.discount, values, slack, np.empty(len(table.r)), policy)
    return policy


@kernel(fastmath={"contract"})
def by_sweeps(arrays: Arrays, discount: float, centred: bool, values: Floats, policy: Ints) -> bool:
    """Modified policy iteration in place, for as long as four sweeps halve the residual. Says whether it converged.

    Where no row leaks, only the residual's spread matters, and its middle is added for all later sweeps at once.
    """
    (first, indptr, successor, chance, r), new = arrays, np.empty(len(values))
    aim, earlier, sweeps, switches = np.inf, np.inf, 0, 0
    for _ in range(2000):
        low, high, scale = np.inf, -np.inf, 0.0
        for state in range(np.uint64(len(values))):
            head, own = np.uint64(first[state]), np.uint64(first[state]) + np.uint64(policy[state])
            top = r[own] + discount * row_mean(indptr, successor, chance, own, values)
            for pair in range(head, head if sweeps else np.uint64(first[state + np.uint64(1)])):
                q = r[pair] + discount * row_mean(indptr, successor, chance, pair, values)
                if q > top + 4 * EPSILON * abs(top):
                    top, policy[state], switches = q, pair - head, switches + 1
            new[state], change = top, top - values[state]
            low, high, scale = min(low, change), max(high, change), max(scale, abs(top))
        size, middle = ((high - low) / 2, (high + low) / 2) if centred else (max(high, -low), 0.0)
        floor = 3 * EPSILON * scale
        if not sweeps and max(high, -low) <= 2 * floor:
            return True
        for state in range(len(values)):
            values[state] = new[state] + middle * discount / (1 - discount) * (size <= floor and abs(middle) > floor)
        if not sweeps:
            aim, earlier, switches = max(0.03 * size * (switches > 0), floor), size, 0
        sweeps += 1
        if size <= max(aim, floor):
            sweeps = 0
        elif sweeps % 4 == 1 and sweeps > 1:
            if size > earlier / 2:
                return False
            earlier = size
    return False


@portable
def _break_ties(arrays: Arrays, discount: float, values: Floats, slack: float, q: Floats, policy: Ints) -> None:
    first, indptr, successor, chance, r = arrays
    for state in range(len(policy)):
        top = -np.inf
        for pair in range(first[state], first[state + 1]):
            q[pair] = r[pair] + discount * row_mean(indptr, successor, chance, pair, values)
            top = max(top, q[pair])
        policy[state], enough = 0, top - slack
        while q[first[state] + policy[state]] < enough:
            policy[state] += 1
