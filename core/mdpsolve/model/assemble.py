"""The one gate from raw rows to a Model. Every reader ends here, so every source gets the same checks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mdpsolve import limits
from mdpsolve.errors import quote, refuse, suggestion
from mdpsolve.model.draft import Draft, first_few, rescale
from mdpsolve.model.durations import timing_of
from mdpsolve.model.dynamics import Dynamics, Outcomes, StepRows
from mdpsolve.model.intervals import with_intervals
from mdpsolve.model.laws import size_of
from mdpsolve.model.model import Model
from mdpsolve.model.tidy import tidiness
from mdpsolve.numerics.arrays import (
    Floats,
    Ints,
    Matrix,
    cancellation,
    canonical,
    expectation,
    largest,
    matrix,
    segment_sum,
    starts_of,
)
from mdpsolve.numerics.pairs import find_pairs

__all__ = ["Draft", "assemble", "sum_fault"]


def assemble(draft: Draft, terminal: Mapping[int, float] | None, name: str = "model") -> Model:
    """Check a draft and sort it into a model that has no criterion yet.

    `terminal` gives the terminal states with their payoffs. With None, any state without rows is terminal.
    """
    limits.check_size(len(draft.states), limits.STATES, "states")
    limits.check_size(len(draft.actions), limits.ACTIONS, "actions")
    limits.check_size(len(draft.probability), limits.TRANSITIONS, "transitions")
    intervals = None
    if draft.high is not None:
        draft, intervals = with_intervals(draft, draft.high)
    is_tidy, is_sorted = tidiness(draft.state, draft.action, draft.starts, draft.next_state, draft.probability)
    sums = None
    if not is_tidy:
        with np.errstate(invalid="ignore", over="ignore"):
            sums = segment_sum(draft.probability, draft.starts)
    refuse(_faults(draft, sums, is_sorted, terminal))
    dynamics = _dynamics(draft, sums) if intervals is None else replace(_dynamics(draft, sums), intervals=intervals)

    usual: Any = slice(None)
    if not (in_order := draft.step is None and (is_sorted or bool((draft.state[:-1] <= draft.state[1:]).all()))):
        usual = np.arange(len(draft.state), dtype=np.int32) if draft.step is None else np.flatnonzero(draft.step < 0)
        usual = usual[np.argsort(draft.state[usual], kind="stable")]
    payoff = np.zeros(len(draft.states))
    if terminal:
        payoff[list(terminal)] = list(terminal.values())
    return Model(
        name=name,
        states=draft.states,
        actions=draft.actions,
        first=starts_of(np.bincount(draft.state[usual], minlength=len(draft.states))),
        action=draft.action[usual].astype(np.int32, copy=False),
        dynamics=dynamics if in_order else dynamics.take(usual),
        payoff=payoff,
        steps={} if draft.step is None else _step_rows(draft, draft.step, dynamics, usual),
    )


def sum_fault(total: float) -> str | None:
    """What is wrong with probabilities that have this sum."""
    if abs(total - 1) <= limits.ROW_SUM_ERROR + 1e-12:
        return None
    if not total < 2:
        return f"probabilities sum to {total:.10g}, not 1. Give each from 0 to 1, not as a percentage or a count."
    advice = f"Add the missing {1 - total:.6g}" if total < 1 else f"Take away the extra {total - 1:.6g}"
    return f"probabilities sum to {total:.10g}, not 1. {advice}, or rescale them."


def unusable(amounts: Floats) -> Ints:
    """The positions of the first few numbers that are not finite or past the limit."""
    if largest(amounts) <= limits.MAGNITUDE:
        return np.zeros(0, np.int64)
    return first_few(~(np.abs(amounts) <= limits.MAGNITUDE))


def amount_fault(what: str, amount: float) -> str:
    return f"{what} is {amount}. Give a finite number, of size at most {limits.MAGNITUDE:g}."


def _faults(draft: Draft, sums: Floats | None, is_sorted: bool, terminal: Mapping[int, float] | None) -> Iterator[str]:
    """Without `sums`, the probabilities are known to be sound."""
    if sums is not None:
        for outcome in first_few(~(draft.probability >= 0)):
            target, chance = quote(draft.states[draft.next_state[outcome]]), draft.probability[outcome]
            where = draft.where(draft.row_of(outcome))
            yield f"{where}: the probability of {target} is {chance}. Give one from 0 to 1."
        for row in first_few(np.abs(sums - 1) > limits.ROW_SUM_ERROR + 1e-12):
            yield f"{draft.where(row)}: {sum_fault(sums[row])}"
    signals = {f"the signal {quote(name)}": amounts for name, amounts in draft.signals.items()}
    rates = (
        {f"{quote(name or 'reward')} in per_time": x for name, x in draft.timing.per_time.items()}
        if draft.timing
        else {}
    )
    for what, amounts in {"the reward": draft.reward, **signals, **rates}.items():
        for row in unusable(amounts):
            yield f"{draft.where(row)}: {amount_fault(what, amounts[row])}"
    if draft.outcome_reward is not None:
        for outcome in unusable(draft.outcome_reward):
            yield f"{draft.where(draft.row_of(outcome))}: {amount_fault('a reward', draft.outcome_reward[outcome])}"
    if not is_sorted:
        yield from _repeated_pairs(draft)
    if terminal is not None:
        yield from _terminal_faults(draft, terminal)


def _repeated_pairs(draft: Draft) -> Iterator[str]:
    keys = draft.state.astype(np.int64) * len(draft.actions) + draft.action
    if (keys[:-1] < keys[1:]).all():
        return
    step = np.zeros(len(keys), np.int8) if draft.step is None else draft.step
    order = np.lexsort((step, keys))
    for repeat in first_few((np.diff(keys[order]) == 0) & (np.diff(step[order]) == 0)):
        earlier = draft.place(int(order[repeat]))
        yield f"{draft.where(order[repeat + 1])}: this pair already has a row, {earlier}. Merge them or drop one."


def _terminal_faults(draft: Draft, terminal: Mapping[int, float]) -> Iterator[str]:
    has_rows, ends = np.zeros((2, len(draft.states)), bool)
    has_rows[draft.state] = True
    ends[list(terminal)] = True
    for state in first_few(has_rows & ends):
        row = int(np.argmax(draft.state == state))
        yield f'{draft.where(row)}: this state is terminal, so it can have no rows. Drop them, or edit "terminal".'
    for state in first_few(~has_rows & ~ends):
        name, mentions = draft.states[state], np.flatnonzero(draft.next_state == state)
        where = draft.where(draft.row_of(mentions[0])) if len(mentions) else "states"
        nearest = suggestion(name, draft.states.take(np.flatnonzero(has_rows | ends)[:20_000]))
        yield f'{where}: the state {quote(name)} has no rows. Add some, or list it under "terminal".{nearest}'


def _dynamics(draft: Draft, sums: Floats | None) -> Dynamics:
    lengths = draft.starts[1:] - draft.starts[:-1]
    if sums is not None:
        rescale(draft.probability, lengths, sums)
    reward, list_outcomes, size = draft.reward, None, np.abs(draft.reward) if draft.laws else None
    timing, durations = timing_of(draft)
    if durations is not None or (draft.outcome_reward is not None and draft.outcome_reward.any()):
        paid = np.repeat(reward, lengths) + (0.0 if draft.outcome_reward is None else draft.outcome_reward)
        reward = expectation(draft.probability, paid, draft.starts)
        certain = np.minimum.reduceat(paid, draft.starts[:-1]) == np.maximum.reduceat(paid, draft.starts[:-1])
        reward[certain] = paid[draft.starts[:-1][certain]]
        if draft.laws or paid.min() < 0 < paid.max():
            size = segment_sum(draft.probability * np.abs(paid), draft.starts)
        if draft.laws or durations is not None or not certain.all():
            possible = draft.probability > 0
            starts = starts_of(np.add.reduceat(possible, draft.starts[:-1], dtype=np.int32))
            successors = draft.next_state[possible].astype(np.int32, copy=False)
            lasting = None if durations is None else durations[possible]
            list_outcomes = partial(Outcomes, starts, successors, draft.probability[possible], paid[possible], lasting)
    if draft.laws:
        reward[list(draft.laws)] += [law.mean for law in draft.laws.values()]
    errors: dict[str | None, Floats] = dict(draft.signal_errors.items())
    if size is not None:
        size[list(draft.laws)] += list(map(size_of, draft.laws.values()))
        if (error := cancellation(reward, size, lengths + 1)) is not None:
            errors[None] = error
    P = matrix(draft.probability, draft.next_state, draft.starts, len(draft.states))
    return Dynamics(
        P if sums is None else canonical(P), reward, draft.signals, draft.laws, list_outcomes, errors, timing
    )


def normalised(probability: Floats, next_state: Ints, starts: Ints, states: int) -> Matrix:
    """Rows that are known to be sound, as a model keeps them. The arrays are given away."""
    rescale(probability, np.diff(starts), segment_sum(probability, starts))
    return canonical(matrix(probability, next_state, starts, states))


def _step_rows(draft: Draft, step: Ints, dynamics: Dynamics, usual: Ints) -> dict[int, StepRows]:
    rows = np.flatnonzero(step >= 0)
    rows = rows[np.argsort(step[rows], kind="stable")]
    pairs = find_pairs(draft.state[usual], draft.action[usual], draft.state[rows], draft.action[rows])
    refuse(
        f'{draft.where(row)}: a row with "step" replaces the pair\'s row without one, which is missing. Add one.'
        for row in rows[pairs < 0]
    )
    steps, heads = np.unique(step[rows], return_index=True)
    parts = [slice(*ends) for ends in zip(heads, [*heads[1:], None], strict=False)]
    return {int(at): StepRows(pairs[part], dynamics.take(rows[part])) for at, part in zip(steps, parts, strict=True)}
