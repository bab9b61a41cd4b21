"""The trade-off curve: the optimum as one bound moves."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from mdpsolve import limits
from mdpsolve.errors import InputError, quote
from mdpsolve.kinds.contract import Settings
from mdpsolve.kinds.solution import VERSION, Solution, Status, plain
from mdpsolve.kinds.variants import SolverVariants
from mdpsolve.model.changes import on_signal, with_constraint
from mdpsolve.model.model import Constraint, Model, Objective
from mdpsolve.numerics.arrays import is_several
from mdpsolve.presenting import Where, presented
from mdpsolve.run.loading import Loadable, load
from mdpsolve.run.registry import REFERENCE, installed
from mdpsolve.run.runner import drive
from mdpsolve.run.session import Session
from mdpsolve.solver import Solver

SIDES = {"max": ("max",), "min": ("min",), "both": ("min", "max")}
MOST_POINTS = 1000


@dataclass(frozen=True, kw_only=True)
class Point:
    """The certified answer at one bound. An infeasible one has no value, price or signal reached."""

    bound: float
    status: Status
    value: float | None
    bounds: tuple[float, float] | None
    gap: float
    price: float | None
    price_bounds: tuple[float, float]
    reached: float | None
    reached_bounds: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Tradeoff:
    model: Model
    """Without the bound that moves."""
    signal: str
    side: str
    points: tuple[Point, ...] = ()
    finished: bool = True
    """False if Ctrl-C left out some of the points that were asked for."""
    bound: float | None = None
    """Where the model itself has the bound, if anywhere."""

    @classmethod
    def of(cls, model: Model, signal: str, side: str | None) -> "Tradeoff":
        """A curve with no points yet. By default the side is the one that the model bounds, or else the upper."""
        if model.logit or model.is_robust:
            raise InputError("a trade-off needs a constraint, which goes with neither logit nor robust models.")
        own = next(c for c in with_constraint(model, Constraint(signal)).constraints if c.signal == signal)
        if side is None and own.min is not None and own.max is not None and own.min != own.max:
            raise InputError(f"{quote(signal)} has two bounds. Say which moves: the side max, min or both.")
        side = ("max" if own.min is None else "min" if own.max is None else "both") if side is None else side
        if not isinstance(side, str) or side not in SIDES:
            raise InputError(f"the side is {quote(side)}. Choose max, min or both.")
        rest = Constraint(signal, own.min if side == "max" else None, own.max if side == "min" else None)
        others = tuple(c for c in model.constraints if c.signal != signal)
        freed = replace(model, constraints=others if rest == Constraint(signal) else (*others, rest))
        return cls(freed, signal, side, bound=own.min if side == "min" else own.max)

    def spread(
        self, count: Any, settings: Settings, low: float | None = None, high: float | None = None
    ) -> list[float]:
        """Evenly spaced bounds. By default they run from the tightest that can be met to the loosest that matters."""
        if not (isinstance(count, Integral) and 2 <= int(count) <= MOST_POINTS):
            raise InputError(f"the number of points is {quote(count)}. Give one from 2 to {MOST_POINTS:,}.")
        ends = _checked(end for end in (low, high) if end is not None)
        if len(ends) < 2:
            low = self._reached(None if self.side == "min" else "min", settings) if low is None else low
            high = self._reached(None if self.side == "max" else "max", settings) if high is None else high
            if not (math.isfinite(high - low) and high - low > 1e-9 * max(abs(low), abs(high))):
                raise InputError(
                    f"the range in which the {self.side} of {quote(self.signal)} matters runs from {low:.7g} to "
                    f"{high:.7g}, which gives no curve. Give both ends of a range, or move the other side."
                )
        assert low is not None and high is not None
        inner = [float(f"{bound:.15g}") for bound in np.linspace(low, high, int(count))[1:-1]]
        return list(dict.fromkeys([low, *inner, high]))

    def trace(self, bounds: Iterable[float], variants: SolverVariants, settings: Settings) -> Iterator[Point]:
        """Solve at each bound, starting from the answer at the one before."""
        previous: Solution | None = None
        for bound in _checked(bounds):
            model = with_constraint(self.model, Constraint(self.signal, **dict.fromkeys(SIDES[self.side], bound)))
            found = previous = drive(model, variants, settings, previous)
            own = next(entry for entry in found.constraints if entry.signal == self.signal)
            # Only this bound's price is worked out, in the time that the solve has left.
            left = settings.time_limit and max(settings.time_limit - found.seconds, limits.TINY)
            with Session(replace(settings, time_limit=left)):
                slope = own.slope
            reached = None if found.value is None else own.value
            binds = self._binds(own.min, own.max, reached)
            yield Point(
                bound=bound,
                status=found.status,
                value=found.value,
                bounds=found.bounds,
                gap=found.gap,
                price=own.price if binds else 0.0,
                price_bounds=(slope.low, slope.high) if binds else (0.0, 0.0),
                reached=reached,
                reached_bounds=(own.reached.low, own.reached.high),
            )

    def to_dict(self) -> dict[str, Any]:
        """The curve as `--json` prints it."""
        model, points = self.model, [asdict(point) for point in self.points]
        question = {"model": model.name, "criterion": model.criterion, "objective": model.objective}
        return {
            "version": VERSION,
            **question,
            "signal": self.signal,
            "side": self.side,
            "finished": self.finished,
            "points": plain(points),
        }

    def plot(self, path: Where = None) -> Any:
        """The picture of `--plot`, as a matplotlib figure. With a .png, .svg or .pdf path, it is saved too."""
        return presented("tradeoff", path, self)

    def _binds(self, low: float | None, high: float | None, reached: float | None) -> bool:
        """Whether a constraint's price belongs to the side that moves, rather than to its other."""
        if low is None or high is None or reached is None or low == high:
            return True
        return (self.side == "max") == (2 * reached > low + high)

    def _reached(self, extreme: Objective | None, settings: Settings) -> float:
        """The signal's least or greatest value within the other bounds; with None, its value at the optimum."""
        model = self.model if extreme is None else replace(on_signal(self.model, self.signal), objective=extreme)
        found = drive(model, installed().reference(), settings, extras=["signals"])
        if found.values is None:
            raise InputError(f"no policy was found within the other bounds. {' '.join(found.notes)}")
        if math.isnan(reached := found.signal_bounds[self.signal].value):
            raise InputError(
                f"the best policy's total of {quote(self.signal)} is not known. Give both ends of a range."
            )
        return reached


def tradeoff(
    model: Model | Loadable,
    signal: str,
    bounds: Iterable[float] | int = 11,
    *,
    side: str | None = None,
    solver: str | Solver[Any] = REFERENCE,
    tolerance: float | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    **options: Any,
) -> Tradeoff:
    """The optimum at each of these bounds on a signal, or at that many spread over the range in which it matters.

    `side` is "max", "min" or "both". The limits hold for each point, and further keywords are the solver's options.
    """
    curve = Tradeoff.of(model if isinstance(model, Model) else load(model), signal, side)
    settings = Settings(tolerance=tolerance, time_limit=time_limit, threads=threads)
    variants = installed().variants(solver, options)
    bounds = bounds if is_several(bounds) else curve.spread(bounds, settings)
    return replace(curve, points=tuple(curve.trace(bounds, variants, settings)))


def _checked(bounds: Iterable[Any]) -> list[float]:
    given = list(bounds)
    for bound in given:
        if not (isinstance(bound, Real) and abs(float(bound)) <= limits.MAGNITUDE):
            raise InputError(f"a bound is {quote(bound)}. Give a finite number, of size at most {limits.MAGNITUDE:g}.")
    return [float(bound) for bound in given]
