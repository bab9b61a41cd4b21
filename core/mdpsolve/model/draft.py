"""Rows on their way from a reader to `assemble`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from mdpsolve.errors import MOST_FAULTS, quote
from mdpsolve.model.dynamics import Timing
from mdpsolve.model.laws import Law
from mdpsolve.model.names import Names
from mdpsolve.numerics.arrays import EPSILON, Array, Floats, Ints


@dataclass(kw_only=True)
class Draft:
    """Rows as a reader found them: in any order, with indices in range but numbers unchecked.

    The arrays are given away: `assemble` rescales and merges them in place.
    """

    states: Names
    actions: Names
    state: Ints
    action: Ints
    starts: Ints
    """The outcomes of row i are `starts[i]:starts[i + 1]`."""
    next_state: Ints
    probability: Floats
    high: Floats | None = None
    """Where the probabilities are intervals, their upper ends."""
    reward: Floats
    """By row; 0 where the row has a law."""
    outcome_reward: Floats | None = None
    laws: Mapping[int, Law] = field(default_factory=dict)
    signals: Mapping[str, Floats] = field(default_factory=dict)
    signal_errors: Mapping[str, Floats] = field(default_factory=dict)
    """The rounding of a signal that is a mean of outcomes which cancel."""
    step: Ints | None = None
    """By row; -1 for a row that holds at every decision."""
    timing: Timing | None = None
    """Its `at_decision` only says whether waits are exponential."""
    outcome_duration: Floats | None = None
    """It adds to the row's."""
    place: Callable[[int], str] = "row {}".format
    """Where the user finds a row."""

    def where(self, row: int) -> str:
        state, action = self.states.name(int(self.state[row])), self.actions.name(int(self.action[row]))
        return f"{self.place(int(row))} (state {quote(state)}, action {quote(action)})"

    def row_of(self, outcome: int) -> int:
        return int(np.searchsorted(self.starts, outcome, side="right")) - 1


def first_few(marked: Array) -> Ints:
    return np.flatnonzero(marked)[:MOST_FAULTS]


def rescale(probability: Floats, lengths: Ints, sums: Floats) -> None:
    # Rows that are off by rounding alone stay as they are, so that saving and loading changes nothing.
    if (off := np.abs(sums - 1) > (lengths + 2) * (EPSILON / 2)).any():
        probability /= np.repeat(np.where(off, sums, 1.0), lengths)
