"""The finite-horizon certificate: one backward pass under the policy."""

from collections.abc import Callable, Iterator

import numpy as np

from mdpsolve.certify.proof import Proof, allowance, rounded_up
from mdpsolve.certify.sweep import BLOCK, Table, ceiling_of, sweep, sweep_states, table_of
from mdpsolve.forms import Rows, Staged
from mdpsolve.model.policy import is_randomised, selector
from mdpsolve.numerics.arrays import EPSILON, LEAST, Array, Floats, Ints, largest, segment_argmax, unsigned, writable
from mdpsolve.numerics.compiled import kernel, worth_compiling
from mdpsolve.numerics.repeats import means_of
from mdpsolve.solver import Proposal

FEW = 10_000
"""So few transitions are not worth cutting into blocks."""


class _Pass:
    """What a policy earns from decision `done` on, with each decision's rounding and best advantage."""

    def __init__(self, problem: Staged, policy: Array) -> None:
        self.problem, self.policy, self.values, self.done = problem, policy, problem.final, problem.horizon
        self.slips, self.rises = np.zeros((2, problem.horizon))

    def stretches(self, threads: int, choosing: bool) -> Iterator[None]:
        """Go back a few decisions at a time. If `choosing`, each takes its best action, which `policy` is given."""
        problem, policy, entries = self.problem, self.policy, self.problem.rows.transitions.nnz
        is_light = problem.rows.is_listed and not is_randomised(policy) and entries <= BLOCK
        compiled = is_light and worth_compiling(problem.horizon * (300 + entries // 30), _several_steps)
        for steps, rows, rewards in problem.stretches(10 * BLOCK // (entries + 1) if compiled else 1):
            span, values = slice(steps.start, steps.stop), self.values.copy()
            if compiled:
                rules, found = unsigned(policy[span]), (self.slips[span], self.rises[span])
                _several_steps(table_of(rows), writable(rewards), float(rows.discount), choosing, rules, values, *found)
                if choosing:
                    policy[span] = rules
            for step in () if compiled else reversed(steps):
                values, self.slips[step], self.rises[step] = _one_step(
                    problem.at(step), policy[step], values, threads, choosing
                )
            self.values, self.done = values, steps.start
            yield


def backward_induction(problem: Staged, threads: int) -> Iterator[Proposal]:
    """The certificate's own pass, taking each best action as it goes. Its last policy needs no second pass."""
    found = _Pass(problem, problem.blank_policy())
    policy = np.broadcast_to(found.policy, found.policy.shape)  # No solver can write to this.
    for _ in found.stretches(threads, choosing=True):
        vars(problem)["pass"] = found if not found.done else None
        yield Proposal(policy=policy, values=found.values.copy(), progress=1 - found.done / problem.horizon)


def bound_staged(
    problem: Staged, policy: Array, threads: int = 1, expired: Callable[[], bool] = lambda: False
) -> Proof:
    """Work out what the policy earns. The optimum exceeds that by at most the sum of each decision's best advantage."""
    found = vars(problem).pop("pass", None)
    if found is None or is_randomised(policy) or not np.array_equal(found.policy, policy):
        stretches = (found := _Pass(problem, policy)).stretches(threads, choosing=False)
        while found.done and not expired():
            next(stretches)
    values, done, slips, rises, discount = found.values, found.done, found.slips, found.rises, problem.rows.discount
    # The weights are rounded, and so are the sums. An amount that is not 0 must not underflow to it.
    weights, growth = discount ** np.arange(problem.horizon - done), 1 + 4 * (problem.horizon + 2) * EPSILON
    error, missed = (
        growth * float(weights @ x[done:]) + 2 * LEAST * np.count_nonzero(x) * max(1.0, x.max()) * (discount > 0)
        for x in (slips, rises)
    )
    if done:
        # The remaining decisions can add no more than this, and can lead from any state to any other.
        reward = max(largest(rewards) for *_, rewards in problem.stretches(problem.horizon))
        unknown = 1.001 * (done * reward + 2 * largest(values))
        return Proof(policy, values, error + unknown, error + missed + unknown)
    return Proof(policy, values, error, error + missed, 2 * error)


def _one_step(rows: Rows, rule: Array, values: Floats, threads: int, choosing: bool) -> tuple[Floats, float, float]:
    """What the rule earns one decision earlier, the rounding that this adds, and the best advantage."""
    if not (is_randomised(rule) or (rows.is_listed and rows.P.nnz <= FEW)):
        swept = sweep(rows, rule, values, None, threads, choosing)
        return (
            swept.earned,
            allowance(rows, values) + swept.reward_error + 2 * EPSILON * largest(swept.earned),
            swept.rise,
        )
    q, doubt, heads = rows.q(values), rows.doubt, rows.first[:-1]
    if choosing:
        rule[:] = segment_argmax(q, rows.first)
    if is_randomised(rule):
        terms = 2 * (counts := rows.first[1:] - heads).max() + 4
        earned, slip = np.add.reduceat([rule * q, rule * (2 * doubt + terms * EPSILON * np.abs(q))], heads, axis=1)
        slip += counts * LEAST * q.any()  # Products can underflow.
    else:
        earned = q[heads + rule]
        slip = doubt[heads + rule] + 2 * EPSILON * np.abs(earned)
    rise = (np.maximum.reduceat(q + doubt, heads) - earned).max(initial=0.0)
    return earned, allowance(rows, values) + slip.max(), rise


@kernel
def _several_steps(
    table: Table,
    rewards: Floats,
    discount: float,
    choosing: bool,
    policy: Ints,
    values: Floats,
    slips: Floats,
    rises: Floats,
) -> None:
    """`_one_step` for several decisions of a small model, from the last. It changes `values` in place."""
    _, indptr, successor, chance, _, _, different, means, width, _ = table
    ahead, size = np.empty(len(values)), _largest(values)
    for step in range(len(policy) - 1, -1, -1):
        for state in range(len(values)):
            ahead[state] = discount * values[state]
        means_of(indptr, successor, chance, different, ahead, means)
        r, ceiling = rewards[min(step, len(rewards) - 1)], ceiling_of(table, ahead)
        rises[step], own_error = sweep_states(
            table, r, ahead, ceiling, values, choosing, policy[step], values, 0, len(values)
        )
        slips[step], size = 2 * (width + 3) * (EPSILON * size + LEAST * (size > 0)) + own_error, _largest(values)
        slips[step] += 2 * EPSILON * size


@kernel(fastmath={"reassoc", "nnan", "nsz"})
def _largest(values: Floats) -> float:
    size = 0.0
    for state in range(len(values)):
        size = max(size, abs(values[state]))
    return size


def bound_staged_statewise(problem: Staged, policy: Array, expired: Callable[[], bool]) -> Proof | None:
    """The same pass with an error for each state, which reaches only those that lead to it. None if out of time."""
    values = problem.final
    below, above, rounding = np.zeros((3, problem.states))
    for step in reversed(range(problem.horizon)):
        if expired():
            return None
        rows = problem.at(step)
        q, size, unit = rows.q(values), np.abs(values), 2 * (rows.width + 4) * EPSILON
        carried = unit * size[:, None] + np.c_[below, above, rounding]
        ahead, underflow = np.hsplit(rows.transitions @ np.c_[carried, carried + size[:, None] > 0], 2)
        fresh = (rows.doubt + 4 * EPSILON * np.abs(rows.r))[:, None] + (underflow > 0) * 4 * (rows.width + 3) * LEAST
        fall, rise, noise = ((1 + unit) * (rows.discount * ahead + fresh)).T
        mix = selector(problem.first, policy[step])
        values, below = mix @ q, mix @ fall
        if is_randomised(policy):
            terms, mixed = 2 * (np.diff(mix.indptr) + 2), np.abs(q) + fall
            below += terms * (EPSILON * (mix @ mixed) + LEAST * (mix @ (mixed > 0) > 0))
        above, best = rows.greedy(rounded_up(rounded_up(q - values[rows.state]) + rise))
        above, rounding = above.clip(0), np.maximum(noise[rows.pairs_of(best)], below)
    return Proof(policy, values, below, above, 2 * rounding)
