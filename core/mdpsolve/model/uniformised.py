"""A model whose steps differ in length, as an ordinary one with the same values (Puterman 1994, chapter 11).

Let a step earn R in all, and let M be its probabilities with each outcome's discount. Each ordinary step then makes
the real one with a chance c, and otherwise stays where it is.

- Discounted: with b the sum of M's row, and g >= b for every row, c = (1 - g) / (1 - b). Then v = R + Mv is the
  same equation as v = cR + g P'v, where g P' = cM + (1 - c) I.
- Average: with t the step's mean duration, and u <= t for every row, c = u / t (Schweitzer 1971). Then
  h = R - gain t + Ph is the same as h' = R / t - gain + P'h', where P' = cP + (1 - c) I and h = u h'.

A policy that randomises decides anew at each ordinary step, so there it must take a pair 1 / c times as often.
"""

import math
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from fractions import Fraction

import numpy as np
from scipy import sparse

from mdpsolve import limits
from mdpsolve.errors import InputError
from mdpsolve.model.dynamics import Dynamics, Timing
from mdpsolve.model.model import Model
from mdpsolve.model.policy import AnyPolicy, Mixture, Policy, is_randomised
from mdpsolve.numerics.arrays import EPSILON, Array, Floats, Matrix, cancellation, largest, matrix, segment_sum

FINEST = 1e-13
"""The least that one step may discount by."""


@dataclass(frozen=True, eq=False)
class Uniformised:
    timed: Model
    model: Model
    pace: Floats
    """By pair, the chance c."""
    unit: float = 1.0
    """Under `average`, the time u of one ordinary step."""

    def policy(self, timed: AnyPolicy) -> AnyPolicy:
        return _reweighted(timed, 1 / self.pace, self.model)

    def rule(self, timed: Array) -> Array:
        return _single(timed, 1 / self.pace, self.model).rule

    def timed_policy(self, ordinary: AnyPolicy) -> AnyPolicy:
        return _reweighted(ordinary, self.pace, self.timed)


def untimed(model: Model) -> Model:
    """The model itself, if it is an ordinary one."""
    return uniformised(model).model if model.is_timed else model


def uniformised(model: Model) -> Uniformised:
    return replace(model.cached("uniformised", lambda: _uniformised(model.twin())), timed=model)


def interest(discount: float) -> float:
    """The rate a, with discount = exp(-a). Near 1, it comes from the discount's decimal digits."""
    if discount < 0.5:
        return -math.log(discount) if discount else math.inf
    return -math.log1p(float(Fraction(repr(discount)) - 1))


def decay(rate: float, duration: Floats) -> tuple[Floats, Floats]:
    """The discount over some time, and 1 less that."""
    exponent = -np.multiply(rate, duration, out=np.zeros(len(duration)), where=duration > 0)
    return np.exp(exponent), -np.expm1(exponent)


def whole_steps(model: Model) -> tuple[Dynamics, Floats]:
    """M and R, as the rows of a model without time or discount; and 1 - b."""
    dynamics, timing = model.dynamics, model.dynamics.timing
    assert timing is not None
    M, kept, lost, accrued = dynamics.P, np.ones(len(model.action)), np.zeros(len(model.action)), timing.duration
    if model.discount < 1:
        M, kept, lost = _discounted(dynamics, timing, rate := interest(model.discount))
        accrued = lost / rate
    amounts, errors = dict[str | None, Floats](), dict[str | None, Floats]()
    for name, paid in [(None, dynamics.reward), *dynamics.signals.items()]:
        parts = [paid, timing.per_time.get(name, 0.0) * accrued]
        if name is None and timing.at_decision is not None and model.discount < 1:
            parts[:1] = timing.at_decision * lost, paid * kept
        total, size = np.sum(parts, axis=0), np.abs(parts).sum(axis=0)
        # A step that breaks even but for rounding must not gain when it is repeated for ever.
        amounts[name] = np.where(np.abs(total) <= 4 * EPSILON * size, 0.0, total)
        own = [x for x in (dynamics.errors.get(name), cancellation(amounts[name], size, 4)) if x is not None]
        errors |= {name: np.sum(own, axis=0)} if own else {}
    return Dynamics(M, amounts[None], {name: amounts[name] for name in dynamics.signals}, errors=errors), lost


def _uniformised(model: Model) -> Uniformised:
    assert model.dynamics.timing is not None
    (whole, lost), duration = whole_steps(model), model.dynamics.timing.duration
    M, discount, unit = whole.P, model.discount, 1.0
    pace = weight = np.ones(len(lost))
    if discount < 1:
        if lost.min(initial=1.0) < FINEST:
            pair = model.describe_pair(int(lost.argmin()))
            raise InputError(f"a step is too short for this discount to tell from none ({pair}). Use the average.")
        least = _rounded_down(lost.min(initial=0.5))
        pace = weight = float(least) / lost
        discount = float(1 - least)
    elif model.criterion == "average":
        unit = float(_rounded_down(duration.min(initial=limits.MAGNITUDE)))
        pace, weight = unit / duration, 1 / duration
    if (pace < 1).any():
        stays = matrix(1 - pace, model.state, np.arange(len(pace) + 1), M.shape[1])
        M = sparse.csr_array(sparse.diags_array(pace) @ M + stays) / discount
        M.sort_indices()
    signals = {name: weight * amounts for name, amounts in whole.signals.items()}
    errors = {name: weight * error for name, error in whole.errors.items()}
    ordinary = Dynamics(M, weight * whole.reward, signals, errors=errors)
    if not (size := max(map(largest, (ordinary.reward, *signals.values())))) <= limits.MAGNITUDE:
        raise InputError(f"with its duration, a step pays {size:.3g}. Rescale, to at most {limits.MAGNITUDE:g}.")
    return Uniformised(model, replace(model, dynamics=ordinary, discount=discount, reward_range=None), pace, unit)


def _discounted(dynamics: Dynamics, timing: Timing, rate: float) -> tuple[Matrix, Floats, Floats]:
    """M, and each row's b and 1 - b."""
    if timing.by_outcome:
        starts, state, probability, _, duration, _ = vars(dynamics.outcomes).values()
        kept, lost = (probability * share for share in decay(rate, duration))
        M = matrix(kept, state, starts, dynamics.P.shape[1])
        return M, segment_sum(kept, starts), segment_sum(lost, starts)
    if timing.at_decision is None:
        kept, lost = decay(rate, timing.duration)
    else:
        kept, lost = 1 / (1 + rate * timing.duration), 1 / (1 + 1 / (rate * timing.duration))
    return sparse.csr_array(sparse.diags_array(kept) @ dynamics.P), kept, lost


def _rounded_down(amount: float) -> Fraction:
    """To two digits, and strictly below, so that a discount is exactly what it is written as, and each c < 1."""
    return Fraction(Context(2, ROUND_FLOOR).create_decimal(float(amount) * 0.999))


def _reweighted(policy: AnyPolicy, weights: Floats, layout: Model) -> AnyPolicy:
    if isinstance(policy, Mixture):
        return Mixture(policy.weights, tuple(_single(part.rule, weights, layout) for part in policy.policies))
    return _single(policy.rule, weights, layout)


def _single(rule: Array, weights: Floats, layout: Model) -> Policy:
    if is_randomised(rule):
        rule = rule * weights
        rule /= segment_sum(rule, layout.first)[layout.state]
    return Policy(layout, rule)
