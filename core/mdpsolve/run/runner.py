"""From a model and a solver to a solution: one run of the kind of problem that serves them both."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from mdpsolve import clock
from mdpsolve.certify.proof import Tolerance, excess
from mdpsolve.criteria.interval import UNKNOWN, Interval
from mdpsolve.criteria.scoring import Scorer
from mdpsolve.errors import InputError, Misfit, SolverFault, located
from mdpsolve.kinds.answer import Answer
from mdpsolve.kinds.contract import Budget, Settings
from mdpsolve.kinds.solution import Checkpoint, Interrupted, Solution, Status
from mdpsolve.kinds.variants import SolverVariants
from mdpsolve.model.changes import with_ending
from mdpsolve.model.model import Layout, Model
from mdpsolve.model.policy import AnyPolicy
from mdpsolve.model.uniformised import uniformised
from mdpsolve.run.matching import fitting, kind_for, picked
from mdpsolve.run.registry import REFERENCE, installed
from mdpsolve.run.session import Progress, Session
from mdpsolve.sampling.blackbox import BlackBox
from mdpsolve.solver import Proposal, Run

Extra: TypeAlias = Literal["signals", "bias", "prices"]


def drive(
    model: Layout,
    solver: SolverVariants,
    settings: Settings,
    start: Solution | None = None,
    watch: Callable[[Progress], None] | None = None,
    extras: Collection[Extra] = (),
) -> Solution:
    """Solve, certify and work out the `extras`, all on one clock. Ctrl-C raises `Interrupted` with what there is."""
    try:
        with located(model.name), ModelRunner(model, solver, settings, start, watch) as runner:
            solution = runner.concluded(runner.answer(), extras)
    except Misfit as error:
        others = ", ".join(name for name in fitting(model) if name != solver.name) or "none"
        error.args = (*error.faults, f"Solvers that fit: {others}.", *installed().problems)
        raise
    if runner.stopped_by == "interrupt":
        raise Interrupted(solution)
    return solution


class ModelRunner(Session):
    """One run of one solver, over however many problems its kind poses. `kinds.Runner` describes its methods."""

    def __init__(
        self,
        model: Layout,
        solver: SolverVariants,
        settings: Settings,
        start: Solution | None = None,
        watch: Callable[[Progress], None] | None = None,
    ) -> None:
        self.solver, self.start, self.kind = (solver := picked(model, solver)), start, kind_for(model, solver)
        self.uniformised = uniformised(model) if isinstance(model, Model) and model.is_timed else None
        self.model = model = self.uniformised.model if self.uniformised else model
        if start is not None and not (isinstance(start, Solution) and len(start.model.states) == len(model.states)):
            raise InputError(f"start must be an earlier solution of a model with {len(model.states):,} states.")
        super().__init__(settings, watch)
        self.tolerance = Tolerance.of(settings.tolerance, model.scale if isinstance(model, Model) else 1.0)
        self.exact = True
        self.trace: list[Checkpoint] = []
        self._optimum: Solution | None = None

    @property
    def is_reference(self) -> bool:
        return self.solver.name == REFERENCE and not self.stopped_by

    def posed(self, policy: AnyPolicy) -> AnyPolicy:
        """A policy for the user's model, as one for the model that is solved."""
        return self.uniformised.policy(policy) if self.uniformised else policy

    def answer(self) -> Answer:
        if not isinstance(answer := self.kind.solve(self.model, self), Answer):
            raise SolverFault(f"the verifier {self.kind.name} gave {type(answer).__name__}, not an Answer.")
        if answer.samples is not None and self.settings.checkpoints:  # A learner's trace ends where its run did.
            self.trace = [*(point for point in self.trace if point.samples != answer.samples), self._point(answer)]
        return answer

    def assessed(self, policy: AnyPolicy, optimum: Solution | None = None) -> Answer:
        """A given policy for the user's model, held against the optimum."""
        self._optimum = optimum or self._optimum
        model: Any = self.model
        return self.kind.assess(model, self.posed(policy), self)

    def drive(
        self,
        problem: object,
        verify: Callable[[Proposal], Answer],
        start: Proposal | None = None,
        tolerance: float | None = None,
        budget: Budget | None = None,
    ) -> Proposal:
        solver, count = self.solver.member(type(problem)), self.settings.checkpoints
        marks = [] if budget is None else _marks(budget, count)

        def observe(proposal: Proposal) -> None:
            """Score a planner at iterations 1, 2, 4, 8 and so on, and a learner at its marks, off the clock."""
            if budget is None:
                due = self.iterations.bit_count() == 1 and len(self.trace) < count and not proposal.infeasible
            elif due := bool(marks) and marks[0] <= budget.taken() < budget.total:
                marks[:] = [mark for mark in marks if mark > budget.taken()]
            if due:
                with clock.paused():
                    self.trace.append(self._point(verify(proposal)))

        self.exact &= solver.exact
        target = self.tolerance.target if tolerance is None else tolerance
        run = replace(self.run, tolerance=target, start=start, samples=None if budget is None else budget.total)
        return self.iterate(solver, problem, run, observe)

    def aside(self, problem: object) -> Proposal:
        return self.last_of(
            self.solver.member(type(problem)), problem, replace(self.run, tolerance=self.tolerance.target)
        )

    def optimum(self) -> Solution:
        if self._optimum is None:
            assert isinstance(self.model, Model)
            settings = replace(self.settings, checkpoints=0, seed=self.seed_used)
            inner = ModelRunner(self.model.twin(), self._reference, settings)
            inner.serve(self)
            inner.tolerance = self.tolerance.share(inner.kind.reference_share)

            def solved() -> Solution:
                answer = inner.answer()
                if answer.tolerance is not None:  # What it was asked for is finer than what it must be good to.
                    answer = replace(answer, tolerance=max(answer.tolerance, self.tolerance.target))
                return inner.concluded(answer)

            key = ("optimum", self.tolerance, self.run.is_seeded)
            found = self.model.cached(key, solved, keep=lambda: not (inner.stopped_by or self.expired()))
            if inner.stopped_by == "interrupt":
                raise KeyboardInterrupt
            self._optimum = found
        return self._optimum

    @property
    def later(self) -> Callable[[], Run]:
        return partial(_inner_run, Settings(threads=self.settings.threads, seed=self.seed_used))

    def loss(self, answer: Answer) -> float | None:
        if not isinstance(model := self.model, Model) or answer.values is None or self.expired():
            return None
        with suppress(Misfit):
            if (best := self.optimum()).status == "optimal" and best.values is not None:
                shortfall = model.from_initial(excess(model.sign * best.values, model.sign * answer.values))
                return max(shortfall, 0.0) if answer.holds else shortfall  # Only breaking a bound can earn more.
        return None

    def concluded(self, answer: Answer, extras: Collection[Extra] = ()) -> Solution:
        if answer.tolerance is None and answer.gap < math.inf:
            answer = replace(answer, tolerance=self.tolerance.target)
        if "signals" in extras and not answer.signal_bounds and (signals := self._signals(answer)):
            answer = replace(answer, signal_bounds=signals)
        if self.uniformised:
            policy, answer = answer.mixture or answer.policy, replace(answer, model=self.uniformised.timed)
            answer = answer if policy is None else answer.with_policy(self.uniformised.timed_policy(policy))
        solution = Solution(
            **{name: getattr(answer, name) for name in Answer.__dataclass_fields__},
            status=self._status(answer),
            solver=self.solver.name,
            verifier=f"{self.kind.name}, from {installed().kinds[self.kind]}",
            options=self.solver.options,
            iterations=self.iterations,
            seed=self.seed_used,
            seconds=0.0,
            trace=tuple(self.trace),
        )
        if "bias" in extras:
            self.despite_interrupt(lambda: solution.bias)
        if "prices" in extras:
            self.despite_interrupt(lambda: [bound.slope for bound in solution.constraints])
            self.despite_interrupt(lambda: solution.figures)
        # Nobody has seen it yet, and a copy would lose what has just been worked out.
        vars(solution).update(seconds=self.seconds, notes=(*answer.notes, *self._remarks(solution)))
        return solution

    def _status(self, answer: Answer) -> Status:
        if answer.infeasible:
            return "infeasible"
        if answer.policy is None and answer.mixture is None:
            return "stopped"
        if answer.holds and answer.precise and answer.tolerance is not None and answer.gap <= answer.tolerance:
            return "optimal"
        return "stopped" if self.exact else "approximate"

    def signals_of(self, solution: Solution) -> dict[str, Interval]:
        """For another run's solution of the user's model."""
        policy = solution.mixture or solution.policy
        return {} if policy is None else self._signals(solution.with_policy(self.posed(policy)))

    def _signals(self, answer: Answer) -> dict[str, Interval]:
        """NaN for any that there is no time for."""
        policy = answer.mixture or answer.policy
        if not isinstance(self.model, Model) or answer.values is None or policy is None:
            return {}
        known = {bound.signal: bound.reached for bound in answer.constraints if bound.value is not None}
        if not (self.model.dynamics.signals or self.model.labels):
            return {}
        model, own = self.model, answer.own_value
        if answer.unfolding and model.dynamics.signals:
            model, own = answer.unfolding.model, None
        if own and own.has_digits and math.isfinite(own.value) and not (model.payoff.any() or model.horizon):
            paid = model.dynamics.reward  # A signal that is the reward needs no solve of its own.
            known |= {name: own for name, amounts in model.dynamics.signals.items() if np.array_equal(amounts, paid)}
        for label in _endings(model):
            model = with_ending(model, label)
        scorer = Scorer(model, self.run, self.tolerance)

        def value(name: str) -> Interval:
            return known[name] if name in known else UNKNOWN if self.expired() else scorer.signal(name, policy)

        return {name: self.despite_interrupt(partial(value, name)) for name in model.dynamics.signals}

    def _point(self, answer: Answer) -> Checkpoint:
        return Checkpoint(
            iterations=self.iterations,
            samples=answer.samples,
            seconds=self.seconds,
            value=answer.estimate.mean if answer.estimate else answer.value,
            gap=answer.gap,
            loss=self.loss(answer),
            regret=answer.regret,
            violation=answer.violation,
            low=answer.estimate.low if answer.estimate else None,
            high=answer.estimate.high if answer.estimate else None,
        )

    def _remarks(self, solution: Solution) -> Iterator[str]:
        if self.stopped_by:
            unknown = any(map(math.isnan, solution.signals.values())) and self.expired()
            yield f"The run was cut short by the {self.stopped_by}{', before every signal was known' * unknown}."
        if self.settings.episodes is not None and not isinstance(self.model, BlackBox):
            yield "Episodes score a policy only on a black box, so their number had no effect."
        if self.settings.samples is not None and solution.samples is None:
            yield f"{solution.solver} draws no samples, so their budget had no effect."
        if solution.status == "stopped" and not solution.precise and solution.gap <= (solution.tolerance or 0):
            yield "The gap is small, but not beside the smaller values, of which `optimal` needs six digits."


def _endings(model: Model) -> Iterator[str]:
    """The labels that mark some of the ways to end, apart from the goal whose chance is the value."""
    for label, members in model.labels.items() if model.discount == 1 and model.criterion != "average" else ():
        if label in model.dynamics.signals or label in model.targets or not model.terminal[members].all():
            continue
        if 0 < len(members) < model.terminal.sum() and not model.initial[members].any():
            yield label


def _inner_run(settings: Settings) -> Run:
    return Session(settings).run


def _marks(budget: Budget, count: int) -> list[int]:
    """The samples at which a trace gets a point. The end of the run adds one more."""
    if budget.least is not None:
        return [int(mark) for mark in np.geomspace(budget.least, budget.total, count + 1)[1:-1]]
    return [budget.total * mark // count for mark in range(1, count)]
