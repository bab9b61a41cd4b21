"""Checking the actions that a user's policy takes against the model, whatever form it came in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mdpsolve.errors import InputError, listing, quote, refuse
from mdpsolve.limits import ROW_SUM_ERROR
from mdpsolve.model.assemble import sum_fault
from mdpsolve.model.draft import first_few
from mdpsolve.model.model import Layout
from mdpsolve.model.policy import Policy, Schedule, named
from mdpsolve.numerics.arrays import EPSILON, Array, Floats, Ints
from mdpsolve.numerics.pairs import find_pairs


@dataclass(frozen=True, kw_only=True)
class ActionsTaken:
    """What every form comes down to: one entry for each action taken, with indices into the model's names."""

    state: Ints
    action: Ints
    chance: Floats | None = None
    step: Ints | None = None
    steps: int | None = None
    place: Callable[[int], str] | None = None


def settle(model: Layout, choices: ActionsTaken) -> Policy | Schedule:
    """Check the choices against the model, and turn them into a rule."""
    if choices.steps not in (None, model.horizon):
        wanted = f"the horizon is {model.horizon}" if model.horizon else "the model has no horizon"
        raise InputError(
            f"the policy has {choices.steps} steps, but {wanted}. Give --horizon {choices.steps}, or another policy."
        )
    chance = np.ones(len(choices.state)) if choices.chance is None else choices.chance
    entries = np.flatnonzero(~model.terminal[choices.state] & (chance != 0))
    state, action, chance = choices.state[entries], choices.action[entries], chance[entries]
    step = np.zeros(len(entries), np.int64) if choices.step is None else choices.step[entries].astype(np.int64)
    steps, states, pair = choices.steps or 1, len(model.states), find_pairs(model.state, model.action, state, action)
    sums = np.bincount(cell := step * states + state, chance, steps * states)

    def where(at: int) -> str:
        place = [choices.place(entries[at])] if choices.place else [f"step {step[at]}"] if choices.steps else []
        return ", ".join([*place, f"state {quote(model.states[state[at]])}"])

    def faults() -> Iterator[str]:
        for at in first_few(pair < 0).tolist():
            open_ = model.actions.take(model.action[model.first[state[at]] : model.first[state[at] + 1]])
            name = quote(model.actions[action[at]])
            yield f"{where(at)}: the action {name} is not available there. Choose from {listing(open_, len(open_))}."
        if model.closed is not None:
            shut = model.closed[step, pair] if choices.steps else np.asarray(model.closed.any(axis=0))[pair]
            for at in first_few(shut & (pair >= 0)).tolist():
                when = step[at] if choices.steps else model.closed[:, pair[at]].argmax()
                name = quote(model.actions[action[at]])
                yield f"{where(at)}: the action {name} is not allowed there at step {when}. Choose another."
        for at in first_few(~(chance > 0)).tolist():
            yield f"{where(at)}: a probability is {chance[at]}. Give one from 0 to 1."
        off = np.flatnonzero(np.abs(sums[cell] - 1) > ROW_SUM_ERROR + 1e-12)[::-1]
        for at in off[np.unique(cell[off], return_index=True)[1]]:
            twice = "this state appears more than once. Keep one action, or give probabilities."
            yield f"{where(at)}: {twice if choices.chance is None else sum_fault(sums[cell[at]])}"
        left_out = (sums == 0).reshape(steps, states) & ~model.terminal
        for at in np.flatnonzero(left_out.any(axis=1))[:1]:
            when = f" at step {at}" if choices.steps else ""
            names = model.states.listing(left_out[at])
            yield f"no action is given{when} for {names}. Give one for every state that is not terminal."

    refuse(faults())
    rule: Array
    if len(cell) == np.count_nonzero(sums):
        rule = np.zeros((steps, states), np.int32)
        rule[step, state] = pair - model.first[state]
    else:
        total = np.where(np.abs(sums - 1) > np.bincount(cell, minlength=len(sums)) * EPSILON, sums, 1.0)
        pairs = len(model.action)
        rule = np.bincount(step * pairs + pair, chance / total[cell], steps * pairs).reshape(steps, pairs)
    return named(model, rule if choices.steps else rule[0])
