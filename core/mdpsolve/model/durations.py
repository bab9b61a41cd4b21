"""How long the steps of a draft last."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mdpsolve import limits
from mdpsolve.errors import InputError
from mdpsolve.model.draft import Draft, first_few
from mdpsolve.model.dynamics import Timing
from mdpsolve.numerics.arrays import Floats, mean_by_row


def timed(
    draft: Draft,
    per_time: Mapping[str | None, Floats],
    duration: Floats | None = None,
    outcome_duration: Floats | None = None,
    rate: Floats | None = None,
) -> Draft:
    """The draft with whatever a file says about time."""
    lasts, zeros = duration is not None or outcome_duration is not None, np.zeros(len(draft.state))
    if not (lasts or per_time or rate is not None):
        return draft
    if lasts == (rate is not None):
        raise InputError('give the rows either a "duration" or a "rate", to say how long a step lasts.')
    if rate is not None:
        for row in first_few(~(rate > 0)):
            raise InputError(f"{draft.where(row)}: the rate is {rate[row]:g}. Give every row one above 0.")
        duration = 1 / rate
    timing = Timing(
        duration=zeros if duration is None else duration, per_time=per_time, at_decision=None if lasts else zeros
    )
    signals = {**draft.signals, **{name: zeros for name in per_time if name is not None and name not in draft.signals}}
    return replace(draft, timing=timing, outcome_duration=outcome_duration, signals=signals)


def duration_fault(mean: Floats, least: Floats) -> tuple[int, str] | None:
    """The first row whose durations cannot be used, and why."""
    for row in first_few(~(least >= 0) | ~((mean >= 1 / limits.MAGNITUDE) & (mean <= limits.MAGNITUDE))):
        advice = "Give one above 0, or join the step to the next." if least[row] == 0 else "Give a modest one above 0."
        return row, f"the duration is {least[row] if least[row] < 0 else mean[row]:.6g}. {advice}"
    return None


def timing_of(draft: Draft) -> tuple[Timing | None, Floats | None]:
    """With each outcome's duration, where those differ."""
    if (timing := draft.timing) is None:
        return None, None
    least, durations = timing.duration, None
    if draft.outcome_duration is not None:
        durations = draft.outcome_duration + np.repeat(timing.duration, np.diff(draft.starts))
        least = np.minimum.reduceat(durations, draft.starts[:-1])
        timing = replace(timing, duration=mean_by_row(draft.probability, durations, draft.starts), by_outcome=True)
    if fault := duration_fault(timing.duration, least):
        raise InputError(f"{draft.where(fault[0])}: {fault[1]}")
    if timing.at_decision is not None:
        timing = replace(timing, at_decision=(paid := draft.reward.copy()))
        paid[list(draft.laws)] += [law.mean for law in draft.laws.values()]
    return timing, durations
