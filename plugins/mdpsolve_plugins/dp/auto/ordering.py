"""Orders of the states that follow the flow, whatever their numbers."""

import numpy as np

from mdpsolve.numerics import AHEAD, Bools, Floats, Ints, prefetch
from mdpsolve.numerics.compiled import kernel, portable


@kernel
def peel(starts: Ints, successor: Ints, inflow: Ints, tail: Ints) -> int:
    """List in `tail` the states of a chain that no cycle leads to, each before those it leads to, and count them.

    The other states, the core, are left with a positive `inflow`.
    """
    inflow[:] = 0
    for state in range(len(inflow)):
        for k in range(np.uint64(starts[state]), np.uint64(starts[state + 1])):
            inflow[successor[k]] += successor[k] != state
    count = done = 0
    for state in range(len(inflow)):
        tail[count] = state  # Writing always and advancing sometimes avoids a branch that cannot be predicted.
        count += inflow[state] == 0
    while done < count:
        if done + 2 * AHEAD < count:
            prefetch(starts, tail[done + 2 * AHEAD])
            prefetch(successor, starts[tail[done + AHEAD]])
        for k in range(np.uint64(starts[tail[done]]), np.uint64(starts[tail[done] + np.uint32(1)])):
            inflow[successor[k]] -= 1
            tail[count] = successor[k]
            count += inflow[successor[k]] == 0
        done += 1
    return count


def nearest_first(starts: Ints, successor: Ints, goal: Bools) -> Ints:
    """The states that can reach the goal, by distance. State s might lead to `successor[starts[s]:starts[s + 1]]`."""
    order, source = np.empty(len(goal) + 1, np.uint32), np.empty(int(starts[-1]), np.uint32)
    into = np.empty(len(goal) + 2, np.uint32)
    return order[: search_back(starts, successor, len(goal), goal.copy(), order, into, source)]


@portable
def search_back(starts: Ints, successor: Ints, size: int, seen: Bools, order: Ints, into: Ints, source: Ints) -> int:
    """Fill in `order`, which needs a spare place, from the states `seen` at first. The last two are scratch space."""
    for state in range(size + 2):
        into[state] = 0
    for k in range(starts[size]):
        into[successor[k] + 2] += 1
    for state in range(size):
        into[state + 2] += into[state + 1]
    for state in range(size):
        for k in range(starts[state], starts[state + 1]):
            slot = successor[k] + 1
            source[into[slot]] = state
            into[slot] += 1
    count = done = 0
    for state in range(size):
        order[count] = state
        count += seen[state]
    while done < count:
        for k in range(into[order[done]], into[order[done] + 1]):
            order[count] = source[k]
            count += not seen[source[k]]
            seen[source[k]] = True
        done += 1
    return count


@kernel
def head_down(
    first: Ints, indptr: Ints, successor: Ints, chance: Floats, rank: Floats, free: Bools, policy: Ints
) -> None:
    """In each free state, take the action most likely to lead to a lower rank, if any might."""
    for state in range(len(policy)):
        top = 0.0
        for pair in range(np.uint64(first[state]), np.uint64(first[state + free[state]])):
            likelihood = 0.0
            for k in range(np.uint64(indptr[pair]), np.uint64(indptr[pair + np.uint64(1)])):
                likelihood += chance[k] * (rank[successor[k]] < rank[state])
            if likelihood > top:
                top, policy[state] = likelihood, pair - first[state]
