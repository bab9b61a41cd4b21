"""A model without constraints: reduce it, drive the solver on each form, certify, and lift the answer back."""

import math
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mdpsolve import clock
from mdpsolve.certify.certifier import Certifier
from mdpsolve.certify.proof import Proof, Tolerance
from mdpsolve.criteria.criterion import CRITERIA, plan, preview
from mdpsolve.criteria.interval import Enclosure, Interval, from_start
from mdpsolve.criteria.planner import Planner, Prove, rows_of
from mdpsolve.criteria.scoring import Refinement, Scorer
from mdpsolve.errors import InputError
from mdpsolve.forms import Form, Recurrent, Staged, Transient
from mdpsolve.kinds.answer import Answer
from mdpsolve.kinds.contract import ProblemKind, Runner
from mdpsolve.kinds.variants import SolverVariants
from mdpsolve.model.model import Layout, Model
from mdpsolve.model.policy import AnyPolicy, Mixture, named
from mdpsolve.numerics.arrays import Floats, highest
from mdpsolve.solver import Proposal, Solver


class Planning(ProblemKind):
    name = "planning"
    problems = (Transient, Recurrent, Staged)
    allows_uniformising = True
    reference_share = 0.25  # A policy that is held against the optimum needs its own share.

    def refuses(self, model: Layout, solver: SolverVariants) -> str | None:
        if not isinstance(model, Model):
            return "it needs the transition probabilities"
        if not all(map(solver.works_on, CRITERIA[model.criterion].forms)):
            return f"it does not handle the {model.criterion} criterion"
        for form in CRITERIA[model.criterion].forms:
            member = solver.member(form)
            if type(member).refuses is not Solver.refuses and (reason := member.refuses(preview(model, form))):
                return reason
        return None

    def solve(self, model: Model, runner: Runner) -> Answer:
        start, hint, scorer = runner.start, None, Scorer(model, runner.run, runner.tolerance)
        if start is not None:
            values = start.bias if model.criterion == start.model.criterion == "average" else start.values
            hint = None if values is None else model.sign * np.nan_to_num(values, posinf=0.0, neginf=0.0)
        reported: dict[str, Any] = {}
        proposals: list[Proposal] = []
        for tolerance in (finer := Refinement(scorer, lambda proof: named(model, proof.policy))):
            stages = _Stages(model, runner, tolerance)
            if proposals and model.criterion != "average":
                hint = np.nan_to_num(finer.proof.values, posinf=0.0, neginf=0.0)
            if len(proposals) == 1 and model.criterion != "average":  # It may be only the proof that lacks digits.
                again = partial(stages.proof, partial(stages.certify, proposals[0]))
                finer.found(runner.despite_interrupt(again))
                if (finer.value.has_digits and runner.tolerance.met(finer.proof)) or runner.cut_short:
                    break
            runner.despite_interrupt(partial(finer.found, stages.proof(stages.prove, hint)))
            reported, proposals = {**stages.reported, **reported}, stages.proposals
            if runner.cut_short or not all(
                runner.solver.member(form).exact for form in CRITERIA[model.criterion].forms
            ):
                break
        proof, policy = finer.proof, named(model, finer.proof.policy)
        answer = answer_of(model, proof, policy, runner, finer.value, reported=reported)
        if answer.precise or clock.overdue():
            return answer
        if model.criterion == "average" and not rows_of(model).can_be_listed:
            note = "No one gain could be proven for all states, and the rows are too many to list for more."
            return replace(answer, notes=(note,))
        with suppress(InputError):  # What a poor policy earns can still be known well.
            earned = runner.despite_interrupt(partial(scorer.earned_to_digits, policy))
            if np.max(earned.below) <= max(np.max(proof.below), runner.tolerance.target) or runner.tolerance.met(
                earned
            ):
                return replace(_held_against(earned, proof, policy, scorer, runner), reported=reported)
        return answer

    def assess(self, model: Model, policy: AnyPolicy, runner: Runner) -> Answer:
        scorer = Scorer(model, runner.run, runner.tolerance)
        earned = scorer.earned_to_digits(policy)
        if isinstance(policy, Mixture) and np.isnan(earned.values[model.initial > 0]).any():
            raise InputError(f"the mixture risks both infinities from {model.states.listing(np.isnan(earned.values))}.")
        try:
            best = runner.optimum()
        except InputError as error:
            answer = _held_against(earned, replace(earned, above=math.inf), policy, scorer, runner)
            return replace(answer, tolerance=None, notes=(f"There is no optimum to compare with: {error}",))
        answer = _held_against(earned, best.proof, policy, scorer, runner)
        return replace(answer, loss=runner.loss(answer), optimum_enclosure=best.enclosure)


def _held_against(earned: Proof, best: Proof, policy: AnyPolicy, scorer: Scorer, runner: Runner) -> Answer:
    model, proof = scorer.model, earned.against(best)
    value = from_start(model, proof)
    answer = answer_of(
        model, proof, policy, runner, scorer.judged(value, policy) if runner.tolerance.met(proof) else value
    )
    if np.isnan(best.values).any():  # Nothing encloses an optimum that has no meaning.
        unbounded = replace(proof, above=np.where(np.isnan(best.values), np.nan, proof.above))
        answer = replace(answer, enclosure=Enclosure.of(model, unbounded, value))
    return replace(answer, earned=Enclosure.of(model, earned))


def answer_of(model: Model, proof: Proof, policy: AnyPolicy, runner: Runner, value: Interval, **more: Any) -> Answer:
    more["mixture" if isinstance(policy, Mixture) else "policy"] = policy
    return Answer(
        model=model,
        gap=proof.gap,
        tolerance=highest(runner.tolerance.allowed(proof)),
        precise=runner.tolerance.met(proof) and (runner.tolerance.given or value.has_digits),
        values=proof.values + 0.0 if model.sign > 0 else 0.0 - proof.values,
        enclosure=Enclosure.of(model, proof, value),
        proof=proof,
        **more,
    )


def _same(one: Proposal, other: Proposal) -> bool:
    return all(np.array_equal(getattr(one, part), getattr(other, part)) for part in ("policy", "values"))


class _Stages:
    """The forms that one model is reduced to, which are solved in turn."""

    def __init__(self, model: Model, runner: Runner, tolerance: Tolerance) -> None:
        self.model, self.runner, self.tolerance = model, runner, tolerance
        self.scorer = Scorer(model, runner.run, tolerance)
        self.proofs: list[Proof] = []
        self.proposals: list[Proposal] = []
        self.reported: dict[str, Any] = {}

    def proof(self, prove: Prove, hint: Floats | None = None) -> Proof:
        model, tolerance = self.model, self.tolerance
        proof = plan(model, Planner(prove, self.scorer.assist, tolerance.target, hint, self.runner.is_reference))
        doubt = highest(proof.below)
        if not (tolerance.met(proof) or model.horizon or model.discount < 1 or doubt <= tolerance.target):
            # A poor policy may never end, or may split a component, and then its form cannot say what it earns.
            with suppress(InputError):
                earned = self.runner.despite_interrupt(partial(self.scorer.earned, named(model, proof.policy)))
                if tolerance.met(earned) or 1000 * earned.gap < doubt < np.inf:
                    return earned.against(proof)
        return proof

    def prove(self, problem: Form, values: Floats | None, share: float) -> Proof:
        runner, solver = self.runner, self.runner.solver.member(type(problem))
        tolerance = self.tolerance.share(share)
        start = None if values is None else Proposal(values=values)
        # Without a discount, a solver can only guess how small its residual must be. It may try again.
        guessing = solver.exact and not isinstance(problem, Staged) and problem.discount == 1
        for tightening in (1.0, 1e-4, 1e-20) if guessing else (1.0,):
            earlier = None if tightening == 1 else deepcopy(start)
            start = runner.drive(problem, partial(self._so_far, problem), start, tolerance.target * tightening)
            if earlier is not None and _same(earlier, start):
                continue
            self.reported = {**start.details, **self.reported}
            proof = runner.despite_interrupt(partial(self.certify, start, problem, values, share))
            if tolerance.met(proof) or runner.cut_short:
                break
        self.proofs.append(proof)
        self.proposals.append(start or Proposal())
        return proof

    def certify(self, proposal: Proposal, problem: Form, values: Floats | None, share: float) -> Proof:
        certifier = Certifier(self.tolerance.share(share), self.runner.run)
        return certifier.certify(self.runner.solver.name, problem, proposal, self.runner.is_reference)

    def _so_far(self, problem: Form, proposal: Proposal) -> Answer:
        """The answer if this proposal were the last, and the reference solver did the stages after it."""
        runner, assist = self.runner, self.scorer.assist
        known = [*self.proofs, Certifier(self.tolerance, runner.run).certify(runner.solver.name, problem, proposal)]
        proof = self.proof(lambda *stage: known.pop(0) if known else assist(*stage))
        return answer_of(self.model, proof, named(self.model, proof.policy), runner, from_start(self.model, proof))
