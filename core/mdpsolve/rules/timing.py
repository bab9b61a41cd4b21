"""How long the steps of compiled rules last, and what accrues meanwhile."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from mdpsolve.errors import InputError
from mdpsolve.model.durations import duration_fault
from mdpsolve.model.dynamics import Outcomes, Timing
from mdpsolve.model.model import Model
from mdpsolve.numerics.arrays import Bools, Floats, owners
from mdpsolve.rules.choices import Choices
from mdpsolve.rules.expression import Expression


def with_timing(
    model: Model, choices: Choices, means: Mapping[Expression, Floats], errors: Mapping[Expression, Floats]
) -> Model:
    """`means` has each pair's mean of every amount in the rules, and `errors` the rounding of those that cancel."""
    time, dynamics = choices.rules.time, model.dynamics
    assert time is not None
    timing = Timing(
        duration=means[time.duration],
        per_time={name: means[rate] for name, rate in time.per_time.items()},
        at_decision=None if time.at_decision is None else means[time.at_decision],
        by_outcome=not time.duration.reads.isdisjoint(choices.rules.laws),
    )
    least = timing.duration
    if timing.by_outcome:
        outcomes = choices.outcomes()
        assert outcomes.duration is not None
        least = np.minimum.reduceat(outcomes.duration, outcomes.starts[:-1])
        dynamics = replace(dynamics, list_outcomes=partial(Outcomes, *vars(outcomes).values()))
    if fault := duration_fault(timing.duration, least):
        raise time.duration.span.error(fault[1].replace(". ", f" ({model.describe_pair(fault[0])}). ", 1))
    if time.idle is not None:
        _check_idle(model, means[time.idle] > 0)
    lost = {name: errors[rate] * timing.duration for name, rate in time.per_time.items() if rate in errors}
    lost = {name: error + dynamics.errors.get(name, 0.0) for name, error in lost.items()}
    return replace(model, dynamics=replace(dynamics, timing=timing, errors={**dynamics.errors, **lost}))


def _check_idle(model: Model, idle: Bools) -> None:
    """Where no event can happen, the decision is made again at the rate 1. That must change nothing."""
    dynamics, pair = model.dynamics, owners(model.dynamics.P.indptr)
    matters = np.any([amounts != 0 for amounts in (dynamics.reward, *dynamics.signals.values())], axis=0)
    matters[pair[dynamics.P.indices != model.state[pair]]] = True
    for stuck in np.flatnonzero(idle & matters).tolist():
        raise InputError(
            f"rules.events: every rate is 0, after a decision that pays or moves ({model.describe_pair(stuck)}). "
            'Add an event that brings the next decision, or rule the pair out in "allowed".'
        )
