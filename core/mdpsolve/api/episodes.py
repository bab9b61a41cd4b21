"""Many episodes of a policy, advanced side by side."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from mdpsolve import limits
from mdpsolve.model.draws import Picker, StepSampler
from mdpsolve.model.model import Model
from mdpsolve.model.policy import AnyPolicy, as_mixture, is_randomised
from mdpsolve.model.uniformised import decay, interest
from mdpsolve.numerics.arrays import Array, Floats, Ints

MOST_KEPT_STEPS = 20_000_000


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Step i takes `action[i]` in `state[i]`, is paid `reward[i]` and arrives in `next_state[i]`, all as indices.

    Where observations are continuous, they stand in place of the states.
    """

    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    duration: Floats
    """Of each step. Its reward includes what accrued meanwhile."""


class Episodes:
    def __init__(self, model: Model, policy: AnyPolicy, episodes: int, kept: int, rng: np.random.Generator) -> None:
        self.model, self.rng, self.kept = model, rng, min(kept, episodes)
        lottery = as_mixture(policy)
        self.rules = [part.rule for part in lottery.policies]
        self.ticket = rng.choice(len(self.rules), episodes, p=lottery.weights)
        self.state = rng.choice(len(model.states), episodes, p=model.initial)
        self.start = self.state.copy()
        self.payoff = np.zeros(len(model.states)) if model.criterion == "average" else model.payoff
        self.totals = np.zeros((1 + len(model.dynamics.signals), episodes))
        self.totals[0] = self.payoff[self.state]
        self.time, self.weight = np.zeros(episodes), np.ones(episodes)
        """How long each has run, and the discount by now."""
        self.usual = StepSampler(model.dynamics)
        rules = self.rules  # A closure over self would be a cycle, and keep the model in memory.
        self.stationary_picker = cache(lambda number: Picker(model.first, rules[number]))
        self.log: list[tuple[Array, ...]] = [(*np.zeros((3, 0), int), np.zeros(0), np.zeros(0, int), np.zeros(0))]
        self.logged = 0

    def advance(self, step: int) -> bool:
        """Take one step in every episode that is still going, and say whether there was one."""
        model, going = self.model, np.flatnonzero(~self.model.terminal[self.state])
        if not len(going):
            return False
        here, pairs = self.state[going], self._choose(going, step)
        there, amounts, lasts = self._draw(self.usual, pairs)
        if other := model.steps.get(step):
            row = np.full(len(model.action), -1, np.int32)
            row[other.pairs] = np.arange(len(other.pairs))
            replaced = row[pairs] >= 0
            there[replaced], amounts[:, replaced], _ = self._draw(StepSampler(other.dynamics), row[pairs[replaced]])
        worth, kept = self._in_time(pairs, amounts, lasts) if model.is_timed else (amounts, model.discount)
        if shown := int(np.searchsorted(going, self.kept)):
            self.logged += shown
            limits.check_size(self.logged, MOST_KEPT_STEPS, "recorded steps", "Keep fewer trajectories or steps.")
            columns = going, here, model.action[pairs], amounts[0], there, lasts
            self.log.append(tuple(column[:shown].copy() for column in columns))
        worth[0] += kept * self.payoff[there]
        self.totals[:, going] += self.weight[going] * worth
        self.weight[going] *= kept
        self.time[going] += lasts
        self.state[going] = there
        return True

    def trajectories(self) -> tuple[Trajectory, ...]:
        episode, *columns = (np.concatenate(column) for column in zip(*self.log, strict=True))
        ends = np.cumsum(np.bincount(episode, minlength=self.kept))
        parts = np.split(np.argsort(episode, kind="stable"), ends)[: self.kept]
        return tuple(Trajectory(*(column[part] for column in columns)) for part in parts)

    def _choose(self, going: Ints, step: int) -> Ints:
        pairs, first = np.empty(len(going), np.int64), self.model.first
        for number, rule in enumerate(self.rules):
            following = self.ticket[going] == number
            states, now = self.state[going[following]], rule[step] if rule.ndim == 2 else rule
            if is_randomised(rule):
                picker = Picker(first, now) if rule.ndim == 2 else self.stationary_picker(number)
                pairs[following] = picker.pick(states, self.rng)
            else:
                pairs[following] = first[states] + now[states]
        return pairs

    def _draw(self, draws: StepSampler, rows: Ints) -> tuple[Ints, Floats, Floats]:
        """Next states, the reward with the signals below it, and durations."""
        there, reward, lasts = draws.step(rows, self.rng)
        signals = (draws.dynamics.signals[name][rows] for name in self.model.dynamics.signals)
        return there, np.array([reward, *signals]), lasts

    def _in_time(self, pairs: Ints, amounts: Floats, lasts: Floats) -> tuple[Floats, Floats | float]:
        """What the amounts are worth at the decision, and the discount over the step. Adds to them what accrues."""
        timing, rate, worth = self.model.dynamics.timing, interest(self.model.discount), amounts.copy()
        assert timing is not None
        kept, lost = decay(rate, lasts)
        if timing.at_decision is not None:
            worth[0] = kept * worth[0] + lost * timing.at_decision[pairs]
        for row, name in enumerate([None, *self.model.dynamics.signals]):
            if name in timing.per_time:
                worth[row] += timing.per_time[name][pairs] * (lost / rate if rate else lasts)
                amounts[row] += timing.per_time[name][pairs] * lasts
        return worth, kept
