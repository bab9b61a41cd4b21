"""Transitions written as JSON rows, read a column at a time."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count, repeat
from operator import contains, itemgetter
from typing import Any

import numpy as np

from mdpsolve import limits
from mdpsolve.errors import InputError, quote, refuse
from mdpsolve.format.values import Where, as_law, as_names, as_numbers, as_probabilities, look_up
from mdpsolve.model.assemble import Draft
from mdpsolve.model.durations import timed
from mdpsolve.model.laws import Law
from mdpsolve.model.names import Listed, Names
from mdpsolve.model.spelling import OVERRIDE, gists, respellings
from mdpsolve.numerics.arrays import Floats, Ints, owners, starts_of

Row = dict[str, Any]


def read_rows(rows: list[Row], states: Names | None, actions: Names | None, terminal: Sequence[str]) -> Draft:
    """Read rows that have passed the schema. Names that were not declared are numbered as they are first used."""

    def at_row(row: int) -> str:
        return f"transitions[{row}] (state {quote(rows[row]['state'])}, action {quote(rows[row]['action'])})"

    def at_outcome(outcome: int) -> str:
        return at_row(owners(starts)[outcome])

    starts, targets, chances, outcome_reward = _outcomes(list(map(itemgetter("next"), rows)))
    sources = as_names(list(map(itemgetter("state"), rows)), at_row)
    moves = as_names(list(map(itemgetter("action"), rows)), at_row)
    targets = as_names(targets, at_outcome)
    states, (state, next_state) = _numbered(states, "state", [(sources, at_row), (targets, at_outcome)], terminal)
    actions, (action,) = _numbered(actions, "action", [(moves, at_row)])
    reward, laws = _rewards(_column(rows, "reward", 0.0), at_row)
    used = set(chain.from_iterable(rows))
    low, high = _probabilities(chances, at_outcome)
    draft = Draft(
        states=states,
        actions=actions,
        state=state,
        action=action,
        starts=starts,
        next_state=next_state,
        probability=low,
        high=high,
        reward=reward,
        outcome_reward=outcome_reward,
        laws=laws,
        signals=_signals(_column(rows, "signals", {})) if "signals" in used else {},
        step=_steps(rows, at_row) if "step" in used else None,
        place="transitions[{}]".format,
    )
    return timed(
        draft, _per_time(rows) if "per_time" in used else {}, **_lengths(rows, used, outcome_reward is not None)
    )


def _probabilities(given: list[Any], where: Where) -> tuple[Floats, Floats | None]:
    """With their upper ends, if any is an interval."""
    if list not in set(map(type, given)):
        return as_probabilities(given, where), None
    low, high = ([entry[end] if type(entry) is list else entry for entry in given] for end in (0, 1))
    return as_probabilities(low, where), as_probabilities(high, where)


def _per_time(rows: list[Row]) -> dict[str | None, Floats]:
    given = _column(rows, "per_time", {})
    return dict([(None, as_numbers(_column(given, "reward", 0.0))), *_signals(_column(given, "signals", {})).items()])


def _lengths(rows: list[Row], used: set[str], has_lists: bool) -> dict[str, Floats]:
    lengths: dict[str, Floats] = {
        key: as_numbers(_column(rows, key, 0.0)) for key in ("duration", "rate") if key in used
    }
    lists = (entry for entry in map(itemgetter("next"), rows) if type(entry) is list) if has_lists else ()
    if any(map(contains, chain.from_iterable(lists), repeat("duration"))):
        nexts = (entry if type(entry) is list else _as_outcomes(entry) for entry in map(itemgetter("next"), rows))
        lengths["outcome_duration"] = as_numbers(_column(list(chain.from_iterable(nexts)), "duration", 0.0))
    return lengths


def _numbered(
    declared: Names | None, kind: str, columns: list[tuple[list[str], Where]], more: Sequence[str] = ()
) -> tuple[Names, list[Ints]]:
    """The names, and each column as numbers. Looking names up is most of the reading, so each is looked up once."""
    if declared:
        return declared, [look_up(declared, kind, names, where) for names, where in columns]
    numbers: dict[str, int] = defaultdict(count().__next__)
    found: list[Ints] = [np.fromiter(map(numbers.__getitem__, names), np.int32, len(names)) for names, _ in columns]
    return Listed([*numbers, *(name for name in dict.fromkeys(more) if name not in numbers)]), found


def _column(rows: list[Row], key: str, default: Any) -> list[Any]:
    return list(map(dict.get, rows, repeat(key), repeat(default)))


def _outcomes(nexts: list[Any]) -> tuple[Ints, list[Any], list[Any], Floats | None]:
    """Flatten the three forms of "next" into starts, states, probabilities and rewards."""
    kinds = set(map(type, nexts))
    if kinds.isdisjoint((list, dict)):
        return np.arange(len(nexts) + 1, dtype=np.int32), nexts, [1.0] * len(nexts), None
    if list not in kinds:
        maps = nexts if kinds == {dict} else [entry if type(entry) is dict else {entry: 1.0} for entry in nexts]
        chances = list(chain.from_iterable(map(dict.values, maps)))
        return _starts(maps), list(chain.from_iterable(maps)), chances, None
    lists = [entry if type(entry) is list else _as_outcomes(entry) for entry in nexts]
    flat = list(chain.from_iterable(lists))
    rewards = as_numbers(_column(flat, "reward", 0.0))
    return _starts(lists), _column(flat, "state", None), _column(flat, "probability", None), rewards


def _as_outcomes(entry: Any) -> list[Row]:
    chances = entry if type(entry) is dict else {entry: 1.0}
    return [{"state": state, "probability": chance} for state, chance in chances.items()]


def _starts(entries: list[Any]) -> Ints:
    return starts_of(np.fromiter(map(len, entries), np.int32, len(entries)))


def _rewards(given: list[Any], where: Where) -> tuple[Floats, dict[int, Law]]:
    laws: dict[int, Law] = {}
    if dict in set(map(type, given)):
        for row, entry in enumerate(given):
            if type(entry) is dict:
                try:
                    laws[row], given[row] = as_law(entry), 0.0
                except InputError as error:
                    raise InputError(f"{where(row)}, reward: {error}") from None
    return as_numbers(given), laws


def _signals(given: list[Row]) -> dict[str, Floats]:
    names = dict.fromkeys(chain.from_iterable(given))
    limits.check_size(len(names) * len(given), limits.CELLS, "signal values (signals x rows)", "Use fewer signals.")
    return {name: as_numbers(_column(given, name, 0.0)) for name in names}


def check_signal_names(rows: list[Row], names: Sequence[str]) -> None:
    """A signal is 0 where it is left out, so a second spelling would take amounts away from the first."""
    for one, other in respellings(gists(names)):
        uses = [row for row in rows if names[other] in _signal_names(row)]
        if not any(names[one] in _signal_names(row) for row in uses):
            raise InputError(
                f"transitions[{rows.index(uses[0])}]: the signal {quote(names[other])} is a second spelling. "
                f"Did you mean {quote(names[one])}? {OVERRIDE}"
            )


def _signal_names(row: Row) -> list[str]:
    return [*row.get("signals", ()), *row.get("per_time", {}).get("signals", ())]


def _steps(rows: list[Row], where: Where) -> Ints:
    refuse(
        f"{where(index)}: the step is {quote(row['step'])}. Give a decision's number, from 0."
        for index, row in enumerate(rows)
        if "step" in row and not (0 <= row["step"] < limits.HORIZON and row["step"] % 1 == 0)
    )
    return np.array(_column(rows, "step", -1), np.int32)
