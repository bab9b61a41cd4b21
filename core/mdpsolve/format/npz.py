"""Transitions in a `.npz` file. Sizes are checked from the headers, and every index before it is used."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from mdpsolve import limits
from mdpsolve.errors import InputError, quote, refuse, suggestion
from mdpsolve.format.source import Source
from mdpsolve.model.assemble import Draft
from mdpsolve.model.durations import timed
from mdpsolve.model.names import Names
from mdpsolve.numerics.arrays import Array, Ints

INDICES = ("state", "action", "indptr", "next_state", "step")
REQUIRED = ("state", "action", "indptr", "next_state", "reward", "probability")
OPTIONAL = ("outcome_reward", "probability_high", "step", "duration", "outcome_duration", "rate", "per_time")
SIGNAL, PER_TIME = "signal_", "per_time_"
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    ValueError,
    EOFError,
    RuntimeError,
    SyntaxError,
    TypeError,
)


def read_npz(source: Source, states: Names, actions: Names) -> Draft:
    try:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            refuse(_name_faults(list(members)))
            _check_lengths({name: _length(archive, name, member) for name, member in members.items()})

            def array(name: str) -> Array:
                with archive.open(members[name]) as content:
                    return np.lib.format.read_array(content, allow_pickle=False)

            def numbers(name: str) -> Array:
                return array(name).astype(float, copy=False)

            next_state = _indices("next_state", array("next_state"), len(states), "states")
            draft = Draft(
                states=states,
                actions=actions,
                state=_indices("state", array("state"), len(states), "states"),
                action=_indices("action", array("action"), len(actions), "actions"),
                starts=_row_starts(array("indptr"), len(next_state)),
                next_state=next_state,
                probability=numbers("probability"),
                high=numbers("probability_high") if "probability_high" in members else None,
                reward=numbers("reward"),
                outcome_reward=numbers("outcome_reward") if "outcome_reward" in members else None,
                step=_steps(array("step")) if "step" in members else None,
                signals={name.removeprefix(SIGNAL): numbers(name) for name in members if name.startswith(SIGNAL)},
                place="pair {}".format,
            )
            per_time: dict[str | None, Array] = {None: numbers("per_time")} if "per_time" in members else {}
            per_time |= {name.removeprefix(PER_TIME): numbers(name) for name in members if name.startswith(PER_TIME)}
            lengths = {key: numbers(key) for key in ("duration", "outcome_duration", "rate") if key in members}
            return timed(draft, per_time, **lengths)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"not a sound .npz file ({error}). Write it again with numpy.savez.") from error


def _name_faults(names: list[str]) -> Iterator[str]:
    for name in names:
        if name not in (*REQUIRED, *OPTIONAL) and not name.startswith((SIGNAL, PER_TIME)):
            yield f"unknown array {quote(name)}.{suggestion(name, (*REQUIRED, *OPTIONAL, SIGNAL + 'NAME'))}"
    yield from (f"the array {quote(name)} is missing. Add it." for name in REQUIRED if name not in names)


def _length(archive: zipfile.ZipFile, name: str, member: str) -> int:
    npy: Any = np.lib.format
    with archive.open(member) as content:
        read_header = npy.read_array_header_1_0 if npy.read_magic(content) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(content)
    if len(shape) != 1 or dtype.kind not in ("iu" if name in INDICES else "biuf"):
        wanted = "integers" if name in INDICES else "numbers"
        raise InputError(f"the array {quote(name)} holds {dtype} in shape {shape}. Give a flat array of {wanted}.")
    limits.check_size(shape[0], limits.TRANSITIONS, f"entries in {quote(name)}")
    if shape[0] * dtype.itemsize > archive.getinfo(member).file_size:
        raise ValueError(f"{name} is shorter than its header says")
    return int(shape[0])


def _check_lengths(lengths: dict[str, int]) -> None:
    pairs, transitions = lengths["state"], lengths["next_state"]
    if not 0 < pairs <= transitions:
        raise InputError(f"there are {pairs} pairs and {transitions} transitions. Give each pair at least one.")
    limits.check_size(pairs * (len(lengths) - len(REQUIRED)), limits.CELLS, "signal values (signals x pairs)")
    wanted = {
        "indptr": pairs + 1,
        **dict.fromkeys(
            ("next_state", "probability", "probability_high", "outcome_reward", "outcome_duration"), transitions
        ),
    }
    refuse(
        f"the array {quote(name)} has {length} entries. With {pairs} pairs and {transitions} transitions "
        f"it needs {wanted.get(name, pairs)}."
        for name, length in lengths.items()
        if length != wanted.get(name, pairs)
    )


def _indices(name: str, indices: Ints, count: int, into: str) -> Ints:
    if indices.min() < 0 or int(indices.max()) >= count:
        at = np.argmax((indices < 0) | (indices >= count))
        raise InputError(f'{name}[{at}] is {indices[at]}. With this "{into}", give an index from 0 to {count - 1}.')
    return indices.astype(np.int32, copy=False)


def _steps(step: Ints) -> Ints:
    for at in np.flatnonzero((step < -1) | (step >= limits.HORIZON)):
        raise InputError(f"step[{at}] is {step[at]}. Give a decision's number, or -1 for a row that holds at all.")
    return step.astype(np.int32, copy=False)


def _row_starts(indptr: Ints, transitions: int) -> Ints:
    if indptr[0] != 0 or int(indptr[-1]) != transitions:
        raise InputError(f"indptr runs from {indptr[0]} to {indptr[-1]}. It must run from 0 to {transitions}.")
    for at in np.flatnonzero(indptr[1:] < indptr[:-1]):
        raise InputError(f"indptr falls from {indptr[at]} to {indptr[at + 1]} at pair {at}. Row starts must not fall.")
    return indptr.astype(np.int32, copy=False)
