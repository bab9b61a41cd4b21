"""A model of rules that is spread over a cluster. The usual solvers and certificates work on it block by block."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mdpsolve import clock
from mdpsolve.certify.backward import bound_staged
from mdpsolve.certify.certifier import Certifier
from mdpsolve.certify.proof import Proof, Tolerance
from mdpsolve.criteria.interval import UNKNOWN, Interval
from mdpsolve.criteria.planner import with_terminals
from mdpsolve.criteria.scoring import Refinement, Scorer
from mdpsolve.forms import Staged, Transient
from mdpsolve.forms.scattered import Blocks, Remote, Scattered
from mdpsolve.kinds.answer import Answer
from mdpsolve.kinds.contract import ProblemKind, Runner
from mdpsolve.kinds.planning import answer_of
from mdpsolve.kinds.variants import SolverVariants
from mdpsolve.model.model import Layout, Model
from mdpsolve.model.policy import named
from mdpsolve.model.varying import AtEachStep
from mdpsolve.numerics.arrays import starts_of
from mdpsolve.rules.block import Block, Summary
from mdpsolve.solver import Proposal

SOLVERS = ("auto", "value-iteration", "modified-policy-iteration", "backward-induction")
"""Those that need no more than backups."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Outline(Model):
    """The states and the question. In a result, its only pairs are those that the policy takes."""

    blocks: Blocks | None = None
    """Of `Block`, while the cluster is connected."""
    summary: Summary | None = None

    has_both_signs = False  # The sum of the rewards' sizes is not worked out, so digits are measured against the value.

    @property
    def pairs(self) -> int:
        return 0 if self.summary is None else int(self.summary.counts.sum())


class ScatteredPlanning(ProblemKind):
    name = "scattered"
    problems = (Transient, Staged)

    def claims(self, model: Layout) -> bool:
        return isinstance(model, Outline)

    def refuses(self, model: Layout, solver: SolverVariants) -> str | None:
        if self.claims(model) and solver.name in SOLVERS and solver.works_on(Staged if model.horizon else Transient):
            return None
        return "it does not work on a model that is spread over a cluster"

    def solve(self, model: Outline, runner: Runner) -> Answer:
        assert model.blocks is not None
        problem, live, found = _problem(model, None), ~model.terminal, None

        def verify(tolerance: Tolerance, proposal: Proposal) -> Proof:
            proof = Certifier(tolerance, runner.run).certify(runner.solver.name, problem, proposal, runner.is_reference)
            return with_terminals(proof, live, model.sign * model.payoff)

        def so_far(proposal: Proposal) -> Answer:
            return Answer(model=model, gap=verify(runner.tolerance, proposal).gap)

        for tolerance in (finer := _refinement(model, runner, runner.tolerance)):
            found = runner.drive(problem, so_far, found, tolerance.target)
            finer.found(runner.despite_interrupt(partial(verify, tolerance, found)))
            if runner.cut_short or model.horizon:
                break
        rule = finer.proof.policy[..., live]
        assert model.summary is not None and found is not None
        signals = {name: _signal(model, name, rule, runner) for name in model.summary.scales if name is not None}
        counts, action, own = (np.hstack(x) for x in zip(*model.blocks.ask(Block.taken, None, rule), strict=True))
        first, rules = np.zeros(len(live), np.int32), np.zeros(finer.proof.policy.shape, own.dtype)
        first[live], rules[..., live] = counts, own
        result = replace(model, first=starts_of(first), action=action, blocks=None)
        answer = answer_of(result, finer.proof, named(result, rules), runner, finer.value)
        is_short = not (answer.precise or runner.cut_short)
        notes = ("The sharper proof, state by state, needs the rows on one machine. Give a --tolerance.",) * is_short
        return replace(answer, reported=found.details, signal_bounds=signals, notes=notes)


def _refinement(model: Outline, runner: Runner, tolerance: Tolerance) -> Refinement:
    unused: Callable[[object], Any] = id  # A policy matters only where signs cancel.
    return Refinement(Scorer(model, runner.run, tolerance), unused)


def _problem(model: Outline, signal: str | None) -> Scattered | Staged:
    """Of the reward, in the sign that is maximised, or of a signal."""
    blocks, summary, live, sign = model.blocks, model.summary, ~model.terminal, model.sign * (signal is None)
    assert blocks is not None and summary is not None
    first, payoff = np.r_[0, np.cumsum(summary.counts)], sign * model.payoff

    def at(step: int) -> Scattered:
        return Scattered(
            first=first,
            transitions=Remote(None, live, summary.transitions, summary.width),
            r=np.array([summary.scales[signal] + np.abs(payoff).max()]),
            discount=model.discount,
            ending=None if live.all() else np.zeros(0),
            blocks=blocks.derive(partial(Block.rows, signal=signal, step=step, discount=model.discount)),
            payoff=payoff,
        )

    if model.horizon is None:
        return at(0)
    final = np.zeros(live.sum()) if model.final is None else sign * model.final[live]
    steps = AtEachStep(model.horizon * summary.changes, lambda step: (np.arange(1), at(step)))
    return Staged(rows=at(0), horizon=model.horizon, final=final, exceptions=steps)


def _signal(model: Outline, name: str, rule: Any, runner: Runner) -> Interval:
    assert model.summary is not None
    if clock.overdue():
        return UNKNOWN
    problem, live, zeros = _problem(model, name), ~model.terminal, np.zeros(len(model.states))
    for tolerance in (finer := _refinement(model, runner, Tolerance.of(None, model.summary.scales[name]))):
        if isinstance(problem, Staged):
            proof = bound_staged(problem, rule, expired=clock.overdue)
            finer.found(with_terminals(replace(proof, above=proof.below), live, zeros))
            break
        finer.found(
            with_terminals(Scorer(model, runner.run, tolerance).assist(problem.under(rule), None, 1.0), live, zeros)
        )
    return finer.value
