"""The limits of a run, and the one loop that runs every solver within them."""

import math
import secrets
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import numpy as np

from mdpsolve import clock
from mdpsolve.certify.proof import Tolerance
from mdpsolve.criteria.scoring import Scorer
from mdpsolve.errors import InputError, Misfit, RunEnded, SolverFault
from mdpsolve.kinds.contract import Settings
from mdpsolve.kinds.variants import SolverVariants
from mdpsolve.model.model import Model
from mdpsolve.numerics import threads
from mdpsolve.run.registry import installed
from mdpsolve.solver import Proposal, Run, Solver

T = TypeVar("T")

GRACE = 0.5
"""Seconds allowed for certifying after a run is cut short, or a quarter of the run if that is more."""


@dataclass(frozen=True)
class Progress:
    iterations: int
    share: float | None


class Session:
    """The clock, Ctrl-C, random streams and the inner solver. Inside `with`, `clock.overdue` follows its deadline."""

    def __init__(self, settings: Settings | None = None, watch: Callable[[Progress], None] | None = None) -> None:
        self.settings, self.watch = settings or Settings(), watch
        self.threads = self.settings.threads or threads.allowed()
        self.iterations, self.latest = 0, Proposal()
        self.stopped_by: Literal["time limit", "interrupt"] | None = None
        self._began = clock.now()
        self._deadline = math.inf if self.settings.time_limit is None else self.settings.time_limit
        self._grace = max(GRACE, self._deadline / 4)

    def __enter__(self) -> Self:
        self._watching = ExitStack()
        self._watching.enter_context(threads.ONE_FOR_BLAS)
        self._watching.enter_context(clock.watched_by(self.expired))
        self._watching.enter_context(threads.limited(self.threads))
        return self

    def __exit__(self, *failure: Any) -> None:
        self._watching.__exit__(*failure)

    @property
    def seconds(self) -> float:
        return clock.now() - self._began

    @cached_property
    def seed(self) -> int:
        return secrets.randbelow(2**31) if self.settings.seed is None else self.settings.seed

    @property
    def seed_used(self) -> int | None:
        """The seed to report: none for a run that was given none and drew nothing."""
        return self.seed if "seed" in vars(self) else self.settings.seed

    def stream(self, number: int) -> np.random.Generator:
        """An independent random stream. Number 0 is the solver's."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(number,)))

    @cached_property
    def rng(self) -> np.random.Generator:
        return self.stream(0)

    @property
    def run(self) -> Run:
        """Not kept, since that cycle would hold a large model in memory until the collector came round."""
        return Run(tolerance=self.settings.tolerance or 1e-6, threads=self.threads, _host=self)

    @property
    def cut_short(self) -> bool:
        return self.stopped_by is not None

    def iterate(self, solver: Solver[Any], problem: object, run: Run, observe: Callable[[Proposal], None]) -> Proposal:
        """Run a solver to its end or to a limit, and return its last proposal, which is empty if it had no time."""
        self.latest = Proposal()
        try:
            with closing(_proposals(solver, problem, run)) as proposals:
                for proposal in proposals:
                    if not proposal.is_empty:
                        self.latest, self.iterations = proposal, self.iterations + 1
                        observe(proposal)
                    threads.ONE_FOR_BLAS.catch_up()
                    if self.watch:
                        self.watch(Progress(self.iterations, proposal.progress))
                    if (self.late() or clock.overdue()) and not self.stopped_by:
                        self._stop("time limit")
                    if self.stopped_by:
                        return self.latest
        except KeyboardInterrupt:
            self.interrupt()
        except clock.OutOfTime:
            self.stopped_by = self.stopped_by or "time limit"
        if self.latest.is_empty and not self.stopped_by:
            raise SolverFault(f"{solver.name} returned without proposing anything.")
        return self.latest

    def find(self, problem: object, start: Proposal | None, tolerance: float) -> Proposal:
        """An inner solve, neither counted nor certified. It ends early only when time is up."""
        if isinstance(problem, Model):
            scorer = Scorer(problem, self.run, Tolerance(tolerance, given=False))
            proof = scorer.optimum(None if start is None else start.values)
            return Proposal(policy=proof.policy, values=proof.values)
        solver = self._reference.member(type(problem))
        return self.last_of(solver, problem, replace(self.run, tolerance=tolerance, start=start))

    def last_of(self, solver: Solver[Any], problem: object, run: Run) -> Proposal:
        latest = Proposal()
        with closing(_proposals(solver, problem, run)) as proposals:
            for proposal in proposals:
                latest = latest if proposal.is_empty else proposal
                if (self.expired() or clock.overdue()) and not latest.is_empty:
                    break
        return latest

    def despite_interrupt(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except KeyboardInterrupt:
            if self.stopped_by == "interrupt":
                raise
            self.stopped_by, self._deadline = "interrupt", -math.inf
            self._grace = 0.0
            return work()

    def interrupt(self) -> None:
        self._stop("interrupt")

    def late(self) -> bool:
        return self.seconds >= self._deadline

    def expired(self) -> bool:
        """Whether even the time for certifying has run out."""
        if over := self.seconds > self._deadline + self._grace:
            self.stopped_by = self.stopped_by or "time limit"
        return over

    def serve(self, other: "Session") -> None:
        """Take all the time that another session has left for certifying, and no more."""
        self._deadline, self._grace = other._deadline + other._grace - other.seconds, 0.0

    @cached_property
    def _reference(self) -> SolverVariants:
        return installed().reference()

    def _stop(self, cause: Literal["time limit", "interrupt"]) -> None:
        # The solver may have overrun; certifying still gets its share.
        self.stopped_by, self._deadline = cause, self.seconds
        self._grace = min(self._grace, max(GRACE, self.seconds / 4))


def _proposals(solver: Solver[Any], problem: object, run: Run) -> Generator[Proposal, None, None]:
    """The solver's proposals, with any exception of its own turned into a fault that names it."""
    proposals: Iterator[Proposal] = iter(())
    try:
        if reason := solver.refuses(problem):
            raise Misfit.of(solver.name, reason)
        proposals = solver.iterate(problem, run)
        for proposal in proposals:
            if not isinstance(proposal, Proposal):
                raise SolverFault(f"{solver.name} yielded {type(proposal).__name__}, not a Proposal.")
            yield proposal
    except (InputError, SolverFault, RunEnded, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise SolverFault(f"{solver.name} failed with {type(error).__name__}: {error}") from error
    finally:
        if isinstance(proposals, Generator):
            proposals.close()
