"""The core's own measure of any policy: what it earns, and how far that is from the optimum."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mdpsolve import clock
from mdpsolve.certify.certifier import INNER, Certifier
from mdpsolve.certify.gain import bound_gain
from mdpsolve.certify.proof import Proof, Tolerance
from mdpsolve.criteria.criterion import follow, plan
from mdpsolve.criteria.interval import LEAPS, UNKNOWN, Interval, from_start
from mdpsolve.criteria.planner import Planner
from mdpsolve.errors import InputError
from mdpsolve.forms import Form, Recurrent
from mdpsolve.model.changes import on_signal, with_rewards
from mdpsolve.model.dynamics import Dynamics
from mdpsolve.model.model import Model
from mdpsolve.model.policy import AnyPolicy, Mixture
from mdpsolve.numerics.arrays import EPSILON, Floats
from mdpsolve.solver import Proposal, Run


def counting(model: Model, signal: str) -> Model:
    """The model whose value is a signal's. A signal is only counted, whether or not the run ends."""
    criterion = "total" if model.criterion == "shortest-path" else model.criterion
    return replace(on_signal(model, signal), objective="max", criterion=criterion)


@dataclass(frozen=True)
class Scorer:
    """Solves by the run's inner solver. Its proofs are in the sign that is maximised, and leave constraints aside."""

    model: Model
    run: Run
    tolerance: Tolerance

    def assist(self, problem: Form, start: Floats | None, share: float) -> Proof:
        """Solve a form and certify it, within a share of the tolerance."""
        tolerance = self.tolerance.share(share)
        found = self.run.solve(problem, None if start is None else Proposal(values=start), tolerance.target)
        return Certifier(tolerance, self.run).certify(INNER, problem, found, is_reference=True)

    def optimum(self, hint: Floats | None = None, share: float = 1.0) -> Proof:
        return plan(self.model, replace(self._planner(share), hint=hint))

    def earned(self, policy: AnyPolicy, share: float = 0.25) -> Proof:
        """What the policy earns, within a share of the tolerance. Here `above` bounds that, not the optimum."""
        if not isinstance(policy, Mixture):
            return follow(self.model, policy.rule, self._planner(share))
        parts = [(weight, self.earned(part, share)) for weight, part in policy if weight > 0]
        with np.errstate(invalid="ignore"):
            values = np.sum([weight * part.values for weight, part in parts], axis=0)
        slip = (
            (len(parts) + 2) * EPSILON * sum(w * np.abs(np.nan_to_num(p.values, posinf=0, neginf=0)) for w, p in parts)
        )
        below, above, rounding = (
            (1 + 2 * len(parts) * EPSILON) * sum(weight * getattr(part, side) for weight, part in parts) + slip
            for side in ("below", "above", "rounding")
        )
        return Proof(parts[0][1].policy, values, below, above, 2 * rounding)

    def earned_to_digits(self, policy: AnyPolicy, share: float = 0.25) -> Proof:
        """`earned`, worked on until six digits of the value from the start are proven, unless a tolerance was given."""
        for tolerance in (finer := Refinement(self, lambda _: policy)):
            finer.found(replace(self, tolerance=tolerance).earned(policy, share))
        return finer.proof

    def magnitude(self, policy: AnyPolicy) -> float:
        """A lower bound on what the policy would earn from the start if every reward and payoff were its size."""
        model = self.model

        def absolute(dynamics: Dynamics) -> Dynamics:
            # Outcomes that cancel are at least 1e8 times their mean's error, since no more than 1e7 are summed.
            return dynamics.paying(np.abs(dynamics.reward) + 1e8 * dynamics.errors.get(None, 0.0))

        sizes = replace(
            with_rewards(model, absolute),
            objective="max",
            criterion="total" if model.criterion == "shortest-path" else model.criterion,
            payoff=np.abs(model.payoff),
            final=None if model.final is None else np.abs(model.final),
        )
        found = from_start(sizes, replace(self, model=sizes).earned(policy)).low
        return found if 0 < found < math.inf else 0.0

    def signal(self, name: str, policy: AnyPolicy) -> Interval:
        """A signal's value from the initial distribution, in its own sign. NaN where the sum has no meaning."""
        model = counting(self.model, name)
        scorer = Scorer(model, self.run, Tolerance.of(None, model.scale))
        try:
            earned = scorer.earned_to_digits(policy, 1e-4)
        except InputError:
            return UNKNOWN
        return scorer.judged(from_start(model, earned), policy)

    def judged(self, found: Interval, policy: AnyPolicy) -> Interval:
        """With the size that its digits are measured against: its own, or where signs cancel, the `magnitude`."""
        if found.has_digits or not self.model.has_both_signs or not math.isfinite(found.width) or clock.overdue():
            return found
        return replace(found, magnitude=self.magnitude(policy))

    def _planner(self, fraction: float) -> Planner:
        def prove(problem: Form, start: Floats | None, share: float) -> Proof:
            return self.assist(problem, start, share * fraction)

        return Planner(prove, self.assist, fraction * self.tolerance.target)


class Refinement:
    """Ever finer tolerances to prove with, until the value from the start has six digits or rounding allows no more."""

    proof: Proof
    value: Interval

    def __init__(self, scorer: Scorer, policy: Callable[[Proof], AnyPolicy]) -> None:
        self.scorer, self.policy = scorer, policy

    def __iter__(self) -> Iterator[Tolerance]:
        usual = tolerance = self.scorer.tolerance
        yield usual
        for leap in LEAPS:
            if usual.given or self.value.has_digits or not usual.met(self.proof) or clock.overdue():
                return
            if not (needed := self.value.needs(leap)) < tolerance.target:
                return
            yield (tolerance := replace(usual, target=needed))

    def found(self, proof: Proof) -> None:
        self.proof = proof
        self.value = from_start(self.scorer.model, proof)
        if self.scorer.tolerance.met(proof) and not self.scorer.tolerance.given:
            self.value = self.scorer.judged(self.value, self.policy(proof))


class UncheckedScorer(Scorer):
    """Takes the inner solver at its word, for a solve that only serves a proposal."""

    def assist(self, problem: Form, start: Floats | None, share: float) -> Proof:
        found = self.run.solve(problem, None if start is None else Proposal(values=start), self.tolerance.target)
        assert found.policy is not None and found.values is not None
        if isinstance(problem, Recurrent):
            return bound_gain(problem, found.policy, found.values)  # From biases to gains.
        return Proof(found.policy, found.values, 0.0, 0.0)
