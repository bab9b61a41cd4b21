"""One sweep over all pairs, for the certificates that need only its extremes.

The kernels add up in the same order as scipy's product does, so a policy that is chosen here is the same either way.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from mdpsolve.forms import Rows
from mdpsolve.numerics.arrays import EPSILON, Floats, Ints, rows_between, segment_argmax, unsigned, writable
from mdpsolve.numerics.compiled import inlined, worth_compiling
from mdpsolve.numerics.repeats import row_mean
from mdpsolve.numerics.threads import blocks, in_parallel

BLOCK = 400_000
"""Transitions a block: its temporary arrays then stay in the cache."""
LONG_ROW = 16
"""From this mean length on, it pays to ask whether a row need be read at all."""
Table: TypeAlias = tuple[Ints, Ints, Ints, Floats, Floats, Ints, Ints, Floats, int, bool]
"""`first`, the rows, `reward_error`, the `RepeatedRows` with room for their means, the width, and whether rows leak."""


@dataclass(frozen=True, eq=False)
class Swept:
    earned: Floats
    """By state, r + discount P v on the policy's own pair."""
    rise: float
    """The most by which that, with its reward_error, exceeds the baseline on any pair; at least 0."""
    reward_error: float
    """The largest on the policy's own pairs."""


def sweep(
    rows: Rows, policy: Ints, values: Floats, baseline: Floats | None, threads: int, choosing: bool = False
) -> Swept:
    """Without a baseline, advantages are from what the policy earns. If `choosing`, the policy is first made greedy."""
    if not rows.is_listed:
        if choosing:
            policy[:] = rows.best(values)[1]
        best, earned, reward_error = rows.best_beside(policy, values)
        best -= earned if baseline is None else baseline
        return Swept(earned, float(best.max(initial=0.0)), reward_error)
    P, ahead, earned = rows.P, rows.discount * values, np.empty(rows.states)

    def by_products(block: tuple[int, int]) -> tuple[float, float]:
        states, first = slice(*block), rows.first[block[0] : block[1] + 1]
        pairs, first = slice(first[0], first[-1]), first - first[0]
        q = rows_between(P, pairs) @ ahead
        q += rows.r[pairs]
        if choosing:
            policy[states] = segment_argmax(q, first)
        earned[states], reward_error = q[own := first[:-1] + policy[states]], 0.0
        if rows.reward_error is not None:
            reward_error = rows.reward_error[pairs][own].max()
            q += rows.reward_error[pairs]
        q -= np.repeat((earned if baseline is None else baseline)[states], np.diff(first))
        return q.max(), reward_error

    def by_kernel(block: tuple[int, int]) -> tuple[float, float]:
        return sweep_states(table, writable(rows.r), ahead, ceiling, bar, choosing, rule, earned, *block)

    if is_compiled := worth_compiling(500 + len(P.data) // 50, sweep_states):
        table, rule, bar = table_of(rows), unsigned(policy), earned if baseline is None else writable(baseline)
        rows.graph.repeats.average(table[1:4], ahead, table[7], threads)
        ceiling = ceiling_of(table, ahead)
    found = in_parallel(by_kernel if is_compiled else by_products, blocks(rows.first, P.indptr, BLOCK), threads)
    if choosing and is_compiled:
        policy[:] = rule
    rise, reward_error = found[0] if len(found) == 1 else np.max(found, axis=0)
    return Swept(earned, max(float(rise), 0.0), float(reward_error))


def table_of(rows: Rows) -> Table:
    P, (row_of, different) = rows.P, rows.graph.repeats
    error = np.empty(0) if rows.reward_error is None else writable(rows.reward_error)
    pattern = unsigned(rows.first), unsigned(P.indptr), unsigned(P.indices)
    return (
        *pattern,
        writable(P.data),
        error,
        row_of,
        different,
        np.empty(len(different)),
        rows.width,
        rows.ending is not None,
    )


@inlined
def ceiling_of(table: Table, ahead: Floats) -> float:
    """A number that no row's mean exceeds, whatever its rounding."""
    _, indptr, _, chance, _, _, different, _, width, leaks = table
    if len(chance) < LONG_ROW * (len(indptr) - 1) or len(different):
        return np.inf
    top = 0.0 if leaks else -np.inf
    for value in ahead:
        top = max(top, value)
    return top + 4 * (width + 3) * EPSILON * abs(top)


@inlined
def sweep_states(
    table: Table,
    r: Floats,
    ahead: Floats,
    ceiling: float,
    baseline: Floats,
    choosing: bool,
    policy: Ints,
    earned: Floats,
    start: int,
    stop: int,
) -> tuple[float, float]:
    """Fill in `earned`, which may serve as the baseline. Returns the rise, and the reward_error of the own pairs."""
    given, is_plain = (
        (table, r, ahead, ceiling, baseline, policy, earned, start, stop),
        ceiling == np.inf and not len(table[4]),
    )
    # With constants for the switches, the compiler makes a tight loop for each common case.
    if is_plain and len(table[5]):
        return _states(given, True, True, True) if choosing else _states(given, False, True, True)
    if is_plain:
        return _states(given, True, False, True) if choosing else _states(given, False, False, True)
    return _states(given, choosing, len(table[5]) > 0, False)


@inlined
def _states(
    given: tuple[Table, Floats, Floats, float, Floats, Ints, Floats, int, int],
    choosing: bool,
    repeats: bool,
    is_plain: bool,
) -> tuple[float, float]:
    (
        (first, indptr, successor, chance, error, row_of, _, means, _, _),
        r,
        ahead,
        ceiling,
        baseline,
        policy,
        earned,
        start,
        stop,
    ) = given
    is_inexact, skips = not is_plain and len(error) > 0, not is_plain and ceiling < np.inf
    rise, own_error, one = 0.0, 0.0, np.uint64(1)
    for state in range(np.uint64(start), np.uint64(stop)):
        head = own = np.uint64(first[state])
        own += np.uint64(0 if choosing else policy[state])
        best, top, kept = -np.inf, -np.inf, 0.0
        for pair in range(head, np.uint64(first[state + one])):
            doubt = error[pair] if is_inexact else 0.0
            if repeats:
                q = means[row_of[pair]]
            elif skips and pair != own and ceiling + r[pair] + doubt < best:
                continue
            else:
                q = row_mean(indptr, successor, chance, pair, ahead)
            q += r[pair]
            if q > best:
                best, own = q, np.uint64(pair) if choosing else own
            kept, top = q if pair == own else kept, max(top, q + doubt)
        kept, top = best if choosing else kept, top if is_inexact else best
        earned[state] = kept
        if choosing:
            policy[state] = own - head
        rise, own_error = max(rise, top - baseline[state]), max(own_error, error[own] if is_inexact else 0.0)
    return rise, own_error
