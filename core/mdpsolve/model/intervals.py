"""A draft whose probabilities are intervals."""

from dataclasses import replace

import numpy as np

from mdpsolve import limits
from mdpsolve.errors import InputError, quote, refuse
from mdpsolve.model.draft import Draft, first_few, rescale
from mdpsolve.model.dynamics import Outcomes
from mdpsolve.numerics.arrays import Floats, segment_sum


def with_intervals(draft: Draft, high: Floats) -> tuple[Draft, Outcomes | None]:
    """The draft with one choice of probabilities; and the intervals, unless each is a point."""
    low, lengths = draft.probability, np.diff(draft.starts)
    refuse(
        f"{draft.where(draft.row_of(at))}: the probability of {quote(draft.states[draft.next_state[at]])} is "
        f"[{low[at]}, {high[at]}]. Give [low, high] with 0 <= low <= high <= 1."
        for at in first_few(~((low >= 0) & (low <= high) & (high <= 1 + limits.ROW_SUM_ERROR)))
    )
    if (low == high).all():
        return draft, None
    if draft.timing:
        raise InputError("intervals of probabilities cannot go with durations. Drop one or the other.")
    least, most = segment_sum(low, draft.starts), segment_sum(high, draft.starts)
    refuse(
        f"{draft.where(row)}: these probabilities cannot sum to 1, only to between {least[row]:.10g} and "
        f"{most[row]:.10g}. Widen the intervals."
        for row in first_few(np.maximum(least - 1, 1 - most) > limits.ROW_SUM_ERROR + 1e-12)
    )
    # A row that just misses 1 is rescaled, as any other is. It then has only one choice.
    rescale(low, lengths, least.clip(1))
    rescale(high, lengths, most.clip(max=1))
    low, high = np.where(np.repeat(most <= 1, lengths), high, low), np.where(np.repeat(least >= 1, lengths), low, high)
    share = ((1 - least) / np.maximum(most - least, limits.TINY)).clip(0, 1)
    paid = np.repeat(draft.reward, lengths) + (0.0 if draft.outcome_reward is None else draft.outcome_reward)
    intervals = Outcomes(draft.starts.copy(), draft.next_state.astype(np.int32), low, paid, high=high)
    return replace(draft, probability=low + np.repeat(share, lengths) * (high - low)), intervals
