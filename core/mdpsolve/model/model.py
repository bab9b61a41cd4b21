"""The model: immutable, validated once by whatever built it, one row a (state, action) pair."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, Self, TypeAlias, TypeVar

import numpy as np

from mdpsolve.errors import InputError, quote, suggestion
from mdpsolve.model.dynamics import Dynamics, StepRows
from mdpsolve.model.names import Names
from mdpsolve.model.varying import Repaid
from mdpsolve.numerics.arrays import Bools, Floats, Ints, largest
from mdpsolve.numerics.pairs import PairIndex

CriterionName: TypeAlias = Literal["discounted", "finite", "average", "total", "shortest-path"]
Objective: TypeAlias = Literal["max", "min"]
T = TypeVar("T")


@dataclass(frozen=True)
class Constraint:
    """Bounds on a signal's value from the initial distribution."""

    signal: str
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Layout(PairIndex):
    """The states, the actions open in each, and the question: all that a model shares with a black box."""

    states: Names
    actions: Names
    first: Ints
    action: Ints
    """Each pair's action."""
    name: str = "model"
    objective: Objective = "max"
    criterion: CriterionName | None = None
    """None only while loading, for a file that leaves the question to the flags."""
    discount: float = 1.0
    horizon: int | None = None
    reward_range: tuple[float, float] | None = None
    constraints: tuple[Constraint, ...] = ()
    given_features: Floats | None = None
    closed: Bools | None = None
    """Decisions x pairs, where rules allow some pairs only at some decisions. A closed pair then has the row of its
    state's first open pair, so solvers need not know; a policy that takes it is reported as taking that one."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the source was read."""
    observed: tuple[int, ...] | None = None
    """The shape of a black box's observations, if they are continuous. One state then stands for them all."""

    @property
    def sign(self) -> float:
        """Multiplies the user's rewards into ones to maximise, and values back."""
        return 1.0 if self.objective == "max" else -1.0

    @property
    def pairs(self) -> int:
        return len(self.action)

    @property
    def sides(self) -> list[tuple[str, float, float]]:
        """Each bound as (signal, sign, budget), for sign x signal <= budget. A constraint's upper one comes first."""
        ends = (
            (own.signal, sign, bound) for own in self.constraints for sign, bound in ((1.0, own.max), (-1.0, own.min))
        )
        return [(signal, sign, sign * bound) for signal, sign, bound in ends if bound is not None]

    @cached_property
    def features(self) -> Floats | None:
        """States x features."""
        return self.states.features() if self.given_features is None else self.given_features

    @property
    def is_timed(self) -> bool:
        """Whether steps have durations, so that the discount and the average are for each unit of time."""
        return False

    @cached_property
    def terminal(self) -> Bools:
        return np.asarray(self.first[:-1] == self.first[1:])

    @cached_property
    def unknown(self) -> Bools:
        """The states without pairs in which a run does not end. Only a log has any."""
        return np.zeros(len(self.states), bool)

    def describe_pair(self, pair: int) -> str:
        state, action = self.states.name(int(self.state[pair])), self.actions.name(int(self.action[pair]))
        return f"state {quote(state)}, action {quote(action)}"

    def __getstate__(self) -> dict[str, Any]:
        # Whatever was cached is cheaper to work out again than to send.
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Layout):
    """A finite Markov decision process, and the question asked of it. Figures are in the user's sign."""

    dynamics: Dynamics
    payoff: Floats
    """By state; 0 unless terminal."""
    final: Floats | None = None
    """By state: what a run earns if it is still going after the last decision."""
    steps: Mapping[int, StepRows] = field(default_factory=dict)
    start: Floats | None = None
    """The initial distribution, where one was given."""
    labels: Mapping[str, Ints] = field(default_factory=dict)
    logit: float = 0.0
    """The scale of logit choice; 0 for none."""
    robust: float = 0.0
    """How far nature may move each row, in L1 distance."""
    targets: tuple[str, ...] = ()
    """Where the value is the probability of reaching some labels or states, their names."""
    endless_is_infinite: bool = False
    """Under `total`: whether a policy that may never end is worth +inf, whatever it earns on the way."""
    properties: Mapping[str, str] = field(default_factory=dict)
    """The queries that the source holds, by name."""
    bypassed: Ints | None = None
    """States that the source names as where a run ends, though they have rows. Such steps lead to an added state."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """As a JSON model was read with them, apart from its tables."""
    description: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_timed(self) -> bool:
        return self.dynamics.timing is not None

    @property
    def is_robust(self) -> bool:
        return self.robust > 0 or self.dynamics.intervals is not None

    def ordinary(self) -> "Model":
        """With exact choice, and `dynamics.transitions` taken as certain."""
        return replace(self, logit=0.0, robust=0.0, dynamics=replace(self.dynamics, intervals=None))

    def dynamics_at(self, step: int | None) -> Dynamics:
        """All the rows in force at a decision; with None, the usual ones."""
        if step is None or (other := self.steps.get(step)) is None:
            return self.dynamics
        if np.array_equal(other.pairs, order := np.arange(self.pairs)):
            return other.dynamics
        order[other.pairs] = self.pairs + np.arange(len(other.pairs))
        return self.dynamics.joined(other.dynamics).take(order)

    @cached_property
    def initial(self) -> Floats:
        if self.start is not None:
            return self.start
        candidates = ~self.terminal if self.pairs else self.terminal
        return np.asarray(candidates / np.count_nonzero(candidates))

    @cached_property
    def scale(self) -> float:
        """The largest |reward or payoff|, or the scale of logit choice."""
        return max(self.logit, *map(largest, self._amounts))

    @cached_property
    def has_both_signs(self) -> bool:
        """Whether rewards and payoffs can cancel."""
        if any(None in rows.errors for rows in self._dynamics):
            return True
        amounts = self._amounts
        return any(own.min(initial=0) < 0 for own in amounts) and any(own.max(initial=0) > 0 for own in amounts)

    @property
    def _dynamics(self) -> list[Dynamics]:
        others = () if isinstance(self.steps, Repaid) else self.steps.values()
        return list(dict.fromkeys([self.dynamics, *(rows.dynamics for rows in others)]))

    @property
    def _amounts(self) -> list[Floats]:
        amounts = [
            *(rows.reward for rows in self._dynamics),
            self.payoff,
            *([] if self.final is None else [self.final]),
        ]
        amounts += [rows.intervals.reward for rows in self._dynamics if rows.intervals and rows.list_outcomes]
        amounts += [np.array(self.steps.amounts[None].extremes)] if isinstance(self.steps, Repaid) else []
        return amounts

    def from_initial(self, values: Floats) -> float:
        """The mean of `values` under the initial distribution: NaN if it meets both infinities."""
        possible, chances = self.support
        with np.errstate(invalid="ignore"):
            return float((chances * values[possible]).sum())

    @cached_property
    def support(self) -> tuple[Ints, Floats]:
        """The states that a run can start in, and their chances."""
        possible = self.initial.nonzero()[0]
        return possible, self.initial[possible]

    def marked(self, labels_or_states: Iterable[str]) -> Bools:
        """The states that bear any of these labels or names."""
        marked = np.zeros(len(self.states), bool)
        for name in labels_or_states:
            if name not in self.labels and self.states.find(name) < 0:
                nearest = suggestion(name, chain(self.labels, self.states))
                raise InputError(f"{quote(name)} is neither a label nor a state.{nearest}")
            marked[self.labels[name] if name in self.labels else self.states.find(name)] = True
        return marked

    def cached(self, key: Hashable, compute: Callable[[], T], keep: Callable[[], bool] = lambda: True) -> T:
        """Work something out once for this model. A result that needs the model should keep its `twin`."""
        cache: dict[Hashable, T] = self.__dict__.setdefault("_cache", {})
        if key in cache:
            return cache[key]
        found = compute()
        return cache.setdefault(key, found) if keep() else found

    def twin(self) -> Self:
        """A copy with what is cached so far. A cycle through the cache would keep the arrays from being freed."""
        vars(other := replace(self))["_cache"] = dict(vars(self).get("_cache", {}))
        return other

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self.criterion}, {len(self.states):,} states, {len(self.action):,} pairs>"
