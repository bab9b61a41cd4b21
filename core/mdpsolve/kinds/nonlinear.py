"""What logit and robust models share: posing one decision or many, and proving what a policy earns in them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from mdpsolve import clock, limits
from mdpsolve.certify.monotone import backward, bound_between, bound_contraction, bound_stagewise
from mdpsolve.certify.proof import Proof, Tolerance
from mdpsolve.certify.proposals import checked_policy, checked_values
from mdpsolve.criteria.interval import LEAPS, Enclosure, Interval, from_start
from mdpsolve.criteria.planner import with_terminals
from mdpsolve.criteria.scoring import Scorer
from mdpsolve.errors import InputError, SolverFault
from mdpsolve.forms.nonlinear import Nonlinear, Stagewise
from mdpsolve.kinds.answer import Answer
from mdpsolve.kinds.contract import ProblemKind, Runner
from mdpsolve.kinds.planning import answer_of
from mdpsolve.kinds.variants import SolverVariants
from mdpsolve.model.model import Layout, Model
from mdpsolve.model.policy import AnyPolicy, Mixture, Policy, Schedule, is_randomised, named
from mdpsolve.numerics.arrays import Array, Floats
from mdpsolve.solver import Proposal, Run

Posed = Nonlinear | Stagewise[Any]


class NonlinearPlanning(ProblemKind):
    """`problems` are the type without a horizon, and the one with."""

    problems: ClassVar[tuple[type[Nonlinear], type[Stagewise[Any]]]]
    reference_share = 0.25

    def decision(self, model: Model, step: int | None) -> Nonlinear:
        """On the states that are not terminal, in the sign that is maximised."""
        raise NotImplementedError

    def unfolding(self, model: Model, policy: Policy | Schedule, values: Floats, runner: Runner) -> "Unfolded":
        return Unfolded(self, model, policy, values)

    def refuses(self, model: Layout, solver: SolverVariants) -> str | None:
        if not (isinstance(model, Model) and self.claims(model)):
            return f"it is for {self.name} models, and this is not one"
        if not solver.works_on(problem := self.problems[bool(model.horizon)]):
            return f"it does not handle {self.name} models under the {model.criterion} criterion"
        return None if model.terminal.all() else solver.member(problem).refuses(self.pose(model))

    def pose(self, model: Model) -> Posed:
        return model.cached(self.name, lambda: self._posed(model.twin()))

    def _posed(self, model: Model) -> Posed:
        if model.horizon is None:
            return self.decision(model, None)
        limits.check_size(model.horizon * model.pairs, limits.CELLS, "decisions (horizon x pairs)")
        live, usual = ~model.terminal, self.decision(model, None)
        final = np.zeros(live.sum()) if model.final is None else model.sign * model.final[live]
        return self.problems[1](at=partial(self._at, model, usual), horizon=model.horizon, final=final)

    def _at(self, model: Model, usual: Nonlinear, step: int) -> Nonlinear:
        return self.decision(model, step) if step in model.steps or model.closed is not None else usual

    def solve(self, model: Model, runner: Runner) -> Answer:
        if model.terminal.all():
            return self._ended(model, runner)
        problem, start, reported = self.pose(model), None, dict[str, Any]()
        if runner.start is not None and runner.start.values is not None:
            start = Proposal(values=model.sign * np.nan_to_num(runner.start.values[~model.terminal], False, 0, 0, 0))

        def verify(tolerance: Tolerance, proposal: Proposal) -> Proof:
            policy, values = _unpack(runner.solver.name, model, problem, proposal)
            return _certified(problem, policy, values, tolerance, runner.run, runner.is_reference)

        def so_far(proposal: Proposal) -> Answer:
            return self._answer(model, _widened(model, verify(runner.tolerance, proposal)), runner)

        def prove(tolerance: Tolerance) -> Proof:
            nonlocal start
            start = runner.drive(problem, so_far, start, tolerance.target)
            reported.update(start.details)
            return runner.despite_interrupt(partial(verify, tolerance, start))

        persists = runner.solver.member(type(problem)).exact and not model.horizon
        proof = _to_digits(model, prove, runner.tolerance, lambda: persists and not runner.cut_short)
        answer = self._answer(model, proof, runner)
        is_blurred = runner.is_reference and not runner.tolerance.met(proof)
        notes = ("Rounding allows no sharper proof of this model. Give a --tolerance.",) * is_blurred
        return replace(answer, reported=reported, notes=notes)

    def assess(self, model: Model, policy: AnyPolicy, runner: Runner) -> Answer:
        if model.terminal.all():
            return self._ended(model, runner)
        earned, best = self.earned(model, policy, runner.tolerance, runner.run), runner.optimum()
        answer = self._answer(model, earned.against(best.proof), runner)
        own = Enclosure.of(model, earned, _judged(model, earned, runner.run, runner.tolerance))
        return replace(answer, earned=own, loss=runner.loss(answer), optimum_enclosure=best.enclosure)

    def earned(self, model: Model, policy: AnyPolicy, tolerance: Tolerance, run: Run) -> Proof:
        """Here `above` bounds what the policy earns, and not the optimum."""
        if isinstance(policy, Mixture):
            raise InputError(f"a mixture has no value in a {self.name} model. Evaluate one of its policies.")
        prove = partial(_followed, self.pose(model), _narrowed(model, policy.rule), None, run)
        return _to_digits(model, prove, tolerance.share(0.25), lambda: not model.horizon)

    def _answer(self, model: Model, proof: Proof, runner: Runner) -> Answer:
        policy = named(model, proof.policy)
        answer = answer_of(model, proof, policy, runner, _judged(model, proof, runner.run, runner.tolerance))
        return replace(answer, unfolding=self.unfolding(model, policy, proof.values, runner))

    @staticmethod
    def _ended(model: Model, runner: Runner) -> Answer:
        proof = Proof(np.zeros(len(model.states), np.int32), model.sign * model.payoff, 0.0, 0.0)
        return answer_of(model, proof, named(model, proof.policy), runner, from_start(model, proof))


@dataclass(frozen=True, eq=False)
class Unfolded:
    """An `Unfolding`. `values` are in the sign that is maximised."""

    kind: NonlinearPlanning
    asked: Model
    policy: Policy | Schedule
    values: Floats

    @cached_property
    def model(self) -> Model:
        return self.asked.ordinary()

    def figures(self) -> dict[str, Interval]:
        return {}

    def to_dict(self) -> dict[str, Any]:
        return {"logit": self.asked.logit}

    def values_at(self, step: int) -> tuple[Floats, Floats]:
        model, ends = self.asked, np.array([self.asked.payoff] * 2)
        ends[:, ~model.terminal] = model.sign * self._by_step[:: int(model.sign), step]
        return ends[0], ends[1]

    def q(self, step: int) -> Floats:
        model, (decision, ahead) = self.asked, self.facing(step)
        q = decision.q(ahead)
        return model.sign * (q if model.closed is None else np.where(model.closed[step], -np.inf, q))

    def facing(self, step: int) -> tuple[Nonlinear, Floats]:
        """A decision, and the values after it."""
        if isinstance(problem := self.kind.pose(self.asked), Nonlinear):
            return problem, self.values[~self.asked.terminal]
        return problem.at(step), self._by_step[:, step + 1].mean(axis=0)

    @cached_property
    def _by_step(self) -> Floats:
        problem, rule = self.kind.pose(self.asked), _narrowed(self.asked, self.policy.rule)
        assert isinstance(problem, Stagewise)
        return np.array([[problem.final, *backward(problem, rule, side)][::-1] for side in (-1, 1)])


def _certified(
    problem: Posed, policy: Array, values: Floats | None, tolerance: Tolerance, run: Run, is_reference: bool
) -> Proof:
    if isinstance(problem, Stagewise):
        return bound_stagewise(problem, policy, tolerance.target)
    claimed = _bounded(problem, policy, np.zeros(problem.states) if values is None else values, tolerance, run)
    if tolerance.met(claimed) or clock.overdue() or is_reference:
        return claimed
    # Residuals overstate what a policy loses, so hold it against the optimum itself.
    best = run.solve(problem, Proposal(values=values), tolerance.target / 100)
    assert best.policy is not None and best.values is not None
    optimum = _bounded(problem, best.policy, best.values, tolerance.share(0.25), run)
    return _followed(problem, policy, values, run, tolerance.share(0.25)).against(optimum)


def _followed(problem: Posed, policy: Array, start: Floats | None, run: Run, tolerance: Tolerance) -> Proof:
    if isinstance(problem, Stagewise):
        return bound_stagewise(problem, policy, tolerance.target, alone=True)
    held = replace(problem, held=policy)
    values = run.solve(held, Proposal(values=start), tolerance.target).values
    assert values is not None
    return _bounded(held, policy, values, tolerance, run)


def _bounded(problem: Nonlinear, policy: Array, values: Floats, tolerance: Tolerance, run: Run) -> Proof:
    proof = bound_contraction(problem, policy, values)
    # Only where rounding is what spoils the cheap bound can one for each state do much better.
    if tolerance.met(proof) or problem.rows.resolves(values, proof.gap / 100) or clock.overdue():
        return proof
    found = bound_between(problem, policy, values, run.solve) if problem.rows.is_listed else None
    return proof if found is None else found


def _to_digits(
    model: Model, prove: Callable[[Tolerance], Proof], usual: Tolerance, goes_on: Callable[[], bool]
) -> Proof:
    """Prove to ever finer tolerances, until the value from the start has six digits or rounding allows no more."""
    proof = _widened(model, prove(tolerance := usual))
    for leap in LEAPS:
        if usual.given or (value := from_start(model, proof)).has_digits or not (usual.met(proof) and goes_on()):
            break
        if clock.overdue() or not value.needs(leap) < tolerance.target:
            break
        finer = _widened(model, prove(tolerance := replace(usual, target=value.needs(leap))))
        proof = finer if usual.met(finer) else proof
    return proof


def _judged(model: Model, proof: Proof, run: Run, tolerance: Tolerance) -> Interval:
    """Entropy and nature can both cancel a value, so digits are measured against the usual sizes of the rewards."""
    if (found := from_start(model, proof)).has_digits or not tolerance.met(proof) or clock.overdue():
        return found
    return replace(found, magnitude=Scorer(model.ordinary(), run, tolerance).magnitude(named(model, proof.policy)))


def _unpack(solver: str, model: Model, problem: Posed, proposal: Proposal) -> tuple[Array, Floats | None]:
    if proposal.infeasible or proposal.mixture is not None:
        raise SolverFault(f"{solver} proposed infeasibility or a mixture, but the problem has no constraints.")
    first = np.append(model.first[:-1][~model.terminal], model.first[-1])
    values = None if proposal.values is None else checked_values(solver, proposal.values, len(first) - 1)
    if proposal.policy is None and isinstance(problem, Nonlinear):
        return problem.backup(np.zeros(problem.states) if values is None else values)[1], values
    given = np.zeros(len(first) - 1, np.int32) if proposal.policy is None else proposal.policy
    policy = checked_policy(solver, given, first, model.horizon)
    if model.closed is not None:  # A closed pair stands for an open one, whose entropy must not count twice.
        policy = _narrowed(model, named(model, _widened(model, Proof(policy, first[1:] * 0.0, 0.0, 0.0)).policy).rule)
    return policy, values


def _widened(model: Model, proof: Proof) -> Proof:
    return with_terminals(proof, ~model.terminal, model.sign * model.payoff)


def _narrowed(model: Model, rule: Array) -> Array:
    return rule if is_randomised(rule) else rule[..., ~model.terminal]
