"""Models whose probabilities are uncertain: the worst case, and what guarding against it costs and saves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from mdpsolve import clock
from mdpsolve.certify.proof import Tolerance
from mdpsolve.criteria.discounted import transient
from mdpsolve.criteria.interval import UNKNOWN, Interval, from_start
from mdpsolve.criteria.planner import rows_of
from mdpsolve.criteria.scoring import Refinement, Scorer
from mdpsolve.forms.robust import Robust, StagedRobust
from mdpsolve.kinds.contract import Runner
from mdpsolve.kinds.nonlinear import NonlinearPlanning, Unfolded
from mdpsolve.model.assemble import normalised
from mdpsolve.model.dynamics import Dynamics, Outcomes, StepRows
from mdpsolve.model.model import Layout, Model
from mdpsolve.model.policy import Policy, Schedule, named, selector
from mdpsolve.model.varying import AtEachStep
from mdpsolve.numerics.arrays import EPSILON, Floats, canonical, numbering, segment_sum
from mdpsolve.numerics.uncertain import Uncertain
from mdpsolve.solver import Run


class RobustPlanning(NonlinearPlanning):
    name = "robust"
    problems = (Robust, StagedRobust)

    def claims(self, model: Layout) -> bool:
        return isinstance(model, Model) and model.is_robust

    def decision(self, model: Model, step: int | None) -> Robust:
        dynamics, live = model.dynamics_at(step), ~model.terminal
        outcomes, r, error = _outcomes(dynamics)
        paid, successor = None if r is dynamics.reward else model.sign * outcomes.reward, outcomes.state
        if not live.all():
            ends = model.discount * model.sign * model.payoff[successor]
            if paid is not None:  # The two may cancel.
                error = error + 4 * EPSILON * np.maximum.reduceat(np.abs(ends), outcomes.starts[:-1])
            paid = ends if paid is None else paid + ends
            successor = np.where(live, numbering(live), live.sum()).astype(np.int32)[successor]
        low, high = (None, outcomes.probability) if outcomes.high is None else (outcomes.probability, outcomes.high)
        sets = Uncertain(
            starts=outcomes.starts, successor=successor, high=high, low=low, radius=model.robust, paid=paid
        )
        return Robust(rows=transient(model, rows_of(model, dynamics)), sets=sets, r=model.sign * r, reward_error=error)

    def unfolding(self, model: Model, policy: Policy | Schedule, values: Floats, runner: Runner) -> "WorstCase":
        return WorstCase(self, model, policy, values, runner.tolerance, runner.later)


def _outcomes(dynamics: Dynamics) -> tuple[Outcomes, Floats, Floats | float]:
    """What nature chooses among, the part of each reward that it cannot change, and the rounding in both.

    Without intervals, the outcomes that lead to one successor are one, which pays their mean.
    """
    P, error = dynamics.P, dynamics.errors.get(None, 0.0)
    if dynamics.list_outcomes is None:
        return dynamics.intervals or Outcomes(P.indptr, P.indices, P.data, np.empty(0)), dynamics.reward, error
    certain, given = np.zeros(len(dynamics.reward)), dynamics.intervals or dynamics.outcomes
    certain[list(dynamics.laws)] = [law.mean for law in dynamics.laws.values()]
    if dynamics.intervals:
        return given, certain, error
    sums = sparse.csr_array(
        (given.probability * (1 + 1j * given.reward), given.state, given.starts), P.shape, copy=True
    )
    sums = canonical(sums)
    error += 2 * (np.diff(given.starts) + 2) * EPSILON * np.maximum.reduceat(np.abs(given.reward), given.starts[:-1])
    return Outcomes(sums.indptr, sums.indices, sums.data.real.copy(), sums.data.imag / sums.data.real), certain, error


@dataclass(frozen=True, eq=False)
class WorstCase(Unfolded):
    tolerance: Tolerance
    later: Callable[[], Run]

    @cached_property
    def model(self) -> Model:
        asked = self.asked
        steps = AtEachStep(asked.horizon or 0, self._rows_at)
        return replace(asked, robust=0.0, dynamics=self._worst(0), steps=steps if asked.horizon else {})

    def figures(self) -> dict[str, Interval]:
        return self._nominal

    def to_dict(self) -> dict[str, Any]:
        model, P = self.asked, self.model.dynamics.P
        pairs = selector(model.first, np.atleast_2d(self.policy.rule)[0]).indices
        own, worst = P[pairs], dict[str, dict[str, dict[str, float]]]()
        names, chances, starts = model.states.take(own.indices), own.data.tolist(), own.indptr.tolist()
        places = model.states.take(model.state[pairs]), model.actions.take(model.action[pairs]), starts, starts[1:]
        for state, action, start, stop in zip(*places, strict=False):
            worst.setdefault(state, {})[action] = dict(zip(names[start:stop], chances[start:stop], strict=True))
        figures = {name: found.proven for name, found in self._nominal.items()}
        return {"robust": {"radius": model.robust or None, **figures, "worst": worst}}

    def _rows_at(self, step: int) -> StepRows:
        return StepRows(np.arange(self.asked.pairs, dtype=np.int32), self._worst(step))

    def _worst(self, step: int) -> Dynamics:
        (decision, ahead), usual = self.facing(step), self.asked.dynamics_at(step)
        assert isinstance(decision, Robust)
        chances, (outcomes, r, _) = decision.worst(ahead), _outcomes(usual)
        P = normalised(chances.copy(), outcomes.state.copy(), outcomes.starts.copy(), len(self.asked.states))
        if usual.list_outcomes is None:
            return Dynamics(P, r, usual.signals, usual.laws)
        listed = partial(Outcomes, outcomes.starts, outcomes.state, chances, outcomes.reward)
        return Dynamics(
            P, r + segment_sum(chances * outcomes.reward, outcomes.starts), usual.signals, usual.laws, listed
        )

    @cached_property
    def _nominal(self) -> dict[str, Interval]:
        model, names = self.asked, ("nominal_value", "nominal_optimum", "nominal_policy_worst_case")
        if not model.robust or clock.overdue():
            return dict.fromkeys(names if model.robust else (), UNKNOWN)
        scorer = Scorer(model.ordinary(), run := self.later(), self.tolerance)
        for tolerance in (finer := Refinement(scorer, lambda proof: named(model, proof.policy))):
            finer.found(replace(scorer, tolerance=tolerance).optimum())
        own = scorer.judged(from_start(model, scorer.earned_to_digits(self.policy)), self.policy)
        risked = from_start(model, self.kind.earned(model, named(model, finer.proof.policy), self.tolerance, run))
        return {name: x.times(model.sign) for name, x in zip(names, (own, finer.value, risked), strict=True)}
