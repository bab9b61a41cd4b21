"""What a run gives back. Every figure comes from its verifier or the runner, apart from `claim` and `reported`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np

from mdpsolve import clock, limits
from mdpsolve.criteria import tables
from mdpsolve.criteria.by_step import Timeline
from mdpsolve.errors import InputError, TooManyRows, needs_extra, quote
from mdpsolve.kinds.answer import Answer, Estimate
from mdpsolve.kinds.policy_table import policy_rows
from mdpsolve.model.model import Model
from mdpsolve.model.names import ByName
from mdpsolve.model.policy import AnyPolicy, Mixture, Policy, Schedule, as_mixture, probabilities
from mdpsolve.numerics.arrays import Floats
from mdpsolve.presenting import Where, presented

VERSION = 1
Status: TypeAlias = Literal["optimal", "approximate", "stopped", "infeasible"]


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    """The figures of a run part of the way through."""

    iterations: int
    samples: int | None = None
    seconds: float
    value: float | None
    gap: float
    loss: float | None
    regret: float | None = None
    violation: float | None = None
    low: float | None = None
    high: float | None = None
    """On a black box `value` is an estimate, and these are its interval."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Solution(Answer):
    status: Status
    solver: str
    verifier: str
    """The kind of problem, and the package that it comes from."""
    options: Mapping[str, Any]
    iterations: int
    seed: int | None
    seconds: float
    trace: tuple[Checkpoint, ...]

    @property
    def signals(self) -> dict[str, float]:
        """Each signal's value from the initial distribution; NaN unless six digits are proven."""
        return {name: found.proven for name, found in self.signal_bounds.items()}

    @cached_property
    def bias(self) -> Floats | None:
        """Under `average`: how much more than its gain the policy earns in all, from each state."""
        if self.model.criterion != "average" or self.values is None or self.policy is None:
            return None
        model, rule = self._known()[0], self.policy.rule
        found = tables.bias(model, rule) if not clock.overdue() and tables.reliable(model, rule) else None
        return np.full(len(model.states), np.nan) if found is None or clock.overdue() else found

    @property
    def details(self) -> dict[str, Any]:
        return {**self.reported, **({} if self.bias is None else {"bias": ByName(self.model.states, self.bias)})}

    @cached_property
    def q(self) -> Floats:
        """States x actions: the value of taking an action once and following the policy afterwards.

        An unavailable action has the worst infinity. Under a horizon these are for the first decision; under
        `average` they are biases.
        """
        if self.unfolding:
            return self.q_at(0)
        model, policy = self._known()
        if isinstance(policy, Mixture) or self.values is None:
            raise InputError("a mixture of policies has no Q-values. Evaluate one of its policies.")
        q = tables.q_values(model, self.values, self.bias) if model.horizon is None else self._timelines[0][1].q(0)
        return tables.by_state_and_action(model, q, -model.sign * np.inf)

    def q_at(self, step: int) -> Floats:
        """`q` at a later decision."""
        if self.unfolding and isinstance(model := self.model, Model):
            return tables.by_state_and_action(model, self.unfolding.q(self._checked(step, -1)), -model.sign * np.inf)
        if not self._checked(step, last=-1) or self.model.horizon is None or self.mixture:
            return self.q
        return tables.by_state_and_action(self._known()[0], self._timelines[0][1].q(step), -self.model.sign * np.inf)

    @property
    def choice_probabilities(self) -> Floats:
        """States x actions: the chance that the policy takes each. Under a horizon, one table a decision."""
        if self.policy is None:
            raise InputError("this needs one policy, and not a mixture.")
        model, rules = self.model, np.atleast_2d(self.policy.rule)
        limits.check_size(len(rules) * len(model.states) * len(model.actions), limits.CELLS, "cells")
        found = np.zeros((len(rules), len(model.states), len(model.actions)))
        found[:, model.state, model.action] = [probabilities(model.first, rule) for rule in rules]
        return found if model.horizon else found[0]

    @property
    def worst(self) -> Model:
        """With uncertain probabilities: an ordinary model with those that are worst for this policy."""
        if not (isinstance(self.model, Model) and self.model.is_robust):
            raise InputError("the probabilities are certain. Load the model with `robust`.")
        return self._known()[0]

    @property
    def figures(self) -> dict[str, float]:
        """With a robust radius: `nominal_value`, `nominal_optimum` and `nominal_policy_worst_case`."""
        return {name: found.proven for name, found in (self.unfolding.figures() if self.unfolding else {}).items()}

    def values_at(self, step: int | None = None) -> Floats:
        """What the policy earns from each state, from that decision on. Without a step: a row for each, and the end."""
        return self._every_step(self.values_at) if step is None else self._values_at(step)[0]

    def own_values_at(self, step: int) -> tuple[Floats, Floats]:
        """The least and the greatest that those can be."""
        return self._values_at(step)[1:]

    def known_values_at(self, step: int) -> Floats | None:
        if not step or self.values is None:
            return self.known_values
        with suppress(TooManyRows):  # They stayed on a cluster.
            values, low, high = self._values_at(step)
            return self._where_known(values, high - low)
        return None

    def distribution_at(self, step: int | None = None) -> Floats:
        """The chance of each state after so many decisions, from the start. Without a step: a row for each."""
        if step is None:
            return self._every_step(self.distribution_at)
        return np.asarray(sum(weight * line.distribution(self._checked(step)) for weight, line in self._timelines))

    def stationary(self) -> Floats:
        """By state, the long-run share of time under the policy, from the initial distribution."""
        model, policy = self._known()
        rules = [(weight, np.atleast_2d(part.rule)) for weight, part in as_mixture(policy) if weight > 0]
        if model.steps or any((rule != rule[0]).any() for _, rule in rules):
            raise InputError("the policy or the model changes with the step. Use distribution_at(step).")
        return np.asarray(sum(weight * tables.long_run(model, rule[0]) for weight, rule in rules))

    def occupancy(self) -> Floats:
        """States x actions: the expected (discounted) visits from the initial distribution.

        Under `average`, the long-run shares of time instead. Sum over axis 1 for the states alone.
        """
        return tables.occupancy(*self._known())

    def to_dict(self) -> dict[str, Any]:
        """The result as `--json` prints it."""
        model = self.model
        optional = {
            "mixture": self.mixture,
            "optimum": self.optimum,
            "loss": self.loss,
            "regret": self.regret,
            "estimate": self.estimate,
        }
        result = {
            "version": VERSION,
            "model": model.name,
            "solver": self.solver,
            "verifier": self.verifier,
            "options": self.options,
            "criterion": model.criterion,
            "objective": model.objective,
            **({"per_time": True} if model.is_timed else {}),
            "status": self.status,
            "value": self.value,
            "bounds": self.bounds,
            "gap": self.gap,
            "tolerance": self.tolerance,
            "values": None if self.values is None else ByName(model.states, self.values),
            "policy": self.policy,
            "signals": self.signals,
            **(self.unfolding.to_dict() if self.unfolding else {}),
            "constraints": [bound.to_dict() for bound in self.constraints],
            **{key: entry for key, entry in optional.items() if entry is not None},
            "claim": self.claim,
            "iterations": self.iterations,
            "samples": self.samples,
            "seed": self.seed,
            "seconds": self.seconds,
            "notes": [*model.notes, *self.notes],
            "details": self.details,
        }
        return {key: plain(entry) for key, entry in result.items()}

    def rows(self) -> Iterator[Sequence[Any]]:
        """The policy and its values as `--output policy.csv` writes them, the header first."""
        # A table has no other place to say that its policy is not the proven best.
        verdict = {} if self.status == "optimal" else {"status": self.status, "gap": self.gap}
        return policy_rows(self.mixture or self.policy, self._by_state_columns, verdict)

    def to_frame(self) -> Any:
        """The same as a pandas frame."""
        with needs_extra("pandas", "A frame"):
            import pandas as pd
        header, *rows = self.rows()
        return pd.DataFrame(rows, columns=header)

    def plot(self, path: Where = None) -> Any:
        """The picture of `--plot`, as a matplotlib figure, or None without a policy. With a path, it is saved too."""
        return presented("solution", path, self)

    def _by_state_columns(self, step: int) -> dict[str, Floats | None]:
        return {"value": self.known_values_at(step)}

    @cached_property
    def _timelines(self) -> list[tuple[float, Timeline]]:
        model, policy = self._known()
        return [(weight, Timeline(model, part.rule)) for weight, part in as_mixture(policy) if weight > 0]

    def _values_at(self, step: int) -> tuple[Floats, Floats, Floats]:
        lines = [] if self.unfolding else self._timelines
        assert self.values is not None and self.own_values is not None
        if not self._checked(step) or self.model.horizon is None:
            return self.values, *self.own_values
        if self.unfolding:
            low, high = self.unfolding.values_at(step)
            return (low + high) / 2 + 0.0, low, high
        values, error = np.sum([weight * np.array(line.values(step)) for weight, line in lines], axis=0)
        return values, values - 2 * error, values + 2 * error

    def _every_step(self, at: Callable[[int], Floats]) -> Floats:
        if (horizon := self.model.horizon) is None:
            raise InputError("there is no horizon. Give the step.")
        limits.check_size((horizon + 1) * len(self.model.states), limits.CELLS, "cells", "Ask for one step at a time.")
        return np.fromiter(map(at, range(horizon + 1)), (float, (len(self.model.states),)), horizon + 1)

    def _checked(self, step: object, last: int = 0) -> int:
        last += self.model.horizon or limits.HORIZON
        if not (isinstance(step, Integral) and 0 <= int(step) <= last):
            raise InputError(f"the step is {quote(step)}. Give a whole number from 0 to {last}.")
        return int(step)

    def _known(self) -> tuple[Model, AnyPolicy]:
        policy = self.mixture or self.policy
        if not isinstance(self.model, Model) or policy is None:
            raise InputError("this needs both a known model and a policy.")
        return self.unfolding.model if self.unfolding else self.model, policy

    def __repr__(self) -> str:
        return f"<Solution by {self.solver}: {self.status}, value {self.value}, gap {self.gap:.2g}>"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with the certified policy so far."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution)
        self.solution = solution


def plain(entry: Any) -> Any:
    """As strict JSON holds it: infinities become "inf" and "-inf", and NaN becomes null."""
    match entry:
        case None | bool() | int() | str():
            return entry
        case float():
            return float(entry) + 0.0 if math.isfinite(entry) else None if math.isnan(entry) else str(float(entry))
        case Policy() | Schedule() | Mixture():
            return entry.to_json()
        case ByName():
            return dict(zip(entry.names.texts(), plain(entry.array), strict=True))
        case np.generic():
            return plain(entry.item())
        case np.ndarray():
            is_float = entry.dtype.kind == "f"
            return (entry + 0.0).tolist() if is_float and np.isfinite(entry).all() else plain(entry.tolist())
        case Mapping():
            return {str(key): plain(item) for key, item in entry.items()}
        case list() | tuple():
            return [plain(item) for item in entry]
        case Estimate() | Checkpoint():
            return plain(asdict(entry))
    return repr(entry)
