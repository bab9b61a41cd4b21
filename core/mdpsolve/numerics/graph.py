"""What can happen, whatever the probabilities: reachability and end components.

Sets of states and of pairs are boolean masks. Nothing here recurses, and all searches share one backward index.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mdpsolve.numerics import passes
from mdpsolve.numerics.arrays import Bools, Floats, Ints, Matrix, elements, matrix, starts_of, unsigned, writable
from mdpsolve.numerics.components import Order, strong_components
from mdpsolve.numerics.pairs import PairIndex
from mdpsolve.numerics.repeats import RepeatedRows, repeats_in


@dataclass(frozen=True, eq=False)
class Components:
    """Maximal end components: sets of states in which some policy can stay for ever, visiting them all."""

    label: Ints
    """Each state's component, from 0, or -1."""
    inside: Bools
    """The pairs that keep the run within their component."""

    @cached_property
    def states(self) -> Bools:
        return self.label >= 0

    @cached_property
    def count(self) -> int:
        return int(self.label.max(initial=-1)) + 1

    def touching(self, marked: Bools) -> Bools:
        """All states of the components that hold a marked state."""
        touched, members = np.zeros(self.count, bool), np.flatnonzero(self.states)
        touched[self.label[members[marked[members]]]] = True
        found = np.zeros(len(marked), bool)
        found[members] = touched[self.label[members]]
        return found


@dataclass(frozen=True, eq=False)
class Paths:
    """What a search back from a goal found."""

    graph: "Graph"
    rank: Ints
    """0 in the goal. Any other state that was found has one of `pairs` that might lead to a lower rank."""
    pairs: Bools

    @property
    def states(self) -> Bools:
        return self.rank < passes.OPEN

    def steer(self, rule: Ints, where: Bools) -> None:
        """Change the rule in these states, if they were found, so that each step might come nearer the goal."""
        if where.any():
            choose = passes.choose_descent.sized(self.graph.work)
            choose(self.graph.pattern, writable(self.graph.P.data), self.pairs, self.rank, where, rule)


@dataclass(frozen=True, eq=False)
class Graph(PairIndex):
    first: Ints
    P: Matrix

    @property
    def size(self) -> int:
        return len(self.first) - 1

    @property
    def all_pairs(self) -> Bools:
        return np.ones(self.P.shape[0], bool)

    @property
    def work(self) -> int:
        """The length of one pass."""
        return int(self.P.nnz) + len(self.P.indptr)

    @cached_property
    def pattern(self) -> passes.Pattern:
        return unsigned(self.first), unsigned(self.P.indptr), unsigned(self.P.indices)

    @cached_property
    def repeats(self) -> RepeatedRows:
        """For a caller that already runs on kernels."""
        return repeats_in(self.P)

    @property
    def components(self) -> Order:
        """The strong components, downstream first."""
        found = self.components_within(self.size)
        assert found is not None
        return found

    def components_within(self, limit: int) -> Order | None:
        """The same, or None as soon as it is clear that one has more states than this."""
        if not self._found and (found := strong_components(self.P.indptr.take(self.first), self.P.indices, limit)):
            self._found.append(found)
        return self._found[0] if self._found else None

    def owners_of(self, pairs: Ints) -> Ints:
        """The state of each of these pairs."""
        if len(pairs) > self.P.shape[0] // 8:
            return self.state[pairs]
        return np.searchsorted(self.first, pairs.astype(self.first.dtype), "right") - 1

    def owning(self, pairs: Bools) -> Bools:
        """The states that have one of these pairs."""
        if (count := np.count_nonzero(pairs)) <= len(pairs) // 16:
            marked = np.zeros(self.size, bool)
            marked[self.owners_of(np.flatnonzero(pairs))] = True
            return marked
        before = self.first if count == len(pairs) else starts_of(pairs).take(self.first)
        return np.asarray(before[:-1] < before[1:])

    def without(self, pairs: Bools, states: Bools) -> Bools:
        """The pairs, less those of these states."""
        return pairs & ~states[self.state] if states.any() else pairs

    def moves(self, pairs: Bools) -> Matrix:
        """The states x states graph of these pairs."""
        chosen = np.flatnonzero(pairs)
        return matrix(np.ones(len(chosen)), chosen, starts_of(pairs)[self.first], len(pairs)) @ self.P

    def some(self, pairs: Bools) -> Ints:
        """A rule that takes one of these pairs in each state that has one."""
        rule, chosen = np.zeros(self.size, np.int32), np.flatnonzero(pairs)[::-1]
        states = self.owners_of(chosen)
        rule[states] = chosen - self.first[states]
        return rule

    def paths(self, goal: Bools, pairs: Bools, among: Bools | None = None, surely: bool = False) -> Paths:
        """From where these pairs might lead to the goal, passing only `among` some states; or with probability 1."""
        rank, alive = np.multiply(~goal, passes.OPEN, dtype=np.uint32), pairs.copy() if surely else pairs
        if among is not None:
            rank += ~(among | goal)
        if goal.any() and not goal.all():
            search, room = passes.search_back.sized(self.work), passes.room_to_search(self.size)
            with self._index() as index:
                search(
                    self.pattern,
                    self.components,
                    index,
                    alive[:0] if not surely and alive.all() else alive,
                    rank,
                    surely,
                    room,
                )
        return Paths(self, rank, alive)

    def reaching(self, goal: Bools, pairs: Bools) -> Bools:
        return self.paths(goal, pairs).states if goal.any() else goal.copy()

    def toward(self, goal: Bools, pairs: Bools) -> Ints:
        """A rule on these pairs under which every state that can reach the goal might come nearer at each step."""
        rule = np.zeros(self.size, np.int32)
        self.paths(goal, pairs).steer(rule, ~goal)
        return rule

    def almost_surely(self, goal: Bools, pairs: Bools) -> tuple[Bools, Bools]:
        """The states that can reach the goal with probability 1 on these pairs, and the pairs that stay among them."""
        hopeful = self.paths(goal, pairs, surely=True).states
        return hopeful, pairs.copy() if hopeful.all() else self.without(pairs, ~hopeful) & (self.P @ ~hopeful == 0)

    def end_components(self, pairs: Bools, among: Bools | None = None) -> Components:
        """The maximal end components on these pairs: drop the pairs that leave a strong component, and repeat."""
        graph, count, budget, rank = self, 0, 1, np.full(self.size, passes.OPEN, np.uint32)
        label, inside = np.full(self.size, -1, np.int32), np.zeros(len(pairs), bool)
        states: Ints = np.zeros(0, np.int64)  # Of a part of the graph, in the whole; and likewise its pairs.
        origin: Ints = states
        if among is not None:
            rank += ~among
        while pairs.any() and len(graph.components[2]) > 2:
            own = label if graph is self else np.full(graph.size, -1, np.int32)
            alive, room = np.zeros(len(pairs), bool), passes.room_to_search(graph.size)
            keep = passes.keep_within.sized(graph.work)
            with graph._index() as index:
                found, sealed = keep(graph.pattern, graph.components, index, pairs, rank, alive, own, room, budget)
            if graph is self and not sealed:
                return Components(own, alive)
            kept = np.flatnonzero(alive)
            owner = graph.owners_of(kept)
            final = own[owner] >= 0
            states, origin = (owner, kept) if graph is self else (states[owner], origin[kept])
            label[states[final]], inside[origin[final]] = count + own[owner[final]], True
            if final.all():
                break
            graph, heads = graph._on(kept[~final], owner[~final])
            states, origin = states[~final][heads], origin[~final]
            pairs, rank, count = graph.all_pairs, np.full(graph.size, passes.OPEN, np.uint32), count + found
            budget = min(4 * budget, int(graph.size**0.5) + 1)
        return Components(label, inside)

    def _on(self, pairs: Ints, owner: Ints) -> tuple["Graph", Ints]:
        """The graph of these pairs, which lead only to their owners; and the position of each owner's first."""
        heads, entries = np.flatnonzero(np.diff(owner, prepend=-1)), elements(self.P.indptr, pairs)
        starts = starts_of(self.P.indptr[pairs + 1] - self.P.indptr[pairs])
        number = np.empty(self.size, np.int32)
        number[owner[heads]] = np.arange(len(heads))
        return Graph(
            np.append(heads, len(pairs)),
            matrix(self.P.data[entries], number[self.P.indices[entries]], starts, len(heads)),
        ), heads

    @cached_property
    def _found(self) -> list[Order]:
        return []

    @contextmanager
    def _index(self) -> Iterator[passes.Index]:
        """Lend the index to one pass. If Ctrl-C cuts that short, what it half filled in is not kept."""
        index = vars(self).pop("_filled", None) or passes.blank_index(self.components, int(self.P.nnz))
        yield index
        vars(self)["_filled"] = index


def distance_from(sources: Bools, moves: Matrix) -> Floats:
    """The fewest moves from any source to each state."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    return np.asarray(sparse.csgraph.dijkstra(moves, indices=np.flatnonzero(sources), unweighted=True, min_only=True))
